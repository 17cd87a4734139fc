//! Finishing the job that ended the last run: an update or a restart.

use skosh_core::job::Ticket;
use skosh_data::value::Value;

use super::agent::Agent;
use crate::{job::Return, update::Handover};

/// The ledger may have lost the job, and the trial goes on without it.
pub(super) type Trial = (Handover, Option<Ticket>);

impl Agent {
    /// Before any connection, or the job would be reported as interrupted.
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

    /// A master has accepted this run.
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
