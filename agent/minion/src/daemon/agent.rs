//! The state that the agent's tasks share: the protocol core, and the results and grains that it
//! sends.

use std::{
    cell::{Cell, Ref, RefCell},
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use event_listener::Event;
use skosh_api::{
    call::Call,
    catalogue::{CATALOGUE, GrainsNeeded},
    deflate::{Effort, deflate},
    policy::PillarPolicy,
};
use skosh_core::{
    cause::Cause,
    job::{StoreId, Ticket},
    minion::{Connection, Host, Minion, Request, Slot, State},
    wire::{Capabilities, Digest, MAX_GRAINS, Role},
};
use skosh_data::{
    text::printable,
    value::{Map, Value},
};
use skosh_host::{clock, settings::MinionSettings};
use smol::{LocalExecutor, Task};

use super::{
    files::{Files, JOBS, Opened},
    ledger_file::LedgerFile,
    reconfigure::Reconfiguration,
};
use crate::{
    daemon::{
        dial::Failure,
        status::{MasterStatus, Status},
    },
    identity,
    job::{
        Change, Daemon, Job, Return, Shared,
        requests::Offer,
        results::Results,
        workers::{Workers, within},
    },
    modules,
    schedule::ScheduledRun,
    system::grains,
};

/// How long the first jobs and the master wait for the grains that need the resolver.
const GRAINS_PATIENCE: Duration = Duration::from_millis(200);
/// A longer result is deflated on a thread, so that it holds up no heartbeat.
const DEFLATED_AT_ONCE: usize = 64 << 10;
/// While these are busy, a long result goes as it is.
static DEFLATERS: Workers = Workers::new("compressions", 2);

pub(super) struct Agent {
    pub executor: Rc<LocalExecutor<'static>>,
    pub core: RefCell<Minion<LedgerFile, JOBS>>,
    memory: RefCell<Memory>,
    pub files: RefCell<Files>,
    /// This fires whenever the core may have something new to send, or a new deadline.
    pub changed: Event,
    /// This fires whenever the supervisor or a link has run, even only for a heartbeat.
    pub stirred: Event,
    /// While this is set, every connection closes and gives it as the cause.
    pub closing: Cell<Option<Cause>>,
    /// For each master, its last failure and how many have come in a row.
    failures: RefCell<Vec<(Failure, usize)>>,
    pub noise: u32,
    pub scheduled: super::scheduled::Scheduled,
    pub spooled: super::spooled::Spooled,
    pub beacons: super::beacons::Beacons,
    pub shared: Rc<Shared>,
    gathering: RefCell<Option<Task<()>>>,
    /// This is set while this version is an update that no master has accepted yet.
    pub trial: Cell<Option<super::handover::Trial>>,
    pub reconfiguration: RefCell<Option<Reconfiguration>>,
}

/// The bodies that the core reads when it sends.
#[derive(Default)]
struct Memory {
    /// This is empty until the grains are first gathered.
    grains: Vec<u8>,
    deflated_grains: Option<Vec<u8>>,
    /// The start of a long body whose connection ended, and the master that it came from.
    unfinished: Option<(Slot, Vec<u8>)>,
}

/// All that the core reads from, borrowed for one call.
pub(super) struct View<'a> {
    memory: Ref<'a, Memory>,
    results: Ref<'a, Results>,
    requests: Offer<'a>,
    unfinished: &'a [u8],
}

impl Host for View<'_> {
    fn is_read_only(&self, function: &str) -> bool {
        modules::is_read_only(function)
    }

    fn is_urgent(&self, function: &str) -> bool {
        CATALOGUE.is_urgent(function)
    }

    fn unfinished(&self) -> &[u8] {
        self.unfinished
    }

    fn grains(&self) -> &[u8] {
        let Memory { grains, deflated_grains, .. } = &*self.memory;
        deflated_grains.as_ref().filter(|_| self.requests.inflates).unwrap_or(grains)
    }

    fn request(&self, store: StoreId, after: u32) -> Option<Request<'_>> {
        self.requests.request(store, after)
    }

    fn result(&self, ticket: Ticket) -> Option<&[u8]> {
        self.results.get(ticket)
    }

    fn deflated_result(&self, ticket: Ticket) -> Option<&[u8]> {
        self.results.deflated(ticket).filter(|_| self.requests.inflates)
    }
}

impl Daemon for Agent {
    fn announce_grains(&self, grains: Map) {
        // A gathering that is under way began earlier, and must not overwrite these.
        self.gathering.take();
        self.set_grains(grains);
    }

