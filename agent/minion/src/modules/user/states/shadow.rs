//! A user's password and its ageing, as `/etc/shadow` has them.

use skosh_data::value::Map;

use super::{Action, REDACTED, Step};
use crate::{
    apply::State,
    job::arguments::integer,
    system::{Error, files},
};

/// The hash of an account that has never had a password.
const NO_PASSWORD: &str = "!";
/// What an empty field of days stands for, to Salt and to `chage`.
const NOT_SET: i64 = -1;

/// The fields of days, in the order of the file: the state's argument, the name in `changes`, and
/// the option of `chage`.
const AGEING: [(&str, &str, &str); 6] = [
    ("date", "lstchg", "-d"),
    ("mindays", "min", "-m"),
    ("maxdays", "max", "-M"),
    ("warndays", "warn", "-W"),
    ("inactdays", "inact", "-I"),
    ("expire", "expire", "-E"),
];

#[derive(Default)]
pub(super) struct Shadow {
    hash: String,
    days: [i64; AGEING.len()],
}

impl Shadow {
    /// The file is read only if the state asks for something in it, since that takes root.
    pub(super) fn read(state: &State<'_>) -> Result<Self, Error> {
        let arguments = AGEING.map(|(argument, ..)| argument).into_iter();
        let mut arguments = arguments.chain(["password", "password_lock"]);
        if !arguments.any(|argument| state.has(argument)) && !state.flag("empty_password") {
            return Ok(Self::default());
        }
        let bytes = files::read("/etc/shadow".as_ref())?;
        let text = String::from_utf8_lossy(&bytes);
        let line = text.lines().find_map(|line| line.strip_prefix(state.name)?.strip_prefix(':'));
        let mut fields = line.unwrap_or(NO_PASSWORD).split(':');
        let hash = fields.next().unwrap_or_default().into();
        let days = AGEING.map(|_| fields.next().and_then(|it| it.parse().ok()).unwrap_or(NOT_SET));
        Ok(Self { hash, days })
    }

    pub(super) fn changes_since(&self, before: &Self) -> Map {
        let mut changes = Map::new();
        if self.hash != before.hash {
            changes.insert("passwd", REDACTED);
        }
        for (index, (_, key, _)) in AGEING.into_iter().enumerate() {
            if self.days[index] != before.days[index] {
                changes.insert(key, self.days[index]);
            }
        }
        changes
    }
}

/// The hash that the account must be given, if any. An empty one stands for no password at all.
fn new_hash(state: &State<'_>, hash: &str) -> Result<Option<String>, Error> {
    let wanted = match state.text("password").filter(|password| !password.is_empty()) {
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
        true => Step::running("empty_password", true, &["passwd", "-d"]),
        false => {
            Step { attribute: "passwd", value: REDACTED.into(), action: Action::SetPassword(hash) }
        }
    }));
    let is_locked = new_hash.as_ref().unwrap_or(&shadow.hash).starts_with('!');
    if let Some(locks) = state.choice("password_lock").filter(|locks| *locks != is_locked) {
        steps.push(Step::running(
            "password_lock",
            locks,
            &["passwd", if locks { "-l" } else { "-u" }],
        ));
    }
    for ((argument, _, option), now) in AGEING.into_iter().zip(shadow.days) {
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
            steps.push(Step::running(argument, days, &["chage", option, &days.to_string()]));
        }
    }
    Ok(steps)
}
