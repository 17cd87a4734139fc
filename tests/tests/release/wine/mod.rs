mod modules;
mod msi;
mod system;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use skosh_tests::{
    fleet::Master,
    process::{Finished, Process, wait_for},
    release::*,
    remote::Forward,
    terminal::Terminal,
    web::WebServer,
};
use tempfile::TempDir;

use crate::{Unpacked, given, ok};

const INSTALLED: &str = "Program Files/Skosh/skosh-minion.exe";

/// A Windows 7 of its own, which ends when this is dropped.
pub struct Wine {
    prefix: TempDir,
    loader: PathBuf,
    server: PathBuf,
    arch: &'static str,
    target: &'static str,
}

impl Wine {
    pub fn of_64_bits() -> Self {
        Self::boot("wine".into(), "wineserver".into(), "win64", "x86_64-win7-windows-gnu")
    }

    pub fn of_32_bits() -> Self {
        let dir = given("SKOSH_TEST_WINE32");
        Self::boot(dir.join("wine"), dir.join("wineserver32"), "win32", "i686-win7-windows-gnu")
    }

    fn boot(loader: PathBuf, server: PathBuf, arch: &'static str, target: &'static str) -> Self {
        let wine = Self { prefix: tempfile::tempdir().unwrap(), loader, server, arch, target };
        // Or services would end soon after the last program in the foreground.
        assert!(wine.command(&wine.server).arg("-p900").status().unwrap().success());
        // The first program makes the system. Not through the kit, which would end the system's
        // programs along with it, and not `wineboot -i`, which would start a second service manager.
        let path = wine.prefix.path().join("boot.log");
        let (log, mut first) = (fs::File::create(&path).unwrap(), wine.command(&wine.loader));
        first.args(["winecfg", "-v", "win7"]).stdout(log.try_clone().unwrap()).stderr(log);
        assert!(first.status().unwrap().success(), "{:?}", fs::read_to_string(path));
        wine
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env("WINEPREFIX", self.prefix.path()).env("WINEARCH", self.arch);
        command.env("WINEDEBUG", "-all").env("LC_ALL", "C.UTF-8").env_remove("DISPLAY");
        // These would offer to download something, or write to the user's menus.
        command.env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe=");
        if self.server.is_absolute() {
            command.env("WINESERVER", &self.server);
        }
        command
    }

    fn run(&self, program: impl AsRef<Path>, words: &[&str]) -> Finished {
        Process::run(self.command(&self.loader).arg(program.as_ref()).args(words))
    }

    fn path(&self, on_drive_c: &str) -> PathBuf {
        self.prefix.path().join("drive_c").join(on_drive_c)
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        // This reaches the programs of this prefix alone.
        let _ = self.command(&self.server).arg("-k").status();
    }
}

/// The release, installed as a service and accepted.
pub struct Installed {
    wine: Wine,
    unpacked: Unpacked,
    master: Master,
}

impl Installed {
    pub fn new(wine: Wine) -> Self {
        let (unpacked, master) = (Unpacked::new("minion", wine.target), Master::started(""));
        let it = Self { wine, unpacked, master };
        ok(it.service(&["install", "--master", &it.master.address(), "--id", "till"]));
        it.master.accept("till");
        it
    }

    fn service(&self, words: &[&str]) -> Finished {
        self.wine.run(self.unpacked.dir.join("skosh-minion.exe"), &[&["service"], words].concat())
    }

    fn job(&self, words: &[&str]) -> Value {
        self.master.job(&[&["till"], words].concat())["till"].take()
    }

    pub fn run_commands(&self) {
        assert_eq!(self.job(&["test.ping"]), true);
        assert_eq!(self.job(&["grains.get", "os"]), "Windows");
        assert_eq!(self.job(&["grains.get", "osrelease"]), "7");
        assert_eq!(self.job(&["cmd.run", "echo Datenträger é"]), "Datenträger é");
        fs::create_dir(self.wine.path("My Tools")).unwrap();
        fs::write(self.wine.path("My Tools/say it.bat"), "@echo [%~1] [%~2]\r\n").unwrap();
        let quoted = r#"cmd="C:\My Tools\say it.bat" "a b" "c d""#;
        assert_eq!(self.job(&["cmd.run", quoted]), "[a b] [c d]");
    }

