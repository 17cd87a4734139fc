//! The trial of new settings, which `agent.configure` asks for on an agent and on a board alike.
//!
//! ```text
//! new ──► answering ──Begin──► switching ──handle_begun──► on trial ──accepted──► kept
//!             │                    │                        ▲    │
//!    Undo(AnswerNotStored)         └──(restart)── resume ───┘   Undo(NotAccepted)
//! ```
//!
//! The old settings stay stored until the new ones are kept. Whatever else ends the program
//! therefore undoes the change, and a power cut needs no handling of its own.

use crate::{
    cause::Cause,
    job::Ticket,
    ledger::Ledger,
    ring::Storage,
    time::{Duration, Instant},
};

pub const DEFAULT_TIMEOUT_SECS: u32 = 600;
pub const MAX_TIMEOUT_SECS: u32 = 86_400;
/// How long the master has to store the job's answer. After that the change is not made.
pub const ANSWER_PATIENCE: Duration = Duration::from_secs(60);

/// Which answers the minion waits to deliver before it leaves the master that asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitFor {
    /// It waits only for the answer to `agent.configure`.
    OwnAnswer,
    /// It also waits for that master's other jobs, but goes ahead without them after
    /// [`ANSWER_PATIENCE`].
    AllAnswers,
}

/// What the driver must do now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Close every connection with [`Cause::RECONFIGURED`], and switch to the new settings.
    Begin,
    /// Discard the new settings, and drop the trial.
    Undo(UndoReason),
}

/// Why a change was undone. A driver reports each of these as [`Cause::CHANGE_UNDONE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UndoReason {
    /// The master did not store the job's answer. The new settings were never used.
    AnswerNotStored,
    /// No master accepted the minion in time. The driver must switch back to the old settings.
    NotAccepted,
    /// The program stopped or lost power before the change was kept.
    Interrupted,
}

/// One change of settings, from the end of the job that asked for it until it is kept or undone.
///
/// The calling order:
///
/// 1. Once the job's result has gone to [`Minion::finish`](super::Minion::finish), call
///    [`new`](Self::new).
/// 2. Call [`poll`](Self::poll) at once, at the [`deadline`](Self::deadline), and whenever the
///    ledger may have dropped a job: after `handle_input`, `poll_transmit`, `finish` and
///    `handle_ended`. Nothing else changes its answer, so no periodic timer is needed.
/// 3. On [`Step::Begin`], switch the settings and call [`handle_begun`](Self::handle_begun). A
///    driver that restarts to switch calls [`resume`](Self::resume) in the next boot instead.
/// 4. Pass each [`Event::Verdict`](super::Event::Verdict) to [`is_passed_by`](Self::is_passed_by).
///    If it says so, store the new settings for good and drop the trial. If they cannot be stored,
///    leave the trial as it is: a later verdict may pass it again, or else it times out.
/// 5. On [`Step::Undo`], discard the new settings and drop the trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trial(Stage);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Answering { job: Option<Ticket>, wait_for: WaitFor, until: Instant },
    Switching,
    OnTrial { until: Instant },
    Undone,
}

impl Trial {
    /// `job` is the job that asked for the change, or `None` if no master waits for its answer.
    pub fn new(job: Option<Ticket>, wait_for: WaitFor, now: Instant) -> Self {
        Self(Stage::Answering { job, wait_for, until: now + ANSWER_PATIENCE })
    }

    /// Decides about new settings that a boot finds stored. They are tried only if the last boot
    /// ended in order to try them. The timeout counts from [`Instant::START`].
    pub fn resume(last_stop: Cause, timeout: Duration) -> Result<Self, UndoReason> {
        match last_stop {
            Cause::RECONFIGURED => Ok(Self(Stage::OnTrial { until: Instant::START + timeout })),
            _ => Err(UndoReason::Interrupted),
        }
    }

    /// Returns the step that is due, if any. Each step is returned only once.
    pub fn poll<S: Storage, const JOBS: usize>(
        &mut self,
        ledger: &Ledger<S, JOBS>,
        now: Instant,
    ) -> Option<Step> {
        let step = match self.0 {
            Stage::Answering { job: None, .. } => Step::Begin,
            Stage::Answering { job: Some(job), wait_for, until } => {
                let is_stored = !ledger.holds(job);
                let waits_for_others =
                    wait_for == WaitFor::AllAnswers && ledger.jids(job.store).next().is_some();
                if now < until && (!is_stored || waits_for_others) {
                    return None;
                }
                if is_stored { Step::Begin } else { Step::Undo(UndoReason::AnswerNotStored) }
            }
            Stage::OnTrial { until } if until <= now => Step::Undo(UndoReason::NotAccepted),
            Stage::OnTrial { .. } | Stage::Switching | Stage::Undone => return None,
        };
        self.0 = if step == Step::Begin { Stage::Switching } else { Stage::Undone };
        Some(step)
    }

    /// When [`poll`](Self::poll) must be called even though nothing has happened.
    pub fn deadline(&self) -> Option<Instant> {
        match self.0 {
            Stage::Answering { until, .. } | Stage::OnTrial { until } => Some(until),
            Stage::Switching | Stage::Undone => None,
        }
    }

    /// Stops waiting for answers, so that the next [`poll`](Self::poll) decides. A board calls this
    /// when its connection ends, because it does not dial again before it restarts.
    pub fn stop_waiting(&mut self) {
        if let Stage::Answering { until, .. } = &mut self.0 {
            *until = Instant::START;
        }
    }

    /// Starts the timeout. The driver has carried out [`Step::Begin`].
    pub fn handle_begun(&mut self, timeout: Duration, now: Instant) {
        if self.0 == Stage::Switching {
            self.0 = Stage::OnTrial { until: now + timeout };
        }
    }

    /// Whether the new settings are in use. Meanwhile the driver must not store anything that it
    /// derives from them, such as pins.
    pub fn is_on_trial(&self) -> bool {
        matches!(self.0, Stage::OnTrial { .. })
    }

    /// Whether a master's verdict means that the new settings are to be kept. An acceptance under
    /// the old settings does not, and nor does one that comes after [`Step::Undo`].
    pub fn is_passed_by(&self, verdict: Cause) -> bool {
        self.is_on_trial() && verdict == Cause::NONE
    }
}
