use std::collections::VecDeque;

use proptest::prelude::*;

use super::{
    frame::{Frame, Side, kind},
    *,
};
use crate::time::Instant;

const BAUD: u32 = 115_200;
const BYTES_A_MILLISECOND: usize = 11;
const MASTERS: u8 = 2;

/// One direction of a UART.
#[derive(Default)]
struct Line {
    queue: VecDeque<u8>,
    /// One byte in so many is dropped, and one corrupted.
    one_in: Option<u64>,
    random: u64,
}

impl Line {
    fn roll(&mut self, sides: u64) -> u64 {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.random >> 33) % sides
    }

    fn carry(&mut self) -> Vec<u8> {
        let sent: Vec<u8> = self.queue.drain(..self.queue.len().min(BYTES_A_MILLISECOND)).collect();
        let spoil = |byte: u8| match self.one_in.map(|one_in| self.roll(one_in)) {
            Some(0) => None,
            Some(1) => Some(byte ^ (1 + self.roll(255) as u8)),
            _ => Some(byte),
        };
        sent.into_iter().filter_map(spoil).collect()
    }
}

/// What one end's driver sends and has received on the present connection.
#[derive(Default)]
struct Traffic {
    to_send: VecDeque<u8>,
    got: Vec<u8>,
    stalled: bool,
}

impl Traffic {
    fn pump(&mut self, stream: &mut Stream) {
        let taken = stream.write(self.to_send.as_slices().0);
        self.to_send.drain(..taken);
        if !self.stalled {
            // In small bites, as a reader of length-prefixed frames takes them.
            let len = stream.received().len().min(40);
            self.got.extend(&stream.received()[..len]);
            stream.consume(len);
        }
    }
}

struct Pair {
    now: u64,
    device: Device,
    relay: Relay,
    up: Line,
    down: Line,
    at_device: Traffic,
    at_relay: Traffic,
    /// Until then the device does nothing, and its UART loses all that comes.
    busy_until: u64,
    /// What the relay's driver makes of an open. `None` is an attempt that hangs.
    dial: Option<Result<(), Cause>>,
    dialled: Vec<u8>,
    device_events: Vec<DeviceEvent>,
    relay_ends: Vec<Ended>,
    console: Vec<String>,
}

fn noise(seed: u64, len: usize) -> VecDeque<u8> {
    let mut line = Line { random: seed, ..Line::default() };
    (0..len).map(|_| line.roll(256) as u8).collect()
}

impl Pair {
    fn new(seed: u64, one_in: Option<u64>) -> Self {
        Self {
            now: 0,
            device: Device::new(0, BAUD),
            relay: Relay::new(MASTERS, BAUD),
            up: Line { one_in, random: seed, ..Line::default() },
            down: Line { one_in, random: !seed, ..Line::default() },
            at_device: Traffic::default(),
            at_relay: Traffic::default(),
            busy_until: 0,
            dial: Some(Ok(())),
            dialled: Vec::new(),
            device_events: Vec::new(),
            relay_ends: Vec::new(),
            console: Vec::new(),
        }
    }

    fn connected(seed: u64, one_in: Option<u64>) -> Self {
        let mut pair = Self::new(seed, one_in);
        assert_eq!(pair.open(0), DeviceEvent::Opened);
        pair
    }

    fn step(&mut self) {
        self.now += 1;
        let (now, mut buf) = (Instant::from_millis(self.now), [0; MAX_FRAME]);
        for byte in self.up.carry() {
            match self.relay.handle_byte(byte) {
                Some(RelayEvent::Open { master }) => {
                    self.dialled.push(master);
                    self.at_relay.got.clear();
                    match self.dial {
                        Some(Ok(())) => self.relay.opened(),
                        Some(Err(cause)) => self.relay.stream().close(cause),
                        None => {}
                    }
                }
                Some(RelayEvent::Ended(why)) => self.relay_ends.push(why),
                Some(RelayEvent::Console(line)) => self.console.push(line.into()),
                event => assert_eq!(event, None),
            }
        }
        if self.relay.poll_timeout().is_some_and(|due| due <= now)
            && let Some(RelayEvent::Ended(why)) = self.relay.handle_timeout(now)
        {
            self.relay_ends.push(why);
        }
        self.at_relay.pump(self.relay.stream());
        while let Some(bytes) = self.relay.poll_transmit(now, &mut buf) {
            self.down.queue.extend(bytes);
        }

        let arrived = self.down.carry();
        if self.now < self.busy_until {
            return;
        }
        self.device_events
            .extend(arrived.into_iter().filter_map(|byte| self.device.handle_byte(byte)));
        if self.device.poll_timeout().is_some_and(|due| due <= now) {
            self.device_events.extend(self.device.handle_timeout(now));
        }
        self.at_device.pump(self.device.stream());
        while let Some(bytes) = self.device.poll_transmit(now, &mut buf) {
            self.up.queue.extend(bytes);
        }
    }

