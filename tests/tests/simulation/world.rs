//! Masters and minions on one virtual clock, and the connections between them.

use std::{
    collections::{BTreeSet, VecDeque},
    net::{IpAddr, Ipv4Addr},
};

use fastrand::Rng;
use skosh_api::stream::Mux;
use skosh_core::{
    cause::Cause,
    key::{SecretKey, sha256},
    minion::{Connection, DIAL_TIMEOUT, Event, Slot, State},
    stream::Side,
    time::{Duration, Instant},
    wire::{Body, Capabilities, MAX_FRAME, Transmit},
};
use skosh_data::value::Value;
use skosh_master::{
    control::{Reply, Request},
    hub::{MAX_UNREAD, Peer},
};

use crate::{
    device::{Device, NOR, View},
    server::{Job, Server},
};

/// Far more than the longest body takes, so that only an endless exchange reaches it.
const MOST_STEPS_AT_ONCE: usize = 50_000;
const PACKET: usize = 536;

pub struct World {
    pub now: Instant,
    pub rng: Rng,
    pub servers: Vec<Server>,
    pub devices: Vec<Device>,
    pub wires: Vec<Wire>,
    /// The pairs of device and server between which nothing passes for now.
    pub partitions: BTreeSet<(usize, usize)>,
    /// The longest that bytes take to cross, in milliseconds.
    pub latency: u64,
    /// What is always added to that.
    pub delay: u64,
    /// How many bytes a second each direction of a new connection carries.
    pub rate: Option<u64>,
    /// How many bytes each direction of a new connection carries before it is cut.
    pub cut_after: Option<usize>,
    /// How many long bodies to minions went on from where a lost connection left them.
    pub resumed: u64,
    /// Where each device connects from.
    pub address_of: fn(usize) -> IpAddr,
    /// A fault put in on purpose: the minions' drivers never wake for a connection's deadline.
    pub deaf_to_deadlines: bool,
    /// Dials that nothing will answer: when each times out, the device and the slot.
    pub hung_dials: Vec<(Instant, usize, Slot)>,
    ephemerals: u64,
    frames: Box<[[u8; MAX_FRAME]; 2]>,
}

/// One TCP connection. It lasts until both ends have let go of it.
pub struct Wire {
    pub device: usize,
    pub server: usize,
    minion: Option<Connection>,
    pub peer: Option<Peer>,
    pub up: Pipe,
    pub down: Pipe,
    input: Vec<u8>,
    /// The minion's streams, for as long as it has the connection.
    pub streams: Option<Mux>,
    has_had_chunks: bool,
    /// It swallows all bytes, and any close, for good.
    pub dead: bool,
    /// The minion has stopped reading, so the master's writes block.
    pub stalled: bool,
}

pub struct Pipe {
    /// Bytes in flight, each with its time of arrival. No bytes at all are the close.
    pub in_flight: VecDeque<(Instant, Vec<u8>)>,
    rate: Option<u64>,
    /// The part of a millisecond that the last packets have taken, times the rate.
    remainder: u64,
    /// How many more bytes it carries before it is cut.
    pub left: Option<usize>,
}

impl Pipe {
    fn push(&mut self, earliest: Instant, bytes: &[u8]) {
        let passing = &bytes[..bytes.len().min(self.left.unwrap_or(usize::MAX))];
        self.left = self.left.map(|left| left - passing.len());
        let packets = passing.chunks(self.rate.map_or(usize::MAX, |_| PACKET));
        let close = (bytes.is_empty() || passing.len() < bytes.len()).then_some(&[][..]);
        for packet in packets.chain(close) {
            let free = self.in_flight.back().map_or(earliest, |&(last, _)| last.max(earliest));
            let (owed, rate) =
                (self.remainder + packet.len() as u64 * 1000, self.rate.unwrap_or(u64::MAX));
            let millis = owed / rate;
            self.remainder = self.rate.map_or(0, |rate| owed % rate);
            self.in_flight.push_back((free + Duration::from_millis(millis), packet.to_vec()));
        }
    }

    fn pop(&mut self, now: Instant) -> Option<Vec<u8>> {
        self.in_flight.pop_front_if(|(arrival, _)| *arrival <= now).map(|(_, bytes)| bytes)
    }
}

impl Wire {
    /// Sends the master a frame that the minion's own streams know nothing of.
    pub fn inject(&mut self, frame: &[u8], now: Instant) {
        let [scratch, out] = &mut [[0; MAX_FRAME]; 2];
        let write = &mut |to: &mut [u8]| std::io::Read::read(&mut &*frame, to).ok();
        let len = self.minion.as_mut().unwrap().send_stream(scratch, write, out, now).unwrap();
        self.up.push(now, &out[..len]);
    }

