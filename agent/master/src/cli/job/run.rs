//! Giving one command's jobs and waiting for them. There is one job in all, or one for each step of
//! a batch run and for each function of a compound command.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use skosh_data::value::Value;

use super::{Flags, Report, accepted, live::Live};
use crate::{
    cli::{
        Error,
        client::{Client, Published},
        debug, print, python_list, remark, targets,
    },
    control::{Answer, Publication, Reply, Request, queue::Portion},
};

/// The shell's convention for an end by SIGINT.
const INTERRUPTED: u8 = 130;

pub(super) struct Run<'a, 'f> {
    flags: &'f Flags,
    client: &'a mut Client,
    report: &'a mut Report<'f>,
    /// A job for each function, and the index of the one that is out.
    steps: Vec<Publication>,
    step: usize,
    /// The minions that have answered this function, and wait for the next.
    continuing: Vec<String>,
    /// In a batch run, the minions whose turn has not come, and how many may run at once.
    queued: VecDeque<String>,
    window: usize,
    /// With `--batch-wait`, when each place that a return has freed may be filled.
    resting: Vec<Instant>,
    /// The minions that have a job, and its id once that is known.
    awaited: BTreeMap<String, String>,
    /// The minions of the job whose id is not known yet.
    unnamed: Vec<String>,
    live: Live,
}

impl<'a, 'f> Run<'a, 'f> {
    pub(super) fn new(
        flags: &'f Flags,
        client: &'a mut Client,
        report: &'a mut Report<'f>,
        steps: Vec<Publication>,
    ) -> Self {
        let (step, continuing, queued, window, resting, awaited, unnamed) = Default::default();
        Self {
            flags,
            client,
            report,
            steps,
            step,
            continuing,
            queued,
            window,
            resting,
            awaited,
            unnamed,
            live: Live::default(),
        }
    }

    /// Returns whether any minion matched.
    pub(super) fn start(&mut self, batch_size: Option<Portion>) -> Result<bool, Error> {
        if let Some(size) = batch_size {
            return self.plan_batches(size);
        }
        let Published { jid, minions, busy } = self.client.publish(self.steps[0].clone())?;
        if minions.is_empty() {
            return Ok(false);
        } else if self.flags.detach {
            if busy.len() < minions.len() {
                print(&format!("Executed command with job ID: {jid}\n"));
            }
            if !busy.is_empty() {
                return Err(Error::Busy(python_list(&busy)));
            }
        } else {
            self.report.announce(&jid);
        }
        self.report.targeted = minions.len();
        self.awaited = minions.into_iter().map(|id| (id, jid.clone())).collect();
        Ok(true)
    }

    fn plan_batches(&mut self, size: Portion) -> Result<bool, Error> {
        let mut keys = accepted(self.client, &self.steps[0].target)?;
        // The absent ones come last, where they hold nobody up.
        keys.sort_by_key(|key| !key.connected);
        (self.window, self.report.targeted) = (size.of(keys.len()), keys.len());
        self.queued = keys.into_iter().map(|key| key.id).collect();
        // A name in a list that has no key is an absent minion, as it is without batches.
        if let (false, Value::List(listed)) =
            (self.queued.is_empty(), self.steps[0].target.expression.value())
        {
            let mut known: BTreeSet<_> = self.queued.iter().cloned().collect();
            for id in listed.iter().filter_map(Value::as_str).filter(|&id| known.insert(id.into()))
            {
                self.report.targeted += 1;
                self.take_keyless(id.into());
            }
        }
        Ok(!self.queued.is_empty())
    }

    fn take_keyless(&mut self, id: String) {
        self.take(id, &Answer::Silent { sent: false, why: "No accepted key has this id.".into() });
    }

    fn is_stopped(&self) -> bool {
        let limit = self.flags.max_failures().map(|it| it.of(self.report.targeted));
        limit.is_some_and(|limit| self.report.failures() >= limit)
    }

