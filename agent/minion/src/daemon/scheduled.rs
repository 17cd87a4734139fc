//! Running the schedule: its clock, its jobs' way through the ledger to a master, and the pillar's
//! policy. With no schedule, both of its tasks sleep until there is one.

use std::{
    cell::{Cell, RefCell},
    fs,
    rc::Rc,
    time::Duration,
};

use async_io::Timer;
use skosh_api::{
    call::Call,
    policy::{BLACKOUT, PillarPolicy},
    requests,
    schedule::Entry,
};
use skosh_core::{
    job::{JobNumber, Status, StoreId, Ticket},
    ledger::OwnJob,
    minion::Slot,
    wire::MAX_REQUEST,
};
use skosh_data::{
    calendar::WallTime,
    map,
    text::{printable, quoted},
    value::{Map, Value},
};
use skosh_host::{clock, disk};
use skosh_os::machine;
use smol::{Task, future::FutureExt};

use super::{agent::Agent, files::FileLedger};
use crate::{
    job::{Daemon, Job, requests::RequestError, results::MAX_SCHEDULED_RESULT},
    schedule::{MINE, Now, Schedule, ScheduledRun, stored::Stored},
    system::files::kept,
};

/// How long to wait before a retry, after a master has failed to store a result.
const RETRY_AFTER: Duration = Duration::from_secs(60);

/// The state that the schedule's two tasks share with the rest of the agent.
#[derive(Default)]
pub(super) struct Scheduled {
    schedule: RefCell<Schedule>,
    /// This is set when the settings have changed, so that the entries are read again.
    pub is_stale: Cell<bool>,
    pub policy: RefCell<PillarPolicy>,
    /// Fired when the schedule may have something new to run or to deliver.
    pub news: event_listener::Event,
    last_jid: Cell<WallTime>,
    /// The masters whose mines have had this interval's update.
    mined: RefCell<Vec<StoreId>>,
    /// The request for the pillar's policy, while it is unanswered.
    asking: Cell<Option<Task<()>>>,
}

fn now() -> Now {
    let utc = skosh_host::clock::wall().0 / 1_000_000;
    Now { steady: clock::now(), utc, local: utc.saturating_add_signed(machine::utc_offset()) }
}

impl Agent {
    pub(super) fn start_schedule(self: &Rc<Self>) {
        let stored = Stored::read(&self.shared.settings().state_dir).unwrap_or_else(|error| {
            log::warn!("the stored schedule cannot be read, and begins afresh: {error}");
            Stored::default()
        });
        self.scheduled.policy.replace(stored.policy.clone());
        let startup = self.shared.settings().startup_states.clone();
        self.scheduled.schedule.replace(Schedule::new(stored, startup));
        self.scheduled.is_stale.set(true);
        self.executor.spawn(self.clone().keep_time()).detach();
        self.executor.spawn(self.clone().deliver()).detach();
    }

    /// Asks for the pillar's policy if ours may be out of date. It is called when a master accepts
    /// this minion, and when one sends its policy's `digest`. A master sends no digest for an empty
    /// policy, so a minion that holds one must ask on each connection.
    pub(super) fn review_policy(self: &Rc<Self>, master: Option<StoreId>, digest: Option<&[u8]>) {
        self.scheduled.news.notify(usize::MAX);
        self.spooled.review();
        let held = self.policy();
        if digest.map_or(held.0.is_empty(), |digest| digest == held.digest().0) {
            return;
        }
        let shared = self.shared.clone();
        let ask = async move {
            match shared.requests.ask("", master, requests::PILLAR_POLICY, &map! {}).await {
                Ok(policy) => shared.take_policy(policy),
                Err(why) => {
                    log::warn!("kept the pillar's old schedule: {}", printable(&why.to_string()))
                }
            }
        };
        self.scheduled.asking.set(Some(self.executor.spawn(ask)));
    }

    async fn keep_time(self: Rc<Self>) {
        let mut saved = self.scheduled.schedule.borrow().stored.clone();
        loop {
            let deadline = self.begin_due(&mut saved);
            let news = self.scheduled.news.listen();
            let due = deadline.map_or_else(Timer::never, Timer::at);
            news.or(async { _ = due.await }).await;
        }
    }

