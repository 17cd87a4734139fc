use proptest::prelude::*;

use super::*;
use crate::{
    ring::{Geometry, model::Flash},
    time::Instant,
};

const DAY: u64 = 86_400_000;
const SIZE: u64 = 4096;
const LOOP: [&str; 3] = ["connecting to salt:4507", "the random generator failed", "will retry"];

fn flash() -> Flash {
    Flash::new(Geometry { sector_size: 1024, sectors: 4, write_unit: 4, sync_unit: 4 })
}

fn new_log() -> Log<Flash> {
    Log::open(flash(), Allowance::Flash)
}

fn reboot(log: &mut Log<Flash>) -> Log<Flash> {
    log.storage().power_on();
    Log::open(log.storage().clone(), Allowance::Flash)
}

fn at(millis: u64) -> Instant {
    Instant::from_millis(millis)
}

fn rows(log: &mut Log<Flash>) -> Vec<String> {
    let mut rows = Vec::new();
    log.rows(at(0), &mut [0; MAX_HEAD + 256], &mut |row| rows.push(row.to_string())).unwrap();
    rows
}

#[test]
fn a_month_of_a_million_failures_leaves_the_first_cause_and_what_led_to_it() {
    let mut log = new_log();
    log.write(at(0), Level::Info, "started");
    for turn in 1..=1_000_000 {
        log.write(at(turn * 2600), Level::Error, LOOP[turn as usize % 3]);
        if turn % 23 == 0 {
            log.tick(at(turn * 2600));
        }
    }
    let live = rows(&mut log);
    assert_eq!(
        live[..3],
        [
            "#1+0.000 INFO started",
            "#1+2.600 ERROR the random generator failed",
            "#1+2600000.000 ERROR the random generator failed [333334 times since +2.600]",
        ]
    );
    assert!(log.storage().bytes_written() < SIZE / 3, "{}", log.storage().bytes_written());

    let mut times = 0;
    let mut after_power_cut = reboot(&mut log);
    let mut add = |row: Row<'_>| {
        if let Says::Repeated { times: more, .. } = row.says {
            times += more;
        }
    };
    after_power_cut.rows(at(0), &mut [0; 304], &mut add).unwrap();
    assert!(times >= 500_000, "{times}");

    log.flush(at(2_600_000_000));
    assert_eq!(rows(&mut reboot(&mut log)), live);
}

#[test]
fn a_loop_stays_folded_among_other_lines_and_is_restated_before_it_is_overwritten() {
    let mut log: Log<Flash> = Log::open(flash(), Allowance::Unlimited);
    let mut written = 0;
    for turn in 0..1000 {
        written +=
            u32::from(log.write(at(turn * 100), Level::Error, "refused") == Disposition::Written);
        for line in 0..turn.min(8).saturating_sub(1) {
            log.write(at(turn * 100 + 1 + line), Level::Info, &format!("job {turn}.{line}"));
        }
    }
    assert!(written < 150, "{written}");
    let last = "#1+99.900 ERROR refused [1000 times since +0.000]".to_owned();
    assert!(rows(&mut log).contains(&last));
}

#[test]
fn a_count_is_saved_before_its_run_makes_way() {
    let mut log = new_log();
    for line in 0..7 {
        log.write(at(line), Level::Info, &format!("line {line}"));
        log.write(at(line), Level::Info, &format!("line {line}"));
    }
    let saved = rows(&mut reboot(&mut log));
    assert_eq!(saved.iter().filter(|row| row.contains("[2 times")).count(), 6);
}

#[test]
fn a_message_is_news_again_just_past_the_window() {
    let (mut log, window) = (new_log(), FOLD_WINDOW.as_millis());
    assert_eq!(log.write(at(0), Level::Info, "connected"), Disposition::Written);
    assert_eq!(log.write(at(window), Level::Info, "connected"), Disposition::Folded);
    assert_eq!(log.write(at(2 * window + 1), Level::Info, "connected"), Disposition::Written);
    assert_eq!(rows(&mut log).len(), 3);
}

#[test]
fn an_idle_log_writes_nothing() {
    let mut log = new_log();
    log.write(at(0), Level::Info, "again");
    log.write(at(1), Level::Info, "again");
    log.tick(at(61_000));
    let written = log.storage().bytes_written();
    (2..5000).for_each(|minute| log.tick(at(minute * 60_000)));
    log.flush(at(5 * DAY));
    assert_eq!(log.storage().bytes_written(), written);
    assert_eq!(rows(&mut reboot(&mut log))[1], "#1+0.001 INFO again [2 times since +0.000]");
}

