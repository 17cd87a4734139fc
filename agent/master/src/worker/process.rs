//! A worker, as the process that started it sees it.

use std::{
    fmt, fs, io,
    os::{
        fd::OwnedFd,
        unix::{
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
    },
    path::Path,
    process::{Command, ExitStatus, Stdio},
};

use async_io::Async;
use nix::libc::{SIGKILL, SIGSEGV, SIGXCPU};
use serde::Serialize;
use skosh_data::{text::printable, units::format_size};
use skosh_host::settings::TemplateLimits;
use smol::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Child,
};

use super::{
    Answer, Call, FLAG, MAX_MESSAGE, Output, Sharing, Task,
    messages::{Message, Order},
};
use crate::control;

/// How much of what a dying worker prints is read.
const LAST_WORDS: usize = 1024;
const READ_SIZE: usize = 16 << 10;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot start a process to render templates: {0}")]
    Start(io::Error),
    #[error("a template's data takes more than {} MiB", MAX_MESSAGE >> 20)]
    TooLarge,
    #[error("{0}")]
    Died(Death),
}

/// A worker that ended in the middle of a task.
#[derive(Debug)]
pub(crate) struct Death {
    /// The innermost file that it was working on.
    pub file: Option<String>,
    cause: Cause,
    /// What it printed. That can quote pillar, so it is only for the log.
    pub last_words: String,
}

#[derive(Debug)]
enum Cause {
    Memory(u64),
    Stack(u64),
    Time(u64),
    Killed,
    Other(Option<ExitStatus>),
}

impl fmt::Display for Death {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.file.as_deref().map_or("the compilation".into(), printable))?;
        match self.cause {
            Cause::Memory(limit) => {
                write!(f, "needs more memory than `template_memory_size`, {}", format_size(limit))
            }
            Cause::Stack(limit) => {
                write!(f, "nests deeper than fits `template_stack_size`, {}", format_size(limit))
            }
            Cause::Time(limit) => write!(f, "takes the run past `template_cpu_time`, {limit} s"),
            Cause::Killed => write!(f, "had its process killed, perhaps for lack of memory"),
            Cause::Other(Some(status)) => write!(f, "ended its process ({status})"),
            Cause::Other(None) => write!(f, "ended its process"),
        }
    }
}

pub(crate) enum Event {
    /// The worker waits for [`Worker::answer`].
    Call(Call),
    Done(Output),
}

/// Dropping it kills the process.
pub(crate) struct Worker {
    child: Child,
    socket: Async<UnixStream>,
    buffer: Vec<u8>,
    input: Vec<u8>,
    limits: TemplateLimits,
    /// The files that it is working on, the innermost last.
    files: Vec<String>,
}

impl Worker {
    pub(crate) async fn start(limits: TemplateLimits) -> Result<Self, Error> {
        // Starting a program reads the disk.
        smol::unblock(move || Self::spawn(limits)).await.map_err(Error::Start)
    }

    fn spawn(limits: TemplateLimits) -> io::Result<Self> {
        // This link leads to the running build, even after an upgrade has replaced its file.
        let own = Path::new("/proc/self/exe");
        let program = if own.exists() { own.into() } else { std::env::current_exe()? };
        let mut command = Command::new(program);
        command.arg0("skosh-template").arg(FLAG).env("RUST_BACKTRACE", "0");
        command.args([limits.memory, limits.stack, limits.cpu_seconds].map(|it| it.to_string()));
        let (ours, theirs) = UnixStream::pair()?;
        let (socket, theirs) = (Async::new(ours)?, OwnedFd::from(theirs));
        let mut command = smol::process::Command::from(command);
        command.stdin(theirs.try_clone()?).stdout(Stdio::null()).stderr(theirs);
        let child = command.kill_on_drop(true).spawn()?;
        Ok(Self {
            child,
            socket,
            buffer: vec![0; READ_SIZE],
            input: Vec::new(),
            limits,
            files: Vec::new(),
        })
    }