    /// Gives the next function of a compound command, or tops a batch run up to its window.
    fn start_next(&mut self) -> Result<(), Error> {
        // Jobs are published one at a time, so that each reply belongs to the last request.
        let is_between_steps = self.steps.len() > 1 && !self.awaited.is_empty();
        if is_between_steps || !self.unnamed.is_empty() {
            return Ok(());
        } else if !self.continuing.is_empty() {
            self.step += 1;
            let next = std::mem::take(&mut self.continuing);
            return self.send(next);
        }
        self.resting.retain(|&until| until > Instant::now());
        let room = self.window.saturating_sub(self.awaited.len() + self.resting.len());
        let room = room.min(self.queued.len());
        if self.is_stopped() || room == 0 {
            return Ok(());
        }
        let next: Vec<_> = self.queued.drain(..room).collect();
        self.report.narrate(&format!("\nExecuting run on {}\n", python_list(&next)));
        self.step = 0;
        self.send(next)
    }

    fn send(&mut self, ids: Vec<String>) -> Result<(), Error> {
        let job = Publication { target: targets::list_of(&ids), ..self.steps[self.step].clone() };
        self.client.send(&Request::Publish(job))?;
        self.awaited.extend(ids.iter().map(|id| (id.clone(), String::new())));
        self.unnamed = ids;
        Ok(())
    }

    /// Returns whether it waited to the end, rather than being interrupted.
    fn wait(&mut self) -> Result<bool, Error> {
        let interrupted = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(signal_hook::consts::SIGINT, interrupted.clone())
            .map_err(Error::Signal)?;
        while !interrupted.load(Ordering::Relaxed) {
            if !self.queued.is_empty() || !self.continuing.is_empty() {
                self.start_next()?;
            }
            if self.awaited.is_empty() && (self.queued.is_empty() || self.is_stopped()) {
                return Ok(true);
            }
            match self.client.poll()? {
                Some(Reply::Answer { minion, answer, .. }) if self.flags.follow => {
                    self.live.take_answer(minion, answer);
                }
                Some(Reply::Answer { minion, answer, .. }) => self.take(minion, &answer),
                Some(Reply::Output { minion, output }) => {
                    let lines = self.live.take_output(&minion, &output);
                    if !lines.is_empty() {
                        self.report.show_live(&lines.join("\n"));
                    }
                }
                Some(Reply::Published { jid, minions, .. }) => self.note_published(&jid, &minions),
                Some(_) => return Err(Error::UnexpectedReply),
                None => self.report.show_progress(&mut self.awaited.keys().chain(&self.queued)),
            }
            while let Some((minion, answer, is_shown)) = self.live.pop_answer() {
                self.report.is_next_shown = is_shown;
                self.take(minion, &answer);
            }
        }
        Ok(self.awaited.is_empty() && self.queued.is_empty() && self.continuing.is_empty())
    }

    fn note_published(&mut self, jid: &str, minions: &[String]) {
        debug(&format!("job {jid} is for {}", python_list(minions)));
        let minions = BTreeSet::from_iter(minions);
        for id in std::mem::take(&mut self.unnamed) {
            if minions.contains(&id) {
                self.awaited.insert(id, jid.into());
            } else {
                // Its key was deleted while it waited its turn.
                self.take_keyless(id);
            }
        }
    }

    fn take(&mut self, minion: String, answer: &Answer) {
        let was_running = self.awaited.remove(&minion).is_some();
        if !self.report.take(&minion, self.step, answer) {
            self.continuing.push(minion);
        } else if let Some(pause) = self.flags.batch_wait.filter(|_| was_running) {
            self.resting.extend(Instant::now().checked_add(pause.into()));
        }
    }

    pub(super) fn finish(mut self) -> Result<ExitCode, Error> {
        let waited = self.wait();
        self.report.print_held();
        if !self.queued.is_empty() {
            remark(&format!("Not run on: {}", python_list(&self.queued)));
        }
        let unfinished: Vec<_> = self.awaited.keys().chain(&self.continuing).collect();
        if let Some(next) = self.steps.get(self.step + 1).filter(|_| !unfinished.is_empty()) {
            remark(&format!("Not run from {} on: {}", next.function, python_list(unfinished)));
        }
        let open: BTreeSet<_> = self.awaited.values().filter(|jid| !jid.is_empty()).collect();
        for jid in open {
            remark(&format!(
                "The job goes on. To see its results later: skosh-run jobs.lookup_jid {jid}"
            ));
        }
        Ok(if waited? { self.report.conclude() } else { INTERRUPTED.into() })
    }
}
