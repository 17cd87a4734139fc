//! The Unix socket that `skosh`, `skosh-key` and `skosh-run` connect to.
//!
//! The hub answers most requests itself. It hands a runner's call back, and that runs in the task
//! of the connection that asked, so it is dropped as soon as the command goes away.

use std::{
    cell::RefCell,
    collections::HashMap,
    os::unix::net::{UnixListener, UnixStream},
    rc::Rc,
};

use async_io::Async;
use smol::{
    LocalExecutor,
    channel::{self, Sender},
    future::{self, FutureExt},
};

use crate::{
    control::{Reply, Request, RunnerCall, pieces},
    driver::{self, Driver},
    hub::Peer,
    runners::{self, Output},
};

pub(crate) struct Socket {
    driver: Rc<Driver>,
    /// The way to each connection's task.
    connections: RefCell<HashMap<Peer, Sender<RunnerCall>>>,
}

impl Socket {
    pub(crate) fn new(driver: Rc<Driver>) -> Self {
        Self { driver, connections: RefCell::default() }
    }

    pub(crate) async fn accept(
        self: Rc<Self>,
        listener: Async<UnixListener>,
        executor: Rc<LocalExecutor<'static>>,
    ) {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    executor.spawn(self.clone().serve(stream)).detach();
                    future::yield_now().await;
                }
                Err(error) => driver::pause_after(error).await,
            }
        }
    }

    /// Has the peer's task run the call. Nothing happens if its command has gone.
    pub(crate) fn start_runner(&self, peer: Peer, call: RunnerCall) {
        if let Some(connection) = self.connections.borrow().get(&peer) {
            // There is room, since the hub gives a peer one call at a time.
            let _ = connection.try_send(call);
        }
    }

    async fn serve(self: Rc<Self>, stream: Async<UnixStream>) {
        let peer = self.driver.with_hub(|hub, _| hub.add_operator());
        let (sender, calls) = channel::bounded(1);
        self.connections.borrow_mut().insert(peer, sender);
        let run_calls = async {
            while let Ok(call) = calls.recv().await {
                Box::pin(self.run(peer, call)).await;
                self.driver.with_hub(|hub, now| hub.handle_runner_ended(peer, now));
            }
        };
        self.driver.exchange(peer, stream).or(run_calls).await;
        self.connections.borrow_mut().remove(&peer);
    }

    async fn run(&self, peer: Peer, call: RunnerCall) {
        let last = match runners::run(&self.driver, call).await {
            Ok(Output::Value { value, returned_by, notes }) => {
                for batch in smol::unblock(move || pieces::split(value)).await {
                    self.reply(peer, &Reply::Pieces(batch)).await;
                }
                Reply::Returned { returned_by, notes }
            }
            Ok(Output::Keys(rows)) => Reply::Keys(rows),
            Ok(Output::Events { tags, view }) => {
                return self.driver.with_hub(|hub, now| {
                    hub.reply(peer, &Reply::Subscribed(view));
                    hub.handle_request(peer, Request::Listen { tags }, now);
                });
            }
            Err(error) => Reply::Failed(error.to_string()),
        };
        self.reply(peer, &last).await;
    }

    async fn reply(&self, peer: Peer, reply: &Reply) {
        self.driver.room_for_reply(peer).await;
        self.driver.with_hub(|hub, _| hub.reply(peer, reply));
    }
}

#[cfg(test)]
mod tests {
    use std::io::{self, Write};

    use skosh_core::{job::StoreId, key::SecretKey, time::Duration};
    use skosh_data::{calendar::WallTime, map};

    use super::*;
    use crate::{
        control::{self, MAX_REPLY},
        hub::{Action, Hub, MAX_OPERATORS, Policy},
        store::{Job, Store},
    };

    /// Twenty pages of history.
    const JOBS: usize = 20 * 256;

    struct Master {
        socket: Rc<Socket>,
        executor: LocalExecutor<'static>,
    }