    /// Starts the runs that are due, and returns when the next is. `saved` is what the file holds.
    fn begin_due(self: &Rc<Self>, saved: &mut Stored) -> Option<std::time::Instant> {
        let (mut schedule, settings) =
            (self.scheduled.schedule.borrow_mut(), self.shared.settings());
        let policy = self.policy();
        if self.scheduled.is_stale.take() || policy != schedule.stored.policy {
            schedule.stored.policy = policy;
            schedule.arrange(&settings, now());
            self.arrange_beacons(&settings, &schedule.stored.policy);
            if settings.runs.kept_plan_size.is_none() {
                // The plan holds secrets, so it goes as soon as it is no longer wanted.
                let folder = kept::folder(&settings);
                drop(disk::call(&settings.state_dir, || fs::remove_dir_all(folder)));
            }
        }
        let is_connected = (0..settings.masters.len()).any(|master| self.is_connected_to(master));
        if !is_connected {
            let plan = kept::folder(&settings).join(kept::PLAN);
            schedule.has_kept_plan = settings.runs.kept_plan_size.is_some()
                && disk::call(&settings.state_dir, move || plan.exists()) == Ok(true);
        }
        let mut core = self.core.borrow_mut();
        let (runs, deadline) = schedule.poll(now(), is_connected, self.noise);
        schedule.prune(&core.ledger().own_jobs().map(|job| job.number.epoch).collect::<Vec<_>>());
        drop(core);
        // The file is written before the runs begin, so that a run which ends the minion is not
        // repeated at the next start as a missed one.
        if schedule.stored != *saved {
            match schedule.stored.write(&settings.state_dir) {
                Ok(()) => saved.clone_from(&schedule.stored),
                Err(error) => log::warn!("the schedule goes on from memory only: {error}"),
            }
        }
        for run in runs {
            match &run.armed.name[..] {
                MINE => self.scheduled.mined.borrow_mut().clear(),
                _ => self.begin(run, &schedule.stored.policy, None),
            }
        }
        self.update_mines(&schedule, settings.masters.len());
        deadline.map(clock::to_std)
    }

    /// Begins a run that is out of turn, and returns whether it could.
    pub(super) fn begin_now(self: &Rc<Self>, name: &str, entry: Entry) -> bool {
        let run = self.scheduled.schedule.borrow_mut().run_now(name, entry);
        self.scheduled.news.notify(usize::MAX);
        run.map(|run| self.begin(run, &self.policy(), None)).is_some()
    }

    /// Each master has a mine and a pillar of its own, so each gets its own run in an interval. One
    /// that is away gets it when it is back.
    fn update_mines(self: &Rc<Self>, schedule: &Schedule, masters: usize) {
        let mut mined = self.scheduled.mined.borrow_mut();
        for slot in 0..masters {
            let store = self.core.borrow().connected_store(Slot(slot));
            if let Some(store) = store.filter(|store| !mined.contains(store))
                && let Some(run) = schedule.mine_run()
            {
                mined.insert(0, store);
                mined.truncate(2 * masters);
                self.begin(run, &schedule.stored.policy, Some(store));
            }
        }
    }

    fn begin(self: &Rc<Self>, run: ScheduledRun, policy: &PillarPolicy, master: Option<StoreId>) {
        let (armed, last_jid) = (run.armed.clone(), &self.scheduled.last_jid);
        let time = skosh_host::clock::wall();
        // Entries that are due together can read the same time from a coarse clock.
        let is_repeat = last_jid.get().0.checked_sub(time.0).is_some_and(|ahead| ahead < 1000);
        last_jid.set(if is_repeat { WallTime(last_jid.get().0 + 1) } else { time });
        let jid = last_jid.get().jid();
        let mut ticket = None;
        if armed.entry.return_job {
            ticket = claim(self.core.borrow_mut().ledger(), armed.tag, &jid);
            if ticket.is_none() {
                return log::warn!("schedule {}: {}", quoted(&armed.name), Status::BUSY.sentence());
            }
        }
        let mut call = Call { arguments: armed.entry.arguments.clone(), context: Map::new() };
        call.context.insert("schedule", &armed.name[..]);
        let fun = armed.entry.function.clone();
        let name = format!("job {jid} ({}, schedule {})", printable(&fun), quoted(&armed.name));
        let job = match policy.blocks(&fun) {
            true => Err(BLACKOUT),
            false => Ok(Job { jid, fun, call, master }),
        };
        self.spawn_job(ticket, name, &armed.entry.function, job, Some(run));
    }

