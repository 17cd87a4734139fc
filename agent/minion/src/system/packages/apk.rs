//! The apk of Alpine and of newer OpenWrt.

use skosh_data::value::Value;

use super::{Inventory, Kind, Manager, Offer, Options, PackageFile, Wanted, command::Command};
use crate::{job::JobContext, system::Result};

pub(super) struct Apk;

/// Splits `name-1.2-r3`. The name may have dashes too, and the release may be missing.
pub(super) fn split(package: &str) -> Option<(&str, &str)> {
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    let release = package.rsplit_once("-r").filter(|(_, number)| is_number(number));
    let dash = release.map_or(package, |(before, _)| before).rfind('-')?;
    Some((&package[..dash], &package[dash + 1..]))
}

impl Manager for Apk {
    fn name(&self) -> &'static str {
        "apk"
    }

    fn kind(&self) -> Kind {
        Kind::Apk
    }

    fn inventory(&self, job: &JobContext) -> Result<Inventory> {
        let mut inventory = Inventory::default();
        for (name, version) in job.tool(&["apk", "info", "-v"])?.lines().filter_map(split) {
            inventory.installed.add(name, version);
        }
        Ok(inventory)
    }

    fn refresh(&self, job: &JobContext, _: &Options) -> Result<Value> {
        Command::new(&["apk", "update"]).run(job)?;
        Ok(true.into())
    }

    fn offer(&self, job: &JobContext, name: &str, installed: &str, _: &Options) -> Result<Offer> {
        if installed.is_empty() {
            return Ok(Offer::Unknown);
        }
        let listing = job.tool(&["apk", "version", name])?;
        let newer =
            listing.lines().find_map(|line| match Vec::from_iter(line.split_whitespace())[..] {
                [_, "<", version, ..] => Some(Offer::Version(version.into())),
                _ => None,
            });
        Ok(newer.unwrap_or(Offer::Nothing))
    }

    fn install(&self, job: &JobContext, wanted: &[Wanted], options: &Options) -> Result<()> {
        Command::new(&["apk", "add"])
            .environment(options)
            .flag("--upgrade", options.upgrades)
            .words(wanted.iter().map(Wanted::label))
            .run(job)
    }

    fn install_files(
        &self,
        job: &JobContext,
        files: &[PackageFile],
        options: &Options,
    ) -> Result<()> {
        let command = Command::new(&["apk", "add", "--allow-untrusted"]);
        command.environment(options).files(job, files)?.run(job)
    }

    fn versions(&self, job: &JobContext, name: &str, _: &Options) -> Result<Vec<String>> {
        let listing = job.tool(&["apk", "search", "--all", "--exact", name])?;
        let own = listing.lines().filter_map(split).filter(|(other, _)| *other == name);
        Ok(own.map(|(_, version)| version.into()).collect())
    }

    fn remove(&self, job: &JobContext, packages: &[Wanted], purges: bool) -> Result<()> {
        Command::new(&["apk", "del"])
            .flag("--purge", purges)
            .words(packages.iter().map(|it| &it.name))
            .run(job)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_split_from_a_version_with_or_without_a_release() {
        assert_eq!(super::split("a-rb-1.2-r3"), Some(("a-rb", "1.2-r3")));
        assert_eq!(super::split("base-files-1661~f9"), Some(("base-files", "1661~f9")));
    }
}
