//! The functions that ask what the repositories have, and the one that compares versions.

use skosh_data::{
    value::{Map, Value},
    version::without_epoch,
};

#[cfg(unix)]
use crate::system::packages::upgrades::list;
use crate::{
    job::{FunctionResult, JobContext, arguments::text, ok},
    modules::pkg::manager,
    system::{
        Result,
        packages::{Manager, Offer, Options, Wanted},
    },
};

/// The manager and the options for these names, after a refresh if `refresh` asks for one.
fn prepare(job: &JobContext, names: &[Value]) -> Result<(Box<dyn Manager>, Options, Vec<Wanted>)> {
    let wanted: Vec<_> =
        names.iter().map(|name| Wanted::new(&text(name), None)).collect::<Result<_>>()?;
    let manager = manager::find(job, Some(&wanted), &|name| job.arguments.get(name))?;
    let options = super::options_of(job, &*manager)?;
    if !names.is_empty() && job.arguments.flag("refresh")? {
        manager.refresh(job, &options)?;
    }
    Ok((manager, options, wanted))
}

/// The newer version of each package, or `''`.
fn newer_versions(job: &JobContext, names: &[Value]) -> Result<Map> {
    let ((manager, options, wanted), mut versions) = (prepare(job, names)?, Map::new());
    let (inventory, shows_installed) =
        (manager.inventory(job)?, job.arguments.flag("show_installed")?);
    for Wanted { name, .. } in &wanted {
        let listed = inventory.listed_name(name);
        let installed = if shows_installed { "" } else { inventory.installed.get(listed) };
        let version = match manager.offer(job, listed, installed, &options)? {
            Offer::Version(version) => version,
            Offer::Nothing => String::new(),
            Offer::Unknown => {
                let all = manager.versions(job, name, &options)?.into_iter();
                all.max_by(|a, b| manager.kind().order().compare(a, b)).unwrap_or_default()
            }
        };
        versions.insert(name.as_str(), version);
    }
    Ok(versions)
}

pub(super) fn latest_version(job: &JobContext) -> FunctionResult {
    ok(super::one_or_all(newer_versions(job, &job.arguments.rest)?))
}

pub(super) fn upgrade_available(job: &JobContext) -> FunctionResult {
    let versions = newer_versions(job, std::slice::from_ref(job.arguments.get("name")))?;
    ok(super::one_or_all(versions) != "".into())
}

#[cfg(windows)]
pub(super) fn list_available(job: &JobContext) -> FunctionResult {
    let ((manager, options, wanted), mut all) = (prepare(job, &job.arguments.rest)?, Map::new());
    for Wanted { name, .. } in &wanted {
        let mut versions = manager.versions(job, name, &options)?;
        if job.arguments.flag("reverse_sort")? {
            versions.reverse();
        }
        if !versions.is_empty() {
            all.insert(name.as_str(), Value::from_iter(versions));
        }
    }
    if wanted.len() > 1 || job.arguments.flag("return_dict_always")? {
        ok(all)
    } else {
        ok(super::one_or_all(all))
    }
}

/// Windows has no package that another one needs, and so every upgrade is a full one.
#[cfg(windows)]
fn list(job: &JobContext, manager: &dyn Manager, _: bool, options: &Options) -> Result<Map> {
    let (inventory, mut found) = (manager.inventory(job)?, Map::new());
    for (name, installed) in inventory.installed.named("*") {
        match manager.offer(job, name, installed, options)? {
            Offer::Version(version) => found.insert(name, version),
            Offer::Unknown => found.insert(name, "latest"),
            Offer::Nothing => {}
        }
    }
    Ok(found)
}

pub(super) fn list_upgrades(job: &JobContext) -> FunctionResult {
    let manager = manager::find(job, None, &|name| job.arguments.get(name))?;
    let options = super::options_of(job, &*manager)?;
    if job.arguments.flag("refresh")? {
        manager.refresh(job, &options)?;
    }
    ok(list(job, &*manager, job.arguments.flag("dist_upgrade")?, &options)?)
}

pub(super) fn version_cmp(job: &JobContext) -> FunctionResult {
    let manager = manager::find(job, Some(&[]), &|name| job.arguments.get(name))?;
    let ignores_epoch = job.arguments.flag("ignore_epoch")?;
    let versions = ["pkg1", "pkg2"].map(|name| text(job.arguments.get(name)));
    let [left, right] =
        versions.each_ref().map(|it| if ignores_epoch { without_epoch(it) } else { it });
    ok(manager.kind().order().compare(left, right) as i32)
}
