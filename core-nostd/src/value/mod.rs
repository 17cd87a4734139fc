//! MessagePack, the data model of Salt's arguments, returns and grains.
//!
//! A value is a stream of [`Token`]s: [`write`] emits one, and a [`Reader`] borrows them from a
//! slice. Neither allocates or recurses.

mod reader;
#[cfg(test)]
mod tests;
mod writer;

use core::fmt;

pub use reader::Reader;
pub use writer::write;

/// How deep lists and maps may nest. It bounds the stack of any code that walks a checked value.
pub const MAX_DEPTH: usize = 32;

/// A scalar, or the head of a list or map whose items follow it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Nil,
    Bool(bool),
    Int(i64),
    /// An integer above `i64::MAX`.
    BigInt(u64),
    Float(f64),
    /// A string that is not UTF-8 is read as `Bytes` instead, since Salt sends bytes that way.
    Str(&'a str),
    Bytes(&'a [u8]),
    /// An extension type and its data.
    Ext(i8, &'a [u8]),
    /// That many values follow.
    List(u32),
    /// That many pairs of key and value follow.
    Map(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    Truncated,
    /// The byte 0xc1, which MessagePack never uses.
    Reserved,
    TooDeep,
    /// Bytes follow the end of the value.
    Trailing,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Truncated => f.write_str("the value is cut short"),
            Self::Reserved => f.write_str("the value is not MessagePack"),
            Self::TooDeep => write!(f, "the value nests deeper than {MAX_DEPTH} levels"),
            Self::Trailing => f.write_str("more bytes follow the value"),
        }
    }
}

impl core::error::Error for Error {}

/// Checks that `bytes` are exactly one value, within [`MAX_DEPTH`].
pub fn check(bytes: &[u8]) -> Result<(), Error> {
    let mut reader = Reader::new(bytes);
    reader.value()?;
    if reader.rest().is_empty() { Ok(()) } else { Err(Error::Trailing) }
}
