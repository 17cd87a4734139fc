//! Turns one setting's node into a typed value. An error says what was expected.

use std::ops::RangeInclusive;

use log::LevelFilter;
use skosh_core::time::Duration;
use skosh_data::{
    text,
    text::quoted,
    value::Value,
    yaml::{Kind, Node},
};

use super::parse_level;

pub(super) fn text(node: &Node) -> Result<&str, String> {
    match &node.kind {
        Kind::Scalar { text, .. } => Ok(text.trim()),
        Kind::List(_) => Err("expected one value, not a list".into()),
        Kind::Map(_) => Err("expected a value, not 'name: value'; check the indentation".into()),
    }
}

pub(super) fn name(node: &Node) -> Result<String, String> {
    match text(node)? {
        "" => Err("it is empty; give a value or remove the line".into()),
        name => Ok(name.into()),
    }
}

pub(super) fn flag(node: &Node) -> Result<bool, String> {
    match text(node)?.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        other => Err(format!("expected True or False, not {}", quoted(other))),
    }
}

pub(super) fn integer(node: &Node, range: RangeInclusive<i64>) -> Result<i64, String> {
    let text = text(node)?;
    text.parse().ok().or(node.to_value().as_int()).filter(|n| range.contains(n)).ok_or_else(|| {
        let (least, most) = range.into_inner();
        format!("expected a whole number from {least} to {most}, not {}", quoted(text))
    })
}

pub(super) fn port(node: &Node) -> Result<u16, String> {
    integer(node, 1..=u16::MAX.into()).map(|port| port as u16)
}

/// The text of an amount, with YAML's spellings of a whole number (`0x100`, `1_000`) in digits.
fn amount(node: &Node) -> Result<String, String> {
    match node.to_value() {
        Value::Int(number) => Ok(number.to_string()),
        _ => text(node).map(String::from),
    }
}

pub(super) fn size(node: &Node, range: RangeInclusive<u64>) -> Result<u64, String> {
    let amount = amount(node)?;
    Some(text::parse_size(&amount)?).filter(|size| range.contains(size)).ok_or_else(|| {
        let (least, most) = (text::format_size(*range.start()), text::format_size(*range.end()));
        format!("expected a size from {least} to {most}, not {}", quoted(&amount))
    })
}

/// A time from 1 s to `most` seconds. Zero, which is how Salt switches things off, gives `zero`.
pub(super) fn time(node: &Node, most: u64, zero: Duration) -> Result<Duration, String> {
    let amount = amount(node)?;
    match text::parse_duration(&amount)? {
        Duration::ZERO => Ok(zero),
        time if (Duration::from_secs(1)..=Duration::from_secs(most)).contains(&time) => Ok(time),
        _ => Err(format!("expected from 1 to {most} seconds, not {}", quoted(&amount))),
    }
}

pub(super) fn level(node: &Node) -> Result<LevelFilter, String> {
    parse_level(text(node)?)
}

pub(super) fn map(node: &Node) -> Result<Vec<(Node, Node)>, String> {
    match &node.kind {
        Kind::Map(entries) => Ok(entries.clone()),
        _ => Err("expected indented lines like 'name: value' below it".into()),
    }
}
