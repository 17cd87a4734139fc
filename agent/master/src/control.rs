//! What the operator's commands and the master say to each other over the Unix socket.
//!
//! A frame is a 4-byte length, a version byte and postcard. Both ends ship together, so this is
//! not kept stable: the version only turns a half-done upgrade into a clear error.

use std::net::IpAddr;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use skosh_api::call::Call;
use skosh_core::{cause::Cause, job::Status};
use skosh_data::value::Value;

const VERSION: u8 = 1;
/// The largest request. It bounds the arguments of a job, and a list of targets.
pub const MAX_REQUEST: usize = 8 << 20;
/// The largest reply, and the most that the master holds for an operator who does not read.
pub const MAX_REPLY: usize = 64 << 20;

/// A value as MessagePack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Packed(#[serde(with = "serde_bytes")] pub Vec<u8>);

impl Packed {
    pub fn new(value: &Value) -> Self {
        Self(value.encode())
    }

    /// A device may have sent anything, so what is not a value becomes text that says so.
    pub fn value(&self) -> Value {
        Value::decode(&self.0)
            .unwrap_or_else(|error| format!("The minion's result cannot be read: {error}.").into())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// Answered by [`Reply::Keys`], for the ids that the target matches.
    Keys(Option<Targeting>),
    /// Answered by [`Reply::Done`].
    ChangeKeys { change: KeyChange, keys: Vec<(String, [u8; 32])> },
    /// Answered by [`Reply::Published`]; if followed, then by an [`Reply::Answer`] for each minion.
    Publish(Publication),
    /// Answered by [`Reply::Job`], an [`Reply::Answer`] for each result so far, and [`Reply::Done`].
    Lookup { jid: String },
    /// Answered by [`Reply::Jobs`]: a page of the history, newest first, from before the given place.
    Jobs { before: Option<i64> },
    /// Answered by [`Reply::Done`], and then by an [`Reply::Event`] for each whose tag matches.
    Listen { tags: String },
    /// Sets or withdraws each id's expected fingerprint. Answered by [`Reply::Expected`].
    Expect(Vec<(String, Option<[u8; 32]>)>),
    /// Answered by [`Reply::Rotation`].
    Rotation(RotationStep),
}

/// What to do about the master's own key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RotationStep {
    Show,
    Begin,
    Retire { force: bool },
}

/// The fingerprints of the master's keys, and the ids that are not known to trust the newest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rotation {
    pub key: [u8; 32],
    pub next: Option<[u8; 32]>,
    pub stale: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Targeting {
    /// Salt's `tgt_type`.
    pub kind: String,
    pub expression: Packed,
    pub delimiter: String,
}