    fn run(&mut self, millis: u64) {
        (0..millis).for_each(|_| self.step());
    }

    /// Says how many milliseconds that took.
    fn until(&mut self, done: impl Fn(&Self) -> bool) -> u64 {
        let start = self.now;
        while !done(self) {
            assert!(self.now - start < 600_000, "stuck: {:?}", self.device_events);
            self.step();
        }
        self.now - start
    }

    fn outcome(&mut self) -> DeviceEvent {
        let is_outcome = |event: &DeviceEvent| !matches!(event, DeviceEvent::Ready { .. });
        self.until(|pair| pair.device_events.iter().any(is_outcome));
        self.device_events.drain(..).rfind(is_outcome).unwrap()
    }

    fn open(&mut self, master: u8) -> DeviceEvent {
        self.device.open(master);
        self.device_events.clear();
        self.at_device.got.clear();
        self.outcome()
    }

    fn offer(&mut self, seed: u64, len: usize) {
        (self.at_device.to_send, self.at_relay.to_send) = (noise(seed, len), noise(!seed, len));
    }

    /// Waits for all that was offered, and checks it. Says how many milliseconds that took.
    fn deliver(&mut self, seed: u64, len: usize) -> u64 {
        let took = self.until(|pair| pair.at_device.got.len().min(pair.at_relay.got.len()) >= len);
        assert!(noise(seed, len) == self.at_relay.got && noise(!seed, len) == self.at_device.got);
        took
    }
}

#[test]
fn a_noisy_line_delivers_every_byte_once_and_in_order() {
    // The floors are in bytes a second each way, on virtual time.
    for (one_in, floor) in [(None, 4000), (Some(1000), 1500), (Some(200), 150)] {
        for seed in 0..10 {
            let mut pair = Pair::connected(seed, one_in);
            pair.offer(seed, 20_000);
            let rate = 20_000_000 / pair.deliver(seed, 20_000);
            assert!(rate >= floor, "{one_in:?} {seed}: {rate}");
            assert!(pair.device_events.is_empty() && pair.relay_ends.is_empty());
        }
    }
}

#[test]
fn a_device_that_is_deaf_for_a_minute_loses_nothing() {
    let mut pair = Pair::connected(1, Some(1000));
    pair.offer(1, 2000);
    pair.run(100);
    pair.busy_until = pair.now + 60_000;
    pair.deliver(1, 2000);
}

#[test]
fn a_reader_that_stalls_holds_the_sender_for_as_long_as_it_likes() {
    let mut pair = Pair::connected(1, Some(1000));
    pair.offer(1, 2000);
    pair.at_relay.stalled = true;
    pair.run(200_000);
    assert_eq!(pair.at_device.to_send.len(), 2000 - MAX_PAYLOAD);
    pair.at_relay.stalled = false;
    pair.deliver(1, 2000);
}

#[test]
fn an_idle_link_is_silent() {
    let mut pair = Pair::connected(1, None);
    pair.offer(1, 100);
    pair.deliver(1, 100);
    pair.run(100);
    assert_eq!((pair.device.poll_timeout(), pair.relay.poll_timeout()), (None, None));
    assert!(pair.up.queue.is_empty() && pair.down.queue.is_empty());
}

#[test]
fn the_device_picks_a_master_by_number_and_learns_why_it_failed() {
    let mut pair = Pair::new(1, Some(200));
    pair.until(|pair| pair.device_events == [DeviceEvent::Ready { masters: MASTERS }]);
    assert_eq!(pair.device.masters(), Some(MASTERS));
    pair.dial = Some(Err(Cause(200)));
    assert_eq!(pair.open(1), DeviceEvent::Ended(Ended::Closed(Cause(200))));
    assert_eq!(pair.open(MASTERS), DeviceEvent::Ended(Ended::Closed(Cause::NAME_NOT_FOUND)));

    pair.dial = None;
    pair.device.open(0);
    pair.run(60_000);
    pair.relay.opened();
    assert_eq!(pair.outcome(), DeviceEvent::Opened);
    assert_eq!(pair.dialled, [1, 0]);
}

