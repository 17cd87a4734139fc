//! Jobs that a minion runs by itself.

use std::fs;

use serde_json::{Value, json};
use skosh_data::calendar::WallTime;
use skosh_tests::{
    fleet::{Master, Minion, json},
    process::wait_for,
};

/// The ids of an entry's jobs in the history, oldest first.
fn runs(master: &Master, name: &str) -> Vec<String> {
    let Value::Object(jobs) = master.ask(&["jobs.list_jobs"]) else { panic!() };
    jobs.into_iter().filter(|(_, job)| job["Schedule"] == name).map(|(jid, _)| jid).collect()
}

/// What the first of them returned.
#[track_caller]
fn first_result(master: &Master, name: &str) -> Value {
    let jid = wait_for(&format!("a run of {name}"), || runs(master, name).into_iter().next());
    master.outcome(&jid, "till")
}

/// An entry that adds a line to a file of its name at each run, and then runs `rest`.
fn counting(minion: &Minion, name: &str, rest: &str, timing: &str) -> String {
    let command = format!("echo >>{}; {rest}", minion.path(name).display());
    format!("  {name}: {{function: cmd.run, args: ['{command}'], {timing}}}\n")
}

fn count(minion: &Minion, name: &str) -> usize {
    fs::read(minion.path(name)).unwrap_or_default().len()
}

#[test]
fn entries_in_the_settings_run_and_a_wrong_one_is_named() {
    let master = Master::started("");
    master.write("srv/salt/base.sls", "ready: test.succeed_without_changes");
    let mut minion = Minion::new("till", &master.address(), "");
    let quiet = counting(&minion, "quiet", "true", "seconds: 1, return_job: False");
    minion.configure(&format!(
        "startup_states: sls\nsls_list: [base]\ndisable_modules: [file]\nschedule:\n{quiet}  \
         hello: {{function: test.echo, job_args: [hi], days: 1}}\n  \
         barred: {{function: file.read, args: [/etc/passwd], days: 1}}\n  \
         typo: {{function: test.ping, minuts: 1}}\n"
    ));
    minion.start();
    wait_for("runs before any master accepts it", || count(&minion, "quiet") >= 2);
    minion.wait_for_log("line 8: schedule: 'typo' will not run: minuts:");
    master.accept("till");

    assert_eq!(first_result(&master, "hello"), "hi");
    let job = master.ask(&["jobs.list_job", &runs(&master, "hello")[0]]);
    assert_eq!(
        json!([job["Function"], job["Arguments"], job["Target"]]),
        json!(["test.echo", ["hi"], "till"])
    );
    assert_eq!(first_result(&master, "barred"), "'file.read' is not available.");
    let states = first_result(&master, "__startup_states");
    assert_eq!(states["test_|-ready_|-ready_|-succeed_without_changes"]["result"], true);
    let listed = &master.job(&["till", "schedule.list", "return_yaml=False"])["till"];
    assert!(listed["typo"]["error"].as_str().unwrap().contains("did you mean 'minutes'"));

    minion.configure("schedule: {later: {function: test.ping, hours: 1}}");
    minion.reload();
    assert_eq!(first_result(&master, "later"), true);
    assert_eq!(
        master.job(&["till", "schedule.list"])["till"],
        "schedule:\n  later:\n    enabled: true\n    function: test.ping\n    hours: 1\n    \
         name: later\n    saved: true\n"
    );
    let totals = ["quiet", "hello", "__startup_states"].map(|name| runs(&master, name).len());
    assert_eq!(totals, [0, 1, 1]);
}

#[test]
fn a_pillar_schedule_and_its_results_outlast_restarts_with_the_master_away() {
    let mut master = Master::started("");
    let mut minion = master.minion("till", "");
    assert!(!minion.state_dir().join("schedule").exists());
    let hold = minion.path("hold");
    let slow = format!("while [ -e {} ]; do sleep 0.1; done", hold.display());
    let entries = [("quick", "echo done"), ("slow", &slow)]
        .map(|(name, rest)| counting(&minion, name, rest, "days: 1"));
    master.write("srv/pillar/top.sls", "base: {till: [jobs]}");
    master.write("srv/pillar/jobs.sls", &format!("pin: hunter2\nschedule:\n{}", entries.concat()));
    minion.stop();
    minion.start();
    assert_eq!([first_result(&master, "quick"), first_result(&master, "slow")], ["done", ""]);
    let stored = fs::read(minion.state_dir().join("schedule")).unwrap();
    assert!(!String::from_utf8_lossy(&stored).contains("hunter2"));

    master.stop();
    minion.stop();
    minion.write("hold", "");
    minion.start();
    wait_for("the second runs", || {
        count(&minion, "slow") == 2 && minion.log().matches("'quick') ends").count() == 2
    });
    minion.stop();
    fs::remove_file(hold).unwrap();
    let ledger = minion.state_dir().join("ledger");
    let undelivered = fs::read(&ledger).unwrap();
    let listed = json(&minion.verb(&["call", "--out=json", "schedule.list", "return_yaml=False"]));
    assert_eq!(listed["local"]["quick"]["days"], 1);

    // The second time, the disk has forgotten that these two results were delivered.
    master.start();
    for total in [3, 4] {
        fs::write(&ledger, &undelivered).unwrap();
        minion.start();
        wait_for("all results", || {
            ["quick", "slow"].map(|it| runs(&master, it).len()) == [total; 2]
        });
        minion.stop();
    }
    assert_eq!(count(&minion, "quick"), 4);
    assert_eq!(master.outcome(&runs(&master, "quick")[1], "till"), "done");
    let cut_short = master.outcome(&runs(&master, "slow")[1], "till");
    assert!(cut_short.as_str().unwrap().contains("interrupted"));

    // Neither end was there to see the schedule go.
    master.stop();
    master.write("srv/pillar/jobs.sls", "pin: hunter2");
    master.start();
    minion.start();
    wait_for("an empty schedule", || {
        master.job(&["till", "schedule.list"])["till"] == "schedule: {}\n"
    });
}

