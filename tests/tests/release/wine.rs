use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};
use skosh_tests::{
    fleet::Master,
    process::{Finished, Process, wait_for},
    release::*,
};
use tempfile::TempDir;

use crate::{Unpacked, given, ok};

const INSTALLED: &str = "Program Files/Skosh/skosh-minion.exe";

const DEFINITIONS: &str = r"
till:
{% for version in ['1.9', '1.10'] %}
  '{{ version }}':
    full_name: Till ({{ 64 if salt['environ.get']('SystemRoot') else 32 }}-bit)
    installer: salt://till/setup.exe
    install_flags: {{ version }} /S
    cache_dir: true
    uninstaller: '%SystemRoot%/remove till.exe'
    uninstall_flags: /remove
{% endfor %}
failing: {'1': {full_name: Failing, installer: 'salt://till/setup.exe', install_flags: /fail}}
tampered: {'1': {full_name: Tampered, installer: 'salt://till/setup.exe', source_hash: md5={{ 'a' * 32 }} }}
packed: {'1': {full_name: Packed, installer: 'C:/a.msi', msiexec: 'C:\windows\remove till.exe'}}
";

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

    /// A dry run, a run and a second run of a tree that has a state on each line.
    fn settle(&self, tree: &str) {
        self.master.write("srv/salt/till.sls", tree);
        for (test, result, changes) in [
            ("test=True", Value::Null, None),
            ("test=False", true.into(), Some(true)),
            ("test=False", true.into(), Some(false)),
        ] {
            let returned = self.job(&["state.apply", "till", test]);
            let states = returned.as_object().unwrap_or_else(|| panic!("{returned}"));
            assert_eq!(states.len(), tree.trim().lines().count(), "{returned}");
            for state in states.values() {
                let changed = state["changes"].as_object().is_some_and(|it| !it.is_empty());
                assert_eq!(state["result"], result, "{test}: {state}");
                assert!(changes.is_none_or(|changes| changes == changed), "{test}: {state}");
            }
        }
    }

    fn apply_states(&self) {
        let settle = |tree| self.settle(tree);
        let is_spooling = || ok(self.wine.run("net", &["start"])).contains("Spooler");
        let lane = || self.wine.run("reg", &["query", r"HKLM\Software\Till", "/v", "Lane"]).stdout;

        settle(
            r"
Spooler: service.running
HKLM\Software\Till: {reg.present: [vname: Lane, vdata: 7, vtype: REG_DWORD]}
C:\Till\till.ini: {file.managed: [contents: lane=7, makedirs: true]}
C:\till.lnk: {file.shortcut: [target: 'C:\Till\till.ini']}",
        );
        assert!(is_spooling() && lane().contains("0x7") && self.wine.path("till.lnk").exists());
        assert_eq!(fs::read_to_string(self.wine.path("Till/till.ini")).unwrap().trim(), "lane=7");

        settle(
            r"
Spooler: service.dead
HKLM\Software\Till: {reg.absent: [vname: Lane]}
C:\Till: file.absent
C:\till.lnk: file.absent",
        );
        assert!(!is_spooling() && !lane().contains("0x7") && !self.wine.path("Till").exists());
    }

    /// Installs, upgrades and removes a package by its name in winrepo.
    fn manage_packages(&self) {
        self.master.write("srv/salt/win/repo-ng/till.sls", DEFINITIONS);
        self.master.write("srv/salt/till/data/prices.txt", "1");
        let mut compile = Command::new("x86_64-w64-mingw32-gcc");
        compile.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/release/installer.c"));
        ok(Process::run(compile.arg("-o").arg(self.master.path("srv/salt/till/setup.exe"))));
        let single = |words: &[&str]| {
            let returned = self.job(&[&["state.single"], words].concat());
            returned.as_object().and_then(|it| it.values().next()).unwrap_or(&returned).clone()
        };
        let changes = |words: &[&str]| {
            let result = single(words);
            assert_eq!(result["result"], true, "{result}");
            result["changes"].clone()
        };
        let moved = |old, new| json!({"till": {"old": old, "new": new}});
        let log = || fs::read_to_string(self.wine.path("installer.log")).unwrap_or_default();

        assert_eq!(self.job(&["pkg.refresh_db"]), json!({"total": 1, "success": 1, "failed": 0}));
        assert_eq!(self.job(&["pkg.list_available", "till"]), json!(["1.9", "1.10"]));
        assert_eq!(single(&["pkg.installed", "till", "test=True"])["changes"], moved("", "1.10"));
        assert_eq!(log(), "");
        assert_eq!(changes(&["pkg.installed", "till", "version='1.9'"]), moved("", "1.9"));
        assert_eq!(changes(&["pkg.installed", "till"]), json!({}));
        assert_eq!(self.job(&["pkg.list_pkgs"])["till"], "1.9");
        assert_eq!(self.job(&["pkg.list_upgrades"]), json!({"till": "1.10"}));
        assert_eq!(
            changes(&["pkg.latest", "till", "extra_install_flags=/x"]),
            moved("1.9", "1.10")
        );
        assert!(log().trim_end().ends_with(r#"setup.exe" 1.10 /S /x"#), "{}", log());
        for (name, reason) in [
            ("failing", "code 7"),
            ("tampered", "checksum"),
            ("unknown", "Unable to locate package unknown"),
            ("packed", "code 8"),
        ] {
            let result = single(&["pkg.installed", name]);
            assert!(result["result"] == false && result.to_string().contains(reason), "{result}");
        }
        assert!(log().trim_end().ends_with(r#"/I "C:\a.msi" ALLUSERS=1"#), "{}", log());
        assert_eq!(changes(&["pkg.removed", "till"]), moved("1.10", ""));
        assert_eq!(self.job(&["pkg.install", "till"]), moved("", "1.10"));
        assert_eq!(self.job(&["pkg.remove", "till"]), moved("1.10", ""));
    }

    fn set_up_the_machine(&self) {
        let pem = include_str!("../../../agent/master/samples/loopback.pem");
        self.master.write("srv/salt/shop.pem", &format!("\u{feff}{}", pem.replace('\n', "\r\n")));
        let serials = || self.job(&["certutil.get_stored_cert_serials", "CA"]);
        let before = self.job(&["win_path.get_path"]);
        self.settle(
            r"
C:/Till/bin/: {win_path.exists: [index: 0]}
C:\Last: {win_path.exists: [index: -1]}
salt://shop.pem: {certutil.add_store: [store: CA]}
till-7: system.computer_name",
        );
        let path = self.job(&["cmd.run", "echo %PATH%"]).to_string();
        assert!(
            path.starts_with(r#""C:\\Till\\bin;"#) && path.ends_with(r#";C:\\Last""#),
            "{path}"
        );
        assert_eq!(serials(), json!(["01"]));
        assert_eq!(self.job(&["system.get_pending_computer_name"]), "till-7");
        assert_eq!(self.job(&["system.get_pending_reboot"]), true);

        self.settle(
            r"
c:\till\BIN: win_path.absent
C:\Last: win_path.absent
salt://shop.pem: {certutil.del_store: [store: CA]}",
        );
        assert_eq!((self.job(&["win_path.get_path"]), serials()), (before, json!([])));
        for (words, cause) in [
            (["win_path.add", r"C:\a;C:\b"], "cannot be a folder"),
            (["certutil.get_cert_serial", "salt://till.sls"], "Invalid certificate file"),
            (["certutil.get_stored_cert_serials", "Nowhere"], "Cannot open the store"),
        ] {
            let said = self.master.skosh(&[&["till"], &words[..]].concat()).stdout;
            assert!(said.contains(cause), "{said}");
        }
    }

    fn gather_grains(&self) {
        fs::create_dir(self.wine.path("ProgramData/skosh/grains.d")).unwrap();
        let program = self.wine.path("ProgramData/skosh/grains.d/lane.cmd");
        fs::write(program, "@echo {\"lane\": 7}\r\n").unwrap();
        self.job(&["saltutil.refresh_grains"]);
        let grains = self.job(&["grains.items"]);
        assert_eq!((&grains["lane"], &grains["skosh_errors"]), (&json!(7), &Value::Null));
        assert_eq!(grains["locale_info"]["defaultlanguage"], "English_United States");
        assert_eq!(grains["windowsdomaintype"], "Workgroup");
        assert!(grains["timezone"].is_string() && grains["disks"].is_array(), "{grains}");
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
    it.apply_states();
    it.manage_packages();
    it.gather_grains();
    it.set_up_the_machine();
    it.take_updates();
    it.refuse_an_open_folder();

    let key = it.wine.path("ProgramData/skosh/var/lib/skosh/minion/key");
    ok(it.service(&["uninstall"]));
    it.master.wait_for_row("till", "cause", "stopped cleanly");
    assert_eq!(it.service(&["status"]).stdout.trim(), "not installed");
    assert!(key.exists());
    ok(it.service(&["uninstall", "--purge"]));
    assert!(!key.exists());
}
