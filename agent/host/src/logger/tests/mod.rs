mod restarts;

use std::{
    fs,
    sync::{Mutex, mpsc},
};

use skosh_core::time::Instant;

use super::{scribe::Scribe, *};

const SIZE: u64 = 16 << 10;
/// 2026-12-25 00:00:00Z.
const CHRISTMAS: u64 = 1_798_156_800_000;

struct Rig {
    _dir: tempfile::TempDir,
    settings: Settings,
}

/// A writer whose scribe works at once, on the test's thread.
struct Log(Mutex<Writer>, Scribe);

impl Log {
    fn new(settings: &Settings, now: Stamp, echo: Box<dyn Write + Send>) -> Self {
        let mut log = Self(Writer::new(settings, now, echo).into(), Scribe::default());
        log.work(now);
        log
    }

    fn writer(&mut self) -> &mut Writer {
        self.0.get_mut().unwrap()
    }

    fn work(&mut self, now: Stamp) {
        while let Some(task) = self.writer().take_task() {
            self.1.perform(task, &self.0, now);
            self.1.report(&self.0, now);
        }
    }

    fn write(&mut self, now: Stamp, level: Level, text: &str) {
        self.writer().write(now, level, text);
        self.work(now);
    }

    fn tick(&mut self, now: Stamp) {
        self.writer().tick(now);
        self.work(now);
    }

    fn flush(&mut self, now: Stamp) {
        self.writer().flush(now);
        self.work(now);
    }

    fn apply(&mut self, settings: &Settings, now: Stamp) {
        self.writer().apply(settings, now);
        self.work(now);
    }

    fn tail(&self, now: Stamp, lines: usize) -> Vec<String> {
        running::tail(&self.0, now, lines)
    }
}

/// Hands each write to the test, and blocks until it is taken.
struct Pipe(mpsc::SyncSender<Vec<u8>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .send(bytes.to_vec())
            .map(|()| bytes.len())
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn at(millis: u64) -> Stamp {
    Stamp { uptime: Instant::from_millis(millis), wall: Some(CHRISTMAS + millis) }
}

/// The rows without their times.
fn texts(rows: &[String]) -> Vec<&str> {
    rows.iter().map(|row| row.splitn(4, ' ').last().unwrap()).collect()
}

impl Rig {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("log/minion");
        Self { _dir: dir, settings: Settings { file, size: SIZE, level: log::LevelFilter::Info } }
    }

    fn start(&self) -> Log {
        Log::new(&self.settings, at(0), Box::new(io::sink()))
    }

    fn start_piped(&self) -> (Log, mpsc::Receiver<Vec<u8>>) {
        let (sender, receiver) = mpsc::sync_channel(0);
        (Log::new(&self.settings, at(0), Box::new(Pipe(sender))), receiver)
    }

    /// As another process sees them.
    fn rows(&self) -> Vec<String> {
        tail(&self.settings.file, usize::MAX).unwrap()
    }

    fn len(&self) -> u64 {
        fs::metadata(&self.settings.file).unwrap().len()
    }
}

fn drain(log: Log, pipe: mpsc::Receiver<Vec<u8>>) -> Vec<String> {
    drop(log);
    String::from_utf8(pipe.iter().flatten().collect()).unwrap().lines().map(Into::into).collect()
}

#[test]
fn a_month_of_failures_keeps_its_first_cause_and_shows_others_a_fresh_count() {
    let rig = Rig::new();
    let (mut log, pipe) = rig.start_piped();
    log.write(at(0), Level::Info, "started");
    for turn in 0..1_000_000 {
        let text = ["no entropy", "will retry"][turn as usize % 2];
        log.write(at(1000 + turn * 2600), Level::Error, text);
    }
    log.tick(at(2_600_060_000));
    let expected = [
        "2026-12-25 00:00:00Z #1+0.000 INFO started",
        "2026-12-25 00:00:01Z #1+1.000 ERROR no entropy",
        "2026-12-25 00:00:03Z #1+3.600 ERROR will retry",
        "2027-01-24 02:13:15Z #1+2599995.800 ERROR no entropy [500000 times since 2026-12-25 00:00:01Z]",
        "2027-01-24 02:13:18Z #1+2599998.400 ERROR will retry [500000 times since 2026-12-25 00:00:03Z]",
    ];
    assert_eq!(rig.rows(), expected);
    assert_eq!(log.tail(at(2_600_060_000), 2), expected[3..]);
    assert_eq!(rig.len(), SIZE);

    let copy = drain(log, pipe);
    assert_eq!(copy[..3], expected[..3]);
    assert!(copy.len() < 40 && copy.last().unwrap().contains(" times since "), "{copy:#?}");

    // The run was killed, not stopped: the next one saves its counts.
    rig.start().write(at(0), Level::Info, "started");
    assert_eq!(
        rig.rows(),
        [&expected[..], &["2026-12-25 00:00:00Z #2+0.000 INFO started"]].concat()
    );
}

