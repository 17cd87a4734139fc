use skosh_core::{
    job::{BootNonce, JobNumber, Status},
    master::Sent,
};

use super::*;
use crate::control::KeyState;

const FRESH: StoreId = StoreId([9; 8]);

fn from_sql(sql: &str) -> Result<Store> {
    let db = Connection::open_in_memory().unwrap();
    db.execute_batch(sql).unwrap();
    Store::new(db, FRESH)
}

/// A dump of a version 1 store: an accepted minion, a finished job, a sent one and a queued one.
fn sample() -> Store {
    from_sql(include_str!("../../samples/store-v1.sql")).unwrap()
}

#[test]
fn the_checked_in_sample_opens_whole() {
    let store = sample();
    assert_eq!(store.id(), StoreId([1; 8]));
    let [(name, record, grains)] = &store.keys().unwrap()[..] else { panic!() };
    assert_eq!(
        (&*name.id, record.state, record.last_number.count, &grains[..]),
        ("0777", KeyState::Accepted, 2, &b"\x81\xa2os\xa6Debian"[..])
    );
    let finished = store.job("1").unwrap().unwrap();
    assert_eq!(store.results_after(finished.id, 0).unwrap()[0].body, b"\xa2hi");

    let runs: Vec<_> = store
        .open_jobs()
        .unwrap()
        .iter()
        .map(|(id, _)| store.open_runs(*id).unwrap()[0].1)
        .collect();
    assert_eq!(
        runs,
        [Some(Sent { number: JobNumber { epoch: 0, count: 2 }, boot: BootNonce([0xbb; 8]) }), None]
    );
}

#[test]
fn an_old_store_gains_a_mine_that_outlasts_a_restart() {
    let mut store = sample();
    assert_eq!(store.mine_sizes("0777").unwrap(), []);
    store.save_mine_entry("0777", "ip", b"\xa1a");
    store.save_mine_entry("0777", "ip", b"\xa2ab");
    store.save_mine_entry("other", "ip", b"\xc3");
    store.commit().unwrap();
    let mut store = Store::new(store.into_database(), FRESH).unwrap();
    assert_eq!(store.mine_sizes("0777").unwrap(), [("ip".into(), 3)]);
    assert_eq!(store.mine_entry("0777", "ip").unwrap().unwrap(), b"\xa2ab");
    store.delete_mine("0777");
    assert_eq!(store.mine_senders("ip").unwrap(), ["other"]);
}

#[test]
fn another_programs_database_or_a_later_version_is_refused() {
    assert!(matches!(from_sql("CREATE TABLE tills (id)"), Err(Error::Foreign)));
    assert!(matches!(
        from_sql(&format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 99")),
        Err(Error::LaterVersion(99))
    ));
}

#[test]
fn a_write_that_fails_takes_its_whole_commit_with_it() {
    let mut store = sample();
    store.delete_grains("0777");
    store.add_run(2, "0777");
    assert!(store.commit().is_err(), "that run exists already");
    assert!(!store.keys().unwrap()[0].2.is_empty());
    store.delete_grains("0777");
    assert!(store.commit().is_ok() && store.keys().unwrap()[0].2.is_empty());
}

#[test]
fn a_late_outcome_replaces_only_a_guess_and_cannot_join_anothers_job() {
    let (mut store, now) = (sample(), WallTime::default());
    store.declare_restored();
    assert_eq!(store.results_after(3, 0).unwrap()[0].status, Status::UNKNOWN);
    assert_eq!(store.job_for_late_outcome("3", "0777", now), Some(3));
    assert_eq!(store.job_for_late_outcome("1", "0777", now), None);
    assert_eq!(store.job_for_late_outcome("3", "intruder", now), None);
    assert_eq!(
        ["0777", "other"].map(|id| store.job_for_late_outcome("lost", id, now)),
        [Some(4); 2]
    );
}
