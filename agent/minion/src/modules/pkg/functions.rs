//! The functions of `pkg`.

use skosh_data::{
    glob,
    value::{Map, Value},
};

use crate::{
    job::{FunctionResult, JobContext, arguments::text, ok},
    modules::{
        cp::functions as cp,
        registry::{FunctionBodies, FunctionBody::Blocking},
    },
    system::{
        Error, packages,
        packages::{Manager, Options, Wanted},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("pkg.install", Blocking(install)),
    ("pkg.list_pkgs", Blocking(list_pkgs)),
    ("pkg.remove", Blocking(remove)),
    ("pkg.version", Blocking(version)),
];

fn wanted(job: &JobContext) -> Result<Vec<Wanted>, Error> {
    let names = job.arguments.list("name");
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    Wanted::all(&names, &|name| job.arguments.get(name))
}

fn list_pkgs(job: &JobContext) -> FunctionResult {
    let as_lists = job.arguments.flag("versions_as_list")?;
    let version = |version: &String| {
        if as_lists { version.split(',').collect() } else { Value::from(&**version) }
    };
    let installed = Manager::find()?.list(job)?;
    ok(Map(installed.iter().map(|(name, it)| (name.as_str().into(), version(it))).collect()))
}

fn version(job: &JobContext) -> FunctionResult {
    let installed = Manager::find()?.list(job)?;
    let mut versions = Map::new();
    for wanted in job.arguments.rest.iter().map(text) {
        if wanted.contains('*') {
            let matching = installed.iter().filter(|(name, _)| glob::matches(&wanted, name));
            matching.for_each(|(name, version)| versions.insert(name.as_str(), version.as_str()));
        } else if job.arguments.rest.len() == 1 {
            return ok(installed.version(&wanted));
        } else {
            versions.insert(wanted.as_str(), installed.version(&wanted));
        }
    }
    ok(versions)
}

fn install(job: &JobContext) -> FunctionResult {
    let (manager, wanted) = (Manager::find()?, wanted(job)?);
    let options = Options {
        upgrades: false,
        skips_recommended: !job.arguments.flag("install_recommends")?,
        flags: job.arguments.text("install_flags"),
    };
    if job.arguments.flag("refresh")? {
        manager.refresh(job)?;
    }
    let before = manager.list(job)?;
    if !wanted.is_empty() {
        packages::install(job, manager, &wanted, &options, &|url| cp::find(job, url))?;
    }
    ok(manager.list(job)?.changes_since(&before))
}

fn remove(job: &JobContext) -> FunctionResult {
    let manager = Manager::find()?;
    let before = manager.list(job)?;
    let present = wanted(job)?.into_iter().filter(|package| package.is_met(&before));
    let names: Vec<_> = present.map(|package| package.name).collect();
    if !names.is_empty() {
        manager.remove(job, &names, false)?;
    }
    ok(manager.list(job)?.changes_since(&before))
}
