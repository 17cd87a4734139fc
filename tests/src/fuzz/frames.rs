//! Either end of a connection, against a peer that has a key and sends anything. The peer is `snow`.
//!
//! The input is a byte of flags, a greeting, and then messages, each behind a byte for its length.

use skosh_core::{
    cause::Cause,
    job::{StoreId, Ticket},
    key::SecretKey,
    ledger::Ledger,
    master,
    minion::{self, Config, Host, Minion, Pins, Policy, Slot},
    ring::{Geometry, model::Flash},
    time::{Duration, Instant},
    wire::{Body, Capabilities, Chunk, MAX_FRAME, MIN_FRAME, Role, Transmit},
};

use super::Script;

const PREAMBLE: &[u8] = b"SKSH\x01";
const NOW: Instant = Instant::START;

/// The end under test is a minion.
const TO_MINION: u8 = 1;
/// A master does not accept the peer.
const PENDING: u8 = 2;
/// The rest of the input goes on the wire as it is.
const CLEAR: u8 = 4;

struct Forgetful;

impl Host for Forgetful {
    fn is_read_only(&self, _: &str) -> bool {
        false
    }

    fn grains(&self) -> &[u8] {
        &[0x80]
    }

    fn result(&self, _: Ticket) -> Option<&[u8]> {
        None
    }
}

enum Core {
    Master(Box<master::Connection>),
    Minion(Box<(Minion<Flash, 4>, minion::Connection)>),
}

struct End {
    core: Core,
    is_pending: bool,
    input: Vec<u8>,
    output: Vec<u8>,
    gathered: usize,
    runs: Vec<Ticket>,
    bodies: usize,
    has_ended: bool,
}

impl End {
    fn new(flags: u8) -> Self {
        let [key, ephemeral] = [1, 2].map(|seed| SecretKey::from_bytes([seed; 32]));
        let core = if flags & TO_MINION == 0 {
            Core::Master(master::Connection::new(&key, ephemeral, StoreId([1; 8]), NOW).into())
        } else {
            let config = Config {
                id: "till".try_into().unwrap(),
                role: Role::AGENT,
                version: "1",
                target: "fuzz",
                capabilities: Capabilities::NOTICES,
                max_frame: MIN_FRAME as u16,
                max_call: 1000,
                max_jobs: 2,
                heartbeat: Duration::from_secs(30),
                masters: 1,
                policy: Policy::All,
            };
            let geometry = Geometry { sector_size: 1024, sectors: 3, write_unit: 4, sync_unit: 4 };
            let ledger = Ledger::open(Flash::new(geometry)).0;
            let mut minion = Minion::new(config, Pins::new(), ledger, Cause::NONE, 1);
            assert_eq!(minion.poll_dial(minion.dial_deadline().unwrap()), Some(Slot(0)));
            let connection = minion.handle_connected(Slot(0), &key, ephemeral, NOW);
            Core::Minion((minion, connection).into())
        };
        let (input, output, gathered, runs, bodies, has_ended) = Default::default();
        let is_pending = flags & PENDING != 0;
        Self { core, is_pending, input, output, gathered, runs, bodies, has_ended }
    }

    fn feed(&mut self, bytes: &[u8]) {
        self.input.extend(bytes);
        let mut out = [0; MAX_FRAME];
        while !self.has_ended {
            let consumed = self.take(&mut out);
            self.input.drain(..consumed);
            let sent = match &mut self.core {
                Core::Master(master) => master.poll_transmit(&mut out, NOW),
                Core::Minion(it) => it.0.poll_transmit(&mut it.1, &mut out, &Forgetful, NOW),
            };
            match sent {
                Transmit::Bytes(len) => self.output.extend(&out[..len]),
                Transmit::End(_) => self.has_ended = true,
                Transmit::Idle if consumed == 0 => return assert!(self.input.len() < MAX_FRAME),
                Transmit::Idle => {}
            }
        }
    }

