//! Both ends of a serial link, on a line that adds any bytes and any sound frames. Once the line is
//! clean again, data must cross it whole.

use skosh_core::{
    cause::Cause,
    crc,
    serial::{Device, DeviceEvent, MAX_CONSOLE_LINE, MAX_FRAME, Relay, RelayEvent, Stream},
    time::{Duration, Instant},
};

use super::Script;

const MASTERS: u8 = 2;
const BAUD: u32 = 115_200;
/// Each forged frame that the receiver accepts can cost one attempt.
const ATTEMPTS: usize = 3;

struct Line {
    device: Device,
    relay: Relay,
    now: Instant,
    /// The device's latest event.
    event: Option<DeviceEvent>,
}

impl Line {
    fn up(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match self.relay.handle_byte(byte) {
                Some(RelayEvent::Open { master }) => {
                    assert!(master < MASTERS);
                    self.relay.opened();
                }
                Some(RelayEvent::Console(text)) => {
                    assert!(text.len() <= MAX_CONSOLE_LINE && !text.contains(['\n', '\r', '\0']));
                }
                _ => {}
            }
        }
    }

    fn down(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.event = self.device.handle_byte(byte).or(self.event);
        }
    }

    /// Lets a tenth of a second pass. Two ends that answer each other for ever are a finding.
    fn tick(&mut self, is_cut: bool) {
        self.now = self.now + Duration::from_millis(100);
        self.event = self.device.handle_timeout(self.now).or(self.event);
        self.relay.handle_timeout(self.now);
        for _ in 0..20 {
            let [mut up, mut down] = [[0; MAX_FRAME]; 2];
            let up = self.device.poll_transmit(self.now, &mut up).unwrap_or_default();
            let down = self.relay.poll_transmit(self.now, &mut down).unwrap_or_default();
            if up.is_empty() && down.is_empty() {
                return;
            } else if !is_cut {
                self.up(up);
                self.down(down);
            }
        }
        panic!("the line never fell quiet");
    }

    fn stream(&mut self, of_relay: bool) -> &mut Stream {
        if of_relay { self.relay.stream() } else { self.device.stream() }
    }

    fn carries(&mut self) -> bool {
        self.event = None;
        self.device.open(0);
        (0..20).for_each(|_| self.tick(false));
        self.event == Some(DeviceEvent::Opened)
            && [false, true].into_iter().all(|of_relay| {
                self.stream(of_relay).write(b"\0\xfe whole");
                self.tick(false);
                self.stream(!of_relay).received() == b"\0\xfe whole"
            })
    }
}

fn sound_frame(covered: &[u8]) -> Vec<u8> {
    let plain = [covered, &crc::checksum(&[covered]).to_le_bytes()].concat();
    let mut encoded = vec![0; cobs::max_encoding_length(plain.len())];
    let len = cobs::encode(&plain, &mut encoded);
    [&[0, 0xfe], &encoded[..len], &[0]].concat()
}

pub fn serial(bytes: &[u8]) -> bool {
    let (device, relay) = (Device::new(1, BAUD), Relay::new(MASTERS, BAUD));
    let mut line = Line { device, relay, now: Instant::START, event: None };
    let (mut script, mut was_heard) = (Script(bytes), false);
    while let Some(step) = script.next() {
        let at_relay = step & 8 != 0;
        let deliver = if at_relay { Line::up } else { Line::down };
        match step % 8 {
            0 => deliver(&mut line, script.piece()),
            1 => deliver(&mut line, &sound_frame(script.piece())),
            2 => line.tick(false),
            3 => (0..step).for_each(|_| line.tick(true)),
            4 => line.device.open(step >> 4),
            5 => _ = line.stream(at_relay).write(script.piece()),
            6 => line.stream(at_relay).consume(step.into()),
            _ => line.stream(at_relay).close(Cause::CLOSED),
        }
        was_heard |= !line.stream(at_relay).received().is_empty();
    }
    assert!((0..ATTEMPTS).any(|_| line.carries()), "the link did not recover");
    was_heard
}
