//! The one subscription that brings every id's jobs.

#[cfg(test)]
mod tests;

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use skosh_data::value::Value;
use smol::Timer;

use crate::{
    Dropped, Error, Job, Master, Seen,
    public_key::DEFAULT_SIGNATURE,
    seal::{SealKey, Unopened, bytes_at, decode_clear, short_hash},
    zmtp::{Connection, Kind, Message},
};

/// The most sign-ins that are tried in order to open one publish.
const MAX_FETCHES: u32 = 3;
/// The pause after a sign-in that did not help, so that replayed old publishes cannot flood the
/// master with sign-ins.
const FETCH_PAUSE: Duration = Duration::from_secs(1);
/// How many publishes' copies may be interleaved under `zmq_filtering`.
const MAX_RECENT: usize = 16;

#[derive(Debug)]
pub enum Publish {
    /// A job that the master signed, and that is not a replay.
    Job(Box<Job>),
    Dropped(Dropped),
}

pub struct Subscriber {
    connection: Connection,
    /// The publish being opened. It waits here so that cancelling does not lose it.
    held: Option<Vec<u8>>,
    opener: Opener,
}

impl Subscriber {
    pub(crate) async fn open(master: Master, seen: Seen) -> Result<Self, Error> {
        let connection = Connection::open(master.cluster()?.publisher, Kind::Subscriber).await?;
        Ok(Self { connection, held: None, opener: Opener::new(master, seen)? })
    }

    /// Waits for the next publish, and is safe to cancel. An error ends the subscription. A dead
    /// peer causes one within a minute.
    pub async fn next(&mut self) -> Result<Publish, Error> {
        let payload = loop {
            match &self.held {
                Some(payload) => break payload,
                None => self.held = self.opener.payload(self.connection.receive().await?),
            }
        };
        let opened = self.opener.open(payload).await;
        self.held = None;
        Ok(opened.map_or_else(Publish::Dropped, |job| Publish::Job(Box::new(job))))
    }

    /// The replay record, which includes the job that [`Self::next`] returned last.
    pub fn seen(&self) -> &Seen {
        &self.opener.seen
    }
}

/// Turns messages into jobs.
struct Opener {
    master: Master,
    /// The cluster key that opened the last publish. It is kept apart from the master's latest,
    /// since jobs sealed before a rotation may still be in flight when some id's sign-in brings the
    /// next key.
    key: SealKey,
    seen: Seen,
    recent: VecDeque<[u8; 16]>,
    next_fetch: Instant,
}

impl Opener {
    fn new(master: Master, seen: Seen) -> Result<Self, Error> {
        let key = master.cluster()?.key;
        Ok(Self { master, key, seen, recent: VecDeque::new(), next_fetch: Instant::now() })
    }

    /// With `zmq_filtering` a publish comes once for each id that it targets, under that id's
    /// topic. Those copies are not replays, so they are skipped silently.
    fn payload(&mut self, mut message: Message) -> Option<Vec<u8>> {
        let payload = message.pop()?;
        if !message.is_empty() {
            let hash = short_hash(&payload);
            if self.recent.contains(&hash) {
                return None;
            }
            self.recent.truncate(MAX_RECENT - 1);
            self.recent.push_front(hash);
        }
        Some(payload)
    }

    async fn open(&mut self, payload: &[u8]) -> Result<Job, Dropped> {
        let envelope = decode_clear(payload).ok_or(Dropped::Malformed("envelope"))?;
        let sealed = bytes_at(&envelope, "load").ok_or(Dropped::Malformed("envelope"))?;
        // Every minion holds the cluster key, so only the signature shows who published.
        let signature = bytes_at(&envelope, "sig").ok_or(Dropped::Unsigned)?;
        let algorithm = envelope.get("sig_algo").and_then(Value::as_str);
        if !self.master.has_signed(algorithm.unwrap_or(DEFAULT_SIGNATURE), sealed, signature) {
            return Err(Dropped::BadSignature);
        }
        let load = self.unseal(sealed).await?;
        let job = Job::parse(&load)?;
        if !self.seen.admit(self.key.name, load.get("serial").and_then(Value::as_int), &job) {
            return Err(Dropped::Replayed { jid: job.jid });
        }
        Ok(job)
    }

    /// Nothing announces a new cluster key: the first sign of one is a publish that does not open.
    async fn unseal(&mut self, sealed: &[u8]) -> Result<Value, Dropped> {
        let latest = self.master.cluster().map_err(Dropped::NoKey)?.key;
        for key in [self.key.clone(), latest] {
            if let Some(load) = self.try_key(key, sealed) {
                return load;
            }
        }
        let mut fetches = 0;
        loop {
            Timer::at(self.next_fetch).await;
            fetches += 1;
            let failure = match self.master.fetch_cluster_key().await {
                Ok(key) => match self.try_key(key, sealed) {
                    Some(load) => return load,
                    None => Dropped::StaleKey,
                },
                Err(error) => Dropped::NoKey(error),
            };
            self.next_fetch = Instant::now() + FETCH_PAUSE;
            let is_final = matches!(failure, Dropped::StaleKey | Dropped::NoKey(Error::NoSession));
            if is_final || fetches == MAX_FETCHES {
                return Err(failure);
            }
        }
    }

    /// Returns `None` if the key is the wrong one. The right key is kept for the next publish.
    fn try_key(&mut self, key: SealKey, sealed: &[u8]) -> Option<Result<Value, Dropped>> {
        let load = key.open("", sealed);
        if load == Err(Unopened::WrongKey) {
            return None;
        }
        self.key = key;
        Some(load.or(Err(Dropped::Malformed("sealed job"))))
    }
}