    fn take(&mut self, out: &mut [u8]) -> usize {
        let (mut chunk, mut body) = (None, None);
        let consumed = match &mut self.core {
            Core::Master(master) => {
                use master::Event::*;
                let input = master.handle_input(&mut self.input, NOW);
                match input.event {
                    Some(Hello { .. }) if !self.is_pending => {
                        let len = master.send_acceptance(None, out, NOW).unwrap();
                        self.output.extend(&out[..len]);
                    }
                    None | Some(Hello { .. } | Answered) => {}
                    Some(event) if self.is_pending => panic!("a stranger was heard: {event:?}"),
                    Some(Chunk(it)) => chunk = Some(it),
                    Some(Grains(it) | Outcome(_, it) | Request { body: it, .. }) => body = Some(it),
                    Some(_) => {}
                }
                input.consumed
            }
            Core::Minion(it) => {
                use minion::Event::*;
                let input = it.0.handle_input(&mut it.1, &mut self.input, &Forgetful, NOW);
                match input.event {
                    Some(Run { ticket, call, .. }) => {
                        assert!(!self.runs.contains(&ticket), "{ticket:?} ran twice");
                        self.runs.push(ticket);
                        it.0.finish(ticket, 0, &[0xc3]);
                        body = Some(call);
                    }
                    Some(Chunk(it)) => chunk = Some(it),
                    Some(Reply { body: it, .. } | Notice(_, it)) => body = Some(it),
                    _ => {}
                }
                input.consumed
            }
        };
        // Drivers index their buffers by these values, so they must be in range.
        if let Some(Chunk { offset, bytes }) = chunk {
            assert!(offset == 0 || offset == self.gathered);
            self.gathered = offset + bytes.len();
        }
        if let Some(Body::Chunked(len)) = body {
            assert_eq!(len, self.gathered);
        }
        self.bodies += usize::from(body.is_some());
        consumed
    }

    fn next_frame(&mut self) -> Option<Vec<u8>> {
        let len = u16::from_be_bytes(*self.output.first_chunk()?);
        Some(self.output.drain(..2 + usize::from(len)).skip(2).collect())
    }

    /// Delivers the bytes in two parts, as TCP may.
    fn feed_frame(&mut self, content: &[u8]) {
        let frame = [&(content.len() as u16).to_be_bytes(), content].concat();
        let (first, second) = frame.split_at(usize::from(content[0]) % frame.len());
        self.feed(first);
        self.feed(second);
    }
}

pub fn frames(bytes: &[u8]) -> bool {
    let mut script = Script(bytes);
    let flags = script.byte();
    let mut end = End::new(flags);
    if flags & CLEAR != 0 {
        end.feed(script.0);
        assert_eq!(end.bodies, 0);
        return !end.has_ended;
    }
    let builder = snow::Builder::new("Noise_XX_25519_ChaChaPoly_SHA256".parse().unwrap());
    let builder = builder.prologue(PREAMBLE).unwrap().local_private_key(&[3; 32]).unwrap();
    let builder = builder.fixed_ephemeral_key_for_testing_only(&[4; 32]);
    let to_minion = flags & TO_MINION != 0;
    let mut peer =
        if to_minion { builder.build_responder() } else { builder.build_initiator() }.unwrap();

    let mut buffer = [0; MAX_FRAME];
    end.feed(PREAMBLE);
    for turn in 0..3 {
        if peer.is_my_turn() {
            let greeting = if turn == 0 { &[] } else { script.piece() };
            let len = peer.write_message(greeting, &mut buffer).unwrap();
            end.feed_frame(&buffer[..len]);
        } else if end.has_ended {
            return false;
        } else {
            if turn < 2 {
                assert!(end.output.drain(..PREAMBLE.len()).eq(PREAMBLE.iter().copied()));
            }
            peer.read_message(&end.next_frame().unwrap(), &mut buffer).unwrap();
        }
    }
    let mut peer = peer.into_transport_mode().unwrap();
    while !script.0.is_empty() && !end.has_ended {
        let len = peer.write_message(script.piece(), &mut buffer).unwrap();
        end.feed_frame(&buffer[..len]);
        while let Some(frame) = end.next_frame() {
            let len = peer.read_message(&frame, &mut buffer).unwrap();
            assert!(super::messages(&buffer[..len]), "it sent {:?}", &buffer[..len]);
        }
    }
    end.bodies > 0 && !end.has_ended
}
