//! A command's connection to the running master.

use std::{
    io::{self, Read, Write},
    os::unix::net::UnixStream,
    time::Duration,
};

use nix::unistd::{Uid, User};
use skosh_host::settings::MasterSettings;

use super::Error;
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

pub(super) struct Client {
    stream: UnixStream,
    patience: Duration,
    input: Vec<u8>,
    /// How much of the input has been decoded.
    decoded: usize,
}

impl Client {
    pub(super) fn connect(settings: &MasterSettings) -> Result<Self, Error> {
        let connected = socket_path::with(&settings.state_dir, |path| UnixStream::connect(path));
        let configured = connected.and_then(|stream| Self::over(stream, PATIENCE));
        let path = socket_path::of(&settings.state_dir);
        super::debug(&format!("the master's socket is {}", path.display()));
        configured.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => Error::NotRunning(path),
            io::ErrorKind::PermissionDenied => Error::NotPermitted(path),
            _ => Error::Unreachable(path, error),
        })
    }

    pub(super) fn over(stream: UnixStream, patience: Duration) -> io::Result<Self> {
        stream.set_read_timeout(Some(TICK))?;
        stream.set_write_timeout(Some(patience))?;
        Ok(Self { stream, patience, input: Vec::new(), decoded: 0 })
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
                    return Ok(None);
                }
                Err(error) => return Err(Error::Lost(error)),
            }
        }
    }

    /// The next reply, which the master should give at once.
    pub(super) fn receive(&mut self) -> Result<Reply, Error> {
        let start = std::time::Instant::now();
        while start.elapsed() < self.patience {
            if let Some(reply) = self.poll()? {
                return Ok(reply);
            }
        }
        Err(Error::NoAnswer)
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

    /// Gives a job, and returns its id and its minions. There is no job if none matched.
    pub(super) fn publish(&mut self, job: Publication) -> Result<(String, Vec<String>), Error> {
        let function = job.function.clone();
        let Reply::Published { jid, minions } = self.ask(&Request::Publish(job))? else {
            return Err(Error::UnexpectedReply);
        };
        super::debug(&format!("job {jid} ({function}) is for {}", super::python_list(&minions)));
        Ok((jid, minions))
    }

    /// Gives a job, and waits for the answer of each of its minions.
    pub(super) fn gather(&mut self, job: Publication) -> Result<Vec<(String, Answer)>, Error> {
        let (_, minions) = self.publish(job)?;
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

/// Who gives a job, named as Salt names them.
pub(super) fn user() -> String {
    if let Ok(name) = std::env::var("SUDO_USER") {
        return format!("sudo_{name}");
    }
    let uid = Uid::current();
    User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name)
}
