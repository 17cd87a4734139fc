//! The machine's package manager. Everything here blocks.
//!
//! Each manager is a file that implements [`Manager`]. `inventory` is what is installed, `wanted`
//! what is asked for, `sources` and `notes` are about packages that come as files, and `command`
//! runs a manager.

#[cfg(unix)]
mod apk;
#[cfg(unix)]
mod apt;
#[cfg(unix)]
mod command;
#[cfg(unix)]
mod dnf;
mod inventory;
#[cfg(feature = "state")]
mod notes;
#[cfg(unix)]
mod opkg;
mod sources;
mod wanted;
#[cfg(windows)]
mod windows;

use std::{cmp::Ordering, time::Duration};

use skosh_data::value::Value;

pub(crate) use self::{
    inventory::{Inventory, change},
    sources::PackageFile,
    wanted::{Requirement, Tolerance, Wanted},
};
use crate::{
    job::JobContext,
    system::{Error, Result},
};

/// How to install.
#[derive(Default)]
#[cfg_attr(windows, expect(dead_code, reason = "Windows has no repositories"))]
pub(crate) struct Options {
    /// Brings a package that is there already to its newest version.
    pub upgrades: bool,
    /// Leaves out the packages that are not installed yet.
    pub only_upgrades: bool,
    /// `None` leaves it to the manager's settings.
    pub takes_recommended: Option<bool>,
    /// The release to prefer, such as `bookworm-backports`.
    pub release: Option<String>,
    pub skips_verification: bool,
    /// Replaces a settings file that was edited with the package's own.
    pub takes_new_settings: bool,
    /// Package lists that are younger than this are not refreshed.
    pub lists_lifetime: Duration,
    pub environment: Vec<(String, String)>,
    /// The flags for an installer on Windows.
    #[cfg_attr(unix, expect(dead_code, reason = "only Windows has installers"))]
    pub flags: Option<String>,
}

/// What the repositories have that is newer than the installed version of a package.
#[derive(PartialEq)]
#[cfg_attr(windows, expect(dead_code, reason = "Windows has no repositories"))]
pub(crate) enum Offer {
    Nothing,
    Version(String),
    /// The package is not installed, and this manager is not asked for its version beforehand.
    Unknown,
}

pub(crate) trait Manager {
    /// Its name in a message.
    fn name(&self) -> &'static str;

    fn inventory(&self, job: &JobContext) -> Result<Inventory>;

    /// Fetches the package lists, and gives the return of `pkg.refresh_db`.
    fn refresh(&self, job: &JobContext, options: &Options) -> Result<Value>;

    /// `installed` is empty for a package that is not installed.
    fn offer(
        &self,
        job: &JobContext,
        name: &str,
        installed: &str,
        options: &Options,
    ) -> Result<Offer>;

    /// A version in `wanted` is exact, or holds a wildcard.
    fn install(&self, job: &JobContext, wanted: &[Wanted], options: &Options) -> Result<()>;

    /// Installs each file, whether its version is above or below the installed one.
    fn install_files(
        &self,
        job: &JobContext,
        files: &[PackageFile],
        options: &Options,
    ) -> Result<()>;

    fn remove(&self, job: &JobContext, names: &[String], purges: bool) -> Result<()>;

    /// Whether it honours the arguments that Skosh has only for apt, such as `hold`.
    fn is_apt(&self) -> bool {
        false
    }

    /// The command that prints the version in a package's file, whose path follows it.
    fn file_query(&self) -> Option<&'static [&'static str]> {
        None
    }

    /// Whether `installed` is the version `wanted`, however each is spelt.
    fn is_version(&self, _: &JobContext, installed: &str, wanted: &str) -> Result<bool> {
        Ok(installed == wanted)
    }

    fn compare(&self, _: &JobContext, _left: &str, _right: &str) -> Result<Ordering> {
        Err(self.lacks("A range of versions"))
    }

    /// Every version that the repositories have, the newest first.
    fn versions(&self, _: &JobContext, _name: &str) -> Result<Vec<String>> {
        Err(self.lacks("A range of versions"))
    }

    /// Holds a package at its version, or clears a hold or a mark for removal.
    fn set_held(&self, _: &JobContext, _name: &str, _holds: bool) -> Result<()> {
        Err(self.lacks("The argument 'hold'"))
    }

    fn lacks(&self, what: &str) -> Error {
        Error::unsupported(format!("{what} is not supported by Skosh with {}", self.name()))
    }
}

#[cfg(unix)]
pub(crate) fn manager() -> Result<&'static dyn Manager> {
    const ALL: [&dyn Manager; 5] =
        [&apt::Apt, &opkg::Opkg, &apk::Apk, &dnf::Dnf("dnf"), &dnf::Dnf("yum")];
    let found = ALL.into_iter().find(|manager| super::files::has_program(manager.name()));
    found.ok_or_else(|| "This machine has none of apt, opkg, apk and dnf".into())
}

#[cfg(windows)]
pub(crate) fn manager() -> Result<&'static dyn Manager> {
    Ok(&windows::Installers)
}

/// Whether each package is pinned to the version that the lists offer now. Salt then does not
/// refresh them.
pub(crate) fn are_all_offered(
    job: &JobContext,
    manager: &dyn Manager,
    wanted: &[Wanted],
    options: &Options,
) -> Result<bool> {
    for Wanted { name, requirement, .. } in wanted {
        let Some(version) = requirement.as_ref().and_then(Requirement::exact) else {
            return Ok(false);
        };
        if manager.offer(job, name, "", options)? != Offer::Version(version.into()) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Installs packages from the repositories. As in Salt, a hold is lifted meanwhile.
pub(crate) fn install(
    job: &JobContext,
    manager: &dyn Manager,
    before: &Inventory,
    wanted: &[Wanted],
    options: &Options,
) -> Result<()> {
    let pinned: Vec<_> =
        wanted.iter().map(|package| package.pinned(job, manager)).collect::<Result<_>>()?;
    let set_held = |holds| {
        let mut held = wanted.iter().filter(|package| before.held.contains(&package.name));
        held.try_for_each(|package| manager.set_held(job, &package.name, holds))
    };
    let outcome = set_held(false).and_then(|()| manager.install(job, &pinned, options));
    let restored = set_held(true);
    outcome.and(restored)
}
