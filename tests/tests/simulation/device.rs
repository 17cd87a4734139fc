//! A minion: the core over modelled flash, with jobs that only take time and leave a record.

use skosh_api::{
    call::Call,
    deflate::{Effort, deflate},
};
use skosh_core::{
    cause::Cause,
    job::{StoreId, Ticket},
    key::SecretKey,
    ledger::Ledger,
    minion::{Config, Host, Minion, Pins, Policy, Request},
    ring::{Geometry, model::Flash},
    time::{Duration, Instant},
    wire::{Capabilities, Role},
};
use skosh_data::value::Value;

use crate::server::Job;

pub const JOBS: usize = 24;
pub const NOR: Geometry = Geometry { sector_size: 4096, sectors: 4, write_unit: 4, sync_unit: 4 };
/// A file behind a cache, which a power cut empties.
pub const FILE: Geometry =
    Geometry { sector_size: 8192, sectors: 4, write_unit: 1, sync_unit: 512 };

pub struct Device {
    pub config: Config,
    pub key: SecretKey,
    /// `None` while it is off.
    pub core: Option<Minion<Flash, JOBS>>,
    /// The flash while it is off.
    flash: Option<Flash>,
    pub memory: Memory,
    booted: Instant,
    running: Vec<(Instant, usize)>,
    /// Every job that it has ever begun.
    pub runs: Vec<BegunJob>,
    /// What each of its jobs returns as its code.
    pub retcode: i32,
}

#[derive(Default)]
pub struct Memory {
    pub grains: Vec<u8>,
    /// For each master, the chunks that have come of its long body.
    pub gathered: [Vec<u8>; 3],
    /// Each result, and its deflated form if the device has that capability.
    results: Vec<(Ticket, Vec<u8>, Option<Vec<u8>>)>,
    /// The id and body of each request that is on offer.
    pub requests: Vec<(u32, Vec<u8>)>,
    pub replies: Vec<(u32, bool, Value)>,
}

pub struct BegunJob {
    pub ticket: Ticket,
    pub jid: String,
    pub read_only: bool,
    /// Whether a minion would exempt it from blackout and from its job limit.
    pub is_from_template: bool,
    pub result: Vec<u8>,
    pub began: Instant,
    /// `None` while it runs, and for good if the power was cut first.
    pub ended: Option<Instant>,
    /// When the result was synced to the ledger, and how much the flash had been written by then.
    pub kept: Option<(Instant, u64)>,
}

/// The memory as the connection to one master sees it.
pub struct View<'a> {
    pub memory: &'a Memory,
    pub unfinished: &'a [u8],
}

impl Host for View<'_> {
    fn is_read_only(&self, function: &str) -> bool {
        function == Job::PING.function
    }

    fn unfinished(&self) -> &[u8] {
        self.unfinished
    }

    fn grains(&self) -> &[u8] {
        &self.memory.grains
    }

    fn result(&self, ticket: Ticket) -> Option<&[u8]> {
        self.memory
            .results
            .iter()
            .rfind(|(held, ..)| *held == ticket)
            .map(|(_, result, _)| &result[..])
    }

    fn deflated_result(&self, ticket: Ticket) -> Option<&[u8]> {
        self.memory.results.iter().rfind(|(held, ..)| *held == ticket)?.2.as_deref()
    }

    fn request(&self, _: StoreId, after: u32) -> Option<Request<'_>> {
        self.memory.requests.iter().find(|(id, _)| *id > after).map(|(id, body)| Request {
            id: *id,
            name: "ask",
            body,
        })
    }
}

