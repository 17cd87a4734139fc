//! A large file on its way to a minion, cut near its end.

use std::{fs, io::Write, process::Command};

use serde_json::json;

use crate::{
    fleet::{Master, Minion},
    process::{Process, wait_for},
    relay::Relay,
};

/// How far the minion's peak memory may rise during a transfer of any size, in KiB.
const MAX_GROWTH: usize = 8 << 10;

/// Checks that `size` bytes arrive whole though the master is killed at 90%, that little is sent
/// twice, that the minion's memory stays flat, and that it answers a ping part way.
pub fn cut_and_resume(size: usize) {
    let mut master = Master::started("");
    let relay = Relay::to(master.port);
    let mut minion = Minion::started("till", &relay.address(), "");
    master.accept("till");
    master.write("srv/salt/small", "small");
    let (source, got) = (master.path("srv/salt/large"), minion.path("got"));
    fs::write(&source, noise(size)).unwrap();
    let (pid, place) = (minion.running().id(), got.to_str().unwrap());
    master.job(&["till", "cp.get_file", "salt://small", place]);
    let before = peak_memory(pid);

    // At a trickle the file cannot end before the ping does, however the machine stalls.
    let cut = size / 10 * 9;
    relay.slow_down(Some(size / 2..cut));
    let jid = master.start_job(&["till", "cp.get_file", "salt://large", place]);
    wait_until_carried(&relay, size / 2);
    assert_eq!(master.job(&["till", "test.ping"]), json!({"till": true}));
    relay.slow_down(Some(cut..cut));
    wait_until_carried(&relay, cut);
    master.kill();
    assert_eq!(fs::read(&got).unwrap(), b"small");
    relay.slow_down(None);
    master.start();
    wait_until_carried(&relay, size);

    assert_eq!(master.outcome(&jid, "till"), place);
    assert!(Process::run(Command::new("cmp").arg(&source).arg(&got)).status.success());
    let (carried, after) = (relay.bytes(), peak_memory(pid));
    assert!(carried < size + size / 20, "{carried} bytes were carried for {size}");
    assert!(after <= before + MAX_GROWTH, "the minion's peak rose from {before} KiB to {after}");
    let figures = format!("{carried} bytes carried for {size}; peak {before} KiB, then {after}");
    let _ = writeln!(std::io::stderr(), "{figures}");
}

/// Bytes that do not compress, of which no two words are alike, so that a piece out of place shows.
pub fn noise(len: usize) -> Vec<u8> {
    let word = |count: u64| {
        let mixed = count.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).to_le_bytes()
    };
    let mut bytes = Vec::with_capacity(len + 8);
    (1..=len.div_ceil(8) as u64).for_each(|count| bytes.extend_from_slice(&word(count)));
    bytes.truncate(len);
    bytes
}

/// Patient for as long as bytes keep coming.
pub fn wait_until_carried(relay: &Relay, bytes: usize) {
    while let Some(so_far) = Some(relay.bytes()).filter(|so_far| *so_far < bytes) {
        wait_for("more of the file", || relay.bytes() > so_far);
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

/// In KiB. Where there is no `/proc`, the memory in use now.
pub fn peak_memory(pid: u32) -> usize {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let figure =
        status.split_once("VmHWM:").map(|(_, rest)| rest.to_owned()).unwrap_or_else(|| {
            Process::run(Command::new("ps").args(["-o", "rss=", "-p", &pid.to_string()])).stdout
        });
    figure.split_whitespace().next().unwrap().parse().unwrap()
}
