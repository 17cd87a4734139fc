//! Shares the hub among the tasks of the master's one thread, and moves bytes for its peers.
//!
//! Any task that acts on the hub makes a flush due. The executor runs tasks in the order of their
//! waking, so the flush comes after every connection that was ready has been read, and they all
//! share its commit.

mod client;

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    future::poll_fn,
    io,
    pin::Pin,
    task::{Context, Poll, Waker},
    time::Duration,
};

use async_io::{Async, Timer};
use skosh_host::clock;
use smol::io::{AsyncRead, AsyncWrite};

pub(crate) use self::client::{Client, ClientError};
use crate::hub::{Action, Hub, Now, Peer};

/// The most that is read from one connection in one turn.
const READ_SIZE: usize = 64 << 10;
/// How long a listener rests when it cannot take a connection.
pub(crate) const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(crate) fn now() -> Now {
    Now { steady: clock::now(), wall: clock::wall() }
}

pub(crate) struct Driver {
    hub: RefCell<Hub>,
    /// All connections read into this, so that an idle one holds no buffer.
    buffer: RefCell<Box<[u8]>>,
    /// The task to wake when a flush names its peer.
    tasks: RefCell<HashMap<Peer, Waker>>,
    is_flush_due: Cell<bool>,
    flusher: Cell<Option<Waker>>,
}

impl Driver {
    pub(crate) fn new(hub: Hub) -> Self {
        Self {
            hub: RefCell::new(hub),
            buffer: RefCell::new(vec![0; READ_SIZE].into()),
            tasks: RefCell::default(),
            is_flush_due: Cell::new(true),
            flusher: Cell::new(None),
        }
    }

    /// Acts on the hub, and has a flush follow.
    pub(crate) fn with_hub<T>(&self, act: impl FnOnce(&mut Hub, Now) -> T) -> T {
        self.request_flush();
        act(&mut self.hub.borrow_mut(), now())
    }

    pub(crate) fn read_hub<T>(&self, read: impl FnOnce(&Hub) -> T) -> T {
        read(&self.hub.borrow())
    }

    fn request_flush(&self) {
        self.is_flush_due.set(true);
        self.flusher.take().into_iter().for_each(Waker::wake);
    }

    /// Flushes the hub, and wakes the tasks of the peers that have output or have ended.
    pub(crate) fn flush(&self) {
        self.is_flush_due.set(false);
        let peers = self.hub.borrow_mut().flush(now());
        let tasks = self.tasks.borrow();
        peers.iter().filter_map(|peer| tasks.get(peer)).for_each(Waker::wake_by_ref);
    }

    pub(crate) fn poll_action(&self) -> Option<Action> {
        self.hub.borrow_mut().poll_action()
    }

    /// Ready once a task has acted on the hub since the last flush. Only one task may wait for
    /// this.
    pub(crate) fn poll_flush_due(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.flusher.set(Some(cx.waker().clone()));
        if self.is_flush_due.get() { Poll::Ready(()) } else { Poll::Pending }
    }

    fn wait_for_flush<T>(&self, peer: Peer, cx: &mut Context<'_>) -> Poll<T> {
        let mut tasks = self.tasks.borrow_mut();
        tasks.entry(peer).or_insert_with(|| cx.waker().clone()).clone_from(cx.waker());
        Poll::Pending
    }

    /// Waits until a flush names `peer`, or its task is woken for another reason.
    pub(crate) async fn named_by_flush(&self, peer: Peer) {
        let mut has_waited = false;
        poll_fn(|cx| match std::mem::replace(&mut has_waited, true) {
            true => Poll::Ready(()),
            false => self.wait_for_flush(peer, cx),
        })
        .await;
    }

    /// Waits until an operator has read enough to be sent more. It must be awaited in the task that
    /// runs the operator's [`exchange`](Self::exchange), since a flush wakes one task for each
    /// peer.
    pub(crate) async fn room_for_reply(&self, peer: Peer) {
        poll_fn(|cx| match self.hub.borrow_mut().has_room_for_reply(peer) {
            true => Poll::Ready(()),
            false => self.wait_for_flush(peer, cx),
        })
        .await;
    }

    /// Takes the hub's output for a peer in this process. Gives `false` once that peer has ended.
    fn poll_output(&self, peer: Peer, into: &mut Vec<u8>, cx: &mut Context<'_>) -> Poll<bool> {
        let mut hub = self.hub.borrow_mut();
        let output = hub.output(peer);
        let len = output.len();
        into.extend_from_slice(output);
        if hub.handle_written(peer, len) {
            self.request_flush();
        }
        if len > 0 || hub.has_ended(peer) {
            return Poll::Ready(len > 0);
        }
        self.wait_for_flush(peer, cx)
    }

    fn remove(&self, peer: Peer) {
        self.tasks.borrow_mut().remove(&peer);
        self.with_hub(|hub, now| hub.handle_closed(peer, now));
    }

    /// Moves bytes between the hub and `stream` until either ends the connection.
    pub(crate) async fn exchange<S>(&self, peer: Peer, mut stream: Async<S>)
    where
        Async<S>: AsyncRead + AsyncWrite + Unpin,
    {
        poll_fn(|cx| self.poll_exchange(peer, &mut stream, cx)).await;
        self.remove(peer);
    }

    fn poll_exchange<S>(&self, peer: Peer, stream: &mut Async<S>, cx: &mut Context<'_>) -> Poll<()>
    where
        Async<S>: AsyncRead + AsyncWrite + Unpin,
    {
        let mut hub = self.hub.borrow_mut();
        while let output @ [_, ..] = hub.output(peer) {
            match Pin::new(&mut *stream).poll_write(cx, output) {
                Poll::Ready(Ok(len @ 1..)) if hub.handle_written(peer, len) => self.request_flush(),
                Poll::Ready(Ok(1..)) => {}
                // After a failed write, reading still finds any goodbye, and then the end.
                Poll::Ready(_) | Poll::Pending => break,
            }
        }
        if hub.has_ended(peer) {
            return Poll::Ready(());
        }
        let mut buffer = self.buffer.borrow_mut();
        // Asking the reactor first spares two reads that would find nothing, for each job.
        let read = match stream.poll_readable(cx) {
            Poll::Ready(_) => Pin::new(&mut *stream).poll_read(cx, &mut buffer),
            Poll::Pending => Poll::Pending,
        };
        match read {
            Poll::Ready(Ok(len @ 1..)) => {
                hub.handle_input(peer, &mut buffer[..len], now());
                self.request_flush();
                // There may be more to read, but other connections go first.
                if stream.poll_readable(cx).is_ready() {
                    cx.waker().wake_by_ref();
                }
                self.wait_for_flush(peer, cx)
            }
            Poll::Ready(_) => Poll::Ready(()),
            Poll::Pending => self.wait_for_flush(peer, cx),
        }
    }
}

/// Logs why a listener could not take a connection, and waits before it may retry.
pub(crate) async fn pause_after(error: io::Error) {
    // The other end left while it was in the backlog.
    if error.kind() == io::ErrorKind::ConnectionAborted {
        return;
    }
    let remedy = match error.raw_os_error() {
        Some(nix::libc::EMFILE | nix::libc::ENFILE) => {
            "; raise the limit on open files (`ulimit -n`, or LimitNOFILE)"
        }
        _ => "",
    };
    log::error!("cannot take a new connection, and serves those it has: {error}{remedy}");
    Timer::after(ACCEPT_PAUSE).await;
}