#[test]
fn a_million_different_lines_leave_the_size_unchanged_and_are_all_accounted_for() {
    let rig = Rig::new();
    let (mut log, pipe) = rig.start_piped();
    for line in 0..1_000_000 {
        log.write(at(line), Level::Info, &line.to_string());
    }
    log.write(at(1_000_000), Level::Error, "the disk is full");
    let rows = rig.rows();
    let dropped = rows.iter().filter_map(|row| row.split_once("write budget: "));
    let dropped: usize = dropped.map(|(_, lines)| lines.parse::<usize>().unwrap()).sum();
    assert_eq!(dropped + rows.iter().filter(|row| row.contains("INFO")).count(), 1_000_000);
    assert_eq!(texts(&rows).last(), Some(&"ERROR the disk is full"));
    assert_eq!(rig.len(), SIZE);
    assert_eq!(drain(log, pipe), rows);
}

#[test]
fn the_longest_cycle_folds_and_leaves_budget_for_other_lines() {
    let rig = Rig::new();
    let mut log = rig.start();
    for turn in 0..100 * writer::MAX_CYCLE as u64 {
        log.write(
            at(turn * 30_000),
            Level::Info,
            &format!("step {}", turn % writer::MAX_CYCLE as u64),
        );
    }
    let news = "x".repeat(900);
    log.write(at(96_000_000), Level::Info, &news);
    log.flush(at(96_000_000));
    assert!(rig.rows().last().unwrap().ends_with(&news));
    assert_eq!(
        rig.rows().iter().filter(|row| row.contains("[100 times")).count(),
        writer::MAX_CYCLE
    );
}

#[test]
fn an_idle_daemon_writes_nothing() {
    let rig = Rig::new();
    let mut log = rig.start();
    log.write(at(0), Level::Info, "again");
    log.write(at(1), Level::Info, "again");
    log.tick(at(61_000));
    let file = fs::File::options().write(true).open(&rig.settings.file).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    (2..300).for_each(|minute| log.tick(at(minute * 60_000)));
    assert_eq!(file.metadata().unwrap().modified().unwrap(), std::time::UNIX_EPOCH);
}

#[test]
fn a_full_pipe_costs_only_the_copy_and_that_says_so() {
    let mut rig = Rig::new();
    rig.settings.level = log::LevelFilter::Debug;
    let (mut log, pipe) = rig.start_piped();
    (0..300).for_each(|line| log.write(at(line), Level::Debug, &format!("{line:1000}")));
    log.flush(at(300));
    assert!(rig.rows().last().unwrap().ends_with(" 299"));
    let copy = drain(log, pipe);
    let notes = copy.iter().filter_map(|line| line.split_once("was not read: "));
    let skipped: usize = notes.map(|(_, lines)| lines.parse::<usize>().unwrap()).sum();
    let shown = copy.iter().filter(|line| line.contains("DEBUG")).count();
    assert!(shown * 1000 <= 2 * echo::MAX_BACKLOG && shown + skipped == 300, "{shown} {skipped}");
}

#[test]
fn a_closed_pipe_costs_only_the_copy() {
    let rig = Rig::new();
    let (mut log, _) = rig.start_piped();
    for line in ["one", "two"] {
        log.write(at(0), Level::Info, line);
        log.flush(at(0));
    }
    assert_eq!(texts(&rig.rows()), ["INFO one", "INFO two"]);
}

#[test]
fn the_log_lives_in_memory_until_the_disk_recovers() {
    let rig = Rig::new();
    let folder = rig.settings.file.parent().unwrap();
    rig.start().write(at(0), Level::Info, "earlier");
    fs::rename(folder, folder.with_extension("away")).unwrap();
    fs::write(folder, "in the way").unwrap();

    let mut log = rig.start();
    log.write(at(1), Level::Info, "meanwhile");
    assert!(log.writer().store.trouble.as_ref().unwrap().starts_with("cannot write the log file"));
    assert_eq!(texts(&log.tail(at(2), 1)), ["INFO meanwhile"]);

    fs::remove_file(folder).unwrap();
    fs::rename(folder.with_extension("away"), folder).unwrap();
    log.tick(at(60_000));
    assert_eq!(log.writer().store.trouble, None);
    let rows = rig.rows();
    assert!(rows[0].ends_with("#1+0.000 INFO earlier") && rows[1].ends_with("in memory"));
    assert!(rows[2].ends_with("#2+0.001 INFO meanwhile") && rows[3].ends_with("written again"));
}

