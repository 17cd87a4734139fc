//! The states of `pkg`.

#[cfg(unix)]
mod held;
mod installed;
mod latest;
mod removed;
#[cfg(unix)]
mod uptodate;

use self::{
    installed::installed,
    latest::latest,
    removed::{purged, removed},
};
use super::{arguments, manager};
use crate::{
    apply::{State, Verdict},
    modules::registry::StateBodies,
    system::{
        Error,
        packages::{Inventory, Manager, Options, Wanted},
    },
};

pub(super) const BODIES: StateBodies = &[
    #[cfg(unix)]
    ("pkg.held", held::held),
    ("pkg.installed", installed),
    ("pkg.latest", latest),
    ("pkg.mod_watch", mod_watch),
    ("pkg.purged", purged),
    ("pkg.removed", removed),
    #[cfg(unix)]
    ("pkg.unheld", held::unheld),
    #[cfg(unix)]
    ("pkg.uptodate", uptodate::uptodate),
];

const NOTHING_ASKED: &str = "No packages to install provided";

/// What every state of `pkg` starts from.
struct Request {
    manager: Box<dyn Manager>,
    wanted: Vec<Wanted>,
    before: Inventory,
}

impl Request {
    fn read(state: &State<'_>) -> Result<Self, Error> {
        let mut wanted = arguments::wanted(&[state.name], &|name| state.get(name))?;
        let env = state.env().into();
        let get = |name: &str| if name == "saltenv" { &env } else { state.get(name) };
        let manager = manager::find(state.job, Some(&wanted), &get)?;
        #[cfg(unix)]
        arguments::use_providers(state.job, &*manager, &mut wanted, &get)?;
        let before = manager.inventory(state.job)?;
        arguments::use_listed_names(&mut wanted, &before);
        Ok(Self { manager, wanted, before })
    }

    /// Reports what the package manager changed, even if it failed, and gives the new inventory.
    fn conclude_install(
        &self,
        state: &mut State<'_>,
        outcome: Result<(), Error>,
    ) -> Result<Inventory, Error> {
        let after = self.manager.inventory(state.job)?;
        state.changes = after.installed.changes_since(&self.before.installed);
        match outcome {
            Ok(()) => Ok(after),
            Err(problem) if problem.is_unsupported() => Err(problem),
            Err(problem) => {
                Err(format!("An error was encountered while installing package(s): {problem}")
                    .into())
            }
        }
    }
}

fn has_empty_list(state: &State<'_>) -> bool {
    state.get("pkgs").as_list().is_some_and(<[_]>::is_empty)
}

/// Refreshes the package lists. That happens once in a run, unless `refresh` says otherwise.
fn refresh(state: &State<'_>, manager: &dyn Manager, options: &Options) -> Result<(), Error> {
    if state.choice("refresh").unwrap_or(!state.run.is_refreshed.get()) {
        manager.refresh(state.job, options)?;
        state.run.is_refreshed.set(true);
    }
    Ok(())
}

/// A package state reacts by running again.
fn mod_watch(state: &mut State<'_>) -> Verdict {
    let name = state.low.full_name();
    match BODIES.iter().find(|(other, _)| *other == name && !name.ends_with("mod_watch")) {
        Some((_, body)) => body(state),
        None => Err(format!("{name} does not work with the watch requisite").into()),
    }
}