#[test]
fn a_close_comes_after_the_data_written_before_it() {
    for seed in 0..300 {
        let mut pair = Pair::new(seed, Some(50));
        pair.dial = None;
        pair.device.open(0);
        pair.until(|pair| !pair.dialled.is_empty());
        pair.relay.opened();
        assert_eq!(pair.relay.stream().write(b"rejected"), 8);
        pair.relay.stream().close(Cause::CLOSED);
        let closed = DeviceEvent::Ended(Ended::Closed(Cause::CLOSED));
        pair.until(|pair| pair.device_events.contains(&closed));
        assert_eq!(pair.at_device.got, b"rejected");
    }
}

#[test]
fn both_ends_may_close_at_once_with_data_unread() {
    let mut pair = Pair::connected(1, None);
    (pair.at_device.stalled, pair.at_relay.stalled) = (true, true);
    pair.offer(1, 64);
    pair.run(10);
    pair.device.stream().close(Cause::STOPPED);
    pair.relay.stream().close(Cause::CLOSED);
    pair.run(500);
    assert!(pair.device.stream().is_flushed() && pair.relay.stream().is_flushed());
}

#[test]
fn either_end_may_reboot_at_any_moment_and_streams_never_mix() {
    for seed in 0..20 {
        let mut pair = Pair::new(seed, Some(1000));
        for round in 1..300 {
            // Each connection's bytes are all its round's number.
            pair.device.open(0);
            pair.at_device =
                Traffic { to_send: vec![round as u8; 500].into(), ..Traffic::default() };
            pair.at_relay.to_send.clear();
            let dialled = pair.dialled.len();
            for _ in 0..pair.up.roll(60) {
                pair.step();
                if pair.dialled.len() > dialled && pair.at_relay.to_send.is_empty() {
                    pair.at_relay.to_send = vec![round as u8; 500].into();
                }
                assert!(pair.at_device.got.iter().all(|&byte| byte == round as u8));
                assert!(pair.at_relay.got.windows(2).all(|two| two[0] == two[1]));
            }
            match pair.up.roll(3) {
                0 => pair.device = Device::new(round, BAUD),
                1 => pair.relay = Relay::new(MASTERS, BAUD),
                _ => {}
            }
        }
        (pair.at_device, pair.at_relay) = Default::default();
        assert!((0..2).any(|_| pair.open(0) == DeviceEvent::Opened));
        pair.offer(seed, 1000);
        pair.deliver(seed, 1000);
    }
}

#[test]
fn each_end_learns_of_the_others_reboot() {
    let mut pair = Pair::connected(1, None);
    pair.device = Device::new(1, BAUD);
    pair.until(|pair| pair.relay_ends == [Ended::Restarted]);
    assert_eq!(pair.open(0), DeviceEvent::Opened);

    pair.relay = Relay::new(1, BAUD);
    // Its greeting is lost.
    pair.relay.poll_transmit(Instant::START, &mut [0; MAX_FRAME]).unwrap();
    pair.offer(1, 1);
    assert_eq!(pair.outcome(), DeviceEvent::Ended(Ended::Restarted));
    pair.until(|pair| pair.device.masters() == Some(1));
}

#[test]
fn a_silent_peer_is_given_up_after_so_many_tries() {
    let mut buf = [0; MAX_FRAME];
    let mut give_up = |device: &mut Device| {
        let (mut sent, mut now) = (0, Instant::START);
        while let Some(due) = device.poll_timeout() {
            now = now.max(due);
            if let Some(event) = device.handle_timeout(now) {
                assert_eq!(event, DeviceEvent::Ended(Ended::Silent));
                return (sent, now.as_millis() / 1000);
            }
            // An adapter that echoes is not an answer.
            let bytes = device.poll_transmit(now, &mut buf).unwrap();
            assert!(bytes.iter().all(|&byte| device.handle_byte(byte).is_none()));
            sent += 1;
        }
        panic!("it went quiet without a word");
    };
    let mut device = Device::new(0, BAUD);
    device.open(0);
    assert_eq!(give_up(&mut device), (MAX_OPEN_TRIES, 10));
    let mut pair = Pair::connected(1, None);
    pair.device.stream().write(b"x");
    assert_eq!(give_up(&mut pair.device), (MAX_TRIES, 64));

    pair.busy_until = u64::MAX;
    pair.offer(1, 1);
    pair.until(|pair| pair.relay_ends == [Ended::Silent]);
}

