use std::collections::BTreeMap;

use rusqlite::StatementStatus;
use skosh_core::{
    cause::Cause,
    job::{BootNonce, JobNumber, Status},
    master::Sent,
    wire::Chunk,
};

use super::{open::APPLICATION_ID, *};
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
    assert!(matches!(from_sql("CREATE TABLE tills (id)"), Err(Error::Damaged(Damage::Foreign))));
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

fn add_job(store: &mut Store) -> JobRowId {
    let (jid, function, call, origin, created, lapses, is_from_template) = Default::default();
    store.add_job(&Job { jid, function, call, origin, created, lapses, is_from_template }, &[])
}

fn trim(store: &mut Store, size: u64, awaited: &[(JobRowId, i64)]) -> Trimmed {
    let awaited = &BTreeMap::from_iter(awaited.iter().copied());
    store.commit().unwrap();
    let (cutoff, is_arriving) = (WallTime(0), &|body| body == 1);
    store.trim(&Bounds { size, cutoff, awaited, is_arriving, is_salt_waiting: true }).unwrap()
}

fn on_disk() -> (tempfile::TempDir, PathBuf, Store) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    Store::create(&path, FRESH).unwrap();
    let store = Store::open(&path).unwrap();
    (folder, path, store)
}

#[test]
fn results_that_a_command_or_salt_waits_for_pass_the_limit_up_to_a_bound() {
    let (_folder, _, mut store) = on_disk();
    let (job, body) = (add_job(&mut store), vec![7; 15 << 20]);
    let kept = |store: &Store| {
        let sql = "SELECT arrival FROM results WHERE length(body) > 0";
        store.rows(sql, [], |row| row.get::<_, i64>(0)).unwrap()
    };
    let fitting = MAX_AWAITED_BYTES as i64 / body.len() as i64;
    for minion in 0..=fitting {
        store.end_run(job, &minion.to_string(), Status::RETURNED, 0, &body);
    }
    assert!(trim(&mut store, 1 << 20, &[(job, 0)]).is_crowded);
    assert_eq!(kept(&store), Vec::from_iter(2..=fitting + 1));

    store.add_pending_return("3", job..job + 1);
    trim(&mut store, 1 << 20, &[(job, fitting)]);
    assert_eq!(kept(&store), [4, fitting + 1]);
    store.delete_pending_return("3", &(job..job + 1));
    assert!(!trim(&mut store, 1 << 20, &[]).is_crowded && kept(&store).is_empty());
}

#[test]
fn the_log_keeps_to_its_share_unless_a_reader_holds_it_and_then_writes_stop_at_the_limit() {
    let (_folder, path, mut store) = on_disk();
    trim(&mut store, 8 << 20, &[]);
    let wal = || with_ending(&path, "-wal").metadata().unwrap().len();
    let mut write = |byte| {
        store.save_grains("a", &vec![byte; 3 << 20]);
        store.commit()
    };
    assert!(write(0).is_ok() && wal() <= 1 << 20);

    let reader = Connection::open(&path).unwrap();
    reader.execute_batch("BEGIN; SELECT * FROM master").unwrap();
    let failure = (1..9).find_map(|byte| write(byte).err());
    assert!(matches!(failure, Some(Error::HeldByReader)) && wal() < 12 << 20);
    drop(reader);
    assert!((write(9).is_ok() || write(9).is_ok()) && wal() <= 1 << 20);
}

#[test]
fn a_devices_return_costs_the_same_however_many_devices_had_the_job() {
    let steps_with = |devices: usize| {
        let mut store = Store::new(Connection::open_in_memory().unwrap(), FRESH).unwrap();
        let job = add_job(&mut store);
        store.add_salt_job("salt", job..job + 1, &[]);
        for minion in (0..devices).map(|number| format!("a{number}")).chain(["z".into()]) {
            store.add_pending_return(&minion, job..job + 1);
            store.end_run(job, &minion, Status::RETURNED, 0, &[]);
            store.add_run(job, &format!("busy {minion}"));
        }
        assert!(store.pending_returns("salt", "z").unwrap()[0].is_finished);
        assert_eq!(store.answers("z", &(job..job + 1)).unwrap().len(), 1);
        [salt::PENDING_RETURNS, salt::ANSWERS]
            .map(|sql| store.db.prepare_cached(sql).unwrap().get_status(StatementStatus::VmStep))
    };
    assert_eq!(steps_with(10), steps_with(1000));
}

#[test]
fn chunks_that_no_body_needs_are_swept() {
    let mut store = sample();
    (1..=2).for_each(|body| store.add_chunk(body, Chunk { offset: 0, bytes: b"start" }));
    trim(&mut store, 1 << 30, &[]);
    assert_eq!([1, 2].map(|body| store.read_chunks(body).len()), [5, 0]);
}

#[test]
fn a_released_store_gains_a_record_and_its_queued_job_a_place_in_the_queue() {
    let queued_for_an_hour = "UPDATE jobs SET lapses = created + 3600000000 WHERE place = 3;";
    let store =
        from_sql(&[include_str!("../../samples/store-v1.sql"), queued_for_an_hour].concat());
    let store = store.unwrap();
    assert_eq!((store.open_queued_jobs().unwrap(), store.rollout(3).unwrap()), (vec![3], None));
    assert_eq!(store.absences("0777", WallTime(0)).unwrap(), []);
    assert_eq!(store.highstate("0777", WallTime(0)).unwrap(), None);
}

#[test]
fn the_sample_with_rollouts_and_a_record_opens_whole() {
    let (store, all) = (from_sql(include_str!("../../samples/store-v8.sql")).unwrap(), WallTime(0));
    let RolloutRecord { batch_wait, max_failures, state, .. } = store.rollout(3).unwrap().unwrap();
    assert_eq!((batch_wait.as_secs(), max_failures, state), (60, Some(2), RolloutState::Paused));
    assert_eq!(store.open_queued_jobs().unwrap(), [2, 3]);
    assert_eq!(store.lost_minions(2).unwrap(), ["0777".into()]);

    let [Absence { began, ended, cause, account }] = store.absences("0777", all).unwrap()[..]
    else {
        panic!()
    };
    assert_eq!(
        (ended.0 - began.0, cause, account),
        (60_000_000, Cause::CLOSED, (Cause::CRASHED, Cause::REFUSED))
    );
    assert_eq!(store.dropped_absences("0777").unwrap(), 5);
    let run = store.highstate("0777", all).unwrap().unwrap();
    assert_eq!(
        (run.states, run.counts, &run.names[..]),
        (4, [1, 0, 0], &b"\x93\x91\xa4motd\x90\x90"[..])
    );
    assert!(store.highstate_details("0777").unwrap().ends_with(b"result\xc2"));
    assert_eq!(store.highstate_error("0777", all).unwrap().unwrap().error, "Rendering failed");
}