impl Targeting {
    pub fn new(kind: &str, expression: &Value) -> Self {
        Self { kind: kind.into(), expression: Packed::new(expression), delimiter: ":".into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyChange {
    Accept,
    Reject,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Publication {
    pub target: Targeting,
    pub function: String,
    /// Salt's single list of arguments.
    pub arguments: Packed,
    pub user: String,
    /// Chosen by the caller. The same id and call given to several masters runs once.
    pub jid: Option<String>,
    /// How long the job waits for an absent minion.
    pub lifetime_ms: u64,
    /// How long to wait for a sign of life from each minion. `None`: do not follow the job.
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    /// The expected keys that have not come yet.
    Expected(Vec<(String, [u8; 32])>),
    Done,
    /// The request did nothing, and why.
    Failed(String),
    Keys(Vec<KeyRow>),
    /// No job was made if `minions` is empty.
    Published {
        jid: String,
        minions: Vec<String>,
    },
    Answer {
        jid: String,
        minion: String,
        answer: Answer,
    },
    /// `waiting` are the minions with no outcome yet, and whether each has been sent the job.
    Job {
        job: JobRow,
        waiting: Vec<(String, bool)>,
    },
    Jobs(Vec<JobRow>),
    Rotation(Rotation),
    Event {
        tag: String,
        data: Packed,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Ended {
        status: Status,
        retcode: i32,
        body: Packed,
    },
    /// The wait is over with no outcome. `why` is what the master knows of the cause.
    Silent {
        sent: bool,
        why: String,
    },
}

impl Answer {
    pub fn retcode(&self) -> i32 {
        match *self {
            Self::Ended { status: Status::RETURNED, retcode, .. } => retcode,
            Self::Ended { retcode, .. } if retcode != 0 => retcode,
            _ => 1,
        }
    }

    /// The return, or the words that stand in for one.
    pub fn value(&self) -> Value {
        match self {
            Self::Ended { status: Status::RETURNED, body, .. } => body.value(),
            Self::Ended { status: Status::CUT, retcode, .. } => {
                format!("{} Its return code was {retcode}.", Status::CUT.sentence()).into()
            }
            Self::Ended { status, .. } => status.sentence().into(),
            Self::Silent { sent: true, why } => {
                format!("Minion did not return. [No response]\n{why}").into()
            }
            Self::Silent { sent: false, why } => {
                format!("Minion did not return. [Not connected]\n{why}").into()
            }
        }
    }
}

/// The numbers are those in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyState {
    Pending = 0,
    Accepted = 1,
    Rejected = 2,
    /// Offered under an id that has another key.
    Denied = 3,
}

impl KeyState {
    pub const ALL: [Self; 4] = [Self::Pending, Self::Accepted, Self::Rejected, Self::Denied];

    /// Why a minion with such a key gets no jobs.
    pub fn refusal(self) -> Cause {
        match self {
            Self::Pending => Cause::KEY_PENDING,
            Self::Accepted => Cause::NONE,
            Self::Rejected => Cause::KEY_REJECTED,
            Self::Denied => Cause::KEY_DENIED,
        }
    }
}

/// All that the master can say of one key and its minion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyRow {
    pub id: String,
    pub key: [u8; 32],
    pub state: KeyState,
    pub connected: bool,
    /// Microseconds since 1970.
    pub last_seen: u64,
    pub address: Option<IpAddr>,
    pub version: String,
    /// Why it takes no jobs, or what ails it though it does.
    pub cause: Cause,
    /// What else is known, in sentences.
    pub note: String,
    /// One for each Salt master.
    pub salt: Vec<SaltRow>,
}

/// How a key stands with one Salt master.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SaltRow {
    pub master: String,
    /// As that master said last.
    pub accepted: bool,
    /// Whether Salt has been told that the minion is there, and its jobs are let through.
    pub ready: bool,
    pub trouble: Trouble,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    pub cause: Cause,
    /// What the cause leaves unsaid.
    pub detail: String,
}

impl Trouble {
    pub const NONE: Self = Self { cause: Cause::NONE, detail: String::new() };

    pub fn is_some(&self) -> bool {
        self.cause != Cause::NONE
    }
}

impl KeyRow {
    pub fn is_up(&self) -> bool {
        self.connected && self.state == KeyState::Accepted
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobRow {
    /// Its place in the history.
    pub place: i64,
    pub jid: String,
    pub function: String,
    /// The job's body, as minions get it.
    pub call: Packed,
    /// A map of `tgt`, `tgt_type` and `user`.
    pub details: Packed,
    /// Microseconds since 1970.
    pub created: u64,
}

impl JobRow {
    pub fn arguments(&self) -> Value {
        Call::decode(&self.call.0).unwrap_or_default().arguments.to_salt()
    }
}

pub fn encode(message: &impl Serialize, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend([0, 0, 0, 0, VERSION]);
    // These types always serialise, and a `Vec` always has room.
    let _ = postcard::to_io(message, &mut *out);
    let len = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&len.to_be_bytes());
}

/// Takes the first message off `bytes`, if it is all there.
pub fn decode<T: DeserializeOwned>(bytes: &mut &[u8], limit: usize) -> Result<Option<T>, String> {
    let Some((len, rest)) = bytes.split_first_chunk() else { return Ok(None) };
    let len = u32::from_be_bytes(*len) as usize;
    if len > limit {
        return Err(format!("a message of {len} bytes is over the limit of {limit}"));
    }
    let Some((frame, rest)) = rest.split_at_checked(len) else { return Ok(None) };
    *bytes = rest;
    let message = frame.strip_prefix(&[VERSION]).and_then(|body| postcard::from_bytes(body).ok());
    message.map(Some).ok_or_else(|| "this command and the running skosh-master are of different versions; restart the master".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_is_taken_only_whole_within_its_limit_and_of_this_version() {
        let request = Request::Lookup { jid: "1".into() };
        let mut bytes = Vec::new();
        encode(&request, &mut bytes);
        assert_eq!(decode::<Request>(&mut &bytes[..bytes.len() - 1], 99), Ok(None));
        assert_eq!(decode(&mut &bytes[..], 4), Ok(Some(request)));
        assert!(decode::<Request>(&mut &bytes[..4], 3).unwrap_err().contains("over the limit"));
        bytes[4] += 1;
        assert!(decode::<Request>(&mut &bytes[..], 99).unwrap_err().contains("restart the master"));
    }
}
