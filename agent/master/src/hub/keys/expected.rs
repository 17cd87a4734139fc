//! Keys that an operator accepts in advance, by their fingerprints.
//!
//! An expectation outlives its key's arrival, since a new key is saved only some time later. It
//! ends when the operator rejects or deletes that key, or accepts another under the same id.

use std::{collections::BTreeMap, rc::Rc};

use skosh_core::key::Fingerprint;

use super::{Keys, MAX_KEYS};
use crate::{
    control::{ExpectedChange, KeyState},
    hub::Error,
    store::KeyName,
};

/// The expectations as they will be once a checked change is committed.
pub(in crate::hub) struct PlannedExpectations(BTreeMap<Rc<str>, Fingerprint>);

impl Keys {
    pub(in crate::hub) fn leave_acceptance_to_salt(&mut self) {
        self.is_bridged = true;
    }

    /// `None` if nothing is expected under the key's id, or if Salt does the accepting.
    pub(super) fn is_expected(&self, name: &KeyName) -> Option<bool> {
        let expected = self.expected.get(&name.id).filter(|_| !self.is_bridged);
        expected.map(|&expected| expected == name.key.fingerprint())
    }

    /// Whether a key's change to `state`, or with `None` its deletion, overrules an expectation.
    pub(super) fn ends_expectation(&self, name: &KeyName, state: Option<KeyState>) -> bool {
        self.is_expected(name) == Some(state != Some(KeyState::Accepted))
    }

    pub(in crate::hub) fn plan_expectations(
        &self,
        changes: &[ExpectedChange],
    ) -> Result<PlannedExpectations, Error> {
        if self.is_bridged && changes.iter().any(|(_, fingerprint)| fingerprint.is_some()) {
            return Err(Error::SaltAcceptsKeys);
        }
        let mut expected = self.expected.clone();
        for (id, fingerprint) in changes {
            let id = Rc::from(&id[..]);
            let Some(fingerprint) = fingerprint.map(Fingerprint) else {
                expected.remove(&id);
                continue;
            };
            let is_taken = self.owner(&id).is_some_and(|(name, key)| {
                key.record.state == KeyState::Rejected
                    || key.is_accepted() && name.key.fingerprint() != fingerprint
            });
            if is_taken {
                return Err(Error::IdTaken(id.to_string()));
            }
            expected.insert(id, fingerprint);
        }
        if expected.len() > MAX_KEYS {
            return Err(Error::TooManyExpected);
        }
        Ok(PlannedExpectations(expected))
    }

    pub(in crate::hub) fn apply_expectations(&mut self, planned: PlannedExpectations) {
        self.expected = planned.0;
    }

    /// The unaccepted keys under expected ids that are, or are not, the expected key.
    pub(in crate::hub) fn waiting_under_expected_ids(&self, is_expected: bool) -> Vec<KeyName> {
        self.names_where(|name, key| {
            key.is_unaccepted() && self.is_expected(name) == Some(is_expected)
        })
    }

    /// The expected keys that have not arrived.
    pub(in crate::hub) fn awaited(&self) -> impl Iterator<Item = (&Rc<str>, &Fingerprint)> {
        self.expected.iter().filter(|(id, _)| self.owner(id).is_none())
    }
}
