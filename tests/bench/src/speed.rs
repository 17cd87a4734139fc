//! Memory and waiting, with one minion and one master of each kind.

use std::{fs, hint::black_box, path::Path, thread::sleep, time::Duration};

use chacha20poly1305::{AeadInOut, ChaCha20Poly1305, KeyInit};
use serde_json::json;
use sha2::{Digest, Sha256};
use skosh_core::wire::MAX_FRAME;

use crate::{
    measure::{median, memory, milliseconds, print_beside, time_command, whole_command},
    pair::{self, Operator, PING, STATES},
};

/// Long enough for what follows a start to be over.
const SETTLE: Duration = Duration::from_secs(15);
const FILE_MIB: usize = 256;

/// Salt's command takes longer to start than its minion, so this asks from a warm client. A ping
/// that is sent before the minion's start event would be lost.
const SALT_STARTS: &str = r#"
import os, subprocess, sys, time, salt.utils.event
events = salt.utils.event.get_master_event(client.opts, client.opts['sock_dir'], listen=True)
program = os.path.join(os.path.dirname(sys.executable), 'salt-minion')
times = []
for _ in range(5):
    began = time.monotonic()
    minion = subprocess.Popen([program, '--config-dir', 'minions/x/etc'])
    assert events.get_event(wait=60, tag='salt/minion/x/start')
    assert client.cmd('x', 'test.ping') == {'x': True}
    times.append((time.monotonic() - began) * 1000)
    minion.terminate()
    minion.wait()
result = sorted(times)[2]
"#;

struct Figures {
    memory: f64,
    ping: f64,
    states: f64,
    download: f64,
}

impl Figures {
    fn take(master: &impl Operator, minion: u32, rounds: usize, scratch: &Path) -> Self {
        sleep(SETTLE);
        let copy = scratch.join("copy");
        let mut get = master.order("x", &["cp.get_file", "salt://big", copy.to_str().unwrap()]);
        Self {
            memory: memory(minion),
            ping: whole_command(rounds, master.order("x", PING)),
            states: whole_command(rounds, master.order("x", STATES)),
            download: median(3, || {
                let time = time_command(&mut get);
                assert_eq!(fs::metadata(&copy).unwrap().len(), (FILE_MIB << 20) as u64);
                // Salt would keep the next one from its cache.
                let cache = scratch.join("cache/files");
                fs::remove_file(&copy).unwrap();
                drop(fs::remove_dir_all(cache));
                time
            }),
        }
    }
}

pub fn measure() {
    let scratch = tempfile::tempdir().unwrap();
    let scratch = scratch.path();
    let mut big = vec![0; FILE_MIB << 20];
    fastrand::Rng::with_seed(1).fill(&mut big);

    let master = pair::skosh_master(scratch);
    write_durably(&master.path("srv/salt/big"), &big);
    let mut minion = master.minion("x", "");
    let ours = Figures::take(&master, minion.running().id(), 51, scratch);
    let our_start = median(21, || {
        minion.stop();
        master.wait_for_row("x", "state", "down");
        milliseconds(|| {
            minion.start();
            time_command(&mut master.order("x", PING));
        })
    });
    drop((minion, master));

    let salt = pair::salt_master(scratch);
    write_durably(&salt.root().join("states/big"), &big);
    let settings = json!({"cachedir": scratch.join("cache"), "log_level": pair::SALTS_OWN_LEVEL});
    let mut salt_minion = salt.minion("x", settings);
    let theirs = Figures::take(&salt, salt_minion.id(), 7, scratch);
    let bridge = salt.bridge("");
    let _bridged = salt.bridged_minion(&bridge, "y", "");
    // By turns, since the two are close, and nearly all of either is the start of `salt`.
    let turns = [(); 15].map(|()| ["x", "y"].map(|id| time_command(&mut salt.order(id, PING))));
    let [own_ping, bridged_ping] = [0, 1].map(|side| {
        let mut times = turns.iter();
        median(turns.len(), || times.next().unwrap()[side])
    });
    salt_minion.stop();
    let their_start = salt.python(SALT_STARTS).as_f64().unwrap();

    print_beside(&[
        ("Idle minion, PSS", "MiB", theirs.memory, ours.memory),
        ("Minion start to first answer", "ms", their_start, our_start),
        ("`test.ping`, the whole command", "ms", theirs.ping, ours.ping),
        ("100 `file.managed` states, no change", "ms", theirs.states, ours.states),
        ("`salt ID test.ping`, Skosh being bridged", "ms", own_ping, bridged_ping),
        ("`cp.get_file` of 256 MiB", "ms", theirs.download, ours.download),
    ]);
    let floor = median(3, || milliseconds(|| cipher_and_hash(&mut big)));
    let disk = median(3, || {
        drop(fs::remove_file(scratch.join("plain")));
        milliseconds(|| write_durably(&scratch.join("plain"), &big))
    });
    println!(
        "\nFor the same file, cipher and hash alone take {floor:.0} ms, so `cp.get_file` has {:.2} of \
         their speed. Only writing and syncing it takes {disk:.0} ms.",
        floor / ours.download
    );
}

/// So that no measure pays for writing it back.
fn write_durably(path: &Path, bytes: &[u8]) {
    fs::write(path, bytes).unwrap();
    fs::File::open(path).unwrap().sync_all().unwrap();
}

fn cipher_and_hash(bytes: &mut [u8]) {
    let (cipher, mut hasher) = (ChaCha20Poly1305::new(&[7; 32].into()), Sha256::new());
    for frame in bytes.chunks_mut(MAX_FRAME) {
        hasher.update(&*frame);
        black_box(cipher.encrypt_inout_detached(&[0; 12].into(), &[], frame.into()).unwrap());
    }
    black_box(hasher.finalize());
}
