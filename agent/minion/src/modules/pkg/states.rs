//! The states of `pkg`.

use crate::{
    apply::{Done, State, Verdict, Would},
    modules::registry::StateBodies,
    system::{
        Error, packages,
        packages::{Installed, Manager, Options, Wanted, change},
    },
};

pub(super) const BODIES: StateBodies = &[
    ("pkg.installed", installed),
    ("pkg.latest", latest),
    ("pkg.purged", purged),
    ("pkg.removed", removed),
];

fn wanted(state: &State<'_>) -> Result<Vec<Wanted>, Error> {
    Wanted::all(&[state.name], &|name| state.get(name))
}

fn labels(packages: &[Wanted]) -> String {
    packages.iter().map(Wanted::label).collect::<Vec<_>>().join(", ")
}

/// Refreshes the package lists. That happens once in a run, unless `refresh` says otherwise.
fn refresh(state: &mut State<'_>, manager: Manager) -> Result<(), Error> {
    if !state.test && state.choice("refresh").unwrap_or(!state.run.is_refreshed.get()) {
        manager.refresh(state.job)?;
        state.run.is_refreshed.set(true);
    }
    Ok(())
}

/// Installs the targets and returns what is installed afterwards. Changes are reported even after a
/// failure.
fn install(
    state: &mut State<'_>,
    manager: Manager,
    before: &Installed,
    targets: &[Wanted],
    upgrades: bool,
) -> Result<Installed, Error> {
    let options = Options {
        upgrades,
        skips_recommended: !state.allows("install_recommends"),
        flags: state.text("install_flags"),
    };
    let outcome = packages::install(state.job, manager, targets, &options, &|url| state.find(url));
    let after = manager.list(state.job)?;
    state.changes = after.changes_since(before);
    outcome.map_err(|problem| {
        format!("An error was encountered while installing package(s): {problem}")
    })?;
    Ok(after)
}

fn installed(state: &mut State<'_>) -> Verdict {
    let (manager, mut wanted) = (Manager::find()?, wanted(state)?);
    if wanted.is_empty() {
        return Ok(Done("No packages to install provided".into()));
    }
    let hold = state.choice("hold");
    let mut held = if hold.is_some() { manager.held(state.job)? } else { Vec::new() };
    let before = manager.list(state.job)?;
    for package in wanted.iter_mut().filter(|package| package.version.as_deref() == Some("latest"))
    {
        refresh(state, manager)?;
        package.version = manager.newer(state.job, &package.name, before.version(&package.name))?;
    }
    let (met, targets): (Vec<_>, Vec<_>) =
        wanted.iter().cloned().partition(|it| it.is_met(&before));
    let mut comment = if targets.is_empty() {
        let is_pinned = wanted.iter().any(|package| package.version.is_some());
        let more = if is_pinned { " and are at the desired version" } else { "" };
        format!("All specified packages are already installed{more}")
    } else if state.test {
        for Wanted { name, version, .. } in &targets {
            state.change(
                name,
                change(before.version(name), version.as_deref().unwrap_or("installed")),
            );
        }
        return Ok(Would(format!(
            "The following packages would be installed/updated: {}",
            labels(&targets)
        )));
    } else {
        if !state.has("sources") {
            refresh(state, manager)?;
        }
        // The hold that this state manages is lifted, since it would block the version that is
        // asked for.
        for name in held.extract_if(.., |name| targets.iter().any(|package| package.name == *name))
        {
            manager.hold(state.job, &name, false)?;
        }
        let after = install(state, manager, &before, &targets, false)?;
        let failed: Vec<_> =
            targets.iter().filter(|package| !package.is_met(&after)).cloned().collect();
        if !failed.is_empty() {
            return Err(format!(
                "The following packages failed to install/update: {}",
                labels(&failed)
            )
            .into());
        }
        let mut comment = summary(&targets, "installed/updated", ".");
        if !met.is_empty() {
            comment = comment + "\n" + &summary(&met, "already installed", "");
        }
        comment
    };

    for Wanted { name, .. } in &wanted {
        let Some(holds) = hold.filter(|holds| *holds != held.contains(name)) else { continue };
        if state.test {
            comment +=
                &format!(".\nPackage {name} is set {}to be held.", if holds { "" } else { "not " });
        } else {
            manager.hold(state.job, name, holds)?;
            comment += &format!(
                ".\nPackage {name} is {} being held.",
                if holds { "now" } else { "no longer" }
            );
        }
        if state.changes.get(name).is_none() {
            state.change(
                name,
                if holds { change("install", "hold") } else { change("hold", "install") },
            );
        }
    }
    Ok(if state.test && !state.changes.is_empty() { Would(comment) } else { Done(comment) })
}

