mod notices;
mod pair;
mod trial;

use pair::{Mode, Pair};
use proptest::prelude::*;

use super::*;
use crate::{
    job::Status,
    master,
    testing::{key, seeded},
    wire::{HANDSHAKE_TIMEOUT, MAX_FRAME, Transmit},
};

const FAILOVER: Policy = Policy::Failover { first: Slot(0), failback: None };

fn connected(masters: u8, policy: Policy) -> Pair {
    let mut pair = Pair::new(masters, policy);
    pair.run(0);
    pair
}

#[test]
fn a_pending_minion_stays_connected_gets_nothing_and_is_accepted_at_once() {
    let mut pair = Pair::new(1, Policy::All);
    pair.masters[0].refusal = Cause::KEY_PENDING;
    pair.memory.grains = b"\x80".to_vec();
    pair.minion.set_grains(b"\x80").unwrap();
    pair.run(3600);
    pair.send(0, 1, "cmd.run", b"");
    assert_eq!((pair.state(0), pair.cause(0)), (State::Unaccepted, Cause::KEY_PENDING));
    assert_eq!((pair.masters[0].dials, pair.runs.len(), pair.masters[0].grains.len()), (1, 0, 0));

    let (now, link, mut out) = (pair.now, pair.link(0), [0; MAX_FRAME]);
    let len = link.master.send_acceptance(None, &mut out, now).unwrap();
    link.to_minion.extend(&out[..len]);
    pair.run(0);
    assert_eq!((pair.connected(), &pair.masters[0].grains[..]), (vec![0], &[b"\x80".to_vec()][..]));
}

#[test]
fn a_rejected_minion_asks_once_an_hour() {
    let mut pair = Pair::new(1, Policy::All);
    pair.masters[0].refusal = Cause::KEY_REJECTED;
    pair.run(3 * 3600 + 60);
    assert_eq!((pair.masters[0].dials, pair.cause(0)), (4, Cause::KEY_REJECTED));
}

#[test]
fn a_changed_master_key_is_refused_before_the_minion_names_itself() {
    let mut pair = connected(1, Policy::All);
    pair.masters[0].key = 9;
    pair.cut(0, Cause::CLOSED);
    pair.run(600);
    assert_eq!(
        (pair.cause(0), pair.masters[0].ended),
        (Cause::MASTER_KEY_CHANGED, Cause::MASTER_KEY_CHANGED)
    );
    assert_eq!(pair.masters[0].hellos, [(Cause::CRASHED, Cause::NONE)]);

    pair.masters[0].key = 2;
    pair.run(30);
    assert_eq!(
        pair.masters[0].hellos[1],
        (Cause::CLOSED, Cause::MASTER_KEY_CHANGED),
        "why it was away"
    );
}

#[test]
fn both_ends_notice_swallowed_bytes_within_a_heartbeat_and_its_deadline() {
    let mut pair = connected(1, Policy::All);
    pair.masters[0].mode = Mode::Silent;
    pair.run(39);
    assert_eq!(pair.connected(), [0]);
    let mut at = |secs| {
        pair.link(0)
            .master
            .poll_transmit(&mut [0; MAX_FRAME], Instant::START + Duration::from_secs(secs))
    };
    assert_eq!([at(39), at(40)], [Transmit::Idle, Transmit::End(Cause::HEARTBEAT_LOST)]);
    pair.run(1);
    assert_eq!((pair.connected(), pair.cause(0)), (vec![], Cause::HEARTBEAT_LOST));
    pair.run(ANSWER_TIMEOUT.as_secs() + 1);
    assert_eq!(pair.cause(0), Cause::HANDSHAKE_TIMED_OUT);
}

#[test]
fn an_idle_minute_costs_two_heartbeats() {
    let mut pair = connected(1, Policy::All);
    let before = pair.masters[0].bytes;
    pair.run(3600);
    assert_eq!((pair.masters[0].bytes - before, pair.masters[0].dials), (60 * 76, 1));
}

#[test]
fn long_bodies_arrive_whole_and_a_short_result_overtakes_one() {
    let mut pair = connected(1, Policy::All);
    let long: Vec<u8> = (0..9999).map(|n| n as u8).collect();
    pair.send(0, 1, "cmd.run", &long);
    pair.send(0, 2, "test.ping", b"");
    assert_eq!(pair.runs[0].1, long);
    pair.finish(0, &long);
    pair.finish(1, b"\xc3");
    pair.run(0);
    assert_eq!(
        pair.masters[0].outcomes,
        [(2, Status::RETURNED, vec![0xc3]), (1, Status::RETURNED, long)]
    );
    assert!(pair.runs.iter().all(|(ticket, _)| !pair.minion.ledger.holds(*ticket)));
}

