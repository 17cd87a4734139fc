//! Finishes the job that ended the last run, which was an update or a restart.

use skosh_core::job::Ticket;
use skosh_data::value::Value;

use super::agent::Agent;
use crate::{job::Return, update::Handover};

/// An update on trial, with its job's ticket. The trial goes on even if the ledger has lost the
/// job.
pub(super) type Trial = (Handover, Option<Ticket>);

impl Agent {
    /// This must come before any connection, or the job would be reported as interrupted.
    pub(super) fn take_over(&self) {
        let Some(handover) = Handover::find(&self.shared.settings().state_dir) else { return };
        let ticket = self.core.borrow_mut().ledger().resume(handover.jid());
        if handover.is_on_trial {
            log::info!("this version is on trial until a master accepts it");
            self.trial.set(Some((handover, ticket)));
        } else {
            self.conclude((handover, ticket));
        }
    }

    /// Keeps an update that is on trial, now that a master has accepted this run.
    pub(super) fn pass_trial(&self) {
        let Some((mut handover, ticket)) = self.trial.take() else { return };
        match handover.keep() {
            Ok(()) => self.conclude((handover, ticket)),
            Err(error) => {
                log::error!("cannot record the end of the trial, so it will be undone: {error}");
                self.trial.set(Some((handover, ticket)));
            }
        }
    }

    fn conclude(&self, (handover, ticket): Trial) {
        let Return { value, retcode } = handover.result().into();
        let level = if retcode == 0 { log::Level::Info } else { log::Level::Error };
        log::log!(level, "{}", value.get("comment").and_then(Value::as_str).unwrap_or_default());
        if let Some(ticket) = ticket {
            self.finish(ticket, retcode, &value);
        }
        handover.close();
    }
}
