//! The reactor of a standalone master. `skosh-sls` tests what an event can do in a reaction's file.

use std::fs;

use serde_json::{Value, json};
use skosh_master::hub::MAX_CHAIN;
use skosh_tests::{
    fleet::{Master, Minion},
    process::wait_for,
};

/// The jobs of this function in the history, oldest first.
fn jobs(master: &Master, function: &str) -> Vec<Value> {
    let found = master.ask(&["jobs.list_jobs", &format!("search_function={function}")]);
    found.as_object().unwrap().values().cloned().collect()
}

fn send(master: &Master, id: &str, tag: &str, data: Value) {
    assert_eq!(master.job(&[id, "event.send", tag, &data.to_string()])[id], true);
}

#[test]
fn reactions_run_through_restarts_and_wrong_entries_are_named() {
    let mut master = Master::new(
        "reactor:
           - salt/auth: [salt://accept.sls]
           - 'salt/beacon/*/diskusage/': [salt://missing.sls, salt://broken.sls, 'reactor/*.sls']
           - no/files: []
           - just text
           - ftp/file: ['ftp://host/a.sls']",
    );
    master.write(
        "srv/salt/accept.sls",
        "{% if data.act == 'pend' and data.id.startswith('till') %}
accept: {wheel.key.accept: [match: {{ data.id }}]}
{% endif %}",
    );
    master.write("srv/salt/broken.sls", "{{ data.nothing.here }}");
    let notes = master.path("notes");
    master.write("reactor/.hidden.sls", "a: {local.test.echo: [tgt: '*', arg: [hidden]]}");
    master.write(
        "reactor/disk.sls",
        &format!(
            "theirs:
  local.test.echo:
    - tgt: {{{{ data.data.target }}}}
note:
  local.file.append:
    - tgt: {{{{ data.id }}}}
    - arg:
      - {}
      - {{{{ data.data.mount }}}} is full
",
            notes.display()
        ),
    );
    master.write("notes", "");
    master.start();
    for line in [
        "line 4: reactor: 'no/files' will not run",
        "line 5: reactor: an entry",
        "not 'ftp://host/a.sls'",
    ] {
        master.wait_for_log(line);
    }
    assert_eq!(master.ask(&["reactor.list"]).as_array().unwrap().len(), 2);
    let [mut till, _stranger] =
        ["till", "stranger"].map(|id| Minion::started(id, &master.address(), ""));
    master.wait_for_minion("till");

    let hostile = "{{ 6 * 7 }}\nevil: {local.test.echo: [tgt: '*', arg: [x]]}\n#";
    for mount in ["/var", hostile] {
        send(
            &master,
            "till",
            "salt/beacon/till/diskusage/",
            json!({"mount": mount, "target": "*"}),
        );
        let expected = format!("{mount} is full\n");
        wait_for("the reaction", || fs::read_to_string(&notes).unwrap().contains(&expected));
        if mount != hostile {
            till.kill();
            master.stop();
            master.start();
            till.start();
            master.wait_for_minion("till");
        }
    }
    for line in [
        "missing.sls, for salt/beacon/till/diskusage/: there is no such file",
        "broken.sls, line 1",
        "'theirs' failed: `tgt` would hold '*'",
    ] {
        master.wait_for_log(line);
    }
    assert!(jobs(&master, "test.echo").is_empty());
    assert!(jobs(&master, "file.append").iter().all(|job| job["User"] == "(reactor)"));
    master.wait_for_row("stranger", "state", "pending");
}

#[test]
fn a_reaction_that_causes_its_own_event_is_stopped_and_counted() {
    let master = Master::started("reactor: ['salt/job/*': salt://again.sls]");
    master.write(
        "srv/salt/again.sls",
        "{% if data.fun == 'test.echo' and 'return' in data %}
again: {local.test.echo: [tgt: till, arg: [x]]}
{% endif %}",
    );
    let _till = master.minion("till", "");
    master.job(&["till", "test.echo", "x"]);
    wait_for("the end of the loop", || {
        master.ask(&["reactor.status"])["looped"] == json!({"till": 1})
    });
    assert_eq!(jobs(&master, "test.echo").len(), 1 + usize::from(MAX_CHAIN));
    master.wait_for_log("look for a loop");
}

#[test]
fn a_reaction_can_run_a_runner_and_queue_a_job_and_a_reload_brings_it_in() {
    let mut master = Master::started("");
    let [_a, _b, mut away] = ["a", "b", "away"].map(|id| master.minion(id, ""));
    away.stop();
    master.wait_for_row("away", "state", "down");
    master.write(
        "srv/salt/stopped.sls",
        "tell: {local.test.echo: [tgt: away, queue: 1d, args: [text: {{ data.jid }}]]}
cancel: {runner.jobs.cancel: [jid: {{ data.jid }}]}",
    );
    master.configure("reactor: ['skosh/rollout/*/stopped': salt://stopped.sls]");
    master.reload();
    master.wait_for_log("reloaded the settings");
    let jid = master.start_job(&["-b1", "--failhard", "[ab]", "cmd.run", "false"]);
    wait_for("the cancellation", || master.ask(&["jobs.progress", &jid])["state"] == "finished");
    assert_eq!(
        master.ask(&["jobs.progress", &jid])["counts"],
        json!({"failed": 1, "cancelled": 1})
    );
    assert_eq!(master.ask(&["jobs.queued"])["away"][0]["arguments"][0]["text"], jid);
}

#[test]
fn a_runner_that_does_not_end_is_given_up_and_the_next_entry_runs() {
    let master = Master::started("reactor: [slow: salt://slow.sls]");
    master.write(
        "srv/salt/slow.sls",
        "slow: {runner.survey.hash: [arg: [till, test.sleep, 600]]}\nnext: runner.manage.present",
    );
    let _till = master.minion("till", "");
    send(&master, "till", "slow", json!({}));
    master.wait_for_log("'next' ran manage.present");
    assert!(master.log().contains("'slow' failed: it did not end within 30 s"));
}
