//! `keep_plan`: a minion that repairs itself while no master is there.

use std::fs;

use serde_json::{Value, json};
use skosh_tests::{
    fleet::{Master, Minion, json},
    process::wait_for,
};

const NOTE: &str = "skosh_|-kept_plan_|-kept_plan_|-applied";

/// A master whose highstate has a file, a template with a secret, a folder, and a template that
/// asks the machine.
fn site(settings: &str) -> (Master, Minion) {
    let master = Master::started("");
    let minion = master.minion("till", settings);
    let tree = "\
        plain: {file.managed: [name: '@/plain', source: 'salt://plain']}\n\
        secret: {file.managed: [name: '@/secret', source: 'salt://secret', template: jinja]}\n\
        folder: {file.recurse: [name: '@/folder', source: 'salt://folder']}\n\
        asks: {file.managed: [name: '@/asks', source: 'salt://asks', template: jinja]}\n";
    for (path, text) in [
        ("salt/top.sls", "base: {till: [till]}"),
        ("salt/till.sls", &tree.replace('@', minion.dir().to_str().unwrap())),
        ("salt/plain", "plain"),
        ("salt/secret", "{{ pillar.pin }}"),
        ("salt/folder/inner", "inner"),
        ("salt/asks", "{{ salt['cmd.run']('echo asked') }}"),
        ("pillar/top.sls", "base: {till: [till]}"),
        ("pillar/till.sls", "pin: hunter2"),
    ] {
        master.write(&format!("srv/{path}"), text);
    }
    (master, minion)
}

fn contents(minion: &Minion) -> [String; 3] {
    ["plain", "secret", "folder/inner"]
        .map(|it| fs::read_to_string(minion.path(it)).unwrap_or_default())
}

fn spoil(minion: &Minion) {
    minion.write("plain", "spoilt");
    fs::remove_file(minion.path("secret")).unwrap();
    fs::remove_dir_all(minion.path("folder")).unwrap();
}

fn by_id<'a>(results: &'a Value, id: &str) -> &'a Value {
    let found = results.as_object().and_then(|it| it.values().find(|it| it["__id__"] == id));
    found.unwrap_or_else(|| panic!("{id} is not in {results}"))
}

/// The first result of a schedule's entry in the history.
fn reported(master: &Master, schedule: &str) -> Value {
    let jid = wait_for(&format!("the report of {schedule}"), || {
        let Value::Object(jobs) = master.ask(&["jobs.list_jobs"]) else { panic!() };
        jobs.into_iter().find(|(_, job)| job["Schedule"] == schedule).map(|(jid, _)| jid)
    });
    master.outcome(&jid, "till")
}

