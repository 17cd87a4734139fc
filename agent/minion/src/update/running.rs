//! What the launcher tells the running agent, and how a job asks it for a restart.

use std::{
    path::PathBuf,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use skosh_os::Control;
use smol::channel::Sender;

use super::record::{Record, Stage};

/// Where the running program came from.
#[derive(Clone)]
pub(crate) struct Origin {
    /// The path of the installed program, which no update replaces.
    pub installed: PathBuf,
    /// The update slot that this process was started from, if any.
    pub slot: Option<&'static str>,
    /// Whether the launcher gave up on reading which build to run.
    pub is_guess: bool,
}

impl Origin {
    pub(super) fn is_on_trial(&self, record: &Record) -> bool {
        let candidate = record.candidate.as_ref();
        record.stage == Stage::Trying && candidate.is_some_and(|it| Some(it.slot) == self.slot)
    }
}

/// Set only in the process of the agent, and not in that of `skosh-minion call`.
static RUNNING: OnceLock<(Origin, Sender<Control>)> = OnceLock::new();
static RESTARTING: AtomicBool = AtomicBool::new(false);

/// Marks this process as the agent. A restart is asked for by a stop on `controls`.
pub(crate) fn register(origin: Origin, controls: Sender<Control>) {
    let _ = RUNNING.set((origin, controls));
}

pub(crate) fn origin() -> Option<&'static Origin> {
    RUNNING.get().map(|(origin, _)| origin)
}

pub(super) fn restart() {
    RESTARTING.store(true, Ordering::Relaxed);
    RUNNING.get().map(|(_, controls)| controls.force_send(Control::Stop));
}

/// Whether the stop that is under way will be followed by a start.
pub(crate) fn is_restarting() -> bool {
    RESTARTING.load(Ordering::Relaxed)
}
