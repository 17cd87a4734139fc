//! `user.present` on Windows.

use skosh_data::{
    calendar::Civil,
    value::{Map, Value},
};
use skosh_os::accounts::{self as os, Flag, TextField, Update};

use super::REDACTED;
use crate::{
    apply::{Done, State, Verdict, Would},
    job::arguments::text,
    modules::{
        accounts::{Failures, accounts_of, forecast, names, not_on_windows},
        user::functions::windows::{self as functions, apply, expiry, group_changes, set_groups},
    },
    system::{Error, accounts::valid},
};

/// Each argument, its name in `user.info`, and its field.
const TEXTS: [(&str, &str, TextField); 6] = [
    ("home", "home", TextField::Home),
    ("fullname", "fullname", TextField::FullName),
    ("win_homedrive", "homedrive", TextField::HomeDrive),
    ("win_profile", "profile", TextField::Profile),
    ("win_logonscript", "logonscript", TextField::LogonScript),
    ("win_description", "description", TextField::Description),
];

struct Wanted {
    password: Option<String>,
    expiry: Option<Option<Civil>>,
    /// The groups that exist.
    groups: Vec<String>,
    keeps_other_groups: bool,
}

impl Wanted {
    fn read(state: &State<'_>) -> Result<Self, Error> {
        // With these Salt fails, or leaves the account other than asked.
        let only_unix = ["uid", "gid", "shell", "hash_password", "empty_password", "password_lock"];
        if let Some(argument) = only_unix.into_iter().find(|argument| state.flag(argument)) {
            return Err(not_on_windows(argument));
        }
        let (accounts, required) = (accounts_of(state)?, names(state, "groups", "group name")?);
        let (mut groups, mut missing) = (Vec::new(), Vec::new());
        for name in required.iter().chain(&names(state, "optional_groups", "group name")?) {
            match accounts.group(name)? {
                Some(group) => groups.push(group.name),
                None if required.contains(name) => missing.push(name.clone()),
                None => {}
            }
        }
        // In a dry run an earlier state may be about to add a group.
        if !missing.is_empty() && !state.test {
            return Err(
                format!("The following group(s) are not present: {}", missing.join(",")).into()
            );
        }
        let is_asked = state.has("groups") || !groups.is_empty();
        let date = state.text("expire").filter(|date| !["", "0", "-1"].contains(&date.as_str()));
        Ok(Self {
            password: state.text("password").filter(|password| !password.is_empty()),
            expiry: date.map(|date| expiry(&date)).transpose()?,
            groups: [groups, missing].concat(),
            keeps_other_groups: !is_asked || !state.allows("remove_groups"),
        })
    }

    /// What a user lacks apart from the password, under Salt's names, and the updates that set it.
    fn lacking(&self, state: &State<'_>, user: &Map) -> (Map, Vec<Update>) {
        let (mut described, mut updates) = (Map::new(), Vec::new());
        let has = |key| user.get(key).map(text).unwrap_or_default();
        for (argument, key, field) in TEXTS {
            let wanted =
                state.text(argument).filter(|it| !it.is_empty() || field == TextField::FullName);
            if let Some(wanted) = wanted.filter(|wanted| *wanted != has(key)) {
                described.insert(argument, wanted.as_str());
                updates.push(Update::Text(field, wanted));
            }
        }
        let day = |time: Option<Civil>| time.map(|it| (it.year, it.month, it.day));
        let now = expiry(&has("expiration_date")).ok().map(day);
        if let Some(wanted) = self.expiry.filter(|wanted| Some(day(*wanted)) != now) {
            described.insert("expire", state.get("expire").clone());
            updates.push(Update::Expiry(wanted));
        }
        if state.choice("password_lock") == Some(false) && is_locked(user) {
            described.insert("password_lock", false);
            updates.push(Update::Flag(Flag::Locked, false));
        }
        if !group_changes(user, &self.groups, self.keeps_other_groups).is_empty() {
            described.insert("groups", Value::from_iter(self.groups.clone()));
        }
        (described, updates)
    }

    fn take(&self, name: &str, updates: &[Update]) -> Failures {
        let mut failures = Failures::default();
        updates.chunks(1).for_each(|update| failures.note(apply(name, update)));
        failures.note(set_groups(name, &self.groups, self.keeps_other_groups));
        failures
    }
}

fn is_locked(user: &Map) -> bool {
    user.get("account_locked") == Some(&true.into())
}

/// Tries a password. A wrong one counts as a failed logon, so any lock that it causes is lifted.
fn is_password(state: &State<'_>, user: &Map, password: &str) -> Result<bool, Error> {
    let name = state.name;
    if is_locked(user) {
        return match state.choice("password_lock") {
            Some(false) => Ok(false),
            _ => {
                Err(format!("The account '{name}' is locked, so its password cannot be checked")
                    .into())
            }
        };
    }
    let is_right = os::is_password(name, password)?;
    if !is_right && accounts_of(state)?.user(name)?.is_some_and(|user| is_locked(&user)) {
        apply(name, &[Update::Flag(Flag::Locked, false)])?;
    }
    Ok(is_right)
}

pub(super) fn present(state: &mut State<'_>) -> Verdict {
    let (name, wanted) = (valid("user name", state.name)?, Wanted::read(state)?);
    let Some(before) = accounts_of(state)?.user(name)? else { return create(state, &wanted) };
    let (mut described, mut updates) = wanted.lacking(state, &before);
    if let Some(password) = wanted.password.as_ref().filter(|_| state.allows("enforce_password"))
        && !is_password(state, &before, password)?
    {
        described.insert("passwd", REDACTED);
        updates.push(Update::Text(TextField::Password, password.clone()));
    }
    if described.is_empty() {
        return Ok(Done(format!("User {name} is present and up to date")));
    } else if state.test {
        return Ok(Would(forecast("user", &described)));
    }
    let failures = wanted.take(name, &updates);
    let after =
        accounts_of(state)?.user(name)?.ok_or_else(|| format!("The user {name} has gone"))?;
    let changed = after.iter().filter(|(key, value)| before.get(&text(key)) != Some(value));
    state.changes = Map(changed.cloned().collect());
    // Windows gives this as an age, so it can differ by a second from one reading to the next.
    state.changes.remove("password_changed");
    let (left, _) = wanted.lacking(state, &after);
    if !left.is_empty() || !failures.is_empty() {
        let comment = format!("These values could not be changed: {}", text(&left.into()));
        return Err(failures.below(comment).into());
    } else if described.get("passwd").is_some() {
        state.change("passwd", REDACTED);
    }
    Ok(Done(format!("Updated user {name}")))
}

fn create(state: &mut State<'_>, wanted: &Wanted) -> Verdict {
    let name = state.name;
    if state.test {
        return Ok(Would(format!("User {name} set to be added")));
    }
    let failed = format!("Failed to create new user {name}");
    os::add_user(name, wanted.password.as_deref()).map_err(|it| format!("{failed}\n{it}"))?;
    let failures = wanted.take(name, &wanted.lacking(state, &Map::new()).1);
    state.changes = accounts_of(state)?.user(name)?.ok_or(failed)?;
    if wanted.password.is_some() {
        state.change("passwd", REDACTED);
    }
    if !failures.is_empty() {
        return Err(failures.below(format!("User {name} created but not fully set up")).into());
    }
    Ok(Done(format!("New user {name} created")))
}

pub(super) fn remove(state: &State<'_>, purges: bool, is_forced: bool) -> Result<(), Error> {
    functions::remove(state.name, purges, is_forced)
}
