use proptest::prelude::*;

use super::*;
use crate::{
    job::Origin,
    ring::{Geometry, Ring, model::Flash},
    testing::seeded,
};

type Small = Ledger<Flash, 8>;

const NOR: Geometry = Geometry { sector_size: 1024, sectors: 3, write_unit: 4, sync_unit: 4 };
const CACHED: Geometry = Geometry { sector_size: 1024, sectors: 3, write_unit: 1, sync_unit: 128 };
const STORE: StoreId = StoreId([1; 8]);

fn ticket(count: u32) -> Ticket {
    Ticket { store: STORE, number: JobNumber { epoch: 0, count } }
}

fn job(count: u32) -> Job<'static> {
    Job { number: ticket(count).number, origin: None, jid: "20260101000000000000", function: "f" }
}

fn offer(ledger: &mut Small, store: StoreId, job: Job<'_>, now: Instant) -> Admission {
    ledger.admit(store, &job, JobKind::Ordinary, &|connected| connected == store, now)
}

fn admit(ledger: &mut Small, count: u32) -> Admission {
    offer(ledger, STORE, job(count), Instant::START)
}

fn blank(geometry: Geometry) -> Small {
    Ledger::open(Flash::new(geometry)).0
}

fn reboot(ledger: &mut Small) -> (Small, Recovery) {
    let mut flash = ledger.storage().clone();
    flash.power_on();
    Ledger::open(flash)
}

/// The outcome that a master would be sent, with the body if the ring still has it.
fn outcome(ledger: &mut Small, count: u32) -> Option<(Status, Option<Vec<u8>>)> {
    let (ticket, ending) = ledger.unsent(STORE).find(|&(found, _)| found == ticket(count))?;
    let mut cursor = BodyCursor { ticket, position: ending.stored_at };
    let mut body = vec![0; ending.len as usize];
    let whole = body
        .chunks_mut(100)
        .enumerate()
        .all(|(n, piece)| ledger.read_body(&mut cursor, n * 100, piece));
    Some((ending.status, whole.then_some(body)))
}

fn body(len: usize) -> Vec<u8> {
    (0..len).map(|n| (n % 251) as u8).collect()
}

#[test]
fn an_urgent_job_is_claimed_when_ordinary_ones_are_busy() {
    let mut ledger = blank(NOR);
    (1..=6).for_each(|count| assert_eq!(admit(&mut ledger, count), Admission::Run));
    let offers = [(7, JobKind::Ordinary), (8, JobKind::Urgent), (9, JobKind::Urgent)];
    let admissions = offers
        .map(|(count, kind)| ledger.admit(STORE, &job(count), kind, &|_| true, Instant::START));
    let busy = Admission::Refuse(Status::BUSY);
    assert_eq!(admissions, [busy, Admission::Run, busy]);
}

#[test]
fn a_long_read_only_result_outlives_its_connection_but_not_a_full_table() {
    let mut ledger = blank(NOR);
    let run = |ledger: &mut Small, count, len| {
        let admission =
            ledger.admit(STORE, &job(count), JobKind::ReadOnly, &|_| false, Instant::START);
        assert_eq!(admission, Admission::Run);
        ledger.finish(ticket(count), 0, &body(len));
        ledger.mark_sent(ticket(count));
        ledger.handle_disconnected(STORE);
        ledger.holds(ticket(count))
    };
    assert!(!run(&mut ledger, 1, crate::wire::MAX_FRAME));
    assert!((2..=10).all(|count| run(&mut ledger, count, crate::wire::MAX_FRAME + 1)));
    assert!(!ledger.holds(ticket(2)));
    assert_eq!(ledger.storage().bytes_written(), 0);
    ledger.forget(ticket(10));
    assert!(!ledger.holds(ticket(10)));
}

#[test]
fn a_result_outlives_a_reboot_until_it_is_stored_and_its_job_never_runs_again() {
    let mut ledger = blank(NOR);
    assert_eq!(admit(&mut ledger, 1), Admission::Run);
    assert_eq!(admit(&mut ledger, 1), Admission::Known);
    assert_eq!(admit(&mut ledger, 2), Admission::Run);
    ledger.finish(ticket(1), 0, &body(1500));

    let (mut ledger, recovery) = reboot(&mut ledger);
    assert_eq!(recovery, Recovery { interrupted: 1, undelivered: 2, condition: Condition::Sound });
    assert_eq!(outcome(&mut ledger, 1), Some((Status::RETURNED, Some(body(1500)))));
    assert_eq!(outcome(&mut ledger, 2), Some((Status::INTERRUPTED, Some(vec![]))));
    ledger.forget(ticket(1));

    let (mut ledger, _) = reboot(&mut ledger);
    assert_eq!(outcome(&mut ledger, 1), None);
    assert_eq!(admit(&mut ledger, 1), Admission::Refuse(Status::UNKNOWN));
}