#[test]
fn another_version_is_named_at_both_ends() {
    let mut buf = [0; MAX_FRAME];
    let mut relay = Relay::new(1, BAUD);
    let reset =
        Frame::control(kind::RESET, 0, &[2, 0, 0, 0, 0, 9]).encode(Side::Device, &mut buf).unwrap();
    assert!(reset.iter().any(|&byte| relay.handle_byte(byte) == Some(RelayEvent::OtherVersion(2))));

    let mut device = Device::new(0, BAUD);
    device.open(0);
    let ready =
        Frame::control(kind::READY, 0, &[2, 0, 0, 0, 0, 1]).encode(Side::Relay, &mut buf).unwrap();
    let event = ready.iter().find_map(|&byte| device.handle_byte(byte));
    assert_eq!(event, Some(DeviceEvent::Ended(Ended::Version(2))));
}

#[test]
fn console_text_reaches_the_relay_and_disturbs_nothing() {
    let mut pair = Pair::connected(1, None);
    pair.offer(1, 5000);
    let long = "é".repeat(100);
    for line in ["unprovisioned", "état: prêt", &long] {
        pair.run(37);
        pair.up.queue.extend(format!("{line}\r\n").bytes());
    }
    pair.run(37);
    // A frame cut short by a reset, then the noise of a line coming up.
    pair.up.queue.extend(b"\0\xFE\x05cut\0\xFF\x80booted\n");
    pair.deliver(1, 5000);
    assert_eq!(pair.console, ["unprovisioned", "état: prêt", &long[..126], &long[126..], "booted"]);
}

#[test]
fn every_kind_of_frame_keeps_its_bytes() {
    let mut pair = Pair::new(0, None);
    pair.device = Device::new(0x0403_0201, BAUD);
    let mut said = Vec::new();
    let mut exchange = |pair: &mut Pair, millis| {
        let (now, mut buf) = (Instant::from_millis(millis), [0; MAX_FRAME]);
        for _ in 0..3 {
            while let Some(bytes) = pair.relay.poll_transmit(now, &mut buf) {
                bytes.iter().for_each(|&byte| _ = pair.device.handle_byte(byte));
                said.push(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
            }
            while let Some(bytes) = pair.device.poll_transmit(now, &mut buf) {
                bytes.iter().for_each(|&byte| _ = pair.relay.handle_byte(byte));
                said.push(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
            }
        }
    };
    pair.device.open(1);
    exchange(&mut pair, 0);
    exchange(&mut pair, 100);
    pair.relay.opened();
    exchange(&mut pair, 100);
    pair.device.stream().write(b"hi\0");
    pair.device.stream().close(Cause::STOPPED);
    exchange(&mut pair, 100);
    pair.relay.stream().consume(3);
    exchange(&mut pair, 100);
    assert_eq!(
        said,
        [
            "00fe0283010105c9c6a8de00",             // restarted
            "00fe020101010a01010203048c0d6a5b00",   // reset
            "00fe028201010b010102030402a5996bd500", // ready
            "00fe0304010106012e0619fc00",           // open
            "00fe0304010106012e0619fc00",           // open again
            "00fe038501010522f301fa00",             // wait
            "00fe0386010105cc5cb4e800",             // opened
            "00fe030701010368690523786c6100",       // data
            "00fe03870106013f0b0f2700",             // its acknowledgement
            "00fe03080101060f28c651de00",           // close
            "00fe03890101059a4cd7b000",             // closed
        ]
    );
}

#[test]
fn each_end_takes_a_few_hundred_bytes_of_ram() {
    assert!(size_of::<Device>() <= 288 && size_of::<Relay>() <= 432);
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn junk_on_the_line_changes_nothing(seed: u64, junk: Vec<u8>, at in 0..20u64) {
        let mut pair = Pair::connected(seed, None);
        pair.offer(seed, 200);
        pair.run(at);
        for line in [&mut pair.up, &mut pair.down] {
            junk.iter().for_each(|&byte| line.queue.push_front(byte));
        }
        pair.deliver(seed, 200);
    }

    #[test]
    fn sound_frames_that_make_no_sense_cost_at_most_the_connection(
        frames in prop::collection::vec((0..11u8, 0..3u8, 0..2u8, prop::collection::vec(1..2u8, 0..8)), 0..12),
    ) {
        let (mut pair, mut buf) = (Pair::connected(0, None), [0; MAX_FRAME]);
        for (kind, connection, number, payload) in &frames {
            let frame = Frame { kind: *kind, connection: *connection, sequence: *number, ack: *number, payload };
            pair.up.queue.extend(frame.encode(Side::Device, &mut buf).unwrap());
            pair.down.queue.extend(frame.encode(Side::Relay, &mut buf).unwrap());
        }
        pair.run(200);
        // The first new connection may have the number of one that the nonsense opened.
        pair.open(0);
        prop_assert_eq!(pair.open(0), DeviceEvent::Opened);
        pair.offer(0, 100);
        pair.deliver(0, 100);
    }
}
