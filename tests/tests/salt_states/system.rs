//! The states of packages, accounts and services on one private machine, with no Salt.

use std::{fs, process::Command};

use serde_json::{Value, json};
use skosh_tests::{
    fleet::{Master, Minion},
    process::{Process, wait_for},
};

use crate::{
    can_make_machines,
    machine::{Machine, shell},
};

/// Builds packages in `/media/repo`. Only `library` and `held` are in its index. The installation
/// of `slow` lasts until `/media/go` exists.
const PACKAGES: &str = r#"
    mkdir repo && cd repo
    build() {
        mkdir -p $1-$2/DEBIAN
        printf "Package: $1\nVersion: $2\nArchitecture: all\nMaintainer: none\nDescription: none\n$3" \
            > $1-$2/DEBIAN/control
        dpkg-deb -Znone --build $1-$2
    }
    build library 1; build held 1:1; build held 1:2
    dpkg-scanpackages --multiversion . > Packages
    echo 'deb [trusted=yes] file:/media/repo ./' > ../../etc/apt/sources.list
    build till 1; build till 2 'Depends: library\n'
    mkdir -p slow-1/DEBIAN
    printf '#!/bin/sh\ntouch /media/began\nuntil [ -e /media/go ]; do sleep 0.1; done\n' > slow-1/DEBIAN/preinst
    chmod 755 slow-1/DEBIAN/preinst; build slow 1
"#;

/// A package's file holds only its version.
const OPKG: &str = r#"#!/bin/sh
read version < /media/installed
case "$1 $2" in
    'list-installed ') echo "till - $version" ;;
    'install --force-downgrade') read version < "$3"; echo $version > /media/installed; echo >> /media/installs ;;
    *) exit 1 ;;
esac
"#;

struct Till {
    minion: Minion,
    master: Master,
    machine: Machine,
}

impl Till {
    /// `script` prepares `/media`, which is also `salt://`. The minion gets `path` if it is given.
    fn start(script: &str, path: Option<&str>) -> Option<Self> {
        let machine = can_make_machines().then(Machine::new)?;
        let media = machine.path("media");
        shell(&media, script);
        let master = Master::started(&format!("file_roots: {{base: ['{}']}}", media.display()));
        let mut minion = Minion::new("till", &master.address(), "");
        let (own, mut command) = (minion.own_command(), Command::new("env"));
        command.args(path.map(|path| format!("PATH={path}")));
        command.arg(own.get_program()).args(own.get_args());
        minion.spawn(&mut machine.enter(&command));
        master.accept("till");
        Some(Self { minion, master, machine })
    }

    fn begin(&self, state: &str, more: &[&str]) -> String {
        fs::write(self.machine.path("media/it.sls"), format!("it: {{{state}}}")).unwrap();
        self.master.start_job(&[&["till", "state.apply", "it"], more].concat())
    }

    fn result(&self, jid: &str) -> Value {
        self.master.outcome(jid, "till").as_object().unwrap().values().next().unwrap().clone()
    }

    /// Applies a state, written as the inside of a YAML map, which must succeed.
    #[track_caller]
    fn changes(&self, state: &str) -> Value {
        let mut result = self.result(&self.begin(state, &[]));
        assert_eq!(result["result"], true, "{result:#}");
        result["changes"].take()
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.machine.path(path)).unwrap()
    }

    fn line(&self, path: &str, start: &str) -> String {
        self.read(path).lines().find(|line| line.starts_with(start)).unwrap().into()
    }
}

fn from_file(file: &str) -> String {
    format!("pkg.installed: [sources: [till: 'salt://{file}']]")
}

#[test]
fn a_package_follows_its_file_up_and_down_with_what_it_depends_on() {
    let Some(till) = Till::start(PACKAGES, None) else { return };
    let [first, second] = ["repo/till-1.deb", "repo/till-2.deb"].map(from_file);
    till.changes(&first);
    assert_eq!(till.result(&till.begin(&second, &["test=True"]))["result"], Value::Null);
    let upgrade = json!({"library": {"old": "", "new": "1"}, "till": {"old": "1", "new": "2"}});
    assert_eq!(till.changes(&second), upgrade);
    assert_eq!(till.changes(&second), json!({}));
    assert_eq!(till.changes(&first), json!({"till": {"old": "2", "new": "1"}}));
}

#[test]
fn a_range_picks_its_version_and_a_hold_outlasts_an_upgrade() {
    let Some(till) = Till::start(PACKAGES, None) else { return };
    let held = till.changes("pkg.installed: [name: held, version: '<1:2', hold: true]");
    assert_eq!(held["held"]["new"], "1:1");
    assert_eq!(till.changes("pkg.installed: [name: 'held:all', version: '1']"), json!({}));
    assert_eq!(till.changes("pkg.latest: [name: held]")["held"]["new"], "1:2");
    assert_eq!(till.line("var/lib/dpkg/status", "Status"), "Status: hold ok installed");
}