#[test]
fn power_cut_at_every_byte_loses_no_claim_and_no_finished_job() {
    for geometry in [NOR, CACHED] {
        for budget in 0.. {
            let mut ledger = blank(geometry);
            assert_eq!(admit(&mut ledger, 1), Admission::Run);
            ledger.storage().cut_power_after(budget);
            // Enough jobs to go round the ring, while the first stays open.
            let (mut claimed, mut finished) = (1, 0);
            for count in 2..9 {
                admit(&mut ledger, count);
                claimed += u32::from(!ledger.storage().is_off());
                ledger.finish(ticket(count), 0, &body(300));
                finished = if ledger.storage().is_off() { finished } else { count };
                ledger.forget(ticket(count - 1));
            }
            let survived = !ledger.storage().is_off();

            let (mut ledger, recovery) = reboot(&mut ledger);
            assert_eq!(recovery.condition, Condition::Sound, "cut at {budget}");
            assert!(ledger.highest(STORE).count >= claimed, "cut at {budget}");
            assert_eq!(outcome(&mut ledger, 1).unwrap().0, Status::INTERRUPTED, "cut at {budget}");
            if finished > 0 {
                assert_eq!(
                    outcome(&mut ledger, finished),
                    Some((Status::RETURNED, Some(body(300)))),
                    "cut at {budget}"
                );
            }
            assert_eq!(admit(&mut ledger, 100), Admission::Run);
            assert!(reboot(&mut ledger).0.holds(ticket(100)), "cut at {budget}");
            if survived {
                break;
            }
        }
    }
}

#[test]
fn power_cuts_in_one_checkpoint_after_another_never_reach_the_last_good_one() {
    let mut ledger = blank(NOR);
    admit(&mut ledger, 1);
    for _ in 0..3 * NOR.sectors {
        ledger.storage().cut_power_after(u64::from(NOR.sector_size) + 60);
        ledger.checkpoint();
        assert!(ledger.storage().is_off());
        ledger = reboot(&mut ledger).0;
        assert!(ledger.holds(ticket(1)));
    }
}

#[test]
fn a_full_ring_cuts_the_oldest_body_and_keeps_its_claim() {
    let mut ledger = blank(NOR);
    for count in 1..=3 {
        admit(&mut ledger, count);
        ledger.finish(ticket(count), 0, &body(900));
    }
    admit(&mut ledger, 4);
    ledger.finish(ticket(4), 0, &body(NOR.size() as usize));
    let (mut ledger, _) = reboot(&mut ledger);
    assert_eq!(outcome(&mut ledger, 1), Some((Status::RETURNED, None)));
    assert_eq!(outcome(&mut ledger, 3), Some((Status::RETURNED, Some(body(900)))));
    assert_eq!(outcome(&mut ledger, 4), Some((Status::RETURNED, None)), "too large to try");
}

#[test]
fn with_no_room_for_a_claim_it_is_busy_but_still_takes_read_only_jobs() {
    let mut ledger = blank(NOR);
    for count in 1..=6 {
        assert_eq!(admit(&mut ledger, count), Admission::Run);
    }
    assert_eq!(admit(&mut ledger, 7), Admission::Refuse(Status::BUSY));
    let written = ledger.storage().bytes_written();
    let read_only = [8, 9, 10].map(|count| {
        ledger.admit(STORE, &job(count), JobKind::ReadOnly, &|_| true, Instant::START)
    });
    assert_eq!(read_only, [Admission::Run, Admission::Run, Admission::Refuse(Status::BUSY)]);
    ledger.finish(ticket(8), 0, b"\xc3");
    ledger.mark_sent(ticket(8));
    assert!(!ledger.holds(ticket(8)));
    assert_eq!(ledger.storage().bytes_written(), written, "read-only jobs cost no wear");
}

#[test]
fn results_for_a_master_that_is_gone_leave_room_for_another() {
    let mut ledger = blank(NOR);
    for count in 1..=6 {
        admit(&mut ledger, count);
        ledger.finish(ticket(count), 0, b"\xc3");
    }
    let offers =
        [1, 2, 3, 4].map(|count| offer(&mut ledger, StoreId([2; 8]), job(count), Instant::START));
    assert_eq!(
        offers,
        [Admission::Run, Admission::Run, Admission::Run, Admission::Refuse(Status::BUSY)]
    );
    assert_eq!(admit(&mut ledger, 1), Admission::Refuse(Status::UNKNOWN));
    assert!(ledger.holds(ticket(4)));
}

