//! `skosh-remote` as an operator uses it, for a minion behind a relay. It needs `curl` and `python3`.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
};

use serde_json::Value;

use crate::{
    fleet::Master,
    process::{Process, Signal, free_port, wait_for},
    relay::Relay,
    terminal::Terminal,
    transfer::{noise, wait_until_carried},
};

/// A shell in a real terminal.
pub struct Shell {
    pub terminal: Terminal,
    pub command: Process,
}

impl Shell {
    /// Returns once the shell has answered.
    pub fn open(master: &Master, id: &str) -> Self {
        let terminal = Terminal::open();
        terminal.resize(24, 80);
        let mut command = master.command("skosh-remote");
        let command = terminal.interact(command.args(["shell", id]).env("TERM", "vt220"));
        wait_for("the terminal to be raw", || !terminal.is_cooked());
        let shell = Self { terminal, command };
        // A test must not add to the history of the user who runs it.
        shell.ask("unset HISTFILE; echo $TERM");
        shell
    }

    /// Runs a line, and returns what it printed.
    #[track_caller]
    pub fn ask(&self, line: &str) -> String {
        let before = self.terminal.screen().len();
        self.terminal.press(&format!("printf '<%s' '<'; {line}; printf '>%s' '>'\r"));
        wait_for(&format!("the output of `{line}`"), || {
            let screen = self.terminal.screen();
            Some(screen[before..].split_once("<<")?.1.split_once(">>")?.0.trim().to_owned())
        })
    }

    /// Starts a command that ignores a hang-up, and returns its pid.
    pub fn start_stubborn(&self, wrapper: &str, folder: &Path) -> u32 {
        let file = tempfile::NamedTempFile::new_in(folder).unwrap();
        let script = format!("trap \"\" HUP; echo $$ > {}; exec sleep 900", file.path().display());
        self.ask(&format!("({wrapper} sh -c '{script}' > /dev/null 2>&1 &)"));
        wait_for("its pid", || fs::read_to_string(&file).unwrap().trim().parse().ok())
    }
}

