//! Classifies the keys that the daemon does not read.

use skosh_data::{
    glob,
    yaml::{Kind, Node},
};

use super::{
    read,
    support::{self, Daemon, Support},
};

/// The names of Salt's own settings, some as patterns for a whole family.
const SALT: &str = include_str!("salt_names.txt");

const ON_THE_MINION: &str = "it restricts minions, so move it to their settings";
const NO_ACCESS_LISTS: &str = "Skosh has no access lists: whoever can open the master's socket \
    can run anything; remove it if that is acceptable";
const NO_COMMAND_FILTER: &str =
    "Skosh cannot filter commands; remove it, or put 'cmd' in disable_modules instead";
const PIN_INSTEAD: &str =
    "Skosh checks a master by its key alone; remove it, and pin that key with master_finger";
const NOT_ENFORCED: &str =
    "this version cannot enforce this restriction; remove it to run without it";

/// Salt's settings that forbid something. Ignoring one would allow what its owner believes is
/// forbidden, so each is refused unless the daemon has read it.
const RESTRICTIONS: &[(&str, &str)] = &[
    ("disable_modules", ON_THE_MINION),
    ("whitelist_modules", ON_THE_MINION),
    ("sudo_user", "Skosh does not run jobs through sudo; remove it, and set 'user' instead"),
    ("publisher_acl", NO_ACCESS_LISTS),
    ("publisher_acl_blacklist", NO_ACCESS_LISTS),
    ("client_acl", NO_ACCESS_LISTS),
    ("client_acl_blacklist", NO_ACCESS_LISTS),
    ("external_auth", NO_ACCESS_LISTS),
    ("sudo_acl", NO_ACCESS_LISTS),
    ("cmd_blacklist_glob", NO_COMMAND_FILTER),
    ("cmd_whitelist_glob", NO_COMMAND_FILTER),
    ("verify_master_pubkey_sign", PIN_INSTEAD),
    ("always_verify_signature", PIN_INSTEAD),
    ("ssl", PIN_INSTEAD),
    ("autoreject_file", NOT_ENFORCED),
    ("batch_safe_limit", NOT_ENFORCED),
    ("file_ignore_glob", NOT_ENFORCED),
    ("file_ignore_regex", NOT_ENFORCED),
    ("fips_mode", NOT_ENFORCED),
    ("global_state_conditions", NOT_ENFORCED),
    ("grains_blacklist", NOT_ENFORCED),
    ("lock_saltenv", NOT_ENFORCED),
    ("max_minions", NOT_ENFORCED),
    ("minion_blackout", NOT_ENFORCED),
    ("renderer_blacklist", NOT_ENFORCED),
    ("renderer_whitelist", NOT_ENFORCED),
    ("source_address", NOT_ENFORCED),
    ("source_interface_name", NOT_ENFORCED),
    ("whitelist_state_modules", NOT_ENFORCED),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyKind {
    /// The key forbids something that Skosh would allow. The text gives the reason and the remedy.
    Restriction(&'static str),
    /// The key is one of Salt's that bears on jobs.
    ForJobs(Support),
    /// The key is one of Salt's, and cannot change a result.
    Meaningless,
    Unknown,
}

pub fn classify_key(daemon: Daemon, name: &str, value: &Node) -> KeyKind {
    if let Some(support) = support::of(daemon, name, value) {
        return KeyKind::ForJobs(support);
    }
    match RESTRICTIONS.iter().find(|(restriction, _)| *restriction == name) {
        Some((_, why)) if is_on(value) => KeyKind::Restriction(why),
        Some(_) => KeyKind::Meaningless,
        None if SALT
            .split_whitespace()
            .chain(support::names())
            .any(|salt| glob::matches(salt, name)) =>
        {
            KeyKind::Meaningless
        }
        None => KeyKind::Unknown,
    }
}

/// Every name that is known to be Salt's.
pub(super) fn all() -> impl Iterator<Item = &'static str> {
    let restrictions = RESTRICTIONS.iter().map(|(name, _)| *name).chain(support::names());
    restrictions.chain(SALT.split_whitespace().filter(|name| !glob::has_wildcard(name)))
}

/// Whether a value asks for anything. Salt's defaults for restrictions are all empty or false.
pub(super) fn is_on(value: &Node) -> bool {
    match &value.kind {
        Kind::List(items) => items.iter().any(|item| !item.is_nil()),
        Kind::Map(entries) => !entries.is_empty(),
        Kind::Scalar { text, .. } => {
            !value.is_nil() && !text.is_empty() && read::flag(value) != Ok(false)
        }
    }
}