    fn open_sessions(&self) {
        let followed = self.master.skosh(&["--follow", "till", "cmd.run", "echo é& echo two"]);
        assert_eq!(followed.stdout, "till: é\ntill: two\n");
        let terminal = Terminal::open();
        let mut shell =
            terminal.interact(self.master.command("skosh-remote").args(["shell", "till"]));
        // Wine's cmd.exe takes only the first of the lines that come together. The caret tells its
        // answer from the terminal's echo.
        terminal.press("echo [Daten^träger]\n");
        terminal.wait_for("[Datenträger]");
        assert!(terminal.is_cooked());
        terminal.press("exit 3\n");
        assert_eq!(shell.wait().code(), Some(3));

        let web = WebServer::start(&[("/", "page")]);
        let forward = Forward::open(&self.master, "till", web.address.port());
        let url = format!("http://127.0.0.1:{}/", forward.port);
        assert_eq!(self.job(&["cp.get_url", &url, "dest=None"]), "page");
    }

    fn restart_with(&self, settings: &str) {
        ok(self.service(&["stop"]));
        self.master.wait_for_row("till", "cause", "stopped cleanly");
        fs::create_dir_all(self.wine.path("ProgramData/skosh/minion.d")).unwrap();
        fs::write(self.wine.path("ProgramData/skosh/minion.d/test.conf"), settings).unwrap();
        ok(self.service(&["start"]));
        self.master.wait_for_minion("till");
    }

    fn take_updates(&self) {
        let (master, own) = (&self.master, fs::read(self.wine.path(INSTALLED)).unwrap());
        assert_eq!(self.job(&["agent.restart"])["comment"], "Restarted.");
        publish(master, &impostor("MZ", &own));
        assert_undone(master, "till", &update(master, "till", &[]), "it could not start");

        self.restart_with("trial_timeout: 3\r\n");
        publish(master, &unable_to_connect(&restamp(&own, '9')));
        assert_undone(master, "till", &update(master, "till", &[]), "no master accepted it");

        self.restart_with("");
        publish(master, &restamp(&own, '9'));
        assert_eq!(update(master, "till", &[])["new"], version('9'));
        self.restart_with("");
        assert_eq!(self.job(&["test.version"]), version('9'));
        assert!(fs::read(self.wine.path(INSTALLED)).unwrap() == own);
    }

    fn refuse_an_open_folder(&self) {
        ok(self.service(&["stop"]));
        let dir = self.wine.path("ProgramData/skosh");
        let mode = || fs::metadata(&dir).unwrap().permissions().mode();
        // Wine keeps a folder's rights as its mode, with Administrators as the group.
        assert_eq!(mode() & 0o007, 0);
        fs::set_permissions(&dir, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(self.service(&["start"]).stderr.contains("can be written by others"));
        // The service itself refuses too, when Windows starts it.
        self.wine.run("sc", &["start", "skosh-minion"]);
        wait_for("the refusal", || self.service(&["status"]).stdout.contains("stopped"));

        ok(self.service(&["install"]));
        assert_eq!(mode() & 0o007, 0);
        self.master.wait_for_minion("till");
        assert_eq!(self.job(&["test.version"]), env!("CARGO_PKG_VERSION"));
    }
}

/// One test, since making a Windows takes longer than all that is done in it.
#[test]
fn the_service_installs_answers_updates_and_uninstalls() {
    let it = Installed::new(Wine::of_64_bits());
    assert_eq!(ok(it.service(&["status"])).trim(), "running");
    let key = r"HKLM\System\CurrentControlSet\Services\skosh-minion";
    assert_eq!(it.job(&["reg.read_value", "HKLM", &key[5..], "Start"])["vdata"], 2);
    assert!(it.service(&["install"]).stderr.contains("stop it first"));
    it.run_commands();
    it.open_sessions();
    it.build_the_probe();
    let frozen = it.freeze_a_minion();
    it.keep_the_connection_from_commands();
    it.hand_lines_to_powershell();
    it.meet_files_in_use();
    it.apply_states();
    it.set_up_the_machine();
    it.manage_packages();
    it.run_installers();
    it.gather_grains();
    it.edit_files();
    it.set_rights();
    it.set_variables();
    it.manage_accounts();
    it.report_on_the_machine();
    it.restart_by_its_name_in_any_case();
    it.take_updates();
    it.refuse_an_open_folder();
    it.see_it_restarted(frozen);

    let key = it.wine.path("ProgramData/skosh/var/lib/skosh/minion/key");
    ok(it.service(&["uninstall"]));
    it.master.wait_for_row("till", "cause", "stopped cleanly");
    assert_eq!(it.service(&["status"]).stdout.trim(), "not installed");
    assert!(key.exists());
    ok(it.service(&["uninstall", "--purge"]));
    assert!(!key.exists());
}