pub fn is_running(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// The user and the result of the latest job of this function, once it has ended.
#[track_caller]
pub fn last_session(master: &Master, id: &str, function: &str) -> (Value, Value) {
    let jobs = master.ask(&["jobs.list_jobs", &format!("search_function={function}")]);
    let (jid, job) = jobs.as_object().unwrap().iter().next_back().unwrap();
    (job["User"].clone(), master.outcome(jid, id))
}

/// A terminal, its size and its signals; an exit; and a cut of the link.
pub fn check_shell(master: &Master, relay: &Relay, id: &str) {
    let mut shell = Shell::open(master, id);
    assert_eq!(shell.ask("echo $TERM $(stty size); test -t 0 && echo é"), "vt220 24 80\r\né");
    shell.terminal.resize(50, 132);
    shell.command.signal(Signal::WINCH);
    wait_for("the new size", || shell.ask("stty size") == "50 132");
    shell.terminal.press("sh -c 'echo $((6 * 7))nd; exec sleep 900'\r");
    shell.terminal.wait_for("42nd");
    shell.terminal.press("\x03");
    // Ctrl-C also discards what has been typed, so nothing may follow it too closely.
    shell.terminal.wait_for("^C");
    assert_eq!(shell.ask("echo on"), "on");

    let [job, daemon] = ["", "setsid"].map(|wrapper| shell.start_stubborn(wrapper, master.dir()));
    shell.terminal.press("exit 7\r");
    assert_eq!((shell.command.wait().code(), shell.terminal.is_cooked()), (Some(7), true));
    wait_for("the shell's own job to end", || !is_running(job));
    assert!(is_running(daemon), "a service that was started in a shell outlives an exit");
    let daemon = rustix::process::Pid::from_raw(daemon as i32).unwrap();
    rustix::process::kill_process(daemon, Signal::KILL).unwrap();
    let (user, record) = last_session(master, id, "remote.shell");
    assert!(user.is_string() && record["ended"] == "The shell exited with code 7", "{record}");
    assert!(
        ["bytes_in", "bytes_out"].iter().all(|key| record[key].as_u64() > Some(100)),
        "{record}"
    );

    let mut shell = Shell::open(master, id);
    let started = ["", "setsid"].map(|wrapper| shell.start_stubborn(wrapper, master.dir()));
    relay.cut();
    assert_eq!((shell.command.wait().code(), shell.terminal.is_cooked()), (Some(255), true));
    // The cursor is shown again, and then the reason.
    shell.terminal.wait_for("\x1b[?25h");
    shell.terminal.wait_for("its link with the master was lost");
    wait_for("the shell's processes to end", || !started.into_iter().any(is_running));
    assert!(last_session(master, id, "remote.shell").1["ended"].to_string().contains("was lost"));
}

/// `skosh-remote forward` to `port` on the minion's loopback.
pub struct Forward {
    pub command: Process,
    pub port: u16,
}

impl Forward {
    /// Returns once it listens.
    pub fn open(master: &Master, id: &str, port: u16) -> Self {
        let (mut command, output) =
            (master.command("skosh-remote"), format!("forward-{}", free_port()));
        command.args(["forward", id, &format!("0:127.0.0.1:{port}")]);
        let command = Process::spawn(&mut command, &master.path(&output));
        let port = wait_for("the forwarded port", || {
            command.output().strip_prefix("Forwarding 127.0.0.1:")?.split(' ').next()?.parse().ok()
        });
        Self { command, port }
    }

    fn curl(&self, path: &str) -> Command {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--fail", "--noproxy", "*"]);
        curl.arg(format!("http://127.0.0.1:{}/{path}", self.port));
        curl
    }
}

/// Pages and a large file for `curl`, and a cut of the link in the middle of that.
pub fn check_forward(master: &Master, relay: &Relay, id: &str) {
    const LARGE: usize = 24 << 20;
    let (dir, port, large) = (tempfile::tempdir().unwrap(), free_port(), noise(LARGE));
    fs::write(dir.path().join("page"), "the till's own page").unwrap();
    fs::write(dir.path().join("large"), &large).unwrap();
    let mut forward = Forward::open(master, id, port);
    assert!(!Process::run(&mut forward.curl("page")).status.success());
    wait_for("the warning", || forward.command.output().contains("the minion cannot reach 127."));

    let mut python = Command::new("python3");
    python.args(["-m", "http.server", "--bind", "127.0.0.1", &port.to_string()]).current_dir(&dir);
    let _server = Process::spawn(&mut python, &dir.path().join("log"));
    wait_for("the page", || {
        Process::run(&mut forward.curl("page")).stdout == "the till's own page"
    });
    // These are more than a port carries at a time.
    let mut many = forward.curl("page?[1-40]");
    let pages = Process::run(many.args(["--parallel", "--parallel-immediate"])).stdout;
    assert_eq!(pages, "the till's own page".repeat(40));
    let got = dir.path().join("got");
    assert!(Process::run(forward.curl("large").arg("-o").arg(&got)).status.success());
    assert!(fs::read(&got).unwrap() == large);

    let halfway = relay.bytes() + LARGE / 2;
    relay.slow_down(Some(halfway..halfway));
    // With no length to go by, only a reset tells curl that it does not have the whole.
    let mut curl = forward.curl("large");
    let curl = curl.arg("--ignore-content-length").stdout(Stdio::null());
    let mut curl = Process::start(curl, "".as_ref());
    wait_until_carried(relay, halfway);
    relay.cut();
    relay.slow_down(None);
    assert!(!curl.wait().success());
    assert_eq!(forward.command.wait().code(), Some(255));
    assert!(forward.command.output().contains("its link with the master was lost"));
    let (_, record) = last_session(master, id, "remote.forward");
    assert!(record["bytes_out"].as_u64() > Some(LARGE as u64), "{record}");
    assert!(record["connections"].as_u64() >= Some(44), "{record}");
}
