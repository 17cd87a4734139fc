//! A folder on a real FUSE mount whose server can stop answering, as a lost NFS server does.

use std::{fs, path::Path, process::Command};

use tempfile::TempDir;

use crate::process::{Process, Signal, wait_for, wrapped};

/// The mount is in a namespace of its own, so the test itself still reaches the files beneath it.
pub struct Mount {
    server: Process,
    _output: TempDir,
}

impl Mount {
    pub fn over(folder: &Path) -> Self {
        fs::create_dir_all(folder).unwrap();
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "bindfs", "-f", "--no-allow-other"]);
        // With the kernel's caches on, a call would hang only some of the time.
        command.args(["-o", "attr_timeout=0,entry_timeout=0"]).args([folder, folder]);
        let output = tempfile::tempdir().unwrap();
        let mut server = Process::spawn(&mut command, &output.path().join("bindfs"));
        let (mounts, name) = (format!("/proc/{}/mounts", server.id()), folder.to_str().unwrap());
        wait_for("the mount", || {
            assert!(server.is_running(), "bindfs ended: {}", server.output());
            fs::read_to_string(&mounts).is_ok_and(|mounts| mounts.contains(name))
        });
        Self { server, _output: output }
    }

    /// The same command, run where the folder is on this mount.
    pub fn inside(&self, command: &Command) -> Command {
        let target = self.server.id().to_string();
        let enter = ["nsenter", "--target", &target, "--user", "--mount", "--preserve-credentials"];
        wrapped(&enter, command)
    }

    /// From now on every call on the mount waits in the kernel.
    pub fn die(&mut self) {
        self.server.freeze();
    }

    /// The calls that were waiting go on.
    pub fn recover(&mut self) {
        self.server.signal(Signal::CONT);
    }
}
