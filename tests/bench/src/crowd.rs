//! Many minions in one thread. Each is the real core on a real connection, and answers every job
//! with `true`.

use std::{
    net::TcpStream,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::Instant,
};

use skosh_core::{
    cause::Cause,
    job::Ticket,
    ledger::Ledger,
    minion::{Config, Event, Host, Minion, Pins, Policy, Slot},
    ring::{Geometry, model::Flash},
    time::Duration,
    wire::{Capabilities, MAX_FRAME, Role, Transmit},
};
use skosh_data::value::Value;
use skosh_host::{clock, entropy};
use smol::{
    Async, LocalExecutor, Timer,
    future::FutureExt,
    io::{AsyncReadExt, AsyncWriteExt},
};

const TRUE: &[u8] = &[0xc3];
/// Room for any frame that these jobs need, though the hello offers the largest, as an agent's does.
const BUFFER: usize = 1024;

#[derive(Default)]
struct Counts {
    connected: AtomicUsize,
    upsets: AtomicUsize,
}

/// They leave when this is dropped.
pub struct Crowd {
    counts: Arc<Counts>,
    stop: smol::channel::Sender<()>,
    thread: Option<thread::JoinHandle<()>>,
}

impl Crowd {
    /// With `upset_within`, each connection is cut at a random time up to that, and a third of the
    /// cuts are restarts that lose the ledger too.
    pub fn join(port: u16, count: usize, upset_within: Option<std::time::Duration>) -> Self {
        let (counts, (stop, stopped)) = (Arc::<Counts>::default(), smol::channel::bounded(1));
        let shared = counts.clone();
        let thread = thread::spawn(move || {
            let executor = LocalExecutor::new();
            (0..count).for_each(|index| {
                executor.spawn(live(index, port, upset_within, shared.clone())).detach()
            });
            let _ = smol::block_on(executor.run(stopped.recv()));
        });
        Self { counts, stop, thread: Some(thread) }
    }

    pub fn connected(&self) -> usize {
        self.counts.connected.load(Ordering::Relaxed)
    }

    pub fn upsets(&self) -> usize {
        self.counts.upsets.load(Ordering::Relaxed)
    }
}

impl Drop for Crowd {
    fn drop(&mut self) {
        self.stop.close();
        self.thread.take().into_iter().for_each(|thread| thread.join().unwrap());
    }
}

struct Grains(Vec<u8>);

impl Host for Grains {
    fn is_read_only(&self, function: &str) -> bool {
        function == "test.ping"
    }

    fn grains(&self) -> &[u8] {
        &self.0
    }

    fn result(&self, _: Ticket) -> Option<&[u8]> {
        Some(TRUE)
    }
}

fn boot(index: usize, grains: &Grains) -> Minion<Flash, 4> {
    let config = Config {
        id: format!("till-{index:05}").as_str().try_into().unwrap(),
        role: Role::AGENT,
        version: env!("CARGO_PKG_VERSION"),
        target: "x86_64-unknown-linux-musl",
        capabilities: Capabilities::NOTICES,
        max_frame: MAX_FRAME as u16,
        max_call: 256,
        max_jobs: 2,
        heartbeat: Duration::from_secs(30),
        masters: 1,
        policy: Policy::All,
    };
    let flash = Flash::new(Geometry { sector_size: 1024, sectors: 2, write_unit: 4, sync_unit: 4 });
    let mut core = Minion::<_, 4>::new(
        config,
        Pins::new(),
        Ledger::open(flash).0,
        Cause::NONE,
        fastrand::u32(..),
    );
    core.set_grains(&grains.0).unwrap();
    core
}

async fn live(
    index: usize,
    port: u16,
    upset_within: Option<std::time::Duration>,
    counts: Arc<Counts>,
) {
    // About as large as an agent's.
    let grains = Grains(
        skosh_data::map! { "kernel" => "Linux", "rest" => Value::Bytes(vec![0; 600]) }.encode(),
    );
    let (mut core, key) = (boot(index, &grains), entropy::key().unwrap());
    loop {
        Timer::at(clock::to_std(core.dial_deadline().unwrap())).await;
        let Some(slot) = core.poll_dial(clock::now()) else { continue };
        let cut = upset_within.map(|within| Instant::now() + within.mul_f64(fastrand::f64()));
        let cause = match Async::<TcpStream>::connect(([127, 0, 0, 1], port)).await {
            Ok(stream) => converse(&mut core, &key, &grains, stream, cut, &counts.connected).await,
            Err(_) => Cause::REFUSED,
        };
        core.handle_ended(slot, cause, clock::now());
        if cut.is_some_and(|cut| cut <= Instant::now())
            && counts.upsets.fetch_add(1, Ordering::Relaxed).is_multiple_of(3)
        {
            core = boot(index, &grains);
        }
    }
}

async fn converse(
    core: &mut Minion<Flash, 4>,
    key: &skosh_core::key::SecretKey,
    grains: &Grains,
    mut stream: Async<TcpStream>,
    cut: Option<Instant>,
    connected: &AtomicUsize,
) -> Cause {
    stream.get_ref().set_nodelay(true).unwrap();
    let mut connection = core.handle_connected(Slot(0), key, entropy::key().unwrap(), clock::now());
    let (mut input, mut buffer, mut accepted) = (Vec::new(), [0; BUFFER], false);
    let cause = loop {
        match core.poll_transmit(&mut connection, &mut buffer, grains, clock::now()) {
            Transmit::End(cause) => break cause,
            Transmit::Bytes(len) if stream.write_all(&buffer[..len]).await.is_err() => {
                break Cause::CLOSED;
            }
            Transmit::Bytes(_) => continue,
            Transmit::Idle => {}
        }
        let taken = core.handle_input(&mut connection, &mut input, grains, clock::now());
        match taken.event {
            Some(Event::Run { ticket, .. }) => core.finish(ticket, 0, TRUE),
            Some(Event::Verdict(Cause::NONE)) => {
                accepted = true;
                connected.fetch_add(1, Ordering::Relaxed);
            }
            _ => {}
        }
        let consumed = taken.consumed;
        if input.drain(..consumed).count() == 0 {
            let deadline = async {
                let due = clock::to_std(core.deadline(&connection));
                Timer::at(cut.map_or(due, |cut| cut.min(due))).await;
                None
            };
            match async { Some(stream.read(&mut buffer).await) }.or(deadline).await {
                Some(Ok(len @ 1..)) => input.extend_from_slice(&buffer[..len]),
                Some(_) => break Cause::CLOSED,
                None if cut.is_some_and(|cut| cut <= Instant::now()) => break Cause::CLOSED,
                None => {}
            }
        }
    };
    connected.fetch_sub(accepted.into(), Ordering::Relaxed);
    cause
}