    pub fn takes_streams(&self) -> bool {
        self.minion.as_ref().is_some_and(|it| it.master_has(Capabilities::STREAMS))
    }

    pub fn has_minion(&self) -> bool {
        self.minion.is_some()
    }

    /// A cut that has happened stays.
    pub fn call_off_cuts(&mut self) {
        for pipe in [&mut self.up, &mut self.down] {
            pipe.left.take_if(|_| pipe.in_flight.iter().all(|(_, bytes)| !bytes.is_empty()));
        }
    }

    /// Both ends see it close at once, and what was in flight is lost.
    pub fn reset(&mut self, now: Instant) {
        for pipe in [&mut self.up, &mut self.down] {
            pipe.in_flight = [(now, vec![])].into();
        }
    }
}

impl World {
    /// The devices are off.
    pub fn new(seed: u64, servers: usize, devices: Vec<Device>) -> Self {
        Self {
            now: Instant::START,
            rng: Rng::with_seed(seed),
            servers: (0..servers).map(Server::new).collect(),
            devices,
            wires: vec![],
            partitions: BTreeSet::new(),
            latency: 0,
            delay: 0,
            rate: None,
            cut_after: None,
            resumed: 0,
            address_of: |device| Ipv4Addr::from_bits(0x7f00_0001 + device as u32).into(),
            deaf_to_deadlines: false,
            hung_dials: vec![],
            ephemerals: 0,
            frames: Box::new([[0; MAX_FRAME]; 2]),
        }
    }

    /// One master, and `devices` minions that are connected to it.
    pub fn connected(devices: usize) -> Self {
        let mut world =
            Self::new(0, 1, (0..devices).map(|index| Device::new(index, 1, NOR)).collect());
        world.boot_all();
        world
    }

    pub fn boot(&mut self, device: usize) {
        self.devices[device].boot(self.rng.u32(..), self.now);
    }

    pub fn boot_all(&mut self) {
        (0..self.devices.len()).for_each(|device| self.boot(device));
        self.run(0);
    }

    /// With `cleanly` the system closes its connections, as when only the process dies.
    pub fn power_off(&mut self, device: usize, cleanly: bool) {
        self.devices[device].power_off();
        self.hung_dials.retain(|&(_, dialler, _)| dialler != device);
        for wire in
            self.wires.iter_mut().filter(|wire| wire.device == device && wire.minion.is_some())
        {
            (wire.minion, wire.streams) = (None, None);
            wire.dead |= !cleanly;
            wire.up.push(self.now, &[]);
        }
    }

    pub fn kill_server(&mut self, server: usize, cleanly: bool) {
        self.servers[server].kill();
        for wire in
            self.wires.iter_mut().filter(|wire| wire.server == server && wire.peer.is_some())
        {
            wire.peer = None;
            wire.dead |= !cleanly;
            wire.down.push(self.now, &[]);
        }
    }

    pub fn report(&self, device: usize, server: usize) -> skosh_core::minion::Report {
        self.devices[device].core.as_ref().unwrap().report(Slot(server)).unwrap()
    }

    pub fn is_connected(&self, device: usize, server: usize) -> bool {
        self.report(device, server).state == State::Connected
    }

    /// Gives a job to the first master, and returns its id.
    pub fn publish(&mut self, target: &str, job: Job) -> String {
        match self.ask(&Request::Publish(job.publication(target))) {
            Reply::Published { jid, .. } => jid,
            other => panic!("{other:?}"),
        }
    }

    pub fn ask(&mut self, request: &Request) -> Reply {
        self.servers[0].ask(request, self.now)
    }

    pub fn run(&mut self, secs: u64) {
        self.run_until(self.now + Duration::from_secs(secs));
    }

    pub fn run_until(&mut self, end: Instant) {
        self.run_with(end, &mut |_| false);
    }

    /// `programs` has a turn before each step, and returns whether it did anything.
    pub fn run_with(&mut self, end: Instant, programs: &mut dyn FnMut(&mut Self) -> bool) {
        loop {
            assert!(
                (0..MOST_STEPS_AT_ONCE).any(|_| !(programs(self) | self.step())),
                "the two ends never come to rest"
            );
            match self.next_event() {
                Some(next) if next <= end => {
                    assert!(next > self.now, "a deadline that has passed would spin a driver");
                    self.now = next;
                }
                _ => return self.now = end,
            }
        }
    }

