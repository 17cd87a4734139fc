//! Child processes that cannot outlive their test, waiting, and free ports.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, SocketAddr, UdpSocket},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process, kill_process_group};
use socket2::{Domain, Socket, Type};

/// How long a test waits for anything. It only ends a hang, so it allows for a very busy machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// How much of a process's output a failed test shows.
const SHOWN_LINES: usize = 60;

/// Below the ports that systems give to outgoing connections.
const PORTS: std::ops::Range<u16> = 20_000..30_000;

/// What [`wait_for`] takes as an answer: `true`, or `Some` result.
pub trait Answer {
    type Output;
    fn ready(self) -> Option<Self::Output>;
}

impl Answer for bool {
    type Output = ();
    fn ready(self) -> Option<()> {
        self.then_some(())
    }
}

impl<T> Answer for Option<T> {
    type Output = T;
    fn ready(self) -> Option<T> {
        self
    }
}

/// Asks `check` until it answers, and fails the test if it has not within [`PATIENCE`].
#[track_caller]
pub fn wait_for<A: Answer>(description: &str, check: impl FnMut() -> A) -> A::Output {
    match wait_within(PATIENCE, check) {
        Some(output) => output,
        None => panic!("waited {PATIENCE:?} in vain for {description}"),
    }
}

/// Asks `check` until it answers or `limit` has passed.
pub fn wait_within<A: Answer>(limit: Duration, mut check: impl FnMut() -> A) -> Option<A::Output> {
    let start = Instant::now();
    let mut pause = Duration::from_millis(2);
    loop {
        let late = start.elapsed() >= limit;
        let output = check().ready();
        if output.is_some() || late {
            return output;
        }
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Says that the calling test cannot run for want of `need`, or fails it when `CI` is set.
pub fn skip(need: &str) {
    let why = format!("{} needs {need}", thread::current().name().unwrap_or("a test"));
    assert!(std::env::var_os("CI").is_none(), "{why}");
    // Past the harness, which hides what a passing test prints.
    let _ =
        std::io::Write::write_all(&mut std::io::stderr(), format!("skipped: {why}\n").as_bytes());
}

/// A loopback TCP port that no other test, in this process or another, is given while this process
/// lives. It stays ours while a server on it restarts.
pub fn free_port() -> u16 {
    // The UDP port of the same number is the lock: the system arbitrates it, and frees it however
    // we end.
    static LOCKS: Mutex<Vec<UdpSocket>> = Mutex::new(Vec::new());
    let spread = std::process::id() as usize * 61 % PORTS.len();
    for port in PORTS.cycle().skip(spread).take(PORTS.len()) {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let Ok(lock) = UdpSocket::bind(address) else { continue };
        // The probe never listens, so a copy of it in a child being started blocks nobody.
        let probe = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        probe.set_reuse_address(true).unwrap();
        if probe.bind(&address.into()).is_ok() {
            LOCKS.lock().unwrap().push(lock);
            return port;
        }
    }
    panic!("no port in {PORTS:?} is free");
}

/// A running program. Dropping it kills it and all of its process group, and shows its output if
/// the test is failing.
pub struct Process {
    name: String,
    child: Child,
    /// Leads the group, and kills it when our end of its input closes. That covers a test that is
    /// itself killed, and keeps the group's id from being reused before we signal it.
    warden: Child,
    output: PathBuf,
}

impl Process {
    /// Starts `command` with no input, and both its outputs added to the file `output`.
    #[track_caller]
    pub fn spawn(command: &mut Command, output: &Path) -> Self {
        let file = File::options().create(true).append(true).open(output).unwrap();
        command.stdout(file.try_clone().unwrap()).stderr(file);
        Self::start(command, output)
    }

    /// Runs `command` to its end, within [`PATIENCE`].
    #[track_caller]
    pub fn run(command: &mut Command) -> Finished {
        let dir = tempfile::tempdir().unwrap();
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| dir.path().join(name));
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        let status = Self::start(command, &stderr).wait();
        Finished { status, stdout: read_text(&stdout), stderr: read_text(&stderr) }
    }

    /// Starts `command` with the outputs that it has been given.
    #[track_caller]
    pub fn start(command: &mut Command, output: &Path) -> Self {
        Self::start_with_input(command.stdin(Stdio::null()), output)
    }

    /// Starts `command` with all three streams that it has been given.
    #[track_caller]
    pub fn start_with_input(command: &mut Command, output: &Path) -> Self {
        let warden = Command::new("sh")
            .args(["-c", "trap '' HUP INT TERM; read -r _; kill -s KILL 0"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .expect("sh starts");
        let name = format!("{command:?}");
        match command.process_group(warden.id() as i32).spawn() {
            Ok(child) => Self { name, child, warden, output: output.to_owned() },
            Err(error) => {
                drop(warden.wait_with_output());
                panic!("cannot start {name}: {error}")
            }
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// A command that runs `command` in this process's user and network namespaces.
    pub fn beside(&self, command: &Command) -> Command {
        let pid = self.id().to_string();
        wrapped(
            &["nsenter", "--target", &pid, "--user", "--net", "--preserve-credentials"],
            command,
        )
    }

    /// Signals this process alone, which must still be running.
    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        assert!(self.is_running(), "{} has ended already", self.name);
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Sends SIGSTOP, and waits until each of its threads has stopped.
    #[track_caller]
    pub fn freeze(&mut self) {
        self.signal(Signal::STOP);
        wait_for(&format!("{} to freeze", self.name), || {
            let mut threads = fs::read_dir(format!("/proc/{}/task", self.id())).unwrap().flatten();
            threads.all(|thread| read_text(&thread.path().join("stat")).contains(") T "))
        });
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for the process to end, within [`PATIENCE`].
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_for(&format!("the end of {}", self.name), || self.child.try_wait().unwrap())
    }

    /// Asks the process to end, as a service manager would, and waits for it.
    #[track_caller]
    pub fn stop(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait()
    }

    /// All that is in its output file so far.
    pub fn output(&self) -> String {
        read_text(&self.output)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Errors mean that it has ended already. The child may have left the group.
        let _ = kill_process_group(Pid::from_child(&self.warden), Signal::KILL);
        let _ = self.child.kill();
        let _ = self.child.wait();
        let _ = self.warden.wait();
        if thread::panicking() {
            let output = self.output();
            let lines: Vec<_> = output.lines().collect();
            let tail = lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n");
            eprintln!("---- output of {}\n{tail}", self.name);
        }
    }
}

/// What [`Process::run`] saw.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

fn read_text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// The proportional set size of a process, in MiB, unless it has ended.
pub fn pss(pid: u32) -> Option<f64> {
    mebibytes(pid, "smaps_rollup", "Pss:")
}

/// A field of one of the process's files in `/proc`.
pub fn mebibytes(pid: u32, file: &str, field: &str) -> Option<f64> {
    let text = std::fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
    let figure = text.lines().find_map(|line| line.strip_prefix(field))?;
    Some(figure.trim_end_matches("kB").trim().parse::<f64>().ok()? / 1024.0)
}

/// `command` as the last arguments of a program such as `prlimit`, which becomes that command.
pub fn wrapped(wrapper: &[&str], command: &Command) -> Command {
    let mut outer = Command::new(wrapper[0]);
    outer.args(&wrapper[1..]).arg(command.get_program()).args(command.get_args());
    outer.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    outer
}

/// The same command under caps on memory and processor time, so that a fault which would spread
/// ends the program and fails its test.
pub fn capped(command: &Command) -> Command {
    const GIB: u64 = 1 << 30;
    wrapped(&["prlimit", &format!("--data={}", 2 * GIB), "--cpu=300"], command)
}

#[cfg(test)]
mod tests {
    use std::{
        collections::BTreeSet, io::Read, net::TcpListener, os::unix::process::ExitStatusExt,
    };

    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    #[test]
    fn a_run_keeps_its_outputs_apart() {
        let done = Process::run(&mut shell("echo out; echo err >&2; exit 3"));
        assert_eq!((done.status.code(), &*done.stdout, &*done.stderr), (Some(3), "out\n", "err\n"));
    }

    #[test]
    fn a_signal_reaches_the_process() {
        let output = tempfile::NamedTempFile::new().unwrap();
        let mut process = Process::spawn(&mut shell("echo up; exec sleep 600"), output.path());
        wait_for("its greeting", || process.output() == "up\n");
        assert_eq!(process.stop().signal(), Some(Signal::TERM.as_raw()));
    }

    #[test]
    fn grandchildren_end_with_the_guard_or_with_the_test() {
        for test_is_killed in [false, true] {
            let (mut reader, writer) = std::io::pipe().unwrap();
            let mut command = shell("sleep 600 & echo; wait");
            let mut process = Process::start(command.stdout(writer), Path::new(""));
            drop(command);
            reader.read_exact(&mut [0]).unwrap();
            if test_is_killed {
                process.warden.stdin = None;
            } else {
                drop(process);
            }
            // The pipe ends only when `sleep`, which holds it, has.
            let reading = thread::spawn(move || reader.read(&mut [0]));
            wait_for("the end of the grandchild", || reading.is_finished());
        }
    }

    #[test]
    fn ports_are_usable_and_never_given_twice() {
        let ports: BTreeSet<_> = (0..20).map(|_| free_port()).collect();
        assert_eq!(ports.len(), 20);
        for port in ports {
            TcpListener::bind((Ipv4Addr::LOCALHOST, port)).unwrap();
        }
    }

    #[test]
    fn waiting_gives_up_at_its_limit() {
        assert_eq!(wait_within(Duration::from_millis(5), || false), None);
    }
}