#[test]
fn scheduled_and_local_highstates_use_the_kept_plan_through_restarts_and_report_later() {
    let (mut master, mut minion) = site("keep_plan: True");
    let first = master.job(&["till", "state.apply"])["till"].take();
    assert_eq!(first.as_object().unwrap().len(), 4, "{first}");
    let wanted = contents(&minion);
    assert_eq!(wanted, ["plain", "hunter2", "inner"]);
    // None of these is the highstate that the minion should go back to.
    master.job(&["till", "state.apply", "pillar={pin: other}"]);
    master.write("srv/salt/plain", "untried");
    master.job(&["till", "state.apply", "test=True"]);
    master.write("srv/salt/top.sls", "base: {tll: [till]}");
    master.job(&["till", "state.apply"]);
    assert!(master.ask(&["state.drift"])["till"]["error"].to_string().contains("No Top file"));
    master.write("srv/salt/top.sls", "base: {till: [till]}");

    master.stop();
    minion.kill();
    spoil(&minion);
    minion.configure("keep_plan: True\nmaster_alive_interval: 1\nschedule: {mend: {function: state.apply, days: 1}}");
    minion.start();
    minion.wait_for_log("schedule 'mend') ends with return code 2");
    assert_eq!(contents(&minion), wanted);

    minion.kill();
    spoil(&minion);
    let local = json(&minion.verb(&["call", "--out=json", "state.apply"]))["local"].take();
    assert_eq!(contents(&minion), wanted);
    assert!(!minion.verb(&["call", "state.apply", "till"]).status.success());

    master.start();
    minion.configure("keep_plan: True");
    minion.start();
    assert_eq!(reported(&master, "__call"), local);
    for results in [reported(&master, "mend"), local] {
        let comment = results[NOTE]["comment"].as_str().unwrap();
        assert!(comment.contains("the kept plan was applied. It is 0 d 0 h "), "{comment}");
        assert_eq!(by_id(&results, "plain")["result"], true);
        let asks = by_id(&results, "asks");
        assert_eq!(
            json!([asks["result"], asks["comment"]]),
            json!([false, "this needs a master, and none is there"])
        );
    }

    assert!(master.ask(&["state.drift"]).to_string().contains("asks"));

    // With a master the plan is the master's, and the files of the old one go.
    let kept = minion.state_dir().join("kept-plan");
    let count = fs::read_dir(&kept).unwrap().count();
    let online = json(&minion.verb(&["call", "--out=json", "state.apply"]))["local"].take();
    assert_eq!((online.get(NOTE), &*contents(&minion)[0]), (None, "untried"));
    assert_eq!(fs::read_dir(&kept).unwrap().count(), count);
    minion.configure("");
    minion.reload();
    wait_for("the secrets to go", || !kept.exists());
}

#[test]
fn what_is_too_large_damaged_disabled_or_in_a_blackout_is_named() {
    let (mut master, minion) = site("keep_plan: True\nkeep_plan_size: 4KiB");
    master.write("srv/salt/plain", &"x".repeat(4096));
    let results = master.job(&["till", "state.apply"])["till"].take();
    let comment = "The plan is not kept whole: 1 of its files do not fit in keep_plan_size";
    assert_eq!(by_id(&results, "kept_plan")["comment"], comment);
    spoil(&minion);
    let kept = minion.state_dir().join("kept-plan");
    let mut files = fs::read_dir(&kept).unwrap().map(|it| it.unwrap().path());
    fs::write(files.find(|it| fs::read(it).unwrap() == b"inner").unwrap(), "wrong").unwrap();
    let local = || minion.verb(&["call", "--local", "--out=json", "state.apply"]);
    let results = json(&local())["local"].take();
    for id in ["plain", "folder"] {
        assert!(
            by_id(&results, id)["comment"].as_str().unwrap().contains("needs a master"),
            "{results}"
        );
    }
    assert_eq!(contents(&minion), ["spoilt", "hunter2", ""]);

    master.job(&["till", "state.disable", "till"]);
    assert!(local().stderr.contains("the kept plan is from before a change"), "{:?}", local());
    fs::write(kept.join("plan"), "SKPL").unwrap();
    assert!(local().stderr.contains("the kept plan is damaged"));
    master.write("srv/pillar/till.sls", "minion_blackout: True");
    master.job(&["till", "saltutil.refresh_pillar"]);
    master.stop();
    wait_for("the blackout", || local().stderr.contains("blackout"));
}

#[test]
fn no_plan_is_kept_unless_asked_for_nor_once_the_pillar_wants_dry_runs() {
    let (master, mut minion) = site("");
    let plan = minion.state_dir().join("kept-plan/plan");
    master.job(&["till", "state.apply"]);
    assert!(!plan.parent().unwrap().exists());
    minion.configure("keep_plan: True");
    minion.reload();
    minion.wait_for_log("reloaded the settings");
    master.job(&["till", "state.apply"]);
    assert!(plan.exists());
    master.write("srv/pillar/till.sls", "{pin: 1, test: True}");
    master.job(&["till", "state.apply"]);
    assert!(!plan.exists());
}
