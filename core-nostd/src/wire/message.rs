//! What travels after the handshake: a kind byte, a postcard head, and the rest of the frame as a
//! tail of raw bytes.

use serde::{Deserialize, Serialize};

use super::{Digest, Notice, Prefix};
use crate::{
    cause::Cause,
    job::{JobNumber, MAX_FUNCTION_LEN, MAX_JID_LEN, Origin, Status},
};

/// The most bytes that a kind and its head take.
pub(crate) const MAX_HEAD: usize = 120;

/// A variant's position is its kind. Released variants are frozen: change comes as new ones, at
/// the end, with `KINDS` raised.
///
/// Where `chunked` is set the body is the chunks sent before; otherwise it is the tail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Message<'a> {
    Ping,
    Pong,
    Verdict(Verdict),
    /// The sender is closing the connection, for this reason.
    Bye(Cause),
    /// A fault in a minion that still works.
    Health(Cause),
    Chunk {
        offset: u32,
    },
    /// The receiver has dealt with this many more bytes of chunks.
    Credit(u32),
    Grains {
        chunked: bool,
    },
    Job {
        job: Job<'a>,
        chunked: bool,
    },
    /// Asks for the outcome of a job without offering to run it.
    Ask(JobNumber),
    Outcome {
        outcome: Outcome<'a>,
        chunked: bool,
    },
    /// The outcome is on the master's disk, and the minion may forget it.
    Stored(JobNumber),
    Request {
        id: u32,
        name: &'a str,
        chunked: bool,
    },
    /// The answer to a request whose name the master does not know.
    Unsupported {
        id: u32,
    },
    /// Without `ok`, the body is text that says what went wrong.
    Reply {
        id: u32,
        ok: bool,
        chunked: bool,
    },
    /// A bridge reports what keeps the minion from Salt, or [`Cause::NONE`].
    Salt(Cause),
    /// The master has a new key. The tail is the old fingerprint and then the new one.
    NewKey {
        retired: bool,
    },
    /// The minion has stored its pins. The tail is their hints.
    Trusts,
    /// This is sent only to a minion with [`Capabilities::NOTICES`](super::Capabilities::NOTICES).
    Notice {
        notice: Notice,
        chunked: bool,
    },
    /// The master has the start of a long body from an earlier connection. This is sent only to a
    /// minion with [`Capabilities::RESUME`](super::Capabilities::RESUME), ahead of its acceptance.
    Holds(Prefix),
    /// The tail is a frame of the connection's [streams](crate::stream). This is sent only to a
    /// peer with [`Capabilities::STREAMS`](super::Capabilities::STREAMS).
    Stream,
}

pub(super) const KINDS: u8 = 21;

/// The master's decision on a minion's key. It may be sent again, as when a pending key is
/// accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    /// [`Cause::NONE`] if the key is accepted.
    pub refusal: Cause,
    /// With zero the minion stays connected. Otherwise the connection ends, and the minion waits at
    /// least this many seconds.
    pub retry_after_secs: u16,
    /// The grains that the master holds already, so that they need not travel again.
    pub grains: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job<'a> {
    pub number: JobNumber,
    pub origin: Option<Origin>,
    pub jid: &'a str,
    pub function: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome<'a> {
    pub number: JobNumber,
    pub status: Status,
    pub retcode: i32,
    /// The job's id if the minion keeps this outcome until it hears that it is stored. With it a
    /// master that has lost the job can still file the result.
    pub kept_as: Option<&'a str>,
}

impl<'a> Message<'a> {
    /// Returns the message and its tail, or `None` for a kind of a later version.
    pub(crate) fn decode(plain: &'a [u8]) -> Result<Option<(Self, &'a [u8])>, Cause> {
        if plain.first().is_some_and(|&kind| kind >= KINDS) {
            return Ok(None);
        }
        match postcard::take_from_bytes::<Self>(plain) {
            Ok((message, tail)) if message.is_within_limits() => Ok(Some((message, tail))),
            _ => Err(Cause::GARBLED),
        }
    }

    fn is_within_limits(&self) -> bool {
        match self {
            Self::Job { job, .. } => {
                job.jid.len() <= MAX_JID_LEN && job.function.len() <= MAX_FUNCTION_LEN
            }
            Self::Outcome { outcome, .. } => {
                outcome.kept_as.is_none_or(|jid| jid.len() <= MAX_JID_LEN)
            }
            Self::Request { name, .. } => name.len() <= MAX_FUNCTION_LEN,
            _ => true,
        }
    }
}
