//! The tests, which follow `is`.

use super::{
    Filter::{self, Aware, Bare, Plain},
    patterns,
};
use crate::jinja::{
    error::Result,
    python::{
        Arguments, Value, access,
        compare::{self, Comparison},
        operators::Operator,
        print, text,
    },
};

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "defined" => Bare(|value| value.exists().map(Value::Bool)),
        "undefined" => Bare(|value| answer(!value.exists()?)),
        "none" => Bare(|value| answer(value.is_none())),
        "boolean" => Bare(|value| answer(matches!(value, Value::Bool(_)))),
        "true" => Bare(|value| answer(matches!(value, Value::Bool(true)))),
        "false" => Bare(|value| answer(matches!(value, Value::Bool(false)))),
        "integer" => Bare(|value| answer(matches!(value, Value::Int(_)))),
        "float" => Bare(|value| answer(matches!(value, Value::Float(_)))),
        "number" => Bare(|value| answer(value.as_float().is_some())),
        "string" => Bare(|value| answer(value.as_str().is_some())),
        "list" => Bare(|value| answer(matches!(value, Value::List(_)))),
        "mapping" => Bare(|value| answer(matches!(value, Value::Dict(_)))),
        "sequence" => Bare(|value| match value {
            Value::Undefined(undefined) => answer(!undefined.is_strict),
            _ => answer(access::is_indexed(value) || matches!(value, Value::Dict(_))),
        }),
        "iterable" => Bare(|value| answer(value.usable()?.is_iterable())),
        "callable" => Bare(|value| match value {
            Value::Object(object) => answer(object.is_callable()),
            _ => answer(matches!(value, Value::Undefined(_))),
        }),
        "escaped" => Bare(|value| answer(print::is_markup(value))),
        "lower" => Bare(|value| answer(text::is_lower(&print::str(value)?))),
        "upper" => Bare(|value| answer(text::is_upper(&print::str(value)?))),
        "odd" => Bare(|value| leaves(value, &2.into(), 1)),
        "even" => Bare(|value| leaves(value, &2.into(), 0)),
        "divisibleby" => Plain(|value, divisor| leaves(value, &divisor.one("num")?, 0)),
        "sameas" => {
            Plain(|value, other| answer(compare::is_identical(value, &other.one("other")?)))
        }
        "in" => Plain(|value, items| answer(compare::contains(&items.one("seq")?, value)?)),
        "==" | "eq" | "equalto" => Plain(|value, other| holds(Comparison::Equal, value, other)),
        "!=" | "ne" => Plain(|value, other| holds(Comparison::NotEqual, value, other)),
        "<" | "lt" | "lessthan" => Plain(|value, other| holds(Comparison::Less, value, other)),
        "<=" | "le" => Plain(|value, other| holds(Comparison::LessOrEqual, value, other)),
        ">" | "gt" | "greaterthan" => {
            Plain(|value, other| holds(Comparison::Greater, value, other))
        }
        ">=" | "ge" => Plain(|value, other| holds(Comparison::GreaterOrEqual, value, other)),
        "filter" => Bare(|name| answer(name.as_str().is_some_and(|it| super::filter(it).is_ok()))),
        "test" => Bare(|name| answer(name.as_str().and_then(find).is_some())),
        "match" => Aware(|environment, text, arguments| {
            answer(!patterns::match_start(environment, text, arguments)?.is_none())
        }),
        _ => return None,
    })
}

fn answer(truth: bool) -> Result<Value> {
    Ok(truth.into())
}

fn leaves(value: &Value, divisor: &Value, remainder: i32) -> Result<Value> {
    answer(compare::equal(&Operator::Remainder.apply(value, divisor)?, &remainder.into())?)
}

fn holds(comparison: Comparison, value: &Value, other: Arguments) -> Result<Value> {
    answer(comparison.holds(value, &other.one("other")?)?)
}
