//! Which arguments of a state are requisites.

use skosh_api::plan::RequisiteKind;

pub(crate) fn is_requisite(key: &str) -> bool {
    is_direct(key) || is_reversed(key) || ["use", "listen_in"].contains(&key)
}

/// Whether the requisite names what its own state waits or listens for. An `extend` adds to such a
/// requisite, and replaces any other argument.
pub(crate) fn is_direct(key: &str) -> bool {
    RequisiteKind::ALL.iter().any(|(_, name)| *name == key)
}

/// Whether the requisite is an `_in` form, which is applied to its target as an extension.
pub(crate) fn is_reversed(key: &str) -> bool {
    ["require_in", "watch_in", "onchanges_in", "onfail_in", "prereq_in", "use_in"].contains(&key)
}

/// Whether `use` passes the argument on. It does pass `listen` and the `_any` and `_all` forms.
pub(crate) fn is_inherited(key: &str) -> bool {
    const OWN: [&str; 9] = [
        "name",
        "names",
        "require",
        "watch",
        "prereq",
        "onfail",
        "onfail_stop",
        "onchanges",
        "use",
    ];
    !OWN.contains(&key) && !is_reversed(key)
}
