//! The daemon's own tasks: one that flushes the hub and hands out its actions, one that looks at
//! the store's files, and one for each listener for minions.

use std::{future::poll_fn, io, net::TcpListener, rc::Rc, task::Poll, time::Duration};

use async_io::{Async, Timer};
use skosh_core::cause::Cause;
use skosh_host::{clock, entropy, logger};
use smol::{
    LocalExecutor,
    future::{self, FutureExt},
};

use crate::{
    driver::{self, ACCEPT_PAUSE, Driver},
    front::socket::Socket,
    hub::{Action, Hub},
    services::{self, Services},
};

/// How long a stop waits for its goodbyes to be written.
const STOP_GRACE: Duration = Duration::from_secs(1);
/// How often an idle master makes sure that its store is still there, and that its disk answers.
const STORE_CHECK: Duration = Duration::from_secs(1);

/// The parts of a running master.
#[derive(Clone)]
pub(super) struct Server {
    pub driver: Rc<Driver>,
    pub services: Rc<Services>,
    pub socket: Rc<Socket>,
    pub executor: Rc<LocalExecutor<'static>>,
}

impl Server {
    pub(super) async fn flush_for_ever(self) {
        let mut log_timer = Timer::interval(Duration::from_secs(60));
        loop {
            self.driver.flush();
            while let Some(action) = self.driver.poll_action() {
                self.start(action);
            }
            let deadline = self.driver.read_hub(Hub::deadline);
            let mut timer =
                deadline.map_or_else(Timer::never, |deadline| Timer::at(clock::to_std(deadline)));
            future::yield_now().await;
            poll_fn(|cx| {
                while log_timer.poll(cx).is_ready() {
                    logger::tick();
                }
                match self.driver.poll_flush_due(cx) {
                    Poll::Pending => timer.poll(cx).map(drop),
                    due => due,
                }
            })
            .await;
        }
    }

    pub(super) async fn watch_store(self) {
        loop {
            Timer::after(STORE_CHECK).await;
            if self.driver.read_hub(|hub| hub.store().is_disturbed()) {
                self.driver.with_hub(Hub::check_store);
            }
        }
    }

    fn start(&self, action: Action) {
        let (executor, shared) = (&self.executor, self.services.clone());
        match action {
            Action::Serve(request) => executor.spawn(services::serve(shared, request)).detach(),
            Action::ServeStream(request, stream) => {
                executor.spawn(services::serve_stream(shared, request, stream)).detach();
            }
            Action::MatchPillars(query) => {
                executor.spawn(services::match_pillars(shared, query)).detach();
            }
            Action::ReviewPillar(name) => executor.spawn(services::review(shared, name)).detach(),
            Action::Run(peer, call) => self.socket.start_runner(peer, call),
            Action::WakeBridge(names) => {
                if let Some(bridge) = shared.bridge() {
                    bridge.wake(names);
                }
            }
        }
    }

    pub(super) async fn stop(&self) {
        self.driver.with_hub(Hub::stop);
        self.driver.flush();
        let give_up = std::time::Instant::now() + STOP_GRACE;
        while self.driver.read_hub(Hub::connections) > 0 && std::time::Instant::now() < give_up {
            Timer::after(Duration::from_millis(5)).await;
        }
        self.driver.with_hub(Hub::settle_store);
    }

    pub(super) async fn accept_minions(self, listener: Async<TcpListener>) {
        let room = super::listen::room_for_minions();
        loop {
            match self.accept_minion(&listener, room).await {
                Ok(()) => future::yield_now().await,
                Err(error) => driver::pause_after(error).await,
            }
        }
    }

    async fn accept_minion(&self, listener: &Async<TcpListener>, room: usize) -> io::Result<()> {
        let driver = self.driver.clone();
        if driver.read_hub(Hub::connections) >= room {
            // Being full is reported only once another minion is waiting.
            listener.readable().await?;
            if driver.read_hub(Hub::connections) >= room {
                if !driver.with_hub(Hub::evict_stranger) {
                    return Err(io::Error::from_raw_os_error(nix::libc::EMFILE));
                }
                log::warn!(
                    "has room for only {room} connections, and closes those that are no accepted \
                     minion's; raise the limit on open files (`ulimit -n`, or LimitNOFILE)"
                );
            }
        }
        let (stream, address) = listener.accept().await?;
        if !driver.with_hub(|hub, now| hub.admits(address.ip(), now)) {
            return Ok(());
        }
        while !driver.with_hub(Hub::make_room_for_minion) {
            Timer::after(ACCEPT_PAUSE / 10).await;
        }
        stream.get_ref().set_nodelay(true)?;
        let ephemeral = entropy::key()
            .map_err(|error| io::Error::other(format!("{}: {error}", Cause::NO_ENTROPY)))?;
        let peer = driver.with_hub(|hub, now| hub.add_minion(address.ip(), ephemeral, now));
        self.executor.spawn(async move { driver.exchange(peer, stream).await }).detach();
        Ok(())
    }
}
