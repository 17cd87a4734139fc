//! `pkg.removed` and `pkg.purged`.

use super::Request;
use crate::{
    apply::{Done, State, Verdict, Would},
    system::{
        Error,
        packages::{Inventory, Tolerance, change},
    },
};

pub(super) fn removed(state: &mut State<'_>) -> Verdict {
    uninstall(state, false)
}

pub(super) fn purged(state: &mut State<'_>) -> Verdict {
    uninstall(state, true)
}

/// The names of the packages that have yet to go, in order. A glob among them is not expanded.
fn remaining(
    state: &State<'_>,
    request: &Request,
    inventory: &Inventory,
    purges: bool,
) -> Result<Vec<String>, Error> {
    let tolerance =
        Tolerance { ignores_epoch: state.choice("ignore_epoch"), ..Tolerance::default() };
    let mut names = Vec::new();
    for package in &request.wanted {
        let has_leftovers = purges && !inventory.leftovers.get(&package.name).is_empty();
        let versions = inventory.installed.get(&package.name);
        if has_leftovers || package.accepts(state.job, request.manager, versions, tolerance)? {
            names.push(package.name.clone());
        }
    }
    names.sort_unstable();
    Ok(names)
}

/// What the globs among the wanted names stand for. In Salt a glob never makes a state act, but it
/// does count once another name has.
fn globbed(request: &Request, purges: bool) -> Vec<String> {
    let Inventory { installed, leftovers, .. } = &request.before;
    let mut names = Vec::new();
    for glob in request.wanted.iter().map(|it| &it.name).filter(|name| name.contains('*')) {
        let found = installed.named(glob).chain(leftovers.named(glob).filter(|_| purges));
        names.extend(found.map(|(name, _)| name.to_owned()));
    }
    names
}

fn uninstall(state: &mut State<'_>, purges: bool) -> Verdict {
    let (request, verb) = (Request::read(state)?, if purges { "purge" } else { "remove" });
    let Request { manager, wanted, before } = &request;
    let targets = remaining(state, &request, before, purges)?;
    let names = targets.join(", ");
    if targets.is_empty() {
        let has_other_version = wanted.iter().any(|it| !before.installed.get(&it.name).is_empty());
        return Ok(Done(String::from(match (purges, has_other_version) {
            (true, _) => "None of the targeted packages are installed or partially installed",
            (false, true) => {
                "All specified packages (matching specified versions) are already absent"
            }
            (false, false) => "All specified packages are already absent",
        })));
    } else if state.test {
        targets.iter().for_each(|name| state.change(name, change("", format!("{verb}d"))));
        return Ok(Would(format!("The following packages will be {verb}d: {names}.")));
    }

    let outcome =
        manager.remove(state.job, &[&targets[..], &globbed(&request, purges)].concat(), purges);
    let after = manager.inventory(state.job)?;
    let installed = after.installed.changes_since(&before.installed);
    if purges {
        state.change("removed", after.leftovers.changes_since(&before.leftovers));
        state.change("installed", installed);
    } else {
        state.changes = installed;
    }
    outcome.map_err(|problem| {
        format!("An error was encountered while removing package(s): {problem}")
    })?;
    let left = remaining(state, &request, &after, purges)?.join(", ");
    if !left.is_empty() {
        return Err(format!("The following packages failed to {verb}: {left}.").into());
    }
    let mut absent: Vec<_> = wanted.iter().map(|package| package.name.clone()).collect();
    absent.retain(|name| !targets.contains(name));
    absent.sort_unstable();
    Ok(Done(match absent.join(", ") {
        absent if absent.is_empty() => format!("All targeted packages were {verb}d."),
        absent => format!(
            "The following packages were not installed: {absent} The following packages were \
             {verb}d: {names}."
        ),
    }))
}
