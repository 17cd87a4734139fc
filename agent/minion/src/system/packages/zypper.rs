//! SUSE's zypper.

use skosh_data::value::{Map, Value};

use super::{Inventory, Kind, Manager, Offer, Options, PackageFile, Wanted, command::Command, rpm};
use crate::{job::JobContext, system::Result};

/// These codes add to a success that there are patches, or that a reboot or a restart is due.
const SUCCESSES: &[i32] = &[100, 101, 102, 103];
const NO_REPOSITORIES: i32 = 6;
const NOT_FOUND: i32 = 104;

pub(super) struct Zypper;

/// The lists are refreshed only when Salt would have that done.
pub(super) fn command<'a>(words: &[&str], options: &'a Options) -> Command<'a> {
    Command::new(&["zypper", "--non-interactive", "--no-refresh"])
        .environment(options)
        .succeeding(SUCCESSES)
        .flag("--no-gpg-checks", options.skips_verification)
        .words(words)
}

/// The cells of each row of the table that a query prints, without its heading.
pub(super) fn rows(
    job: &JobContext,
    query: &[&str],
    options: &Options,
) -> Result<Vec<Vec<String>>> {
    let repository = options.release.iter().map(|repository| format!("--repo={repository}"));
    let (verb, rest) = query.split_at(1);
    let table = command(verb, options)
        .words(repository)
        .words(rest)
        .succeeding(&[NOT_FOUND])
        .output(job)?;
    let lines = table.lines().filter(|line| line.contains(" | ")).skip(1);
    Ok(lines.map(|line| line.split(" | ").map(|cell| cell.trim().into()).collect()).collect())
}

pub(super) fn change<'a>(verb: &str, options: &'a Options) -> Command<'a> {
    command(&[verb, "--auto-agree-with-licenses"], options)
        .flag("--download-only", options.only_downloads)
        .flag("--no-recommends", options.takes_recommended == Some(false))
}

fn install_command(options: &Options) -> Command<'_> {
    change("install", options)
        .words(["--oldpackage"])
        .flag("--force", options.reinstalls || options.release.is_some())
}

impl Manager for Zypper {
    fn name(&self) -> &'static str {
        "zypper"
    }

    fn kind(&self) -> Kind {
        Kind::Zypper
    }

    fn inventory(&self, job: &JobContext) -> Result<Inventory> {
        let held = rpm::held("/etc/zypp/locks", |line| line.strip_prefix("solvable_name: "));
        Ok(Inventory { held, ..rpm::inventory(job)? })
    }

    fn refresh(&self, job: &JobContext, _: &Options) -> Result<Value> {
        let command = Command::new(&["zypper", "--non-interactive", "refresh", "--force"]);
        let (report, mut built) = (command.succeeding(&[NO_REPOSITORIES]).output(job)?, Map::new());
        for line in report.lines().filter(|line| line.starts_with("Building")) {
            line.split('\'').nth(1).into_iter().for_each(|name| built.insert(name, true));
        }
        Ok(built.into())
    }

    fn offer(
        &self,
        job: &JobContext,
        name: &str,
        installed: &str,
        options: &Options,
    ) -> Result<Offer> {
        let repository = options.release.iter().map(|repository| format!("--repo={repository}"));
        let query = command(&["info", "--type=package"], options).words(repository).words([name]);
        let about = query.succeeding(&[NOT_FOUND]).output(job)?;
        let field = |wanted: &str| {
            let mut fields = about.lines().filter_map(|line| line.split_once(": "));
            fields.find(|(key, _)| key.trim() == wanted).map_or("", |(_, value)| value.trim())
        };
        let is_new = installed.is_empty() || field("Status").starts_with("out-of-date");
        Ok(if is_new && field("Name") == name {
            Offer::Version(field("Version").into())
        } else {
            Offer::Nothing
        })
    }

    fn install(&self, job: &JobContext, wanted: &[Wanted], options: &Options) -> Result<()> {
        install_command(options)
            .words(options.release.iter().flat_map(|it| ["--force-resolution", "--from", it]))
            .words(["--name"])
            .words(wanted.iter().map(Wanted::label))
            .run(job)
    }

    fn install_files(
        &self,
        job: &JobContext,
        files: &[PackageFile],
        options: &Options,
    ) -> Result<()> {
        install_command(options).files(job, files)?.run(job)
    }

    fn remove(&self, job: &JobContext, packages: &[Wanted], _: bool) -> Result<()> {
        command(&["remove"], &Options::default()).words(packages.iter().map(Wanted::label)).run(job)
    }

    fn file_query(&self) -> Option<&'static [&'static str]> {
        Some(rpm::FILE_QUERY)
    }

    fn versions(&self, job: &JobContext, name: &str, options: &Options) -> Result<Vec<String>> {
        let query = ["search", "--details", "--match-exact", "--type=package", name];
        Ok(rows(job, &query, options)?
            .into_iter()
            .filter_map(|row| row.into_iter().nth(3))
            .collect())
    }

    fn set_held(&self, job: &JobContext, name: &str, holds: bool) -> Result<()> {
        command(&[if holds { "addlock" } else { "removelock" }, name], &Options::default()).run(job)
    }
}
