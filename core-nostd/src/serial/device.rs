//! The device's end of the link.

use super::{
    Ended,
    frame::{Deframer, Frame, MAX_FRAME, Seen, Side, VERSION, kind},
    stream::{Retry, State, Stream},
};
use crate::time::Instant;

/// How many times a reset or an open is sent to a silent relay, which takes about ten seconds.
pub const MAX_OPEN_TRIES: u8 = 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceEvent {
    /// The relay has answered a reset. Its masters are numbered from 0.
    Ready {
        masters: u8,
    },
    Opened,
    /// The connection is over, or could not be opened. It does not follow this end's own close.
    Ended(Ended),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    /// The relay did not answer. The next open tries again.
    Down,
    Resetting,
    Ready {
        masters: u8,
    },
}

pub struct Device {
    deframer: Deframer,
    stream: Stream,
    link: Link,
    boot: [u8; 4],
    master: u8,
}

impl Device {
    /// `boot` must differ from that of the boots just before: a counter or a random number.
    pub fn new(boot: u32, baud: u32) -> Self {
        Self {
            deframer: Deframer::default(),
            stream: Stream::new(Retry::new(baud)),
            link: Link::Resetting,
            boot: boot.to_le_bytes(),
            master: 0,
        }
    }

    /// How many masters the relay has, while it is known to be there.
    pub fn masters(&self) -> Option<u8> {
        match self.link {
            Link::Ready { masters } => Some(masters),
            Link::Down | Link::Resetting => None,
        }
    }

    /// Asks for a connection to the relay's master of this number, dropping any present one.
    pub fn open(&mut self, master: u8) {
        // 0 stands for no connection.
        self.stream.begin(self.stream.connection.wrapping_add(1).max(1));
        self.master = master;
        if self.link == Link::Down {
            self.link = Link::Resetting;
        }
    }

    pub fn stream(&mut self) -> &mut Stream {
        &mut self.stream
    }

    pub fn handle_byte(&mut self, byte: u8) -> Option<DeviceEvent> {
        let Seen::Frame(frame) = self.deframer.push(byte, Side::Relay) else { return None };
        let opening =
            self.stream.state == State::Opening && frame.connection == self.stream.connection;
        match (self.link, frame.kind, frame.payload) {
            (Link::Resetting, kind::READY, &[version, a, b, c, d, masters, ..])
                if [a, b, c, d] == self.boot =>
            {
                if version != VERSION {
                    return self.fail(Link::Down, Ended::Version(version));
                }
                self.link = Link::Ready { masters };
                self.stream.retry.restart();
                Some(DeviceEvent::Ready { masters })
            }
            // The line delivers in order, so every frame before the answer to the reset is stale.
            (Link::Resetting, ..) => None,
            (_, kind::RESTARTED, _) => self.fail(Link::Resetting, Ended::Restarted),
            (Link::Down, ..) => None,
            (Link::Ready { .. }, kind::OPENED, _) if opening => {
                self.stream.state = State::Open;
                self.stream.retry.restart();
                Some(DeviceEvent::Opened)
            }
            (Link::Ready { .. }, ..) => {
                self.stream.retry.heard();
                self.stream.handle(frame).map(DeviceEvent::Ended)
            }
        }
    }

    pub fn handle_timeout(&mut self, now: Instant) -> Option<DeviceEvent> {
        if self.is_asking() && self.stream.retry.is_spent(now, MAX_OPEN_TRIES) {
            return self.fail(Link::Down, Ended::Silent);
        }
        self.stream.handle_timeout(now).map(DeviceEvent::Ended)
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        if self.is_asking() { Some(self.stream.retry.due()) } else { self.stream.poll_timeout() }
    }

    /// The next frame to put on the line.
    pub fn poll_transmit<'a>(
        &mut self,
        now: Instant,
        buf: &'a mut [u8; MAX_FRAME],
    ) -> Option<&'a [u8]> {
        let [a, b, c, d] = self.boot;
        let ask = self.is_asking() && self.stream.retry.fire(now);
        match self.link {
            Link::Resetting if ask => {
                Frame::control(kind::RESET, 0, &[VERSION, a, b, c, d]).encode(Side::Device, buf)
            }
            Link::Resetting | Link::Down => None,
            Link::Ready { .. } if ask => {
                Frame::control(kind::OPEN, self.stream.connection, &[self.master])
                    .encode(Side::Device, buf)
            }
            Link::Ready { .. } => self.stream.poll_frame(now)?.encode(Side::Device, buf),
        }
    }

    fn is_asking(&self) -> bool {
        self.link == Link::Resetting || self.stream.state == State::Opening
    }

    fn fail(&mut self, link: Link, why: Ended) -> Option<DeviceEvent> {
        self.link = link;
        self.stream.abandon(why.cause()).then_some(DeviceEvent::Ended(why))
    }
}
