//! The trial of a change that `agent.configure` has asked for.
//!
//! Until a master accepts the minion the new settings are only in memory, so whatever ends the
//! process undoes them.

use std::rc::Rc;

use skosh_core::{
    cause::Cause,
    minion::{Slot, trial::ANSWER_PATIENCE},
    time::{Duration, Instant},
};
use skosh_host::{
    clock,
    settings::{Configured, MinionSettings},
};
use smol::Task;

use super::{agent::Agent, hang_up};
use crate::{
    daemon::dial::Failure,
    job::{Change, Route},
};

/// While the job's answer is on its way.
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone, Default)]
pub(super) enum Stage {
    /// There is no change, or its job is still running.
    #[default]
    Idle,
    /// The answers to that job and to others have until then to reach the old master.
    Answering(Instant),
    Trying {
        until: Instant,
        before: Route,
        /// Which the settings need not hold.
        id_before: String,
    },
}

impl Agent {
    pub(super) fn is_trying(&self) -> bool {
        matches!(*self.reconfiguring.borrow(), Stage::Trying { .. })
    }

    /// When [`advance`](Self::advance) must next be called.
    pub(super) fn reconfigure_deadline(&self) -> Option<Instant> {
        match *self.reconfiguring.borrow() {
            Stage::Trying { until, .. } => Some(until),
            _ => self.change.borrow().as_ref().map(|_| clock::now() + LOOK_EVERY),
        }
    }

    /// Begins or undoes a trial, if that is due. Returns whether the settings changed.
    pub(super) async fn advance(self: &Rc<Self>, links: &mut Vec<Task<()>>) -> bool {
        let Some(change) = self.change.borrow().clone() else { return false };
        let (stage, now) = (self.reconfiguring.borrow().clone(), clock::now());
        let route = match stage {
            Stage::Idle => {
                if !self.shared.is_running(&change.jid) {
                    self.reconfiguring.replace(Stage::Answering(now + ANSWER_PATIENCE));
                }
                return false;
            }
            Stage::Answering(until) => {
                let (is_answered, is_quiet) = self.delivery(&change);
                if now < until && !is_quiet {
                    return false;
                }
                if !is_answered {
                    self.note_undone(&change.names, "its job's answer did not reach the master");
                    return false;
                }
                hang_up(self, Cause::RECONFIGURED, links).await;
                let seconds = change.timeout.as_secs();
                let detail = format!("{} on trial for {seconds} s", change.names);
                log::info!("has a new {detail}");
                self.files.borrow_mut().note_change(Failure { cause: Cause::RECONFIGURED, detail });
                self.reconfiguring.replace(Stage::Trying {
                    until: clock::now() + change.timeout,
                    before: Route::of(&self.shared.settings()),
                    id_before: self.shared.id(),
                });
                change.route
            }
            Stage::Trying { until, .. } if now < until => return false,
            Stage::Trying { before, id_before, .. } => {
                // First, so that a verdict during the goodbyes finds no trial to pass.
                self.note_undone(&change.names, &self.obstacles(change.timeout));
                hang_up(self, Cause::CHANGE_UNDONE, links).await;
                self.shared.set_id(&id_before);
                before
            }
        };
        let mut settings = (*self.shared.settings()).clone();
        route.lay_over(&mut settings);
        self.apply(settings, true);
        self.assess_health();
        true
    }

    /// Whether the master that asked has that job's answer, and whether it has all others too.
    fn delivery(&self, change: &Change) -> (bool, bool) {
        let Some(store) = change.master else { return (true, true) };
        let mut core = self.core.borrow_mut();
        let ledger = core.ledger();
        let is_answered = ledger.jids(store).all(|jid| jid != change.jid);
        (is_answered, ledger.jids(store).next().is_none())
    }

    fn obstacles(&self, timeout: Duration) -> String {
        let mut text = format!("no master accepted the minion within {} s", timeout.as_secs());
        for (slot, address) in self.shared.settings().masters.iter().enumerate() {
            let report = self.core.borrow().report(Slot(slot));
            let cause = report.map(|report| report.cause).filter(|&cause| cause != Cause::NONE);
            text += &format!("; {address}: {}", cause.map_or("no answer", Cause::name));
        }
        text
    }

    /// Keeps a trial going through a reload, which then decides only what an undo goes back to.
    pub(super) fn keep_trying(&self, reloaded: &mut MinionSettings) {
        if let Stage::Trying { before, .. } = &mut *self.reconfiguring.borrow_mut() {
            *before = Route::of(reloaded);
            Route::of(&self.shared.settings()).lay_over(reloaded);
        }
    }

    /// A master has accepted the minion.
    pub(super) fn keep_change(&self) {
        if !self.is_trying() {
            return;
        }
        let settings = self.shared.settings();
        let file = Configured(&settings.config_dir);
        if let Err(error) = file.keep_trial() {
            let path = file.path();
            return log::error!(
                "cannot write {}, so the change will be undone: {error}",
                path.display()
            );
        }
        log::info!("kept the new settings, in {}", file.path().display());
        self.end_change(Failure::default());
        self.files.borrow_mut().adopt(&settings, &self.shared.id());
        self.assess_health();
    }

    /// At a start: a trial that is found was cut short.
    pub(super) fn undo_unfinished_change(&self) {
        if Configured(&self.shared.settings().config_dir).drop_trial() {
            self.note_undone("settings", "the minion stopped or lost power during the trial");
        }
    }

    fn note_undone(&self, names: &str, why: &str) {
        Configured(&self.shared.settings().config_dir).drop_trial();
        let detail = format!("the change of {names} was undone: {why}");
        log::error!("{detail}");
        self.end_change(Failure { cause: Cause::CHANGE_UNDONE, detail });
        self.assess_health();
    }

    fn end_change(&self, outcome: Failure) {
        self.reconfiguring.take();
        self.change.take();
        self.files.borrow_mut().note_change(outcome);
    }
}
