//! Follows a master to its new key.

use skosh_core::{
    minion::{Connection, MAX_PINS},
    pins::Succession,
};

use super::agent::Agent;

impl Agent {
    /// The master hears that the key is trusted only once that is on disk.
    pub(super) fn learn(&self, succession: &Succession, connection: &mut Connection) {
        let (mut core, Succession { old, new, retired }) = (self.core.borrow_mut(), succession);
        let Some(pins) = succession.apply(core.pins()) else {
            return log::error!(
                "cannot trust the master's new key, {new}: a minion holds {MAX_PINS} pins; \
                 take one out of `master_finger`"
            );
        };
        // Pins on trial must not replace the stored ones.
        if self.is_trying() {
            return;
        }
        if pins != *core.pins() {
            let fingers = &self.shared.settings().master_fingers;
            match self.files.borrow_mut().learn(succession, &pins, fingers) {
                Ok(()) if *retired => log::info!("no longer trusts the master's old key: {old}"),
                Ok(()) => log::info!("now trusts the master's new key too: {new}"),
                Err(error) => return log::error!("cannot store the master's new key: {error}"),
            }
        }
        core.trust(pins, connection);
    }
}