#[test]
fn one_origin_by_two_masters_runs_once_until_it_is_forgotten() {
    let from_salt = |count| Job { origin: Some(Origin([5; 8])), ..job(count) };
    let mut ledger = blank(NOR);
    assert_eq!(offer(&mut ledger, STORE, from_salt(1), Instant::START), Admission::Run);
    ledger.checkpoint();
    let (mut ledger, _) = reboot(&mut ledger);
    let (other, expiry) = (StoreId([2; 8]), Instant::START + ORIGIN_LIFETIME);
    let just_before = Instant::from_millis(expiry.as_millis() - 1);
    assert_eq!(
        offer(&mut ledger, other, from_salt(1), just_before),
        Admission::Refuse(Status::RAN_ELSEWHERE)
    );
    assert_eq!(offer(&mut ledger, other, from_salt(2), expiry), Admission::Run);
}

#[test]
fn the_mark_unused_for_longest_gives_way() {
    let mut ledger = blank(NOR);
    for store in (0..=MAX_STORES as u8).map(|n| StoreId([n; 8])) {
        let ticket = Ticket { store, ..ticket(5) };
        offer(&mut ledger, store, job(5), Instant::START);
        ledger.finish(ticket, 0, b"\xc3");
        ledger.forget(ticket);
    }
    let (ledger, _) = reboot(&mut ledger);
    assert_eq!([0, 1].map(|n| ledger.highest(StoreId([n; 8])).count), [0, 5]);
}

#[test]
fn it_works_from_memory_while_the_storage_fails_and_catches_up_after() {
    let mut ledger = blank(NOR);
    ledger.storage().set_failing(true);
    assert_eq!(admit(&mut ledger, 1), Admission::Run);
    assert_eq!(admit(&mut ledger, 1), Admission::Known);
    assert!(ledger.is_degraded());
    ledger.storage().set_failing(false);
    ledger.checkpoint();
    assert!(!ledger.is_degraded());
    assert!(reboot(&mut ledger).0.holds(ticket(1)));
}

/// Version 1 as it was first written: a stored job, a finished one, and one left running.
#[test]
fn the_checked_in_sample_opens() {
    let mut flash = Flash::new(NOR);
    flash.bytes_mut().copy_from_slice(include_bytes!("../../samples/ledger-v1.ring"));
    let (mut ledger, recovery) = Small::open(flash);
    assert_eq!(recovery, Recovery { interrupted: 1, undelivered: 2, condition: Condition::Sound });
    assert_eq!(admit(&mut ledger, 1), Admission::Refuse(Status::UNKNOWN));
    assert_eq!(outcome(&mut ledger, 2), Some((Status::RETURNED, Some(body(1200)))));
    let again = Job { origin: Some(Origin([5; 8])), ..job(4) };
    assert_eq!(
        offer(&mut ledger, STORE, again, Instant::START),
        Admission::Refuse(Status::RAN_ELSEWHERE)
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_ring_of_nonsense_opens_and_takes_a_claim(
        records in prop::collection::vec(prop::collection::vec(0u8..9, 1..30), 0..20),
    ) {
        let mut ring = Ring::new(Flash::new(NOR));
        ring.mount().unwrap();
        ring.advance().unwrap();
        for record in &records {
            ring.append(&[record]).unwrap();
        }
        let (mut ledger, _) = Small::open(ring.into_storage());
        prop_assert_eq!(offer(&mut ledger, StoreId([99; 8]), job(1), Instant::START), Admission::Run);
        let ticket = Ticket { store: StoreId([99; 8]), ..ticket(1) };
        prop_assert!(reboot(&mut ledger).0.holds(ticket));
    }
}

#[test]
fn own_jobs_outlast_a_restart_go_to_no_master_and_leave_room_for_the_masters() {
    let (mut ledger, _) = Small::open(Flash::new(NOR));
    let number = |count| ticket(count).number;
    assert_eq!([1, 2, 3, 4].map(|n| ledger.claim_own(number(n), "7")), [true, true, true, false]);
    assert_eq!([1, 2, 3].map(|count| admit(&mut ledger, count)), [Admission::Run; 3]);
    ledger.finish(Ticket::own(number(1)), 0, b"\xc3");
    ledger.finish(Ticket::own(number(2)), 5, b"\xa2no");
    ledger.forget_own(number(1));
    assert_eq!(ledger.unsent(STORE).count(), 0);

    let (mut ledger, _) = Small::open(ledger.storage().clone());
    let endings = [(2, Status::RETURNED, 5, 3), (3, Status::INTERRUPTED, 1, 0)];
    assert!(ledger.own_jobs().eq(endings.map(|(count, status, retcode, len)| OwnJob {
        number: number(count),
        jid: "7",
        ending: Some((status, retcode, len)),
    })));
    let mut body = [0; 3];
    assert!(ledger.read_own(number(2), &mut body) && body == *b"\xa2no");
}
