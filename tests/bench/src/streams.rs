//! What streams and compression give: a long fast link, fewer bytes, and a forwarded port.

use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    thread,
    time::Duration,
};

use skosh_tests::{
    fleet::{Minion, program},
    relay::Relay,
    release::{publish, restamp, update, version},
    remote::Forward,
    transfer::noise,
};

use crate::{
    measure::{median, milliseconds, time_command},
    pair::{self, Operator, PING, STATES},
};

const ROUND_TRIP_MS: u64 = 600;
const LINE_RATE: usize = 1_250_000;
const DOWNLOAD: usize = 32 << 20;
const FORWARDED: usize = 512 << 20;

pub fn measure() {
    let scratch = tempfile::tempdir().unwrap();
    let master = pair::skosh_master(scratch.path());
    let relay = Relay::to(master.port);
    let minion = Minion::started("x", &relay.address(), "");
    master.accept("x");
    let bytes_of = |work: &dyn Fn()| {
        let before = relay.bytes();
        work();
        (relay.bytes() - before) as f64
    };
    let run = || _ = time_command(&mut master.order("x", STATES));
    let states = median(5, || bytes_of(&run));

    let own = fs::read(program("skosh-minion")).unwrap();
    publish(&master, &restamp(&own, '9'));
    let updated = bytes_of(&|| assert_eq!(update(&master, "x", &[])["new"], version('9')));

    let _direct = master.minion("y", "");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let (forward, plain) = (Forward::open(&master, "y", port), Relay::to(port));
    let [forwarded, relayed] =
        [forward.port, plain.port()].map(|it| median(3, || speed(&server, it)));

    fs::write(master.path("srv/salt/large"), noise(DOWNLOAD)).unwrap();
    relay.delay(Duration::from_millis(ROUND_TRIP_MS / 2));
    relay.set_line_rate(LINE_RATE);
    relay.cut();
    // The first of these waits for the new connection.
    (0..2).for_each(|_| _ = time_command(&mut master.order("x", PING)));
    let copy = minion.path("copy");
    let mut get = master.order("x", &["cp.get_file", "salt://large", copy.to_str().unwrap()]);
    let (download, mut slowest) = (thread::spawn(move || time_command(&mut get)), 0.0_f64);
    while !download.is_finished() {
        slowest = slowest.max(time_command(&mut master.order("x", PING)));
    }
    let share = DOWNLOAD as f64 / LINE_RATE as f64 * 1000.0 / download.join().unwrap();

    println!("\n| Measure | Figure |\n|---|---|");
    println!("| A download of 32 MiB over 600 ms and 10 Mbit/s | {share:.2} of the link |");
    println!("| The slowest ping meanwhile | {:.2} round trips |", slowest / ROUND_TRIP_MS as f64);
    println!("| TCP payload of 100 states, no change | {:.1} kB |", states / 1000.0);
    println!(
        "| TCP payload of `agent.update` | {:.2} of the program |",
        updated / own.len() as f64
    );
    println!(
        "| A forwarded port on loopback | {forwarded:.0} MB/s, and {:.2} of a plain relay |",
        forwarded / relayed
    );
}

/// The megabytes a second that come from `server` by way of `port`.
fn speed(server: &TcpListener, port: u16) -> f64 {
    let mut client = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let (mut source, mut buffer) = (server.accept().unwrap().0, vec![0; 1 << 20]);
    let piece = noise(1 << 20);
    let millis = milliseconds(|| {
        thread::spawn(move || (0..FORWARDED >> 20).try_for_each(|_| source.write_all(&piece)));
        (0..FORWARDED >> 20).for_each(|_| client.read_exact(&mut buffer).unwrap());
    });
    FORWARDED as f64 / 1000.0 / millis
}
