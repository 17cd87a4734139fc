//! What the operator's commands and the master say to each other over the Unix socket.
//!
//! A frame is a 4-byte length, a version byte and postcard. Both ends ship together, so this is
//! not kept stable: the version only turns a half-done upgrade into a clear error. A new variant at
//! the end of an enum needs no new version, since a frame that cannot be read gives that same
//! error.

pub mod pieces;
pub mod queue;

use std::net::IpAddr;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use skosh_api::call::Call;
use skosh_core::{cause::Cause, job::Status, time::Duration};
use skosh_data::{args::Arguments, value::Value};

use self::{
    pieces::Piece,
    queue::{Pace, Steering},
};

const VERSION: u8 = 4;
/// The largest request. It bounds the arguments of a job, and a list of targets.
pub const MAX_REQUEST: usize = 8 << 20;
/// The largest reply, and the most that the master holds for an operator who does not read.
pub const MAX_REPLY: usize = 64 << 20;

/// The largest frame of the streams between the master and a command.
pub const STREAM_FRAME: usize = 64 << 10;

/// Two functions that the master itself sends or answers.
pub const PING: &str = "test.ping";
pub const FIND_JOB: &str = "saltutil.find_job";

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("a message of {len} bytes is over the limit of {limit}")]
    TooLong { len: usize, limit: usize },
    #[error(
        "this command and the running skosh-master are of different versions; restart the master"
    )]
    OtherVersion,
}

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
    /// Answered by [`Reply::Published`]; if followed, then by a [`Reply::Answer`] for each minion.
    Publish(Publication),
    /// Answered by [`Reply::Job`], a [`Reply::Answer`] for each result so far, and [`Reply::Done`].
    Lookup { jid: String },
    /// Answered by [`Reply::Jobs`]: a page of the history, newest first, from before the given row.
    Jobs { before: Option<i64> },
    /// Answered by [`Reply::Done`], and then by a [`Reply::Event`] for each whose tag matches.
    Listen { tags: String },
    /// Sets or withdraws each id's expected fingerprint. Answered by [`Reply::Expected`].
    Expect(Vec<ExpectedChange>),
    /// Answered by [`Reply::Cancelled`] for a cancellation, and otherwise by [`Reply::Done`].
    Steer { jid: String, steering: Steering },
    /// Answered by [`Reply::Rotation`].
    Rotation(RotationStep),
    /// Answered at once by [`Reply::Done`]. There follows [`Reply::Keys`], or
    /// [`Reply::Subscribed`], or any number of [`Reply::Pieces`] and then [`Reply::Returned`].
    /// Until then, [`Reply::Working`] comes at intervals.
    Run(RunnerCall),
    /// Answered by [`Reply::Done`], which shows that the master does not hang.
    Probe,
    /// A frame of this connection's streams, which the master opens for a session. It has no answer.
    Stream(Packed),
}

/// An id, and the fingerprint to expect for it. `None` withdraws the expectation.
pub type ExpectedChange = (String, Option<[u8; 32]>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunnerCall {
    pub function: String,
    /// Each argument's name, and its text as it was typed.
    pub arguments: Vec<(String, String)>,
    /// The user of any job that the runner gives.
    pub user: String,
    /// How long such a job waits for a sign of life from each minion.
    pub timeout_ms: u64,
}

/// How the caller of `state.event` wants its events shown.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventView {
    /// How many to wait for. A negative number has no end.
    pub count: i64,
    pub quiet: bool,
    pub pretty: bool,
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
    /// The job id, if the caller chose one. The same id and call given to several masters runs
    /// once.
    pub jid: Option<String>,
    /// How long the job waits for an absent minion.
    pub lifetime_ms: u64,
    pub pace: Pace,
    /// How long to wait for a sign of life from each minion. With `None` the job is not followed.
    pub timeout_ms: Option<u64>,
    /// What `--metadata` gave. It is kept in the history, and minions are not sent it.
    pub metadata: Option<Packed>,
    /// Whether the job's [streams](skosh_api::remote) come to this connection.
    pub is_watched: bool,
    /// Whether a template makes this call for a state run that waits for it. That exempts the job
    /// from blackout and from the minion's job limit. It is not encoded, so no socket can set it.
    #[serde(skip)]
    pub is_from_template: bool,
}

