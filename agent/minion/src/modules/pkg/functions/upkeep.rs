//! The functions that only the package managers of Linux have.

use skosh_data::{
    map,
    value::{Map, Value},
};

use super::one_or_all;
use crate::{
    job::{Failure, FunctionResult, JobContext, arguments::text, ok},
    modules::pkg::{arguments, holds},
    system::packages::{self, Wanted, queries, upgrades},
};

fn names(job: &JobContext) -> Vec<String> {
    job.arguments.rest.iter().map(text).collect()
}

pub(super) fn upgrade(job: &JobContext) -> FunctionResult {
    let (only, manager) = (super::wanted(job)?, packages::manager()?);
    let options = super::options_of(job, &*manager)?;
    if job.arguments.flag("refresh")? {
        manager.refresh(job, &options)?;
    }
    let before = manager.inventory(job)?;
    upgrades::upgrade(job, &*manager, &only, job.arguments.flag("dist_upgrade")?, &options)?;
    ok(manager.inventory(job)?.installed.changes_since(&before.installed))
}

pub(super) fn autoremove(job: &JobContext) -> FunctionResult {
    let (manager, only_lists) = (packages::manager()?, job.arguments.flag("list_only")?);
    let before = manager.inventory(job)?;
    let names = upgrades::autoremove(job, &*manager, job.arguments.flag("purge")?, only_lists)?;
    match only_lists {
        true => ok(Value::from_iter(names)),
        false => ok(manager.inventory(job)?.installed.changes_since(&before.installed)),
    }
}

pub(super) fn set_held(job: &JobContext, is_held: bool) -> FunctionResult {
    let (mut wanted, manager) = (super::wanted(job)?, packages::manager()?);
    if wanted.is_empty() {
        return Err(Failure::invocation("One of name, pkgs, or sources must be specified.".into()));
    }
    let (now, mut entries) = (manager.inventory(job)?, Map::new());
    arguments::use_listed_names(&mut wanted, &now);
    arguments::refuse_held_versions(&*manager, &wanted)?;
    for Wanted { name, .. } in &wanted {
        let outcome = holds::set(job, &*manager, &now, name, is_held, false)?;
        entries.insert(name.as_str(), outcome.into_entry(name));
    }
    ok(entries)
}

pub(super) fn owner(job: &JobContext) -> FunctionResult {
    let (manager, mut owners) = (packages::manager()?, Map::new());
    for path in names(job) {
        owners.insert(path.as_str(), queries::owner(job, &*manager, &path)?);
    }
    ok(one_or_all(owners))
}

pub(super) fn file_list(job: &JobContext) -> FunctionResult {
    let paths = queries::paths(job, &*packages::manager()?, &names(job))?;
    ok(map! { "errors" => Value::List(Vec::new()), "files" => Value::from_iter(paths) })
}

pub(super) fn info_installed(job: &JobContext) -> FunctionResult {
    ok(queries::details(job, &*packages::manager()?, &names(job), job.arguments.flag("failhard")?)?)
}
