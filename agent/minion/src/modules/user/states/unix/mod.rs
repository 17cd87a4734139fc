//! `user.present` on Unix.
//!
//! `account` compares what is in the user database, `groups` the memberships, and `shadow` the
//! password and its ageing. Each gives the [`Step`]s that would make its part as wanted.

mod account;
mod groups;
mod shadow;

use skosh_data::value::{Map, Value};

use self::groups::Memberships;
use super::REDACTED;
use crate::{
    apply::{Done, State, Verdict, Would},
    job::arguments::text,
    modules::accounts::{Failures, accounts_of, forecast},
    system::{
        Error,
        accounts::{Shadow, UserChange, valid},
        files,
        files::Attributes,
    },
};

/// One attribute that is not as wanted, under Salt's name for it, and what would set it.
struct Step {
    attribute: &'static str,
    value: Value,
    action: Action,
}

enum Action {
    Change(UserChange),
    MakeHome(Attributes),
}

fn change(state: &State<'_>, change: &UserChange) -> Result<(), Error> {
    accounts_of(state)?.change_user(state.name, change)
}

impl Step {
    fn new(attribute: &'static str, value: Value, change: UserChange) -> Self {
        Self { attribute, value, action: Action::Change(change) }
    }

    fn take(&self, state: &State<'_>) -> Result<(), Error> {
        match &self.action {
            Action::Change(wanted) => change(state, wanted),
            Action::MakeHome(owner) => {
                files::make_folders(&files::absolute(&text(&self.value))?, owner)
            }
        }
    }
}

fn described(steps: &[Step]) -> Map {
    Map(steps.iter().map(|step| (step.attribute.into(), step.value.clone())).collect())
}

fn take_all(state: &State<'_>, steps: &[Step]) -> Failures {
    let mut failures = Failures::default();
    steps.iter().for_each(|step| failures.note(step.take(state)));
    failures
}

pub(super) fn remove(state: &State<'_>, with_home: bool, is_forced: bool) -> Result<(), Error> {
    change(state, &UserChange::Remove { with_home, is_forced })
}

pub(super) fn present(state: &mut State<'_>) -> Verdict {
    let name = valid("user name", state.name)?;
    account::check_texts(state)?;
    let memberships = Memberships::read(state)?;
    match accounts_of(state)?.user(name)? {
        Some(user) => update(state, &user, &memberships),
        None => create(state, &memberships),
    }
}

/// All that an existing user lacks, in the order in which Salt sets it.
fn steps(state: &State<'_>, user: &Map, memberships: &Memberships) -> Result<Vec<Step>, Error> {
    let mut steps = shadow::steps(state, &shadow::read(state)?)?;
    steps.extend(account::steps(state, user)?);
    steps.extend(memberships.step(state, user));
    Ok(steps)
}

fn update(state: &mut State<'_>, before: &Map, memberships: &Memberships) -> Verdict {
    let name = state.name;
    account::check_ids(state, before)?;
    let needed = steps(state, before, memberships)?;
    let up_to_date = format!("User {name} is present and up to date");
    if needed.is_empty() {
        return Ok(Done(up_to_date));
    } else if state.test {
        let pending = memberships.pending().map(|it| format!("groups (pending creation): {it}\n"));
        return Ok(Would(forecast("user", &described(&needed)) + &pending.unwrap_or_default()));
    }

    let old_shadow = shadow::read(state)?;
    let failures = take_all(state, &needed);
    let after =
        accounts_of(state)?.user(name)?.ok_or_else(|| format!("The user {name} has gone"))?;
    let changed = after.iter().filter(|(key, value)| before.get(&text(key)) != Some(value));
    state.changes = Map(changed.cloned().collect());
    state.changes.0.extend(shadow::changes(&old_shadow, &shadow::read(state)?).0);
    let left = described(&steps(state, &after, memberships)?);
    if !left.is_empty() || !failures.is_empty() {
        let comment = format!("These values could not be changed: {}", text(&left.into()));
        return Err(failures.below(comment).into());
    }
    // As in Salt, a home that was made is no change to the account.
    Ok(Done(if state.changes.is_empty() { up_to_date } else { format!("Updated user {name}") }))
}

fn create(state: &mut State<'_>, memberships: &Memberships) -> Verdict {
    let name = state.name;
    // This checks the arguments before anything is made.
    shadow::steps(state, &Shadow::default())?;
    if state.test {
        let pending = memberships.pending().map(|names| format!(" (pending groups: {names})"));
        return Ok(Would(format!("User {name} set to be added{}", pending.unwrap_or_default())));
    }
    let failed = || format!("Failed to create new user {name}");
    account::add(state, memberships).map_err(|problem| format!("{}\n{problem}", failed()))?;

    let mut steps = Vec::from_iter(memberships.first_step(name));
    steps.extend(shadow::steps(state, &shadow::read(state)?)?);
    // A new account has no lock to lift, only no password yet.
    steps.retain(|step| step.attribute != "password_lock" || state.flag("password_lock"));
    let failures = take_all(state, &steps);
    state.changes = accounts_of(state)?.user(name)?.ok_or_else(failed)?;
    if !state.allows("createhome") {
        state.change("home", "");
    }
    for Step { attribute, value, .. } in steps {
        match attribute {
            "groups" => {}
            "passwd" => state.change("password", REDACTED),
            "empty_password" => state.change("password", ""),
            _ => state.change(attribute, value),
        }
    }
    if !failures.is_empty() {
        return Err(failures.below(format!("User {name} created but not fully set up")).into());
    }
    Ok(Done(format!("New user {name} created")))
}
