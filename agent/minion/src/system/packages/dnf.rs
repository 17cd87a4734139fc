//! dnf, and yum before it.

use skosh_data::value::Value;

use super::{Inventory, Manager, Offer, Options, PackageFile, Wanted, command::Command};
use crate::{job::JobContext, system::Result};

const LISTING: &str = "%{NAME} - %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n";
const VERSION: &str = "%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}";
/// The exit code by which `check-update` says that there are updates.
const HAS_UPDATES: i32 = 100;

/// It holds the name of the program.
pub(super) struct Dnf(pub &'static str);

impl Dnf {
    fn command<'a>(&self, verb: &str, options: &'a Options) -> Command<'a> {
        Command::new(&[self.0, "-y"])
            .environment(options)
            .flag("--setopt=install_weak_deps=False", options.takes_recommended == Some(false))
            .words([verb])
    }
}

impl Manager for Dnf {
    fn name(&self) -> &'static str {
        self.0
    }

    fn inventory(&self, job: &JobContext) -> Result<Inventory> {
        let mut inventory = Inventory::default();
        let listing = job.tool(&["rpm", "-qa", "--queryformat", LISTING])?;
        for (name, version) in listing.lines().filter_map(|line| line.split_once(" - ")) {
            inventory.installed.add(name, version);
        }
        Ok(inventory)
    }

    fn refresh(&self, job: &JobContext, _: &Options) -> Result<Value> {
        Command::new(&[self.0, "-y", "clean", "expire-cache"]).run(job)?;
        Ok(true.into())
    }

    fn offer(&self, job: &JobContext, name: &str, installed: &str, _: &Options) -> Result<Offer> {
        if installed.is_empty() {
            return Ok(Offer::Unknown);
        }
        let printed = job.try_tool(&[self.0, "-q", "check-update", name])?;
        let listing =
            if printed.code == HAS_UPDATES { printed.stdout } else { printed.success(self.0)? };
        // A long name puts its version on the next line, so the listing is read as words.
        let is_its_name = |word: &str| word.rsplit_once('.').is_some_and(|(bare, _)| bare == name);
        let version = listing.split_whitespace().skip_while(|word| !is_its_name(word)).nth(1);
        Ok(version.map_or(Offer::Nothing, |version| Offer::Version(version.into())))
    }

    fn install(&self, job: &JobContext, wanted: &[Wanted], options: &Options) -> Result<()> {
        let names = || wanted.iter().map(|package| package.label().replace('=', "-"));
        self.command("install", options).words(names()).run(job)?;
        if options.upgrades {
            self.command("upgrade", options).words(names()).run(job)?;
        }
        Ok(())
    }

    fn install_files(
        &self,
        job: &JobContext,
        files: &[PackageFile],
        options: &Options,
    ) -> Result<()> {
        self.command("install", options).files(job, files)?.run(job)
    }

    fn remove(&self, job: &JobContext, names: &[String], _: bool) -> Result<()> {
        Command::new(&[self.0, "-y", "remove"]).words(names).run(job)
    }

    fn file_query(&self) -> Option<&'static [&'static str]> {
        Some(&["rpm", "-qp", "--queryformat", VERSION])
    }

    /// The release counts only if it is asked for.
    fn is_version(&self, _: &JobContext, installed: &str, wanted: &str) -> Result<bool> {
        let [installed, wanted] = [installed, wanted].map(|it| it.strip_prefix("0:").unwrap_or(it));
        Ok(installed == wanted
            || installed.rsplit_once('-').is_some_and(|(bare, _)| bare == wanted))
    }
}
