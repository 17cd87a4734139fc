//! Drives the hub with sockets: a small task for each, and one that flushes.
//!
//! The executor runs tasks in the order of their waking, so the flush comes after every connection
//! that was ready has been read, and they all share its commit.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::HashMap,
    future::poll_fn,
    io,
    net::TcpListener,
    os::unix::net::UnixListener,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use async_io::{Async, Timer};
use skosh_core::cause::Cause;
use skosh_host::{clock, entropy, logger, settings::MasterSettings};
use smol::{
    LocalExecutor,
    future::{self, FutureExt},
    io::{AsyncRead, AsyncWrite},
};

use crate::{
    bridge::Bridge,
    hub::{Hub, Now, Peer},
    services,
    services::States,
};

/// The most that one connection is read in one turn.
const READ_SIZE: usize = 64 << 10;
/// How long a listener rests when it cannot take a connection.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long a stop waits for its goodbyes to be written.
const STOP_GRACE: Duration = Duration::from_secs(1);

pub(crate) fn now() -> Now {
    Now { steady: clock::now(), wall: skosh_host::clock::wall() }
}

pub struct Server {
    pub(crate) states: States,
    hub: RefCell<Hub>,
    buffer: RefCell<Box<[u8]>>,
    tasks: RefCell<HashMap<Peer, Waker>>,
    pub(crate) updates: crate::services::updates::Updates,
    flush_due: Cell<bool>,
    flusher: Cell<Option<Waker>>,
    bridge: OnceCell<Bridge>,
}

impl Server {
    pub(super) fn new(hub: Hub, settings: &MasterSettings) -> Self {
        Self {
            states: States::new(settings),
            hub: RefCell::new(hub),
            buffer: RefCell::new(vec![0; READ_SIZE].into()),
            tasks: RefCell::default(),
            updates: Default::default(),
            flush_due: Cell::new(true),
            flusher: Cell::new(None),
            bridge: OnceCell::new(),
        }
    }

    /// Acts on the hub, and has a flush follow.
    pub fn with_hub<T>(&self, act: impl FnOnce(&mut Hub, Now) -> T) -> T {
        self.request_flush();
        act(&mut self.hub.borrow_mut(), now())
    }

    pub fn read_hub<T>(&self, read: impl FnOnce(&Hub) -> T) -> T {
        read(&self.hub.borrow())
    }

    /// There is one if `salt_master` is set.
    pub fn bridge(&self) -> Option<&Bridge> {
        self.bridge.get()
    }

    pub(super) fn set_bridge(&self, bridge: Bridge) {
        self.bridge.get_or_init(|| bridge);
    }

    fn request_flush(&self) {
        self.flush_due.set(true);
        self.flusher.take().into_iter().for_each(Waker::wake);
    }

    fn flush(&self) {
        self.flush_due.set(false);
        let peers = self.hub.borrow_mut().flush(now());
        if let Some(bridge) = self.bridge() {
            let news = self.hub.borrow_mut().take_salt_news();
            bridge.handle_news(news);
        }
        let mut tasks = self.tasks.borrow_mut();
        peers.iter().filter_map(|peer| tasks.remove(peer)).for_each(Waker::wake);
    }

    pub(super) async fn flush_for_ever(self: Rc<Self>, executor: Rc<LocalExecutor<'static>>) {
        let mut log_timer = Timer::interval(Duration::from_secs(60));
        loop {
            self.flush();
            while let Some(asked) = self.hub.borrow_mut().poll_request() {
                executor.spawn(super::requests::serve(self.clone(), asked)).detach();
            }
            while let Some(query) = self.hub.borrow_mut().poll_pillar_query() {
                executor.spawn(services::match_pillars(self.clone(), query)).detach();
            }
            while let Some(name) = self.hub.borrow_mut().poll_review() {
                executor.spawn(services::review(self.clone(), name)).detach();
            }
            let deadline = self.hub.borrow().deadline();
            let mut timer =
                deadline.map_or_else(Timer::never, |deadline| Timer::at(clock::to_std(deadline)));
            future::yield_now().await;
            poll_fn(|cx| {
                while log_timer.poll(cx).is_ready() {
                    logger::tick();
                }
                self.flusher.set(Some(cx.waker().clone()));
                if self.flush_due.get() { Poll::Ready(()) } else { timer.poll(cx).map(drop) }
            })
            .await;
        }
    }

    pub(super) async fn stop(&self) {
        self.with_hub(Hub::stop);
        self.flush();
        let give_up = std::time::Instant::now() + STOP_GRACE;
        while self.hub.borrow().connections() > 0 && std::time::Instant::now() < give_up {
            Timer::after(Duration::from_millis(5)).await;
        }
    }

