//! The status file, in which the agent says how it stands with each master.
//!
//! Format version 1. The file has a fixed size and is rewritten in place, so a full disk cannot
//! hurt it; the digest shows a reader if it caught a write half done.
//!
//! ```text
//! "SKST" | version (1) | digest of the value (8) | the value, a MessagePack map | zeros to 8 KiB
//! ```

use std::{
    fs::{self, OpenOptions},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use skosh_core::{
    backoff::LAST_CEILING,
    cause::Cause,
    minion::{Report, State},
    time::Instant,
    value::Reader,
    wire::Digest,
};
use skosh_data::{calendar::WallTime, map, value::Value};
use skosh_host::{address::MasterAddress, clock, disk, durable, settings::MinionSettings};

use crate::daemon::dial::Failure;

const MAGIC: &[u8] = b"SKST\x01";
const SIZE: usize = 8192;
/// How much of the system's own words about a failure is kept, so that everything fits.
const MAX_DETAIL: usize = 400;
pub(crate) const CONNECTED: &str = "connected";

/// The agent's status. Its times are on the steady clock, so that a step of the calendar causes no
/// write.
#[derive(Clone, PartialEq)]
pub(crate) struct Status {
    pub running: bool,
    pub id: String,
    pub health: Failure,
    pub masters: Vec<MasterStatus>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct MasterStatus {
    address: String,
    state: &'static str,
    since: Instant,
    failure: Failure,
    salt: Cause,
    /// This is set only for a wait longer than any back-off. Otherwise each retry would cost a
    /// write.
    next_attempt: Option<Instant>,
}

impl MasterStatus {
    pub(crate) fn new(address: &MasterAddress, report: Report, last: &Failure) -> Self {
        let (state, next_attempt) = match report.state {
            State::Connected => (CONNECTED, None),
            State::Unaccepted => ("not accepted", None),
            State::Standby => ("standby", None),
            State::Connecting => ("retrying", None),
            State::Waiting { until } => {
                ("retrying", (until > clock::now() + LAST_CEILING).then_some(until))
            }
        };
        let state =
            if state == "retrying" && report.cause == Cause::NONE { "connecting" } else { state };
        let failure = if last.cause == report.cause { last.clone() } else { report.cause.into() };
        Self {
            address: address.to_string(),
            state,
            since: report.since,
            failure,
            salt: report.salt,
            next_attempt,
        }
    }
}

impl Status {
    fn to_value(&self) -> Value {
        let (wall, steady) = (skosh_host::clock::wall().0 as i64, clock::now().as_millis() as i64);
        let time = |instant: Instant| {
            WallTime((wall + (instant.as_millis() as i64 - steady) * 1000).max(0) as u64)
                .to_string()
        };
        let failure = |Failure { cause, detail }: &Failure| {
            map! { "cause" => u32::from(cause.0), "detail" => &detail[..detail.floor_char_boundary(MAX_DETAIL)] }
        };
        let master = |master: &MasterStatus| {
            map! {
                "address" => &master.address[..], "state" => master.state, "since" => time(master.since),
                "failure" => failure(&master.failure), "next_attempt" => master.next_attempt.map(time),
                "salt" => u32::from(master.salt.0),
            }
        };
        map! {
            "running" => self.running, "pid" => std::process::id(), "id" => &self.id[..], "written" => skosh_host::clock::wall().to_string(),
            "health" => failure(&self.health), "masters" => self.masters.iter().map(master).collect::<Value>(),
        }
    }
}

#[derive(Clone)]
pub(crate) struct StatusFile {
    path: PathBuf,
    latest: Option<Status>,
    /// Whether the disk did not answer when the latest status was to be written.
    is_behind: bool,
}

pub(crate) enum Stored {
    Missing,
    Damaged,
    Sound(Value),
}

/// Why the run that stored this status ended. The caller knows that it has ended.
pub(crate) fn ending(stored: &Value) -> Cause {
    if stored.get("running") == Some(&true.into()) { Cause::CRASHED } else { Cause::STOPPED }
}

/// Whether the agent that stored this status has more grains than a master takes.
pub(crate) fn has_oversized_grains(stored: &Value) -> bool {
    let cause = stored.get("health").and_then(|health| health.get("cause"));
    cause == Some(&u32::from(Cause::GRAINS_TOO_LARGE.0).into())
}

/// Whether a master is turning the agent that stored this status away as a copy of another.
pub(crate) fn is_duplicate(stored: &Value) -> bool {
    let masters = stored.get("masters").and_then(Value::as_list).unwrap_or_default();
    masters.iter().any(|master| {
        let cause = master.get("failure").and_then(|failure| failure.get("cause"));
        master.get("state") != Some(&CONNECTED.into())
            && cause == Some(&u32::from(Cause::DUPLICATE.0).into())
    })
}

impl StatusFile {
    pub(crate) fn new(settings: &MinionSettings) -> Self {
        Self { path: settings.state_dir.join("status"), latest: None, is_behind: false }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn read(&self) -> Stored {
        let mut bytes = Vec::new();
        match fs::File::open(&self.path)
            .and_then(|file| file.take(SIZE as u64).read_to_end(&mut bytes))
        {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Stored::Missing,
            _ => decode(&bytes).map_or(Stored::Damaged, Stored::Sound),
        }
    }

    /// Writes the file only if the status has changed.
    pub(crate) fn save(&mut self, status: Status) {
        if self.latest.as_ref() != Some(&status) {
            (self.latest, self.is_behind) = (Some(status), true);
            self.catch_up();
        }
    }

    pub(crate) fn catch_up(&mut self) {
        if self.is_behind {
            let (file, state_dir) = (self.clone(), self.path.parent().unwrap_or(&self.path));
            self.is_behind = disk::call(state_dir, move || file.write()).is_err();
        }
    }

    /// Writes the file again if it does not hold this run's status. This may block.
    pub(crate) fn refresh(&self) {
        if !matches!(self.read(), Stored::Sound(value) if value.get("pid") == Some(&std::process::id().into()))
        {
            self.write();
        }
    }

    /// A failure is not reported here. The ledger and the log are on the same disk, and report it.
    fn write(&self) {
        let Some(status) = &self.latest else { return };
        let value = status.to_value().encode();
        let mut bytes = [MAGIC, &Digest::of(&[&value]).0, &value].concat();
        let in_place = OpenOptions::new().write(true).open(&self.path).ok();
        let _ = match in_place
            .filter(|file| file.metadata().is_ok_and(|metadata| metadata.len() == SIZE as u64))
        {
            // A clean stop is synced, because losing it to a power cut would make it look like a
            // crash.
            Some(mut file) => file
                .write_all(&bytes)
                .and_then(|()| if status.running { Ok(()) } else { file.sync_data() }),
            None => {
                bytes.resize(SIZE, 0);
                durable::write(&self.path, bytes)
            }
        };
    }
}

pub(crate) fn decode(bytes: &[u8]) -> Option<Value> {
    let (digest, rest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
    let value =
        Reader::new(rest).value().ok().filter(|value| Digest::of(&[value]) == Digest(*digest))?;
    Value::decode(value).ok()
}

#[cfg(test)]
pub(crate) const SAMPLE: &[u8] = include_bytes!("../../samples/status-v1.bin");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_half_written_file_is_not_believed() {
        for place in 0..SAMPLE.len() {
            let mut torn = SAMPLE.to_vec();
            torn[place] ^= 1;
            assert_eq!(decode(&torn), None);
        }
    }
}