    fn policy(&self) -> PillarPolicy {
        self.scheduled.policy.borrow().clone()
    }

    fn set_policy(&self, policy: PillarPolicy) {
        self.scheduled.policy.replace(policy);
        self.scheduled.news.notify(usize::MAX);
    }

    fn is_connected_to(&self, master: usize) -> bool {
        self.core.borrow().report(Slot(master)).is_some_and(|it| it.state == State::Connected)
    }

    fn has_master(&self) -> bool {
        let mut reports = (0..).map_while(|slot| self.core.borrow().report(Slot(slot)));
        reports.any(|it| it.state == State::Connected && it.salt != Cause::SALT_UNREACHABLE)
    }

    fn has_waiting_events(&self) -> bool {
        self.spooled.has_backlog()
    }

    fn review_spools(&self) {
        self.spooled.review();
    }

    fn rearrange_schedule(&self) {
        self.scheduled.is_stale.set(true);
        self.scheduled.news.notify(usize::MAX);
    }

    fn run_entry(self: Rc<Self>, name: &str, entry: skosh_api::schedule::Entry) -> bool {
        self.begin_now(name, entry)
    }

    fn is_reconfiguring(&self) -> bool {
        self.reconfiguration.borrow().is_some()
    }

    fn propose(&self, change: Change) {
        self.reconfiguration.replace(Some(Reconfiguration::new(change)));
    }
}

impl Agent {
    pub(super) async fn start(
        settings: MinionSettings,
        opened: Opened,
        executor: Rc<LocalExecutor<'static>>,
    ) -> Result<Rc<Self>, super::Error> {
        let id = identity::id(&settings, opened.0.identity()).await?;
        let (mut files, ledger, last_stop) = *opened;
        log::info!("skosh-minion {} starts as {id}", crate::build_info::version());
        files.adopt(&settings, &id);
        // The seed does not come from the random generator, because that may be broken.
        let [a, b, c, d, ..] =
            Digest::of(&[id.as_bytes(), &skosh_host::clock::wall().0.to_le_bytes()]).0;
        let noise = u32::from_le_bytes([a, b, c, d]);
        let config = identity::config(&settings, &id, Role::AGENT, noise);
        let core = Minion::new(
            config,
            identity::pins(&settings, files.identity()),
            ledger,
            last_stop,
            noise,
        );
        let agent = Rc::new(Self {
            executor,
            failures: RefCell::new(vec![Default::default(); settings.masters.len()]),
            shared: Shared::new(settings),
            core: RefCell::new(core),
            memory: RefCell::default(),
            files: RefCell::new(files),
            changed: Event::new(),
            stirred: Event::new(),
            closing: Cell::new(None),
            noise,
            gathering: RefCell::new(None),
            scheduled: Default::default(),
            spooled: Default::default(),
            beacons: Default::default(),
            trial: Cell::new(None),
            reconfiguration: RefCell::default(),
        });
        agent.shared.set_id(&id);
        agent.shared.set_daemon(Rc::<Self>::downgrade(&agent));
        crate::system::files::scratch::claim(&agent.shared.settings().state_dir, &id);
        agent.take_over();
        agent.undo_unfinished_change();
        #[cfg(feature = "state")]
        agent.resume_run_on_trial();
        agent.assess_health();
        agent.gather_grains();
        agent.start_schedule();
        agent.start_spools();
        Ok(agent)
    }

    /// Puts new settings into effect. If `reconnect` is set, every link must have ended first.
    pub(super) fn apply(self: &Rc<Self>, settings: MinionSettings, reconnect: bool) {
        if reconnect {
            let id = settings.id.clone().unwrap_or_else(|| self.shared.id());
            let mut files = self.files.borrow_mut();
            // Pins on trial must not replace the stored ones.
            if !self.is_trying() {
                files.adopt(&settings, &id);
            }
            let config = identity::config(&settings, &id, Role::AGENT, self.noise);
            self.core.borrow_mut().reconfigure(
                config,
                identity::pins(&settings, files.identity()),
                clock::now(),
            );
            self.failures.replace(vec![Default::default(); settings.masters.len()]);
            self.shared.set_id(&id);
        }
        self.shared.set_settings(settings);
        self.rearrange_schedule();
        self.gather_grains();
    }

    pub(super) fn view<'a>(&'a self, connection: &Connection, unfinished: &'a [u8]) -> View<'a> {
        let requests = self.shared.requests.offer(connection.master_has(Capabilities::DEFLATE));
        let (memory, results) = (self.memory.borrow(), self.shared.results.borrow());
        View { memory, results, requests, unfinished }
    }