    pub(super) async fn accept_minions(
        self: Rc<Self>,
        listener: Async<TcpListener>,
        executor: Rc<LocalExecutor<'static>>,
    ) {
        let room = super::listen::room_for_minions();
        loop {
            let taken = async {
                if self.hub.borrow().connections() >= room {
                    // It is news only once somebody is waiting.
                    listener.readable().await?;
                    if self.hub.borrow().connections() >= room {
                        return Err(io::Error::from_raw_os_error(nix::libc::EMFILE));
                    }
                }
                let (stream, address) = listener.accept().await?;
                while !self.with_hub(Hub::make_room_for_minion) {
                    Timer::after(ACCEPT_PAUSE / 10).await;
                }
                stream.get_ref().set_nodelay(true)?;
                let ephemeral = entropy::key()
                    .map_err(|error| io::Error::other(format!("{}: {error}", Cause::NO_ENTROPY)))?;
                Ok((self.with_hub(|hub, now| hub.add_minion(address.ip(), ephemeral, now)), stream))
            };
            self.start_serving(taken.await, &executor).await;
        }
    }

    pub(super) async fn accept_operators(
        self: Rc<Self>,
        listener: Async<UnixListener>,
        executor: Rc<LocalExecutor<'static>>,
    ) {
        loop {
            let taken = listener
                .accept()
                .await
                .map(|(stream, _)| (self.with_hub(|hub, _| hub.add_operator()), stream));
            self.start_serving(taken, &executor).await;
        }
    }

    async fn start_serving<S: 'static>(
        self: &Rc<Self>,
        taken: io::Result<(Peer, Async<S>)>,
        executor: &LocalExecutor<'static>,
    ) where
        Async<S>: AsyncRead + AsyncWrite + Unpin,
    {
        match taken {
            Ok((peer, mut stream)) => {
                let server = self.clone();
                let task = async move {
                    poll_fn(|cx| server.poll_peer(peer, &mut stream, cx)).await;
                    server.remove(peer);
                };
                executor.spawn(task).detach();
                future::yield_now().await;
            }
            // It left while it was in the backlog.
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                let out_of_files = [nix::libc::EMFILE, nix::libc::ENFILE]
                    .map(Some)
                    .contains(&error.raw_os_error());
                let remedy = if out_of_files {
                    "; raise the limit on open files (`ulimit -n`, or LimitNOFILE)"
                } else {
                    ""
                };
                log::error!(
                    "cannot take a new connection, and serves those it has: {error}{remedy}"
                );
                Timer::after(ACCEPT_PAUSE).await;
            }
        }
    }

    /// Takes what the hub has for a peer that is in this process, or has `cx` woken when there is some.
    pub(super) fn poll_output(
        &self,
        peer: Peer,
        into: &mut Vec<u8>,
        cx: &mut Context<'_>,
    ) -> Poll<bool> {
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
        self.tasks.borrow_mut().insert(peer, cx.waker().clone());
        Poll::Pending
    }

    pub(super) fn remove(&self, peer: Peer) {
        self.tasks.borrow_mut().remove(&peer);
        self.with_hub(|hub, now| hub.handle_closed(peer, now));
    }

    /// Ready when the connection is over.
    fn poll_peer<S>(&self, peer: Peer, stream: &mut Async<S>, cx: &mut Context<'_>) -> Poll<()>
    where
        Async<S>: AsyncRead + AsyncWrite + Unpin,
    {
        let mut hub = self.hub.borrow_mut();
        while let output @ [_, ..] = hub.output(peer) {
            match Pin::new(&mut *stream).poll_write(cx, output) {
                Poll::Ready(Ok(len @ 1..)) if hub.handle_written(peer, len) => self.request_flush(),
                Poll::Ready(Ok(1..)) => {}
                // Reading still finds whatever goodbye came first, and then the end.
                Poll::Ready(_) | Poll::Pending => break,
            }
        }
        if hub.has_ended(peer) {
            return Poll::Ready(());
        }
        let mut buffer = self.buffer.borrow_mut();
        // Asking the reactor first spares two reads that would find nothing, for each job.
        let read = match stream.poll_readable(cx) {
            Poll::Ready(_) => Pin::new(stream).poll_read(cx, &mut buffer),
            Poll::Pending => Poll::Pending,
        };
        match read {
            Poll::Ready(Ok(len @ 1..)) => {
                hub.handle_input(peer, &mut buffer[..len], now());
                self.request_flush();
                // There may be more, but the others go first.
                cx.waker().wake_by_ref();
            }
            Poll::Ready(_) => return Poll::Ready(()),
            Poll::Pending => drop(self.tasks.borrow_mut().insert(peer, cx.waker().clone())),
        }
        Poll::Pending
    }
}
