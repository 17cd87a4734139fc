//! A machine for states to change: namespaces in which all that they touch is a scratch folder's.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Command,
};

use skosh_tests::process::Process;
use tempfile::TempDir;

/// The trees keep their own files in `/media`. With nothing in `/run` there is no systemd, and with
/// nothing in `/etc/apt` no source of packages but the test's.
const PRIVATE: &str = "etc media run var/cache var/lib/apt var/lib/dpkg var/log var/spool";

/// Beside all of `/media`, what must come out the same.
const COMPARED: &str =
    "etc/passwd etc/group etc/rc2.d etc/apt/sources.list.d var/spool/cron/crontabs";

pub(crate) struct Machine(TempDir);

impl Machine {
    pub(crate) fn new() -> Self {
        let machine = Self(tempfile::tempdir().unwrap());
        let script = format!(
            "mkdir -p {PRIVATE} var/cache/apt/archives/partial var/lib/apt/lists/partial var/log/apt
             mkdir -p var/lib/dpkg/info var/lib/dpkg/updates var/spool/cron/crontabs
             tar -C /etc -c --exclude=./apt --exclude=./ssh --exclude=./ssl --exclude='./*shadow*' . | tar -C etc -xp
             mkdir -p etc/apt/apt.conf.d etc/apt/preferences.d etc/apt/sources.list.d
             pwconv --root \"$PWD\" && grpconv --root \"$PWD\"
             touch var/lib/dpkg/status etc/apt/sources.list"
        );
        shell(machine.0.path(), &script);
        machine
    }

    pub(crate) fn path(&self, absolute: &str) -> PathBuf {
        self.0.path().join(absolute.trim_start_matches('/'))
    }

    /// The same command, run on this machine. Its IPC limits, which are sysctls, are its own too.
    pub(crate) fn enter(&self, inner: &Command) -> Command {
        let script =
            format!(r#"for d in {PRIVATE}; do mount -n --bind "$0/$d" "/$d"; done; exec "$@""#);
        let mut command = Command::new("unshare");
        command.args(["--mount", "--ipc", "sh", "-ec", &script]).arg(self.0.path());
        command.arg(inner.get_program()).args(inner.get_args()).current_dir("/");
        command.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    }

    /// Each file's mode, owner and contents, and the state of each package.
    pub(crate) fn snapshot(&self) -> BTreeMap<String, String> {
        let mut paths: Vec<_> = COMPARED.split(' ').chain(["media"]).map(PathBuf::from).collect();
        let mut found = BTreeMap::new();
        while let Some(name) = paths.pop() {
            let path = self.0.path().join(&name);
            let about = path.symlink_metadata().unwrap();
            let contents = if about.is_dir() {
                paths.extend(
                    fs::read_dir(&path).unwrap().map(|it| name.join(it.unwrap().file_name())),
                );
                String::new()
            } else if about.is_symlink() {
                fs::read_link(&path).unwrap().display().to_string()
            } else if name.starts_with("var/spool") {
                // `crontab` heads the file with a temporary name and the time.
                fs::read_to_string(&path).unwrap().lines().skip(3).collect::<Vec<_>>().join("\n")
            } else {
                String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned()
            };
            let described =
                format!("{:o} {}:{} {contents:?}", about.mode(), about.uid(), about.gid());
            found.insert(name.display().to_string(), described);
        }
        found.insert(
            "packages".into(),
            fs::read_to_string(self.path("var/lib/dpkg/status")).unwrap(),
        );
        found
    }
}

#[track_caller]
pub(crate) fn shell(folder: &Path, script: &str) {
    let done = Process::run(Command::new("sh").args(["-ec", script]).current_dir(folder));
    assert!(done.status.success(), "{done:#?}");
}
