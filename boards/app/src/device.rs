//! The main loop: it moves bytes between the link and the core, and runs each job as it comes.

use core::cell::RefCell;

use embedded_storage::nor_flash::NorFlash;
use skosh_core::{
    cause::Cause,
    job::Ticket,
    key::{Fingerprint, KEY_LEN, SecretKey},
    log::Level,
    minion::{Connection, Event, Host, Minion, Slot},
    time::{Duration, Instant},
    wire::{Body, HANDSHAKE_TIMEOUT, Transmit},
};
use skosh_record::Kind;

use crate::{
    Board, Extras, Job, Reply,
    arguments::Arguments,
    board::{Clock, Wait},
    crash,
    entropy::Entropy,
    flash::Area,
    grains::Grains,
    identity,
    link::Link,
    logger::{Logbook, Logger},
};

/// How many jobs the ledger holds: results that wait for an absent master, and the one in hand.
pub(crate) const JOBS: usize = 4;
/// How long one frame may take to leave.
const SEND_TIMEOUT: Duration = HANDSHAKE_TIMEOUT;
/// How long the last words on a connection may take.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a reboot waits for the master to store its result. After that the ledger delivers it.
const REBOOT_GRACE: Duration = Duration::from_secs(5);
const UPKEEP_EVERY: Duration = Duration::from_secs(60);

/// All the memory whose size depends on the link.
pub(crate) struct Buffers<'a> {
    pub input: &'a mut [u8],
    pub output: &'a mut [u8],
    pub call: &'a mut [u8],
    pub result: &'a mut [u8],
    pub grains: &'a mut [u8],
}

/// What the core reads while it writes a frame.
pub(crate) struct Memory<'a, B: 'static> {
    pub extras: &'a Extras<B>,
    pub grains: Grains<'a>,
    pub result: &'a mut [u8],
    /// Whose result that is, and its length.
    pub held: Option<(Ticket, usize)>,
}

impl<B: Board> Host for Memory<'_, B> {
    fn is_read_only(&self, function: &str) -> bool {
        self.extras.function(function).is_none_or(|function| function.is_read_only)
    }

    fn grains(&self) -> &[u8] {
        self.grains.bytes()
    }

    fn result(&self, ticket: Ticket) -> Option<&[u8]> {
        self.held.filter(|&(held, _)| held == ticket).and_then(|(_, len)| self.result.get(..len))
    }
}

pub(crate) struct Device<'a, 'f, B: 'static, F, L> {
    pub board: &'a mut B,
    pub link: &'a mut L,
    pub flash: &'f RefCell<F>,
    pub minion: &'a mut Minion<Area<'f, F>, JOBS>,
    pub logger: &'a mut Logger<'f, F>,
    pub key: &'a SecretKey,
    pub entropy: &'a mut Entropy,
    pub input: &'a mut [u8],
    pub output: &'a mut [u8],
    pub call: &'a mut [u8],
    pub memory: Memory<'a, B>,
    pub upkeep_due: Instant,
    /// The job that asked for a reboot, and how long it can wait.
    pub reboot: Option<(Ticket, Instant)>,
}

impl<B: Board, F: NorFlash, L: Link> Device<'_, '_, B, F, L> {
    pub(crate) fn serve(&mut self) -> ! {
        loop {
            let now = self.upkeep();
            self.minion.set_masters(self.link.masters(), now);
            let Some(slot) = self.minion.poll_dial(now) else {
                let until = self.minion.dial_deadline().unwrap_or(self.upkeep_due);
                self.link.rest(&mut Wait { until: until.min(self.upkeep_due), clock: self.board });
                continue;
            };
            let Err(cause) = self.attend(slot);
            self.link.close(&mut Wait::up_to(CLOSE_TIMEOUT, self.board));
            if self.reboot.is_some() {
                self.logger.0.flush(self.board.now());
                crash::note_reboot();
                self.board.reset();
            }
            self.minion.handle_ended(slot, cause, self.board.now());
            self.log_state(slot, cause);
        }
    }

    /// Returns the time.
    fn upkeep(&mut self) -> Instant {
        self.board.feed_watchdog();
        let now = self.board.now();
        if self.upkeep_due <= now {
            self.upkeep_due = now + UPKEEP_EVERY;
            self.logger.0.tick(now);
            if now.since(Instant::START) >= crash::STEADY_AFTER {
                crash::note_steady();
            }
        }
        let failing = self.logger.0.trouble().is_some();
        self.minion.set_health(if failing { Cause::DISK_DEGRADED } else { Cause::NONE });
        now
    }

