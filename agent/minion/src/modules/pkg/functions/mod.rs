//! The functions of `pkg`.

mod offers;
#[cfg(unix)]
mod upkeep;

use skosh_data::value::{Map, Value};

use super::{arguments, manager};
#[cfg(all(unix, feature = "pkgrepo"))]
use crate::modules::pkgrepo;
use crate::{
    job::{FunctionResult, JobContext, arguments::text, ok},
    modules::{
        cp::functions as cp,
        registry::{FunctionBodies, FunctionBody::Blocking},
    },
    system::{
        Error, files, packages,
        packages::{Inventory, Kind, Manager, Options, PackageFile, Tolerance, Wanted},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    #[cfg(unix)]
    ("pkg.autoremove", Blocking(upkeep::autoremove)),
    ("pkg.available_version", Blocking(offers::latest_version)),
    #[cfg(all(unix, feature = "pkgrepo"))]
    ("pkg.del_repo", Blocking(pkgrepo::functions::del_repo)),
    #[cfg(unix)]
    ("pkg.file_list", Blocking(upkeep::file_list)),
    #[cfg(all(unix, feature = "pkgrepo"))]
    ("pkg.get_repo", Blocking(pkgrepo::functions::get_repo)),
    #[cfg(unix)]
    ("pkg.hold", Blocking(|job| upkeep::set_held(job, true))),
    #[cfg(unix)]
    ("pkg.info_installed", Blocking(upkeep::info_installed)),
    ("pkg.install", Blocking(install)),
    ("pkg.latest_version", Blocking(offers::latest_version)),
    #[cfg(windows)]
    ("pkg.list_available", Blocking(offers::list_available)),
    ("pkg.list_pkgs", Blocking(list_pkgs)),
    #[cfg(all(unix, feature = "pkgrepo"))]
    ("pkg.list_repos", Blocking(pkgrepo::functions::list_repos)),
    ("pkg.list_upgrades", Blocking(offers::list_upgrades)),
    #[cfg(all(unix, feature = "pkgrepo"))]
    ("pkg.mod_repo", Blocking(pkgrepo::functions::mod_repo)),
    #[cfg(unix)]
    ("pkg.owner", Blocking(upkeep::owner)),
    ("pkg.purge", Blocking(|job| remove(job, true))),
    ("pkg.refresh_db", Blocking(refresh_db)),
    ("pkg.remove", Blocking(|job| remove(job, false))),
    #[cfg(unix)]
    ("pkg.unhold", Blocking(|job| upkeep::set_held(job, false))),
    #[cfg(unix)]
    ("pkg.upgrade", Blocking(upkeep::upgrade)),
    ("pkg.upgrade_available", Blocking(offers::upgrade_available)),
    ("pkg.version", Blocking(version)),
    ("pkg.version_cmp", Blocking(offers::version_cmp)),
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

fn manager_of(job: &JobContext, wanted: Option<&[Wanted]>) -> Result<Box<dyn Manager>, Error> {
    manager::find(job, wanted, &|name| job.arguments.get(name))
}

fn options_of(job: &JobContext, manager: &dyn Manager) -> Result<Options, Error> {
    arguments::options(manager, &|name| job.arguments.get(name))
}

/// Salt's functions that take several names give a map only for more than one.
fn one_or_all(mut answers: Map) -> Value {
    if answers.len() > 1 {
        answers.into()
    } else {
        answers.0.pop().map_or_else(|| "".into(), |(_, only)| only)
    }
}

fn list_pkgs(job: &JobContext) -> FunctionResult {
    let (shown, is_doomed) = (shown_version(job)?, job.arguments.flag("purge_desired")?);
    let Inventory { installed, leftovers, marked_for_purge, .. } =
        manager_of(job, None)?.inventory(job)?;
    let listed = if job.arguments.flag("removed")? { leftovers } else { installed };
    let listed = listed
        .named("*")
        .filter(|(name, _)| !is_doomed || marked_for_purge.iter().any(|it| it == name));
    ok(Map(listed.map(|(name, version)| (name.into(), shown(version))).collect()))
}

fn version(job: &JobContext) -> FunctionResult {
    let names: Vec<_> = job.arguments.rest.iter().map(text).collect();
    let wanted: Vec<_> = names.iter().filter_map(|name| Wanted::new(name, None).ok()).collect();
    let manager = manager_of(job, Some(&wanted[..]).filter(|_| !names.concat().contains('*')))?;
    let (shown, installed) = (shown_version(job)?, manager.inventory(job)?.installed);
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
    let mut wanted = wanted(job)?;
    let manager = &*manager_of(job, Some(&wanted))?;
    let options = options_of(job, manager)?;
    if job.arguments.flag("refresh")?
        && !packages::are_all_offered(job, manager, &wanted, &options)?
    {
        manager.refresh(job, &options)?;
    }
    #[cfg(unix)]
    {
        let env = job.arguments.text("saltenv").unwrap_or_else(|| "base".into());
        arguments::preseed(job, manager, &|name| job.arguments.get(name), &env)?;
        arguments::use_providers(job, manager, &mut wanted, &|name| job.arguments.get(name))?;
    }
    let before = manager.inventory(job)?;
    arguments::use_listed_names(&mut wanted, &before);
    wanted.iter_mut().for_each(|package| package.is_forced = options.reinstalls);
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
    let mut changes = manager.inventory(job)?.installed.changes_since(&before.installed);
    before.add_reinstalled(&wanted, &options, &mut changes);
    ok(changes)
}

fn refresh_db(job: &JobContext) -> FunctionResult {
    let manager = manager_of(job, None)?;
    let needs_every_list =
        job.arguments.choice("failhard")?.unwrap_or(manager.kind() == Kind::Windows);
    ok(manager.refresh(job, &Options { needs_every_list, ..options_of(job, &*manager)? })?)
}

fn remove(job: &JobContext, purges: bool) -> FunctionResult {
    let mut wanted = wanted(job)?;
    let manager = &*manager_of(job, Some(&wanted))?;
    let before = manager.inventory(job)?;
    arguments::use_listed_names(&mut wanted, &before);
    let mut targets = Vec::new();
    for package in &wanted {
        let leftovers = before.leftovers.named(&package.name).filter(|_| purges);
        for (name, versions) in before.installed.named(&package.name).chain(leftovers) {
            let package = Wanted { name: name.into(), ..package.clone() };
            targets.extend(package.among(manager, versions, Tolerance::default())?);
        }
    }
    if targets.is_empty() {
        return ok(Map::new());
    }
    manager.remove(job, &targets, purges)?;
    ok(manager.inventory(job)?.removals_since(&before, purges && manager.kind() == Kind::Apt))
}
