//! Debian's apt and dpkg.

use std::{fs, os::unix::fs::symlink};

use skosh_data::{
    value::{Map, Value},
    version::Order,
};

use super::{Inventory, Kind, Manager, Offer, Options, PackageFile, Wanted, command::Command};
use crate::{
    job::JobContext,
    system::{
        Result, files,
        files::{At, Scratch},
    },
};

const LISTS: &str = "/var/lib/apt/lists";
const LISTING: &str = "${Status} ${Package} ${Version} ${Architecture}\n";

pub(super) struct Apt;

/// Sorts dpkg's packages into Salt's lists, by what is selected for each and how far it has come.
fn parse_inventory(listing: &str, native: &str) -> Inventory {
    let native_endings = [native, "all", "any"].map(|it| format!(":{it}")).into();
    let mut inventory = Inventory { native_endings, ..Inventory::default() };
    for line in listing.lines() {
        let fields: Vec<_> = line.split_whitespace().collect();
        let [selection, _, status, name, version, architecture] = fields[..] else { continue };
        let name = inventory.listed_name(&format!("{name}:{architecture}")).to_owned();
        match (selection, status) {
            (_, "installed" | "half-installed") => inventory.installed.add(&name, version),
            ("deinstall", _) => inventory.leftovers.add(&name, version),
            _ => {}
        }
        if status == "half-installed" {
            inventory.half_installed.push(name.clone());
        }
        match (selection, status) {
            ("hold", _) => inventory.held.push(name),
            ("purge", "installed") => inventory.marked_for_purge.push(name),
            _ => {}
        }
    }
    inventory
}

/// Reads `apt-cache policy`. It takes an unknown name for a pattern, and may tell of other packages.
fn parse_candidate<'a>(policy: &'a str, name: &str) -> Option<&'a str> {
    let is_its_heading = |line: &str| line.split(':').next() == name.split(':').next();
    let mut lines = policy.lines().skip_while(|line| !is_its_heading(line));
    let candidate = lines.find_map(|line| line.trim().strip_prefix("Candidate: "))?;
    (candidate != "(none)").then_some(candidate)
}

/// Reads `apt-get update`. A list is `True` if it was fetched, `None` if it is unchanged, and
/// otherwise `False`.
fn parse_update(report: &str) -> Map {
    let mut lists = Map::new();
    for (event, list) in report.lines().filter_map(|line| line.split_once(' ')) {
        let size = list.rsplit_once(" [").filter(|_| list.ends_with("B]"));
        match event.split(':').next() {
            Some("Get") => lists.insert(size.map_or(list, |(list, _)| list), true),
            Some("Hit") => lists.insert(list, Value::Nil),
            Some("Ign" | "Err") => lists.insert(list, false),
            _ => {}
        }
    }
    lists
}

pub(super) fn install_command(options: &Options) -> Command<'_> {
    let settings: &[&str] = match options.takes_new_settings {
        true => &["-o", "DPkg::Options::=--force-confnew"],
        false => {
            &["-o", "DPkg::Options::=--force-confold", "-o", "DPkg::Options::=--force-confdef"]
        }
    };
    Command::new(&["apt-get", "-q", "-y"])
        .environment(options)
        .words(settings)
        .flag("--install-recommends", options.takes_recommended == Some(true))
        .flag("--no-install-recommends", options.takes_recommended == Some(false))
        .flag("--only-upgrade", options.only_upgrades)
        .flag("--allow-unauthenticated", options.skips_verification)
        .flag("--reinstall", options.reinstalls)
        .flag("--download-only", options.only_downloads)
        .words(&options.words)
}

