//! A minion and some masters on virtual time, joined by links that can fail.

use std::collections::VecDeque;

use crate::{
    cause::Cause,
    job::{JobNumber, Status, StoreId, Ticket},
    ledger::Ledger,
    master,
    minion::{Config, Connection, Event, Host, Minion, Pins, Policy, Slot, State},
    ring::{Geometry, model::Flash},
    testing::key,
    time::{Duration, Instant},
    wire::{Body, Capabilities, Chunk, Digest, Job, MAX_FRAME, MIN_FRAME, Notice, Role, Transmit},
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Up,
    Down,
    /// Takes connections, and swallows every byte either way.
    Silent,
}

pub(super) struct Master {
    pub mode: Mode,
    pub key: u8,
    pub store: u8,
    pub refusal: Cause,
    pub dials: usize,
    pub bytes: usize,
    /// What each hello gave as `ended` and `obstacle`.
    pub hellos: Vec<(Cause, Cause)>,
    pub outcomes: Vec<(u32, Status, Vec<u8>)>,
    pub grains: Vec<Vec<u8>>,
    pub health: Cause,
    pub ended: Cause,
    pub link: Option<Link>,
}

pub(super) struct Link {
    minion: Connection,
    pub master: master::Connection,
    pub to_minion: Vec<u8>,
    pub to_master: Vec<u8>,
    gathered: [Vec<u8>; 2],
    /// Jobs still to be sent, and how far the first one's body has got.
    jobs: VecDeque<(u32, &'static str, Vec<u8>)>,
    offset: usize,
}

#[derive(Default)]
pub(super) struct Memory {
    pub grains: Vec<u8>,
    pub results: Vec<(Ticket, Vec<u8>)>,
}

impl Host for Memory {
    fn is_read_only(&self, function: &str) -> bool {
        function == "test.ping"
    }

    fn grains(&self) -> &[u8] {
        &self.grains
    }

    fn result(&self, ticket: Ticket) -> Option<&[u8]> {
        self.results.iter().find(|(held, _)| *held == ticket).map(|(_, result)| &result[..])
    }
}

pub(super) struct Pair {
    pub now: Instant,
    pub minion: Minion<Flash, 8>,
    pub memory: Memory,
    pub masters: Vec<Master>,
    /// Each job that was handed out to run, with its body.
    pub runs: Vec<(Ticket, Vec<u8>)>,
    pub notices: Vec<(Notice, Vec<u8>)>,
    pub verdicts: Vec<Cause>,
}

impl Pair {
    pub(super) fn new(masters: u8, policy: Policy) -> Self {
        Self::adjusted(masters, policy, |_| {})
    }

    pub(super) fn adjusted(masters: u8, policy: Policy, adjust: impl FnOnce(&mut Config)) -> Self {
        let mut config = Config {
            id: "till".try_into().unwrap(),
            role: Role::AGENT,
            version: "1",
            target: "test",
            capabilities: Capabilities::NONE,
            max_frame: MIN_FRAME as u16,
            max_call: 10_000,
            max_jobs: 2,
            heartbeat: Duration::from_secs(30),
            masters: masters.into(),
            policy,
        };
        adjust(&mut config);
        let flash =
            Flash::new(Geometry { sector_size: 4096, sectors: 4, write_unit: 4, sync_unit: 4 });
        let master = |store| Master {
            mode: Mode::Up,
            key: 2,
            store,
            refusal: Cause::NONE,
            dials: 0,
            bytes: 0,
            hellos: vec![],
            outcomes: vec![],
            grains: vec![],
            health: Cause::NONE,
            ended: Cause::NONE,
            link: None,
        };
        Self {
            now: Instant::START,
            minion: Minion::new(config, Pins::new(), Ledger::open(flash).0, Cause::CRASHED, 1),
            memory: Memory::default(),
            masters: (0..masters).map(master).collect(),
            runs: vec![],
            notices: vec![],
            verdicts: vec![],
        }
    }

    pub(super) fn state(&self, slot: usize) -> State {
        self.minion.report(Slot(slot)).unwrap().state
    }

    pub(super) fn cause(&self, slot: usize) -> Cause {
        self.minion.report(Slot(slot)).unwrap().cause
    }

    pub(super) fn connected(&self) -> Vec<usize> {
        (0..self.masters.len()).filter(|&slot| self.state(slot) == State::Connected).collect()
    }

    pub(super) fn link(&mut self, slot: usize) -> &mut Link {
        self.masters[slot].link.as_mut().unwrap()
    }

    pub(super) fn send(&mut self, slot: usize, count: u32, function: &'static str, body: &[u8]) {
        self.link(slot).jobs.push_back((count, function, body.to_vec()));
        self.run(0);
    }

    /// Finishes the `run`th job handed out.
    pub(super) fn finish(&mut self, run: usize, result: &[u8]) {
        self.minion.finish(self.runs[run].0, 0, result);
        self.memory.results.push((self.runs[run].0, result.to_vec()));
    }

    pub(super) fn cut(&mut self, slot: usize, cause: Cause) {
        if self.masters[slot].link.take().is_some() {
            self.minion.handle_ended(Slot(slot), cause, self.now);
        }
    }

