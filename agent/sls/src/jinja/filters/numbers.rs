//! The filters that read, round and show numbers.

use super::Filter::{self, Bare, Plain};
use crate::jinja::{
    error::{Result, fail},
    python::{
        Arguments, Key, Value, number,
        operators::{self, Operator},
        print,
    },
};

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "int" => Plain(int),
        "float" => Plain(|value, arguments| {
            let [default] = arguments.bind(["default"])?;
            Ok(number::try_float(value)?.map_or(default.or(0.0), Value::Float))
        }),
        "abs" => Bare(|value| match value {
            Value::Float(number) => Ok(number.abs().into()),
            _ if value.expect_int()? < 0 => operators::negate(value),
            _ => value.expect_int().map(Value::Int),
        }),
        "round" => Plain(round),
        "filesizeformat" => Plain(file_size),
        "to_num" | "str_to_num" => Bare(to_number),
        "to_bool" => Bare(to_bool),
        "is_hex" => Bare(|value| {
            // Only a number that is too large fails to parse.
            let is_hex = |text| !matches!(number::parse_int(text, 16), Ok(None));
            Ok(number::digits_of(value).is_some_and(is_hex).into())
        }),
        "human_to_bytes" => Plain(human_to_bytes),
        _ => return None,
    })
}

/// A value that is not a number gives the default, and not an error.
fn int(value: &Value, arguments: Arguments) -> Result<Value> {
    let [default, base] = arguments.bind(["default", "base"])?;
    let whole = match (value, number::digits_of(value)) {
        (Value::Float(number), _) if !number.is_nan() => Some(number::truncate(*number)?),
        (Value::Bytes(_), Some(digits)) => number::parse_int(digits, 10)?,
        (_, Some(digits)) => number::parse_int(digits, base.int_or(10).unwrap_or(-1))?,
        _ => value.as_int(),
    };
    match (whole, number::try_float(value)?) {
        (Some(whole), _) => Ok(whole.into()),
        (None, Some(number)) if number.is_finite() => number::truncate(number).map(Value::Int),
        _ => Ok(default.or(0)),
    }
}

fn round(value: &Value, arguments: Arguments) -> Result<Value> {
    let [precision, method] = arguments.bind(["precision", "method"])?;
    let to_whole = match method.text_or("common")? {
        "common" if precision.passed.is_none() => return number::round(value, Some(0)),
        "common" => return number::round(value, precision.optional_int()?),
        "ceil" => f64::ceil,
        "floor" => f64::floor,
        _ => return fail!("method must be common, ceil or floor"),
    };
    let scale = Operator::Power.apply(&10.into(), &precision.or(0))?;
    let whole = match Operator::Multiply.apply(value, &scale)? {
        Value::Float(scaled) => number::truncate(to_whole(scaled))?,
        scaled => scaled.expect_int()?,
    };
    Operator::Divide.apply(&whole.into(), &scale)
}

fn file_size(value: &Value, arguments: Arguments) -> Result<Value> {
    let (bytes, is_binary) = (number::float(value)?, arguments.bind(["binary"])?[0].flag(false)?);
    let (base, prefixes, unit) =
        if is_binary { (1024.0, "KMGTPEZY", "iB") } else { (1000.0, "kMGTPEZY", "B") };
    if bytes == 1.0 {
        return Ok("1 Byte".into());
    }
    if bytes < base {
        return Ok(format!("{} Bytes", number::truncate(bytes)?).into());
    }
    let index = (0..7).find(|index| bytes < f64::powi(base, index + 2)).unwrap_or(7);
    let size = format!("{:.1}", base * bytes / base.powi(index + 2)).to_lowercase();
    Ok(format!("{size} {}{unit}", &prefixes[index as usize..=index as usize]).into())
}

/// Text that is no number stays as it is.
pub(super) fn to_number(value: &Value) -> Result<Value> {
    let Some(digits) = number::digits_of(value) else {
        let is_nan = value.as_float().is_some_and(f64::is_nan);
        return if is_nan { Ok(value.clone()) } else { number::int(value).map(Value::Int) };
    };
    let whole = number::parse_int(digits, 10)?.map(Value::Int);
    Ok(whole.or_else(|| number::parse_float(digits).map(Value::Float)).unwrap_or(value.clone()))
}

fn to_bool(value: &Value) -> Result<Value> {
    Ok(Value::Bool(match (value.usable()?.as_str(), value.as_int()) {
        (Some(text), _) => ["yes", "1", "true"].contains(&&*text.to_lowercase()),
        (_, Some(number)) => number > 0,
        _ => !Key::takes_type_of(value) && value.len()? > 0,
    }))
}

/// A size that cannot be read is 0.
fn human_to_bytes(value: &Value, arguments: Arguments) -> Result<Value> {
    let [default_unit, is_metric] = arguments.bind(["default_unit", "handle_metric"])?;
    let text = print::str(value)?;
    let unit = text.trim().trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let amount = to_number(&text.trim().strip_suffix(unit).into())?;
    let unit =
        if unit.is_empty() { default_unit.text_or("B")? } else { unit.trim() }.to_lowercase();
    let (prefix, rest) = unit.split_at_checked(1).unwrap_or_default();
    let power =
        "bkmgtpezy".find(prefix).filter(|_| !prefix.is_empty() && amount.as_float().is_some());
    let base: i128 = match (power, rest) {
        (Some(1..), "b") if is_metric.flag(false)? => 1000,
        (Some(1..), "b" | "ib") | (Some(_), "") => 1024,
        _ => return Ok(0.into()),
    };
    let size = Operator::Multiply.apply(&amount, &base.pow(power.unwrap_or(0) as u32).into())?;
    number::int(&size).map(Value::Int)
}
