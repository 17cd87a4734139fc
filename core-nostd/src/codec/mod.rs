//! Postcard's format, for the types that Skosh sends and stores.
//!
//! The `postcard` crate checks a `Result` after every byte, which costs a Cortex-M0 several
//! kilobytes. Here a fault is remembered and checked once, at the end. The tests hold the two to
//! the same bytes. Floats, characters, sequences and maps are refused.

mod read;
#[cfg(test)]
mod tests;
mod write;

use core::fmt;

pub(crate) use read::read;
pub(crate) use write::write;

#[derive(Debug)]
pub(crate) struct Refused;

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("not a value of this format")
    }
}

impl core::error::Error for Refused {}

impl serde::ser::Error for Refused {
    fn custom<T>(_: T) -> Self {
        Self
    }
}

impl serde::de::Error for Refused {
    fn custom<T>(_: T) -> Self {
        Self
    }
}
