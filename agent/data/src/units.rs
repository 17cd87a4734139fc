//! Sizes and lengths of time, as people write them.

use skosh_core::time::Duration;

use crate::text::quoted;

/// Each variant holds the text that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadAmount {
    #[error("{} is not a length of time; write it like 90, 90s, 5m, 2h or 1h30m", quoted(.0))]
    Duration(String),
    #[error("{} is not a size; write it like 65536, 64KiB or 1MB", quoted(.0))]
    Size(String),
}

/// Reads `90`, `90s`, `250ms`, `5m`, `1.5h`, `1d`, `1w`, or a sum such as `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration, BadAmount> {
    duration_millis(text.trim())
        .map(Duration::from_millis)
        .ok_or_else(|| BadAmount::Duration(text.into()))
}

fn duration_millis(text: &str) -> Option<u64> {
    let (mut total, mut rest) = (0u64, text);
    loop {
        let (number, unit, later) = split_amount(rest);
        let millis = match unit.as_str() {
            // A number may lack a unit only when it is alone, since `1h30` could mean minutes or
            // seconds.
            "" if number == text => 1000,
            "ms" => 1,
            "s" | "sec" | "second" | "seconds" => 1000,
            "m" | "min" | "minute" | "minutes" => 60_000,
            "h" | "hour" | "hours" => 3_600_000,
            "d" | "day" | "days" => 86_400_000,
            "w" | "week" | "weeks" => 604_800_000,
            _ => return None,
        };
        total = total.checked_add(scale(number, millis)?)?;
        if later.is_empty() {
            return Some(total);
        }
        rest = later;
    }
}

/// Reads `65536`, `64KiB` or `1.5 MB` as bytes. As in Salt, every unit is a power of 1024.
pub fn parse_size(text: &str) -> Result<u64, BadAmount> {
    let (number, unit, rest) = split_amount(text.trim());
    let shift = match unit.as_str() {
        "" | "b" | "bytes" => Some(0),
        "k" | "kb" | "kib" => Some(10),
        "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        "t" | "tb" | "tib" => Some(40),
        _ => None,
    };
    // `65.536` is a thousands separator more often than a fraction of a byte.
    let shift = shift.filter(|&shift| rest.is_empty() && (shift > 0 || !number.contains('.')));
    shift.and_then(|shift| scale(number, 1 << shift)).ok_or_else(|| BadAmount::Size(text.into()))
}

/// A size in the largest unit that gives a whole number.
pub fn format_size(bytes: u64) -> String {
    let units = ["bytes", "KiB", "MiB", "GiB", "TiB"];
    let power = if bytes == 0 { 0 } else { (bytes.trailing_zeros() / 10).min(4) };
    format!("{} {}", bytes >> (10 * power), units[power as usize])
}

/// The number that `text` begins with, its unit in lower case, and the rest.
fn split_amount(text: &str) -> (&str, String, &str) {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = &text[..text.len() - rest.len()];
    let unit = rest.trim_start();
    let rest = unit.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    (number, unit[..unit.len() - rest.len()].to_ascii_lowercase(), rest.trim_start())
}

/// A decimal number times `unit`, rounded down. `None` if malformed or too large.
fn scale(number: &str, unit: u64) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u64 = [whole, fraction].concat().parse().ok()?;
    let divisor = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
    (u128::from(digits) * u128::from(unit) / divisor).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_of_time_are_read() {
        #[rustfmt::skip]
        let cases = [
            ("90", 90_000), ("90s", 90_000), ("0.5", 500), ("250ms", 250), ("5m", 300_000),
            ("1.5H", 5_400_000), ("1h30m", 5_400_000), ("1d", 86_400_000), ("1 h 1 s", 3_601_000),
        ];
        for (text, millis) in cases {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "h", "-5", "1h30", "5x", "1..2", "1,5h", "99999999999999999d"] {
            assert!(
                parse_duration(text)
                    .unwrap_err()
                    .to_string()
                    .starts_with(&format!("'{text}' is not"))
            );
        }
    }

    #[test]
    fn sizes_are_read_and_written() {
        for (text, size) in [("65536", 65536), ("64KiB", 65536), ("1MB", 1 << 20), ("1.5 k", 1536)]
        {
            assert_eq!(parse_size(text), Ok(size));
            assert_eq!(parse_size(&format_size(size)), Ok(size));
        }
        for text in ["", "MB", "-1", "1MB2", "1,5MB", "65.536", "1PB", "99999999999TB"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
        assert_eq!(format_size(16 << 10), "16 KiB");
    }
}
