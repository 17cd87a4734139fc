//! Streams beside jobs, on links of every speed, and from devices that keep no rules.

use std::task::{Context, Poll, Waker};

use fastrand::Rng;
use skosh_api::{
    deflate::{Effort, deflate},
    remote::{CONNECTION, FORWARD, OUTPUT, SHELL},
    requests::DOWNLOAD_CAPACITY,
    stream::{Error, MAX_UNSENT, Stream},
};
use skosh_core::{
    job::Status,
    stream::{FIRST_CREDIT, MAX_STREAMS},
    time::{Duration, Instant},
    wire::{Capabilities, MAX_REQUEST},
};
use skosh_data::{map, value::Value};
use skosh_master::{
    control::{Output, Publication, Reply, Request},
    hub::{Action, MAX_OUTPUTS, MAX_SPLICES, Peer, RequestId},
};
use skosh_tests::transfer::noise;

use crate::{
    device::{Device, FILE},
    seeds,
    server::Job,
    world::World,
};

const ID: &str = "till-0";
const LONG: Job = Job { millis: 900_000, ..Job::QUICK };

fn at_once() -> Context<'static> {
    Context::from_waker(Waker::noop())
}

fn failure(stream: &Stream) -> Option<Error> {
    if let Poll::Ready(Err(error)) = stream.poll_room(0, &mut at_once()) {
        Some(error)
    } else {
        None
    }
}

/// `None` while the device has no connection.
fn open(world: &mut World, device: usize, name: &str, body: Value) -> Option<Stream> {
    let wire = world.wires.iter_mut().find(|wire| wire.device == device && wire.takes_streams())?;
    let (stream, unopened) = Stream::new(name, body);
    wire.streams.as_mut()?.open(unopened);
    Some(stream)
}

/// A file on its way, which goes on over a new stream from wherever the last one left it.
struct Transfer {
    file: Vec<u8>,
    is_upward: bool,
    /// The reader takes nothing before this.
    wakes: Instant,
    minion: Option<Stream>,
    master: Option<(RequestId, Stream)>,
    /// It tells this transfer's present stream from all others.
    number: i64,
    sent: usize,
    received: usize,
    streams: usize,
    ended: Option<Instant>,
}

#[derive(Default)]
struct Transfers(Vec<Transfer>, i64);

impl Transfers {
    fn add(&mut self, len: usize, is_upward: bool, wakes: Instant) {
        let (minion, master, number, sent, received, streams, ended) = Default::default();
        let file = noise(len);
        self.0.push(Transfer {
            file,
            is_upward,
            wakes,
            minion,
            master,
            number,
            sent,
            received,
            streams,
            ended,
        });
    }

    fn run(&mut self, world: &mut World, millis: u64) {
        world.run_with(world.now + Duration::from_millis(millis), &mut |world| self.advance(world));
    }

    fn advance(&mut self, world: &mut World) -> bool {
        let (Self(transfers, last), mut is_busy) = (self, false);
        while let Some(action) = world.servers[0].hub.as_mut().and_then(|hub| hub.poll_action()) {
            let Action::ServeStream(asked, stream) = action else { panic!("{action:?}") };
            let owner = transfers.iter_mut().find(|it| Some(it.number) == asked.body.as_int());
            world.servers[0].hub().handle_stream_use(asked.id);
            owner
                .into_iter()
                .zip([stream])
                .for_each(|(it, stream)| it.master = Some((asked.id, stream)));
            is_busy = true;
        }
        for transfer in transfers.iter_mut().filter(|it| it.ended.is_none()) {
            if transfer.minion.is_none() {
                *last += 1;
                (transfer.minion, transfer.number) =
                    (open(world, 0, "file", (*last).into()), *last);
                transfer.minion.iter().for_each(|stream| stream.widen(DOWNLOAD_CAPACITY));
                transfer.streams += usize::from(transfer.minion.is_some());
                is_busy |= transfer.minion.is_some();
            }
            let used = transfer.master.as_ref().map(|(id, _)| *id);
            if transfer.advance(world.now) {
                used.zip(world.servers[0].hub.as_mut())
                    .into_iter()
                    .for_each(|(id, hub)| hub.handle_stream_use(id));
                is_busy = true;
            }
        }
        is_busy
    }
}

