//! The arguments that the functions and the states of `pkg` share.

use std::time::Duration;

use skosh_data::{output::is_truthy, value::Value};

use crate::{
    job::arguments::{integer, text},
    system::{
        Result,
        packages::{Inventory, Manager, Options, Wanted},
    },
};

/// Gives an argument by its name, or `Nil`.
pub(super) type Getter<'a, 'b> = &'b dyn Fn(&str) -> &'a Value;

const ONLY_FOR_APT: [&str; 6] =
    ["fromrepo", "skip_verify", "only_upgrade", "force_conf_new", "allow_updates", "hold"];

fn given(value: &Value) -> Option<String> {
    (*value != Value::Nil).then(|| text(value))
}

/// The packages of `pkgs` or `sources`, or else those of `names` at `version`.
pub(super) fn wanted(names: &[&str], get: Getter<'_, '_>) -> Result<Vec<Wanted>> {
    let listed = |name| Some(get(name)).filter(|list| is_truthy(list));
    let all: Result<Vec<_>> = match (listed("pkgs"), listed("sources")) {
        (None, None) => names.iter().map(|name| named(name, given(get("version")))).collect(),
        (Some(Value::List(list)), None) => list.iter().map(listed_package).collect(),
        (None, Some(Value::List(list))) => list.iter().map(listed_source).collect(),
        (Some(_), Some(_)) => Err("Only one of \"pkgs\" and \"sources\" is permitted.".into()),
        _ => Err("The arguments \"pkgs\" and \"sources\" take a list".into()),
    };
    let mut unique: Vec<Wanted> = Vec::new();
    for package in all? {
        match unique.iter().find(|other| other.name == package.name) {
            None => unique.push(package),
            Some(other) if (other.label(), &other.source) == (package.label(), &package.source) => {
            }
            Some(_) => return Err(format!("{} is listed twice, in two ways", package.name).into()),
        }
    }
    Ok(unique)
}

/// A name may bring its version along, as `name=version`.
fn named(name: &str, version: Option<String>) -> Result<Wanted> {
    match name.split_once('=').filter(|_| version.is_none() && cfg!(unix)) {
        Some((name, version)) => Wanted::new(name, Some(version)),
        None => Wanted::new(name, version.as_deref()),
    }
}

fn pair(item: &Value) -> Result<(String, Option<String>)> {
    match item.as_map().map(|map| &map.0[..]) {
        Some([(name, detail)]) => Ok((text(name), given(detail))),
        _ => Err(format!("'{}' is not of the form 'name: value'", text(item)).into()),
    }
}

fn listed_package(item: &Value) -> Result<Wanted> {
    let (name, version) = if item.as_map().is_some() { pair(item)? } else { (text(item), None) };
    named(&name, version)
}

fn listed_source(item: &Value) -> Result<Wanted> {
    let (name, source) = pair(item)?;
    let source = source.ok_or_else(|| format!("The package {name} has no file in \"sources\""))?;
    Ok(Wanted { source: Some(source), ..Wanted::new(&name, None)? })
}

pub(super) fn use_listed_names(wanted: &mut [Wanted], inventory: &Inventory) {
    for package in wanted {
        package.name = inventory.listed_name(&package.name).into();
    }
}

pub(super) fn options(manager: &dyn Manager, get: Getter<'_, '_>) -> Result<Options> {
    // A quoted 'False' counts as false, as it does in other states.
    let is_on = |name| is_truthy(get(name)) && !text(get(name)).eq_ignore_ascii_case("false");
    if let Some(name) = ONLY_FOR_APT.into_iter().find(|name| is_on(name) && !manager.is_apt()) {
        return Err(manager.lacks(&format!("The argument '{name}'")));
    }
    let lifetime = integer(get("cache_valid_time")).and_then(|seconds| seconds.try_into().ok());
    let recommends = "install_recommends";
    Ok(Options {
        upgrades: false,
        only_upgrades: is_on("only_upgrade"),
        takes_recommended: given(get(recommends)).map(|_| is_on(recommends)),
        release: given(get("fromrepo")).filter(|release| !release.is_empty()),
        skips_verification: is_on("skip_verify"),
        takes_new_settings: is_on("force_conf_new"),
        lists_lifetime: Duration::from_secs(lifetime.unwrap_or(0)),
        environment: environment(get("env")),
        flags: given(get("install_flags")),
    })
}

/// The variables are a map, or a list of maps.
fn environment(env: &Value) -> Vec<(String, String)> {
    let maps = env.as_list().unwrap_or(std::slice::from_ref(env)).iter().filter_map(Value::as_map);
    maps.flat_map(|map| map.iter()).map(|(name, value)| (text(name), text(value))).collect()
}
