//! Messages within a stream.
//!
//! ```text
//! kind   length: 3 bytes, big-endian   bytes
//! ```
//!
//! A piece of a file has the kind 0, or 128 if its bytes are [deflated](crate::deflate).

use std::{
    future::poll_fn,
    task::{Context, Poll, ready},
};

use super::{Error, Stream};
use crate::deflate::{self, Effort};

/// The most bytes that a record holds, once inflated.
pub const MAX_RECORD: usize = 128 << 10;
const HEAD: usize = 4;
const DEFLATED: u8 = 0x80;
/// Whether this much of a record shrinks decides whether the rest is tried.
const SAMPLE: usize = 4 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Each kind of stream gives this its own meaning. A file's records have 0.
    pub kind: u8,
    pub bytes: Vec<u8>,
}

impl Record {
    /// A piece of a file, deflated if that saves bytes. Most large files are packed already, and
    /// deflating those in vain would take many times longer than sending them.
    pub fn of_file(bytes: Vec<u8>, effort: Effort) -> Self {
        let may_shrink = bytes.len() <= SAMPLE || is_uneven(&bytes);
        match may_shrink.then(|| deflate::deflate(&bytes, effort)).flatten() {
            Some(bytes) => Self { kind: DEFLATED, bytes },
            None => Self { kind: 0, bytes },
        }
    }

    /// Undoes [`of_file`](Self::of_file).
    pub fn into_plain(self) -> Result<Vec<u8>, Error> {
        match self.kind {
            0 => Ok(self.bytes),
            DEFLATED => deflate::inflate(&self.bytes, MAX_RECORD).map_err(|_| Error::Malformed),
            _ => Err(Error::Malformed),
        }
    }
}

/// Whether some values are far more common than others, among bytes from all over the piece.
fn is_uneven(bytes: &[u8]) -> bool {
    let (mut counts, mut total) = ([0_usize; 256], 0);
    // An odd step cannot fall in with the fields of a table.
    for &byte in bytes.iter().step_by((bytes.len() / SAMPLE) | 1) {
        counts[usize::from(byte)] += 1;
        total += 1;
    }
    // Two random bytes are the same once in 256 times.
    counts.iter().map(|count| count * count).sum::<usize>() > total * total / 200
}

impl Stream {
    /// As [`write`](Self::write). The reader's capacity must be twice the record's length.
    pub fn write_record(&self, kind: u8, bytes: &[u8]) {
        let [_, high, middle, low] = (bytes.len() as u32).to_be_bytes();
        self.write(&[kind, high, middle, low]);
        self.write(bytes);
    }

    /// Gives `None` at the peer's end.
    pub async fn read_record(&self) -> Result<Option<Record>, Error> {
        poll_fn(|cx| self.poll_record(cx)).await
    }

    fn poll_record(&self, cx: &mut Context<'_>) -> Poll<Result<Option<Record>, Error>> {
        let mut it = self.0.lock();
        if !ready!(it.poll_unread(HEAD, cx))? {
            return Poll::Ready(if it.unread.is_empty() {
                Ok(None)
            } else {
                Err(Error::Malformed)
            });
        }
        let len = u32::from_be_bytes([0, it.unread[1], it.unread[2], it.unread[3]]) as usize;
        // A longer record could wait for ever for credit that only its own reading would give.
        if len > MAX_RECORD.min(it.capacity / 2) || !ready!(it.poll_unread(HEAD + len, cx))? {
            return Poll::Ready(Err(Error::Malformed));
        }
        let kind = it.take_unread(HEAD)[0];
        Poll::Ready(Ok(Some(Record { kind, bytes: it.take_unread(len) })))
    }
}
