//! What each end says about itself inside the handshake.
//!
//! A payload is a list of items, each a kind byte, a length byte and a postcard body. Released
//! bodies are frozen; a later version adds kinds, which this one skips.

use serde::{Deserialize, Serialize};

use super::{Capabilities, MAX_FRAME, MIN_FRAME, Prefix};
use crate::{
    cause::Cause,
    id,
    job::{BootNonce, JobNumber, StoreId},
    pins::Hints,
    time::Duration,
};

/// The kind of a payload's main item, which is the [`Hints`], the [`Welcome`] or the [`Hello`]
/// according to the message.
const GREETING: u8 = 0;
/// The kind of the item after a [`Hello`] in which a minion says what it has of a long body.
const PREFIX: u8 = 1;
/// The most bytes that such an item takes.
const MAX_PREFIX_ITEM: usize = 2 + 5 + 8;
/// The most bytes that one item takes.
pub(crate) const MAX_ITEM: usize = 2 + u8::MAX as usize;
/// The longest software version or target, in bytes.
const MAX_LABEL_LEN: usize = 32;
/// The longest silence that a minion may ask for between heartbeats, in seconds.
pub const MAX_HEARTBEAT_SECS: u16 = 3600;

/// What a connection is for. A later version may add values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Role(pub u8);

impl Role {
    /// The peer takes jobs.
    pub const AGENT: Self = Self(0);
    /// The peer makes requests and takes no jobs.
    pub const CALLER: Self = Self(1);
    /// The peer gets only a verdict, and the master records nothing about it.
    pub const PROBE: Self = Self(2);
}

/// The minion's greeting, in the third message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello<'a> {
    pub id: &'a str,
    pub role: Role,
    pub version: &'a str,
    pub target: &'a str,
    pub capabilities: Capabilities,
    pub max_frame: u16,
    /// The largest job body that the minion accepts.
    pub max_call: u32,
    /// How many unfinished jobs the minion wants from this master at a time.
    pub max_jobs: u8,
    pub heartbeat_secs: u16,
    pub boot: BootNonce,
    /// The highest job number that the minion has seen from this master's store.
    pub highest: JobNumber,
    /// Why the minion's last accepted connection, or its last run, ended.
    pub ended: Cause,
    /// Why its latest attempt since then failed.
    pub obstacle: Cause,
}

impl<'a> Hello<'a> {
    pub(crate) fn decode(payload: &'a [u8]) -> Option<Self> {
        let label =
            |text: &str| text.len() <= MAX_LABEL_LEN && text.bytes().all(|b| b.is_ascii_graphic());
        find(GREETING, payload).filter(|hello: &Self| {
            id::check(hello.id).is_ok()
                && label(hello.version)
                && label(hello.target)
                && is_frame_size(hello.max_frame)
                && hello.max_jobs > 0
                && (1..=MAX_HEARTBEAT_SECS).contains(&hello.heartbeat_secs)
        })
    }

    pub fn heartbeat(&self) -> Duration {
        Duration::from_secs(self.heartbeat_secs.into())
    }
}

/// The master's greeting, in the second message. Anyone who connects can read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Welcome {
    pub store: StoreId,
    pub capabilities: Capabilities,
    pub max_frame: u16,
    /// The largest body that the master accepts.
    pub max_body: u32,
}

impl Welcome {
    pub(crate) fn decode(payload: &[u8]) -> Option<Self> {
        find(GREETING, payload).filter(|welcome: &Self| is_frame_size(welcome.max_frame))
    }
}

fn is_frame_size(size: u16) -> bool {
    (MIN_FRAME..=MAX_FRAME).contains(&size.into())
}

pub(crate) fn encode<'o>(
    greeting: &impl Serialize,
    out: &'o mut [u8; MAX_ITEM],
) -> Option<&'o [u8]> {
    let len = write_item(GREETING, greeting, out)?;
    out.get(..len)
}

pub(crate) fn encode_hello<'o>(
    hello: &Hello<'_>,
    prefix: Option<Prefix>,
    out: &'o mut [u8; MAX_ITEM + MAX_PREFIX_ITEM],
) -> Option<&'o [u8]> {
    let mut len = encode(hello, out.first_chunk_mut()?)?.len();
    if let Some(prefix) = prefix {
        len += write_item(PREFIX, &prefix, out.get_mut(len..)?)?;
    }
    out.get(..len)
}

/// Returns the item's whole length.
fn write_item(kind: u8, item: &impl Serialize, out: &mut [u8]) -> Option<usize> {
    let (head, body) = out.split_first_chunk_mut()?;
    let len = postcard::to_slice(item, body).ok()?.len();
    *head = [kind, len as u8];
    Some(head.len() + len)
}

pub(crate) fn decode_prefix(payload: &[u8]) -> Option<Prefix> {
    find(PREFIX, payload)
}

/// The payload of the first message, which travels in the clear.
pub(crate) fn encode_hints<'o>(hints: &Hints, out: &'o mut [u8; 2 + Hints::FULL_LEN]) -> &'o [u8] {
    let ([kind, len, body @ ..], bytes) = (&mut *out, hints.as_bytes());
    (*kind, *len) = (GREETING, bytes.len() as u8);
    body.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
    out.get(..2 + bytes.len()).unwrap_or_default()
}

pub(crate) fn decode_hints(payload: &[u8]) -> Hints {
    Hints::read(body(GREETING, payload).unwrap_or_default())
}

fn find<'a, T: Deserialize<'a>>(kind: u8, payload: &'a [u8]) -> Option<T> {
    postcard::from_bytes(body(kind, payload)?).ok()
}

fn body(wanted: u8, mut payload: &[u8]) -> Option<&[u8]> {
    loop {
        let (&[kind, len], rest) = payload.split_first_chunk()?;
        let (body, rest) = rest.split_at_checked(len.into())?;
        if kind == wanted {
            return Some(body);
        }
        payload = rest;
    }
}