impl Transfer {
    fn advance(&mut self, now: Instant) -> bool {
        let (near, far) = (self.minion.as_ref(), self.master.as_ref().map(|(_, stream)| stream));
        let (writer, reader) = if self.is_upward { (near, far) } else { (far, near) };
        let before = (self.sent, self.received);
        while let Some(writer) = writer.filter(|_| self.sent < self.file.len())
            && writer.poll_room(MAX_UNSENT, &mut at_once()) == Poll::Ready(Ok(()))
        {
            let piece = &self.file[self.sent..self.file.len().min(self.sent + 50_000)];
            writer.write(piece);
            self.sent += piece.len();
            (self.sent == self.file.len()).then(|| writer.end());
        }
        while let Some(reader) = reader.filter(|_| now >= self.wakes && self.ended.is_none())
            && let Poll::Ready(Ok(read)) = reader.poll_read(&mut at_once())
        {
            let bytes = read.unwrap_or_default();
            assert!(self.file[self.received..].starts_with(&bytes), "bytes came out of place");
            self.received += bytes.len();
            assert!(!bytes.is_empty() || self.received == self.file.len(), "a cut read as the end");
            self.ended = (self.received == self.file.len()).then_some(now);
        }
        let is_over = self.ended.is_some() || near.and_then(failure).is_some();
        if is_over {
            (self.minion, self.master, self.sent) = (None, None, self.received);
        }
        is_over || before != (self.sent, self.received)
    }
}

fn link(round_trip: u64, rate: u64) -> World {
    let mut world = World::new(0, 1, vec![Device::new(0, 1, FILE)]);
    (world.delay, world.rate) = (round_trip / 2, Some(rate));
    world.boot_all();
    world.run(10);
    world
}

/// How many milliseconds a ping takes meanwhile, to within `step`.
fn ping(world: &mut World, transfers: &mut Transfers, step: u64) -> u64 {
    let (began, jid) = (world.now, world.publish(ID, Job { lifetime_secs: 600, ..Job::PING }));
    while world.servers[0].status(&jid, ID) != Some(Status::RETURNED) {
        transfers.run(world, step);
    }
    world.now.since(began).as_millis()
}

#[test]
fn a_download_fills_a_long_fast_link_and_a_ping_takes_under_two_round_trips() {
    let (mut world, mut transfers) = (link(600, 1_250_000), Transfers::default());
    let (began, len) = (world.now, 24 << 20);
    transfers.add(len, false, began);
    let mut slowest = 0;
    while transfers.0[0].ended.is_none() {
        slowest = slowest.max(ping(&mut world, &mut transfers, 20));
    }
    let share = len as f64 / 1250.0 / transfers.0[0].ended.unwrap().since(began).as_millis() as f64;
    assert!(share > 0.8 && slowest < 1200, "{share} of the link, and a ping in {slowest} ms");
}

#[test]
fn on_a_slow_link_a_ping_waits_for_seconds_and_not_for_the_file() {
    for is_upward in [false, true] {
        let (mut world, mut transfers) = (link(200, 2400), Transfers::default());
        let began = world.now;
        transfers.add(400_000, is_upward, began);
        transfers.run(&mut world, 30_000);
        let pings = [(); 10].map(|()| ping(&mut world, &mut transfers, 100));
        assert!(pings.iter().all(|&millis| millis < 3000), "{pings:?}");
        transfers.run(&mut world, 200_000);
        let secs = transfers.0[0].ended.unwrap().since(began).as_secs();
        assert!(secs < 400_000 / 2400 * 5 / 4, "it took {secs} s");
        assert_eq!(world.servers[0].hub().stats().links.opened, 1);
    }
}