#[test]
fn a_blackout_in_local_pillar_stops_sent_and_scheduled_jobs() {
    let mut master = Master::started("");
    master.write("srv/pillar/top.sls", "base: {till: [rules]}");
    master.write("srv/pillar/rules.sls", "{}");
    let mut minion = master.minion("till", "");
    let call =
        |master: &Master, words: &[&str]| master.job(&[&["till"], words].concat())["till"].take();
    let is_barred = |result: Value| result.as_str().is_some_and(|text| text.contains("blackout"));
    let entry = counting(&minion, "count", "true", "days: 1");
    let rules = format!("minion_blackout_whitelist: [test.echo]\nschedule:\n{entry}");
    master.write("srv/pillar/rules.sls", &format!("{rules}minion_blackout: True"));
    assert_eq!(call(&master, &["saltutil.refresh_pillar"]), true);
    assert!(is_barred(call(&master, &["test.ping"])) && is_barred(first_result(&master, "count")));
    assert_eq!(call(&master, &["test.echo", "allowed"]), "allowed");

    // A job that waits for the minion must not slip past a master that has just started.
    minion.stop();
    let queued = master.start_job(&["--queue", "1h", "till", "cmd.run", "true"]);
    master.stop();
    master.start();
    minion.start();
    assert!(is_barred(master.outcome(&queued, "till")));
    wait_for("the run at the start", || runs(&master, "count").len() == 2);
    assert_eq!(count(&minion, "count"), 0);

    master.write("srv/pillar/rules.sls", &rules);
    assert_eq!(call(&master, &["saltutil.refresh_pillar"]), true);
    assert_eq!(call(&master, &["test.ping"]), true);
}

#[test]
fn when_is_in_local_time_and_a_moment_missed_while_off_is_made_up() {
    let master = Master::started("auto_accept: True");
    let in_hours = |hours: u64| WallTime(skosh_host::clock::wall().0 + hours * 3_600_000_000).utc();
    let times = [1, 2, 3].map(in_hours).map(|it| format!("'{}:{:02}'", it.hour, it.minute));
    let entry = format!("{{function: test.ping, when: [{}]}}", times.join(", "));
    let mut minion = Minion::new("till", &master.address(), &format!("schedule: {{due: {entry}}}"));
    let mut command = minion.own_command();
    minion.spawn(command.env("TZ", "UTC0"));
    master.wait_for_minion("till");
    minion.stop();
    assert_eq!(runs(&master, "due"), [""; 0]);

    // Five hours to the east, all three have passed.
    for _ in 0..2 {
        let mut command = minion.own_command();
        minion.spawn(command.env("TZ", "EAST-5"));
        assert_eq!(first_result(&master, "due"), true);
        master.wait_for_minion("till");
        minion.stop();
    }
    assert_eq!(runs(&master, "due").len(), 1);
}

#[test]
fn a_result_too_large_for_a_request_is_filed_as_cut() {
    let master = Master::started("auto_accept: True");
    let entry = |bytes| format!("{{function: cmd.run, args: ['yes | head -c {bytes}'], days: 1}}");
    let (fits, over) = (entry(1_048_000), entry(1_048_577));
    let settings = format!("max_output: 2MiB\nschedule: {{fits: {fits}, over: {over}}}");
    let _minion = Minion::started("till", &master.address(), &settings);
    assert_eq!(first_result(&master, "fits").as_str().unwrap().len(), 1_047_999);
    assert!(first_result(&master, "over").as_str().unwrap().contains("was cut"));
}

#[test]
fn jobs_change_the_running_schedule_and_the_change_outlasts_a_restart() {
    let master = Master::started("");
    let mut minion = master.minion("till", "");
    let comment =
        |words: &[&str]| master.job(&[&["till"], words].concat())["till"]["comment"].take();
    comment(&["schedule.add", "now", "function=test.echo", "job_args=[hi]", "days=1"]);
    assert_eq!(first_result(&master, "now"), "hi");

    comment(&["schedule.add", "held", "function=test.ping", "days=1", "enabled=False"]);
    assert_eq!(comment(&["schedule.run_job", "held"]), "Job held is disabled.");
    comment(&["schedule.run_job", "held", "force=True"]);
    assert_eq!(first_result(&master, "held"), true);

    assert_eq!(comment(&["schedule.delete", "now"]), "Deleted Job now from schedule.");
    comment(&["schedule.add", "brief", "function=test.ping", "days=1", "persist=False"]);
    minion.kill();
    minion.start();
    let listed = master.job(&["till", "schedule.list", "return_yaml=False"])["till"].take();
    assert_eq!(listed.as_object().unwrap().keys().collect::<Vec<_>>(), ["held"]);
    assert_eq!(master.job(&["till", "status.master", &master.address()])["till"], true);
}
