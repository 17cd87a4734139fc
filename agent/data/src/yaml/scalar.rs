//! What an unquoted scalar means: YAML 1.1, with Salt's exception that `0644` is 644.

use crate::value::Value;

/// The value of `text` written without quotes. A number too large for [`Value::Int`] stays text.
pub(crate) fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Nil,
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => true.into(),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => false.into(),
        ".nan" | ".NaN" | ".NAN" => f64::NAN.into(),
        _ => match integer(text) {
            Some(number) => number.into(),
            None => float(text).map_or_else(|| text.into(), Value::Float),
        },
    }
}

/// The same without Salt's exception. It is `None` for what no [`Value`] holds, such as a date.
pub(super) fn exact(text: &str) -> Option<Value> {
    match plain(text) {
        Value::Str(_) if needs_quotes(text) => None,
        // A number with a sign is read as octal.
        Value::Int(_) if text.starts_with('0') => integer(&["+", text].concat()).map(Value::Int),
        value => Some(value),
    }
}

/// Whether some YAML 1.1 reader would take `text`, without quotes, for something other than text.
pub(crate) fn needs_quotes(text: &str) -> bool {
    let body = unsigned(text);
    let huge_number = body.starts_with(|c| matches!(c, '1'..='9')) && is_digits(body, 10);
    let is_text = matches!(plain(text), Value::Str(_));
    !is_text || huge_number || matches!(text, "<<" | "=") || is_timestamp(text)
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}

fn is_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|c| c.is_digit(radix) || c == '_')
}

fn digits(text: &str, radix: u32) -> Option<i128> {
    is_digits(text, radix).then(|| i128::from_str_radix(&text.replace('_', ""), radix).ok())?
}

fn integer(text: &str) -> Option<i64> {
    let body = unsigned(text);
    let size = if let Some(binary) = body.strip_prefix("0b") {
        digits(binary, 2)?
    } else if let Some(hex) = body.strip_prefix("0x") {
        digits(hex, 16)?
    } else if body.starts_with('0') {
        // Salt drops the zeros of an octal number, so that file modes survive, unless it is signed.
        let octal = digits(body, 8)?;
        if body == text { digits(body, 10)? } else { octal }
    } else {
        base_sixty(body)?
    };
    (if text.starts_with('-') { -size } else { size }).try_into().ok()
}

/// Reads a decimal or base-60 integer: `90` and `1:30` are both 90.
fn base_sixty(text: &str) -> Option<i128> {
    let mut parts = text.split(':');
    let first = parts.next().filter(|part| part.starts_with(|c: char| c.is_ascii_digit()))?;
    parts.try_fold(digits(first, 10)?, |total, part| {
        let part =
            digits(part, 10).filter(|&n| n < 60 && part.len() <= 2 && !part.contains('_'))?;
        total.checked_mul(60)?.checked_add(part)
    })
}

/// A float needs a dot, and its exponent a sign: `1e3` is text.
fn float(text: &str) -> Option<f64> {
    let body = unsigned(text);
    let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
    if matches!(body, ".inf" | ".Inf" | ".INF") {
        return Some(sign * f64::INFINITY);
    }
    let (whole, rest) = body.split_once('.')?;
    if whole.contains(':') {
        let number = format!("{}.{}", base_sixty(whole)?, rest.replace('_', ""));
        return is_digits(rest, 10).then(|| number.parse().ok().map(|size: f64| sign * size))?;
    }
    let (fraction, exponent) = rest.split_once(['e', 'E']).unwrap_or((rest, "+0"));
    let first = if text.starts_with('.') { fraction } else { whole };
    let well_formed = first.starts_with(|c: char| c.is_ascii_digit())
        && is_digits(whole, 10)
        && is_digits(fraction, 10)
        && exponent.starts_with(['-', '+'])
        && !exponent.contains('_');
    well_formed.then(|| text.replace('_', "").parse().ok())?
}

/// Whether `text` is a date such as `2026-01-02`, or a date with a time and an optional zone.
fn is_timestamp(text: &str) -> bool {
    fn number(text: &str, fewest: usize, most: usize) -> Option<&str> {
        let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
        (fewest..=most).contains(&(text.len() - rest.len())).then_some(rest)
    }
    let check = || {
        let rest = number(text, 4, 4)?.strip_prefix('-')?;
        let rest = number(number(rest, 1, 2)?.strip_prefix('-')?, 1, 2)?;
        if rest.is_empty() {
            return Some(text.len() == "2026-01-02".len());
        }
        let rest = rest.strip_prefix(['T', 't']).unwrap_or(rest.trim_start_matches([' ', '\t']));
        let rest = number(number(rest, 1, 2)?.strip_prefix(':')?, 2, 2)?.strip_prefix(':')?;
        let rest = number(rest, 2, 2)?;
        let rest = rest.strip_prefix('.').map_or(Some(rest), |rest| number(rest, 0, usize::MAX))?;
        let zone = rest.trim_start_matches([' ', '\t']);
        if rest.is_empty() || zone == "Z" {
            return Some(true);
        }
        let rest = number(zone.strip_prefix(['-', '+'])?, 1, 2)?;
        Some(rest.is_empty() || number(rest.strip_prefix(':')?, 2, 2)?.is_empty())
    };
    check() == Some(true)
}

/// The bytes of a `!!binary` scalar. Like Salt, it forgives missing padding.
pub(super) fn base64(text: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut bits, mut count) = (Vec::new(), 0u32, 0);
    for c in text.bytes().filter(|&c| !c.is_ascii_whitespace() && c != b'=') {
        bits = bits << 6 | BASE64.iter().position(|&digit| digit == c)? as u32;
        count += 6;
        if count >= 8 {
            count -= 8;
            bytes.push((bits >> count) as u8);
        }
    }
    (count < 6).then_some(bytes)
}

pub(crate) const BASE64: &[u8; 64] =
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