    impl Master {
        fn with_history() -> Self {
            let database = rusqlite::Connection::open_in_memory().unwrap();
            let (mut store, now) = (Store::new(database, StoreId([0; 8])).unwrap(), driver::now());
            for jid in 0..JOBS {
                let job = Job {
                    jid: jid.to_string(),
                    function: "test.ping".into(),
                    call: Vec::new(),
                    origin: None,
                    created: WallTime(0),
                    lapses: now.wall,
                    is_from_template: false,
                };
                store.add_job(&job, &map! {}.encode());
            }
            let policy = Policy {
                auto_accept: false,
                nodegroups: Default::default(),
                keep_jobs: Duration::from_secs(86_400),
                job_cache_size: 1 << 30,
            };
            let hub = Hub::new(SecretKey::from_bytes([1; 32]), store, policy, now).unwrap();
            let socket = Rc::new(Socket::new(Rc::new(Driver::new(hub))));
            Self { socket, executor: LocalExecutor::new() }
        }

        /// Connects a command that asks for a runner.
        fn ask(&self, function: &str) -> UnixStream {
            let (mut command, ours) = UnixStream::pair().unwrap();
            let (function, user, mut bytes) = (function.into(), "root".into(), Vec::new());
            let call = RunnerCall { function, arguments: Vec::new(), user, timeout_ms: 0 };
            control::encode(&Request::Run(call), &mut bytes);
            command.write_all(&bytes).unwrap();
            command.set_nonblocking(true).unwrap();
            self.executor.spawn(self.socket.clone().serve(Async::new(ours).unwrap())).detach();
            command
        }

        /// Flushes once, and then runs every task that is ready.
        fn turn(&self) {
            self.socket.driver.flush();
            while let Some(Action::Run(peer, call)) = self.socket.driver.poll_action() {
                self.socket.start_runner(peer, call);
            }
            smol::block_on(async_io::Timer::after(std::time::Duration::from_millis(1)));
            while self.executor.try_tick() {}
        }

        fn requests(&self) -> u64 {
            self.socket.driver.read_hub(Hub::stats).subscribers.requests
        }

        /// Turns until the command has had a runner's last reply, and returns all of its replies.
        fn replies(&self, mut command: UnixStream) -> Vec<Reply> {
            let (mut bytes, mut replies) = (Vec::new(), Vec::new());
            while matches!(replies.last(), None | Some(Reply::Done | Reply::Pieces(_))) {
                let before = self.requests();
                self.turn();
                assert!(self.requests() <= before + 1, "other tasks run between two pages");
                let _ = io::Read::read_to_end(&mut command, &mut bytes);
                let mut rest = &bytes[..];
                replies
                    .extend(std::iter::from_fn(|| control::decode(&mut rest, MAX_REPLY).unwrap()));
                bytes = rest.to_vec();
            }
            replies
        }
    }

    #[test]
    fn a_runner_reads_the_history_a_page_at_a_time_and_takes_no_second_operator() {
        let master = Master::with_history();
        for _ in 1..MAX_OPERATORS {
            master.socket.driver.with_hub(|hub, _| hub.add_operator());
        }
        let replies = master.replies(master.ask("jobs.list_jobs")).into_iter();
        let mut all = replies.flat_map(|it| if let Reply::Pieces(it) = it { it } else { vec![] });
        assert_eq!(pieces::join(&mut all).unwrap().as_map().unwrap().0.len(), JOBS);
    }

    #[test]
    fn a_runner_ends_when_its_command_leaves() {
        let master = Master::with_history();
        let command = master.ask("jobs.list_jobs");
        while master.requests() < 3 {
            master.turn();
        }
        drop(command);
        while !master.executor.is_empty() {
            master.turn();
        }
        assert!(master.requests() < 20 && master.socket.connections.borrow().is_empty());
    }

    #[test]
    fn the_master_checks_a_call_itself_and_does_not_run_the_one_that_reads_files() {
        let master = Master::with_history();
        for (function, why) in [
            ("jobs.lookup_jid", "jobs.lookup_jid needs `jid`"),
            ("state.check", "'state.check' is not available"),
        ] {
            assert_eq!(
                master.replies(master.ask(function)),
                [Reply::Done, Reply::Failed(why.into())]
            );
        }
    }
}