#[test]
fn what_memory_has_no_room_for_is_counted() {
    let mut rig = Rig::new();
    (rig.settings.size, rig.settings.level) = (1 << 20, log::LevelFilter::Debug);
    fs::create_dir_all(&rig.settings.file).unwrap();
    let mut log = rig.start();
    (0..100).for_each(|line| log.write(at(line), Level::Info, &format!("{line:1000}")));
    fs::remove_dir(&rig.settings.file).unwrap();
    log.flush(at(100));
    let rows = rig.rows();
    let kept = rows.iter().filter(|row| row.len() > 1000).count();
    assert_eq!(kept, store::MAX_MEMORY / 1014);
    assert!(rows[kept].ends_with(&format!("no room for: {}", 101 - kept)), "{}", rows[kept]);
}

#[test]
fn a_file_that_is_deleted_cut_or_zeroed_comes_back_and_says_so() {
    let mishaps: [fn(&Path) -> io::Result<()>; 4] = [
        |path| fs::remove_dir_all(path.parent().unwrap()),
        |path| fs::write(path, ""),
        |path| fs::File::options().write(true).open(path)?.set_len(50),
        |path| fs::write(path, [0; SIZE as usize]),
    ];
    for mishap in mishaps {
        let rig = Rig::new();
        let mut log = rig.start();
        log.write(at(0), Level::Info, "one");
        log.write(at(1), Level::Info, "two");
        mishap(&rig.settings.file).unwrap();
        log.write(at(2), Level::Info, "three");
        let rows = rig.rows();
        assert_eq!(texts(&rows[..3]), ["INFO one", "INFO two", "INFO three"]);
        assert!(rows[3].contains("was deleted") && rig.len() == SIZE);
    }
}

#[test]
fn a_text_file_in_its_place_is_left_alone() {
    let rig = Rig::new();
    let mut log = rig.start();
    log.write(at(0), Level::Info, "one");
    fs::write(&rig.settings.file, "notes\n").unwrap();
    log.write(at(1), Level::Info, "two");
    log.flush(at(2));
    assert_eq!(fs::read(&rig.settings.file).unwrap(), b"notes\n");
    assert!(log.writer().store.trouble.take().unwrap().contains("other than a Skosh ring"));
    assert!(
        tail(&rig.settings.file, 1).unwrap_err().to_string().contains("other than a Skosh ring")
    );
}

#[test]
fn a_second_writer_waits_its_turn() {
    let rig = Rig::new();
    let (mut first, mut second) = (rig.start(), rig.start());
    second.write(at(0), Level::Info, "second");
    first.write(at(0), Level::Info, "first");
    assert_eq!(texts(&rig.rows()), ["INFO first"]);
    drop(first);
    second.tick(at(60_000));
    assert!(rig.rows()[2].ends_with("#2+0.000 INFO second"));
}

