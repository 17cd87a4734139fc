//! System packages, on Debian and its relatives.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Unavailable, cache, lock};
use crate::shell::{Run, command, on_path};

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
