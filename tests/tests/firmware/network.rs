//! Fixed addresses, IPv6, names and failover, on a tap device in a network of the test's own.

use std::{env, net::UdpSocket, process::Command, thread};

use serde_json::json;
use skosh_tests::{
    board::Board,
    fleet::{Master, program},
    process::{PATIENCE, Process},
};

const INSIDE: &str = "SKOSH_TEST_OWN_NETWORK";
const SET_UP: &str = "ip link set lo up && ip tuntap add tap0 mode tap && ip link set tap0 up \
    && ip address add 192.0.2.1/24 dev tap0 && ip address add 2001:db8::1/64 dev tap0 nodad";
/// The name server answers no more than this.
const MAX_QUERIES: usize = 100;

/// Gives every name the address 192.0.2.1, and no other.
fn serve_names() {
    let socket = UdpSocket::bind("192.0.2.1:53").unwrap();
    socket.set_read_timeout(Some(5 * PATIENCE)).unwrap();
    thread::spawn(move || {
        let mut query = [0; 512];
        for _ in 0..MAX_QUERIES {
            let Ok((len, board)) = socket.recv_from(&mut query) else { return };
            let mut answer = query[..len].to_vec();
            answer[2..4].copy_from_slice(&[0x81, 0x80]);
            if answer.ends_with(&[0, 1, 0, 1]) {
                answer[7] = 1;
                answer.extend([0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, 192, 0, 2, 1]);
            }
            socket.send_to(&answer, board).unwrap();
        }
    });
}

#[test]
fn it_reaches_a_master_by_ipv6_and_by_name_and_fails_over() {
    if env::var_os(INSIDE).is_none() {
        // Whatever has to be downloaded or built must be, before the network goes.
        program("xtask");
        Board::new("qemu-virt", "gate", &["--master", "127.0.0.1:1"]).start(&[]);
        let mut inside = Command::new("unshare");
        inside.args(["--user", "--map-root-user", "--net"]).arg(env::current_exe().unwrap());
        let name = thread::current().name().unwrap().to_owned();
        let output = inside.args(["--exact", &name]).env(INSIDE, "1").output().unwrap();
        let [out, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        return assert!(out.contains("1 passed"), "{out}{errors}");
    }
    let set_up = Process::run(Command::new("sh").args(["-c", SET_UP]));
    assert!(set_up.status.success(), "{set_up:?}");
    serve_names();

    let mut first = Master::started("auto_accept: true\ninterface: '2001:db8::1'");
    let mut second = Master::new("auto_accept: true\ninterface: 192.0.2.1");
    first.share_key_with(&second);
    second.start();
    let options = format!(
        "--tap tap0 --address 192.0.2.7/24 --address 2001:db8::7/64 --dns 192.0.2.1 \
         --master [2001:db8::1]:{} --master skosh.test:{}",
        first.port, second.port
    );
    let mut board = Board::new("qemu-virt", "gate", &Vec::from_iter(options.split_whitespace()));
    board.start(&[]);
    board.wait_for_answer(&first);
    let addresses = board.run(&first, &["grains.item", "ipv4", "ipv6"]);
    assert_eq!(addresses, json!({ "ipv4": ["192.0.2.7"], "ipv6": ["2001:db8::7"] }));
    assert!(first.log().contains("connected from 2001:db8::7"));

    first.kill();
    board.wait_for_answer(&second);
    assert!(second.log().contains("connected from 192.0.2.7"));
}
