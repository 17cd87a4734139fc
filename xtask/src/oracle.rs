//! `cargo xtask oracle` and `cargo xtask trees`, in which a real Salt judges Skosh.

use std::{env, fs, process::Command};

use anyhow::{Context, Result, bail, ensure};

use crate::{
    shell::{Execute, command, own_program, root},
    tools::{Unavailable, debian, oracle},
};

/// The tools that the cases and Salt's states call.
const PACKAGES: [&str; 20] = [
    "bzip2",
    "cron",
    "dpkg-dev",
    "e2fsprogs",
    "gnupg",
    "iproute2",
    "iptables",
    "iputils-ping",
    "locales",
    "net-tools",
    "openssh-client",
    "openssl",
    "patch",
    "procps",
    "systemd",
    "traceroute",
    "tzdata",
    "unzip",
    "xz-utils",
    "zip",
];
/// The programs that install software from the cases' own repositories.
const INSTALLERS: [&str; 6] = ["createrepo-c", "dnf", "git", "rpm", "virtualenv", "zypper"];

/// The first word names the suite, which takes the others as its own options.
pub fn run(words: &[String]) -> Result<()> {
    match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["differential", options @ ..] => differential(options),
        ["salt-tests", options @ ..] => salt_tests(options),
        _ => bail!("usage: cargo xtask oracle differential|salt-tests [--help | OPTIONS]"),
    }
}

pub fn differential(options: &[&str]) -> Result<()> {
    module("oracle.differential")?.args(options).run()
}

pub fn salt_tests(options: &[&str]) -> Result<()> {
    module("oracle.salt_tests")?.args(options).run()
}

pub fn trees(words: &[String]) -> Result<()> {
    module("oracle.trees")?.args(words).current_dir(env::current_dir()?).run()
}

/// Checks `trees` itself, on a tree that has a file for each verdict.
pub fn sample_tree() -> Result<()> {
    let folder = root().join("tests/oracle/trees");
    let printed = module("oracle.trees")?.arg("--why").arg(folder.join("sample")).read()?;
    let expected = fs::read_to_string(folder.join("sample.txt"))?;
    ensure!(printed == expected.trim_end(), "the verdicts are not those of sample.txt:\n{printed}");
    Ok(())
}

fn module(name: &str) -> Result<Command> {
    let isolated = command("unshare").args(["--mount", "--net", "true"]).read();
    isolated.context(Unavailable("it takes root on Linux, to make namespaces".into()))?;
    debian::require(&PACKAGES)?;
    debian::require(&INSTALLERS)?;
    let mut python = oracle::python()?;
    python.env("SKOSH_TEST_DROPPED", oracle::dropped_modules()?);
    if env::var_os("SKOSH_TEST_PROGRAMS").is_none() {
        let minion = own_program("skosh-minion")?;
        python.env("SKOSH_TEST_PROGRAMS", minion.parent().context("a program has no folder")?);
    }
    python.args(["-m", name]);
    Ok(python)
}
