//! A shop: a network namespace whose only way out leads to the master. It needs `socat` and `ip`.
//!
//! Its loopback is its own, so an address there means another machine than it does for the master.

use std::process::Command;

use tempfile::TempDir;

use crate::{
    fleet::{Master, Minion},
    process::{Process, wait_for, wrapped},
};

pub struct Site {
    /// The two ends of the way out, which meet at a Unix socket. The inner one holds the namespace.
    inner: Process,
    _outer: Process,
    dir: TempDir,
}

impl Site {
    pub fn of(master: &Master) -> Self {
        let (dir, port) = (tempfile::tempdir().unwrap(), master.port);
        let start = |wrapper: &[&str], script: &str| {
            let mut shell = Command::new("sh");
            shell.args(["-c", script]);
            let mut command = wrapped(wrapper, &shell);
            Process::spawn(command.current_dir(&dir), &dir.path().join("output"))
        };
        let _outer =
            start(&["env"], &format!("exec socat UNIX-LISTEN:way,fork TCP:127.0.0.1:{port}"));
        let inward = format!("TCP-LISTEN:{port},bind=127.0.0.1,fork,nodelay UNIX-CONNECT:way");
        let script = format!("ip link set lo up && touch ready && exec socat {inward}");
        let inner = start(&["unshare", "--map-root-user", "--net"], &script);
        wait_for("the site's network", || dir.path().join("ready").exists());
        Self { inner, _outer, dir }
    }

    /// A command that runs `command` at this site.
    pub fn inside(&self, command: &Command) -> Command {
        self.inner.beside(command)
    }

    /// Starts a server here, in `folder`, and waits until it listens on `port`.
    pub fn serve(&self, words: &[&str], folder: &std::path::Path, port: u16) -> Process {
        let mut server = self.inside(Command::new(words[0]).args(&words[1..]));
        let server = Process::spawn(server.current_dir(folder), &self.dir.path().join("servers"));
        let table = format!("/proc/{}/net/tcp", self.inner.id());
        let row = format!(":{port:04X} 00000000:0000 0A");
        wait_for("a server at the site", || {
            std::fs::read_to_string(&table).unwrap().contains(&row)
        });
        server
    }

    /// A minion of the master, started here and accepted.
    pub fn minion(&self, master: &Master, id: &str) -> Minion {
        let mut minion = Minion::new(id, &master.address(), "");
        let mut command = self.inside(&minion.own_command());
        minion.spawn(&mut command);
        master.accept(id);
        minion
    }
}