    pub fn next_event(&self) -> Option<Instant> {
        let servers = self.servers.iter().filter_map(|server| server.hub.as_ref()?.deadline());
        let wires = self.wires.iter().flat_map(|wire| {
            let device = &self.devices[wire.device];
            let connection = wire.minion.as_ref().filter(|_| !self.deaf_to_deadlines);
            let deadline = connection.map(|connection| {
                device.global(device.core.as_ref().unwrap().deadline(connection))
            });
            let arrivals = [&wire.up, &wire.down].map(|pipe| {
                pipe.in_flight.front().filter(|_| self.carries(wire)).map(|&(arrival, _)| arrival)
            });
            arrivals.into_iter().chain([deadline]).flatten()
        });
        let dials = self.hung_dials.iter().map(|&(due, ..)| due);
        servers
            .chain(wires)
            .chain(dials)
            .chain(self.devices.iter().filter_map(Device::deadline))
            .min()
    }

    fn carries(&self, wire: &Wire) -> bool {
        !wire.dead && !self.partitions.contains(&(wire.device, wire.server))
    }

    /// Gives everything one turn, with the masters' flushes first, so that a kill between two steps
    /// finds input that is not committed. Returns whether anything happened.
    pub fn step(&mut self) -> bool {
        let mut busy = false;
        for server in &mut self.servers {
            let now = server.now(self.now);
            server.hub.iter_mut().for_each(|hub| drop(hub.flush(now)));
        }
        for device in 0..self.devices.len() {
            busy |= self.dial(device) | self.devices[device].finish_one(self.now);
            self.notice_power_cut(device);
        }
        for at in 0..self.wires.len() {
            busy |= self.serve_master_end(at) | self.serve_minion_end(at);
        }
        self.wires.retain(|wire| wire.minion.is_some() || wire.peer.is_some());
        busy
    }

    /// The flash model cuts the power in the middle of a write. Nothing may happen after that.
    fn notice_power_cut(&mut self, device: usize) -> bool {
        let is_cut = self.devices[device].core.is_some() && self.devices[device].flash().is_off();
        if is_cut {
            self.power_off(device, false);
        }
        is_cut
    }

    /// No key comes twice in a run, but every run has the same ones, so that the long run can
    /// remember the results of X25519.
    fn ephemeral(&mut self) -> SecretKey {
        self.ephemerals += 1;
        SecretKey::from_bytes(sha256(&[&self.ephemerals.to_le_bytes()]))
    }

    fn dial(&mut self, index: usize) -> bool {
        let local = self.devices[index].local(self.now);
        let Some(core) = &mut self.devices[index].core else { return false };
        if let Some(at) = self
            .hung_dials
            .iter()
            .position(|&(due, dialler, _)| dialler == index && due <= self.now)
        {
            core.handle_ended(self.hung_dials.remove(at).2, Cause::TIMED_OUT, local);
            return true;
        }
        let Some(slot @ Slot(server)) = core.poll_dial(local) else { return false };
        let now = self.servers[server].now(self.now);
        if self.servers[server].hub.is_none() {
            core.handle_ended(slot, Cause::REFUSED, local);
        } else if self.partitions.contains(&(index, server))
            || !self.servers[server].hub().make_room_for_minion(now)
        {
            self.hung_dials.push((self.now + DIAL_TIMEOUT, index, slot));
        } else {
            let (ours, theirs) = (self.ephemeral(), self.ephemeral());
            let pipe = || Pipe {
                in_flight: VecDeque::new(),
                rate: self.rate,
                remainder: 0,
                left: self.cut_after,
            };
            let Device { core, key, .. } = &mut self.devices[index];
            self.wires.push(Wire {
                device: index,
                server,
                minion: Some(core.as_mut().unwrap().handle_connected(slot, key, ours, local)),
                peer: Some(self.servers[server].hub().add_minion(
                    (self.address_of)(index),
                    theirs,
                    now,
                )),
                up: pipe(),
                down: pipe(),
                input: vec![],
                streams: Some(Mux::new(Side::Opens)),
                has_had_chunks: false,
                dead: false,
                stalled: false,
            });
        }
        true
    }

    fn arrival(&mut self) -> Instant {
        self.now + Duration::from_millis(self.delay + self.rng.u64(..=self.latency))
    }

