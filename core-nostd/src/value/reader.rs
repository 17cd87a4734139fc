use super::{Error, MAX_DEPTH, Token};

/// A cursor over MessagePack. No input makes it panic.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    /// What has not been read yet.
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Reads one token. A list or map never claims more items than there are bytes left.
    pub fn token(&mut self) -> Result<Token<'a>, Error> {
        let marker = self.number(1)? as u8;
        // Markers of one family are consecutive, and each doubles the width of the one before.
        let width = |first: u8, narrowest: usize| narrowest << (marker - first);
        Ok(match marker {
            0x00..=0x7f | 0xe0..=0xff => Token::Int((marker as i8).into()),
            0x80..=0x8f => Token::Map(self.count((marker & 0x0f).into(), 2)?),
            0x90..=0x9f => Token::List(self.count((marker & 0x0f).into(), 1)?),
            0xa0..=0xbf => text(self.take((marker & 0x1f).into())?),
            0xc0 => Token::Nil,
            0xc1 => return Err(Error::Reserved),
            0xc2 | 0xc3 => Token::Bool(marker == 0xc3),
            0xc4..=0xc6 => Token::Bytes(self.sized(width(0xc4, 1))?),
            0xc7..=0xc9 => {
                let len = self.number(width(0xc7, 1))?;
                Token::Ext(self.number(1)? as i8, self.take(len)?)
            }
            0xca => Token::Float(f32::from_bits(self.number(4)? as u32).into()),
            0xcb => Token::Float(f64::from_bits(self.number(8)?)),
            0xcc..=0xcf => {
                let number = self.number(width(0xcc, 1))?;
                i64::try_from(number).map_or(Token::BigInt(number), Token::Int)
            }
            0xd0..=0xd3 => {
                let width = width(0xd0, 1);
                let unused_bits = 64 - 8 * width;
                Token::Int((self.number(width)? << unused_bits) as i64 >> unused_bits)
            }
            0xd4..=0xd8 => Token::Ext(self.number(1)? as i8, self.take(width(0xd4, 1) as u64)?),
            0xd9..=0xdb => text(self.sized(width(0xd9, 1))?),
            0xdc | 0xdd => {
                let items = self.number(width(0xdc, 2))?;
                Token::List(self.count(items, 1)?)
            }
            0xde | 0xdf => {
                let pairs = self.number(width(0xde, 2))?;
                Token::Map(self.count(pairs, 2)?)
            }
        })
    }

    /// Steps over one whole value and returns its bytes.
    pub fn value(&mut self) -> Result<&'a [u8], Error> {
        let start = self.rest;
        let mut outer = heapless::Vec::<usize, MAX_DEPTH>::new();
        let mut left = 1;
        loop {
            while left == 0 {
                let Some(outer_left) = outer.pop() else {
                    return start.get(..start.len() - self.rest.len()).ok_or(Error::Truncated);
                };
                left = outer_left;
            }
            left -= 1;
            let inner = match self.token()? {
                Token::List(items) => items as usize,
                Token::Map(pairs) => pairs as usize * 2,
                _ => continue,
            };
            outer.push(left).map_err(|_| Error::TooDeep)?;
            left = inner;
        }
    }

    fn take(&mut self, len: u64) -> Result<&'a [u8], Error> {
        let len = usize::try_from(len).map_err(|_| Error::Truncated)?;
        let (taken, rest) = self.rest.split_at_checked(len).ok_or(Error::Truncated)?;
        self.rest = rest;
        Ok(taken)
    }

    fn number(&mut self, width: usize) -> Result<u64, Error> {
        Ok(self.take(width as u64)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn sized(&mut self, width: usize) -> Result<&'a [u8], Error> {
        let len = self.number(width)?;
        self.take(len)
    }

    fn count(&self, entries: u64, values_each: usize) -> Result<u32, Error> {
        let fits = entries <= (self.rest.len() / values_each) as u64;
        if fits { Ok(entries as u32) } else { Err(Error::Truncated) }
    }
}

fn text(bytes: &[u8]) -> Token<'_> {
    str::from_utf8(bytes).map_or(Token::Bytes(bytes), Token::Str)
}
