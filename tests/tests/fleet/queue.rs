//! Queued jobs, and rollouts that the master runs. `simulation` has the finer points of both.

use std::fs;

use serde_json::{Value, json};
use skosh_tests::{
    fleet::{Master, program},
    process::wait_for,
    release::{impostor, publish, restamp, stripped, version},
};

/// Waits until `jobs.progress` has `wanted` under `field`, and returns all that it has.
#[track_caller]
fn wait_for_progress(master: &Master, jid: &str, field: &str, wanted: Value) -> Value {
    wait_for(&format!("the {field} of {jid} to be {wanted}"), || {
        Some(master.ask(&["jobs.progress", jid])).filter(|progress| progress[field] == wanted)
    })
}

/// A command that notes its start in `trace`, and ends once the file `gate` exists.
fn gated(master: &Master, gate: &str, note: &str) -> String {
    let [trace, gate] = ["trace", gate].map(|name| master.path(name).display().to_string());
    format!("echo {note} >> {trace}; until [ -e {gate} ]; do sleep 0.05; done")
}

fn trace(master: &Master) -> String {
    fs::read_to_string(master.path("trace")).unwrap_or_default()
}

#[test]
fn a_queued_state_run_waits_for_one_that_is_not_queued() {
    let master = Master::started("");
    let _minion = master.minion("till", "");
    let single = |note| format!("name={}", gated(&master, "gate", note));
    master.start_job(&["till", "state.single", "cmd.run", &single("own")]);
    wait_for("the first run", || trace(&master) == "own\n");
    let words = ["--queue", "1d", "till", "state.single", "cmd.run", &single("queued")];
    let refused = master.start_job(&[&words[..], &["queue=False"]].concat());
    let waiting = master.start_job(&words);
    assert!(master.outcome(&refused, "till").to_string().contains("is running as PID"));
    wait_for_progress(&master, &waiting, "minions", json!({"till": "running"}));

    let mistyped = master.runner(&["jobs.cancel", &waiting, "tgt=tll"]);
    assert!(!mistyped.status.success() && mistyped.stderr.contains("no minion of this job"));
    assert!(master.runner(&["jobs.queued", "tll"]).stderr.contains("No accepted minion matches"));
    let csv = |runner| master.runner(&[runner, &waiting, "--out=csv"]).stdout;
    assert_eq!(csv("jobs.progress"), "id,state\ntill,running\n");
    assert_eq!(csv("jobs.cancel"), "id,outcome,state\ntill,too_late,running\n");
    master.write("gate", "");
    wait_for_progress(&master, &waiting, "minions", json!({"till": "succeeded"}));
    assert_eq!(trace(&master), "own\nqueued\n");
}

#[test]
fn queued_state_runs_wait_through_restarts_and_all_run_in_order() {
    let mut master = Master::started("");
    let mut minion = master.minion("till", "");
    minion.stop();
    master.wait_for_row("till", "state", "down");
    let [first, second, third] = ["one", "two", "three"].map(|name| {
        let command = gated(&master, "gate", name);
        master.write(
            &format!("srv/salt/{name}.sls"),
            &format!("x: {{cmd.run: [name: '{command}']}}"),
        );
        master.start_job(&["--queue", "1d", "till", "state.apply", name])
    });
    master.kill();
    master.start();
    let queued = master.ask(&["jobs.queued"]);
    let field = |queued: &Value, name: &str| -> Value {
        queued["till"].as_array().unwrap().iter().map(|job| job[name].clone()).collect()
    };
    assert_eq!(field(&queued, "arguments"), json!([["one"], ["two"], ["three"]]));
    assert_eq!(queued["till"][0]["waits_for"], "the minion to connect");
    assert_eq!(master.ask(&["jobs.queued", "other-*"]), json!({}));

    minion.start();
    wait_for("the first run", || trace(&master) == "one\n");
    master.kill();
    master.start();
    master.wait_for_minion("till");
    let behind = format!("job {first}");
    assert_eq!(field(&master.ask(&["jobs.queued"]), "waits_for"), json!([behind, behind]));
    assert_eq!(
        master.ask(&["jobs.cancel", &first]),
        json!({"cancelled": [], "too_late": {"till": "running"}, "never_ran": {}})
    );
    assert_eq!(
        master.ask(&["jobs.cancel", &second]),
        json!({"cancelled": ["till"], "too_late": {}, "never_ran": {}})
    );
    master.write("gate", "");
    wait_for_progress(&master, &third, "minions", json!({"till": "succeeded"}));
    assert_eq!(trace(&master), "one\nthree\n");
    assert_eq!(master.outcome(&second, "till"), "Job not run: it was cancelled first.");
    assert_eq!(master.ask(&["jobs.cancel", &second])["never_ran"], json!({"till": "cancelled"}));
    assert!(master.runner(&["jobs.pause", &third]).stderr.contains("is no rollout"));
    assert!(master.runner(&["jobs.cancel", "123"]).stderr.contains("there is no job '123'"));
}

