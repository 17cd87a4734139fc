//! Which arguments of a state are requisites.

use skosh_api::plan::RequisiteKind;

pub(crate) fn is_requisite(key: &str) -> bool {
    let plain = RequisiteKind::ALL.iter().any(|(_, name)| *name == key);
    plain || is_reversed(key) || ["prereq", "use", "listen_in"].contains(&key)
}

/// Whether the requisite is an `_in` form, which is applied to its target as an extension.
pub(crate) fn is_reversed(key: &str) -> bool {
    ["require_in", "watch_in", "onchanges_in", "onfail_in", "prereq_in", "use_in"].contains(&key)
}