    fn serve_master_end(&mut self, at: usize) -> bool {
        let (arrival, carries) = (self.arrival(), self.carries(&self.wires[at]));
        let wire = &mut self.wires[at];
        let Some(peer) = wire.peer else {
            wire.up.in_flight.clear();
            return false;
        };
        let now = self.servers[wire.server].now(self.now);
        let hub = self.servers[wire.server].hub();
        let output = hub.output(peer).to_vec();
        assert!(output.len() <= MAX_UNREAD + MAX_FRAME, "the master holds too much for one minion");
        let mut busy = !output.is_empty() && !wire.stalled;
        if busy {
            // In two pieces, as TCP may deliver it.
            let (first, second) = output.split_at(self.rng.usize(1..=output.len()));
            [first, second]
                .into_iter()
                .filter(|piece| !piece.is_empty())
                .for_each(|piece| wire.down.push(arrival, piece));
            hub.handle_written(peer, output.len());
        }
        let mut closed = hub.has_ended(peer);
        while let Some(mut bytes) = (carries && !closed).then(|| wire.up.pop(self.now)).flatten() {
            closed = bytes.is_empty();
            hub.handle_input(peer, &mut bytes, now);
            busy = true;
        }
        if closed {
            hub.handle_closed(peer, now);
            wire.peer = None;
            wire.down.push(arrival, &[]);
        }
        busy || closed
    }

    fn serve_minion_end(&mut self, at: usize) -> bool {
        let (arrival, carries) = (self.arrival(), self.carries(&self.wires[at]));
        let wire = &mut self.wires[at];
        let (index, device) = (wire.device, &mut self.devices[wire.device]);
        let local = device.local(self.now);
        let (Some(connection), Some(core)) = (&mut wire.minion, &mut device.core) else {
            wire.down.in_flight.clear();
            return false;
        };
        if self.deaf_to_deadlines && !carries {
            return false;
        }
        let [frame, scratch] = &mut *self.frames;
        let resumes = device.config.capabilities.contains(Capabilities::RESUME);
        let gathered = &device.memory.gathered[wire.server];
        let host =
            View { memory: &device.memory, unfinished: if resumes { gathered } else { &[] } };
        let ended = match core.poll_transmit(connection, frame, &host, local) {
            Transmit::Bytes(len) => {
                wire.up.push(arrival, &frame[..len]);
                return true;
            }
            Transmit::End(cause) => cause,
            Transmit::Idle => {
                let streams = wire.streams.as_mut().unwrap();
                let write = &mut |out: &mut [u8]| streams.poll_transmit(out, true, local);
                if let Some(len) = connection.send_stream(scratch, write, frame, local) {
                    wire.up.push(arrival, &frame[..len]);
                    return true;
                }
                let input = core.handle_input(connection, &mut wire.input, &host, local);
                let powered = !core.ledger().storage().is_off();
                let gathered = &mut device.memory.gathered[wire.server];
                let mut whole = |body| match body {
                    Body::Inline(bytes) => bytes.to_vec(),
                    Body::Chunked(_) => std::mem::take(gathered),
                };
                match input.event {
                    Some(Event::Chunk(chunk)) => {
                        self.resumed += u64::from(!wire.has_had_chunks && chunk.offset > 0);
                        wire.has_had_chunks = true;
                        gathered.splice(chunk.offset.., chunk.bytes.iter().copied());
                    }
                    Some(Event::Run { ticket, jid, function, call }) if powered => {
                        let call = whole(call);
                        device.begin(ticket, jid, function, &call, self.now)
                    }
                    Some(Event::Stream(frame)) => {
                        streams.handle_frame(frame, local).expect("the master keeps the rules");
                    }
                    Some(Event::Reply { id, ok, body }) => {
                        let reply = Value::decode(&whole(body)).unwrap();
                        device.memory.requests.retain(|(asked, _)| *asked != id);
                        device.memory.replies.push((id, ok, reply));
                    }
                    _ => {}
                }
                if !connection.is_gathering(local) {
                    device.memory.gathered[wire.server].clear();
                }
                let consumed = input.consumed;
                if wire.input.drain(..consumed).count() > 0 {
                    self.notice_power_cut(index);
                    return true;
                }
                match carries.then(|| wire.down.pop(self.now)).flatten() {
                    None => return false,
                    Some(bytes) if bytes.is_empty() => Cause::CLOSED,
                    Some(bytes) => {
                        wire.input.extend(bytes);
                        return true;
                    }
                }
            }
        };
        device.core.as_mut().unwrap().handle_ended(Slot(wire.server), ended, local);
        (wire.minion, wire.streams) = (None, None);
        wire.up.push(arrival, &[]);
        true
    }
}
