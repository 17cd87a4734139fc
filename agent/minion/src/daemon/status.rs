//! The status file, and `skosh-minion status`, which reads it and so works on a dead agent too.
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
    process::ExitCode,
};

use skosh_core::{
    backoff::LAST_CEILING,
    cause::Cause,
    minion::{Report, State},
    time::Instant,
    value::Reader,
    wire::Digest,
};
use skosh_data::{calendar::WallTime, map, output, output::Style, text::printable, value::Value};
use skosh_host::{address::MasterAddress, clock, durable, instance, settings::MinionSettings};

use crate::{daemon::dial::Failure, identity};

const MAGIC: &[u8] = b"SKST\x01";
const SIZE: usize = 8192;
/// How much of the system's own words about a failure is kept, so that everything fits.
const MAX_DETAIL: usize = 400;
const CONNECTED: &str = "connected";

/// How the agent stands. Times are on its steady clock, so that only real changes change it.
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
    /// Only a wait longer than any back-off, or each retry would cost a write.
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

pub(crate) struct StatusFile {
    path: PathBuf,
    latest: Option<Status>,
}

pub(crate) enum Stored {
    Missing,
    Damaged,
    Sound(Value),
}

/// Why the run that stored this status ended, given that it has.
pub(crate) fn ending(stored: &Value) -> Cause {
    if stored.get("running") == Some(&true.into()) { Cause::CRASHED } else { Cause::STOPPED }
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
        Self { path: settings.state_dir.join("status"), latest: None }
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

    /// Writes only a change.
    pub(crate) fn save(&mut self, status: Status) {
        if self.latest.as_ref() != Some(&status) {
            self.latest = Some(status);
            self.write();
        }
    }

    /// Writes the file again if it does not hold this run's status.
    pub(crate) fn refresh(&self) {
        if !matches!(self.read(), Stored::Sound(value) if value.get("pid") == Some(&std::process::id().into()))
        {
            self.write();
        }
    }

    /// A failure is left for the ledger and the log to report, which share the disk.
    fn write(&self) {
        let Some(status) = &self.latest else { return };
        let value = status.to_value().encode();
        let mut bytes = [MAGIC, &Digest::of(&[&value]).0, &value].concat();
        let in_place = OpenOptions::new().write(true).open(&self.path).ok();
        let _ = match in_place
            .filter(|file| file.metadata().is_ok_and(|metadata| metadata.len() == SIZE as u64))
        {
            // A stop that is lost to a power cut would be taken for a crash.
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

fn decode(bytes: &[u8]) -> Option<Value> {
    let (digest, rest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
    let value =
        Reader::new(rest).value().ok().filter(|value| Digest::of(&[value]) == Digest(*digest))?;
    Value::decode(value).ok()
}

/// Prints the status as text, or as data in `style`. Succeeds only if a master is connected.
pub(crate) fn show(
    settings: &MinionSettings,
    style: Option<Style>,
    out: &mut dyn Write,
) -> Result<ExitCode, String> {
    let key = identity::files(settings).load().map_err(|error| error.to_string())?.identity;
    let file = StatusFile::new(settings);
    // A second and third look, in case the first met a write.
    let stored = (0..3)
        .find_map(|_| if let Stored::Sound(value) = file.read() { Some(value) } else { None });
    let alive = instance::is_held(&settings.state_dir);
    let frozen = OpenOptions::new()
        .write(true)
        .open(file.path())
        .err()
        .filter(|error| error.kind() == io::ErrorKind::ReadOnlyFilesystem);
    if let (true, Some(error)) = (alive, frozen) {
        let failure = Failure::new(Cause::DISK_DEGRADED, &error);
        return Err(format!(
            "the minion is running, but cannot update its status: {failure} `skosh-minion doctor` checks its masters."
        ));
    }
    let Some(stored) = stored else {
        let path = file.path().display();
        return Err(match alive {
            true => format!(
                "the minion is running, but {path} cannot be read; run `skosh-minion doctor`"
            ),
            false => {
                format!("the minion is not running, and has left no status in {path}; start it")
            }
        });
    };
    let report = describe(
        &stored,
        alive,
        key.map(|identity| identity.key.public().fingerprint().to_string()),
    );
    let text = style.map_or_else(|| as_text(&report), |style| output::render(&report, &style));
    let _ = out.write_all(text.as_bytes());
    let connected = report.get("connected") == Some(&true.into());
    Ok(if connected { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// What `status` reports, from what the agent stored and whether it is `alive`.
fn describe(stored: &Value, alive: bool, fingerprint: Option<String>) -> Value {
    let field = |from: &Value, name| from.get(name).cloned().unwrap_or_default();
    let explain = |cause: Cause, detail: Value| match cause {
        Cause::NONE => Value::Nil,
        _ => {
            map! { "cause" => cause.to_string(), "detail" => detail, "meaning" => cause.sentence(), "remedy" => cause.remedy() }
        }
    };
    let failure = |stored: Value| {
        explain(
            Cause(field(&stored, "cause").as_int().unwrap_or(0) as u8),
            field(&stored, "detail"),
        )
    };
    let trouble =
        if alive { failure(field(stored, "health")) } else { explain(ending(stored), "".into()) };
    let master = |master: &Value| {
        let soon = (field(master, "state").as_str() == Some("retrying"))
            .then(|| format!("within {} s", LAST_CEILING.as_secs()));
        let next_attempt = field(master, "next_attempt").as_str().map(String::from).or(soon);
        map! {
            "address" => field(master, "address"), "state" => field(master, "state"), "since" => field(master, "since"),
            "last_failure" => failure(field(master, "failure")), "next_attempt" => next_attempt,
            "salt" => explain(Cause(field(master, "salt").as_int().unwrap_or(0) as u8), "".into()),
        }
    };
    let masters: Vec<_> = field(stored, "masters")
        .as_list()
        .filter(|_| alive)
        .unwrap_or_default()
        .iter()
        .map(master)
        .collect();
    map! {
        "id" => field(stored, "id"), "fingerprint" => fingerprint, "running" => alive,
        "pid" => Some(field(stored, "pid")).filter(|_| alive), "last_change" => field(stored, "written"), "trouble" => trouble,
        "connected" => masters.iter().any(|master| field(master, "state").as_str() == Some(CONNECTED)), "masters" => masters,
    }
}

fn as_text(report: &Value) -> String {
    let text = |from: &Value, name| {
        printable(from.get(name).and_then(Value::as_str).unwrap_or_default()).into_owned()
    };
    let explain = |title: &str, failure: Option<&Value>, current: bool| {
        let Some(failure) = failure.filter(|failure| **failure != Value::Nil) else {
            return String::new();
        };
        let detail = Some(text(failure, "detail"))
            .filter(|detail| !detail.is_empty())
            .map(|detail| format!(" ({detail})"));
        let advice = current.then(|| {
            format!("    {}\n    {}\n", text(failure, "meaning"), text(failure, "remedy"))
        });
        format!(
            "  {title}: {}{}\n{}",
            text(failure, "cause"),
            detail.unwrap_or_default(),
            advice.unwrap_or_default()
        )
    };
    let mut out = match report.get("pid").and_then(Value::as_int) {
        Some(pid) => format!("minion {}: running, pid {pid}\n", text(report, "id")),
        None => format!(
            "minion {}: not running; last heard of at {}\n",
            text(report, "id"),
            text(report, "last_change")
        ),
    };
    out += &format!(
        "  key: {}\n",
        report.get("fingerprint").and_then(Value::as_str).unwrap_or("none on disk")
    );
    out += &explain("cause", report.get("trouble"), true);
    for master in report.get("masters").and_then(Value::as_list).unwrap_or_default() {
        let state = text(master, "state");
        out += &format!(
            "master {}: {state} since {}\n",
            text(master, "address"),
            text(master, "since")
        );
        let salt = explain("salt", master.get("salt"), true);
        let is_past = state == CONNECTED || state == "standby";
        out += &explain(
            if is_past { "last cause" } else { "cause" },
            master.get("last_failure"),
            // Behind a bridge it is Salt that accepts keys, so its remedy is the one to follow.
            !is_past && salt.is_empty(),
        );
        out += &salt;
        out.extend(
            master
                .get("next_attempt")
                .and_then(Value::as_str)
                .map(|when| format!("  next attempt: {when}\n")),
        );
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &[u8] = include_bytes!("../../samples/status-v1.bin");

    #[test]
    fn the_checked_in_sample_reads_as_a_running_or_a_crashed_minion() {
        let stored = decode(SAMPLE).unwrap();
        let expected = "\
minion till-07: running, pid 412
  key: aa:bb
master one.example.com:4507: connected since 2026-01-01 08:00:00Z
  last cause: heartbeat lost
master [::1]:4507: retrying since 2026-01-01 07:00:00Z
  cause: refused (os error 111)
    Nothing listens at the master's address and port.
    Start skosh-master, or make `master_port` equal its `ret_port`.
  next attempt: within 30 s
";
        assert_eq!(as_text(&describe(&stored, true, Some("aa:bb".into()))), expected);

        let dead = describe(&stored, false, None);
        assert_eq!(dead.get("connected"), Some(&false.into()));
        assert!(as_text(&dead).contains("  cause: crashed\n"));
    }

    #[test]
    fn a_half_written_file_is_not_believed() {
        for place in 0..SAMPLE.len() {
            let mut torn = SAMPLE.to_vec();
            torn[place] ^= 1;
            assert_eq!(decode(&torn), None);
        }
    }
}
