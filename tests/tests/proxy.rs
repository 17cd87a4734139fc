//! Links, relays and downloads through Debian's tinyproxy, on loopback.

use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
};

use skosh_core::serial::{Device, DeviceEvent, MAX_FRAME};
use skosh_host::clock;
use skosh_tests::{
    fleet::{Master, Minion},
    process::{Process, free_port, wait_for},
    terminal::Terminal,
    web::WebServer,
};
use tempfile::TempDir;

const PASSWORD: &str = "open-sesame";
const WRONG_PASSWORD: &str = "open-barley";

struct Tinyproxy {
    process: Process,
    port: u16,
    _dir: TempDir,
}

impl Tinyproxy {
    /// It wants a password, and makes tunnels only to the port `allowed`.
    fn start(port: u16, allowed: u16) -> Self {
        let program =
            std::env::var_os("SKOSH_TEST_TINYPROXY").expect("run `cargo xtask test proxy`");
        let dir = tempfile::tempdir().unwrap();
        let settings = format!(
            "Listen 127.0.0.1\nPort {port}\nBasicAuth ann {PASSWORD}\nConnectPort {allowed}\nLogLevel Connect\n"
        );
        let file = dir.path().join("settings");
        fs::write(&file, settings).unwrap();
        let process =
            Process::spawn(Command::new(program).arg("-dc").arg(file), &dir.path().join("log"));
        wait_for("the proxy", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { process, port, _dir: dir }
    }

    #[track_caller]
    fn wait_for_request(&self, line: &str) {
        wait_for(&format!("`{line}` at the proxy"), || self.process.output().contains(line));
    }
}

fn url(port: u16, password: &str) -> String {
    format!("http://ann:{}@127.0.0.1:{port}", password.replace('-', "%2d"))
}

fn setting(port: u16, password: &str) -> String {
    format!("master_proxy: {}\nlog_level: trace\n", url(port, password))
}

/// Both passwords start alike, as they are written and in Basic's Base64.
#[track_caller]
fn assert_no_password(text: &str) {
    assert!(["open-", "open%", "YW5uOm9wZW4t"].iter().all(|it| !text.contains(it)), "{text}");
}

#[test]
fn jobs_call_and_doctor_go_through_the_proxy_and_none_shows_its_password() {
    let master = Master::started("");
    let proxy = Tinyproxy::start(free_port(), master.port);
    let minion = master.minion("till", &setting(proxy.port, PASSWORD));
    proxy.wait_for_request(&format!("CONNECT {} HTTP/1.1", master.address()));
    assert_eq!(master.job(&["till", "cmd.run", "echo hello"])["till"], "hello");

    let port = proxy.port;
    let shown = master.job(&["till", "config.get", "master_proxy"]);
    assert_eq!(shown["till"], format!("http://127.0.0.1:{port}"));
    master.write("srv/salt/a.sls", "'{{ opts.master_proxy }}': test.nop");
    let (call, doctor) = (minion.verb(&["call", "state.apply", "a"]), minion.verb(&["doctor"]));
    assert!(call.status.success() && call.stdout.contains(&format!(":{port}")), "{call:?}");
    assert!(doctor.status.success() && doctor.stdout.contains("makes a tunnel"), "{doctor:?}");
    assert_no_password(&format!("{call:?} {doctor:?} {} {}", minion.log(), master.log()));

    // The minion has no other way, and returns with its proxy.
    drop(proxy);
    minion.wait_for_status("cause: proxy dead");
    let _proxy = Tinyproxy::start(port, master.port);
    minion.wait_for_status("connected since");
    assert_eq!(master.job(&["till", "test.ping"])["till"], true);
}

#[test]
fn each_fault_is_a_cause_of_its_own_in_status_and_doctor() {
    // Nothing listens on either port.
    let (allowed, other) = (free_port(), free_port());
    let proxy = Tinyproxy::start(free_port(), allowed);
    for (master, settings, cause) in [
        (allowed, setting(other, PASSWORD), "proxy dead"),
        (allowed, setting(proxy.port, WRONG_PASSWORD), "proxy password"),
        (allowed, format!("master_proxy: http://127.0.0.1:{}", proxy.port), "proxy password"),
        (other, setting(proxy.port, PASSWORD), "proxy refused"),
        (allowed, setting(proxy.port, PASSWORD), "proxy finds no master"),
    ] {
        let minion = Minion::started("till", &format!("127.0.0.1:{master}"), &settings);
        let status = minion.wait_for_status(&format!("cause: {cause} (proxy 127.0.0.1:"));
        let doctor = minion.verb(&["doctor"]);
        let verdict = format!("The first fault is in the proxy: 127.0.0.1:{master}: {cause} (");
        assert!(!doctor.status.success() && doctor.stdout.contains(&verdict), "{doctor:?}");
        minion.wait_for_log(cause);
        assert_no_password(&format!("{status:?} {doctor:?} {}", minion.log()));
    }
}

#[test]
fn a_reload_takes_a_new_password_and_a_bad_setting_is_not_repeated() {
    let master = Master::started("");
    let proxy = Tinyproxy::start(free_port(), master.port);
    let mut minion =
        Minion::started("till", &master.address(), &setting(proxy.port, WRONG_PASSWORD));
    minion.wait_for_status("proxy password");
    minion.configure(&setting(proxy.port, PASSWORD));
    minion.reload();
    master.accept("till");

    for value in
        ["socks5://ann:{}@127.0.0.1:1", "http://ann:{}", "'http://ann:{}@x", "http://ann:{}: @x"]
    {
        minion.configure(&format!("master_proxy: {}", value.replace("{}", PASSWORD)));
        let doctor = minion.verb(&["doctor"]);
        assert!(doctor.stdout.contains("test.conf, line"), "{doctor:?}");
        assert_no_password(&format!("{doctor:?}"));
    }
}

#[test]
fn a_relay_carries_its_boards_stream_through_the_proxy() {
    let port = free_port();
    let master = TcpListener::bind(("127.0.0.1", port)).unwrap();
    master.set_nonblocking(true).unwrap();
    let proxy = Tinyproxy::start(free_port(), port);
    let (mut line, path) = Terminal::open().into_parts();
    let settings = format!("{}relay_ports: {}", setting(proxy.port, PASSWORD), path.display());
    let mut relay = Minion::new("gate", &format!("127.0.0.1:{port}"), &settings);
    let mut command = relay.own_command();
    relay.spawn(command.arg("relay"));
    relay.wait_for_log("relaying");

    let (mut board, mut bytes, mut accepted) =
        (Device::new(1, 115_200), [0; MAX_FRAME], Vec::new());
    board.open(0);
    wait_for("the master's words at the board", || {
        let len = line.read(&mut bytes).unwrap_or(0);
        let events =
            Vec::from_iter(bytes[..len].iter().filter_map(|&byte| board.handle_byte(byte)));
        // On a busy machine the board may give up, and then it asks again as firmware does.
        let mut events = events.into_iter().chain(board.handle_timeout(clock::now()));
        if events.any(|event| matches!(event, DeviceEvent::Ended(_))) {
            board.open(0);
        }
        while let Some(frame) = board.poll_transmit(clock::now(), &mut bytes) {
            let _lost = line.write_all(frame);
        }
        if let Ok((mut stream, _)) = master.accept() {
            let _lost = stream.write_all(b"hello");
            accepted.push(stream);
        }
        board.stream().received() == b"hello"
    });
    proxy.wait_for_request(&format!("CONNECT 127.0.0.1:{port} HTTP/1.1"));
    assert_no_password(&relay.log());
}

#[test]
fn downloads_go_through_the_proxy_of_the_environment_or_the_settings() {
    // The environment's proxy is never used for 127.0.0.1.
    let closed = WebServer::start_on("127.0.0.2", &[("/", "private")]);
    let away = format!("-> {}", closed.url("/"));
    let pages = [("/a", "-> /b"), ("/b", "one"), ("/c", "two"), ("/away", &away)];
    let web = WebServer::start_on("127.0.0.2", &pages);
    let proxy = Tinyproxy::start(free_port(), 443);
    let allowed = format!("download_allow_local: ['{}']\n", web.address);
    let mut master = Master::new(&allowed);
    let mut command = master.own_command();
    master.spawn(command.env("http_proxy", url(proxy.port, PASSWORD)).env("no_proxy", "a.test"));
    master.wait_until_ready();
    // The minion cannot reach these servers, so its master tries.
    let site = skosh_tests::site::Site::of(&master);
    let minion = site.minion(&master, "till");
    let get = |master: &Master, path: &str| {
        let got = minion.path(&path[1..]);
        let said = master.skosh(&["till", "cp.get_url", &web.url(path), got.to_str().unwrap()]);
        fs::read_to_string(got).unwrap_or(said.stdout)
    };
    assert_eq!(get(&master, "/a"), "one");
    proxy.wait_for_request(&format!("GET {} HTTP/1.1", web.url("/b")));
    assert!(get(&master, "/away").contains("download_allow_local") && closed.requests() == 0);

    let mut attempt = |password: &str| {
        master.stop();
        master.configure(&format!(
            "{allowed}proxy_host: 127.0.0.1\nproxy_port: {}\nproxy_username: ann\nproxy_password: {password}",
            proxy.port
        ));
        master.start();
        master.wait_for_minion("till");
        let outcome = get(&master, "/c");
        assert_no_password(&(master.log() + &outcome));
        outcome
    };
    let refusal = attempt(WRONG_PASSWORD);
    assert!(
        refusal.contains(&format!("by way of the proxy 127.0.0.1:{}", proxy.port)),
        "{refusal}"
    );
    assert_eq!(attempt(PASSWORD), "two");
}
