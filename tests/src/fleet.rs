//! Real masters and minions on loopback, each in a folder of its own.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use serde_json::Value;
use tempfile::TempDir;

use crate::process::{Finished, Process, Signal, capped, free_port, wait_for};

/// How long commands wait for a minion. A machine that runs tests can stall for many seconds.
const GENEROUS_TIMEOUT: &str = "timeout: 60\n";

/// The path of one of Skosh's programs, freshly built, or from the folder `SKOSH_TEST_PROGRAMS`.
pub fn program(name: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        if let Some(folder) = std::env::var_os("SKOSH_TEST_PROGRAMS") {
            return folder.into();
        }
        // Cargo builds a package's programs only for that package's own tests.
        let folder = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(["build", "--quiet", "--workspace", "--bins"])
            .current_dir(env!("CARGO_MANIFEST_DIR"));
        cargo.args(folder.ends_with("release").then_some("--release"));
        // What `cargo test` sets for this process would make build scripts run again.
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| text.starts_with(prefix)) {
                cargo.env_remove(name);
            }
        }
        assert!(cargo.status().unwrap().success(), "the programs did not build");
        folder
    });
    FOLDER.join(name)
}

/// Whose programs a test runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    Current,
    /// The release that the `compat` suite has built.
    Released,
}

impl Build {
    pub fn program(self, name: &str) -> PathBuf {
        match self {
            Self::Current => program(name),
            Self::Released => released("target/debug").join(name),
        }
    }
}

/// A path below the folder of the release that the `compat` suite has built.
pub fn released(relative: &str) -> PathBuf {
    let folder = std::env::var_os("SKOSH_TEST_RELEASE");
    Path::new(&folder.expect("this test needs a release: run `cargo xtask test compat`"))
        .join(relative)
}

/// A daemon's folder, which is both its settings' and its `root_dir`, and its process.
pub struct Daemon {
    /// Before `dir`, so that it ends before its folder goes.
    pub process: Option<Process>,
    /// Whose programs it starts, and whose commands it is given.
    pub build: Build,
    dir: TempDir,
    /// `master` or `minion`.
    role: &'static str,
    /// Its settings besides those that the test gave.
    base: String,
}

impl Daemon {
    fn new(role: &'static str, base: &str, settings: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let base = format!("root_dir: {}\n{base}", dir.path().display());
        let daemon = Self { process: None, build: Build::Current, dir, role, base };
        daemon.configure(settings);
        daemon
    }

    /// Replaces the test's settings. They are in a drop-in file, so they win over the kit's.
    pub fn configure(&self, settings: &str) {
        let drop_ins = self.path(&format!("{}.d", self.role));
        fs::create_dir_all(&drop_ins).unwrap();
        fs::write(self.path(self.role), &self.base).unwrap();
        fs::write(drop_ins.join("test.conf"), settings).unwrap();
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.dir().join(relative)
    }

    /// Writes a file below the folder, and any folders above it.
    pub fn write(&self, relative: &str, text: &str) {
        crate::salt::write_file(&self.path(relative), text);
    }

    pub fn state_dir(&self) -> PathBuf {
        self.path("var/lib/skosh").join(self.role)
    }

    pub fn log_file(&self) -> PathBuf {
        self.path("var/log/skosh").join(self.role)
    }

    /// One of the programs, pointed at this folder.
    pub fn command(&self, name: &str) -> Command {
        let mut command = Command::new(self.build.program(name));
        command.arg("-c").arg(self.dir());
        command
    }

    /// The daemon's own program.
    pub fn own_command(&self) -> Command {
        self.command(&format!("skosh-{}", self.role))
    }

    /// Runs the daemon's own program with a verb, such as `status`.
    pub fn verb(&self, words: &[&str]) -> Finished {
        Process::run(self.own_command().args(words))
    }

    pub fn log(&self) -> String {
        self.verb(&["log"]).stdout
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_for(&format!("`{text}` in the {}'s log", self.role), || self.log().contains(text));
    }

    /// Starts the daemon by `command`, which may wrap [`own_command`](Self::own_command).
    pub fn spawn(&mut self, command: &mut Command) {
        assert!(self.process.is_none(), "the {} is running already", self.role);
        self.process = Some(Process::spawn(command, &self.path("output")));
    }

    /// Starts the daemon under [caps on memory and time](capped).
    pub fn spawn_capped(&mut self) {
        self.spawn(&mut capped(&self.own_command()));
    }

    pub fn running(&mut self) -> &mut Process {
        self.process.as_mut().expect("the daemon has been started")
    }

    #[track_caller]
    pub fn stop(&mut self) {
        assert!(self.running().stop().success());
        self.process = None;
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn reload(&mut self) {
        self.running().signal(Signal::HUP);
    }
}

macro_rules! is_a_daemon {
    ($($kind:ty),*) => {$(
        impl std::ops::Deref for $kind {
            type Target = Daemon;

            fn deref(&self) -> &Daemon {
                &self.daemon
            }
        }

        impl std::ops::DerefMut for $kind {
            fn deref_mut(&mut self) -> &mut Daemon {
                &mut self.daemon
            }
        }
    )*};
}

is_a_daemon!(Master, Minion);

pub struct Master {
    daemon: Daemon,
    pub port: u16,
}

impl Master {
    /// Not started yet. It listens on 127.0.0.1 alone unless `settings` say otherwise.
    pub fn new(settings: &str) -> Self {
        let port = free_port();
        let base = format!("interface: 127.0.0.1\nret_port: {port}\n{GENEROUS_TIMEOUT}");
        Self { daemon: Daemon::new("master", &base, settings), port }
    }

