//! What the minion asks of programs that a test must not or cannot run for real. Each is a script
//! that notes its arguments, on a `PATH` that holds nothing else.
#![cfg(test)]
#![cfg(unix)]

use std::{fs, process::Command};

use serde_json::{Value, json};

/// Makes `programs`, each running `script`, and calls a function. Gives its return and their notes.
fn call(programs: &str, script: &str, words: &[&str]) -> (Value, String) {
    let dir = tempfile::tempdir().unwrap();
    let root = dir.path();
    fs::write(root.join("minion"), format!("id: till\nroot_dir: '{}'", root.display())).unwrap();
    let text = format!("#!/bin/sh\ncd \"$PATH\"; echo \"${{0##*/}} $*\" >> notes\n{script}");
    // By another process, so that no child of this one can hold a program open.
    let make = "for name in $1; do printf %s \"$2\" > $name; chmod +x $name; done; : > notes";
    assert!(
        Command::new("sh")
            .args(["-ec", make, "sh", programs, &text])
            .current_dir(root)
            .status()
            .unwrap()
            .success()
    );
    let mut minion = Command::new(env!("CARGO_BIN_EXE_skosh-minion"));
    let done = minion
        .env("PATH", root)
        .arg("-c")
        .arg(root)
        .args(["call", "--out=json"])
        .args(words)
        .output()
        .unwrap();
    let printed: Value =
        serde_json::from_slice(&done.stdout).unwrap_or_else(|_| panic!("{done:?}"));
    (printed["local"].clone(), fs::read_to_string(root.join("notes")).unwrap())
}

#[test]
fn a_reboot_goes_through_shutdown_or_else_reboot() {
    assert_eq!(call("shutdown reboot", "", &["system.reboot"]).1, "shutdown -r now\n");
    assert_eq!(call("shutdown", "", &["system.reboot", "5"]).1, "shutdown -r +5\n");
    assert_eq!(call("reboot", "", &["system.reboot"]).1, "reboot \n");
}

#[test]
fn each_package_manager_is_listed_and_told_in_its_own_words() {
    let managers = [
        ("opkg", "a-b - 1.2-r3", "opkg install a-b", "opkg remove a-b"),
        ("apk", "a-b-1.2-r3", "apk add a-b=1.2-r3", "apk del a-b"),
        (
            "dnf rpm",
            "a-b noarch 1.2-r3",
            "dnf -y install --allowerasing a-b-1.2-r3",
            "dnf -y remove a-b",
        ),
    ];
    for (programs, listed, install, remove) in managers {
        // The first call lists, the second acts, and the third lists again.
        let script = |test| {
            format!("test $1 = --eval && exit; test {test} -e seen && echo '{listed}'; : > seen")
        };
        let (changes, notes) =
            call(programs, &script(""), &["pkg.install", "a-b", "version=1.2-r3"]);
        assert_eq!(changes, json!({"a-b": {"old": "", "new": "1.2-r3"}}));
        assert!(notes.lines().any(|line| line == install), "{notes}");
        let (changes, notes) = call(programs, &script("!"), &["pkg.remove", "a-b,absent"]);
        assert_eq!(changes, json!({"a-b": {"old": "1.2-r3", "new": ""}}));
        assert!(notes.lines().any(|line| line == remove), "{notes}");
    }
}
