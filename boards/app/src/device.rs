//! The main loop: it moves bytes between the link and the core, and runs each job as it comes.

use core::cell::RefCell;

use embedded_storage::nor_flash::NorFlash;
use skosh_core::{
    cause::Cause,
    job::Ticket,
    key::{KEY_LEN, SecretKey},
    log::Level,
    minion::{Connection, Event, Host, Minion, Pins, Slot, trial::Trial},
    time::{Duration, Instant},
    wire::{Body, HANDSHAKE_TIMEOUT, Transmit},
};
use skosh_record::Kind;

use crate::{
    arguments::Arguments,
    board::{Board, Clock, Wait},
    crash,
    crash::Ending,
    entropy::Entropy,
    flash::Area,
    function::{Functions, Job},
    grains::Grains,
    identity,
    link::Link,
    logger::{JobLog, Logger},
    reply::Reply,
    restart::Restart,
};

/// How many jobs the ledger holds: results that wait for an absent master, and the one in hand.
pub(crate) const JOBS: usize = 4;
/// How long one frame may take to leave.
const SEND_TIMEOUT: Duration = HANDSHAKE_TIMEOUT;
/// How long closing a connection may take.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// An undone change is reported as the board's health for the first day of the boot.
const UNDONE_SHOWN_UNTIL: Instant = Instant::from_millis(86_400_000);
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
    pub functions: Functions<B>,
    pub grains: Grains<'a>,
    pub result: &'a mut [u8],
    /// Whose result that is, and its length.
    pub held: Option<(Ticket, usize)>,
}

impl<B: Board> Host for Memory<'_, B> {
    fn is_read_only(&self, function: &str) -> bool {
        self.functions.get(function).is_none_or(|function| function.is_read_only)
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
    pub restart: Option<Restart>,
    /// The trial of the settings that this boot uses, until they are kept.
    pub trial: Option<Trial>,
    /// Whether this boot found settings on trial, and discarded them.
    pub undid_a_change: bool,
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
            let Err(cause) = self.serve_master(slot);
            self.link.close(&mut Wait::up_to(CLOSE_TIMEOUT, self.board));
            if let Some(restart) = self.restart.take() {
                let ending = restart.conclude(self.minion.ledger(), self.board.now());
                self.reset(ending);
            }
            self.minion.handle_ended(slot, cause, self.board.now());
            self.log_state(slot, cause);
        }
    }

    fn reset(&mut self, ending: Ending) -> ! {
        self.logger.0.flush(self.board.now());
        crash::note_reboot(ending);
        self.board.reset()
    }

    /// Feeds the watchdog, and acts on the timers that do not belong to a connection. Returns the
    /// time.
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
        if let Some(trial) = &mut self.trial {
            // A resumed trial has only one step left, which is to be undone.
            if trial.poll(self.minion.ledger(), now).is_some() {
                self.reset(Ending::TrialTimedOut);
            }
            self.upkeep_due = earliest(self.upkeep_due, trial.deadline());
        }
        self.minion.set_health(if self.logger.0.trouble().is_some() {
            Cause::DISK_DEGRADED
        } else if self.undid_a_change && now < UNDONE_SHOWN_UNTIL {
            Cause::CHANGE_UNDONE
        } else {
            Cause::NONE
        });
        now
    }

    /// Dials a master and serves it. The error says why the connection ended.
    fn serve_master(&mut self, slot: Slot) -> Result<core::convert::Infallible, Cause> {
        let ephemeral = self.ephemeral().ok_or(Cause::NO_ENTROPY)?;
        self.link.connect(slot, &mut Wait::up_to(L::DIAL, self.board))?;
        self.refresh_grains();
        let mut connection = self.open(slot, ephemeral);
        let mut filled = 0;
        loop {
            let now = self.upkeep();
            let mut until = self.minion.deadline(&connection).min(self.upkeep_due);
            if let Some(restart) = &mut self.restart {
                until = earliest(until, restart.deadline());
                if let Some(cause) = restart.poll(self.minion.ledger(), now) {
                    connection.close(cause);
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
            let consumed = self.take_frame(slot, &mut connection, filled, now);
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

    /// Acts on the first frame of the input. Returns its length.
    #[inline(never)]
    fn take_frame(
        &mut self,
        slot: Slot,
        connection: &mut Connection,
        filled: usize,
        now: Instant,
    ) -> usize {
        let bytes = self.input.get_mut(..filled).unwrap_or_default();
        let input = self.minion.handle_input(connection, bytes, &self.memory, now);
        let consumed = input.consumed;
        match input.event {
            Some(Event::Pinned(_)) => {
                self.store_pins(&self.minion.pins().clone(), "pinned the first master's key");
            }
            Some(Event::NewKey(succession)) => {
                // Pins on trial must not replace the stored ones.
                if let Some(pins) = succession.apply(self.minion.pins())
                    && self.trial.is_none()
                    && self.store_pins(&pins, "the master has a new key")
                {
                    self.minion.trust(pins, connection);
                }
            }
            Some(Event::Verdict(refusal)) => {
                self.log_state(slot, refusal);
                if self.trial.is_some_and(|trial| trial.is_passed_by(refusal))
                    && self.store("kept the new settings", &mut |record| {
                        record.end_trial(true);
                        Some(())
                    })
                {
                    self.trial = None;
                }
            }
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
                let flash = self.flash;
                let mut job = Job {
                    board: &mut *self.board,
                    reply: Reply::new(self.memory.result, 0),
                    arguments: Arguments::new(&[], &[]),
                    functions: &self.memory.functions,
                    grains: self.memory.grains.bytes(),
                    logger: &mut *self.logger,
                    reboot: None,
                    identity: &|change| identity::update(flash, change),
                    stage_master: L::stage_master,
                };
                let retcode = job.run(function, call);
                let result = job.reply.bytes().unwrap_or_default();
                self.minion.finish(ticket, retcode, result);
                self.memory.held = Some((ticket, result.len()));
                if let Some(ending) = job.reboot {
                    self.restart.get_or_insert(Restart::new(ending, ticket, now));
                }
            }
            // A distrusted key is reported when the connection ends, and a board makes no requests.
            _ => {}
        }
        consumed
    }

    fn store_pins(&mut self, pins: &Pins, done: &str) -> bool {
        self.store(done, &mut |record| {
            record.remove(Kind::PIN);
            pins.iter().try_for_each(|pin| record.push(Kind::PIN, &[&pin.0]).ok())
        })
    }

    /// Changes the identity record, and logs that or the failure.
    #[inline(never)]
    fn store(&mut self, done: &str, change: identity::Change<'_>) -> bool {
        let is_stored = identity::update(self.flash, change).is_some();
        let (level, text) = if is_stored {
            (Level::Info, done)
        } else {
            (Level::Error, "cannot write the identity")
        };
        self.logger.write(self.board, level, format_args!("{text}"));
        is_stored
    }

    fn log_state(&mut self, slot: Slot, cause: Cause) {
        let (level, state) = match cause {
            Cause::NONE => (Level::Info, "connected"),
            _ => (Level::Warning, cause.name()),
        };
        self.logger.write(self.board, level, format_args!("master {}: {state}", slot.0 + 1));
    }
}

fn earliest(deadline: Instant, other: Option<Instant>) -> Instant {
    other.map_or(deadline, |other| other.min(deadline))
}
