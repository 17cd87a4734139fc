//! Changes to minions' keys and to the master's own. Each is on disk before any minion hears of it.

use std::{collections::BTreeSet, rc::Rc};

use skosh_core::{cause::Cause, job::Status, key::Fingerprint};
use skosh_data::map;
use skosh_host::key_file::Identity;

use super::Hub;
use crate::{
    control::{ExpectedChange, KeyChange, KeyState, Rotation, RotationStep},
    hub::{Error, KeyStorage, keys::Ruling},
    store::KeyName,
};

impl Hub {
    /// Follows a change to a key's record or grains: it is saved soon, and the bridge hears of it.
    pub(super) fn note_key_change(&mut self, name: &KeyName) {
        self.salt.note_change(name, &self.keys);
        self.storage.save_soon(self.now.steady);
    }

    /// Makes all of the changes, or none.
    pub(super) fn change_keys(
        &mut self,
        change: KeyChange,
        names: &[KeyName],
    ) -> Result<(), Error> {
        let rulings = self.keys.plan(change, names)?;
        // Earlier writes must neither overwrite these changes nor be lost with them.
        self.commit()?;
        for ruling @ (name, _) in &rulings {
            if self.keys.write_ruling(ruling, &mut self.storage) {
                for it in self.jobs.of(name).to_vec() {
                    let status =
                        if it.sent.is_some() { Status::UNKNOWN } else { Status::WITHDRAWN };
                    self.fail_job(name, it.job, status);
                }
                self.salt.delete_acceptances(name, &mut self.storage);
            }
        }
        self.commit()?;
        rulings.iter().for_each(|ruling| self.apply_ruling(ruling));
        Ok(())
    }

    fn apply_ruling(&mut self, ruling @ (name, state): &Ruling) {
        let (act, done) = match state {
            Some(KeyState::Accepted) => ("accept", "accepted"),
            Some(_) => ("reject", "rejected"),
            None => ("delete", "deleted"),
        };
        log::info!("{done} the key of {}: {}", name.id, name.key.fingerprint());
        self.subscribers.emit(format_args!("salt/key"), self.now.wall, || {
            map! { "result" => true, "act" => act, "id" => &*name.id }
        });
        if !self.keys.apply_ruling(ruling) {
            return;
        }
        if *state == Some(KeyState::Accepted) {
            self.send_verdict(name);
            return self.salt.note_change(name, &self.keys);
        }
        let holders = self.links.holders(name);
        if state.is_some() {
            self.send_verdict(name);
            self.salt.forget_key(name, &self.keys);
        } else {
            self.forget_key(name);
        }
        for peer in holders {
            self.close_link(peer, state.map_or(Cause::KEY_DELETED, KeyState::refusal));
        }
    }

    /// Has the other parts drop what they know of a key that has been deleted.
    pub(super) fn forget_key(&mut self, name: &KeyName) {
        self.links.forget_key(name);
        self.jobs.forget_key(name);
        self.policies.forget_key(name);
        self.salt.forget_key(name, &self.keys);
    }

    /// Pending minions stay connected and never ask again, so turning `auto_accept` on must reach
    /// them.
    pub(super) fn accept_pending_if_automatic(&mut self) {
        let pending = self.policy.auto_accept.then(|| self.keys.in_state(KeyState::Pending));
        if let Some(names) = pending.filter(|names| !names.is_empty()) {
            // A failure has been logged, and the next upkeep retries.
            let _ = self.change_keys(KeyChange::Accept, &names);
        }
    }

    /// Makes all of the changes, or none.
    pub(super) fn change_expected(&mut self, changes: &[ExpectedChange]) -> Result<(), Error> {
        let planned = self.keys.plan_expectations(changes)?;
        if changes.is_empty() {
            return Ok(());
        }
        self.commit()?;
        changes.iter().for_each(|(id, it)| self.storage.save_expected(id, it.map(Fingerprint)));
        self.commit()?;
        self.keys.apply_expectations(planned);
        // An expected key that is waiting already is accepted, once any other has given up the id.
        self.change_keys(KeyChange::Delete, &self.keys.waiting_under_expected_ids(false))?;
        self.change_keys(KeyChange::Accept, &self.keys.waiting_under_expected_ids(true))
    }

    /// Takes the master's keys as they were found in `storage`, where a rotation will be saved.
    pub fn set_keys(&mut self, identity: Identity, storage: Rc<dyn KeyStorage>) {
        self.keyring.set_storage(storage);
        self.use_identity(identity);
    }

    /// Loads the master's keys again, since another master may have changed them.
    pub fn reload_keys(&mut self) -> Result<Identity, Error> {
        self.keyring.load().inspect(|identity| self.use_identity(identity.clone()))
    }

    pub(super) fn rotate(&mut self, step: RotationStep) -> Result<Rotation, Error> {
        if step != RotationStep::Show {
            let was_rotating = self.keyring.is_rotating();
            let found = self.reload_keys()?;
            self.use_identity(self.keyring.advance(found, step, was_rotating, &self.keys)?);
        }
        Ok(self.keyring.report(&self.keys))
    }

    fn use_identity(&mut self, identity: Identity) {
        self.keyring.set(identity);
        for name in self.links.connected().cloned().collect::<BTreeSet<_>>() {
            self.send_master_keys(&name);
        }
    }

    /// Tells an accepted minion of each change of the master's key that its pins do not show.
    pub(super) fn send_master_keys(&mut self, name: &KeyName) -> Option<()> {
        let pins = self.keys.get(name).filter(|key| key.is_accepted())?.record().pins;
        let (peer, now) = (self.links.link_of(name)?, self.now.steady);
        (self.keyring.news_for(pins)).try_for_each(|news| {
            self.links.send(peer, |core, out| core.send_new_key(news, out, now))
        })
    }
}
