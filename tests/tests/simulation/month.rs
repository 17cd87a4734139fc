//! A month of failure: the core's retries, written to the log in the agent's own words.

use skosh_core::{
    cause::Cause,
    log::{Allowance, Level, Log},
    ring::{Geometry, model::Flash},
    time::{Duration, Instant},
};
use skosh_minion::daemon::dial::Failure;

use crate::device::{Device, NOR};

const DAYS: u64 = 30;
/// The smallest log that the settings allow.
const LOG: Geometry = Geometry { sector_size: 4096, sectors: 4, write_unit: 4, sync_unit: 4 };

/// Fails every attempt for a month, each by the cause of its master. Returns the log's lines.
fn fail_for_a_month(causes: &[Cause]) -> Vec<String> {
    let mut device = Device::new(0, causes.len(), NOR);
    device.boot(1, Instant::START);
    let core = device.core.as_mut().unwrap();
    let mut log = Log::<_>::open(Flash::new(LOG), Allowance::Flash);
    log.write(Instant::START, Level::Info, "what came before");

    let (end, mut attempts, mut next_tick) =
        (Instant::START + Duration::from_secs(DAYS * 86_400), 0, Instant::START);
    while let Some(now) = core.dial_deadline().filter(|&now| now < end) {
        let slot = core.poll_dial(now).unwrap();
        log.write(
            now,
            Level::Warning,
            &format!("master {}: {}", slot.0, Failure::from(causes[slot.0])),
        );
        core.handle_ended(slot, causes[slot.0], now);
        attempts += 1;
        if now >= next_tick {
            log.tick(now);
            next_tick = now + Duration::from_secs(60);
        }
    }
    // It never gave up, and never hurried: one attempt in about 15 seconds.
    let expected = DAYS * 86_400 / 15 * causes.len() as u64;
    assert!((expected * 98 / 100..expected * 102 / 100).contains(&attempts), "{attempts} attempts");
    assert_eq!(log.storage().bytes_mut().len() as u64, LOG.size());
    assert!(
        log.storage().bytes_written() <= 2 * LOG.size() * DAYS,
        "{} bytes written",
        log.storage().bytes_written()
    );
    assert_eq!(core.ledger().storage().bytes_written(), 0);

    let mut lines = Vec::new();
    log.rows(end, &mut [0; 2048], &mut |row| lines.push(row.to_string())).unwrap();
    assert!(lines[0].contains("what came before"), "{lines:#?}");
    lines
}

#[test]
fn a_month_with_no_master_leaves_the_first_cause_readable_within_the_write_budget() {
    let lines = fail_for_a_month(&[Cause::REFUSED, Cause::NAME_NOT_FOUND]);
    assert!(lines[1].contains("master 0: refused. Nothing listens"), "{lines:#?}");
    assert!(
        lines
            .iter()
            .any(|line| line.contains("master 1: name not found") && line.contains("times")),
        "{lines:#?}"
    );
}

#[test]
fn a_month_with_a_broken_random_generator_does_too() {
    let lines = fail_for_a_month(&[Cause::NO_ENTROPY]);
    assert!(
        lines[1].contains("no entropy. The random generator failed") && lines[2].contains("times"),
        "{lines:#?}"
    );
}
