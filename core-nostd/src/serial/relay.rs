//! The relay's end of the link. It holds no key and takes no address from the device.

use heapless::Vec;

use super::{
    Ended,
    frame::{Deframer, Frame, MAX_FRAME, Seen, Side, VERSION, kind},
    stream::{Retry, State, Stream},
};
use crate::{cause::Cause, time::Instant};

/// Console text is given in pieces of at most this many bytes.
pub const MAX_CONSOLE_LINE: usize = 128;
/// Anything shorter is more likely to be noise.
const MIN_CONSOLE_LINE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelayEvent<'a> {
    /// Drop any connection or attempt, and connect to the master of this number, which exists.
    /// Then call [`Relay::opened`], or [`Stream::close`] with the cause.
    Open { master: u8 },
    /// Drop the connection or the attempt. It does not follow this end's own close.
    Ended(Ended),
    /// The device speaks this other version of the link, and has been told ours.
    OtherVersion(u8),
    /// A line that the device printed. Escape it before showing it, as the log does.
    Console(&'a str),
}

/// What the relay must send to the device before anything else.
#[derive(Clone, Copy)]
enum Greeting {
    Restarted,
    Ready { boot: [u8; 4] },
}

pub struct Relay {
    deframer: Deframer,
    stream: Stream,
    console: Console,
    masters: u8,
    /// Whether a reset has arrived since the start. Until then connection numbers cannot be
    /// trusted.
    ready: bool,
    greeting: Option<Greeting>,
}

impl Relay {
    /// Make a new one whenever the port is opened or the list of masters changes.
    pub fn new(masters: u8, baud: u32) -> Self {
        Self {
            deframer: Deframer::default(),
            stream: Stream::new(Retry::new(baud)),
            console: Console::default(),
            masters,
            ready: false,
            greeting: Some(Greeting::Restarted),
        }
    }

    /// Reports that the connection which the device last asked for is up.
    pub fn opened(&mut self) {
        if self.stream.state == State::Opening {
            self.stream.state = State::Open;
            self.stream.answer(kind::OPENED, self.stream.connection);
        }
    }

    pub fn stream(&mut self) -> &mut Stream {
        &mut self.stream
    }

    pub fn handle_byte(&mut self, byte: u8) -> Option<RelayEvent<'_>> {
        let frame = match self.deframer.push(byte, Side::Device) {
            Seen::Frame(frame) => frame,
            Seen::Text(byte) => return self.console.push(byte).map(RelayEvent::Console),
            Seen::Nothing => return None,
        };
        let stream = &mut self.stream;
        stream.retry.heard();
        match (frame.kind, frame.payload) {
            (kind::RESET, &[version, a, b, c, d, ..]) => {
                self.greeting = Some(Greeting::Ready { boot: [a, b, c, d] });
                (self.ready, stream.connection) = (version == VERSION, 0);
                match stream.abandon(Cause::CLOSED) {
                    true => Some(RelayEvent::Ended(Ended::Restarted)),
                    false => (!self.ready).then_some(RelayEvent::OtherVersion(version)),
                }
            }
            _ if !self.ready => {
                self.greeting = Some(Greeting::Restarted);
                None
            }
            (kind::OPEN, _) if frame.connection == stream.connection => {
                let answer = match stream.state {
                    State::Opening => kind::WAIT,
                    // Data that is still to be delivered needs the device to know of the opening.
                    State::Closing(_) if stream.has_data() => kind::OPENED,
                    State::Open => kind::OPENED,
                    State::Closing(_) | State::Closed(_) => kind::CLOSE,
                };
                stream.answer(answer, frame.connection);
                None
            }
            (kind::OPEN, &[master, ..]) => {
                let was_live = stream.is_live();
                stream.begin(frame.connection);
                if master < self.masters {
                    return Some(RelayEvent::Open { master });
                }
                stream.close(Cause::NAME_NOT_FOUND);
                was_live.then_some(RelayEvent::Ended(Ended::Closed(Cause::CLOSED)))
            }
            _ => stream.handle(frame).map(RelayEvent::Ended),
        }
    }

    pub fn handle_timeout(&mut self, now: Instant) -> Option<RelayEvent<'static>> {
        self.stream.handle_timeout(now).map(RelayEvent::Ended)
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.stream.poll_timeout()
    }

    /// The next frame to put on the line.
    pub fn poll_transmit<'a>(
        &mut self,
        now: Instant,
        buf: &'a mut [u8; MAX_FRAME],
    ) -> Option<&'a [u8]> {
        match self.greeting.take() {
            Some(Greeting::Restarted) => {
                Frame::control(kind::RESTARTED, 0, &[]).encode(Side::Relay, buf)
            }
            Some(Greeting::Ready { boot: [a, b, c, d] }) => {
                Frame::control(kind::READY, 0, &[VERSION, a, b, c, d, self.masters])
                    .encode(Side::Relay, buf)
            }
            None => self.stream.poll_frame(now)?.encode(Side::Relay, buf),
        }
    }
}

/// Gathers lines from the bytes between frames, which also hold noise and the remains of frames.
#[derive(Default)]
struct Console {
    line: Vec<u8, MAX_CONSOLE_LINE>,
    given: bool,
}

impl Console {
    fn push(&mut self, byte: u8) -> Option<&str> {
        if core::mem::take(&mut self.given) {
            self.line.clear();
        }
        match byte {
            b'\r' => {}
            b'\n' => self.given = true,
            b'\t' | 0x1B | b' '..=b'~' | 0x80..=0xF4 => {
                let _ = self.line.push(byte);
                // A long line is divided where a character ends, if one does in time.
                let is_long = self.line.len() > MAX_CONSOLE_LINE - 4;
                self.given = self.line.is_full() || is_long && str::from_utf8(&self.line).is_ok();
            }
            _ => self.line.clear(),
        }
        if !self.given {
            return None;
        }
        // The text is what follows the last noise.
        let last = self.line.utf8_chunks().last().filter(|chunk| chunk.invalid().is_empty())?;
        Some(last.valid()).filter(|text| text.len() >= MIN_CONSOLE_LINE)
    }
}
