//! A user's password and its ageing, as `/etc/shadow` has them.

use skosh_data::value::Map;

use super::{REDACTED, Step};
use crate::{
    apply::State,
    job::arguments::integer,
    modules::accounts::accounts_of,
    system::{
        Error,
        accounts::{AGEING, NOT_SET, Shadow, UserChange, crypt},
    },
};

/// The hash of an account that has never had a password.
const NO_PASSWORD: &str = "!";

/// The state's argument for each field of [`AGEING`].
const DAYS: [&str; AGEING.len()] =
    ["date", "mindays", "maxdays", "warndays", "inactdays", "expire"];

/// The file is read only if the state asks for something in it, since that takes root.
pub(super) fn read(state: &State<'_>) -> Result<Shadow, Error> {
    let mut arguments = DAYS.into_iter().chain(["password", "password_lock"]);
    if !arguments.any(|argument| state.has(argument)) && !state.flag("empty_password") {
        return Ok(Shadow::default());
    }
    let found = accounts_of(state)?.shadow(state.name)?;
    Ok(found.unwrap_or(Shadow { hash: NO_PASSWORD.into(), days: [NOT_SET; AGEING.len()] }))
}

pub(super) fn changes(before: &Shadow, after: &Shadow) -> Map {
    let mut changes = Map::new();
    if after.hash != before.hash {
        changes.insert("passwd", REDACTED);
    }
    for (index, (key, _)) in AGEING.into_iter().enumerate() {
        if after.days[index] != before.days[index] {
            changes.insert(key, after.days[index]);
        }
    }
    changes
}

/// The hash that the account must be given, if any. An empty one stands for no password at all.
fn new_hash(state: &State<'_>, hash: &str) -> Result<Option<String>, Error> {
    let mut given = state.text("password").filter(|password| !password.is_empty());
    if state.flag("hash_password") {
        given = given.map(|password| crypt::hash_like(&password, hash)).transpose()?;
    }
    let wanted = match given {
        _ if state.flag("empty_password") => String::new(),
        Some(given) if given.contains(|letter: char| letter == ':' || letter.is_control()) => {
            return Err("The password must be a hash, as in /etc/shadow".into());
        }
        Some(given) if hash == NO_PASSWORD || state.allows("enforce_password") => given,
        _ => return Ok(None),
    };
    // A lock is a `!` before the hash. Where the state sets or lifts it, it is no part of the password.
    let unlocked = hash.strip_prefix('!').filter(|_| state.has("password_lock"));
    Ok((hash != wanted && unlocked != Some(&wanted)).then_some(wanted))
}

pub(super) fn steps(state: &State<'_>, shadow: &Shadow) -> Result<Vec<Step>, Error> {
    let new_hash = new_hash(state, &shadow.hash)?;
    let mut steps = Vec::from_iter(new_hash.clone().map(|hash| match hash.is_empty() {
        true => Step::new("empty_password", true.into(), UserChange::Hash(hash)),
        false => Step::new("passwd", REDACTED.into(), UserChange::Hash(hash)),
    }));
    let is_locked = new_hash.as_ref().unwrap_or(&shadow.hash).starts_with('!');
    if let Some(locks) = state.choice("password_lock").filter(|locks| *locks != is_locked) {
        steps.push(Step::new("password_lock", locks.into(), UserChange::Lock(locks)));
    }
    for (index, (argument, now)) in DAYS.into_iter().zip(shadow.days).enumerate() {
        if !state.has(argument) {
            continue;
        }
        let days =
            integer(state.get(argument)).filter(|days| *days >= NOT_SET).ok_or_else(|| {
                format!("The argument '{argument}' must be a number of days, or -1 for none")
            })?;
        // Setting a password moves its date to today. To Salt an `expire` of 0 asks for nothing.
        let will_differ = days != now || argument == "date" && new_hash.is_some();
        if will_differ && !(argument == "expire" && days == 0) {
            steps.push(Step::new(argument, days.into(), UserChange::Days(index, days)));
        }
    }
    Ok(steps)
}
