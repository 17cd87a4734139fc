//! The states of `user`. `user.present` has little in common between the two systems.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use self::unix::{present, remove};
#[cfg(windows)]
use self::windows::{present, remove};
use crate::{
    apply::{Done, State, Verdict, Would, each},
    job::arguments::text,
    modules::{accounts::accounts_of, registry::StateBodies},
    system::accounts::valid,
};

pub(super) const BODIES: StateBodies = &[("user.absent", absent), ("user.present", present)];

const REDACTED: &str = "XXX-REDACTED-XXX";

fn absent(state: &mut State<'_>) -> Verdict {
    let (name, accounts) = (valid("user name", state.name)?, accounts_of(state)?);
    let Some(mut user) = accounts.user(name)? else {
        return Ok(Done(format!("User {name} is not present")));
    };
    if state.test {
        return Ok(Would(format!("User {name} set for removal")));
    }
    remove(state, state.flag("purge"), state.flag("force"))
        .map_err(|problem| format!("Failed to remove user {name}\n{problem}"))?;
    for group in each(&user.remove("groups").unwrap_or_default()).iter().map(text) {
        if accounts.group(&group)?.is_none() {
            state.change(&format!("{group} group"), "removed");
        }
    }
    state.change(name, "removed");
    Ok(Done(format!("Removed user {name}")))
}
