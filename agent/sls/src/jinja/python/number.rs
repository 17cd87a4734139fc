//! Python's `int()`, `float()` and `round()`. Integers have 128 bits, and a larger one is an error.

use std::num::IntErrorKind;

use super::{Value, print, text};
use crate::jinja::error::{Error, Result, error, fail};

pub(crate) fn too_large() -> Error {
    error!("integers of more than 128 bits are not supported")
}

/// A width or a number of repeats, of which a negative one is none.
pub(crate) fn count(number: i128) -> usize {
    number.max(0).try_into().unwrap_or(usize::MAX)
}

/// The text without its underscores, if each of them stands between two digits.
fn without_underscores(text: &str, base: u32) -> Option<String> {
    let is_digit = |c: char| c.is_digit(base);
    let mut gaps = text.match_indices('_').map(|(at, _)| (&text[..at], &text[at + 1..]));
    let fits =
        gaps.all(|(before, after)| before.ends_with(is_digit) && after.starts_with(is_digit));
    fits.then(|| text.replace('_', ""))
}

/// `None` means that the text is no integer. With a `base` of 0, a prefix gives the base.
pub(crate) fn parse_int(text: &str, base: i128) -> Result<Option<i128>> {
    let text = text.trim_matches(text::is_space).to_ascii_lowercase();
    let (sign, unsigned) = text.split_at(text.starts_with(['+', '-']).into());
    let prefixed = [("0b", 2), ("0o", 8), ("0x", 16)].into_iter().find_map(|(prefix, its)| {
        let digits = unsigned.strip_prefix(prefix).filter(|_| base == 0 || base == its)?;
        Some((digits.strip_prefix('_').unwrap_or(digits), its as u32))
    });
    let is_padded = unsigned.starts_with('0') && !unsigned.trim_matches(['0', '_']).is_empty();
    let (digits, base) = match (prefixed, base) {
        (Some(prefixed), _) => prefixed,
        (None, 0) if !is_padded => (unsigned, 10),
        (None, 2..=36) => (unsigned, base as u32),
        _ => return Ok(None),
    };
    let digits = without_underscores(digits, base);
    let Some(digits) = digits.filter(|digits| digits.chars().all(|c| c.is_digit(base))) else {
        return Ok(None);
    };
    match i128::from_str_radix(&format!("{sign}{digits}"), base) {
        Err(error)
            if matches!(error.kind(), IntErrorKind::PosOverflow | IntErrorKind::NegOverflow) =>
        {
            Err(too_large())
        }
        parsed => Ok(parsed.ok()),
    }
}

pub(crate) fn parse_float(text: &str) -> Option<f64> {
    without_underscores(text.trim_matches(text::is_space), 10)?.parse().ok()
}

/// The text that `int()` and `float()` would read, which may be given as bytes.
pub(crate) fn digits_of(value: &Value) -> Option<&str> {
    if let Value::Bytes(bytes) = value { str::from_utf8(bytes).ok() } else { value.as_str() }
}

/// Python's `float()`. `None` means that the value is no number.
pub(crate) fn try_float(value: &Value) -> Result<Option<f64>> {
    Ok(value.defined()?.as_float().or_else(|| parse_float(digits_of(value)?)))
}

pub(crate) fn float(value: &Value) -> Result<f64> {
    match try_float(value)? {
        Some(number) => Ok(number),
        None => fail!("could not convert {} to float", print::repr(value)?),
    }
}

/// Python's `int()`.
pub(crate) fn int(value: &Value) -> Result<i128> {
    match (value, digits_of(value)) {
        (Value::Float(number), _) => truncate(*number),
        (_, Some(text)) => parse_int(text, 10)?
            .ok_or_else(|| error!("invalid literal for int() with base 10: '{text}'")),
        _ => value.expect_int(),
    }
}

pub(crate) fn truncate(number: f64) -> Result<i128> {
    if !number.is_finite() {
        return fail!("cannot convert float {number} to integer");
    }
    if number.abs() >= i128::MAX as f64 { Err(too_large()) } else { Ok(number as i128) }
}

/// Python's `round`, which takes a tie to the even side.
pub(crate) fn round(value: &Value, digits: Option<i128>) -> Result<Value> {
    // A float has no digits this far from its point.
    let digits = digits.map(|digits| digits.clamp(-308, 330) as i32);
    Ok(match (value, digits) {
        (Value::Float(number), None) => truncate(number.round_ties_even())?.into(),
        // Printing rounds the exact value, where multiplying by a power of ten would not.
        (Value::Float(number), Some(digits @ 0..)) => {
            format!("{number:.*}", digits as usize).parse().unwrap_or(*number).into()
        }
        (Value::Float(number), Some(digits)) => {
            let unit = 10f64.powi(-digits);
            ((number / unit).round_ties_even() * unit).into()
        }
        (_, None | Some(0..)) => value.expect_int()?.into(),
        (_, Some(digits)) => {
            let number = value.expect_int()?;
            let Some(unit) = 10i128.checked_pow(digits.unsigned_abs()) else { return Ok(0.into()) };
            let (units, rest) = (number.div_euclid(unit), number.rem_euclid(unit));
            let goes_up = rest > unit / 2 || rest == unit / 2 && units % 2 != 0;
            (units + i128::from(goes_up)).checked_mul(unit).ok_or_else(too_large)?.into()
        }
    })
}
