//! A real Salt on loopback: a master, its commands, and minions, all in one scratch folder.

use std::{
    env, fs,
    net::{Ipv4Addr, SocketAddr, TcpStream},
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::{Finished, Process, free_port, wait_for};

/// Names the folder of Salt's programs. `cargo xtask test` sets it.
const PROGRAMS: &str = "SKOSH_TEST_SALT";

/// An installed Salt.
#[derive(Clone)]
pub struct Salt {
    programs: PathBuf,
}

impl Salt {
    /// If there is none, says that the calling test is skipped, or fails it when `CI` is set.
    pub fn find() -> Option<Self> {
        let salt = env::var_os(PROGRAMS).map(|programs| Self { programs: programs.into() });
        if salt.is_none() {
            crate::process::skip("a real Salt: run `cargo xtask test salt`");
        }
        salt
    }

    /// Starts a master, and waits until it listens. `settings` is a map that adds to the kit's own.
    pub fn master(&self, settings: Value) -> SaltMaster {
        let root = tempfile::Builder::new().prefix("salt").tempdir().unwrap();
        let (ret_port, publish_port) = (free_port(), free_port());
        let own = json!({
            // Otherwise it looks up the host's name, and 3008 names its key files after that.
            "id": "master",
            "interface": "127.0.0.1",
            "ret_port": ret_port,
            "publish_port": publish_port,
            // The fewest that Salt takes without complaint, in the forms of before and since 3008.
            "worker_threads": 3,
            "worker_pools": {"default": {"worker_count": 3, "commands": ["*"]}},
            "file_roots": {"base": [root.path().join("states")]},
            "pillar_roots": {"base": [root.path().join("pillar")]},
            // A job that is answered ends its command at once, so this only allows for a busy machine.
            "timeout": 60,
        });
        write_settings(root.path(), "master", [own, settings]);
        let mut master =
            SaltMaster { process: None, salt: self.clone(), ret_port, publish_port, root };
        master.start();
        master
    }

    /// What `salt-call --local` returns, with `root` as its `root_dir`.
    #[track_caller]
    pub fn call_local(&self, root: &Path, settings: Value, arguments: &[&str]) -> Value {
        write_settings(root, "minion", [json!({"master": "127.0.0.1"}), settings]);
        let mut command = self.command("salt-call", root);
        command.args(["--local", "--out=json", "--log-level=quiet"]).args(arguments);
        printed(&Process::run(&mut command))["local"].take()
    }

    /// Runs a script in Salt's own Python, with `root` as its folder.
    #[track_caller]
    pub fn python(&self, root: &Path, script: &str) {
        let mut python = Command::new(self.programs.join("python"));
        let done = Process::run(python.args(["-c", script]).env("HOME", root).current_dir(root));
        assert!(done.status.success(), "{done:#?}");
    }

    fn command(&self, program: &str, root: &Path) -> Command {
        let mut command = Command::new(self.programs.join(program));
        // The home folder may hold a `.saltrc`.
        command.arg("--config-dir").arg(root.join("etc")).env("HOME", root).current_dir(root);
        command
    }
}

/// Writes `root/etc/file` as JSON, which is YAML too. Later layers win.
fn write_settings(root: &Path, file: &str, layers: [Value; 2]) {
    let user = Process::run(Command::new("id").arg("-un")).stdout;
    let mut settings = json!({
        "root_dir": root,
        "user": user.trim(),
        "log_level": "info",
        // Each of these would ask the network.
        "enable_fqdns_grains": false,
        "metadata_server_grains": false,
    });
    for (name, value) in layers.iter().flat_map(|layer| layer.as_object().expect("a map")) {
        settings[name] = value.clone();
    }
    write_file(&root.join("etc").join(file), &settings.to_string());
}

pub(crate) fn write_file(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// The JSON that a command printed. `salt` prints a map for each minion, and these are joined:
/// `--static` would do that, but as a batch run, with a ping first.
#[track_caller]
pub fn printed(done: &Finished) -> Value {
    let documents = serde_json::Deserializer::from_str(&done.stdout).into_iter();
    let documents: Vec<Value> = documents.collect::<Result<_, _>>().unwrap_or_default();
    let joined = documents.into_iter().reduce(|mut all, next| {
        all.as_object_mut().expect("a map").extend(next.as_object().expect("a map").clone());
        all
    });
    joined.unwrap_or_else(|| panic!("the command printed no JSON: {done:#?}"))
}

/// A `salt-master`. Dropping it ends all its processes and removes its files.
pub struct SaltMaster {
    // Before `root`, so that it ends before its folder goes.
    process: Option<Process>,
    salt: Salt,
    ret_port: u16,
    publish_port: u16,
    root: TempDir,
}

impl SaltMaster {
    /// The request port, which is the one that minions are given.
    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.ret_port).into()
    }

    pub fn publish_port(&self) -> u16 {
        self.publish_port
    }

    /// Its `root_dir`.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// Writes a file below the root. Its file roots are `states/` and `pillar/`.
    pub fn write(&self, path: &str, text: &str) {
        write_file(&self.root().join(path), text);
    }

    fn listening_ports(&self) -> usize {
        let listens = |port| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok();
        usize::from(listens(self.ret_port)) + usize::from(listens(self.publish_port))
    }

    /// Starts it again after [`Self::stop`], with the same ports and keys.
    pub fn start(&mut self) {
        assert!(self.process.is_none(), "the Salt master is running");
        let mut command = self.salt.command("salt-master", self.root());
        let mut process = Process::spawn(&mut command, &self.root().join("master.out"));
        wait_for("the Salt master's ports", || {
            assert!(process.is_running(), "the Salt master ended");
            self.listening_ports() == 2
        });
        self.process = Some(process);
    }

    /// Kills it, with no chance to say goodbye.
    pub fn stop(&mut self) {
        self.process = None;
        wait_for("the Salt master's ports to close", || self.listening_ports() == 0);
    }

    /// This changes the cluster key.
    pub fn restart(&mut self) {
        self.stop();
        self.start();
    }

    /// `salt`, `salt-key` or `salt-run`, aimed at this master.
    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = self.salt.command(program, self.root());
        // `salt-key` has no such flag, and logs nothing.
        if program != "salt-key" {
            command.arg("--log-level=error");
        }
        command.args(arguments);
        command
    }

    pub fn run(&self, program: &str, arguments: &[&str]) -> Finished {
        Process::run(&mut self.command(program, arguments))
    }

    /// What the command prints as JSON, whatever its exit code. See [`printed`].
    #[track_caller]
    pub fn json(&self, program: &str, arguments: &[&str]) -> Value {
        printed(&self.run(program, &[&["--out=json"], arguments].concat()))
    }

    /// Runs `script` in Salt's own Python, where `client` is a `LocalClient` of this master, and
    /// returns what it leaves in `result`. Many calls cost one start of Python this way.
    #[track_caller]
    pub fn python(&self, script: &str) -> Value {
        let script = format!(
            "import json, salt.client\nclient = salt.client.LocalClient('etc/master')\n{script}\n\
             open('result.json', 'w').write(json.dumps(result))"
        );
        self.salt.python(self.root(), &script);
        serde_json::from_slice(&fs::read(self.root().join("result.json")).unwrap()).unwrap()
    }

    /// Changes keys with `salt-key`, as in `change_keys("--accept", "till-*")`.
    #[track_caller]
    pub fn change_keys(&self, flag: &str, glob: &str) {
        let done = self.run("salt-key", &["--yes", flag, glob]);
        assert!(done.status.success(), "{done:#?}");
    }

    /// Starts a real `salt-minion` of this master, accepts it, and waits until it answers.
    pub fn minion(&self, id: &str, settings: Value) -> Process {
        self.minion_by(id, settings, |command| command)
    }

    /// Only starts it.
    pub fn start_minion(&self, id: &str, settings: Value) -> Process {
        self.spawn_minion(id, settings, |command| command)
    }

    fn spawn_minion(
        &self,
        id: &str,
        settings: Value,
        wrap: impl FnOnce(Command) -> Command,
    ) -> Process {
        let root = self.root().join("minions").join(id);
        let own = json!({
            "id": id,
            "master": "127.0.0.1",
            "master_port": self.ret_port,
            "acceptance_wait_time": 1,
        });
        write_settings(&root, "minion", [own, settings]);
        let mut command = wrap(self.salt.command("salt-minion", &root));
        Process::spawn(&mut command, &root.join("minion.out"))
    }

    /// As [`minion`](Self::minion), by whatever command `wrap` makes of the usual one.
    pub fn minion_by(
        &self,
        id: &str,
        settings: Value,
        wrap: impl FnOnce(Command) -> Command,
    ) -> Process {
        let process = self.spawn_minion(id, settings, wrap);
        let keys = self.root().join("etc/salt/pki/master");
        let is_in = |list: &str| keys.join(list).join(id).exists();
        wait_for("the Salt minion's key", || is_in("minions_pre") || is_in("minions"));
        if !is_in("minions") {
            self.change_keys("--accept", id);
        }
        let ping = ["--timeout=2", id, "test.ping"];
        wait_for("the Salt minion's answer", || self.run("salt", &ping).status.success());
        process
    }
}
