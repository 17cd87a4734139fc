//! Hides the values in a result that may be secret.

use skosh_data::{output::is_truthy, value::Value};

/// What Salt shows in place of a value that is masked.
const MASK: &str = "**********";

/// Keys stay, and so do values that are empty, false or zero.
pub(crate) fn mask(value: &mut Value) {
    match value {
        Value::List(items) => items.iter_mut().for_each(mask),
        Value::Map(map) => map.0.iter_mut().for_each(|(_, value)| mask(value)),
        secret if is_truthy(secret) => *secret = MASK.into(),
        _ => {}
    }
}