#[test]
fn a_round_trip_that_grows_does_not_starve_a_download() {
    let (mut world, mut transfers) = (link(20, 250_000), Transfers::default());
    transfers.add(8 << 20, false, world.now);
    transfers.run(&mut world, 3000);
    world.delay = 200;
    transfers.run(&mut world, 8000);
    let before = transfers.0[0].received;
    transfers.run(&mut world, 10_000);
    assert!(transfers.0[0].received - before > 2_000_000, "{}", transfers.0[0].received - before);
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    WentOn,
    RanOutOfCredit,
}

#[test]
fn seeded_every_stream_brings_its_bytes_in_order_whatever_cuts_it() {
    seeds::run(&[Effect::WentOn, Effect::RanOutOfCredit], |seed| {
        let mut rng = Rng::with_seed(seed);
        let mut world = World::new(seed, 1, vec![Device::new(0, 1, FILE)]);
        world.devices[0].config.max_frame = rng.choice([1024, 16384]).unwrap();
        world.latency = rng.choice([0, 20, 400]).unwrap();
        world.boot_all();
        // A job is for those whose keys the master has.
        world.run(10);
        let (mut transfers, mut jids, mut effects) = (Transfers::default(), Vec::new(), Vec::new());
        for _ in 0..12 {
            let wire = world.wires.last_mut();
            match (rng.u8(..9), wire) {
                (0..3, _) => {
                    let wakes = world.now + Duration::from_secs(rng.choice([0, 0, 20]).unwrap());
                    let len = rng.choice([1, 300, 9000, FIRST_CREDIT + 1]).unwrap();
                    transfers.add(len, rng.bool(), wakes);
                }
                (3, Some(wire)) => wire.reset(world.now),
                (4, Some(wire)) => wire.dead = true,
                (5, Some(wire)) => wire.up.left = Some(rng.usize(..20_000)),
                (6, Some(wire)) => wire.down.left = Some(rng.usize(..20_000)),
                // More jobs than this could arrive together, and one be refused as busy.
                _ if jids.len() == 4 => {}
                _ => jids.push(
                    world.publish(ID, Job { result_len: 2000, lifetime_secs: 900, ..Job::QUICK }),
                ),
            }
            transfers.run(&mut world, rng.choice([0, 10, 300, 3000]).unwrap());
            let is_held = |it: &Transfer| {
                it.is_upward
                    && it.file.len() > FIRST_CREDIT
                    && it.master.is_some()
                    && it.wakes > world.now
            };
            effects.extend(transfers.0.iter().any(is_held).then_some(Effect::RanOutOfCredit));
        }
        world.wires.iter_mut().for_each(|wire| wire.call_off_cuts());
        transfers.run(&mut world, 200_000);
        assert!(transfers.0.iter().all(|it| it.ended.is_some()), "a transfer never ended");
        for jid in &jids {
            assert_eq!(world.servers[0].status(jid, ID), Some(Status::RETURNED));
        }
        assert!(world.wires.iter().flat_map(|wire| &wire.streams).all(|it| it.is_idle()));
        effects.extend(transfers.0.iter().any(|it| it.streams > 1).then_some(Effect::WentOn));
        effects
    });
}

/// Gives a job whose operator watches it and reads nothing yet.
fn watch(world: &mut World, target: &str, function: &'static str) -> (Peer, Value) {
    let (operator, now) = (world.servers[0].hub().add_operator(), world.now);
    let job = Publication { is_watched: true, ..Job { function, ..LONG }.publication(target) };
    world.servers[0].send(operator, &Request::Publish(job), now);
    let Reply::Published { jid, .. } = world.servers[0].replies(operator, now).remove(0) else {
        panic!()
    };
    world.run(1);
    (operator, map! { "job" => jid })
}

