//! The buffers of [streams](skosh_core::stream), for the programs that have an allocator.
//!
//! A connection's driver keeps a [`Mux`], and the code that uses a stream keeps a [`Stream`], on any
//! thread. Each wakes the other, and neither does any I/O. A stream carries plain bytes, or
//! [`Record`]s.

mod mux;
mod record;
#[cfg(test)]
mod tests;

use std::{
    collections::VecDeque,
    future::poll_fn,
    io::Read,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll, Waker, ready},
};

use skosh_core::stream::FIRST_CREDIT;
use skosh_data::value::Value;

pub use self::{
    mux::{Incoming, Mux},
    record::{MAX_RECORD, Record},
};

/// A writer waits while this many of its bytes are still to be sent.
pub const MAX_UNSENT: usize = 128 << 10;
/// The most bytes that one read takes.
const READ_SIZE: usize = 64 << 10;

/// Why a stream carries nothing more.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the connection was lost")]
    Lost,
    /// The peer gave no reason, as when it is busy, or knows no such stream.
    #[error("the other end closed the stream")]
    Closed,
    /// The peer's own words.
    #[error("{0}")]
    Failed(String),
    #[error("the other end sent something that cannot be read")]
    Malformed,
}

/// What a [`Stream`] shares with its [`Mux`].
#[derive(Default)]
struct Buffers {
    /// What the stream is for, until that has been sent.
    purpose: Vec<u8>,
    unsent: VecDeque<u8>,
    unread: VecDeque<u8>,
    capacity: usize,
    has_ended: bool,
    has_peer_ended: bool,
    /// This is set once the owner has let go. It may be empty.
    reason: Option<String>,
    failure: Option<Error>,
    /// The reader is woken only once this many bytes are here.
    wanted: usize,
    reader: Option<Waker>,
    writer: Option<Waker>,
    driver: Option<Waker>,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<Buffers>>);

impl Shared {
    fn new(purpose: Vec<u8>) -> Self {
        let buffers = Buffers { purpose, capacity: FIRST_CREDIT, ..Buffers::default() };
        Self(Arc::new(buffers.into()))
    }

    fn lock(&self) -> MutexGuard<'_, Buffers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn wake(waker: &mut Option<Waker>) {
    waker.take().into_iter().for_each(Waker::wake);
}

impl Buffers {
    /// Ready with `true` once `len` bytes are unread, and with `false` if the peer ended before that.
    fn poll_unread(&mut self, len: usize, cx: &mut Context<'_>) -> Poll<Result<bool, Error>> {
        if self.unread.len() >= len || self.has_peer_ended {
            return Poll::Ready(Ok(self.unread.len() >= len));
        }
        (self.wanted, self.reader) = (len, Some(cx.waker().clone()));
        self.failure.clone().map_or(Poll::Pending, |failure| Poll::Ready(Err(failure)))
    }

    fn take_unread(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len.min(self.unread.len())];
        drop(self.unread.read_exact(&mut bytes));
        wake(&mut self.driver);
        bytes
    }

    fn fail(&mut self, failure: Error) {
        self.failure.get_or_insert(failure);
        self.unsent = VecDeque::new();
        wake(&mut self.reader);
        wake(&mut self.writer);
    }
}

/// One end of a stream. One task may read while another writes, and every wait is safe to cancel.
///
/// Dropping it closes the stream. What is unsent is still sent only if [`end`](Self::end) came first.
pub struct Stream(Shared);

/// A stream that no connection has taken yet. Dropping it fails the stream.
pub struct Unopened(Shared);

impl Drop for Unopened {
    fn drop(&mut self) {
        self.0.lock().fail(Error::Lost);
    }
}

impl Stream {
    /// The second value must be given to [`Mux::open`]. `name` and `body` are as in a request.
    pub fn new(name: &str, body: Value) -> (Self, Unopened) {
        let shared = Shared::new(Value::List(vec![name.into(), body]).encode());
        (Self(shared.clone()), Unopened(shared))
    }

    fn change(&self, change: &mut dyn FnMut(&mut Buffers)) {
        let mut buffers = self.0.lock();
        change(&mut buffers);
        wake(&mut buffers.driver);
    }

    /// Lets the peer send this many bytes ahead of the reader.
    pub fn widen(&self, capacity: usize) {
        self.change(&mut |it| it.capacity = it.capacity.max(capacity));
    }

    /// Gives some bytes, or `None` at the peer's end. What had arrived comes before any failure.
    pub fn poll_read(&self, cx: &mut Context<'_>) -> Poll<Result<Option<Vec<u8>>, Error>> {
        let mut buffers = self.0.lock();
        let has_bytes = ready!(buffers.poll_unread(1, cx))?;
        Poll::Ready(Ok(has_bytes.then(|| buffers.take_unread(READ_SIZE))))
    }

    pub async fn read(&self) -> Result<Option<Vec<u8>>, Error> {
        poll_fn(|cx| self.poll_read(cx)).await
    }

    /// Ready once fewer than `limit` bytes are unsent.
    pub fn poll_room(&self, limit: usize, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let mut buffers = self.0.lock();
        if let Some(failure) = &buffers.failure {
            return Poll::Ready(Err(failure.clone()));
        } else if buffers.unsent.len() < limit {
            return Poll::Ready(Ok(()));
        }
        buffers.writer = Some(cx.waker().clone());
        Poll::Pending
    }

    /// Waits until more may be [written](Self::write).
    pub async fn room(&self) -> Result<(), Error> {
        poll_fn(|cx| self.poll_room(MAX_UNSENT, cx)).await
    }

    /// Queues bytes without waiting, so the caller must look for [`room`](Self::room) between writes.
    pub fn write(&self, bytes: &[u8]) {
        self.change(&mut |it| it.unsent.extend(if it.failure.is_none() { bytes } else { &[] }));
    }

    /// Says that nothing more will be written.
    pub fn end(&self) {
        self.change(&mut |it| it.has_ended = true);
    }

    /// Waits until all has been sent, and then [ends](Self::end).
    pub async fn finish(&self) -> Result<(), Error> {
        poll_fn(|cx| self.poll_room(1, cx)).await.map(|()| self.end())
    }

    /// Waits until the peer has closed the stream, or the connection is lost. It counts as a writer.
    pub async fn closed(&self) -> Error {
        poll_fn(|cx| self.poll_room(0, cx)).await.err().unwrap_or(Error::Closed)
    }

    /// Why the stream has failed, if that came before the peer's end.
    pub fn cut(&self) -> Option<Error> {
        let buffers = self.0.lock();
        buffers.failure.clone().filter(|_| !buffers.has_peer_ended)
    }

    /// Closes the stream at once, and tells the peer why.
    pub fn fail(&self, reason: &str) {
        self.change(&mut |it| (it.reason, it.has_ended) = (Some(reason.into()), false));
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.change(&mut |it| {
            it.reason.get_or_insert_default();
            it.unread = VecDeque::new();
        });
    }
}

impl std::fmt::Debug for Stream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Stream")
    }
}
