//! The functions that tell about the machine, on a process and sockets of the test's own.

use std::{
    net::{TcpListener, TcpStream, UdpSocket},
    os::unix::process::ExitStatusExt,
    process::Command,
};

use serde_json::json;

use super::Pair;

#[test]
fn a_process_is_found_described_and_signalled() {
    let (pair, length) = (Pair::new(""), format!("99.{}", std::process::id()));
    let mut child = Command::new("sleep").arg(&length).spawn().unwrap();
    let (pid, line) = (child.id().to_string(), format!("sleep {length}"));
    skosh_os::testing::eventually(|| {
        pair.json(&["ps.pgrep", &line, "full=True"]) == json!([child.id()])
    });
    assert_eq!(pair.json(&["ps.proc_info", &pid])["ppid"], std::process::id());
    assert_eq!(pair.json(&["status.procs"])[&pid]["cmd"], line);
    assert_eq!(pair.json(&["ps.top", "2", "0"]).as_array().unwrap().len(), 2);
    assert!(pair.minion.error(&["ps.kill_pid", &pid, "signal=TERM"]).contains("whole number"));
    assert_eq!(pair.json(&["ps.kill_pid", &pid]), true);
    assert_eq!(child.wait().unwrap().signal(), Some(15));
}

/// The signal 0 only asks whether a process is there.
#[test]
fn no_argument_stands_for_every_process() {
    let pair = Pair::new("");
    assert!(pair.minion.error(&["ps.pkill", "", "signal=0"]).contains("empty"));
    assert!(pair.minion.error(&["ps.kill_pid", "-1", "signal=0"]).contains("whole number"));
    for group in ["0", "4294967295"] {
        assert_eq!(pair.json(&["ps.kill_pid", group, "signal=0"]), false);
    }
}

#[test]
fn sockets_are_listed_with_their_programs() {
    let (pair, listener) = (Pair::new(""), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap();
    let _open = TcpStream::connect(address).unwrap();
    let sockets = pair.json(&["network.netstat"]);
    let is_ours =
        |it: &&super::Json| it["local-address"] == address.to_string() && it["state"] == "LISTEN";
    let program = &sockets.as_array().unwrap().iter().find(is_ours).unwrap()["program"];
    assert!(program.as_str().unwrap().starts_with(&format!("{}/", std::process::id())));
    let active = pair.json(&["network.active_tcp"]);
    assert!(active.as_object().unwrap().values().any(|it| it["remote_port"] == address.port()));
}

#[test]
fn a_magic_packet_holds_the_address_sixteen_times() {
    let (socket, mut packet) = (UdpSocket::bind("127.0.0.1:0").unwrap(), [0; 200]);
    let port = socket.local_addr().unwrap().port().to_string();
    Pair::new("").minion.ok(&["network.wol", "0a:00:00:00:00:0b", "127.0.0.1", &port]);
    let length = socket.recv(&mut packet).unwrap();
    assert_eq!(packet[..length], [vec![255; 6], [10, 0, 0, 0, 0, 11].repeat(16)].concat());
}

#[test]
fn a_host_is_never_read_as_an_option_or_as_several_words() {
    let pair = Pair::new("");
    for function in ["network.ping", "network.traceroute", "network.dig", "dnsutil.A"] {
        for host in ["-V", "127.0.0.1 -V", "+short"] {
            assert!(pair.minion.error(&[function, host]).contains("not a valid host"));
        }
    }
}

#[test]
fn a_command_and_a_script_can_be_templates() {
    let pair = Pair::new("");
    let line = "echo {{ 6 * 7 }}; echo no >&2";
    assert_eq!(pair.json(&["cmd.run_stdout", line, "template=jinja"]), "42");
    let failure = pair.json(&["cmd.run", "touch @/made {{ missing }}", "template=jinja"]);
    assert!(failure.as_str().unwrap().contains("missing") && !pair.path("made").exists());
    pair.write("script", "#!/bin/sh\nexit {{ 1 + 2 }}\n", 0o644);
    assert_eq!(pair.json(&["cmd.script_retcode", "salt://script"]), 3);
    assert_eq!(pair.cleanup(), 0);
}
