//! The daily work, between each build of the master and each build of the minion.

use std::fs;

use serde_json::{Value, json};
use skosh_tests::{
    fleet::{
        Build::{self, Current, Released},
        json,
    },
    release::{publish, restamp, stripped, update, version},
};

use crate::{accepted_minion, run, scheduled_result, set_pillar, start_master};

fn jobs(master: Build, minion: Build) {
    let mut master = start_master(master, "");
    let mut minion = accepted_minion(minion, &master, "till", "grains: {site: north}");
    assert_eq!(master.job(&["-G", "site:north", "test.ping"]), json!({"till": true}));
    let all = run(&master, &["cmd.run_all", "cat; echo $A >&2; exit 3", "stdin=in", "env={A: b}"]);
    assert_eq!(json!([all["stdout"], all["stderr"], all["retcode"]]), json!(["in", "b", 3]));
    // These bodies take many chunks, in both directions.
    let long = "ü".repeat(50_000);
    assert_eq!(run(&master, &["test.echo", &long]), *long);
    assert!(
        run(&master, &["no.such"]).as_str().unwrap().starts_with("'no.such' is not available.")
    );

    let endless = master.start_job(&["till", "cmd.run", "sleep 600"]);
    minion.wait_for_log(&endless);
    assert_eq!(run(&master, &["saltutil.find_job", &endless])["fun"], "cmd.run");
    minion.kill();
    master.wait_for_row("till", "state", "down");
    let queued = master.start_job(&["--queue", "1h", "till", "cmd.run", "echo later"]);
    master.stop();
    master.start();
    minion.start();
    assert_eq!(master.outcome(&queued, "till"), "later");
    assert!(master.outcome(&endless, "till").as_str().unwrap().starts_with("Job interrupted"));

    assert!(master.key(&["-y", "--rotate-master-key"]).status.success());
    master.wait_for_stale(&[]);
    assert!(master.key(&["-y", "--retire-master-key"]).status.success());
    minion.stop();
    minion.start();
    assert_eq!(run(&master, &["test.ping"]), true);
    assert!(!master.log().contains("garbled") && !minion.log().contains("garbled"));
}

fn states(master: Build, minion: Build) {
    let master = start_master(master, "");
    set_pillar(&master, "greeting: Hello");
    let minion = accepted_minion(minion, &master, "till", "");
    let (motd, seen) = (minion.path("motd"), minion.path("seen"));
    master.write("srv/salt/top.sls", "base: {'*': [site, asking]}");
    master.write("srv/salt/motd", "{{ pillar.greeting }} {{ grains.id }}\n");
    let site = format!(
        "{}:\n  file.managed: [source: 'salt://motd', template: jinja, mode: '0600']\n\
         'echo >> {}':\n  cmd.run: [onchanges: [file: {0}]]",
        motd.display(),
        seen.display()
    );
    master.write("srv/salt/site.sls", &site);
    master.write("srv/salt/asking.sls", "{{ salt['cmd.run']('echo asked') }}: test.nop");
    let verdicts = |returned: Value| -> Vec<(Value, bool)> {
        let states = returned.as_object().unwrap_or_else(|| panic!("{returned}")).values();
        states.map(|state| (state["result"].clone(), state["changes"] != json!({}))).collect()
    };

    let dry = verdicts(run(&master, &["state.apply", "site", "test=True"]));
    assert!(dry.iter().all(|(result, _)| result.is_null()) && !motd.exists(), "{dry:?}");
    assert_eq!(verdicts(run(&master, &["state.apply", "site"])), vec![(json!(true), true); 2]);
    assert_eq!(fs::read_to_string(&motd).unwrap(), "Hello till\n");
    // The master sends a repeated run its plan unasked, and that plan must not be a stale one.
    assert_eq!(verdicts(run(&master, &["state.apply", "site"])), vec![(json!(true), false); 2]);
    set_pillar(&master, "greeting: Bye");
    assert_eq!(verdicts(run(&master, &["state.apply", "site"])), vec![(json!(true), true); 2]);
    assert_eq!(fs::read_to_string(&motd).unwrap(), "Bye till\n");
    assert_eq!(fs::read_to_string(&seen).unwrap(), "\n\n");

    assert_eq!(run(&master, &["state.apply"])["test_|-asked_|-asked_|-nop"]["result"], true);
    let called = json(&minion.verb(&["call", "--out=json", "pillar.get", "greeting"]));
    assert_eq!(called, json!({"local": "Bye"}));
}