    /// Only the latest is kept, so that absent masters together hold no more than one body.
    pub(super) fn keep_unfinished(&self, slot: Slot, chunks: Vec<u8>) {
        if !chunks.is_empty() {
            self.memory.borrow_mut().unfinished = Some((slot, chunks));
        }
    }

    pub(super) fn take_unfinished(&self, slot: Slot) -> Vec<u8> {
        let unfinished = self.memory.borrow_mut().unfinished.take_if(|(from, _)| *from == slot);
        unfinished.map(|(_, chunks)| chunks).unwrap_or_default()
    }

    pub(super) fn notify(&self) {
        self.changed.notify(usize::MAX);
    }

    pub(super) fn poll_dial(&self) -> Option<Slot> {
        self.core.borrow_mut().poll_dial(clock::now())
    }

    pub(super) fn failures_in_a_row(&self, slot: Slot) -> usize {
        self.failures.borrow().get(slot.0).map_or(0, |&(_, count)| count)
    }

    pub(super) fn handle_ended(&self, slot: Slot, failure: Failure) {
        let mut core = self.core.borrow_mut();
        let had_verdict = core.report(slot).is_some_and(|report| report.state != State::Connecting);
        core.handle_ended(slot, failure.cause, clock::now());
        if let Some((last, count)) = self.failures.borrow_mut().get_mut(slot.0) {
            (*last, *count) = (failure, if had_verdict { 0 } else { count.wrapping_add(1) });
        }
        self.notify();
    }

    /// Frees the results that are no longer needed, or can no longer be kept.
    pub(super) fn release_results(&self) {
        let core = self.core.borrow();
        let has_freed = self.shared.results.borrow_mut().release(
            &|ticket| core.holds(ticket),
            &|store| core.is_connected(store),
            clock::now(),
        );
        drop(core);
        if has_freed {
            self.shared.jobs.wake();
        }
        // A dial to a standby master, or a change of settings, may have waited for these results.
        if has_freed || self.is_step_due() {
            self.notify();
        }
    }

    pub(super) fn run_job(self: &Rc<Self>, ticket: Ticket, jid: &str, function: &str, call: &[u8]) {
        // The log leaves out the arguments, which may hold secrets.
        let name = format!("job {} ({})", printable(jid), printable(function));

        let job = Call::decode(call).map(|call| Job {
            jid: jid.into(),
            fun: function.into(),
            call,
            master: Some(ticket.store),
        });
        self.spawn_job(
            Some(ticket),
            name,
            function,
            job.ok_or("ERROR: the job's arguments cannot be read"),
            None,
        );
    }

    /// Runs a job in the background. If `job` is an error, that text is the job's return. Without a
    /// ticket the result is discarded.
    pub(super) fn spawn_job(
        self: &Rc<Self>,
        ticket: Option<Ticket>,
        name: String,
        function: &str,
        job: Result<Job, &'static str>,
        scheduled: Option<ScheduledRun>,
    ) {
        let level =
            if modules::is_read_only(function) { log::Level::Debug } else { log::Level::Info };
        log::log!(level, "{name} begins");
        let jid = job.as_ref().map(|job| job.jid.clone()).unwrap_or_default();
        let work = job.map(|job| modules::run(self.shared.clone(), job));
        let agent = self.clone();
        let needs_grains = CATALOGUE.function_or_default(function).grains != GrainsNeeded::None;
        let task = async move {
            while needs_grains && agent.memory.borrow().grains.is_empty() {
                agent.changed.listen().await;
            }
            let returned = match work {
                Ok(work) => work.await,
                Err(why) => Return { value: why.into(), retcode: 1 },
            };
            #[cfg(feature = "state")]
            let returned = agent.conclude_if_on_trial(&jid, returned).await;
            let Return { value, retcode } = returned;
            drop(scheduled);
            if let Some(ticket) = ticket {
                let (result, deflated) = agent.pack(ticket, value).await;
                agent.keep_result(ticket, retcode, result);
                agent.shared.results.borrow_mut().set_deflated(ticket, deflated);
            }
            // This comes after the ledger, so that a job that the log calls ended is never reported
            // as interrupted.
            log::log!(level, "{name} ends with return code {retcode}");
            agent.handle_job_ended(&jid, ticket);
            // This may have been the job that frees the disk, or the one that finds it full.
            if agent.core.borrow().health() == Cause::DISK_DEGRADED {
                agent.upkeep();
            } else {
                agent.assess_health();
            }
        };
        self.executor.spawn(task).detach();
    }

