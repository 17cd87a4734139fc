//! `pkg.removed` and `pkg.purged`.

use super::Request;
use crate::{
    apply::{Done, State, Verdict, Would},
    system::{
        Error,
        packages::{Inventory, Tolerance, Wanted, change},
    },
};

pub(super) fn removed(state: &mut State<'_>) -> Verdict {
    uninstall(state, false)
}

pub(super) fn purged(state: &mut State<'_>) -> Verdict {
    uninstall(state, true)
}

/// The packages that have yet to go. A glob among them is not expanded.
fn remaining(
    state: &State<'_>,
    request: &Request,
    inventory: &Inventory,
    purges: bool,
) -> Result<Vec<Wanted>, Error> {
    let tolerance =
        Tolerance { ignores_epoch: state.choice("ignore_epoch"), ..Tolerance::default() };
    let mut packages = Vec::new();
    for package @ Wanted { name, .. } in &request.wanted {
        match purges && !inventory.leftovers.get(name).is_empty() {
            true => packages.push(Wanted::new(name, None)?),
            false => packages.extend(package.among(
                &*request.manager,
                inventory.installed.get(name),
                tolerance,
            )?),
        }
    }
    Ok(packages)
}

fn sorted_names(packages: &[Wanted]) -> Vec<String> {
    let mut names: Vec<_> = packages.iter().map(|package| package.name.clone()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// What the globs among the wanted names stand for. In Salt a glob never makes a state act, but it
/// does count once another name has.
fn globbed(request: &Request, purges: bool) -> Result<Vec<Wanted>, Error> {
    let Inventory { installed, leftovers, .. } = &request.before;
    let mut packages = Vec::new();
    for glob in request.wanted.iter().map(|it| &it.name).filter(|name| name.contains('*')) {
        for (name, _) in installed.named(glob).chain(leftovers.named(glob).filter(|_| purges)) {
            packages.push(Wanted::new(name, None)?);
        }
    }
    Ok(packages)
}

fn uninstall(state: &mut State<'_>, purges: bool) -> Verdict {
    let (request, verb) = (Request::read(state)?, if purges { "purge" } else { "remove" });
    let Request { manager, wanted, before } = &request;
    let mut packages = remaining(state, &request, before, purges)?;
    let targets = sorted_names(&packages);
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

    packages.extend(globbed(&request, purges)?);
    let outcome = manager.remove(state.job, &packages, purges);
    let after = manager.inventory(state.job)?;
    state.changes = after.removals_since(before, purges);
    outcome.map_err(|problem| {
        format!("An error was encountered while removing package(s): {problem}")
    })?;
    let left = sorted_names(&remaining(state, &request, &after, purges)?).join(", ");
    if !left.is_empty() {
        return Err(format!("The following packages failed to {verb}: {left}.").into());
    }
    let mut absent = sorted_names(wanted);
    absent.retain(|name| !targets.contains(name));
    Ok(Done(match absent.join(", ") {
        absent if absent.is_empty() => format!("All targeted packages were {verb}d."),
        absent => format!(
            "The following packages were not installed: {absent} The following packages were \
             {verb}d: {names}."
        ),
    }))
}