#[test]
fn a_package_waits_for_another_dpkg() {
    let Some(till) = Till::start(PACKAGES, None) else { return };
    let mut other = till.machine.enter(Command::new("dpkg").args(["-i", "/media/repo/slow-1.deb"]));
    let _other = Process::spawn(&mut other, &till.machine.path("media/output"));
    wait_for("the other dpkg to begin", || till.machine.path("media/began").exists());
    let jid = till.begin("pkg.installed: [name: library]", &[]);
    till.minion.wait_for_log("waiting for the package manager's lock");
    fs::write(till.machine.path("media/go"), "").unwrap();
    let result = till.result(&jid);
    assert_eq!(
        (&result["result"], &result["changes"]["library"]["new"]),
        (&json!(true), &json!("1"))
    );
}

#[test]
fn a_file_whose_version_cannot_be_read_is_installed_once_each_time_it_changes() {
    let script = format!(
        "mkdir bin; cat > bin/opkg <<'END'\n{OPKG}END\nchmod 755 bin/opkg
         echo 1 > installed; echo 2 > two.ipk; echo 3 > three.ipk"
    );
    let Some(till) = Till::start(&script, Some("/media/bin")) else { return };
    assert_eq!(till.changes(&from_file("two.ipk")), json!({"till": {"old": "1", "new": "2"}}));
    assert_eq!(till.changes(&from_file("two.ipk")), json!({}));
    assert_eq!(till.changes(&from_file("three.ipk"))["till"]["new"], "3");
    assert_eq!(till.read("media/installs").lines().count(), 2);
}

#[test]
fn a_repository_is_found_in_any_list_and_gets_its_key() {
    let script = r"
        printf '# note\n#deb  file:/r one main\n' > ../etc/apt/sources.list.d/a.list
        printf 'Types: deb\nURIs: file:/r\nSuites: two\nComponents: main\n' > ../etc/apt/sources.list.d/b.sources
        printf -- '-----BEGIN PGP PUBLIC KEY BLOCK-----\nVersion: 1\n\nYWJj\nZGU=\n=abcd\n-----END' > key";
    let Some(till) = Till::start(script, None) else { return };
    let line = "deb [signed-by=/media/key.gpg] file:/r one main";
    let state = format!("pkgrepo.managed: [name: '{line}', key_url: 'salt://key', refresh: false]");
    assert_eq!(till.changes(&state)["disabled"], json!({"old": true, "new": false}));
    assert_eq!(till.changes(&state), json!({}));
    assert_eq!(till.changes("pkgrepo.managed: [name: 'deb file:/r two main']"), json!({}));
    let files = ["etc/apt/sources.list", "etc/apt/sources.list.d/a.list", "media/key.gpg"];
    assert_eq!(files.map(|path| till.read(path)), ["", &format!("# note\n{line}\n"), "abcde"]);
}

#[test]
fn an_account_gets_its_missing_home_its_ageing_and_its_members_in_order() {
    let Some(till) = Till::start("", None) else { return };
    till.changes("user.present: [name: ann, home: /media/ann, createhome: false, password: a]");
    assert!(!till.machine.path("media/ann").exists());
    // An empty password asks for nothing.
    let changes = till.changes("user.present: [name: ann, password: '', date: 0, maxdays: 90]");
    assert_eq!(changes, json!({"lstchg": 0, "max": 90}));
    assert!(till.machine.path("media/ann").is_dir());
    assert!(till.line("etc/shadow", "ann:").starts_with("ann:a:0:0:90:"));

    let locked = "user.present: [name: ann, password: b, password_lock: true]";
    till.changes(locked);
    assert_eq!(till.changes(locked), json!({}));
    assert!(till.line("etc/shadow", "ann:").starts_with("ann:!b:"));

    till.changes("group.present: [name: tills, gid: 4321, members: [root, ann]]");
    assert_eq!(till.line("etc/group", "tills:"), "tills:x:4321:root,ann");
    assert_eq!(till.changes("group.absent: [name: tills]"), json!({"tills": ""}));
}

#[test]
fn a_glob_gives_the_status_of_each_service() {
    let script = r"cd ../etc/init.d; printf '#!/bin/sh\n' > till-a; printf '#!/bin/sh\nexit 3' > till-b
                   chmod 755 till-*";
    let Some(till) = Till::start(script, None) else { return };
    let status = |pattern| till.master.job(&["till", "service.status", pattern])["till"].take();
    assert_eq!(status("till*"), json!({"till-a": true, "till-b": false}));
    assert_eq!([status("none*"), status("till-a")], [json!({}), json!(true)]);
}
