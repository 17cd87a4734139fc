//! `skosh-cp`.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;
use skosh_tests::{
    fleet::{Master, json},
    process::Process,
};

#[test]
fn files_and_folders_arrive_as_they_are_and_a_failure_is_one() {
    let master = Master::started("");
    let minion = master.minion("till", "");
    let copy = |words: &[&str]| {
        let mut command = master.command("skosh-cp");
        Process::run(command.current_dir(master.dir()).arg("--out=json").args(words))
    };
    let there = |name: &str| minion.path(name).to_str().unwrap().to_owned();
    let bytes = b"\xef\xbb\xbfone\r\n\xfftwo";
    fs::write(master.path("small"), bytes).unwrap();
    assert_eq!(
        json(&copy(&["till", "small", &there("copy")])),
        json!({"till": {there("copy"): true}})
    );
    assert_eq!(fs::read(there("copy")).unwrap(), bytes);

    let large: Vec<u8> = (0..=4u32 << 20).map(|index| (index % 251) as u8).collect();
    master.write("site/sub/nothing", "");
    fs::create_dir(master.path("site/empty")).unwrap();
    fs::write(master.path("site/large"), &large).unwrap();
    fs::set_permissions(master.path("site/large"), fs::Permissions::from_mode(0o750)).unwrap();
    assert!(copy(&["-C", "till", "site", &there("new")]).status.success());
    assert!(fs::read(there("new/site/large")).unwrap() == large);
    assert_eq!(fs::metadata(there("new/site/large")).unwrap().permissions().mode() & 0o777, 0o750);
    assert!(
        minion.path("new/site/empty").is_dir() && minion.path("new/site/sub/nothing").is_file()
    );
    assert!(copy(&["-Cn", "till", "small", &there("deep/er/")]).status.success());
    assert_eq!(fs::read(there("deep/er/small")).unwrap(), bytes);

    master.write("site/small", "another");
    for (done, named) in [
        (copy(&["till", "small", "site/small", &there("new")]), "copied to one file"),
        (copy(&["till", "site/large", &there("x")]), "over 4 MiB; add --chunked"),
        (copy(&["till", "site", &there("x")]), "is a folder"),
        (copy(&["-C", "till", "small", "gone", &there("x")]), "cannot read gone"),
        (copy(&["till", "small", &there("x/y")]), "Destination unavailable"),
        (copy(&["till", "small", "site/sub/nothing", &there("x")]), "Destination unavailable"),
        (copy(&["-C", "till", "small", "x"]), "not an absolute path"),
        (copy(&["-C", "-L", "till,other", "small", &there("copy/x")]), "did not return"),
        (copy(&["-C", "nobody", "site", &there("x")]), "No minions matched"),
        (copy(&["till", "small"]), "give the destination"),
    ] {
        assert!(!done.status.success() && (done.stdout + &done.stderr).contains(named), "{named}");
    }
    assert!(!minion.path("x").exists());
}
