//! Results on poor links, and minions that are full.

use serde_json::Value;
use skosh_tests::{
    fleet::{Master, Minion},
    process::wait_for,
    relay::Relay,
    transfer::noise,
};

/// A master, and its minion `a` behind a relay.
fn fleet(settings: &str) -> (Master, Relay, Minion) {
    let mut master = Master::new("");
    master.spawn_capped();
    master.wait_until_ready();
    let relay = Relay::to(master.port);
    let mut minion = Minion::new("a", &relay.address(), settings);
    minion.spawn_capped();
    master.accept("a");
    (master, relay, minion)
}

/// A command that prints this many letters.
fn letters(count: usize) -> String {
    format!("head -c {count} /dev/zero | tr '\\0' x")
}

fn length(returned: &Value) -> usize {
    returned.as_str().unwrap_or_else(|| panic!("{returned}")).len()
}

#[test]
fn a_long_result_arrives_over_a_link_that_is_cut_every_200_kb() {
    let (master, relay, _minion) = fleet("");
    relay.cut_every(200_000);
    // Deflating takes a quarter off this.
    let command = "head -c 345000 /dev/urandom | base64 -w 0";
    assert_eq!(length(&master.job(&["a", "cmd.run", command])["a"]), 460_000);
    assert!(relay.bytes() < 450_000, "{} bytes crossed", relay.bytes());
}

#[test]
fn a_file_arrives_over_a_link_that_is_cut_before_one_piece_has_crossed() {
    let (master, relay, minion) = fleet("");
    let text = noise(350_000);
    master.write("srv/salt/numbers", "");
    std::fs::write(master.path("srv/salt/numbers"), &text).unwrap();
    relay.cut_every(100_000);
    let copy = minion.path("numbers");
    let jid = master.start_job(&["a", "cp.get_file", "salt://numbers", copy.to_str().unwrap()]);
    assert_eq!(master.outcome(&jid, "a"), copy.to_str().unwrap());
    assert!(std::fs::read(copy).unwrap() == text);
}

#[test]
fn results_that_pile_up_hold_new_jobs_back_and_none_is_lost() {
    let (master, relay, minion) = fleet("max_output: 4MiB\n");
    let (gate, marks) = (minion.path("gate"), minion.path("marks"));
    let begun = || std::fs::read(&marks).map_or(0, |marks| marks.len());
    let (gate_name, marks_name) = (gate.display(), marks.display());
    let wait = format!("echo >> {marks_name}; until test -e {gate_name}; do sleep 0.1; done");
    let command = format!("{wait}; {}", letters(4_000_000));
    let jids: Vec<_> = (0..28).map(|_| master.start_job(&["a", "cmd.run", &command])).collect();
    wait_for("16 jobs to begin", || begun() == 16);

    relay.hold_upstream(true);
    minion.write("gate", "");
    let ended = || minion.log().matches("ends with return code").count();
    wait_for("all that have begun to end", || ended() == begun());
    // Each of the first eight to end may let another begin, and the ninth fills the room.
    assert!(begun() <= 24, "{} jobs began", begun());
    relay.hold_upstream(false);
    jids.iter().for_each(|jid| assert_eq!(length(&master.outcome(jid, "a")), 4_000_000));
}

/// States that print 1 MB each, of which the last fails.
fn loud_states(master: &Master, count: usize) {
    let state = |number| {
        let code = u8::from(number == count);
        format!("s{number}:\n  cmd.run:\n    - name: {}; exit {code}\n", letters(1_000_000))
    };
    master.write("srv/salt/loud.sls", &(1..=count).map(state).collect::<String>());
}

fn assert_every_verdict(returned: &Value, count: usize) {
    let states = returned.as_object().unwrap_or_else(|| panic!("{returned}"));
    assert_eq!(states.len(), count);
    for state in states.values() {
        assert_eq!(state["result"], state["__id__"] != format!("s{count}"));
        assert!(state["changes"]["stdout"].as_str().unwrap().contains("x[cut]x"));
        assert!(state["warnings"][0].as_str().unwrap().starts_with("Cut from 1000"));
    }
}

#[test]
fn every_verdict_survives_a_state_result_that_is_too_long() {
    let (master, _relay, _minion) = fleet("");
    loud_states(&master, 20);
    assert_every_verdict(&master.job(&["a", "state.apply", "loud"])["a"], 20);
}

#[test]
fn every_verdict_of_a_scheduled_run_survives_too() {
    let (master, _relay, _minion) = fleet("");
    loud_states(&master, 3);
    master.job(&["a", "schedule.add", "loud", "function=state.apply", "job_args=[loud]", "days=1"]);
    master.job(&["a", "schedule.run_job", "loud"]);
    let jid = wait_for("the scheduled run", || {
        let jobs = master.ask(&["jobs.list_jobs", "search_function=state.apply"]);
        jobs.as_object()?.keys().next().cloned()
    });
    assert_every_verdict(&master.outcome(&jid, "a"), 3);
}

#[test]
fn diagnostics_and_a_restart_get_past_more_hung_jobs_than_a_minion_takes() {
    let (master, _relay, minion) = fleet("");
    (0..40).for_each(|_| drop(master.start_job(&["a", "test.sleep", "3600"])));
    assert_eq!(master.job(&["a", "grains.get", "id"])["a"], "a");
    assert!(master.job(&["a", "log.tail"])["a"].to_string().contains("test.sleep"));
    assert!(master.job(&["a", "status.uptime"])["a"].is_object());

    // A restart gives other jobs a minute to end, so here it is enough that it has begun.
    let restart = master.start_job(&["a", "agent.restart"]);
    let job = wait_for("the restart to begin", || {
        let job = master.job(&["a", "saltutil.find_job", &restart])["a"].take();
        let ended = master.ask(&["jobs.lookup_jid", &restart]).get("a").cloned();
        ended.or(job.get("pid").is_some_and(|pid| pid != 0).then_some(job))
    });
    assert_eq!(job["fun"], "agent.restart", "{job} {}", minion.log());
}

#[test]
fn a_kill_also_ends_the_jobs_that_the_master_still_holds() {
    let (master, _relay, minion) = fleet("process_count_max: 1");
    master.start_job(&["a", "test.sleep", "3600"]);
    let (ran, mut jids) = (minion.path("ran"), Vec::new());
    let touch = format!("touch {}", ran.display());
    (0..40).for_each(|_| jids.push(master.start_job(&["a", "cmd.run", &touch])));
    let has_not_begun =
        |jid: &String| master.outcome(jid, "a").to_string().contains("before it began");
    master.job(&["a", "saltutil.kill_job", &jids[39]]);
    assert!(has_not_begun(&jids[39]));
    assert_eq!(master.ask(&["jobs.lookup_jid", &jids[38]]).get("a"), None);
    master.job(&["a", "saltutil.kill_all_jobs"]);
    assert!(jids.iter().all(has_not_begun) && !ran.exists());
}

#[test]
fn a_link_of_19200_bits_a_second_is_not_called_silent() {
    let (master, relay, _minion) = fleet("");
    relay.limit_rate(2400);
    // Each way is one frame that takes longer than the timeout.
    let text = "x".repeat(16_000);
    assert_eq!(master.job(&["-t", "5", "a", "test.echo", &text])["a"], text);
}
