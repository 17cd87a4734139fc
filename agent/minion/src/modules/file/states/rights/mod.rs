//! What a file has besides its owner and mode: its access list on Windows, and its `attrs` on Linux.

#[cfg(unix)]
mod attrs;
#[cfg(any(windows, test))]
mod list;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use self::attrs::Rights;
#[cfg(windows)]
use self::windows::Rights;
use crate::apply::{Done, State, StateFn, Verdict, Would};

/// Runs the body of a state, and then gives what is at its path the rights that it asks for.
pub(super) fn after(state: &mut State<'_>, body: StateFn) -> Verdict {
    // A wrong argument fails the state before the body changes anything.
    let Some(rights) = Rights::of(state)? else { return body(state) };
    let (success, path) = (body(state)?, state.path()?);
    let had_changes = !state.changes.is_empty();
    if path.exists() {
        rights.keep(state, &path)?;
    }
    Ok(match success {
        Done(_) if had_changes || state.changes.is_empty() => success,
        Done(_) if state.test => {
            Would(format!("The rights of {} are set to be changed", state.name))
        }
        Done(_) => Done(format!("The rights of {} were changed", state.name)),
        Would(_) => success,
    })
}
