//! The two promises, held against a release that `cargo xtask test compat` builds from git history:
//! its programs work with today's, what it stored opens whole, and what it offered is still there.

mod boards;
mod pairings;
mod stored;
mod surface;

use serde_json::Value;
use skosh_tests::{
    fleet::{Build, Master, Minion},
    process::wait_for,
};

fn start_master(build: Build, settings: &str) -> Master {
    let mut master = Master::new(settings);
    master.build = build;
    master.start();
    master
}

/// A minion of `master`, started and not yet accepted.
fn start_minion(build: Build, master: &Master, id: &str, settings: &str) -> Minion {
    let mut minion = Minion::new(id, &master.address(), settings);
    minion.build = build;
    minion.start();
    minion
}

fn accepted_minion(build: Build, master: &Master, id: &str, settings: &str) -> Minion {
    let minion = start_minion(build, master, id, settings);
    master.accept(id);
    minion
}

/// What the minion `till` returns for a function and its arguments.
#[track_caller]
fn run(master: &Master, words: &[&str]) -> Value {
    master.job(&[&["till"], words].concat())["till"].take()
}

/// Gives every minion this pillar.
fn set_pillar(master: &Master, pillar: &str) {
    master.write("srv/pillar/all.sls", pillar);
    master.write("srv/pillar/top.sls", "base: {'*': [all]}");
}

/// Waits for `till` to run a schedule's entry, and returns the result.
#[track_caller]
fn scheduled_result(master: &Master, entry: &str) -> Value {
    let jid = wait_for(&format!("a run of {entry}"), || {
        let jobs = master.ask(&["jobs.list_jobs"]);
        let mut jobs = jobs.as_object()?.iter();
        jobs.find(|(_, job)| job["Schedule"] == entry).map(|(jid, _)| jid.clone())
    });
    master.outcome(&jid, "till")
}
