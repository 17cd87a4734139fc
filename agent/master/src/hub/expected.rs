//! Keys that an operator accepts before they come, by their fingerprints.
//!
//! An expectation outlives its key's arrival, since a new key is saved only some time later. It ends
//! when the operator rules against that key, or for another under the same id.

use std::rc::Rc;

use skosh_core::key::Fingerprint;

use super::{Hub, admission::MAX_KEYS};
use crate::{
    control::{KeyChange, KeyState},
    store::KeyName,
};

impl Hub {
    /// `None` if nothing is expected under that id, or Salt does the accepting.
    pub(super) fn is_expected(&self, name: &KeyName) -> Option<bool> {
        let expected = self.expected.get(&name.id).filter(|_| self.salt.is_none());
        expected.map(|&expected| expected == name.key.fingerprint())
    }

    /// Whether a key's change to `state`, or with `None` its deletion, overrules an expectation.
    pub(super) fn ends_expectation(&self, name: &KeyName, state: Option<KeyState>) -> bool {
        self.is_expected(name) == Some(state != Some(KeyState::Accepted))
    }

    /// Makes all of the changes or none, and returns the expected keys that have not come.
    pub(super) fn change_expected(
        &mut self,
        changes: &[(String, Option<[u8; 32]>)],
    ) -> Result<Vec<(String, [u8; 32])>, String> {
        if self.salt.is_some() && changes.iter().any(|(_, fingerprint)| fingerprint.is_some()) {
            return Err("with `salt_master`, keys are accepted in Salt".into());
        }
        let mut expected = self.expected.clone();
        for (id, fingerprint) in changes {
            let id = Rc::from(&id[..]);
            let Some(fingerprint) = fingerprint.map(Fingerprint) else {
                expected.remove(&id);
                continue;
            };
            let is_settled_otherwise = self.fleet.owner(&id).is_some_and(|(name, device)| {
                let state = device.record.state;
                state == KeyState::Rejected
                    || device.is_accepted() && name.key.fingerprint() != fingerprint
            });
            if is_settled_otherwise {
                return Err(format!(
                    "{id} is rejected, or has another key; delete that first. Nothing was done"
                ));
            }
            expected.insert(id, fingerprint);
        }
        if expected.len() > MAX_KEYS {
            return Err(format!("at most {MAX_KEYS} keys can be expected. Nothing was done"));
        }
        if !changes.is_empty() {
            self.commit()?;
            changes.iter().for_each(|(id, it)| self.store.save_expected(id, it.map(Fingerprint)));
            self.commit()?;
            self.expected = expected;
            self.settle_those_waiting()?;
        }
        let awaited = self.expected.iter().filter(|(id, _)| self.fleet.owner(id).is_none());
        Ok(awaited.map(|(id, fingerprint)| (id.to_string(), fingerprint.0)).collect())
    }

    /// An expected key that is here already is accepted, and any other gives up the id.
    fn settle_those_waiting(&mut self) -> Result<(), String> {
        for (change, is_expected) in [(KeyChange::Delete, false), (KeyChange::Accept, true)] {
            let waiting = self.fleet.iter().filter(|(_, device)| device.is_unaccepted());
            let names = waiting
                .map(|(name, _)| name)
                .filter(|name| self.is_expected(name) == Some(is_expected));
            let names: Vec<_> = names.cloned().collect();
            self.change_keys(change, &names)?;
        }
        Ok(())
    }
}
