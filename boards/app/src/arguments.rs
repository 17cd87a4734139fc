//! A job's arguments, read in place and bound to a function's parameters as Python would.

use skosh_core::value::{Reader, Token};

/// The parameter that takes every positional argument. Those after it can only be named.
pub(crate) const REST: &str = "*args";

/// The items of a list, or the keys and values of a map in turn, each still as MessagePack.
#[derive(Clone, Copy)]
pub(crate) struct Items<'a> {
    reader: Reader<'a>,
    pub left: u32,
}

impl<'a> Items<'a> {
    /// The iterator is empty unless `value` is a list or a map.
    pub(crate) fn of(value: &'a [u8]) -> Self {
        let mut reader = Reader::new(value);
        let left = match reader.token() {
            Ok(Token::List(items)) => items,
            Ok(Token::Map(pairs)) => 2 * pairs,
            _ => 0,
        };
        Self { reader, left }
    }

    pub(crate) fn pair(&mut self) -> Option<(&'a [u8], &'a [u8])> {
        Some((self.next()?, self.next()?))
    }

    /// The value that a map has for `key`.
    pub(crate) fn get(mut self, key: &str) -> Option<&'a [u8]> {
        loop {
            let (found, value) = self.pair()?;
            if text(found) == Some(key) {
                return Some(value);
            }
        }
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        self.left = self.left.checked_sub(1)?;
        self.reader.value().ok()
    }
}

pub(crate) fn token(value: &[u8]) -> Token<'_> {
    Reader::new(value).token().unwrap_or(Token::Nil)
}

pub(crate) fn text(value: &[u8]) -> Option<&str> {
    if let Token::Str(text) = token(value) { Some(text) } else { None }
}

pub(crate) struct Arguments<'a> {
    parameters: &'static [&'static str],
    pub positional: Items<'a>,
    named: Items<'a>,
}

impl<'a> Arguments<'a> {
    /// `call` is a job's body: the list `[positional, named, context]`, or no bytes at all.
    pub(crate) fn new(parameters: &'static [&'static str], call: &'a [u8]) -> Self {
        let mut parts = Items::of(call);
        let mut part = || Items::of(parts.next().unwrap_or_default());
        Self { parameters, positional: part(), named: part() }
    }

    /// Checks the call against the parameters. An error holds the problem and the name of the
    /// argument.
    pub(crate) fn check(&self) -> Result<(), (&'static str, &'a str)> {
        if self.positional.left as usize > self.parameters.len()
            && self.parameters.first() != Some(&REST)
        {
            return Err(("too many positional arguments", ""));
        }
        let mut named = self.named;
        while let Some((name, _)) = named.pair() {
            let name = text(name).unwrap_or_default();
            if !self.parameters.contains(&name) {
                return Err(("unexpected keyword argument ", name));
            }
            if self.by_position(name).is_some() {
                return Err(("multiple values for argument ", name));
            }
        }
        Ok(())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&'a [u8]> {
        self.by_position(name).or_else(|| self.named.get(name))
    }

    fn by_position(&self, name: &str) -> Option<&'a [u8]> {
        let parameters = self.parameters.iter().take_while(|&&parameter| parameter != REST);
        parameters.zip(self.positional).find_map(|(&found, value)| (found == name).then_some(value))
    }
}
