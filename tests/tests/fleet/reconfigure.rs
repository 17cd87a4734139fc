//! `agent.configure`: moving a minion to another master, and the way back.

use std::fs;

use serde_json::{Value, json};
use skosh_tests::{
    fleet::{Master, Minion},
    process::{free_port, wait_for},
};

#[track_caller]
fn configure(master: &Master, id: &str, words: &[&str]) -> Value {
    master.job(&[&[id, "agent.configure"], words].concat())[id].take()
}

#[track_caller]
fn begin_trial(master: &Master, id: &str, words: &[&str]) {
    let answer = configure(master, id, words);
    assert!(answer["comment"].as_str().is_some_and(|it| it.starts_with("On trial")), "{answer}");
}

fn dead_master() -> String {
    format!("master=127.0.0.1:{}", free_port())
}

#[test]
fn a_move_to_a_dead_address_undoes_itself_and_says_so() {
    let master = Master::started("");
    let minion = master.minion("till", "");
    begin_trial(&master, "till", &[&dead_master(), "trial_timeout=1"]);
    assert_eq!(master.wait_for_row("till", "cause", "change undone")["state"], "up");
    let told = "the change of master was undone: no master accepted the minion within 1 s";
    minion.wait_for_log(told);
    minion.wait_for_status(told);
    master.wait_for_log("till is gone: reconfigured");
    assert!(!minion.path("configured").exists() && !minion.path("configured.trial").exists());

    begin_trial(&master, "till", &["master_alive_interval=45"]);
    minion.wait_for_log("kept the new settings");
    master.wait_for_minion("till");
    assert_eq!(master.ask(&["manage.why", "till"])[0]["cause"], Value::Null);
}

#[test]
fn a_power_cut_undoes_a_trial_and_its_pins_but_a_reload_does_not() {
    let master = Master::started("");
    let mut minion = master.minion("till", "");
    begin_trial(&master, "till", &[&format!("master_finger={}", ["ab"; 32].join(":"))]);
    minion.wait_for_status("master_finger on trial for 600 s");
    minion.reload();
    minion.wait_for_log("reloaded the settings");
    minion.wait_for_status("cause: master key changed");
    minion.kill();
    minion.start();
    assert_eq!(master.wait_for_row("till", "cause", "change undone")["state"], "up");
    minion.wait_for_status("stopped or lost power during the trial");
}

#[test]
fn a_move_to_a_live_master_with_its_own_key_stays_after_a_restart() {
    let (old, new) = (Master::started(""), Master::started(""));
    let mut minion = old.minion("till", "");
    let words = [format!("master={}", new.address()), format!("master_finger={}", new.finger())];
    begin_trial(&old, "till", &[&words[0], &words[1]]);
    old.wait_for_row("till", "cause", "reconfigured");
    new.accept("till");
    minion.kill();
    new.wait_for_row("till", "state", "down");
    minion.start();
    new.wait_for_minion("till");
    assert_eq!(configure(&new, "till", &[&words[0]])["comment"], "Already set.");
    assert_eq!(old.ask(&["manage.why", "till"])[0]["state"], "down");
    assert!(!minion.log().contains("undone"));
}

#[test]
fn a_new_id_stays_only_if_it_is_accepted() {
    let master = Master::started("");
    // With no `id` in its settings, so that the way back is to the one that it chose.
    let mut minion = Minion::started("", &master.address(), "");
    let first = wait_for("a key", || master.keys()["minions_pre"][0].as_str().map(String::from));
    master.accept(&first);
    begin_trial(&master, &first, &["id=till", "trial_timeout=1"]);
    master.wait_for_row(&first, "cause", "change undone");

    begin_trial(&master, &first, &["id=till"]);
    master.accept("till");
    minion.stop();
    minion.start();
    assert_eq!(master.job(&["till", "grains.get", "id"]), json!({ "till": "till" }));
}

#[test]
fn bad_values_are_refused_before_anything_changes() {
    let master = Master::started("");
    let minion = master.minion("till", "");
    for (words, why) in [
        (&[][..], "give master, master_finger, id or"),
        (&["trial_timeout=5"], "give master, master_finger, id or"),
        (&["master=tcp://x"], "is not a master's address"),
        (&["master=[]"], "not empty"),
        (&["master=''"], "not empty"),
        (&["id=new", "master_finger=ab:cd"], "a fingerprint is 32 hex pairs"),
        (&["id=a/b"], "an id cannot hold '/'"),
        (&["id=[a, b]"], "expected one value"),
        (&[r#"id="a\nuser: b""#], "an id cannot hold U+000A"),
        (&["master_alive_interval=3601"], "from 1 to 3600 seconds"),
        (&["id=new", "trial_timeout=86401"], "from 1 to 86400 seconds"),
        (&["log_level=debug"], "not valid"),
    ] {
        let answer = configure(&master, "till", words).to_string();
        assert!(answer.contains(why), "{words:?}: {answer}");
    }
    let local = minion.verb(&["call", "agent.configure", "id=new"]);
    assert!((local.stdout + &local.stderr).contains("only the running minion"));
    fs::create_dir(minion.path("configured.trial")).unwrap();
    assert!(configure(&master, "till", &["id=new"]).to_string().contains("cannot write in"));
    assert_eq!(master.log().matches("till is connected").count(), 1);
    assert!(!minion.path("configured").exists());
}

#[test]
fn the_move_waits_for_other_jobs_answers_and_only_one_is_under_way() {
    let master = Master::started("");
    let minion = master.minion("till", "");
    let wait =
        format!("until [ -e {} ]; do sleep 0.1; done; echo late", minion.path("go").display());
    let slow = master.start_job(&["till", "cmd.run", &wait]);
    begin_trial(&master, "till", &[&dead_master()]);
    assert!(configure(&master, "till", &["id=new"]).to_string().contains("another change"));
    minion.write("go", "");
    master.wait_for_row("till", "cause", "reconfigured");
    assert_eq!(master.outcome(&slow, "till"), "late");
}