/// A template's call to the machine is part of a state run, so a blackout that lets the run through
/// lets the call through too.
fn blackout(master: Build, minion: Build) {
    let master = start_master(master, "");
    master.write("srv/salt/asking.sls", "{{ salt['cmd.run']('echo asked') }}: test.nop");
    let _minion = accepted_minion(minion, &master, "till", "process_count_max: 1");
    set_pillar(&master, "minion_blackout: True\nminion_blackout_whitelist: [state.apply]");
    assert_eq!(run(&master, &["saltutil.refresh_pillar"]), true);
    assert!(run(&master, &["cmd.run", "true"]).as_str().unwrap().contains("blackout"));
    let applied = run(&master, &["state.apply", "asking"]);
    assert_eq!(applied["test_|-asked_|-asked_|-nop"]["result"], true, "{applied}");
}

fn files(master: Build, minion: Build) {
    let master = start_master(master, "file_recv: True");
    let minion = accepted_minion(minion, &master, "till", "");
    // This takes three pieces.
    let text: String = (0..100_000).map(|line| format!("{line}\n")).collect();
    master.write("srv/salt/app/big", &text);
    master.write("srv/salt/app/sub/small", "small");
    run(&master, &["cp.get_dir", "salt://app", minion.dir().to_str().unwrap()]);
    let big = minion.path("app/big");
    assert!(fs::read_to_string(&big).unwrap() == text);
    assert_eq!(fs::read_to_string(minion.path("app/sub/small")).unwrap(), "small");

    assert_eq!(run(&master, &["cp.push", big.to_str().unwrap(), "upload_path=/back"]), true);
    assert!(
        fs::read_to_string(master.state_dir().join("minions/till/files/back")).unwrap() == text
    );
}

fn schedules(master: Build, minion: Build) {
    let master = start_master(master, "");
    set_pillar(&master, "schedule: {from_pillar: {function: cmd.run, args: [echo a], days: 1}}");
    let settings = "schedule: {from_settings: {function: test.echo, args: [b], days: 1}}";
    let _minion = accepted_minion(minion, &master, "till", settings);
    assert_eq!(scheduled_result(&master, "from_pillar"), "a");
    assert_eq!(scheduled_result(&master, "from_settings"), "b");
}

/// The minion becomes the other build, and then its own again.
fn updates(master: Build, build: Build) {
    let master = start_master(master, "");
    let mut minion = accepted_minion(build, &master, "till", "");
    let other = if build == Released { Current } else { Released };
    for (next, digit) in [(other, '8'), (build, '9')] {
        publish(&master, &restamp(&stripped(&next.program("skosh-minion")), digit));
        let result = update(&master, "till", &[]);
        assert_eq!(json!([result["result"], result["new"]]), json!([true, version(digit)]));
        // The installed program must find the update again by the record that the update kept.
        minion.stop();
        minion.start();
        assert_eq!(run(&master, &["test.version"]), version(digit));
    }
}

macro_rules! in_every_pairing {
    ($($work:ident),*) => {$(
        mod $work {
            use super::{Current, Released};

            /// This shows that the test asks for nothing that the release could not do.
            #[test]
            fn released_master_and_released_minion() {
                super::$work(Released, Released);
            }

            #[test]
            fn released_master_and_current_minion() {
                super::$work(Released, Current);
            }

            #[test]
            fn current_master_and_released_minion() {
                super::$work(Current, Released);
            }

            #[test]
            fn current_master_and_current_minion() {
                super::$work(Current, Current);
            }
        }
    )*};
}

in_every_pairing!(jobs, states, blackout, files, schedules, updates);

/// The commands ship with their master, so the two differ only until the master is restarted.
#[test]
fn commands_of_another_build_than_the_running_master_work_or_ask_for_a_restart() {
    for (daemon, commands) in [(Released, Current), (Current, Released)] {
        let mut master = start_master(daemon, "");
        let _minion = accepted_minion(daemon, &master, "till", "");
        master.build = commands;
        let ping = master.skosh(&["till", "test.ping"]);
        for done in [ping, master.key(&["-L"]), master.runner(&["manage.up"])] {
            let works = done.status.success() && done.stdout.contains("till");
            assert!(works || done.stderr.contains("restart the master"), "{done:?}");
        }
    }
}
