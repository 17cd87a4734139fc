//! Changes to the whole system: upgrading it, and removing what nothing needs.

use skosh_data::value::Map;

use super::{Kind, Manager, Options, Wanted, apk, apt, command::Command, dnf::Dnf, zypper};
use crate::{job::JobContext, system::Result};

fn apt_verb(is_full: bool) -> &'static str {
    if is_full { "dist-upgrade" } else { "upgrade" }
}

/// The version that each package would get. A full upgrade of apt may add and remove packages.
pub(crate) fn list(
    job: &JobContext,
    manager: &dyn Manager,
    is_full: bool,
    options: &Options,
) -> Result<Map> {
    let mut found = Map::new();
    let mut read = |listing: String, row: for<'a> fn(&[&'a str]) -> Option<(&'a str, &'a str)>| {
        let rows = listing.lines().filter_map(|line| row(&Vec::from_iter(line.split_whitespace())));
        rows.for_each(|(name, version)| found.insert(name, version));
    };
    match manager.kind() {
        Kind::Apt => {
            let release = options.release.iter().flat_map(|release| ["-t", release]);
            let plan = Command::new(&["apt-get", "--just-print", apt_verb(is_full)]).words(release);
            read(plan.output(job)?, |words| match words {
                ["Conf", name, version, ..] => Some((name, version.trim_start_matches('('))),
                _ => None,
            });
        }
        Kind::Opkg => read(job.tool(&["opkg", "list-upgradable"])?, |words| match words {
            [name, "-", _, "-", version] => Some((name, version)),
            _ => None,
        }),
        Kind::Apk => read(job.tool(&["apk", "version"])?, |words| match words {
            [package, "<", version, ..] => Some((apk::split(package)?.0, version)),
            _ => None,
        }),
        Kind::Zypper => {
            for row in zypper::rows(job, &["list-updates"], options)? {
                if let [.., name, _, version, _] = &row[..] {
                    found.insert(name.as_str(), version.as_str());
                }
            }
        }
        _ => {
            let inventory = manager.inventory(job)?;
            for (name, version) in Dnf(manager.name()).updates(job, &[], options)? {
                found.insert(inventory.listed_name(&name), version);
            }
        }
    }
    Ok(found)
}

/// Upgrades the packages of `only`, or else all.
pub(crate) fn upgrade(
    job: &JobContext,
    manager: &dyn Manager,
    only: &[Wanted],
    is_full: bool,
    options: &Options,
) -> Result<()> {
    let command = match manager.kind() {
        Kind::Apt => {
            let release = options.release.iter().flat_map(|release| ["-t", release]);
            let verb: &[&str] =
                if only.is_empty() { &[apt_verb(is_full)] } else { &["install", "--only-upgrade"] };
            apt::install_command(options).words(release).words(verb)
        }
        Kind::Opkg if only.is_empty() => {
            let outdated = list(job, manager, is_full, options)?;
            if outdated.is_empty() {
                return Ok(());
            }
            Command::new(&["opkg", "upgrade"])
                .words(outdated.iter().filter_map(|(it, _)| it.as_str()))
        }
        Kind::Opkg | Kind::Apk => Command::new(&[manager.name(), "upgrade"]),
        Kind::Zypper => {
            let is_full = is_full && only.is_empty();
            let (verb, option) =
                if is_full { ("dist-upgrade", "--from") } else { ("update", "--repo") };
            zypper::change(verb, options).words(options.release.iter().flat_map(|it| [option, it]))
        }
        _ => Dnf(manager.name())
            .command(&["upgrade"], options)
            .flag("--downloadonly", options.only_downloads),
    };
    command.words(only.iter().map(|package| &package.name)).run(job)
}

/// Removes the packages that only others needed, or with `only_lists` gives their names.
pub(crate) fn autoremove(
    job: &JobContext,
    manager: &dyn Manager,
    purges: bool,
    only_lists: bool,
) -> Result<Vec<String>> {
    if manager.kind() != Kind::Apt {
        return Err(manager.lacks("pkg.autoremove"));
    }
    let command = Command::new(&["apt-get", "-q", "-y", "autoremove"]).flag("--purge", purges);
    let plan = command.flag("--just-print", only_lists).output(job)?;
    let removals =
        plan.lines().filter_map(|line| line.strip_prefix("Remv ").or(line.strip_prefix("Purg ")));
    let mut names: Vec<String> =
        removals.filter_map(|it| it.split(' ').next()).map(Into::into).collect();
    names.sort_unstable();
    Ok(names)
}