#[test]
fn a_job_larger_than_the_minion_asked_for_costs_only_the_connection() {
    let mut pair = connected(1, Policy::All);
    pair.send(0, 1, "cmd.run", &[0; 10_001]);
    assert_eq!((pair.runs.len(), pair.cause(0)), (0, Cause::GARBLED));
    pair.run(1);
    assert_eq!(pair.connected(), [0]);
}

#[test]
fn a_job_sent_again_runs_once_and_its_result_comes_from_the_ledger_or_is_cut() {
    let mut pair = connected(1, Policy::All);
    pair.send(0, 1, "cmd.run", b"");
    pair.send(0, 2, "cmd.run", b"");
    pair.cut(0, Cause::CLOSED);
    pair.run(1);
    pair.send(0, 1, "cmd.run", b"");
    pair.finish(0, &[7; 5000]);
    pair.finish(1, &[7; 50_000]);
    pair.memory.results.clear();
    pair.run(0);
    pair.send(0, 1, "cmd.run", b"");
    let expected = [
        (1, Status::RETURNED, vec![7; 5000]),
        (2, Status::CUT, vec![]),
        (1, Status::UNKNOWN, vec![]),
    ];
    assert_eq!((pair.runs.len(), &pair.masters[0].outcomes[..]), (2, &expected[..]));
}

#[test]
fn grains_travel_only_when_the_master_holds_others() {
    let mut pair = connected(1, Policy::All);
    for grains in [vec![1; 3000], vec![1; 3000], vec![2; 10]] {
        pair.minion.set_grains(&grains).unwrap();
        pair.memory.grains = grains;
        pair.cut(0, Cause::CLOSED);
        pair.run(30);
    }
    assert_eq!(pair.masters[0].grains, [vec![1; 3000], vec![2; 10]]);
    assert_eq!(pair.minion.set_grains(&[0; MAX_GRAINS]), Ok(()));
    assert_eq!(pair.minion.set_grains(&[0; MAX_GRAINS + 1]), Err(GrainsTooLarge));
}

#[test]
fn a_failing_ledger_is_reported_and_the_job_still_runs() {
    let mut pair = connected(1, Policy::All);
    pair.minion.ledger().storage().set_failing(true);
    pair.send(0, 1, "cmd.run", b"");
    assert_eq!(pair.masters[0].health, Cause::DISK_DEGRADED);
    pair.minion.ledger().storage().set_failing(false);
    pair.finish(0, b"\xc3");
    pair.run(0);
    assert_eq!((pair.masters[0].health, pair.masters[0].outcomes.len()), (Cause::NONE, 1));
}

#[test]
fn any_live_master_serves_at_once_and_a_late_one_is_joined() {
    let mut pair = Pair::new(3, Policy::All);
    (pair.masters[0].mode, pair.masters[1].mode) = (Mode::Down, Mode::Silent);
    pair.run(0);
    assert_eq!(pair.connected(), [2]);
    pair.run(86_400);
    (pair.masters[0].mode, pair.masters[1].mode) = (Mode::Up, Mode::Up);
    pair.run(50);
    assert_eq!(pair.connected(), [0, 1, 2]);
}

#[test]
fn two_addresses_of_one_master_share_a_connection_and_stand_in_for_each_other() {
    let mut pair = Pair::new(2, Policy::All);
    pair.masters[1].store = pair.masters[0].store;
    pair.run(600);
    assert_eq!(
        (pair.connected(), pair.cause(1), pair.masters[1].dials),
        (vec![0], Cause::SAME_MASTER, 1)
    );
    pair.masters[0].mode = Mode::Down;
    pair.cut(0, Cause::CLOSED);
    pair.run(1);
    assert_eq!(pair.connected(), [1]);
}

#[test]
fn a_master_that_drops_every_connection_is_not_hammered() {
    let mut pair = connected(1, Policy::All);
    for _ in 0..600 {
        pair.cut(0, Cause::CLOSED);
        pair.run(1);
    }
    assert!(pair.masters[0].dials < 60, "{}", pair.masters[0].dials);
    pair.run(30 + STABLE_AFTER.as_secs());
    pair.cut(0, Cause::CLOSED);
    assert!(pair.minion.dial_deadline().unwrap() <= pair.now + crate::backoff::FIRST_CEILING);
}

#[test]
fn failover_ends_in_the_one_live_master_whatever_befell_the_three_before() {
    let modes = [Mode::Up, Mode::Down, Mode::Silent];
    for policy in [FAILOVER, Policy::Single] {
        let mut pair = connected(3, policy);
        for round in 0..27 * 3 {
            let scrambled = [round % 3, round / 3 % 3, round / 9 % 3].map(|n| modes[n]);
            let mut one_live = [modes[1 + round % 2]; 3];
            one_live[round / 27] = Mode::Up;
            for (stage, secs) in [(scrambled, 45), (one_live, 150)] {
                for (slot, mode) in stage.into_iter().enumerate() {
                    if std::mem::replace(&mut pair.masters[slot].mode, mode) != mode
                        && mode != Mode::Silent
                    {
                        pair.cut(slot, Cause::CLOSED);
                    }
                }
                pair.run(secs);
            }
            assert_eq!(pair.connected(), [round / 27], "round {round}");
        }
    }
}

