//! The arguments that the functions and the states of `pkg` share.

use std::time::Duration;

use skosh_data::{output::is_truthy, value::Value};

#[cfg(unix)]
use crate::{
    job::JobContext,
    system::{
        Error, files,
        packages::{Command, queries},
    },
};
use crate::{
    job::arguments::{integer, text},
    system::{
        Result,
        packages::{Inventory, Kind, Manager, Options, Wanted},
    },
};

/// Gives an argument by its name, or `Nil`.
pub(super) type Getter<'a, 'b> = &'b dyn Fn(&str) -> &'a Value;

/// These are refused with opkg and apk. Another manager that has no use for one passes over it, as
/// in Salt, since a formula gives the same arguments on every system.
const NOT_FOR_SMALL_MANAGERS: [&str; 7] = [
    "fromrepo",
    "repo",
    "skip_verify",
    "only_upgrade",
    "force_conf_new",
    "reinstall",
    "downloadonly",
];

pub(super) fn given(value: &Value) -> Option<String> {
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

/// Salt's zypper can lock one version of a package. Its other managers pass over the version.
#[cfg(unix)]
pub(super) fn refuse_held_versions(manager: &dyn Manager, wanted: &[Wanted]) -> Result<()> {
    let has_version = wanted.iter().any(|package| package.requirement.is_some());
    if has_version && manager.kind() == Kind::Zypper {
        Err(manager.lacks("A hold with a version"))
    } else {
        Ok(())
    }
}

/// A quoted 'False' counts as false, as it does in other states.
fn is_true(value: &Value) -> bool {
    is_truthy(value) && !text(value).eq_ignore_ascii_case("false")
}

/// The options that only one manager has.
fn own_words(kind: Kind, get: Getter<'_, '_>, has_release: bool) -> Vec<String> {
    let mut words = Vec::new();
    if kind == Kind::Apt {
        let flags = [("force_yes", "--force-yes"), ("allow_downgrades", "--allow-downgrades")];
        words.extend(
            flags.iter().filter(|(name, _)| is_true(get(name))).map(|(_, it)| it.to_string()),
        );
    } else if kind == Kind::Dnf {
        // `fromrepo` overrules the first two.
        let names = ["disablerepo", "enablerepo", "disableexcludes", "setopt"];
        for name in names.into_iter().skip(if has_release { 2 } else { 0 }) {
            let values = match get(name) {
                Value::List(values) => values.iter().map(text).collect(),
                value if is_truthy(value) => {
                    text(value).split(',').map(|it| it.trim().into()).collect()
                }
                _ => Vec::<String>::new(),
            };
            words.extend(values.iter().map(|value| format!("--{name}={value}")));
        }
    }
    words
}

pub(super) fn options(manager: &dyn Manager, get: Getter<'_, '_>) -> Result<Options> {
    let (is_on, kind) = (|name| is_true(get(name)), manager.kind());
    let refused: &[&str] = match kind {
        Kind::Opkg | Kind::Apk => &NOT_FOR_SMALL_MANAGERS,
        Kind::Windows => &["downloadonly"],
        _ => &[],
    };
    if let Some(name) = refused.iter().find(|name| is_on(name)) {
        return Err(manager.lacks(&format!("The argument '{name}'")));
    }
    let lifetime = integer(get("cache_valid_time")).and_then(|seconds| seconds.try_into().ok());
    let recommends = given(get("install_recommends")).map(|_| is_on("install_recommends"));
    let release =
        ["fromrepo", "repo"].into_iter().find_map(|it| given(get(it)).filter(|it| !it.is_empty()));
    Ok(Options {
        upgrades: false,
        only_upgrades: is_on("only_upgrade"),
        takes_recommended: if kind == Kind::Zypper && is_on("no_recommends") {
            Some(false)
        } else {
            recommends
        },
        words: own_words(kind, get, release.is_some()),
        release,
        skips_verification: is_on("skip_verify"),
        takes_new_settings: is_on("force_conf_new"),
        lists_lifetime: Duration::from_secs(lifetime.unwrap_or(0)),
        environment: environment(get("env")),
        flags: given(get("install_flags")),
        extra_flags: given(get("extra_install_flags")),
        reinstalls: is_on("reinstall"),
        only_downloads: is_on("downloadonly") || is_on("download_only"),
        updates_holds: is_on("update_holds"),
        needs_every_list: false,
    })
}

/// Gives debconf the answers in the file that `debconf` names.
#[cfg(unix)]
pub(super) fn preseed(
    job: &JobContext,
    manager: &dyn Manager,
    get: Getter<'_, '_>,
    env: &str,
) -> Result<()> {
    let Some(url) =
        given(get("debconf")).filter(|_| is_true(get("debconf")) && manager.kind() == Kind::Apt)
    else {
        return Ok(());
    };
    let content = files::Content::find(job, &url, env)?;
    let answers =
        content.ok_or_else(|| Error::source_not_found(files::redacted(&url)))?.read(job)?;
    let answers =
        String::from_utf8_lossy(&answers).trim_start_matches('\u{feff}').replace("\r\n", "\n");
    Command::new(&["debconf-set-selections"]).input(&answers).run(job)
}

/// With `resolve_capabilities`, replaces each of zypper's capabilities with the package that has it.
#[cfg(unix)]
pub(super) fn use_providers(
    job: &JobContext,
    manager: &dyn Manager,
    wanted: &mut [Wanted],
    get: Getter<'_, '_>,
) -> Result<()> {
    if manager.kind() == Kind::Zypper && is_true(get("resolve_capabilities")) {
        for package in wanted.iter_mut().filter(|package| package.source.is_none()) {
            if let Some(provider) = queries::provider(job, &package.name, &options(manager, get)?)?
            {
                package.name = provider;
            }
        }
    }
    Ok(())
}

/// The variables are a map, or a list of maps.
fn environment(env: &Value) -> Vec<(String, String)> {
    let maps = env.as_list().unwrap_or(std::slice::from_ref(env)).iter().filter_map(Value::as_map);
    maps.flat_map(|map| map.iter()).map(|(name, value)| (text(name), text(value))).collect()
}
