//! The bytes on a connection. `docs/internals/protocol.md` describes them for other implementations.
//!
//! ```text
//! minion                                   master
//!   preamble, frame(e, Hints)         ->
//!                                     <-   preamble, frame(e ee s es, Welcome)
//!   frame(s se, Hello)                ->
//!   frame(sealed Message and tail)   <->   frame(sealed Message and tail)
//! ```

mod capabilities;
pub(crate) mod channel;
pub(crate) mod frame;
pub(crate) mod greeting;
pub(crate) mod message;
#[cfg(feature = "model")]
pub mod model;
pub(crate) mod noise;
pub(crate) mod notice;
mod prefix;
#[cfg(test)]
mod tests;

pub use capabilities::Capabilities;
pub use greeting::{Hello, MAX_HEARTBEAT_SECS, Role};
pub use message::{Job, Outcome, Verdict};
pub use notice::{Notice, REQUEST_IDS};
pub use prefix::{Prefix, RESUME_WINDOW};
use serde::{Deserialize, Serialize};

use crate::{cause::Cause, key::sha256, time::Duration};

/// The port that a master listens on unless told otherwise.
pub const DEFAULT_PORT: u16 = 4507;
/// Every peer accepts frames of this size, including the length prefix and the tag.
pub const MIN_FRAME: usize = 256;
/// No peer sends a larger frame.
pub const MAX_FRAME: usize = 16 * 1024;
/// The largest frame of the handshake. The master's fits [`MIN_FRAME`].
pub const MAX_HANDSHAKE_FRAME: usize = 512;
/// The most that a minion's grains may take as MessagePack.
pub const MAX_GRAINS: usize = 64 * 1024;
/// The most that the body of a request may take.
pub const MAX_REQUEST: usize = 1024 * 1024;
/// The time allowed from connecting to the verdict. It is long because X25519 takes seconds on a 16
/// MHz core.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(60);

/// How long after a heartbeat its answer is due.
pub fn heartbeat_grace(interval: Duration) -> Duration {
    Duration::from_millis(interval.as_millis() / 3).max(Duration::from_secs(2))
}

/// The first bytes of a SHA-256, which are enough to see whether grains have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[repr(align(4))]
pub struct Digest(pub [u8; 8]);

impl Digest {
    pub fn of(parts: &[&[u8]]) -> Self {
        Self(sha256(parts).first_chunk().copied().unwrap_or_default())
    }
}

/// Where the value that belongs to a message is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body<'a> {
    Inline(&'a [u8]),
    /// The value has this many bytes, and came before the message in chunks that the driver has
    /// buffered.
    Chunked(usize),
}

/// A piece of a long body. Offset zero begins a new body and discards any unfinished one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chunk<'a> {
    pub offset: usize,
    pub bytes: &'a [u8],
}

/// The result of a `handle_input`.
#[derive(Debug)]
pub struct Input<E> {
    /// How many bytes to drop from the front of the input. Zero means that more are needed.
    pub consumed: usize,
    pub event: Option<E>,
}

impl<E> Input<E> {
    pub(crate) const fn skip(consumed: usize) -> Self {
        Self { consumed, event: None }
    }
}

/// What a `poll_transmit` asks of the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transmit {
    /// Send this many bytes from the front of the buffer, then poll again.
    Bytes(usize),
    Idle,
    /// Send what is still queued, and close the connection.
    End(Cause),
}