#[test]
fn failback_waits_for_the_jobs_of_the_master_that_it_leaves() {
    let failback = Some(Duration::from_secs(100));
    let mut pair = Pair::new(2, Policy::Failover { first: Slot(0), failback });
    pair.masters[0].mode = Mode::Down;
    pair.run(1);
    pair.send(1, 1, "cmd.run", b"");
    pair.masters[0].mode = Mode::Up;
    pair.run(98);
    assert_eq!(pair.connected(), [1]);
    pair.run(60);
    assert_eq!(pair.connected(), [0, 1]);
    pair.finish(0, b"\xc3");
    pair.run(0);
    assert_eq!((pair.connected(), pair.state(1)), (vec![0], State::Standby));
    assert_eq!((pair.masters[1].outcomes.len(), pair.masters[1].ended), (1, Cause::STANDBY));
}

#[test]
fn a_standby_master_is_visited_only_to_hand_over_its_results() {
    let mut pair = connected(2, FAILOVER);
    pair.send(0, 1, "cmd.run", b"");
    pair.cut(0, Cause::CLOSED);
    pair.run(600);
    assert_eq!((pair.connected(), pair.masters[0].dials), (vec![1], 1));
    pair.finish(0, b"\xc3");
    pair.run(600);
    assert_eq!(
        (pair.connected(), pair.masters[0].dials, pair.masters[0].outcomes.len()),
        (vec![1], 2, 1)
    );
}

#[test]
fn failover_does_not_settle_for_a_master_that_has_not_accepted_the_key() {
    for policy in [FAILOVER, Policy::Single] {
        let mut pair = connected(2, policy);
        (pair.masters[0].mode, pair.masters[1].refusal) = (Mode::Down, Cause::KEY_PENDING);
        pair.cut(0, Cause::CLOSED);
        pair.run(600);
        pair.masters[0].mode = Mode::Up;
        pair.run(100);
        assert_eq!((pair.connected(), pair.state(1)), (vec![0], State::Standby));
    }
}

fn fresh_master() -> master::Connection {
    master::Connection::new(&key(2), key(4), StoreId([0; 8]), Instant::START)
}

#[test]
fn a_master_shows_its_version_to_a_later_minion_and_drops_a_stalled_one() {
    let (mut master, mut out) = (fresh_master(), [0; MAX_FRAME]);
    master.handle_input(&mut b"SKSH\x02".clone(), Instant::START);
    assert_eq!(master.poll_transmit(&mut out, Instant::START), Transmit::Bytes(5));
    assert_eq!(&out[..5], b"SKSH\x01");
    assert_eq!(
        master.poll_transmit(&mut out, Instant::START),
        Transmit::End(Cause::VERSION_MISMATCH)
    );

    let mut stalled = fresh_master();
    assert_eq!(stalled.deadline(), Instant::START + HANDSHAKE_TIMEOUT);
    assert_eq!(
        stalled.poll_transmit(&mut out, stalled.deadline()),
        Transmit::End(Cause::HANDSHAKE_TIMED_OUT)
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn junk_after_the_preamble_gets_nothing_from_either_end(
        frames in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..130), 1..4),
    ) {
        let mut junk = b"SKSH\x01".to_vec();
        for frame in &frames {
            junk.extend([&[0, frame.len() as u8][..], frame].concat());
        }
        let (now, mut out) = (Instant::START, [0; MAX_FRAME]);

        let (mut master, mut bytes) = (fresh_master(), junk.clone());
        for _ in 0..4 {
            let input = master.handle_input(&mut bytes, now);
            prop_assert_eq!(input.event, None);
            let consumed = input.consumed;
            bytes.drain(..consumed);
            master.poll_transmit(&mut out, now);
        }

        let Pair { mut minion, memory, .. } = Pair::new(1, Policy::All);
        let mut connection = minion.handle_connected(Slot(0), &key(1), key(3), now);
        minion.poll_transmit(&mut connection, &mut out, &memory, now);
        prop_assert_eq!(minion.handle_input(&mut connection, &mut junk, &memory, now).consumed, 5);
        prop_assert_eq!(minion.handle_input(&mut connection, &mut junk[5..], &memory, now).event, None);
        prop_assert_eq!(minion.poll_transmit(&mut connection, &mut out, &memory, now), Transmit::End(Cause::GARBLED));
    }
}