/// As in Salt, the packages are named only if the list is short.
fn summary(packages: &[Wanted], what: &str, stop: &str) -> String {
    match (labels(packages), packages.len()) {
        (names, _) if names.len() < 20 => format!("The following packages were {what}: {names}"),
        (_, 1) => format!("1 targeted package was {what}{stop}"),
        (_, count) => format!("{count} targeted packages were {what}{stop}"),
    }
}

fn latest(state: &mut State<'_>) -> Verdict {
    let (manager, mut wanted) = (Manager::find()?, wanted(state)?);
    wanted.iter_mut().for_each(|package| package.version = None);
    refresh(state, manager)?;
    let (before, mut targets) = (manager.list(state.job)?, Vec::new());
    for package in &wanted {
        let old = before.version(&package.name);
        if let Some(new) = manager.newer(state.job, &package.name, old)? {
            state.change(&package.name, change(old, &new));
            targets.push(package.clone());
        }
    }
    if targets.is_empty() {
        return Ok(Done(match &wanted[..] {
            [only] => format!("Package {} is already up-to-date", only.name),
            _ => format!("All packages are up-to-date ({}).", labels(&wanted)),
        }));
    } else if state.test {
        return Ok(Would(format!(
            "The following packages would be installed/upgraded: {}",
            labels(&targets)
        )));
    }
    install(state, manager, &before, &targets, true)?;
    let names = labels(&targets);
    targets.retain(|package| state.changes.get(&package.name).is_none());
    match targets[..] {
        [] => Ok(Done(format!(
            "The following packages were successfully installed/upgraded: {names}"
        ))),
        _ => Err(format!("The following packages failed to update: {}", labels(&targets)).into()),
    }
}

fn removed(state: &mut State<'_>) -> Verdict {
    uninstall(state, "remove")
}

fn purged(state: &mut State<'_>) -> Verdict {
    uninstall(state, "purge")
}

fn uninstall(state: &mut State<'_>, verb: &str) -> Verdict {
    let (manager, job, purges) = (Manager::find()?, state.job, verb == "purge");
    let look = || {
        let leftovers = if purges { manager.list_leftovers(job)? } else { Installed::default() };
        Ok::<_, Error>([manager.list(job)?, leftovers])
    };
    let (wanted, before) = (wanted(state)?, look()?);
    let present = |lists: &[Installed; 2]| -> Vec<_> {
        let found = wanted.iter().filter(|package| lists.iter().any(|list| package.is_met(list)));
        found.map(|package| package.name.clone()).collect()
    };
    let targets = present(&before);
    if targets.is_empty() {
        return Ok(Done(if purges {
            "None of the targeted packages are installed or partially installed".into()
        } else {
            "All specified packages are already absent".into()
        }));
    } else if state.test {
        for name in &targets {
            state.change(name, change("", &format!("{verb}d")));
        }
        return Ok(Would(format!(
            "The following packages will be {verb}d: {}.",
            targets.join(", ")
        )));
    }
    let outcome = manager.remove(job, &targets, purges);
    let after = look()?;
    let [installed, removed] = [0, 1].map(|index| after[index].changes_since(&before[index]));
    if purges && installed.len() + removed.len() > 0 {
        state.change("removed", removed);
        state.change("installed", installed);
    } else {
        state.changes = installed;
    }
    outcome.map_err(|problem| {
        format!("An error was encountered while removing package(s): {problem}")
    })?;
    match present(&after)[..] {
        [] => Ok(Done(format!("All targeted packages were {verb}d."))),
        ref left => {
            Err(format!("The following packages failed to {verb}: {}.", left.join(", ")).into())
        }
    }
}
