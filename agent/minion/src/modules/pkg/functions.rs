//! The functions of `pkg`.

use skosh_data::value::{Map, Value};

use super::arguments;
use crate::{
    job::{FunctionResult, JobContext, arguments::text, ok},
    modules::{
        cp::functions as cp,
        registry::{FunctionBodies, FunctionBody::Blocking},
    },
    system::{
        Error, files, packages,
        packages::{Inventory, PackageFile, Tolerance, Wanted},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("pkg.install", Blocking(install)),
    ("pkg.list_pkgs", Blocking(list_pkgs)),
    ("pkg.refresh_db", Blocking(refresh_db)),
    ("pkg.remove", Blocking(remove)),
    ("pkg.version", Blocking(version)),
];

fn wanted(job: &JobContext) -> Result<Vec<Wanted>, Error> {
    let names = job.arguments.list("name");
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    arguments::wanted(&names, &|name| job.arguments.get(name))
}

fn shown_version(job: &JobContext) -> Result<fn(&str) -> Value, Error> {
    Ok(match job.arguments.flag("versions_as_list")? {
        true => |versions| versions.split_terminator(',').collect(),
        false => |versions| versions.into(),
    })
}

fn list_pkgs(job: &JobContext) -> FunctionResult {
    let shown = shown_version(job)?;
    let Inventory { installed, leftovers, .. } = packages::manager()?.inventory(job)?;
    let listed = if job.arguments.flag("removed")? { leftovers } else { installed };
    ok(Map(listed.named("*").map(|(name, version)| (name.into(), shown(version))).collect()))
}

fn version(job: &JobContext) -> FunctionResult {
    let (shown, installed) = (shown_version(job)?, packages::manager()?.inventory(job)?.installed);
    let names: Vec<_> = job.arguments.rest.iter().map(text).collect();
    let mut versions = Map::new();
    for name in &names {
        if name.contains('*') {
            installed.named(name).for_each(|(name, it)| versions.insert(name, shown(it)));
        } else if names.iter().all(|other| other == name) {
            return ok(shown(installed.get(name)));
        } else {
            versions.insert(name.as_str(), shown(installed.get(name)));
        }
    }
    ok(versions)
}

fn install(job: &JobContext) -> FunctionResult {
    let (mut wanted, manager) = (wanted(job)?, packages::manager()?);
    let options = arguments::options(manager, &|name| job.arguments.get(name))?;
    if job.arguments.flag("refresh")?
        && !packages::are_all_offered(job, manager, &wanted, &options)?
    {
        manager.refresh(job, &options)?;
    }
    let before = manager.inventory(job)?;
    arguments::use_listed_names(&mut wanted, &before);
    let mut files = Vec::new();
    for source in wanted.iter().filter_map(|package| package.source.as_ref()) {
        let missing = || Error::source_not_found(files::redacted(source));
        files.push(PackageFile::new(source, cp::find(job, source)?.ok_or_else(missing)?));
    }
    if !files.is_empty() {
        manager.install_files(job, &files, &options)?;
    } else if !wanted.is_empty() {
        packages::install(job, manager, &before, &wanted, &options)?;
    }
    ok(manager.inventory(job)?.installed.changes_since(&before.installed))
}

fn refresh_db(job: &JobContext) -> FunctionResult {
    let manager = packages::manager()?;
    ok(manager.refresh(job, &arguments::options(manager, &|name| job.arguments.get(name))?)?)
}

fn remove(job: &JobContext) -> FunctionResult {
    let (mut wanted, manager) = (wanted(job)?, packages::manager()?);
    let before = manager.inventory(job)?;
    arguments::use_listed_names(&mut wanted, &before);
    let mut names = Vec::new();
    for package in &wanted {
        for (name, versions) in before.installed.named(&package.name) {
            if package.accepts(job, manager, versions, Tolerance::default())? {
                names.push(name.to_owned());
            }
        }
    }
    if !names.is_empty() {
        manager.remove(job, &names, false)?;
    }
    ok(manager.inventory(job)?.installed.changes_since(&before.installed))
}
