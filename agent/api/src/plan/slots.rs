//! Where an argument may hold a slot: a call whose return the minion puts in its place when the
//! state runs, such as `__slot__:salt:cmd.run(date)`.

use skosh_data::value::Value;

pub const PREFIX: &str = "__slot__:";

/// Whether Salt would find a slot in this argument.
pub fn is_in(argument: &Value) -> bool {
    let is_slot = |value: &Value| value.as_str().is_some_and(|text| text.starts_with(PREFIX));
    let is_in_item = |item: &Value| match item {
        Value::Map(map) => map.iter().any(|(_, value)| is_slot(value)),
        other => is_slot(other),
    };
    match argument {
        Value::List(items) => items.iter().any(is_in_item),
        other => is_in_item(other),
    }
}

/// Replaces each slot that [`is_in`] finds. `evaluate` is given what follows the prefix.
pub fn fill<E>(argument: &mut Value, evaluate: &dyn Fn(&str) -> Result<Value, E>) -> Result<(), E> {
    let fill_one = |value: &mut Value| {
        if let Some(call) = value.as_str().and_then(|text| text.strip_prefix(PREFIX)) {
            *value = evaluate(call)?;
        }
        Ok(())
    };
    let fill_item = |item: &mut Value| match item {
        Value::Map(map) => map.0.iter_mut().try_for_each(|(_, value)| fill_one(value)),
        other => fill_one(other),
    };
    match argument {
        Value::List(items) => items.iter_mut().try_for_each(fill_item),
        other => fill_item(other),
    }
}
