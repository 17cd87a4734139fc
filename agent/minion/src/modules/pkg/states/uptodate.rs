//! `pkg.uptodate`.

use crate::{
    apply::{Done, State, Verdict, Would},
    job::arguments::text,
    modules::pkg::arguments,
    system::packages::{self, change, upgrades},
};

pub(super) fn uptodate(state: &mut State<'_>) -> Verdict {
    let (job, manager) = (state.job, packages::manager()?);
    let mut only = arguments::wanted(&[], &|name| state.get(name))?;
    let options = arguments::options(&*manager, &|name| state.get(name))?;
    if state.flag("refresh") {
        super::refresh(state, &*manager, &options)?;
    }
    // As in Salt, a package that only a full upgrade would bring counts unless that is ruled out.
    let mut outdated = upgrades::list(job, &*manager, state.allows("dist_upgrade"), &options)?;
    let before = manager.inventory(job)?;
    arguments::use_listed_names(&mut only, &before);
    if state.has("pkgs") {
        outdated.0.retain(|(name, _)| only.iter().any(|package| package.name == text(name)));
        only.retain(|package| outdated.get(&package.name).is_some());
    }
    if outdated.is_empty() {
        return Ok(Done("System is already up-to-date".into()));
    } else if state.test {
        for (name, version) in outdated.0 {
            state.change(&text(&name), change(before.installed.get(&text(&name)), version));
        }
        return Ok(Would("System update will be performed".into()));
    }
    let outcome = upgrades::upgrade(job, &*manager, &only, state.flag("dist_upgrade"), &options);
    state.changes = manager.inventory(job)?.installed.changes_since(&before.installed);
    outcome.map_err(|problem| {
        format!("An error was encountered while updating packages: {problem}")
    })?;
    let names = only.iter().map(|package| package.name.as_str());
    let missing: Vec<_> = names.filter(|name| state.changes.get(name).is_none()).collect();
    if !missing.is_empty() {
        return Err(
            format!("The following package(s) failed to update: {}", missing.join(", ")).into()
        );
    }
    Ok(Done("Upgrade ran successfully".into()))
}
