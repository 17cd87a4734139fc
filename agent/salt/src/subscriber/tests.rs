use proptest::{prelude::*, test_runner::TestRunner};
use skosh_data::map;
use smol::block_on;

use super::*;
use crate::{
    Identity, Session,
    testing::{FakeSalt, IMPOSTOR, MASTER, MINION, job_load, seal_key, seeded, sign},
};

fn signed_in() -> (FakeSalt, Session, Opener) {
    let salt = FakeSalt::start();
    let master = salt.client();
    let session = block_on(master.sign_in(&MINION)).unwrap();
    (salt, session, Opener::new(master, Seen::default()).unwrap())
}

fn publish_by(signer: &Identity, cluster_key: u8, serial: i64) -> Vec<u8> {
    let load = job_load(&format!("{cluster_key}-{serial}"), Some(serial));
    let sealed = seal_key(cluster_key).seal("", &load.into()).unwrap();
    let signature = sign(signer, &sealed);
    let algorithm = crate::public_key::SIGNATURE;
    map! { "load" => Value::Bytes(sealed), "sig" => signature, "sig_algo" => algorithm }.encode()
}

fn publish(cluster_key: u8, serial: i64) -> Vec<u8> {
    publish_by(&MASTER, cluster_key, serial)
}

#[test]
fn bad_publishes_are_dropped_with_their_reason_and_cost_no_sign_in() {
    let (salt, _session, mut opener) = signed_in();
    let mut open = |payload: &[u8]| block_on(opener.open(payload));
    assert!(matches!(open(b"\xc1"), Err(Dropped::Malformed(_))));
    assert!(matches!(open(&map! { "load" => "x" }.encode()), Err(Dropped::Unsigned)));
    assert!(matches!(open(&publish_by(&IMPOSTOR, 0, 9)), Err(Dropped::BadSignature)));
    assert!(matches!(open(&publish_by(&IMPOSTOR, 1, 9)), Err(Dropped::BadSignature)));
    assert_eq!(open(&publish(0, 1)).unwrap().jid, "0-1");
    assert!(matches!(open(&publish(0, 1)), Err(Dropped::Replayed { .. })));
    assert_eq!(salt.state().sign_ins, 1);
}

#[test]
fn rotation_opens_the_same_publish_and_retires_the_old_key() {
    let (salt, _session, mut opener) = signed_in();
    block_on(opener.open(&publish(0, 7))).unwrap();
    salt.state().cluster_key = 1;
    assert_eq!(block_on(opener.open(&publish(1, 1))).unwrap().jid, "1-1");
    let before = Instant::now();
    assert!(matches!(block_on(opener.open(&publish(0, 8))), Err(Dropped::StaleKey)));
    assert!(opener.next_fetch >= before + FETCH_PAUSE);
}

#[test]
fn a_job_on_its_way_during_a_rotation_is_not_lost() {
    let (salt, _session, mut opener) = signed_in();
    salt.state().cluster_key = 1;
    block_on(opener.master.sign_in(&MINION)).unwrap();
    block_on(opener.open(&publish(0, 7))).and(block_on(opener.open(&publish(1, 1)))).unwrap();
    assert_eq!(salt.state().sign_ins, 2);
}

#[test]
fn the_new_key_comes_through_an_id_that_is_still_accepted() {
    let (salt, deleted, mut opener) = signed_in();
    let others = [(); 2].map(|()| block_on(opener.master.sign_in(&IMPOSTOR)).unwrap());
    salt.state().deleted = Some(MINION.id());
    salt.state().cluster_key = 1;
    block_on(opener.open(&publish(1, 1))).unwrap();
    assert!(matches!(block_on(deleted.confirm()), Err(Error::NotAccepted(_))));
    assert_eq!(others.each_ref().map(Session::is_confirmed), [true, false]);
    drop(others);
    assert!(matches!(block_on(opener.open(&publish(2, 1))), Err(Dropped::NoKey(Error::NoSession))));
}

#[test]
fn fetching_a_key_is_given_up_at_its_limit() {
    let (salt, _session, mut opener) = signed_in();
    salt.state().declines_sign_ins = true;
    assert!(matches!(block_on(opener.open(&publish(1, 1))), Err(Dropped::NoKey(_))));
    assert_eq!(salt.state().sign_ins, 1 + MAX_FETCHES);
}

#[test]
fn copies_under_other_topics_are_passed_over_within_a_limit() {
    let (_salt, _session, mut opener) = signed_in();
    let mut is_new = |n: usize| opener.payload(vec![b"topic".to_vec(), vec![n as u8]]).is_some();
    assert!((0..=MAX_RECENT).all(&mut is_new));
    assert!(!is_new(1) && is_new(0));
}

#[test]
fn no_altered_byte_makes_another_job() {
    let (_salt, _session, opener) = signed_in();
    let good = publish(0, 1);
    let open = |payload: &[u8]| {
        block_on(Opener::new(opener.master.clone(), Seen::default()).unwrap().open(payload))
    };
    let job = open(&good).unwrap();
    let check = |(place, byte): (usize, u8)| {
        let mut payload = good.clone();
        payload[place] = byte;
        prop_assert!(open(&payload).ok().is_none_or(|opened| opened == job));
        Ok(())
    };
    TestRunner::new(seeded()).run(&(0..good.len(), any::<u8>()), check).unwrap();
}
