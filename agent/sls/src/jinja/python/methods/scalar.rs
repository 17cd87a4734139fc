//! The common methods of bytes and numbers, and the conversion between text and bytes.

use skosh_data::encoding::Encoding;

use super::{Body, string};
use crate::jinja::{
    error::{Error, Result, error, fail},
    python::{Arguments, Value, print},
};

pub(super) fn method(value: &Value, name: &str) -> Option<Body<Value>> {
    Some(match (value, name) {
        (Value::Bytes(_), "decode") => decode,
        (Value::Bytes(_), "hex") => |bytes, arguments| {
            arguments.none()?;
            Ok(hex::encode(bytes.expect_bytes()?).into())
        },
        (Value::Bytes(_), _) if name != "encode" && string::method(name).is_some() => {
            |_, _| fail!("this method is not supported for bytes: decode them first")
        }
        (Value::Int(_) | Value::Bool(_), "bit_length") => |number, arguments| {
            arguments.none()?;
            Ok(Value::Int(
                (u128::BITS - number.expect_int()?.unsigned_abs().leading_zeros()).into(),
            ))
        },
        (Value::Float(_), "is_integer") => |number, arguments| {
            arguments.none()?;
            Ok(number.as_float().is_some_and(|number| number.fract() == 0.0).into())
        },
        _ => return None,
    })
}

/// Python's `str.encode`.
pub(crate) fn encode(text: &str, arguments: Arguments) -> Result<Value> {
    let [name, errors] = arguments.bind(["encoding", "errors"])?;
    let name = name.optional_text()?.unwrap_or("utf-8");
    let (encoding, with_mark) = Encoding::named(name).map_err(Error::new)?;
    let stand_in = |c: char| match errors.text_or("strict")? {
        _ if encoding.encode(&c.to_string(), false).is_ok() => Ok(c.to_string()),
        "strict" => fail!("'{name}' codec can't encode character '{}'", print::hex_escape(c)),
        "ignore" => Ok(String::new()),
        "replace" => Ok("?".into()),
        "backslashreplace" => Ok(print::hex_escape(c)),
        "xmlcharrefreplace" => Ok(format!("&#{};", u32::from(c))),
        other => fail!("the error handler '{other}' is not supported"),
    };
    let bytes = encoding.encode(text, with_mark).or_else(|_| {
        let text = text.chars().map(stand_in).collect::<Result<String>>()?;
        encoding.encode(&text, with_mark).map_err(Error::new)
    });
    Ok(Value::bytes(&bytes?))
}

fn decode(bytes: &Value, arguments: Arguments) -> Result<Value> {
    let [name, _] = arguments.bind(["encoding", "errors"])?;
    let name = name.text_or("utf-8")?;
    let (encoding, _) = Encoding::named(name).map_err(Error::new)?;
    let text = encoding.decode(bytes.expect_bytes()?);
    text.map(Value::from).ok_or_else(|| error!("'{name}' codec can't decode the bytes"))
}
