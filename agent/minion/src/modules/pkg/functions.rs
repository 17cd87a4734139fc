//! `pkg`: packages.

use skosh_data::{
    glob,
    value::{Map, Value},
};

use crate::{
    job::{FunctionResult, JobContext, arguments::text, ok},
    modules::cp::functions as cp,
    system::{
        Error, packages,
        packages::{Manager, Options, Wanted},
    },
};

fn wanted(work: &JobContext) -> Result<Vec<Wanted>, Error> {
    let names = work.arguments.list("name");
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    Wanted::all(&names, &|name| work.arguments.get(name))
}

pub(crate) fn list_pkgs(work: &JobContext) -> FunctionResult {
    let as_lists = work.arguments.flag("versions_as_list")?;
    let version = |version: &String| {
        if as_lists { version.split(',').collect() } else { Value::from(&**version) }
    };
    let installed = Manager::find()?.list(work)?;
    ok(Map(installed.iter().map(|(name, it)| (name.as_str().into(), version(it))).collect()))
}

pub(crate) fn version(work: &JobContext) -> FunctionResult {
    let installed = Manager::find()?.list(work)?;
    let mut versions = Map::new();
    for wanted in work.arguments.rest.iter().map(text) {
        if wanted.contains('*') {
            let matching = installed.iter().filter(|(name, _)| glob::matches(&wanted, name));
            matching.for_each(|(name, version)| versions.insert(name.as_str(), version.as_str()));
        } else if work.arguments.rest.len() == 1 {
            return ok(installed.version(&wanted));
        } else {
            versions.insert(wanted.as_str(), installed.version(&wanted));
        }
    }
    ok(versions)
}

pub(crate) fn install(work: &JobContext) -> FunctionResult {
    let (manager, wanted) = (Manager::find()?, wanted(work)?);
    let options = Options {
        upgrades: false,
        skips_recommended: !work.arguments.flag("install_recommends")?,
        flags: work.arguments.text("install_flags"),
    };
    if work.arguments.flag("refresh")? {
        manager.refresh(work)?;
    }
    let before = manager.list(work)?;
    if !wanted.is_empty() {
        packages::install(work, manager, &wanted, &options, &|url| cp::find(work, url))?;
    }
    ok(manager.list(work)?.changes_since(&before))
}

pub(crate) fn remove(work: &JobContext) -> FunctionResult {
    let manager = Manager::find()?;
    let before = manager.list(work)?;
    let present = wanted(work)?.into_iter().filter(|package| package.is_met(&before));
    let names: Vec<_> = present.map(|package| package.name).collect();
    if !names.is_empty() {
        manager.remove(work, &names, false)?;
    }
    ok(manager.list(work)?.changes_since(&before))
}
