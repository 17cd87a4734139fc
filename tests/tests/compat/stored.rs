//! What the release stored, opened by today's programs.

use std::{fs, process::Command};

use serde_json::{Value, json};
use skosh_tests::{
    fleet::{
        Build::{Current, Released},
        Master, json,
    },
    process::{Process, wait_for},
    salt::Salt,
};

use crate::{accepted_minion, run, scheduled_result, set_pillar, start_master, start_minion};

/// All that an operator can see of a master's store and key, apart from what changes by itself.
fn contents(master: &Master, jids: &[&str]) -> Value {
    let jobs: Vec<_> = jids.iter().map(|jid| master.ask(&["jobs.list_job", jid])).collect();
    json!({
        "fingerprints": json(&master.key(&["-F", "--out=json"])),
        "stale": json(&master.key(&["-l", "stale", "--out=json"])),
        "jobs": jobs,
    })
}

/// Checks that `now` has every field of `before`, with the same value.
#[track_caller]
fn assert_keeps(now: &Value, before: &Value) {
    match (now, before) {
        (_, Value::Object(fields)) => {
            fields.iter().for_each(|(name, value)| assert_keeps(&now[name], value));
        }
        (Value::Array(now), Value::Array(before)) if now.len() == before.len() => {
            now.iter().zip(before).for_each(|(now, before)| assert_keeps(now, before));
        }
        _ => assert_eq!(now, before),
    }
}

#[test]
fn a_masters_key_store_log_and_backup_open_whole() {
    let mut master = start_master(Released, "");
    let mut till = accepted_minion(Released, &master, "till", "grains: {site: north}");
    let finished = master.start_job(&["till", "cmd.run", "seq 30000"]);
    master.outcome(&finished, "till");
    for (id, flag) in [("waiting", "-f"), ("unwanted", "-r")] {
        let _minion = start_minion(Released, &master, id, "");
        master.wait_for_row(id, "state", "pending");
        assert!(master.key(&["-y", flag, id]).status.success());
    }
    till.stop();
    master.wait_for_row("till", "state", "down");
    let queued = master.start_job(&["--queue", "1h", "till", "cmd.run", "echo later"]);
    // The key file then holds two keys, and the store knows that `till` has not met the new one.
    assert!(master.key(&["-y", "--rotate-master-key"]).status.success());
    let backup = master.path("backup");
    assert!(master.verb(&["backup", backup.to_str().unwrap()]).status.success());
    let before = contents(&master, &[&finished]);
    master.stop();
    let log = master.log();

    master.build = Current;
    assert_eq!(master.log(), log);
    master.start();
    assert!(master.log().starts_with(&log));
    assert_keeps(&contents(&master, &[&finished]), &before);
    let by_grain = master.ask(&["manage.why", "site:north", "tgt_type=grain"]);
    assert_eq!(
        json!([by_grain[0]["id"], by_grain[0]["cause"]]),
        json!(["till", "stopped cleanly"])
    );
    assert_eq!(master.ask(&["jobs.queued"])["till"][0]["jid"], queued);
    till.start();
    assert_eq!(master.outcome(&queued, "till"), "later");
    assert_eq!(master.ask(&["manage.history"])["till"][0]["cause"], "stopped cleanly");
    till.stop();
    master.stop();

    fs::remove_dir_all(master.state_dir()).unwrap();
    let restored = master.verb(&["restore", backup.to_str().unwrap()]);
    assert!(restored.status.success(), "{restored:?}");
    master.start();
    assert_keeps(&contents(&master, &[&finished]), &before);
    till.start();
    assert_eq!(run(&master, &["test.ping"]), true);
}