#[test]
fn a_rollout_outlives_its_command_and_a_restart_of_both_ends() {
    let mut master = Master::started("");
    let [_a, mut b, mut c, mut d] = ["a", "b", "c", "d"].map(|id| master.minion(id, ""));
    for (id, minion) in [("c", &mut c), ("d", &mut d)] {
        minion.stop();
        master.wait_for_row(id, "state", "down");
    }
    let command = gated(&master, "gate", "ran");
    let jid = master.start_job(&["--queue", "1d", "-b", "25%", "*", "cmd.run", &command]);
    wait_for("the first minion", || trace(&master) == "ran\n");
    assert_eq!(master.ask(&["jobs.queued", "b"])["b"][0]["waits_for"], "a place in the batch");
    assert_eq!(master.ask(&["jobs.pause", &jid])["state"], "paused");

    master.kill();
    b.kill();
    master.write("gate", "");
    master.start();
    b.start();
    let states = json!({"a": "succeeded", "b": "waiting", "c": "absent", "d": "absent"});
    assert_eq!(wait_for_progress(&master, &jid, "minions", states)["state"], "paused");
    assert_eq!(
        master.ask(&["jobs.cancel", &jid, "tgt=[ad]"]),
        json!({"cancelled": ["d"], "too_late": {"a": "succeeded"}, "never_ran": {}})
    );
    assert_eq!(master.ask(&["jobs.resume", &jid])["state"], "running");
    c.start();
    let done = wait_for_progress(&master, &jid, "state", json!("finished"));
    assert_eq!(done["counts"], json!({"succeeded": 3, "cancelled": 1}));
    assert_eq!(trace(&master), "ran\n".repeat(3));
}

#[test]
fn a_bad_update_stops_at_its_first_failure_and_goes_on_once_it_is_mended() {
    let master = Master::started("");
    let _minions = ["a", "b", "c"].map(|id| master.minion(id, ""));
    let own = stripped(&program("skosh-minion"));
    publish(&master, &impostor("#!/bin/sh\nexit 3", &own));
    let jid = master.start_job(&["--queue=1d", "-b1", "--max-failures=1", "*", "agent.update"]);
    let stopped = wait_for_progress(&master, &jid, "state", json!("stopped"));
    assert_eq!(stopped["minions"], json!({"a": "failed", "b": "waiting", "c": "waiting"}));
    master.wait_for_log(&format!("stopped the rollout {jid}"));

    publish(&master, &restamp(&own, '9'));
    master.ask(&["jobs.resume", &jid]);
    let done = wait_for_progress(&master, &jid, "state", json!("finished"));
    assert_eq!(done["counts"], json!({"succeeded": 2, "failed": 1}));
    assert_eq!(master.job(&["c", "test.version"])["c"], version('9'));

    let done = master.skosh(&["-b1", "--max-failures=2", "*", "cmd.run", "false"]);
    assert!(done.stderr.contains("Not run on: ['c']"), "{done:?}");
}
