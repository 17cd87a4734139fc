//! The record, which answers for minions that are away. `simulation` has its bounds.

use std::fs;

use serde_json::{Value, json};
use skosh_tests::{fleet::Master, process::wait_for};

fn causes(master: &Master, id: &str) -> Vec<Value> {
    let history = master.ask(&["manage.history", id]);
    history[id].as_array().unwrap().iter().map(|absence| absence["cause"].clone()).collect()
}

#[test]
fn absences_have_their_causes_through_restarts_and_a_restore() {
    let mut master = Master::started("");
    let mut minion = master.minion("till", "grains: {shop: {name: '=cmd()'}}");
    assert_eq!(master.ask(&["manage.history"]), json!({"till": []}));
    minion.kill();
    master.wait_for_row("till", "state", "down");
    minion.start();
    master.wait_for_minion("till");
    master.stop();
    master.start();
    master.wait_for_minion("till");
    minion.stop();
    master.wait_for_row("till", "state", "down");
    let expected = ["crashed", "master stopped", "stopped cleanly"];
    assert_eq!(causes(&master, "till"), expected);

    master.stop();
    let backup = master.path("backup").display().to_string();
    assert!(master.verb(&["backup", &backup]).status.success());
    fs::remove_dir_all(master.state_dir()).unwrap();
    assert!(master.verb(&["restore", &backup]).status.success());
    master.start();
    assert_eq!(causes(&master, "till"), expected);
    let rows = master.ask(&["manage.history", "till", "since=2020-01-01"])["till"].take();
    assert!(rows[0]["start"].as_str() <= rows[0]["end"].as_str() && rows[0]["length"].is_u64());
    assert!(rows[1]["end"].is_string() && rows[2]["end"].is_null(), "{rows}");
    assert_eq!(master.ask(&["manage.history", "since=0"])["till"].as_array().unwrap().len(), 1);
    let summary = master.ask(&["manage.history", "summary=True"])["till"].take();
    assert_eq!(
        json!([summary["connected"], summary["absences"], summary["dropped"]]),
        json!([false, 3, 0])
    );
    for wrong in ["lately", "1M", "2999-01-01"] {
        let refusal = master.runner(&["manage.history", &format!("since={wrong}")]).stderr;
        assert!(refusal.contains(&format!("not '{wrong}'")), "{refusal}");
    }

    let printed = |words: &[&str]| master.runner(words).stdout;
    let csv = printed(&["--out=csv", "manage.history"]);
    assert!(
        csv.starts_with("id,start,end,length,cause,then\ntill,") && csv.lines().count() == 4,
        "{csv}"
    );
    let inventory = ["cache.grains", "grains=kernel,shop:name,none"];
    let inventory = |out| printed(&[&[out][..], &inventory].concat());
    assert_eq!(inventory("--out=csv"), "id,kernel,shop:name,none\ntill,Linux,'=cmd(),\n");
    let rule = "-".repeat(36);
    assert_eq!(
        inventory("--out=table"),
        format!(
            "{rule}\n|  Id  | Kernel | Shop:Name | None |\n{rule}\n| till | Linux  |   =cmd()  |      |\n{rule}\n"
        )
    );
}

#[test]
fn drift_shows_the_last_highstate_whoever_started_it() {
    let mut master = Master::started("");
    let mut minion = master.minion("till", "");
    let motd = minion.path("motd");
    master.write("srv/salt/top.sls", "base: {'*': [till]}");
    let sls = format!(
        "motd: {{file.managed: [name: {}, contents: Hello]}}\nsame: test.nop\n",
        motd.display()
    );
    master.write("srv/salt/till.sls", &sls);
    let drift = |master: &Master| master.ask(&["state.drift", "details=True"])["till"].take();
    let after = |master: &Master, words: &[&str]| {
        master.job(&[&["till"], words].concat());
        let row = drift(master);
        json!([row["status"], row["failed"], row["changed"], row["would_change"]])
    };
    assert_eq!(
        after(&master, &["state.apply", "till", "test=True"]),
        json!(["unknown", [], [], []])
    );
    assert_eq!(after(&master, &["state.test"]), json!(["would change", [], [], ["motd"]]));
    assert_eq!(after(&master, &["state.apply"]), json!(["changed", [], ["motd"], []]));
    assert_eq!(after(&master, &["state.highstate"]), json!(["in sync", [], [], []]));
    master.write("srv/salt/till.sls", &format!("{sls}'=bad()': test.fail_without_changes"));
    assert_eq!(after(&master, &["state.apply"]), json!(["failed", ["=bad()"], [], []]));
    master.write("srv/salt/till.sls", "{{ oops(");
    assert_eq!(after(&master, &["state.apply"]), json!(["error", ["=bad()"], [], []]));
    assert!(drift(&master)["error"].as_str().unwrap().contains("till.sls"));
    let csv = master.runner(&["--out=csv", "state.drift"]).stdout;
    assert!(csv.starts_with(
        "id,status,time,jid,test,states,failed,changed,would_change,omitted,error\ntill,error,"
    ));

    master.write("srv/salt/till.sls", &sls);
    minion.stop();
    fs::write(&motd, "Defaced\n").unwrap();
    minion.configure("startup_states: highstate");
    minion.start();
    wait_for("the minion's own run", || drift(&master)["status"] == "changed");
    minion.kill();
    master.kill();
    master.start();
    let row = drift(&master);
    let details = row["details"].as_object().unwrap().values().collect::<Vec<_>>();
    assert!(
        matches!(details[..], [state] if state["changes"]["diff"].as_str().unwrap().contains("-Defaced"))
    );
    assert_eq!(json!([row["states"], row["test"], row["error"]]), json!([2, false, null]));
}