#[test]
fn a_minions_key_ledger_log_status_schedule_and_changed_settings_open_whole() {
    let mut master = start_master(Current, "");
    set_pillar(&master, "schedule: {nightly: {function: test.echo, args: [kept], days: 1}}");
    let mut minion = accepted_minion(Released, &master, "till", "");
    assert_eq!(scheduled_result(&master, "nightly"), "kept");
    let by_name = format!("localhost:{}", master.port);
    run(&master, &["agent.configure", &format!("master={by_name}")]);
    minion.wait_for_log("kept the new settings");
    master.wait_for_minion("till");

    // One job ends while the master is away, and another never ends.
    let go = minion.path("go");
    let wait = format!("until [ -e {} ]; do sleep 0.1; done; seq 9000", go.display());
    let [ended, endless] =
        [&wait, "sleep 600"].map(|it| master.start_job(&["till", "cmd.run", it]));
    minion.wait_for_log(&format!("{endless} (cmd.run) begins"));
    master.stop();
    fs::write(go, "").unwrap();
    minion.wait_for_log(&format!("{ended} (cmd.run) ends"));
    minion.stop();
    let (log, status) = (minion.log(), json(&minion.verb(&["status", "--out=json"])));

    minion.build = Current;
    assert_eq!(minion.log(), log);
    assert_keeps(&json(&minion.verb(&["status", "--out=json"])), &status);
    let call = |words: &[&str]| json(&minion.verb(&[&["call", "--out=json"], words].concat()));
    assert_eq!(call(&["schedule.list", "return_yaml=False"])["local"]["nightly"]["days"], 1);
    minion.start();
    master.start();
    let lines: Vec<_> = (1..=9000).map(|line| line.to_string()).collect();
    assert_eq!(master.outcome(&ended, "till"), lines.join("\n"));
    assert!(master.outcome(&endless, "till").as_str().unwrap().starts_with("Job interrupted"));
    let new_lines = minion.log().strip_prefix(&log).expect("the old lines stay").to_owned();
    assert!(new_lines.contains(&format!("master {by_name}: connected")), "{new_lines}");
    assert!(!new_lines.contains("from now on trusts"), "the pin was lost: {new_lines}");
    assert_eq!(master.keys()["minions_denied"], json!([]));
}

#[test]
fn an_archive_that_the_release_extracted_is_not_extracted_again() {
    let master = start_master(Current, "");
    let mut minion = accepted_minion(Released, &master, "till", "");
    master.write("srv/salt/app/version", "1");
    let mut tar = Command::new("tar");
    tar.args(["-czf", "app.tar.gz", "app"]).current_dir(master.path("srv/salt"));
    assert!(Process::run(&mut tar).status.success());
    let name = format!("name={}", minion.path("opt").display());
    let changes = || {
        let words = ["state.single", "archive.extracted", &name, "source=salt://app.tar.gz"];
        let returned = run(&master, &[&words[..], &["source_hash_update=True"]].concat());
        let state = returned.as_object().and_then(|states| states.values().next()).cloned();
        let state = state.unwrap_or_else(|| panic!("{returned}"));
        assert_eq!(state["result"], true, "{state}");
        state["changes"] != json!({})
    };
    assert!(changes());
    minion.stop();
    minion.build = Current;
    minion.start();
    assert!(!changes());
}

#[test]
fn a_bridge_keeps_its_secret_and_so_its_minions_keys_in_salt() {
    let Some(installed) = Salt::find() else { return };
    let salt = installed.master(json!({}));
    let mut bridge = start_master(Released, &salt.as_setting());
    let minion = start_minion(Released, &bridge, "till", "");
    salt.accept_through(&bridge, &["till"]);
    let count = format!("echo ran >> {0}; cat {0}", minion.path("count").display());
    assert_eq!(salt.json("salt", &["till", "cmd.run", &count]), json!({"till": "ran"}));

    bridge.stop();
    bridge.build = Current;
    bridge.start();
    bridge.wait_for_salt(&salt, "till", "up");
    assert!(!salt.has_key("minions_denied", "till"));
    let answers = || salt.run("salt", &["--timeout=5", "till", "test.ping"]).status.success();
    wait_for("an answer through Salt", answers);
    assert_eq!(salt.json("salt", &["till", "cmd.run", &count]), json!({"till": "ran\nran"}));
}
