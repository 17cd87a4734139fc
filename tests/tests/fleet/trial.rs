//! `trial=`: state runs that are undone unless a new connection works. The `containment` suite has
//! one that cuts a real link.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::{Value, json};
use skosh_tests::{
    fleet::{Master, Minion},
    process::wait_for,
    relay::Relay,
};

const KEPT: &str = "skosh_|-trial_|-trial_|-kept";
const UNDONE: &str = "skosh_|-trial_|-trial_|-undone";

fn write_highstate(master: &Master, minion: &Minion, states: &str) {
    master.write("srv/salt/top.sls", "base: {till: [till]}");
    master.write("srv/salt/till.sls", &states.replace('@', minion.dir().to_str().unwrap()));
}

/// Each path below a folder, with its mode and its contents or target.
fn listing(folder: &Path) -> Vec<String> {
    let mut lines = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()) {
        let about = path.symlink_metadata().unwrap();
        let (mode, link) = (about.permissions().mode(), fs::read_link(&path).ok());
        lines.push(format!("{path:?} {mode:o} {link:?} {:?}", fs::read_to_string(&path).ok()));
        lines.extend(about.is_dir().then(|| listing(&path)).into_iter().flatten());
    }
    lines.sort();
    lines
}

fn read(minion: &Minion, name: &str) -> String {
    fs::read_to_string(minion.path(name)).unwrap_or_default()
}

const EVERY_KIND: &str = "
rules: {file.managed: [name: '@/etc/rules', contents: drop, mode: '0600']}
more: {file.append: [name: '@/etc/rules', text: all]}
new: {file.managed: [name: '@/etc/a/b/new', contents: new, makedirs: True]}
same: {file.managed: [name: '@/etc/same', contents: same]}
behind: {file.replace: [name: '@/etc/link', pattern: target, repl: other, backup: False]}
link: {file.symlink: [name: '@/etc/link', target: elsewhere]}
gone: {file.absent: [name: '@/etc/old']}
site: {file.recurse: [name: '@/etc/site', source: 'salt://site', clean: True, file_mode: '0640']}
copy: {file.copy: [name: '@/etc/copy', source: '@/etc/site']}
moved: {file.rename: [name: '@/etc/moved', source: '@/etc/mover']}
mode: {file.directory: [name: '@/etc/open', mode: '0700']}
ini: {ini.options_present: [name: '@/etc/app.ini', sections: {net: {port: 2}}]}
host: {host.present: [name: printer, ip: 192.0.2.9]}
load: {cmd.run: [name: 'cat @/etc/rules >>@/loaded', onchanges: [file: rules]]}
heard: {cmd.wait: [name: 'echo >>@/heard', listen: [file: site]]}
idle: {cmd.wait: [name: 'echo >>@/idle', watch: [file: same]]}
command: {cmd.run: [name: 'echo >>@/ran']}
";

#[test]
fn a_connection_that_is_still_open_does_not_pass_a_trial_and_all_files_are_put_back() {
    let master = Master::started("");
    let relay = Relay::to(master.port);
    let mut minion = Minion::new("till", &relay.address(), "");
    let settings = format!("keep_plan: True\nhosts.file: {}", minion.path("etc/hosts").display());
    minion.configure(&settings);
    minion.start();
    master.accept("till");
    for name in [
        "rules",
        "same",
        "target",
        "old/deep/file",
        "site/stray",
        "site/page",
        "mover",
        "open/file",
    ] {
        minion.write(&format!("etc/{name}"), &format!("{name}\n"));
    }
    minion.write("etc/app.ini", "[net]\nport = 1\n");
    minion.write("etc/hosts", "127.0.0.1 localhost\n");
    std::os::unix::fs::symlink("target", minion.path("etc/link")).unwrap();
    master.write("srv/salt/site/page", "new page");
    master.write("srv/salt/site/sub/inner", "inner");
    write_highstate(&master, &minion, EVERY_KIND);
    let before = listing(&minion.path("etc"));

    // As a firewall does, this refuses new connections and lets the old one be.
    drop(relay);
    let done = master.skosh(&["--out=json", "--static", "till", "state.apply", "trial=2"]);
    let results = skosh_tests::fleet::json(&done)["till"].take();
    assert!(!done.status.success());
    assert_eq!(listing(&minion.path("etc")), before, "{results:#}");
    let ids = |list: &Value| {
        let tags = list.as_array().unwrap().iter();
        Vec::from_iter(
            tags.map(|tag| tag.as_str().unwrap().split("_|-").nth(1).unwrap().to_owned()),
        )
    };
    let Value::Object(changes) = &results[UNDONE]["changes"] else { panic!("{results:#}") };
    assert_eq!(changes.get("failed"), None);
    assert_eq!(
        (ids(&changes["run_again"]), ids(&changes["not_undone"])),
        (vec!["load".into(), "heard".into()], vec!["command".into()])
    );
    let is_listed = |name| {
        changes["undone"].as_array().unwrap().iter().any(|it| it.as_str().unwrap().ends_with(name))
    };
    assert_eq!(
        ["/rules", "/site/stray", "/a/b", "/same", "/open/file"].map(is_listed),
        [true, true, true, false, false]
    );
    for result in results.as_object().unwrap().values() {
        let stays = ["same", "load", "heard", "listener_heard", "idle", "command"]
            .contains(&result["__id__"].as_str().unwrap());
        assert_eq!(result["result"], stays, "{result}");
        assert!(stays || result["changes"] != json!({}), "{result}");
    }
    assert_eq!(
        ["loaded", "heard", "idle", "ran"].map(|it| read(&minion, it)),
        ["drop\nall\nrules\n", "\n\n", "", "\n"]
    );
    assert!(
        !minion.state_dir().join("kept-plan/plan").exists()
            && !minion.state_dir().join("trial").exists()
    );

    // Another run must wait for the verdict, and ending the job is one.
    let jid = master.start_job(&["till", "state.apply", "trial=1h"]);
    minion.wait_for_log("is on trial for 3600 s");
    assert_eq!(master.job(&["till", "saltutil.find_job", &jid])["till"]["jid"], *jid);
    assert!(master.job(&["till", "state.apply"]).to_string().contains(&jid));
    assert!(minion.verb(&["call", "state.apply"]).stdout.contains("is on trial"));
    master.job(&["till", "saltutil.kill_job", &jid]);
    assert!(
        master.outcome(&jid, "till")[UNDONE]["comment"]
            .as_str()
            .unwrap()
            .starts_with("The job was ended")
    );
    assert_eq!(listing(&minion.path("etc")), before);
}