    pub fn started(settings: &str) -> Self {
        let mut master = Self::new(settings);
        master.start();
        master
    }

    /// Returns once it takes commands.
    pub fn start(&mut self) {
        self.daemon.spawn(&mut self.own_command());
        self.wait_until_ready();
    }

    /// As [`start`](Self::start), under [caps on memory and time](capped).
    pub fn start_capped(&mut self) {
        self.spawn_capped();
        self.wait_until_ready();
    }

    pub fn wait_until_ready(&mut self) {
        wait_for("the master to start", || {
            assert!(self.running().is_running(), "the master ended");
            self.key(&["-L"]).status.success()
        });
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn skosh(&self, words: &[&str]) -> Finished {
        Process::run(self.command("skosh").args(words))
    }

    pub fn key(&self, words: &[&str]) -> Finished {
        Process::run(self.command("skosh-key").args(words))
    }

    pub fn runner(&self, words: &[&str]) -> Finished {
        Process::run(self.command("skosh-run").args(words))
    }

    /// Each minion's return, whatever the exit code.
    #[track_caller]
    pub fn job(&self, words: &[&str]) -> Value {
        json(&self.skosh(&[&["--out=json", "--static"], words].concat()))
    }

    /// Starts a job and returns its id.
    #[track_caller]
    pub fn start_job(&self, words: &[&str]) -> String {
        let done = self.skosh(&[&["--async"], words].concat());
        let jid = done.stdout.strip_prefix("Executed command with job ID: ");
        jid.unwrap_or_else(|| panic!("{done:?}")).trim().into()
    }

    /// Waits for one minion's outcome of a job.
    #[track_caller]
    pub fn outcome(&self, jid: &str, id: &str) -> Value {
        wait_for(&format!("{id}'s outcome of {jid}"), || {
            self.ask(&["jobs.lookup_jid", jid]).get(id).cloned()
        })
    }

    /// What a runner returns.
    #[track_caller]
    pub fn ask(&self, words: &[&str]) -> Value {
        json(&self.runner(&[&["--out=json"], words].concat()))
    }

    #[track_caller]
    pub fn keys(&self) -> Value {
        json(&self.key(&["--out=json"]))
    }

    /// Waits until exactly these ids have yet to learn its new key.
    #[track_caller]
    pub fn wait_for_stale(&self, ids: &[&str]) {
        wait_for(&format!("only {ids:?} to be stale"), || {
            json(&self.key(&["-l", "stale", "--out=json"]))["minions_stale"] == Value::from(ids)
        });
    }

    /// The fingerprint of its own key.
    #[track_caller]
    pub fn finger(&self) -> String {
        json(&self.key(&["-F", "--out=json"]))["local"]["master.pub"].as_str().unwrap().into()
    }

    /// Waits for a row of `manage.why` whose `field` is `wanted`, and returns it.
    #[track_caller]
    pub fn wait_for_row(&self, id: &str, field: &str, wanted: &str) -> Value {
        wait_for(&format!("the {field} of {id} to be {wanted}"), || {
            self.ask(&["manage.why", id])
                .as_array()?
                .iter()
                .find(|row| row[field] == wanted)
                .cloned()
        })
    }

    /// Waits until the minion is connected, and its grains have arrived.
    #[track_caller]
    pub fn wait_for_minion(&self, id: &str) {
        wait_for(&format!("{id} to be up"), || {
            let rows =
                self.ask(&["manage.why", &format!("L@{id} and G@kernel:*"), "tgt_type=compound"]);
            rows.as_array().is_some_and(|rows| rows.iter().any(|row| row["state"] == "up"))
        });
    }

    #[track_caller]
    pub fn accept(&self, id: &str) {
        self.wait_for_row(id, "state", "pending");
        assert!(self.key(&["-y", "-a", id]).status.success());
        self.wait_for_minion(id);
    }

    /// A minion of this master, started and accepted.
    #[track_caller]
    pub fn minion(&self, id: &str, settings: &str) -> Minion {
        let minion = Minion::started(id, &self.address(), settings);
        self.accept(id);
        minion
    }

    /// Gives another master this one's key, as masters of one fleet share it.
    pub fn share_key_with(&self, other: &Self) {
        fs::create_dir_all(other.state_dir()).unwrap();
        fs::copy(self.state_dir().join("master.key"), other.state_dir().join("master.key"))
            .unwrap();
    }
}

pub struct Minion {
    daemon: Daemon,
}

impl Minion {
    /// Not started yet. `master` is the setting's value, as YAML.
    pub fn new(id: &str, master: &str, settings: &str) -> Self {
        Self { daemon: Daemon::new("minion", &format!("id: {id}\nmaster: {master}\n"), settings) }
    }

    pub fn started(id: &str, master: &str, settings: &str) -> Self {
        let mut minion = Self::new(id, master, settings);
        minion.start();
        minion
    }

    pub fn start(&mut self) {
        self.daemon.spawn(&mut self.own_command());
    }

    /// Waits until `skosh-minion status` shows `text`, and returns all that it showed.
    #[track_caller]
    pub fn wait_for_status(&self, text: &str) -> Finished {
        wait_for(&format!("`{text}` in the minion's status"), || {
            Some(self.verb(&["status"])).filter(|status| status.stdout.contains(text))
        })
    }
}

#[track_caller]
pub fn json(done: &Finished) -> Value {
    serde_json::from_str(&done.stdout).unwrap_or_else(|error| panic!("{error} in {done:?}"))
}
