//! The Unix socket that the operator's commands connect to.
//!
//! The hub answers most requests itself. It hands a runner's call back, and that runs in the task
//! of the connection that asked, so it is dropped as soon as the command goes away.

use std::{
    cell::RefCell,
    collections::HashMap,
    os::unix::net::{UnixListener, UnixStream},
    rc::Rc,
    time::Duration,
};

use async_io::{Async, Timer};
use smol::{
    LocalExecutor,
    channel::{self, Sender},
    future::{self, FutureExt},
};

use crate::{
    control::{Reply, Request, RunnerCall},
    driver::{self, Driver},
    hub::Peer,
    runners::{self, Budget, Output},
    services::Services,
};

/// How often a command hears that its runner is still at work. It gives up on a master that is
/// silent for several times as long.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

pub(crate) struct Socket {
    driver: Rc<Driver>,
    services: Rc<Services>,
    keep_alive: Duration,
    pub budget: Budget,
    /// The way to each connection's task.
    connections: RefCell<HashMap<Peer, Sender<RunnerCall>>>,
}

impl Socket {
    pub(crate) fn new(driver: Rc<Driver>, services: Rc<Services>) -> Self {
        let (budget, connections) = Default::default();
        Self { driver, services, keep_alive: KEEP_ALIVE, budget, connections }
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
        let (reader, batches) = channel::bounded(1);
        let forward = async {
            loop {
                let batch = async { batches.recv().await.map(Reply::Pieces) };
                let keep_alive = async {
                    Timer::after(self.keep_alive).await;
                    Ok(Reply::Working)
                };
                let Ok(reply) = batch.or(keep_alive).await else { break };
                self.reply(peer, &reply).await;
            }
        };
        let runner = runners::run(&self.driver, &self.services, &self.budget, call, reader);
        let last = match future::zip(runner, forward).await.0 {
            Ok(Output::Value { returned_by, notes }) => Reply::Returned { returned_by, notes },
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

    use skosh_core::{
        job::{Status, StoreId},
        key::SecretKey,
    };
    use skosh_data::{calendar::WallTime, map, value::Value};

    use super::*;
    use crate::{
        control::{self, MAX_REPLY, pieces::Assembly},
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
                keep_jobs: skosh_core::time::Duration::from_secs(86_400),
                keep_record: skosh_core::time::Duration::from_secs(86_400),
                job_cache_size: 1 << 30,
            };
            let hub = Hub::new(SecretKey::from_bytes([1; 32]), store, policy, now).unwrap();
            let (driver, folder) = (Rc::new(Driver::new(hub)), tempfile::tempdir().unwrap());
            let settings =
                skosh_host::settings::MasterSettings::load(folder.path()).unwrap().settings;
            let services = Rc::new(Services::new(&settings, driver.clone(), None));
            let socket = Rc::new(Socket::new(driver, services));
            Self { socket, executor: LocalExecutor::new() }
        }

        /// Connects a command that asks for a runner.
        fn ask(&self, function: &str) -> UnixStream {
            self.ask_with(function, &[])
        }

        fn ask_with(&self, function: &str, arguments: &[(&str, &str)]) -> UnixStream {
            let arguments = arguments.iter().map(|&(name, it)| (name.into(), it.into())).collect();
            let (mut command, ours) = UnixStream::pair().unwrap();
            let (function, user, mut bytes) = (function.into(), "root".into(), Vec::new());
            let call = RunnerCall { function, arguments, user, timeout_ms: 0 };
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
            smol::block_on(Timer::after(Duration::from_millis(1)));
            while self.executor.try_tick() {}
        }

        fn requests(&self) -> u64 {
            self.socket.driver.read_hub(Hub::stats).subscribers.requests
        }

        /// Turns until the command has had a runner's last reply, and returns all of its replies.
        fn replies(&self, mut command: UnixStream) -> Vec<Reply> {
            let (mut bytes, mut replies) = (Vec::new(), Vec::new());
            while matches!(
                replies.last(),
                None | Some(Reply::Done | Reply::Pieces(_) | Reply::Working)
            ) {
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

        fn value(&self, command: UnixStream) -> Value {
            let mut assembly = Assembly::default();
            for reply in self.replies(command) {
                let Reply::Pieces(batch) = reply else { continue };
                batch.into_iter().for_each(|piece| assembly.add(piece));
            }
            assembly.finish()
        }

        fn write(&self, write: impl FnOnce(&mut Store)) {
            self.socket.driver.with_hub(|hub, now| hub.save_for_salt(now, write));
        }
    }

    #[test]
    fn a_runner_reads_the_history_a_page_at_a_time_and_takes_no_second_operator() {
        let master = Master::with_history();
        for _ in 1..MAX_OPERATORS {
            master.socket.driver.with_hub(|hub, _| hub.add_operator());
        }
        let jobs = master.value(master.ask("jobs.list_jobs"));
        let jids = jobs.as_map().unwrap().0.iter().map(|(jid, _)| jid.as_str().unwrap().to_owned());
        assert!(jids.eq((0..JOBS).map(|jid| jid.to_string())), "the oldest comes first");
    }

    #[test]
    fn a_runner_reads_no_further_ahead_of_its_command_than_its_buffers_hold() {
        let master = Master::with_history();
        let body = |text: &str| Value::from(text.repeat(64 << 10)).encode();
        let store_results = |text| {
            master.write(|store| {
                for id in (0..128).map(|id| format!("{id:03}")) {
                    store.end_run(1, &id, Status::RETURNED, 0, &body(text));
                }
            });
        };
        for function in ["jobs.lookup_jid", "jobs.list_job", "jobs.print_job"] {
            store_results("a");
            let command = master.ask_with(function, &[("jid", "0")]);
            (0..100).for_each(|_| master.turn());
            // Whatever the runner has not read by now, it will find replaced.
            store_results("b");
            let pieces = master.replies(command).into_iter().flat_map(|reply| match reply {
                Reply::Pieces(batch) => batch,
                _ => Vec::new(),
            });
            let (old, new) = (body("a"), body("b"));
            let values: Vec<_> = pieces.map(|piece| piece.value.0).collect();
            let count = |body: &Vec<u8>| values.iter().filter(|value| *value == body).count();
            assert!((1..=40).contains(&count(&old)), "{function} read {} ahead", count(&old));
            assert_eq!(count(&new), 128);
        }
    }

    #[test]
    fn a_runner_that_has_nothing_to_give_yet_shows_signs_of_life() {
        let mut master = Master::with_history();
        Rc::get_mut(&mut master.socket).unwrap().keep_alive = Duration::from_millis(1);
        let command = master.ask_with("jobs.last_run", &[("function", "no.such")]);
        let replies = master.replies(command);
        assert!(replies.contains(&Reply::Working));
        assert!(matches!(replies.last(), Some(Reply::Returned { .. })));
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