#[test]
fn a_flood_uses_its_budget_and_no_more_and_every_drop_is_counted() {
    for (allowance, turns) in [(Allowance::Flash, 2), (Allowance::File, 16)] {
        let mut log: Log<Flash> = Log::open(flash(), allowance);
        let (mut dropped, mut by_hour) = (0, vec![0]);
        for second in 1..=3 * 86_400 {
            let level = [Level::Info, Level::Warning, Level::Error][second as usize % 3];
            let word: String = second.to_string().bytes().map(|b| (b + 49) as char).collect();
            dropped +=
                u32::from(log.write(at(second * 1000), level, &word) == Disposition::Dropped);
            if second % 3600 == 0 {
                log.tick(at(second * 1000));
                by_hour.push(log.storage().bytes_written());
            }
        }
        let busiest = by_hour.windows(25).map(|day| day[24] - day[0]).max().unwrap();
        assert!(busiest <= turns * SIZE && busiest > (turns - 1) * SIZE, "{busiest}");

        let mut stated = 0;
        let mut add = |row: Row<'_>| {
            if let Says::Dropped(lines) = row.says {
                stated += lines;
            }
        };
        log.rows(at(3 * DAY), &mut [0; 304], &mut add).unwrap();
        assert_eq!(stated, dropped);
    }
}

#[test]
fn a_flood_at_any_level_hides_neither_the_past_nor_a_later_error_or_panic() {
    for level in [Level::Info, Level::Warning, Level::Error] {
        let mut log = new_log();
        log.write(at(0), Level::Info, "started");
        for line in 0..10_000 {
            log.write(at(line), level, &format!("job {line} failed"));
        }
        assert_eq!(log.write(at(10_000), Level::Error, "the disk is full"), Disposition::Written);
        assert_eq!(log.write(at(10_000), Level::Panic, "out of range"), Disposition::Written);
        assert_eq!(rows(&mut log)[0], "#1+0.000 INFO started");
    }
}

#[test]
fn nothing_is_dropped_without_a_budget() {
    let mut log: Log<Flash> = Log::open(flash(), Allowance::Unlimited);
    for line in 0..1_000_000 {
        assert_eq!(log.write(at(0), Level::Debug, &line.to_string()), Disposition::Written);
    }
    assert_eq!(rows(&mut log).last().unwrap(), "#1+0.000 DEBUG 999999");
}

#[test]
fn a_long_line_is_cut_between_characters() {
    let mut log = new_log();
    log.write(at(0), Level::Info, &"x".repeat(256));
    log.write(at(0), Level::Info, &format!("{}é", "y".repeat(255)));
    let rows = rows(&mut log);
    assert!(rows[0].ends_with(&format!(" {}", "x".repeat(256))));
    assert!(rows[1].ends_with(&format!(" {}...", "y".repeat(255))));
}

#[test]
fn control_characters_are_shown_and_not_obeyed() {
    let shown = Escaped(b"a\x1b[2J\r\n\xc2\x9b\xe2\x80\xae\xff\xc3\xa9").to_string();
    assert_eq!(shown, r"a\u{1b}[2J\r\n\u{9b}\u{202e}\xffé");
}

#[test]
fn boots_are_numbered_and_flash_that_held_something_else_is_taken_over() {
    let mut used = flash();
    used.bytes_mut().fill(0x42);
    let mut log: Log<Flash> = Log::open(used, Allowance::Flash);
    log.write(at(5), Level::Info, "started");
    let mut log = reboot(&mut log);
    log.write(at(5), Level::Info, "started");
    assert_eq!(rows(&mut log), ["#1+0.005 INFO started", "#2+0.005 INFO started"]);
}

#[test]
fn a_line_that_the_flash_refused_is_written_when_it_next_comes() {
    let mut log = new_log();
    log.storage().set_failing(true);
    log.write(at(0), Level::Error, "refused");
    assert_eq!(log.trouble(), Some(Error::Storage));
    log.storage().set_failing(false);
    log.write(at(1), Level::Error, "refused");
    assert_eq!(log.trouble(), None);
    assert_eq!(rows(&mut log), ["#1+0.001 ERROR refused [2 times since +0.000]"]);
}

#[test]
fn a_log_takes_a_few_hundred_bytes_of_ram() {
    assert!(size_of::<Log<()>>() <= 384, "{}", size_of::<Log<()>>());
}

#[test]
fn the_largest_numbers_fit_their_buffers() {
    let (first, last) = (at(u64::MAX / 2 + 1), at(u64::MAX));
    let body = Content::Line {
        message: Message { level: Level::Trace, text: b"x", cut: true },
        times: u32::MAX,
        first: at(0),
    };
    let stamp = Stamp { uptime: last, wall: Some(u64::MAX) };
    let entry = Entry { boot: u32::MAX, stamp, dropped: u32::MAX, body };
    assert_eq!(Entry::decode(&entry.encode(&mut [0; MAX_HEAD]).concat()), Some(entry));
    let (count, mut buf) = (Count { key: 1, times: u32::MAX, first, last }, [0; entry::MAX_COUNT]);
    let len = count.encode(&mut buf);
    assert_eq!(Counts(&buf[..len]).next(), Some(count));
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn any_entry_reads_as_one_harmless_line(kind in 0..4u8, rest: Vec<u8>) {
        let bytes = [&[kind], &rest[..]].concat();
        if let Some(entry) = Entry::decode(&bytes) {
            for count in entry.counts() {
                let message = Message { level: Level::Info, text: &rest, cut: false };
                prop_assert!(!Row::counted(&entry, count, message).to_string().contains(char::is_control));
            }
        }
    }
}
