use embedded_io::Write;

use super::Token;

/// Writes one token in its shortest form. The items of a list or map are the caller's to add.
pub fn write<W: Write + ?Sized>(out: &mut W, token: Token<'_>) -> Result<(), W::Error> {
    let (head, data): (Head, &[u8]) = match token {
        Token::Nil => ((0xc0, 0, 0), &[]),
        Token::Bool(truth) => ((0xc2 + u8::from(truth), 0, 0), &[]),
        Token::Int(small @ -32..=127) => ((small as u8, 0, 0), &[]),
        Token::Int(positive @ 0..) => (sized(0xcc, 1, positive as u64), &[]),
        Token::Int(negative) => {
            // The complement, shifted to leave room for the sign, is as wide as the number.
            let (marker, width, _) = sized(0xd0, 1, (!negative as u64) << 1);
            ((marker, width, negative as u64), &[])
        }
        Token::BigInt(number) => (sized(0xcc, 1, number), &[]),
        Token::Float(number) => ((0xcb, 8, number.to_bits()), &[]),
        Token::Str(text) if text.len() < 32 => ((0xa0 | text.len() as u8, 0, 0), text.as_bytes()),
        Token::Str(text) => (sized(0xd9, 1, text.len() as u64), text.as_bytes()),
        Token::Bytes(bytes) => (sized(0xc4, 1, bytes.len() as u64), bytes),
        Token::Ext(kind, bytes) => {
            let (marker, width, len) = sized(0xc7, 1, bytes.len() as u64);
            ((marker, width + 1, len << 8 | u64::from(kind as u8)), bytes)
        }
        Token::List(few @ 0..16) => ((0x90 | few as u8, 0, 0), &[]),
        Token::List(items) => (sized(0xdc, 2, items.into()), &[]),
        Token::Map(few @ 0..16) => ((0x80 | few as u8, 0, 0), &[]),
        Token::Map(pairs) => (sized(0xde, 2, pairs.into()), &[]),
    };
    put(out, head, data)
}

fn put<W: Write + ?Sized>(
    out: &mut W,
    (marker, width, number): Head,
    data: &[u8],
) -> Result<(), W::Error> {
    out.write_all(&[marker])?;
    out.write_all(number.to_be_bytes().get(8 - width..).unwrap_or_default())?;
    out.write_all(data)
}

/// A marker, how many bytes of a big-endian number follow it, and that number.
type Head = (u8, usize, u64);

/// Picks the narrowest marker of a family in which each doubles the width of the one before.
fn sized(mut marker: u8, mut width: usize, number: u64) -> Head {
    let needed = 8 - number.to_be_bytes().iter().take_while(|&&byte| byte == 0).count();
    while width < needed {
        marker += 1;
        width *= 2;
    }
    (marker, width, number)
}