const GATED: &str = "
rules: {file.managed: [name: '@/rules', contents: new]}
gate: {cmd.run: [name: 'touch @/waiting; until [ -e @/open ]; do sleep 0.1; done']}
load: {cmd.wait: [name: 'cat @/rules >>@/loaded', watch: [file: rules]]}
";

#[test]
fn a_power_cut_undoes_an_unfinished_run_and_a_finished_one_can_still_pass() {
    let mut master = Master::started("");
    let mut minion = master.minion("till", "keep_plan: True");
    write_highstate(&master, &minion, GATED);
    minion.write("rules", "old\n");
    let start = |master: &Master, minion: &Minion| {
        let jid = master.start_job(&["till", "state.apply", "trial=1h"]);
        wait_for("the run to be at its gate", || fs::remove_file(minion.path("waiting")).is_ok());
        assert_eq!(read(minion, "rules"), "new\n");
        jid
    };

    let jid = start(&master, &minion);
    minion.kill();
    minion.start();
    let undone = master.outcome(&jid, "till")[UNDONE].take();
    assert!(undone["comment"].as_str().unwrap().starts_with("The run was cut short"), "{undone}");
    assert_eq!([read(&minion, "rules"), read(&minion, "loaded")], ["old\n"; 2]);

    let jid = start(&master, &minion);
    master.stop();
    minion.write("open", "");
    minion.wait_for_log("is on trial for 3600 s");
    let plan = minion.state_dir().join("kept-plan/plan");
    assert!(!plan.exists());
    minion.kill();
    minion.start();
    master.start();
    let results = master.outcome(&jid, "till");
    let verdicts =
        Vec::from_iter(results.as_object().unwrap().values().map(|it| it["result"].clone()));
    assert!(results.get(KEPT).is_some() && verdicts == [true; 4], "{results:#}");
    assert_eq!([read(&minion, "rules"), read(&minion, "loaded")], ["new\n", "old\nnew\n"]);
    assert!(plan.exists() && !minion.state_dir().join("trial").exists());

    let again = master.job(&["till", "state.apply", "trial=1h"])["till"].take();
    assert_eq!(again["skosh_|-trial_|-trial_|-skipped"]["result"], true);
}

#[test]
fn a_trial_that_cannot_be_held_changes_nothing() {
    let master = Master::started("");
    let minion = master.minion("till", "");
    write_highstate(&master, &minion, "large: {file.absent: [name: '@/large']}");
    fs::File::create(minion.path("large")).unwrap().set_len((64 << 20) + 1).unwrap();
    let run = |words: &[&str]| master.job(&[&["till", "state.apply"], words].concat()).to_string();
    for wrong in ["trial=0", "trial=soon", "trial=True", "trial=86401"] {
        assert!(run(&[wrong]).contains("must be a time from 1 second to 1 day"), "{wrong}");
    }
    assert!(run(&["trial=5", "concurrent=True"]).contains("cannot be used with 'concurrent'"));
    assert!(minion.verb(&["call", "state.apply", "trial=5"]).stderr.contains("send this as a job"));
    assert!(run(&["trial=1d"]).contains("It was not run, since a trial could not undo it"));
    assert!(!run(&["trial=5", "test=True"]).contains("skosh_|-trial"));
    assert!(minion.path("large").exists() && !minion.state_dir().join("trial").exists());
}