impl Device {
    /// Off, and of the default size: change `config` before it boots.
    pub fn new(index: usize, masters: usize, geometry: Geometry) -> Self {
        let config = Config {
            id: format!("till-{index}").as_str().try_into().unwrap(),
            role: Role::AGENT,
            version: "0.1.0",
            target: "simulated",
            capabilities: Capabilities::NOTICES | Capabilities::RESUME | Capabilities::STREAMS,
            max_frame: 16384,
            max_call: 1 << 20,
            max_jobs: 4,
            heartbeat: Duration::from_secs(30),
            masters,
            policy: Policy::All,
        };
        let mut key = [0x55; 32];
        key[8..16].copy_from_slice(&(index as u64).to_le_bytes());
        let (key, flash) = (SecretKey::from_bytes(key), Some(Flash::new(geometry)));
        Self {
            config,
            key,
            core: None,
            flash,
            memory: Memory::default(),
            booted: Instant::START,
            running: vec![],
            runs: vec![],
            retcode: 0,
        }
    }

    /// Its own clock, which starts again at each boot.
    pub fn local(&self, now: Instant) -> Instant {
        Instant::START + now.since(self.booted)
    }

    pub fn global(&self, local: Instant) -> Instant {
        self.booted + local.since(Instant::START)
    }

    pub fn flash(&mut self) -> &mut Flash {
        self.flash.as_mut().unwrap_or_else(|| self.core.as_mut().unwrap().ledger().storage())
    }

    pub fn boot(&mut self, seed: u32, now: Instant) {
        let Some(mut flash) = self.flash.take() else { return };
        flash.power_on();
        let mut core = Minion::new(
            self.config.clone(),
            Pins::new(),
            Ledger::open(flash).0,
            Cause::CRASHED,
            seed,
        );
        let grains =
            skosh_data::map! { "padding" => Value::Bytes(vec![seed as u8 % 2; 400]) }.encode();
        core.set_grains(&grains).unwrap();
        (self.core, self.booted, self.memory) =
            (Some(core), now, Memory { grains, ..Memory::default() });
    }

    pub fn power_off(&mut self) {
        if let Some(mut core) = self.core.take() {
            self.flash = Some(core.ledger().storage().clone());
            self.running.clear();
        }
    }

    pub fn begin(&mut self, ticket: Ticket, jid: &str, function: &str, call: &[u8], now: Instant) {
        let call = Call::decode(call).expect("a job arrives whole");
        let arguments = &call.arguments.positional;
        let [millis, len] = [0, 1].map(|at| arguments[at].as_int().unwrap() as usize);
        let result = Value::Bytes(jid.bytes().cycle().take(len).collect()).encode();
        self.running.push((now + Duration::from_millis(millis as u64), self.runs.len()));
        self.runs.push(BegunJob {
            ticket,
            jid: jid.into(),
            read_only: function == Job::PING.function,
            is_from_template: call.is_from_template(),
            result,
            began: now,
            ended: None,
            kept: None,
        });
        assert!(self.running.len() <= JOBS, "more jobs are running than the ledger holds");
    }

    /// Finishes one job whose time has come, if there is one.
    pub fn finish_one(&mut self, now: Instant) -> bool {
        let Some(at) = self.running.iter().position(|&(due, _)| due <= now) else {
            return false;
        };
        let (run, core) = (&mut self.runs[self.running.remove(at).1], self.core.as_mut().unwrap());
        core.finish(run.ticket, self.retcode, &run.result);
        run.ended = Some(now);
        if !run.read_only && !core.ledger().is_degraded() {
            run.kept = Some((now, core.ledger().storage().bytes_written()));
        }
        self.memory.results.retain(|&(ticket, ..)| core.ledger().holds(ticket));
        let deflates = self.config.capabilities.contains(Capabilities::DEFLATE);
        let deflated = deflates.then(|| deflate(&run.result, Effort::Quick)).flatten();
        self.memory.results.push((run.ticket, run.result.clone(), deflated));
        true
    }

    pub fn deadline(&self) -> Option<Instant> {
        let dial = self.core.as_ref()?.dial_deadline().map(|local| self.global(local));
        self.running.iter().map(|&(due, _)| due).chain(dial).min()
    }
}