    /// Hands each finished job to a master, oldest first, and forgets it once that has stored it.
    async fn deliver(self: Rc<Self>) {
        loop {
            let Some((number, jid, report)) = self.next_report() else {
                self.scheduled.news.listen().await;
                continue;
            };
            match self.shared.requests.ask(&jid, None, requests::SCHEDULED, &report).await {
                Ok(_) => {
                    let mut core = self.core.borrow_mut();
                    // The result may have been evicted meanwhile, and its number reused.
                    if core.ledger().own_jobs().any(|job| job.number == number && job.jid == jid) {
                        core.ledger().forget_own(number);
                    }
                    drop(core);
                    self.release_results();
                }
                // No pause is needed, because the next request waits for a master too.
                Err(RequestError::Unanswered) => {}
                Err(why) => {
                    log::warn!("the result of job {jid} waits: {}", printable(&why.to_string()));
                    Timer::after(RETRY_AFTER).await;
                }
            }
        }
    }

    fn next_report(&self) -> Option<(JobNumber, String, Value)> {
        let mut core = self.core.borrow_mut();
        let finished = |job: OwnJob<'_>| Some((job.number, job.jid.to_owned(), job.ending?));
        let (number, jid, (mut status, retcode, len)) =
            core.ledger().own_jobs().find_map(finished)?;
        let schedule = self.scheduled.schedule.borrow();
        let call = schedule.stored.calls.iter().find(|(tag, _)| *tag == number.epoch.into());
        let mut report = call.and_then(|(_, call)| call.as_map()).cloned().unwrap_or_default();
        report.insert("jid", &jid[..]);
        report.insert("retcode", retcode);
        // The size allows for the two keys that are added below.
        let size = |report: &Map| Value::Map(report.clone()).encode().len() + 32;
        if size(&report) + len.min(MAX_SCHEDULED_RESULT) > MAX_REQUEST {
            report.0.retain(|(key, _)| matches!(key.as_str(), Some("jid" | "retcode" | "fun")));
        }
        let fits = size(&report) + len <= MAX_REQUEST;
        let body = (status == Status::RETURNED && fits).then(|| {
            self.held_result(Ticket::own(number)).or_else(|| {
                let mut body = vec![0; len];
                core.ledger().read_own(number, &mut body).then_some(body)
            })
        });
        if status == Status::RETURNED && body.as_ref().is_none_or(Option::is_none) {
            status = Status::CUT;
        }
        report.insert("status", u32::from(status.0));
        report.insert("return", Value::Bytes(body.flatten().unwrap_or_default()));
        Some((number, jid, report.into()))
    }
}

/// Claims a place in the ledger. When it is full, this evicts the oldest result of the entry that
/// has the most waiting. So a job that runs each minute does not push out the night's one state
/// run.
fn claim(ledger: &mut FileLedger, tag: u32, jid: &str) -> Option<Ticket> {
    let held: Vec<_> = ledger.own_jobs().map(|job| (job.number, job.ending.is_some())).collect();
    let last = held.iter().map(|(number, _)| number.count).max();
    let number = JobNumber { epoch: tag, count: last.unwrap_or(0).wrapping_add(1) };
    if ledger.claim_own(number, jid) {
        return Some(Ticket::own(number));
    }
    let finished = || held.iter().filter(|(_, is_finished)| *is_finished).map(|(it, _)| *it);
    let siblings = |of: &JobNumber| finished().filter(|other| other.epoch == of.epoch).count();
    ledger.forget_own(finished().rev().max_by_key(siblings)?);
    log::warn!("dropped an old result of the schedule: too many wait for a master");
    ledger.claim_own(number, jid).then_some(Ticket::own(number))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::daemon::ledger_file::LedgerFile;

    #[test]
    fn at_the_limit_the_busiest_entry_gives_up_its_oldest_result() {
        const MAX: usize = FileLedger::MAX_OWN;
        let dir = tempfile::tempdir().unwrap();
        let (ledger, _) = FileLedger::open(LedgerFile::new(dir.path(), 64 << 10));
        let settings = skosh_host::settings::MinionSettings::load(dir.path()).unwrap().settings;
        let config = crate::identity::config(&settings, "a", skosh_core::wire::Role::AGENT, 0);
        let (pins, cause) = Default::default();
        let mut core = skosh_core::minion::Minion::new(config, pins, ledger, cause, 0);
        for run in 0..MAX + 2 {
            let ticket = claim(core.ledger(), (run > 0).into(), &run.to_string()).unwrap();
            core.finish(ticket, 0, b"\xc3");
        }
        let jids: Vec<_> = core.ledger().own_jobs().map(|job| job.jid.to_owned()).collect();
        assert_eq!((jids.len(), &jids[..2]), (MAX, &["0".into(), "3".into()][..]));
        let running = (0..=MAX).filter_map(|_| claim(core.ledger(), 1, "running"));
        assert_eq!(running.count(), MAX);
    }
}