#[test]
fn a_stream_that_nobody_asked_for_is_refused_and_costs_nothing_else() {
    let mut world = World::connected(2);
    let unwatched = map! { "job" => world.publish(ID, LONG) };
    let (operator, watched) = watch(&mut world, ID, "cmd.run");
    let wanted = open(&mut world, 0, OUTPUT, watched.clone()).unwrap();
    let unasked = [
        (0, OUTPUT, unwatched),
        (0, OUTPUT, watched.clone()),
        (0, SHELL, watched.clone()),
        (0, CONNECTION, watched.clone()),
        (0, SHELL, Value::Nil),
        (1, OUTPUT, watched),
    ];
    let unasked = unasked.map(|(device, name, body)| open(&mut world, device, name, body).unwrap());
    world.run(1);
    assert!(
        unasked.iter().all(|it| failure(it) == Some(Error::Closed)) && failure(&wanted).is_none()
    );
    let begun = Reply::Output { minion: ID.into(), output: Output::Begun };
    assert_eq!(world.servers[0].replies(operator, world.now), [begun]);
    assert_eq!(world.servers[0].hub().stats().links.ended, 0);
}

#[test]
fn a_flood_of_opens_or_of_data_ends_only_that_connection() {
    let opens = Vec::from_iter((0..=MAX_STREAMS as u8).map(|id| vec![0, id]));
    let data =
        [vec![b"\0\0\x92\xa1x\0".to_vec()], vec![[&[1, 0][..], &[0; 16_000]].concat(); 5]].concat();
    for frames in [opens, data] {
        let mut world = World::connected(2);
        frames.iter().for_each(|frame| world.wires[0].inject(frame, world.now));
        // The device's own streams would be put out by the master's answers.
        world.wires[0].stalled = true;
        world.step();
        world.step();
        assert_eq!(world.servers[0].hub().stats().links.ended, 1);
        assert!(world.servers[0].keys(world.now)[1].connected);
    }
}

#[test]
fn a_body_that_inflates_past_its_limit_ends_only_that_connection() {
    for (len, is_within) in [(MAX_REQUEST, true), (MAX_REQUEST + 1, false)] {
        let mut device = Device::new(0, 1, FILE);
        device.config.capabilities = Capabilities::DEFLATE;
        let mut world = World::new(0, 1, vec![device, Device::new(1, 1, FILE)]);
        world.boot_all();
        let body = Value::Bytes(vec![0; len - 5]).encode();
        world.devices[0].memory.requests.push((1, deflate(&body, Effort::Quick).unwrap()));
        world.run(0);
        assert_eq!(world.servers[0].hub().poll_action().is_some(), is_within);
        assert_eq!(world.servers[0].hub().stats().links.ended == 0, is_within);
        assert!(world.is_connected(1, 0));
    }
}

#[test]
fn the_outputs_and_the_sessions_streams_of_all_operators_are_bounded() {
    // One device can have only so many jobs, and so many streams.
    for (limit, name, function, devices) in
        [(MAX_OUTPUTS, OUTPUT, "cmd.run", 65), (MAX_SPLICES, CONNECTION, FORWARD, 9)]
    {
        let mut all = Vec::from_iter((0..devices).map(|index| Device::new(index, 1, FILE)));
        all.iter_mut().for_each(|device| device.config.max_jobs = 16);
        let (mut world, mut streams) = (World::new(0, 1, all), Vec::new());
        world.boot_all();
        for _ in 0..16 {
            let (_, body) = watch(&mut world, "*", function);
            streams.extend(
                (0..devices).flat_map(|device| open(&mut world, device, name, body.clone())),
            );
        }
        world.run(1);
        assert_eq!(streams.len(), 16 * devices);
        assert_eq!(streams.iter().filter(|it| failure(it).is_none()).count(), limit);
    }
}
