//! A command's connection to the running master.

use std::{
    collections::BTreeMap,
    io::{self, Read, Write},
    os::unix::net::UnixStream,
    time::Duration,
};

use nix::unistd::{Uid, User};
use skosh_core::time;
use skosh_data::args::Arguments;
use skosh_host::settings::MasterSettings;

use crate::{
    control::{
        self, Answer, KeyRow, MAX_REPLY, MAX_REQUEST, Packed, Publication, Reply, Request,
        Targeting,
    },
    socket_path,
};

/// How often a wait for the master comes up for air.
pub(super) const TICK: Duration = Duration::from_millis(200);
/// How long the master may take over a request that waits for no minion.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Client {
    stream: UnixStream,
    inbox: Vec<u8>,
    /// How much of the inbox has been decoded.
    taken: usize,
}

impl Client {
    pub(super) fn connect(settings: &MasterSettings) -> Result<Self, String> {
        let connected = socket_path::with(&settings.state_dir, |path| UnixStream::connect(path));
        let configured = connected.and_then(|stream| {
            stream.set_read_timeout(Some(TICK))?;
            stream.set_write_timeout(Some(PATIENCE))?;
            Ok(stream)
        });
        let path = socket_path::of(&settings.state_dir);
        let stream = configured.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => {
                format!("skosh-master is not running: nothing answers at {}. Start it, or name its settings with -c DIR", path.display())
            }
            io::ErrorKind::PermissionDenied => format!("only the master's own user may open {}; run this as that user, with sudo", path.display()),
            _ => format!("cannot reach skosh-master at {}: {error}", path.display()),
        })?;
        Ok(Self { stream, inbox: Vec::new(), taken: 0 })
    }

    pub(super) fn send(&mut self, request: &Request) -> Result<(), String> {
        let mut bytes = Vec::new();
        control::encode(request, &mut bytes);
        if bytes.len() > MAX_REQUEST {
            return Err(format!(
                "the target and arguments take {} bytes, and the limit is {MAX_REQUEST}",
                bytes.len()
            ));
        }
        // A master that has closed the connection may have said why.
        self.stream
            .write_all(&bytes)
            .map_err(|error| self.poll().err().unwrap_or_else(|| lost(&error)))
    }

    /// The next reply, or `None` after a [`TICK`] without one. [`Reply::Failed`] is an error.
    pub(super) fn poll(&mut self) -> Result<Option<Reply>, String> {
        loop {
            let mut rest = &self.inbox[self.taken..];
            let reply = control::decode(&mut rest, MAX_REPLY)?;
            self.taken = self.inbox.len() - rest.len();
            match reply {
                Some(Reply::Failed(why)) => return Err(why),
                Some(reply) => return Ok(Some(reply)),
                None => drop(self.inbox.drain(..std::mem::take(&mut self.taken))),
            }
            let mut buffer = [0; 64 << 10];
            match self.stream.read(&mut buffer) {
                Ok(0) => return Err(lost(&io::ErrorKind::UnexpectedEof.into())),
                Ok(len) => self.inbox.extend_from_slice(&buffer[..len]),
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                    ) =>
                {
                    return Ok(None);
                }
                Err(error) => return Err(lost(&error)),
            }
        }
    }

    /// The next reply, which the master owes at once.
    pub(super) fn receive(&mut self) -> Result<Reply, String> {
        let start = std::time::Instant::now();
        while start.elapsed() < PATIENCE {
            if let Some(reply) = self.poll()? {
                return Ok(reply);
            }
        }
        Err(format!(
            "skosh-master has not answered in {} seconds; see `skosh-master log`",
            PATIENCE.as_secs()
        ))
    }

    pub(super) fn ask(&mut self, request: &Request) -> Result<Reply, String> {
        self.send(request)?;
        self.receive()
    }

    /// The minions' keys that `target` matches.
    pub(super) fn keys(&mut self, target: Option<Targeting>) -> Result<Vec<KeyRow>, String> {
        match self.ask(&Request::Keys(target))? {
            Reply::Keys(keys) => Ok(keys),
            _ => Err(unexpected()),
        }
    }

    pub(super) fn rotation(
        &mut self,
        step: control::RotationStep,
    ) -> Result<control::Rotation, String> {
        match self.ask(&Request::Rotation(step))? {
            Reply::Rotation(rotation) => Ok(rotation),
            _ => Err(unexpected()),
        }
    }

    /// Runs a function on the connected minions that `target` matches, and waits for them all.
    /// The absent ones are answered for at once.
    pub(super) fn survey(
        &mut self,
        target: Targeting,
        function: &str,
        timeout: time::Duration,
    ) -> Result<BTreeMap<String, Answer>, String> {
        let publication = Publication {
            lifetime_ms: 0,
            ..publication(target, function, &Arguments::default(), timeout)
        };
        let Reply::Published { minions, .. } = self.ask(&Request::Publish(publication))? else {
            return Err(unexpected());
        };
        let mut answers = BTreeMap::new();
        while answers.len() < minions.len() {
            if let Some(Reply::Answer { minion, answer, .. }) = self.poll()? {
                answers.insert(minion, answer);
            }
        }
        Ok(answers)
    }
}

/// A job that is followed, and that waits for absent minions as long as its caller does.
pub(super) fn publication(
    target: Targeting,
    function: &str,
    arguments: &Arguments,
    timeout: time::Duration,
) -> Publication {
    Publication {
        target,
        function: function.into(),
        arguments: Packed::new(&arguments.to_salt()),
        user: user(),
        jid: None,
        lifetime_ms: timeout.as_millis(),
        timeout_ms: Some(timeout.as_millis()),
    }
}

/// As Salt names the one who gave a job.
fn user() -> String {
    if let Ok(name) = std::env::var("SUDO_USER") {
        return format!("sudo_{name}");
    }
    let uid = Uid::current();
    User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name)
}

fn lost(error: &io::Error) -> String {
    format!("lost the connection to skosh-master ({error}); see `skosh-master log`")
}

pub(super) fn unexpected() -> String {
    "skosh-master gave an answer that does not fit the request".into()
}
