//! MessagePack as a device may send it: read, written again, and printed for an operator.

use skosh_core::value::{self, Reader};
use skosh_data::{
    output,
    output::{Format, Style},
    value::Value,
};

fn rewrite(bytes: &[u8]) -> Vec<u8> {
    let (mut reader, mut out) = (Reader::new(bytes), Vec::new());
    while !reader.rest().is_empty() {
        let Ok(()) = value::write(&mut out, reader.token().unwrap());
    }
    out
}

pub fn values(bytes: &[u8]) -> bool {
    let decoded = Value::decode(bytes);
    assert_eq!(value::check(bytes).err(), decoded.as_ref().err().copied());
    let Ok(value) = decoded else { return false };
    assert!(value::check(&bytes[..bytes.len() - 1]).is_err());
    // The values are compared as bytes, since NaN does not equal itself.
    let encoded = value.encode();
    for again in [&encoded, &rewrite(bytes)] {
        assert_eq!(Value::decode(again).unwrap().encode(), encoded);
    }
    for format in [Format::Nested, Format::Json, Format::Yaml, Format::Txt, Format::Highstate] {
        let text = output::render(&value, &Style { format, colour: false, indent: None });
        let is_unsafe = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
        assert!(!text.contains(is_unsafe), "{text:?} would reach a terminal as {format:?}");
    }
    true
}
