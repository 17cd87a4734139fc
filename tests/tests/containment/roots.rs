//! A mount that stops answering, under one of the folders that the master serves.

use std::{fs, os::unix::fs::symlink, thread};

use serde_json::json;
use skosh_tests::{
    fleet::Master,
    mount::Mount,
    process::{capped, wait_for},
};

/// A master whose folder `mount` is on the mount that is returned.
fn started(settings: &str, files: &[(&str, &str)]) -> (Master, Mount) {
    let mut master = Master::new(settings);
    files.iter().for_each(|(path, text)| master.write(path, text));
    let mount = Mount::over(&master.path("mount"));
    let mut command = mount.inside(&capped(&master.own_command()));
    master.spawn(&mut command);
    master.wait_until_ready();
    (master, mount)
}

fn job(master: &Master, words: &[&str]) -> String {
    master.job(&[&["m"], words].concat()).to_string()
}

#[test]
fn a_dead_mount_under_pillar_roots_is_named_and_stops_only_what_needs_pillar() {
    let files =
        [("mount/top.sls", "base: {'*': [a]}"), ("mount/a.sls", "a: 1"), ("srv/salt/f", "text")];
    let (master, mut mount) = started("pillar_roots: {base: [mount]}", &files);
    let _minion = master.minion("m", "");
    assert_eq!(master.job(&["m", "pillar.items"]), json!({ "m": { "a": 1 } }));

    mount.die();
    let jid = master.start_job(&["m", "pillar.items"]);
    let _newcomer = master.minion("new", "");
    assert_eq!(master.job(&["*", "test.ping"]), json!({ "m": true, "new": true }));
    assert!(job(&master, &["cp.get_file_str", "salt://f"]).contains("text"));
    let hung = format!("does not answer for {}", master.path("mount/top.sls").display());
    assert!(master.outcome(&jid, "m").to_string().contains(&hung));
    assert!(job(&master, &["state.apply"]).contains(&hung));
    master.wait_for_log(&hung);

    mount.recover();
    wait_for("the pillar", || master.job(&["m", "pillar.items"]) == json!({ "m": { "a": 1 } }));
    master.wait_for_log("the disk answers again");

    // With no server at all, calls fail at once. That must not look like an empty pillar.
    drop(mount);
    assert!(job(&master, &["pillar.items"]).contains("top file failed"));
    master.wait_for_log("not connected");
}

#[test]
fn a_dead_mount_under_files_updates_keys_or_pushes_is_named_and_leaves_the_rest_served() {
    let secret = "#!yaml|gpg\na: '-----BEGIN PGP MESSAGE----- x -----END PGP MESSAGE-----'";
    let files = [
        ("good.sls", "fine: test.nop"),
        ("mount/lost/f", "text"),
        ("mount/dev/good.sls", "fine: test.nop"),
        ("srv/pillar/top.sls", "base: {secretive: [secret]}"),
        ("srv/pillar/secret.sls", secret),
    ];
    let settings = "file_roots: {base: [.], dev: [mount/dev]}\n\
        update_dir: mount/dist\ngpg_keydir: mount/keys\nfile_recv: True";
    let (mut master, mut mount) = started(settings, &files);
    let minion = master.minion("m", "");
    let copy = minion.path("copy").display().to_string();
    let state =
        format!("fine: test.nop\n{copy}: {{file.managed: [source: 'salt://mount/lost/f']}}");
    master.write("both.sls", &state);

    let pushed = "var/lib/skosh/master/minions";
    symlink(master.path("mount/lost"), master.path(pushed)).unwrap();

    mount.die();
    let hung = |path| format!("does not answer for {}", master.path(path).display());
    thread::scope(|scope| {
        let keys = scope.spawn(|| master.runner(&["pillar.show_pillar", "secretive"]));
        let update = scope.spawn(|| job(&master, &["agent.update"]));
        let push =
            scope.spawn(|| job(&master, &["cp.push", minion.path("minion").to_str().unwrap()]));
        let dev = scope.spawn(|| job(&master, &["state.show_sls", "good", "saltenv=dev"]));
        let both = master.job(&["m", "state.apply", "both"]);
        let states: Vec<_> = both["m"].as_object().expect("states").values().collect();
        assert_eq!(states.iter().filter(|state| state["result"] == true).count(), 1, "{both}");
        assert!(push.join().unwrap().contains(&hung(pushed)));
        let keys = keys.join().unwrap().stderr;
        let said = [both.to_string(), dev.join().unwrap(), update.join().unwrap(), keys];
        let paths = ["mount/lost/f", "mount/dev/good.sls", "mount/dist/SHA256SUMS", "mount/keys"];
        for (said, path) in said.iter().zip(paths) {
            assert!(said.replace("/./", "/").contains(&hung(path)), "{said}");
        }
    });

    let threads = format!("/proc/{}/task", master.running().id());
    let before = fs::read_dir(&threads).unwrap().count();
    for number in 0..10 {
        job(&master, &["cp.get_file_str", &format!("salt://mount/lost/{number}")]);
    }
    assert!(fs::read_dir(&threads).unwrap().count() <= before + 2);
    assert!(job(&master, &["state.apply", "good"]).contains(r#""result":true"#));

    mount.recover();
    wait_for("the file", || !job(&master, &["state.apply", "both"]).contains(r#""result":false"#));
    assert_eq!(fs::read_to_string(copy).unwrap(), "text");
}