    /// Whether it can take a task that is to run under `limits`.
    pub(crate) fn is_ready(&mut self, limits: TemplateLimits) -> bool {
        self.limits == limits && matches!(self.child.try_status(), Ok(None))
    }

    /// The bytes of memory that it shares with no other process, or 0 if the system does not say.
    pub(crate) fn memory(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()));
        let kib = |status: String| {
            let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
            line.split_whitespace().next()?.parse::<usize>().ok()
        };
        status.ok().and_then(kib).unwrap_or(0) << 10
    }

    /// Gives it a task, in which the file of each of the earlier `deaths` fails unread. Returns the
    /// task's size in bytes.
    pub(crate) async fn begin(
        &mut self,
        task: &Task,
        sharing: Option<Sharing>,
        deaths: &[Death],
    ) -> Result<usize, Error> {
        let fatal = deaths.iter().filter_map(|it| Some((it.file.clone()?, it.to_string())));
        self.send(&Order {
            task,
            sharing,
            fatal: fatal.collect(),
            log_level: log::max_level() as usize,
        })
        .await
    }

    pub(crate) async fn answer(&mut self, answer: &Answer) -> Result<(), Error> {
        self.send(answer).await.map(drop)
    }

    async fn send(&mut self, message: &impl Serialize) -> Result<usize, Error> {
        let mut frame = Vec::new();
        control::encode(message, &mut frame);
        if frame.len() > MAX_MESSAGE {
            return Err(Error::TooLarge);
        }
        match self.socket.write_all(&frame).await {
            Ok(()) => Ok(frame.len()),
            Err(_) => Err(self.death().await),
        }
    }

    pub(crate) async fn next(&mut self) -> Result<Event, Error> {
        loop {
            let mut rest = &self.input[..];
            let Ok(message) = control::decode(&mut rest, MAX_MESSAGE) else { break };
            self.input.drain(..self.input.len() - rest.len());
            match message {
                Some(Message::Call(call)) => return Ok(Event::Call(call)),
                Some(Message::Begin(file)) => self.files.push(file),
                Some(Message::End) => drop(self.files.pop()),
                Some(Message::Log(level, line)) => {
                    log::log!(log::Level::iter().nth(level).unwrap_or(log::Level::Trace), "{line}");
                }
                Some(Message::Done(output)) => {
                    self.input = Vec::new();
                    return Ok(Event::Done(output));
                }
                None if self.read().await => {}
                None => break,
            }
        }
        Err(self.death().await)
    }

    /// Returns whether more has come. It yields first, since a worker may never pause.
    async fn read(&mut self) -> bool {
        smol::future::yield_now().await;
        let len = self.socket.read(&mut self.buffer).await.unwrap_or(0);
        self.input.extend_from_slice(&self.buffer[..len]);
        len > 0
    }

    /// Rust ends a process with the same signal for lack of memory and of stack, so only the words
    /// that it prints tell the two apart.
    async fn death(&mut self) -> Error {
        while self.input.len() < LAST_WORDS && self.read().await {}
        // This fails if the process has been reaped already.
        let _ = self.child.kill();
        let status = self.child.status().await.ok();
        self.input.truncate(LAST_WORDS);
        let words = String::from_utf8_lossy(&self.input);
        let cause = match status.and_then(|status| status.signal()) {
            Some(SIGXCPU) => Cause::Time(self.limits.cpu_seconds),
            _ if words.contains("memory allocation of") => Cause::Memory(self.limits.memory),
            _ if words.contains("overflowed its stack") => Cause::Stack(self.limits.stack),
            Some(SIGSEGV) => Cause::Stack(self.limits.stack),
            Some(SIGKILL) if words.is_empty() => Cause::Killed,
            _ => Cause::Other(status),
        };
        let last_words = match cause {
            Cause::Other(_) => printable(words.trim()).into(),
            _ => String::new(),
        };
        Error::Died(Death { file: self.files.pop(), cause, last_words })
    }
}