#[test]
fn a_new_size_keeps_what_fits_and_counts_the_rest() {
    let mut rig = Rig::new();
    let mut log = rig.start();
    log.write(at(0), Level::Info, "first");
    rig.settings.size = 1_000_000;
    log.apply(&rig.settings, at(1));
    assert_eq!((texts(&rig.rows())[0], rig.len()), ("INFO first", 1_000_000));
    (0..98).for_each(|line| log.write(at(2), Level::Info, &format!("{line:500}")));
    drop(log);

    rig.settings.size = SIZE;
    rig.start();
    let mut rows = rig.rows();
    let note = rows.pop().unwrap();
    assert!(note.ends_with(&format!("to 16384 bytes; oldest entries lost: {}", 100 - rows.len())));
    assert!(rows.last().unwrap().ends_with(" 97") && rig.len() == SIZE);
    assert_eq!(fs::read_dir(rig.settings.file.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn a_panic_is_known_to_the_next_run_only() {
    let rig = Rig::new();
    rig.start().write(at(0), Level::Panic, "out of\nrange");
    assert_eq!(rig.start().writer().store.last_panic.take().unwrap(), r"out of\nrange");
    assert_eq!(rig.start().writer().store.last_panic, None);
}

#[test]
fn a_follower_sees_new_lines_and_counts_once_and_is_told_what_it_missed() {
    let mut rig = Rig::new();
    rig.settings.level = log::LevelFilter::Debug;
    let mut log = rig.start();
    log.write(at(0), Level::Info, "old");
    let mut reader = Reader::show(&rig.settings.file, Some(0), true, &mut |_| panic!()).unwrap();
    let mut poll = || {
        let mut rows = Vec::new();
        reader.poll(&mut |row| rows.push(row));
        rows
    };
    log.write(at(1), Level::Info, "new");
    log.write(at(2), Level::Info, "old");
    assert_eq!(texts(&poll()), ["INFO new", "INFO old [2 times since 2026-12-25 00:00:00Z]"]);
    log.flush(at(3));
    assert_eq!(poll(), [""; 0]);

    (0..100).for_each(|line| log.write(at(4), Level::Info, &format!("{line:500}")));
    let rows = poll();
    assert!(rows[0].contains("overwritten unread") && rows.last().unwrap().ends_with(" 99"));

    drop(log);
    fs::remove_file(&rig.settings.file).unwrap();
    assert_eq!(poll(), [""; 0]);
    rig.start().write(at(0), Level::Info, "fresh");
    let rows = poll();
    assert!(rows[0].contains("replaced") && rows[1].ends_with("INFO fresh"));
}

#[test]
fn a_reader_racing_the_writer_sees_only_whole_lines_in_order() {
    let mut rig = Rig::new();
    rig.settings.level = log::LevelFilter::Debug;
    let mut log = rig.start();
    let writing = thread::spawn(move || {
        (0..2000).for_each(|line| log.write(at(line), Level::Info, &format!("{line:040}")));
    });
    loop {
        let done = writing.is_finished();
        let numbers: Vec<u32> =
            texts(&rig.rows()).iter().map(|row| row[5..].parse().unwrap()).collect();
        assert!(numbers.is_sorted_by(|a, b| a < b));
        if done {
            break assert_eq!(numbers.last(), Some(&1999));
        }
    }
}

#[test]
fn formatting_stops_just_past_the_longest_line() {
    assert_eq!(bounded(format_args!("{}{:9999}", "é".repeat(5000), 1)).len(), MAX_LINE + 2);
}

#[test]
fn the_sample_of_version_1_opens_and_is_still_what_is_written() {
    let rig = Rig::new();
    let mut log = rig.start();
    log.write(at(0), Level::Info, "started\x1b[2J");
    [1000, 2000, 70_000, 80_000]
        .map(at)
        .into_iter()
        .for_each(|now| log.write(now, Level::Warning, "refused"));
    let sample = Path::new("samples/log-v1.bin");
    assert!(fs::read(sample).unwrap() == fs::read(&rig.settings.file).unwrap());
    let mut out = Vec::new();
    print(sample, None, false, &mut out).unwrap();
    assert_eq!(
        String::from_utf8(out).unwrap(),
        "2026-12-25 00:00:00Z #1+0.000 INFO started\\u{1b}[2J\n\
         2026-12-25 00:00:01Z #1+1.000 WARNING refused\n\
         2026-12-25 00:01:20Z #1+80.000 WARNING refused [4 times since 2026-12-25 00:00:01Z]\n"
    );
}

#[cfg(unix)]
#[test]
fn a_file_that_rests_is_shared_without_loss_and_its_deletion_is_still_noticed() {
    let rig = Rig::new();
    let rested = |log: &mut Log, text| {
        log.write(at(0), Level::Info, text);
        log.1.rest();
    };
    let mut first = rig.start();
    rested(&mut first, "one");
    let mut second = rig.start();
    rested(&mut second, "two");
    rested(&mut first, "three");
    assert_eq!(texts(&rig.rows()), ["INFO one", "INFO two", "INFO three"]);
    fs::remove_file(&rig.settings.file).unwrap();
    rested(&mut first, "four");
    let rows = rig.rows();
    assert_eq!(texts(&rows[..3]), ["INFO one", "INFO three", "INFO four"]);
    assert!(rows[3].contains("was deleted"), "{rows:?}");
}

#[test]
fn lines_wait_for_a_slow_file_up_to_a_bound_and_the_rest_is_counted() {
    let mut rig = Rig::new();
    (rig.settings.size, rig.settings.level) = (4 << 20, log::LevelFilter::Debug);
    let mut log = rig.start();
    (0..1100).for_each(|line| log.writer().write(at(0), Level::Info, &format!("{line:1000}")));
    log.flush(at(0));
    let (rows, kept) = (rig.rows(), store::MAX_WAITING / 1014);
    assert!(rows[kept].ends_with(&format!("no room for: {}", 1100 - kept)), "{}", rows[kept]);
}
