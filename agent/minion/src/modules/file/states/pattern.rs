//! The regular expressions that the `file` states are given.

use skosh_data::{regex::Flags, value::Value};

use crate::{
    apply::each,
    job::arguments::{integer, text},
    system::Error,
};

/// Reads `flags`, which is a number, a name or a list of either.
pub(super) fn flags(given: &Value) -> Result<Flags, Error> {
    each(given).iter().try_fold(Flags::NONE, |all, item| {
        let word = text(item);
        let flag = integer(item).map_or_else(|| Flags::named(&word), Flags::from_number);
        Ok(all | flag.ok_or_else(|| format!("Invalid re flag given: {word}"))?)
    })
}