    pub(super) fn finish(&self, ticket: Ticket, retcode: i32, value: &Value) {
        self.keep_result(ticket, retcode, value.encode());
    }

    /// A result's bytes, and their deflated form if a master may be sent that.
    async fn pack(&self, ticket: Ticket, value: Value) -> (Vec<u8>, Option<Vec<u8>>) {
        let result = Arc::new(value.encode());
        drop(value);
        let effort = Effort::for_len(result.len());
        // A scheduled job's result travels inside a request.
        let is_own = ticket == Ticket::own(ticket.number);
        let deflated = match result.len() {
            _ if is_own || self.shared.requests.stays_plain.get() => None,
            ..=DEFLATED_AT_ONCE => deflate(&result, effort),
            _ => {
                let own = result.clone();
                self.shared.results.borrow_mut().announce(ticket, result.len());
                let deflated = DEFLATERS.run(Box::new(move || deflate(&own, effort))).await;
                // One that is too long to be held stops counting, and may have held jobs back.
                self.shared.jobs.wake();
                deflated.ok().flatten()
            }
        };
        (Arc::unwrap_or_clone(result), deflated)
    }

    fn keep_result(&self, ticket: Ticket, retcode: i32, result: Vec<u8>) {
        self.core.borrow_mut().finish(ticket, retcode, &result);
        self.shared.results.borrow_mut().hold(ticket, result, clock::now());
        self.release_results();
        if ticket == Ticket::own(ticket.number) {
            self.scheduled.news.notify(usize::MAX);
        }
    }

    pub(super) fn held_result(&self, ticket: Ticket) -> Option<Vec<u8>> {
        self.shared.results.borrow().get(ticket).map(Vec::from)
    }

    /// Gathers the grains afresh, in the background.
    pub(super) fn gather_grains(self: &Rc<Self>) {
        let (agent, id, settings) = (self.clone(), self.shared.id(), self.shared.settings());
        let task = async move {
            let mut all = std::pin::pin!(grains::gather(&id, &settings));
            if agent.memory.borrow().grains.is_empty() {
                match within(GRAINS_PATIENCE, &mut all).await {
                    Some(grains) => return agent.set_grains(grains),
                    None => agent.set_grains(grains::gather_quick(&id, &settings).await),
                }
            }
            agent.set_grains(all.await);
        };
        self.gathering.replace(Some(self.executor.spawn(task)));
    }

    pub(super) fn set_grains(&self, mut grains: Map) {
        self.add_faults(&mut grains);
        let packed = Value::Map(grains.clone()).encode();
        let oversized = self.core.borrow_mut().set_grains(&packed).err().map(|_| packed.len());
        if oversized.is_some() {
            log::error!(
                "the grains take {} bytes, over the limit of {MAX_GRAINS}, so masters do not get them; set fewer",
                packed.len()
            );
        }
        self.memory.borrow_mut().deflated_grains = deflate(&packed, Effort::Quick);
        self.memory.borrow_mut().grains = packed;
        self.shared.set_grains(grains);
        let before = std::mem::replace(&mut self.files.borrow_mut().oversized_grains, oversized);
        if before != oversized {
            self.assess_health();
        }
        self.notify();
    }

    pub(super) fn save_status(&self) {
        let status = self.status(true);
        self.files.borrow_mut().status.save(status);
        // Any call on the disk may have been the one that found it dead.
        let is_hung = skosh_host::disk::check(&self.shared.settings().state_dir).is_err();
        if is_hung && self.files.borrow().health().cause != Cause::DISK_DEGRADED {
            self.assess_health();
        }
    }

    pub(super) fn note_clean_stop(&self) {
        let status = self.status(false);
        self.files.borrow_mut().status.save(status);
    }

    fn status(&self, running: bool) -> Status {
        let (core, settings, failures, files) = (
            self.core.borrow(),
            self.shared.settings(),
            self.failures.borrow(),
            self.files.borrow(),
        );
        let masters = settings.masters.iter().zip(failures.iter()).enumerate().filter_map(
            |(slot, (address, (failure, _)))| {
                Some(MasterStatus::new(address, core.report(Slot(slot))?, failure))
            },
        );
        Status {
            running,
            id: self.shared.id(),
            health: files.health().clone(),
            masters: masters.collect(),
        }
    }
}
