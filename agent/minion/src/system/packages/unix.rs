//! apt, opkg, apk and dnf, through their commands.

use skosh_os::Line;

use super::{Installed, Options, Wanted};
use crate::{
    job::JobContext,
    system::{Error, Result, files::has_program},
};

/// A package manager, named by its program.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Manager(&'static str);

const APT: &str = "apt-get";
/// No question is asked, a changed settings file is kept, and another apt is waited for.
const APT_QUIETLY: &str = "-q -y -o DPkg::Options::=--force-confold -o DPkg::Options::=--force-confdef -o DPkg::Lock::Timeout=300";
const UNATTENDED: [(&str, &str); 4] = [
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("APT_LISTBUGS_FRONTEND", "none"),
    ("APT_LISTCHANGES_FRONTEND", "none"),
    ("UCF_FORCE_CONFFOLD", "1"),
];

impl Manager {
    pub(crate) fn find() -> Result<Self> {
        let found = [APT, "opkg", "apk", "dnf", "yum"].into_iter().find(|name| has_program(name));
        found.map(Self).ok_or_else(|| "This machine has none of apt, opkg, apk and dnf".into())
    }

    /// `fixed` has spaces between its words. `given` are a user's, and stay whole.
    fn run(self, job: &JobContext, fixed: &str, given: &[String]) -> Result<()> {
        let quietly = match self.0 {
            APT => APT_QUIETLY,
            "dnf" | "yum" => "-y",
            _ => "",
        };
        let words =
            [self.0, quietly, fixed].into_iter().flat_map(str::split_whitespace).map(Into::into);
        let line = Line::Words(words.chain(given.iter().cloned()).collect());
        Ok(job.launch(line, &UNATTENDED, &[])?.success(self.0).map(drop)?)
    }

    pub(crate) fn list(self, job: &JobContext) -> Result<Installed> {
        self.list_with(job, "installed")
    }

    /// The packages that were removed but left their settings behind.
    pub(crate) fn list_leftovers(self, job: &JobContext) -> Result<Installed> {
        if self.0 == APT { self.list_with(job, "config-files") } else { Ok(Installed::default()) }
    }

    fn list_with(self, job: &JobContext, status: &str) -> Result<Installed> {
        let mut installed = Installed::default();
        if self.0 == APT {
            let native = job.tool(&["dpkg", "--print-architecture"])?;
            let format = "${Package} ${Architecture} ${Version} ${Status}\n";
            for line in job.tool(&["dpkg-query", "-W", "-f", format])?.lines() {
                match line.split(' ').collect::<Vec<_>>()[..] {
                    [.., state] if state != status => {}
                    [name, kind, version, ..] if ["all", native.trim()].contains(&kind) => {
                        installed.add(name, version)
                    }
                    [name, kind, version, ..] => installed.add(&[name, kind].join(":"), version),
                    _ => {}
                }
            }
            return Ok(installed);
        }
        let listing = job.tool(match self.0 {
            "opkg" => &["opkg", "list-installed"],
            "apk" => &["apk", "info", "-v"],
            _ => &[
                "rpm",
                "-qa",
                "--queryformat",
                "%{NAME} - %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n",
            ],
        })?;
        for line in listing.lines() {
            let pair = if self.0 == "apk" { split_apk(line) } else { line.split_once(" - ") };
            pair.into_iter().for_each(|(name, version)| installed.add(name, version));
        }
        Ok(installed)
    }

    pub(crate) fn refresh(self, job: &JobContext) -> Result<()> {
        self.run(
            job,
            if ["dnf", "yum"].contains(&self.0) { "clean expire-cache" } else { "update" },
            &[],
        )
    }