    /// Dials a master and serves it, until that ends.
    fn attend(&mut self, slot: Slot) -> Result<core::convert::Infallible, Cause> {
        let ephemeral = self.ephemeral().ok_or(Cause::NO_ENTROPY)?;
        self.link.connect(slot, &mut Wait::up_to(L::DIAL, self.board))?;
        self.refresh_grains();
        let mut connection = self.open(slot, ephemeral);
        let mut filled = 0;
        loop {
            let now = self.upkeep();
            let mut until = self.minion.deadline(&connection).min(self.upkeep_due);
            if let Some((ticket, latest)) = self.reboot {
                until = until.min(latest);
                if latest <= now || !self.minion.ledger().holds(ticket) {
                    connection.close(Cause::STOPPED);
                }
            }
            match self.transmit(&mut connection, now) {
                Transmit::Bytes(len) => {
                    let frame = self.output.get(..len).unwrap_or_default();
                    self.link.send(frame, &mut Wait::up_to(SEND_TIMEOUT, self.board))?;
                    continue;
                }
                Transmit::End(cause) => return Err(cause),
                Transmit::Idle => {}
            }
            let (consumed, pin) = self.take_frame(slot, &mut connection, filled, now);
            if let Some(pin) = pin {
                self.store_pin(&pin);
            }
            if consumed > 0 {
                self.input.copy_within(consumed..filled, 0);
                filled -= consumed;
            } else if !connection.is_ending() {
                let room = self.input.get_mut(filled..).unwrap_or_default();
                filled += self.link.receive(room, &mut Wait { until, clock: self.board })?;
            }
        }
    }

    // The functions below are kept out of line so that their stacks do not add up.

    #[inline(never)]
    fn ephemeral(&mut self) -> Option<SecretKey> {
        let mut noise = [0; KEY_LEN];
        self.board.noise(&mut noise);
        let key = self.entropy.ephemeral(self.flash, &noise);
        if key.is_none() {
            let text = format_args!("cannot count this boot in flash, so no key is safe to make");
            self.logger.write(self.board, Level::Error, text);
        }
        key
    }

    #[inline(never)]
    fn refresh_grains(&mut self) {
        let grains = &mut self.memory.grains;
        grains.rewind();
        self.link.add_grains(grains);
        if let Some(name) = grains.left_out.take() {
            let text = format_args!("left out the grain {name}: too large, or not one value");
            self.logger.write(self.board, Level::Warning, text);
        }
        let _far_below_the_limit = self.minion.set_grains(grains.bytes());
    }

    #[inline(never)]
    fn open(&mut self, slot: Slot, ephemeral: SecretKey) -> Connection {
        self.minion.handle_connected(slot, self.key, ephemeral, self.board.now())
    }

    #[inline(never)]
    fn transmit(&mut self, connection: &mut Connection, now: Instant) -> Transmit {
        self.minion.poll_transmit(connection, self.output, &self.memory, now)
    }

    /// Acts on the first frame of the input. Returns its length, and any new pin to store.
    #[inline(never)]
    fn take_frame(
        &mut self,
        slot: Slot,
        connection: &mut Connection,
        filled: usize,
        now: Instant,
    ) -> (usize, Option<Fingerprint>) {
        let bytes = self.input.get_mut(..filled).unwrap_or_default();
        let input = self.minion.handle_input(connection, bytes, &self.memory, now);
        let consumed = input.consumed;
        match input.event {
            Some(Event::Pinned(pin)) => return (consumed, Some(pin)),
            Some(Event::Verdict(refusal)) => self.log_state(slot, refusal),
            Some(Event::Chunk(chunk)) => {
                let room = self.call.iter_mut().skip(chunk.offset);
                room.zip(chunk.bytes).for_each(|(to, from)| *to = *from);
            }
            Some(Event::Run { ticket, jid, function, call }) => {
                if !self.memory.is_read_only(function) {
                    self.logger.write(
                        self.board,
                        Level::Info,
                        format_args!("job {jid}: {function}"),
                    );
                }
                let call = match call {
                    Body::Inline(bytes) => bytes,
                    Body::Chunked(len) => self.call.get(..len).unwrap_or_default(),
                };
                let mut job = Job {
                    board: &mut *self.board,
                    reply: Reply::new(self.memory.result, 0),
                    arguments: Arguments::new(&[], &[]),
                    extras: self.memory.extras,
                    grains: self.memory.grains.bytes(),
                    logger: &mut *self.logger,
                    reboot: false,
                };
                let retcode = job.run(function, call);
                let result = job.reply.bytes().unwrap_or_default();
                self.minion.finish(ticket, retcode, result);
                self.memory.held = Some((ticket, result.len()));
                if job.reboot {
                    self.reboot.get_or_insert((ticket, now + REBOOT_GRACE));
                }
            }
            // The end of the connection says what a distrusted key means, and nothing is requested.
            _ => {}
        }
        (consumed, None)
    }

    fn store_pin(&mut self, pin: &Fingerprint) {
        let (level, text) = match identity::update(self.flash, &mut |record| {
            record.push(Kind::PIN, &[&pin.0]).ok()
        }) {
            Some(()) => (Level::Info, "pinned the first master's key"),
            None => (Level::Error, "cannot store the master's key: it holds until a reset"),
        };
        self.logger.write(self.board, level, format_args!("{text}"));
    }

    fn log_state(&mut self, slot: Slot, cause: Cause) {
        let (level, state) = match cause {
            Cause::NONE => (Level::Info, "connected"),
            _ => (Level::Warning, cause.name()),
        };
        self.logger.write(self.board, level, format_args!("master {}: {state}", slot.0 + 1));
    }
}
