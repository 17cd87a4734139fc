//! Frames on the line, version 1, and telling them from console text.
//!
//! ```text
//! line   ... text | 00 | FE | COBS(frame) | 00 | text ...
//! frame  | kind | connection | sequence | acknowledgement | payload: 0 to 64 | CRC-32: 4 |
//! ```
//!
//! The top bit of the kind is set by the relay, so neither end takes an echo for the other.

use heapless::Vec;

use crate::crc;

pub const VERSION: u8 = 1;

/// The most data in one frame. Short frames lose little to a bad byte.
pub const MAX_PAYLOAD: usize = 64;
const HEADER: usize = 4;
const MAX_PLAIN: usize = HEADER + MAX_PAYLOAD + 4;
/// COBS adds one byte to so short a frame.
const MAX_ENCODED: usize = MAX_PLAIN + 1;
/// The most bytes that one frame takes on the line.
pub const MAX_FRAME: usize = MAX_ENCODED + 3;

/// No UTF-8 text has this byte.
const START: u8 = 0xFE;
const FROM_RELAY: u8 = 0x80;

/// The kinds of frame. The first three keep their layout in every version.
pub(super) mod kind {
    /// The device asks the relay to forget all state. The payload is the version and the boot
    /// number.
    pub(crate) const RESET: u8 = 1;
    /// The relay confirms a reset. The payload is the version, the boot number and the number of
    /// masters.
    pub(crate) const READY: u8 = 2;
    /// The relay has received no reset since it started.
    pub(crate) const RESTARTED: u8 = 3;
    /// The device asks for a connection. The payload is the master's number.
    pub(crate) const OPEN: u8 = 4;
    /// The relay is still connecting.
    pub(crate) const WAIT: u8 = 5;
    pub(crate) const OPENED: u8 = 6;
    /// Without a payload, this is only an acknowledgement.
    pub(crate) const DATA: u8 = 7;
    /// The connection is over, or never opened. The payload is the cause.
    pub(crate) const CLOSE: u8 = 8;
    pub(crate) const CLOSED: u8 = 9;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Device = 0,
    Relay = FROM_RELAY as isize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Frame<'a> {
    pub(super) kind: u8,
    pub(super) connection: u8,
    pub(super) sequence: u8,
    pub(super) ack: u8,
    pub(super) payload: &'a [u8],
}

impl<'a> Frame<'a> {
    pub(super) fn control(kind: u8, connection: u8, payload: &'a [u8]) -> Self {
        Self { kind, connection, payload, ..Self::default() }
    }

    pub(super) fn encode(self, from: Side, buf: &mut [u8; MAX_FRAME]) -> Option<&[u8]> {
        let header = [self.kind | from as u8, self.connection, self.sequence, self.ack];
        let crc = crc::checksum(&[&header, self.payload]).to_le_bytes();
        let [first, second, body @ ..] = buf;
        (*first, *second) = (0, START);
        let mut encoder = cobs::CobsEncoder::new(body);
        for part in [&header, self.payload, &crc] {
            encoder.push(part).ok()?;
        }
        let len = encoder.finalize();
        *body.get_mut(len)? = 0;
        buf.get(..len + 3)
    }

    fn decode(encoded: &'a mut [u8], from: Side) -> Option<Self> {
        let len = cobs::decode_in_place(encoded).ok()?;
        let (covered, crc) = encoded.get(..len)?.split_last_chunk()?;
        let (&[kind, connection, sequence, ack], payload) =
            covered.split_first_chunk::<HEADER>()?;
        let sound =
            crc::checksum(&[covered]).to_le_bytes() == *crc && kind & FROM_RELAY == from as u8;
        sound.then_some(Self { kind: kind & !FROM_RELAY, connection, sequence, ack, payload })
    }
}

pub(super) enum Seen<'a> {
    Frame(Frame<'a>),
    /// A byte outside any frame.
    Text(u8),
    Nothing,
}

#[derive(Default)]
pub(super) struct Deframer {
    encoded: Vec<u8, MAX_ENCODED>,
    in_frame: bool,
}

impl Deframer {
    pub(super) fn push(&mut self, byte: u8, from: Side) -> Seen<'_> {
        match (self.in_frame, byte) {
            (false, START) => {
                self.encoded.clear();
                self.in_frame = true;
            }
            (false, _) => return Seen::Text(byte),
            (true, 0) => {
                self.in_frame = false;
                return Frame::decode(&mut self.encoded, from).map_or(Seen::Nothing, Seen::Frame);
            }
            (true, _) => self.in_frame = self.encoded.push(byte).is_ok(),
        }
        Seen::Nothing
    }
}
