//! One master under 100, 1,000 and 10,000 minions.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
};

use skosh_tests::{fleet::Master, process::Process};

use crate::{
    crowd::Crowd,
    measure::{allow_many_files, median, memory, milliseconds, until, whole_command},
    pair::{Operator, PING},
};

/// The word that makes this program the far end of the plain loop.
pub const ECHO: &str = "echo";
/// About the size of a ping.
const MESSAGE: [u8; 48] = [0; 48];

pub fn measure() {
    allow_many_files();

    println!(
        "\n| Minions | Master's PSS | `skosh '*' test.ping` | Plain loop | Ratio | All back after `kill -9` | Results of a job cut by it |"
    );
    println!("|---|---|---|---|---|---|---|");
    for count in [100, 1000, 10_000] {
        let plain = plain_loop(count);
        let mut master = Master::started("auto_accept: true");
        // It is rendered for each minion that connects.
        master.write("srv/pillar/top.sls", "base: {'*': [till]}");
        master.write("srv/pillar/till.sls", "name: {{ grains.id }}");
        let crowd = Crowd::join(master.port, count, None);
        until(10, || crowd.connected() == count);
        let ping = whole_command(9, master.order("*", PING));
        let pss = memory(master.running().id());

        let jid = master.start_job(&["--queue", "1m", "*", "test.echo", "kept"]);
        let back = milliseconds(|| {
            master.kill();
            until(1, || crowd.connected() == 0);
            master.start();
            until(5, || crowd.connected() == count);
        });
        let results = || master.ask(&["jobs.lookup_jid", &jid]).as_object().unwrap().clone();
        until(200, || results().len() == count);
        let returned = results().values().filter(|result| **result == true).count();
        println!(
            "| {count} | {pss:.1} MiB | {ping:.1} ms | {plain:.1} ms | {:.1} | {:.1} s | {returned} |",
            ping / plain,
            back / 1000.0
        );
    }
}

/// The floor for a ping: a write to each of `count` sockets, then a read from each.
fn plain_loop(count: usize) -> f64 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    rustix::net::listen(&listener, count as i32).unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    let _far_end = Process::start(
        command.args([
            ECHO,
            &listener.local_addr().unwrap().port().to_string(),
            &count.to_string(),
        ]),
        "".as_ref(),
    );
    let mut sockets: Vec<_> = listener.incoming().take(count).map(Result::unwrap).collect();
    median(9, || {
        milliseconds(|| {
            sockets.iter_mut().for_each(|socket| socket.write_all(&MESSAGE).unwrap());
            sockets.iter_mut().for_each(|socket| socket.read_exact(&mut MESSAGE.clone()).unwrap());
        })
    })
}

pub fn echo(port: u16, count: usize) {
    let mut sockets: Vec<_> =
        (0..count).map(|_| TcpStream::connect(("127.0.0.1", port)).unwrap()).collect();
    let mut message = MESSAGE;
    while sockets.iter_mut().all(|socket| {
        socket.read_exact(&mut message).and_then(|()| socket.write_all(&message)).is_ok()
    }) {}
}
