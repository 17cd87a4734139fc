//! What a master tells a minion without being asked.
//!
//! The first release had no kind for this, and sent replies with two ids that no request has. Both
//! ends translate here, so that no driver needs to know which form its peer speaks.

use serde::{Deserialize, Serialize};

use super::{Capabilities, Hello, message::Message};

/// What a notice is about. A later version may add values, so a minion ignores one that it does not
/// know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice(pub u8);

impl Notice {
    /// The body is the digest of the schedule and blackout in the minion's pillar.
    pub const POLICY: Self = Self(0);
    /// The master will answer a request of the next job unasked. The body names that request.
    pub const PROMISE: Self = Self(1);
    /// The body is the promised answer.
    pub const PREFETCHED: Self = Self(2);
    /// The promised answer will not come, and the body says why.
    pub const PREFETCH_FAILED: Self = Self(3);
    /// The body is the digest of what [`SETTINGS`](crate::board::SETTINGS) would be answered with.
    pub const BOARD: Self = Self(4);
    /// The minion has been given other devices' text, so it must deflate no more of its bodies.
    pub const NO_DEFLATE: Self = Self(5);
}

/// The id of the replies that carried a promise and then its answer.
const PREFETCH_ID: u32 = 0;
/// The id of the reply that carried [`Notice::POLICY`].
const POLICY_ID: u32 = u32::MAX;
/// The ids that a request may have.
pub const REQUEST_IDS: core::ops::Range<u32> = PREFETCH_ID + 1..POLICY_ID;

/// The `max_call` of the first release's largest board. That release's agent takes megabytes.
/// Nothing else in a hello tells the two apart, since a board's `target` is whatever its maker
/// chose.
const FIRST_BOARDS_MAX_CALL: u32 = 2048;

/// How notices travel to one minion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Own,
    Reply,
}

impl Form {
    /// Returns `None` for a minion that must be sent no notice. A board of the first release drops
    /// its connection when it receives a reply.
    pub(crate) fn for_peer(hello: &Hello<'_>) -> Option<Self> {
        if hello.capabilities.contains(Capabilities::NOTICES) {
            return Some(Self::Own);
        }
        (hello.max_call > FIRST_BOARDS_MAX_CALL).then_some(Self::Reply)
    }

    /// Returns `None` if this form cannot carry the notice.
    pub(crate) fn message(self, notice: Notice, chunked: bool) -> Option<Message<'static>> {
        let (id, ok) = match (self, notice) {
            (Self::Own, _) => return Some(Message::Notice { notice, chunked }),
            (Self::Reply, Notice::POLICY) => (POLICY_ID, true),
            (Self::Reply, Notice::PROMISE | Notice::PREFETCHED) => (PREFETCH_ID, true),
            (Self::Reply, Notice::PREFETCH_FAILED) => (PREFETCH_ID, false),
            (Self::Reply, _) => return None,
        };
        Some(Message::Reply { id, ok, chunked })
    }
}

/// Reads the notices of a master that sends them as replies.
#[derive(Default)]
pub(crate) struct ReplyReader {
    /// A promise and its answer have the same id, and alternate.
    answer_is_next: bool,
}

impl ReplyReader {
    /// Returns `None` if the reply is the answer to a request.
    pub(crate) fn read(&mut self, id: u32, ok: bool) -> Option<Notice> {
        match id {
            POLICY_ID => Some(Notice::POLICY),
            PREFETCH_ID => {
                self.answer_is_next = !self.answer_is_next;
                Some(match (self.answer_is_next, ok) {
                    (true, _) => Notice::PROMISE,
                    (false, true) => Notice::PREFETCHED,
                    (false, false) => Notice::PREFETCH_FAILED,
                })
            }
            _ => None,
        }
    }
}
