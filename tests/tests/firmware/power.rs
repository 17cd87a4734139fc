//! Power cuts, and keys across boots.

use std::{
    collections::BTreeSet,
    fs,
    io::Read,
    net::TcpListener,
    ops::Range,
    thread,
    time::{Duration, Instant},
};

use serde_json::json;
use skosh_core::ring::{Geometry, Ring, model::Flash};
use skosh_record::{BOOTS, LEDGER, LOG, UNIT, UNITS};
use skosh_tests::{
    board::Board,
    fleet::Master,
    process::{PATIENCE, wait_for},
};

/// At least this many cuts, and then more until enough of them have torn a record.
const ROUNDS: Range<usize> = 10..60;
const TORN: usize = 3;
const JOBS_A_ROUND: usize = 4;

/// Kills QEMU once the units have been seen to change that many times, or have stopped changing.
fn cut_while_writing(
    board: &mut Board,
    units: Range<u32>,
    changes: u32,
    cause: impl FnOnce() + Send,
) {
    let (plug, mut before) = (board.plug(), board.read_units(units.clone()));
    thread::scope(|scope| {
        let cause = scope.spawn(cause);
        let (mut seen, mut last) = (0, Instant::now());
        while seen < changes && (!cause.is_finished() || last.elapsed() < Duration::from_secs(2)) {
            thread::sleep(Duration::from_micros(200));
            let now = board.read_units(units.clone());
            if now != before {
                (seen, last, before) = (seen + 1, Instant::now(), now);
            }
        }
        plug();
    });
    board.wait_until_off();
}

/// Whether the ring ends in a record that was cut short.
fn is_torn(board: &Board, units: Range<u32>) -> bool {
    let sectors = units.len() as u32;
    let mut flash =
        Flash::new(Geometry { sector_size: UNIT, sectors, write_unit: 4, sync_unit: 4 });
    flash.bytes_mut().copy_from_slice(&board.read_units(units));
    let mut ring = Ring::new(flash);
    assert!(!ring.mount().unwrap().damaged, "a cut may cost only the record being written");
    let Some(newest) = ring.sectors().next_back() else { return false };
    let mut end = ring.start_of(newest);
    while let Some(record) = ring.seek(end).unwrap() {
        end = record.next;
    }
    let sector = &ring.storage().bytes_mut()[(newest % sectors * UNIT) as usize..][..UNIT as usize];
    sector[end.offset as usize..].iter().any(|&byte| byte != 0xff)
}

#[test]
fn killed_at_any_moment_it_keeps_its_key_and_log_and_runs_no_job_twice() {
    let master = Master::started("auto_accept: true");
    let mut board = Board::flashed("qemu-virt", "gate", &master, &[]);
    let mut state = 4507_u32;
    let mut up_to = |limit: u32| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        1 + (state >> 16) % limit
    };
    // A first boot rewrites both copies of the identity.
    for _ in 0..3 {
        cut_while_writing(&mut board, BOOTS.start..UNITS, up_to(6), || ());
        board.start(&["--resume"]);
    }

    let (mut jids, mut torn) = (Vec::new(), 0);
    for round in 0..ROUNDS.end {
        board.wait_for_answer(&master);
        if round >= ROUNDS.start && torn >= TORN {
            break;
        }
        // Each job has a pin of its own, and the board prints every write to a pin.
        cut_while_writing(&mut board, LOG.start..LEDGER.end, up_to(16), || {
            for _ in 0..JOBS_A_ROUND {
                jids.push(master.start_job(&["gate", "gpio.write", &jids.len().to_string(), "1"]));
            }
        });
        torn += usize::from(is_torn(&board, LOG) | is_torn(&board, LEDGER));
        board.start(&["--resume"]);
    }
    assert!(torn >= TORN, "only {torn} cuts came in the middle of a record");
    board.wait_for_answer(&master);

    let outcomes: Vec<_> = jids.iter().map(|jid| master.outcome(jid, "gate")).collect();
    let console = board.console();
    for (pin, outcome) in outcomes.iter().enumerate() {
        let runs = console.matches(&format!("pin {pin:03} high")).count();
        assert!(runs == 1 || runs == 0 && *outcome != true, "{runs} runs gave {outcome}");
    }
    assert!(outcomes.contains(&json!(true)) && outcomes.iter().any(|outcome| *outcome != true));

    assert!(master.key(&["-f", "gate"]).stdout.contains(&board.fingerprint()));
    assert_eq!(master.keys()["minions_denied"], json!([]));
    // A line is shown only after it has been written.
    let log = board.run(&master, &["log.tail", "64"]).to_string();
    let shown =
        console.lines().rev().filter(|line| line.starts_with("job ") && line.ends_with("write"));
    let shown: Vec<_> = shown.take(8).collect();
    assert!(shown.len() == 8 && shown.iter().all(|line| log.contains(line)), "{shown:?} {log}");
}

#[test]
fn two_boots_share_no_ephemeral_key_though_the_generator_gives_zeros() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let mut board = Board::new("qemu-virt", "gate", &["--master", &address, "--dead-rng"]);
    // The first two attempts of a boot. Each opens with the preamble, a length, and the key.
    let boot = |board: &mut Board, options: &[&str]| {
        while listener.accept().is_ok() {}
        board.start(options);
        let next_key = || {
            let (mut stream, _) = listener.accept().ok()?;
            let mut opening = [0; 5 + 2 + 32];
            stream.set_nonblocking(false).and(stream.set_read_timeout(Some(PATIENCE))).unwrap();
            stream.read_exact(&mut opening).ok().map(|()| (opening, stream))
        };
        let (first, _) = wait_for("a first attempt", next_key);
        // Held open, so that the board makes no third.
        let (second, _stream) = wait_for("a second attempt", next_key);
        board.plug()();
        board.wait_until_off();
        [first, second]
    };
    let mut keys = Vec::from(boot(&mut board, &[]));
    let saved = fs::read(board.flash_file()).unwrap();
    for options in [&["--resume"][..], &["--resume"], &[]] {
        keys.extend(boot(&mut board, options));
    }
    assert_eq!(BTreeSet::from_iter(&keys).len(), 8);

    // The generator really adds nothing: with the flash rolled back, the keys do come again.
    fs::write(board.flash_file(), saved).unwrap();
    assert_eq!(boot(&mut board, &["--resume"]), keys[2..4]);
}