    pub(super) fn run(&mut self, secs: u64) {
        let end = self.now + Duration::from_secs(secs);
        loop {
            while self.dial()
                | (0..self.masters.len()).fold(false, |busy, slot| self.exchange(slot) | busy)
            {
            }
            let links = self.masters.iter().filter_map(|master| master.link.as_ref());
            let deadlines = links.map(|link| self.minion.deadline(&link.minion));
            match deadlines.chain(self.minion.dial_deadline()).min() {
                Some(next) if next <= end => {
                    assert!(next > self.now, "a deadline that has passed would spin a driver");
                    self.now = next;
                }
                _ => return self.now = end,
            }
        }
    }

    fn dial(&mut self) -> bool {
        let Some(slot) = self.minion.poll_dial(self.now) else { return false };
        let master = &mut self.masters[slot.0];
        master.dials += 1;
        if master.mode == Mode::Down {
            self.minion.handle_ended(slot, Cause::REFUSED, self.now);
            return true;
        }
        master.link = Some(Link {
            minion: self.minion.handle_connected(slot, &key(1), key(3), self.now),
            master: master::Connection::new(
                &key(master.key),
                key(4),
                StoreId([master.store; 8]),
                self.now,
            ),
            to_minion: vec![],
            to_master: vec![],
            gathered: Default::default(),
            jobs: VecDeque::new(),
            offset: 0,
        });
        true
    }

    /// Moves at most a frame each way. Returns whether anything happened.
    fn exchange(&mut self, slot: usize) -> bool {
        let (now, master) = (self.now, &mut self.masters[slot]);
        let Some(mut link) = master.link.take() else { return false };
        let mut out = [0; MAX_FRAME];
        let sent = self.minion.poll_transmit(&mut link.minion, &mut out, &self.memory, now);
        if let Transmit::Bytes(len) = sent {
            link.to_master.extend(&out[..len]);
            master.bytes += len;
        }
        let mut busy = sent != Transmit::Idle;
        if master.mode == Mode::Silent {
            link.to_master.clear();
        } else {
            busy |= master.serve(&mut link, now);
        }
        if let Transmit::End(cause) = sent {
            self.minion.handle_ended(Slot(slot), cause, now);
            return true;
        }
        let input =
            self.minion.handle_input(&mut link.minion, &mut link.to_minion, &self.memory, now);
        match input.event {
            Some(Event::Chunk(chunk)) => gather(&mut link.gathered[0], chunk),
            Some(Event::Run { ticket, call, .. }) => {
                self.runs.push((ticket, whole(call, &link.gathered[0])))
            }
            Some(Event::Verdict(verdict)) => self.verdicts.push(verdict),
            Some(Event::Notice(notice, body)) => {
                self.notices.push((notice, whole(body, &link.gathered[0])))
            }
            _ => {}
        }
        let consumed = input.consumed;
        link.to_minion.drain(..consumed);
        master.link = Some(link);
        busy || consumed > 0
    }
}

impl Master {
    fn serve(&mut self, link: &mut Link, now: Instant) -> bool {
        let mut out = [0; MAX_FRAME];
        let input = link.master.handle_input(&mut link.to_master, now);
        let mut written = None;
        match input.event {
            Some(master::Event::Hello { hello, .. }) => {
                self.hellos.push((hello.ended, hello.obstacle));
                let held = self.grains.last().map(|grains| Digest::of(&[grains]));
                written = match self.refusal {
                    Cause::NONE => link.master.send_acceptance(held, &mut out, now),
                    refusal => link.master.send_refusal(refusal, &mut out, now),
                };
            }
            Some(master::Event::Chunk(chunk)) => gather(&mut link.gathered[1], chunk),
            Some(master::Event::Grains(body)) => self.grains.push(whole(body, &link.gathered[1])),
            Some(master::Event::Health(health)) => self.health = health,
            Some(master::Event::Outcome(outcome, body)) => {
                self.outcomes.push((
                    outcome.number.count,
                    outcome.status,
                    whole(body, &link.gathered[1]),
                ));
                written = outcome
                    .kept_as
                    .and_then(|_| link.master.send_stored(outcome.number, &mut out, now));
            }
            _ => {}
        }
        let consumed = input.consumed;
        link.to_master.drain(..consumed);
        written = written.or_else(|| match link.master.poll_transmit(&mut out, now) {
            Transmit::Bytes(len) => Some(len),
            Transmit::End(cause) => {
                self.ended = cause;
                None
            }
            Transmit::Idle => link.next_job(&mut out, now),
        });
        link.to_minion.extend(&out[..written.unwrap_or(0)]);
        self.bytes += written.unwrap_or(0);
        consumed > 0 || written.is_some()
    }
}

impl Link {
    fn next_job(&mut self, out: &mut [u8], now: Instant) -> Option<usize> {
        let (_, _, body) = self.jobs.front()?;
        if !self.master.fits_inline(body.len()) && self.offset < body.len() {
            return self.master.send_chunk(body, &mut self.offset, out, now);
        }
        let (count, function, body) = self.jobs.pop_front()?;
        self.offset = 0;
        let job = Job { number: JobNumber { epoch: 0, count }, origin: None, jid: "1", function };
        self.master.send_job(job, &body, out, now)
    }
}

fn gather(gathered: &mut Vec<u8>, chunk: Chunk<'_>) {
    gathered.truncate(chunk.offset);
    gathered.extend(chunk.bytes);
}

fn whole(body: Body<'_>, gathered: &[u8]) -> Vec<u8> {
    match body {
        Body::Inline(bytes) => bytes.to_vec(),
        Body::Chunked(len) => gathered[..len].to_vec(),
    }
}