impl Manager for Apt {
    fn name(&self) -> &'static str {
        "apt-get"
    }

    fn kind(&self) -> Kind {
        Kind::Apt
    }

    fn inventory(&self, job: &JobContext) -> Result<Inventory> {
        let native = job.tool(&["dpkg", "--print-architecture"])?;
        Ok(parse_inventory(&job.tool(&["dpkg-query", "-W", "-f", LISTING])?, native.trim()))
    }

    fn refresh(&self, job: &JobContext, options: &Options) -> Result<Value> {
        let modified = fs::metadata(LISTS).and_then(|about| about.modified());
        let age = modified.ok().and_then(|modified| modified.elapsed().ok());
        if age.is_some_and(|age| age < options.lists_lifetime) {
            return Ok(Map::new().into());
        }
        let report = Command::new(&["apt-get", "-q", "update"]).output(job)?;
        let failed = report.lines().filter_map(|line| line.strip_prefix("Err")?.split_once(' '));
        let failed: Vec<_> = failed.map(|(_, list)| list).collect();
        if options.needs_every_list && !failed.is_empty() {
            return Err(format!("Error getting repos: {}", failed.join(", ")).into());
        }
        Ok(parse_update(&report).into())
    }

    fn offer(
        &self,
        job: &JobContext,
        name: &str,
        installed: &str,
        options: &Options,
    ) -> Result<Offer> {
        let release = options.release.as_ref().map(|it| format!("-oAPT::Default-Release={it}"));
        let mut words = vec!["apt-cache", "-q", "policy", name];
        words.extend(release.as_deref());
        let policy = job.tool(&words)?;
        Ok(match parse_candidate(&policy, name).filter(|candidate| *candidate != installed) {
            Some(candidate)
                if installed.is_empty() || Order::Debian.compare(installed, candidate).is_lt() =>
            {
                Offer::Version(candidate.into())
            }
            _ => Offer::Nothing,
        })
    }

    fn install(&self, job: &JobContext, wanted: &[Wanted], options: &Options) -> Result<()> {
        install_command(options)
            .flag("--allow-downgrades", wanted.iter().any(|package| package.requirement.is_some()))
            .words(options.release.iter().flat_map(|release| ["-t", release]))
            .words(["install"])
            .words(wanted.iter().map(Wanted::label))
            .run(job)
    }

    fn install_files(
        &self,
        job: &JobContext,
        files: &[PackageFile],
        options: &Options,
    ) -> Result<()> {
        // apt takes a path for a file only if it ends in `.deb`.
        let (links, mut paths) = (Scratch::new(None)?, Vec::new());
        for (index, file) in files.iter().enumerate() {
            let mut path = file.path(job)?;
            if !path.ends_with(".deb") {
                let link = links.path().join(format!("{index}.deb"));
                symlink(&path, &link).at(&link)?;
                path = files::shown(&link);
            }
            paths.push(path);
        }
        install_command(options).words(["--allow-downgrades", "install"]).words(paths).run(job)
    }

    fn remove(&self, job: &JobContext, packages: &[Wanted], purges: bool) -> Result<()> {
        let verb = if purges { "purge" } else { "remove" };
        Command::new(&["apt-get", "-q", "-y", verb])
            .words(packages.iter().map(|it| &it.name))
            .run(job)
    }

    fn file_query(&self) -> Option<&'static [&'static str]> {
        Some(&["dpkg-deb", "--showformat=${Version}", "--show"])
    }

    fn versions(&self, job: &JobContext, name: &str, _: &Options) -> Result<Vec<String>> {
        let records = job.try_tool(&["apt-cache", "show", name])?.stdout;
        let versions = records.lines().filter_map(|line| line.strip_prefix("Version: "));
        Ok(versions.map(Into::into).collect())
    }

    fn set_held(&self, job: &JobContext, name: &str, holds: bool) -> Result<()> {
        let selection = format!("{name} {}\n", if holds { "hold" } else { "install" });
        Command::new(&["dpkg", "--set-selections"]).input(&selection).run(job)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_state_of_a_package_goes_to_its_list() {
        let inventory = parse_inventory(
            "install ok installed plain 1:1 all\n\
             hold ok installed held 2 amd64\n\
             install ok installed plain 3 i386\n\
             deinstall ok config-files removed 4 all\n\
             install reinstreq half-installed cut 5 all\n\
             install ok unpacked unpacked 6 all\n\
             purge ok installed doomed 7 all\n\
             purge ok not-installed gone  all\n",
            "amd64",
        );
        let installed: Vec<_> = inventory.installed.named("*").collect();
        let expected =
            [("cut", "5"), ("doomed", "7"), ("held", "2"), ("plain", "1:1"), ("plain:i386", "3")];
        assert_eq!(installed, expected);
        assert_eq!(Vec::from_iter(inventory.leftovers.named("*")), [("removed", "4")]);
        let Inventory { held, half_installed, marked_for_purge, .. } = inventory;
        assert_eq!([held, half_installed, marked_for_purge], [["held"], ["cut"], ["doomed"]]);
    }

    #[test]
    fn an_update_reports_each_list() {
        let report =
            "Get:1 file:/a ./ Packages [9 kB]\nHit:2 file:/b\nErr:3 file:/c\nReading lists";
        let expected = skosh_data::map! {
            "file:/a ./ Packages" => true, "file:/b" => Value::Nil, "file:/c" => false,
        };
        assert_eq!(Value::from(parse_update(report)), expected);
    }

    #[test]
    fn only_the_named_packages_candidate_counts() {
        let policy = "a1:\n  Installed: (none)\n  Candidate: 1:2\nvirtual:\n  Candidate: (none)\n";
        let candidates = ["a1", "a1:amd64", "a.", "virtual"].map(|it| parse_candidate(policy, it));
        assert_eq!(candidates, [Some("1:2"), Some("1:2"), None, None]);
    }
}