impl Publication {
    /// A job that is followed, and that waits for absent minions as long as its caller does.
    pub fn new(
        target: Targeting,
        function: &str,
        arguments: &Arguments,
        user: String,
        timeout: Duration,
    ) -> Self {
        Self {
            target,
            function: function.into(),
            arguments: Packed::new(&arguments.to_salt()),
            user,
            jid: None,
            lifetime_ms: timeout.as_millis(),
            pace: Pace::AtOnce,
            timeout_ms: Some(timeout.as_millis()),
            metadata: None,
            is_watched: false,
            is_from_template: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    /// The expected keys that have not come yet.
    Expected(Vec<(String, [u8; 32])>),
    Done,
    /// The request did nothing, for this reason.
    Failed(String),
    Keys(Vec<KeyRow>),
    /// No job was made if `minions` is empty.
    Published {
        jid: String,
        minions: Vec<String>,
        /// Those of them that have too many unfinished jobs, and so will not get this one.
        busy: Vec<String>,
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
    /// The minions from which a job has just been withdrawn.
    Cancelled(Vec<String>),
    Rotation(Rotation),
    Event {
        tag: String,
        data: Packed,
    },
    /// More of a runner's value.
    Pieces(Vec<Piece>),
    /// A runner's value is complete. If it holds minions' returns, `returned_by` is their function.
    Returned {
        returned_by: Option<String>,
        notes: Vec<String>,
    },
    /// The replies to a [`Request::Listen`] follow.
    Subscribed(EventView),
    /// A runner has not ended yet, and the master has not hung.
    Working,
    /// Something that the operator should know. It may come before any other reply.
    Warning(String),
    /// What a minion shows of a watched job. It begins before that minion's answer, and may end after.
    Output {
        minion: String,
        output: Output,
    },
    /// As [`Request::Stream`].
    Stream(Packed),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Output {
    Begun,
    /// It should be lines of text, but it is cut anywhere, and a device may send anything.
    More(Packed),
    Ended,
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

    /// Whether the minion gave no sign of life.
    pub fn is_silent(&self) -> bool {
        matches!(self, Self::Silent { .. } | Self::Ended { status: Status::LAPSED, .. })
    }

    /// As [`value`](Self::value), but it does not decode a return.
    pub fn into_packed(self) -> Packed {
        match self {
            Self::Ended { status: Status::RETURNED, body, .. } => body,
            other => Packed::new(&other.value()),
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

/// The store keeps these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyState {
    Pending = 0,
    Accepted = 1,
    Rejected = 2,
    /// The key was offered under an id that has another key.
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
    /// Why the minion takes no jobs, or what is wrong with it although it does.
    pub cause: Cause,
    /// What else is known, in sentences.
    pub note: String,
    /// One for each Salt master.
    pub salt: Vec<SaltRow>,
}

/// A key's state at one Salt master.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SaltRow {
    pub master: String,
    /// Whether that master accepted the key when it was last asked.
    pub accepted: bool,
    /// Whether Salt has been told that the minion is there, and its jobs are let through.
    pub ready: bool,
    pub trouble: Trouble,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    pub cause: Cause,
    /// Any particulars that the cause does not give.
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
    /// Its row in the history.
    pub id: i64,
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

/// Fails as [`decode`] would if the message's frame were over `limit`.
pub fn check_len(message: &impl Serialize, limit: usize) -> Result<(), FrameError> {
    let mut bytes = Vec::new();
    encode(message, &mut bytes);
    let len = bytes.len() - 4;
    if len > limit { Err(FrameError::TooLong { len, limit }) } else { Ok(()) }
}

/// Takes the first message off `bytes`, if it is all there.
pub fn decode<T: DeserializeOwned>(
    bytes: &mut &[u8],
    limit: usize,
) -> Result<Option<T>, FrameError> {
    let Some((len, rest)) = bytes.split_first_chunk() else { return Ok(None) };
    let len = u32::from_be_bytes(*len) as usize;
    if len > limit {
        return Err(FrameError::TooLong { len, limit });
    }
    let Some((frame, rest)) = rest.split_at_checked(len) else { return Ok(None) };
    *bytes = rest;
    let message = frame.strip_prefix(&[VERSION]).and_then(|body| postcard::from_bytes(body).ok());
    message.map(Some).ok_or(FrameError::OtherVersion)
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
        assert_eq!(check_len(&request, 4), Ok(()));
        assert_eq!(check_len(&request, 3), Err(FrameError::TooLong { len: 4, limit: 3 }));
        assert_eq!(decode(&mut &bytes[..], 4), Ok(Some(request)));
        assert!(
            decode::<Request>(&mut &bytes[..4], 3)
                .unwrap_err()
                .to_string()
                .contains("over the limit")
        );
        bytes[4] += 1;
        assert!(
            decode::<Request>(&mut &bytes[..], 99)
                .unwrap_err()
                .to_string()
                .contains("restart the master")
        );
    }
}
