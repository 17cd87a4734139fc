//! The master's port and socket under bad input, and a minion at the wrong port.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::fs::MetadataExt,
    process::Command,
    thread,
};

use serde_json::json;
use skosh_tests::{
    fleet::{Master, Minion},
    process::PATIENCE,
};

#[test]
fn junk_an_oversized_frame_or_a_stalled_handshake_costs_that_connection_alone() {
    let master = Master::started("");
    let minion = master.minion("till", "");
    let send = |bytes: &[u8]| {
        let mut stream = TcpStream::connect(master.address()).unwrap();
        stream.set_read_timeout(Some(PATIENCE / 4)).unwrap();
        stream.write_all(bytes).unwrap();
        stream
    };
    let _stalled = [&b""[..], b"SKS", b"SKSH\x01\x00\x20half"].map(send);
    let cases: [(&[u8], &[u8]); 4] = [
        (b"GET / HTTP/1.1\r\n\r\n", b""),
        (b"SKSH\x01\xff\xff", b""),
        (b"SKSH\x01\x00\x03abc", b""),
        (b"SKSH\x09", b"SKSH\x01"),
    ];
    for (junk, expected) in cases {
        let mut answer = Vec::new();
        send(junk).read_to_end(&mut answer).unwrap();
        assert_eq!(answer, expected);
    }
    assert_eq!(master.job(&["till", "test.ping"]), json!({"till": true}));
    assert!(!minion.log().contains("closed"));
    master.wait_for_log("dropped 127.0.0.1: it is not a Skosh minion");
}

#[test]
fn a_taken_port_is_named_with_the_remedy() {
    let master = Master::new("");
    let _squatter = TcpListener::bind(master.address()).unwrap();
    let done = master.verb(&[]);
    assert!(
        done.stderr.contains(&format!(
            "port {} is taken by another program; stop that one, or set `ret_port`",
            master.port
        )),
        "{done:?}"
    );
    assert_eq!(done.status.code(), Some(1));
}

#[test]
fn the_operators_socket_is_private_and_works_from_a_long_path() {
    let mut master = Master::new("");
    let state_dir = master.path(&"long-".repeat(30));
    master.configure(&format!("state_dir: {}", state_dir.display()));
    master.start();
    let mode = |path: &std::path::Path| path.metadata().unwrap().mode() & 0o777;
    assert_eq!(
        [
            mode(&state_dir),
            mode(&state_dir.join("master.sock")),
            mode(&state_dir.join("master.key"))
        ],
        [0o700, 0o600, 0o600]
    );
}

#[test]
fn a_port_that_speaks_something_else_is_named_for_what_it_is() {
    let greetings: [(&[u8], &str); 3] = [
        (b"SSH-2.0-OpenSSH\r\n", "not a Skosh master"),
        (b"\xff\0\0\0\0\0\0\0\x01\x7f", "a Salt master's port"),
        (b"SKSH\x00", "version mismatch"),
    ];
    for (greeting, cause) in greetings {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut minion = Minion::started("till", &listener.local_addr().unwrap().to_string(), "");
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten().take(50) {
                let _ =
                    stream.write_all(greeting).and_then(|()| stream.read_to_end(&mut Vec::new()));
            }
        });
        minion.wait_for_status(&format!("cause: {cause}\n"));
        let doctor = minion.verb(&["doctor"]).stdout;
        assert!(
            doctor.lines().last().unwrap().contains("handshake: 127.0.0.1")
                && doctor.contains(cause),
            "{doctor}"
        );
        assert!(minion.running().is_running());
    }
}

#[test]
fn out_of_descriptors_the_master_says_so_and_serves_those_it_has() {
    const LIMIT: usize = 64;
    let mut master = Master::new("");
    let own = master.own_command();
    let mut limited = Command::new("sh");
    limited.args(["-c", &format!(r#"ulimit -n {LIMIT} && exec "$@""#), "sh"]);
    master.spawn(limited.arg(own.get_program()).args(own.get_args()));
    master.wait_until_ready();
    let _minion = master.minion("till", "");

    let crowd: Vec<_> = (0..LIMIT).map(|_| TcpStream::connect(master.address()).unwrap()).collect();
    master.wait_for_log("raise the limit on open files");
    master.write("srv/salt/nothing.sls", "nothing: test.nop");
    assert_eq!(master.job(&["till", "test.ping"]), json!({"till": true}));
    assert!(master.skosh(&["till", "state.apply", "nothing"]).status.success());

    drop(crowd);
    let _newcomer = master.minion("late", "");
}