    /// The version that an upgrade would bring, if that is not the one that is installed.
    pub(crate) fn newer(
        self,
        job: &JobContext,
        name: &str,
        installed: &str,
    ) -> Result<Option<String>> {
        if installed.is_empty() && self.0 != APT {
            return Ok(Some("latest".into()));
        }
        let printed = job.try_tool(&match self.0 {
            APT => vec!["apt-cache", "-q", "policy", name],
            "opkg" => vec!["opkg", "list-upgradable"],
            "apk" => vec!["apk", "version", name],
            dnf => vec![dnf, "-q", "check-update", name],
        })?;
        // Exit code 100 is how dnf says that there are updates.
        let listing = if printed.code == 100 && self.0 != APT {
            printed.stdout
        } else {
            printed.success(self.0)?
        };
        let newest =
            listing.lines().find_map(
                |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                    ["Candidate:", version] => Some(version).filter(|version| *version != "(none)"),
                    [package, "-", _, "-", version] if package == name => Some(version),
                    [_, "<", version, ..] => Some(version),
                    [package, version, _]
                        if package.rsplit_once('.').is_some_and(|(it, _)| it == name) =>
                    {
                        Some(version)
                    }
                    _ => None,
                },
            );
        if newest.is_none() && installed.is_empty() {
            return Err(format!("No information found for '{name}'.").into());
        }
        Ok(newest.filter(|newest| *newest != installed).map(Into::into))
    }

    pub(super) fn install(
        self,
        job: &JobContext,
        wanted: &[Wanted],
        options: &Options,
    ) -> Result<()> {
        let is_pinned = wanted.iter().any(|package| package.version.is_some());
        let mut names: Vec<_> = wanted.iter().map(Wanted::label).collect();
        let verb = match self.0 {
            APT => {
                let downgrades = if is_pinned { "--allow-downgrades" } else { "" };
                let recommends =
                    if options.skips_recommended { "--no-install-recommends" } else { "" };
                &[downgrades, recommends, "install"].join(" ")
            }
            "apk" if options.upgrades => "add --upgrade",
            "apk" => "add",
            "opkg" => "install",
            _ if options.skips_recommended => "--setopt=install_weak_deps=False install",
            _ => "install",
        };
        match self.0 {
            // Its feeds hold one version of each. The caller sees whether that is the wanted one.
            "opkg" => names = wanted.iter().map(|package| package.name.clone()).collect(),
            "dnf" | "yum" => names.iter_mut().for_each(|name| *name = name.replace('=', "-")),
            _ => {}
        }
        self.run(job, verb, &names)?;
        if options.upgrades && ![APT, "apk"].contains(&self.0) {
            self.run(job, "upgrade", &names)?;
        }
        Ok(())
    }

    pub(super) fn install_files(
        self,
        job: &JobContext,
        paths: &[String],
        _: &Options,
    ) -> Result<()> {
        if self.0 != APT {
            return self.run(
                job,
                if self.0 == "apk" { "add --allow-untrusted" } else { "install" },
                paths,
            );
        }
        let words = ["dpkg", "-i", "--force-confold"]
            .map(String::from)
            .into_iter()
            .chain(paths.iter().cloned());
        Ok(job.launch(Line::Words(words.collect()), &UNATTENDED, &[])?.success("dpkg").map(drop)?)
    }

    pub(crate) fn remove(self, job: &JobContext, names: &[String], purges: bool) -> Result<()> {
        let verb = match (self.0, purges) {
            (APT, true) => "purge",
            ("apk", true) => "del --purge",
            ("apk", false) => "del",
            _ => "remove",
        };
        self.run(job, verb, names)
    }

    /// The packages that are kept at their versions.
    pub(crate) fn held(self, job: &JobContext) -> Result<Vec<String>> {
        if self.0 != APT {
            return Err(Error::Unsupported(format!(
                "The argument 'hold' is not supported by Skosh with {}",
                self.0
            )));
        }
        Ok(job.tool(&["apt-mark", "showhold"])?.lines().map(Into::into).collect())
    }

    pub(crate) fn hold(self, job: &JobContext, name: &str, holds: bool) -> Result<()> {
        Ok(job.tool(&["apt-mark", if holds { "hold" } else { "unhold" }, name]).map(drop)?)
    }
}

/// `name-1.2-r3`, where the name may have dashes too.
fn split_apk(line: &str) -> Option<(&str, &str)> {
    let (dash, _) = line.rmatch_indices('-').nth(1)?;
    Some((&line[..dash], &line[dash + 1..]))
}
