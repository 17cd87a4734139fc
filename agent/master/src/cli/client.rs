//! A command's connection to the running master.

use std::{
    io::{self, Read, Write},
    os::unix::net::UnixStream,
    path::Path,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use nix::unistd::{Uid, User};
use skosh_host::settings::MasterSettings;

use super::{Error, watchdog::Watchdog};
use crate::{
    control::{
        self, Answer, KeyRow, MAX_REPLY, MAX_REQUEST, Publication, Reply, Request, Targeting,
    },
    socket_path,
};

/// How often a wait for the master pauses, to show progress and notice Ctrl-C.
const TICK: Duration = Duration::from_millis(200);
/// How long the master may take over a request that waits for no minion, or be silent during a
/// runner.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
/// How long a master has to show that it does not hang, if its watchdog says that it does.
const PROBE_PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Client {
    stream: UnixStream,
    patience: Duration,
    input: Vec<u8>,
    /// How much of the input has been decoded.
    decoded: usize,
    watchdog: Option<Watchdog>,
}

/// The master's answer to a job that it has stored.
pub(super) struct Published {
    pub jid: String,
    /// There is no job if this is empty.
    pub minions: Vec<String>,
    /// Those of them that have too many unfinished jobs to take it.
    pub busy: Vec<String>,
}

impl Client {
    /// Fails if the master hangs, so that no request waits to be carried out at some later time.
    pub(super) fn connect(settings: &MasterSettings) -> Result<Self, Error> {
        let (path, mut watchdog) =
            (socket_path::of(&settings.state_dir), Watchdog::of(&settings.state_dir));
        super::debug(&format!("the master's socket is {}", path.display()));
        let connected = dial(&settings.state_dir, &mut watchdog)?;
        let configured = connected.and_then(|stream| Self::over(stream, PATIENCE));
        let mut client = configured.map_err(|error| match (error.kind(), watchdog.ask()) {
            (io::ErrorKind::PermissionDenied, _) => Error::NotPermitted(path),
            (_, Some(hang)) => Error::Hangs(hang),
            (io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused, _) => {
                if watchdog.is_there() { Error::NoSocket(path) } else { Error::NotRunning(path) }
            }
            _ => Error::Unreachable(path, error),
        })?;
        if let Some(hang) = watchdog.ask() {
            client.send(&Request::Probe)?;
            client.receive_within(PROBE_PATIENCE)?.ok_or(Error::Hangs(hang))?;
        }
        Ok(Self { watchdog: Some(Watchdog::of(&settings.state_dir)), ..client })
    }

    pub(super) fn over(stream: UnixStream, patience: Duration) -> io::Result<Self> {
        stream.set_read_timeout(Some(TICK))?;
        stream.set_write_timeout(Some(patience))?;
        Ok(Self { stream, patience, input: Vec::new(), decoded: 0, watchdog: None })
    }

    /// The socket, and what has come on it and has not been decoded.
    pub(super) fn into_parts(mut self) -> (UnixStream, Vec<u8>) {
        (self.stream, self.input.split_off(self.decoded))
    }

    pub(super) fn send(&mut self, request: &Request) -> Result<(), Error> {
        let mut bytes = Vec::new();
        control::encode(request, &mut bytes);
        if bytes.len() > MAX_REQUEST {
            return Err(Error::RequestTooLong(bytes.len()));
        }
        // A master that has closed the connection may have said why.
        self.stream
            .write_all(&bytes)
            .map_err(|error| self.poll().err().unwrap_or(Error::Lost(error)))
    }

    /// The next reply, or `None` after a [`TICK`] without one. [`Reply::Failed`] is an error.
    pub(super) fn poll(&mut self) -> Result<Option<Reply>, Error> {
        loop {
            let mut rest = &self.input[self.decoded..];
            let reply = control::decode(&mut rest, MAX_REPLY)?;
            self.decoded = self.input.len() - rest.len();
            match reply {
                Some(Reply::Failed(why)) => return Err(Error::Refused(why)),
                Some(Reply::Warning(text)) => {
                    super::warn(&text);
                    continue;
                }
                Some(reply) => return Ok(Some(reply)),
                None => drop(self.input.drain(..std::mem::take(&mut self.decoded))),
            }
            let mut buffer = [0; 64 << 10];
            match self.stream.read(&mut buffer) {
                Ok(0) => return Err(Error::Lost(io::ErrorKind::UnexpectedEof.into())),
                Ok(len) => self.input.extend_from_slice(&buffer[..len]),
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                    ) =>
                {
                    if let Some(hang) = self.watchdog.as_mut().and_then(Watchdog::news) {
                        super::warn(&format!("{hang}. This command goes on when that answers"));
                    }
                    return Ok(None);
                }
                Err(error) => return Err(Error::Lost(error)),
            }
        }
    }

    /// The next reply, which the master should give at once.
    pub(super) fn receive(&mut self) -> Result<Reply, Error> {
        self.receive_within(self.patience)?.ok_or_else(|| {
            self.watchdog.as_mut().and_then(Watchdog::ask).map_or(Error::NoAnswer, Error::GaveUp)
        })
    }

    fn receive_within(&mut self, patience: Duration) -> Result<Option<Reply>, Error> {
        let start = Instant::now();
        while start.elapsed() < patience {
            if let Some(reply) = self.poll()? {
                return Ok(Some(reply));
            }
        }
        Ok(None)
    }

    /// The next reply, however long it takes.
    pub(super) fn wait(&mut self) -> Result<Reply, Error> {
        loop {
            if let Some(reply) = self.poll()? {
                return Ok(reply);
            }
        }
    }

    pub(super) fn ask(&mut self, request: &Request) -> Result<Reply, Error> {
        self.send(request)?;
        self.receive()
    }

    /// The minions' keys that `target` matches.
    pub(super) fn keys(&mut self, target: Option<Targeting>) -> Result<Vec<KeyRow>, Error> {
        match self.ask(&Request::Keys(target))? {
            Reply::Keys(keys) => Ok(keys),
            _ => Err(Error::UnexpectedReply),
        }
    }

    pub(super) fn publish(&mut self, job: Publication) -> Result<Published, Error> {
        let function = job.function.clone();
        let Reply::Published { jid, minions, busy } = self.ask(&Request::Publish(job))? else {
            return Err(Error::UnexpectedReply);
        };
        super::debug(&format!("job {jid} ({function}) is for {}", super::python_list(&minions)));
        Ok(Published { jid, minions, busy })
    }

    /// Gives a job, and waits for the answer of each of its minions.
    pub(super) fn gather(&mut self, job: Publication) -> Result<Vec<(String, Answer)>, Error> {
        let Published { minions, .. } = self.publish(job)?;
        let next = |_| match self.wait()? {
            Reply::Answer { minion, answer, .. } => Ok((minion, answer)),
            _ => Err(Error::UnexpectedReply),
        };
        minions.iter().map(next).collect()
    }

    pub(super) fn rotation(
        &mut self,
        step: control::RotationStep,
    ) -> Result<control::Rotation, Error> {
        match self.ask(&Request::Rotation(step))? {
            Reply::Rotation(rotation) => Ok(rotation),
            _ => Err(Error::UnexpectedReply),
        }
    }
}

/// Connects on another thread, since finding the socket hangs if the state folder does.
fn dial(state_dir: &Path, watchdog: &mut Watchdog) -> Result<io::Result<UnixStream>, Error> {
    let ((done, connected), folder, start) =
        (mpsc::channel(), state_dir.to_owned(), Instant::now());
    let connect = move || done.send(socket_path::with(&folder, |path| UnixStream::connect(path)));
    thread::Builder::new().spawn(connect)?;
    loop {
        if let Ok(stream) = connected.recv_timeout(PROBE_PATIENCE) {
            return Ok(stream);
        } else if let Some(hang) = watchdog.ask() {
            return Err(Error::Hangs(hang));
        } else if start.elapsed() >= PATIENCE {
            return Ok(Err(io::Error::new(io::ErrorKind::TimedOut, "its disk does not answer")));
        }
    }
}

/// Who gives a job, named as Salt names them.
pub(super) fn user() -> String {
    if let Ok(name) = std::env::var("SUDO_USER") {
        return format!("sudo_{name}");
    }
    let uid = Uid::current();
    User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name)
}
