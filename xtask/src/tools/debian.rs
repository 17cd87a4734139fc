//! System packages, on Debian and its relatives.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};

use super::{Unavailable, cache, lock};
use crate::shell::{Execute, command, on_path};

/// Installs those of `packages` that are missing.
pub fn require(packages: &[&str]) -> Result<()> {
    let _lock = lock(&cache()?.join("debian"))?;
    let missing: Vec<_> = packages.iter().copied().filter(|name| !is_installed(name)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let install = || {
        ensure!(on_path("apt-get"), "this system has no apt-get");
        apt_get()?.arg("update").run()?;
        apt_get()?.args(["install", "--yes", "--no-install-recommends"]).args(&missing).run()
    };
    install().context(Unavailable(format!("install these packages: {}", missing.join(" "))))
}

/// Unpacks into `dir` the first of `choices` that this release has, with whatever those packages
/// need and the system lacks. It installs nothing.
pub fn unpack(choices: &[&[&str]], dir: &Path) -> Result<()> {
    ensure!(on_path("apt-get"), "this system has no apt-get");
    let _lock = lock(&cache()?.join("debian"))?;
    // A failure is ignored, because the present package lists may do, and only root can update
    // them.
    let _stale = apt_get().and_then(|mut apt_get| apt_get.arg("update").run());
    let simulate = ["--simulate", "install", "--no-install-recommends"];
    let plan =
        choices.iter().find_map(|&names| command("apt-get").args(simulate).args(names).read().ok());
    let plan = plan.context("apt-get does not have the packages")?;
    let names = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
    command("apt-get").args(["--quiet=2", "download"]).args(names).current_dir(dir).run()?;
    for archive in fs::read_dir(dir)?.collect::<Result<Vec<_>, _>>()? {
        command("dpkg-deb").arg("--extract").arg(archive.path()).arg(dir).read()?;
        fs::remove_file(archive.path())?;
    }
    Ok(())
}

fn is_installed(package: &str) -> bool {
    let query = ["--show", "--showformat=${db:Status-Status}", package];
    command("dpkg-query").args(query).read().is_ok_and(|status| status == "installed")
}

fn apt_get() -> Result<Command> {
    let mut apt_get = command("env");
    if command("id").arg("-u").read()? != "0" {
        ensure!(on_path("sudo"), "that takes root or sudo");
        apt_get = command("sudo");
        apt_get.arg("env");
    }
    apt_get.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]);
    Ok(apt_get)
}
