//! Faults of the machine under a real minion: its random generator, its resolver and its disk.
//! Linux only.

use std::{fs, process::Command};

use tempfile::TempDir;

use crate::{
    fleet::{Daemon, Minion},
    process::{Process, capped, skip},
};

/// A random generator and a resolver that the test controls. At first the one works and the other
/// finds no name.
pub struct Faults(TempDir);

impl Faults {
    pub fn build() -> Self {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("faults.c"), include_str!("faults.c")).unwrap();
        let flags = ["-shared", "-fPIC", "-Wall", "-o", "faults.so", "faults.c", "-ldl"];
        let built = Process::run(Command::new("cc").args(flags).current_dir(dir.path()));
        assert!(built.status.success(), "{built:?}");
        Self(dir)
    }

    /// The minion's program, under these faults.
    pub fn command(&self, minion: &Minion) -> Command {
        let mut command = minion.own_command();
        command
            .env("LD_PRELOAD", self.0.path().join("faults.so"))
            .env("SKOSH_TEST_FAULTS", self.0.path());
        command
    }

    pub fn start(&self, minion: &mut Minion) {
        let mut command = self.command(minion);
        minion.spawn(&mut command);
    }

    pub fn break_entropy(&self, broken: bool) {
        let flag = self.0.path().join("no-entropy");
        if broken { fs::write(flag, "") } else { fs::remove_file(flag) }.unwrap();
    }

    /// What every name resolves to from now on: addresses with spaces between, or `hang`.
    pub fn resolve_to(&self, addresses: &str) {
        skosh_host::durable::write(self.0.path().join("addresses"), addresses).unwrap();
    }
}

/// Starts the daemon in a mount namespace of its own, after `script` has run there in its folder.
/// Returns false, having said so, where the system allows no such namespace.
pub fn start_on_private_disk(daemon: &mut Daemon, script: &str) -> bool {
    let unshare = || {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount"]);
        command
    };
    if !unshare().arg("true").status().is_ok_and(|status| status.success()) {
        skip("`unshare` and mount namespaces");
        return false;
    }
    let mut command = unshare();
    command.args(["sh", "-ec", &format!("{script}\nexec \"$0\" \"$@\"")]);
    let own = capped(&daemon.own_command());
    command.arg(own.get_program()).args(own.get_args()).current_dir(daemon.dir());
    daemon.spawn(&mut command);
    true
}
