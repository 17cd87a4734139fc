//! A micro:bit behind a real minion's relay, on a bad cable.

use std::{
    fs::{self, File},
    io::{Read, Write},
    os::unix::fs::{OpenOptionsExt, symlink},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use rustix::fs::OFlags;
use serde_json::json;
use skosh_tests::{
    board::Board,
    fleet::{Master, Minion},
    terminal::Terminal,
};

/// Carries bytes between the board's port and one for the relay. Of every 1,000 it drops one and
/// alters one, on average. Dropping it takes the relay's port away, as unplugging an adapter does.
struct Cable {
    faults: Arc<AtomicUsize>,
    unplugged: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Cable {
    fn plug(board: &Board, name: &Path) -> Self {
        let flags = (OFlags::NOCTTY | OFlags::NONBLOCK).bits() as i32;
        let port = board.printed("serial port is ");
        let near = File::options().read(true).write(true).custom_flags(flags).open(port).unwrap();
        let (far, path) = Terminal::open().into_parts();
        symlink(path, name).unwrap();
        let (faults, unplugged) = (Arc::<AtomicUsize>::default(), Arc::<AtomicBool>::default());
        let (counted, stop, name) = (faults.clone(), unplugged.clone(), name.to_owned());
        let thread = thread::spawn(move || {
            let (mut state, mut bytes) = (4507_u64, [0; 256]);
            while !stop.load(SeqCst) {
                for (mut from, mut to) in [(&near, &far), (&far, &near)] {
                    let len = from.read(&mut bytes).unwrap_or(0);
                    let mut spoil = |byte: &u8| {
                        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                        let roll = (state >> 33) % 1000;
                        counted.fetch_add((roll < 2).into(), SeqCst);
                        (roll != 0).then(|| byte ^ u8::from(roll == 1) << (state >> 61))
                    };
                    let _lost =
                        to.write_all(&Vec::from_iter(bytes[..len].iter().filter_map(&mut spoil)));
                }
                thread::sleep(Duration::from_millis(2));
            }
            fs::remove_file(name).unwrap();
        });
        Self { faults, unplugged, thread: Some(thread) }
    }
}

impl Drop for Cable {
    fn drop(&mut self) {
        self.unplugged.store(true, SeqCst);
        let _ended = self.thread.take().map(JoinHandle::join);
    }
}

#[test]
fn every_job_finishes_on_a_noisy_line_and_the_relay_outlives_its_port() {
    let master = Master::started("auto_accept: true");
    let dir = tempfile::tempdir().unwrap();
    let port = dir.path().join("ttyUSB0");
    let mut till = Minion::started("till", &master.address(), "");
    master.wait_for_minion("till");
    till.configure(&format!("relay_ports: [{}, /dev/null]", port.display()));
    till.reload();
    till.wait_for_log("ttyUSB0: No such file");
    till.wait_for_log("/dev/null: it is not a serial port");

    let mut board = Board::new("microbit", "gate", &["--no-relay"]);
    board.start(&[]);
    let cable = Cable::plug(&board, &port);
    master.wait_for_minion("gate");
    // Several at a time, and each in several frames both ways.
    for round in 0..6 {
        let texts: Vec<_> = (0..4).map(|job| format!("{round}x{job}x").repeat(100)).collect();
        let jids: Vec<_> =
            texts.iter().map(|text| master.start_job(&["gate", "test.echo", text])).collect();
        assert_eq!(board.run(&master, &["gpio.write", "3", "1"]), true);
        for (jid, text) in jids.iter().zip(texts) {
            assert_eq!(master.outcome(jid, "gate"), text);
        }
    }
    assert!(cable.faults.load(SeqCst) > 40, "{}", cable.faults.load(SeqCst));
    assert_eq!(master.log().matches("gate is connected").count(), 1, "it stayed connected");

    drop(cable);
    master.wait_for_row("gate", "state", "down");
    assert_eq!(master.job(&["till", "test.ping"]), json!({ "till": true }));
    let _cable = Cable::plug(&board, &port);
    board.wait_for_answer(&master);
}
