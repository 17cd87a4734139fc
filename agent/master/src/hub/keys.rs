//! What an operator does to keys. Each change is on disk before any minion hears of it.

use skosh_core::{cause::Cause, job::Status};
use skosh_data::map;

use super::Hub;
use crate::{
    control::{KeyChange, KeyState},
    store::{KeyName, KeyRecord},
};

impl Hub {
    /// All of the changes, or none.
    pub(super) fn change_keys(
        &mut self,
        change: KeyChange,
        names: &[KeyName],
    ) -> Result<(), String> {
        let mut changes = Vec::new();
        for name in names {
            if !self.fleet.contains_key(name) {
                return Err(format!(
                    "the key of {} has changed since it was listed; nothing was done",
                    name.id
                ));
            }
            let state = match change {
                KeyChange::Accept => Some(KeyState::Accepted),
                KeyChange::Reject => Some(KeyState::Rejected),
                KeyChange::Delete => None,
            };
            if state.is_some() && names.iter().filter(|other| other.id == name.id).nth(1).is_some()
            {
                return Err(format!(
                    "{} has several keys; delete them, and let the right machine offer its key again",
                    name.id
                ));
            }
            // An id has one key, so a denied key that is ruled on displaces the one before it.
            let displaced =
                self.fleet.owner(&name.id).filter(|(owner, _)| state.is_some() && *owner != name);
            changes.extend(displaced.map(|(owner, _)| (owner.clone(), None)));
            changes.push((name.clone(), state));
        }

        // What is pending must not be written over these changes, nor be lost with them.
        self.commit()?;
        changes.iter().for_each(|(name, state)| self.store_change(name, *state));
        self.commit()?;
        changes.iter().for_each(|(name, state)| self.apply_change(name, *state));
        Ok(())
    }

    /// `None` deletes the key.
    fn store_change(&mut self, name: &KeyName, state: Option<KeyState>) {
        if self.ends_expectation(name, state) {
            self.store.save_expected(&name.id, None);
        }
        let Some(device) = self.fleet.get(name) else { return };
        match state {
            Some(state) => self.store.save_key(name, &KeyRecord { state, ..device.record.clone() }),
            None => self.store.delete_key(name),
        }
        if device.is_accepted() && state != Some(KeyState::Accepted) {
            self.store.delete_grains(&name.id);
            for run in device.runs.clone() {
                let status = if run.sent.is_some() { Status::UNKNOWN } else { Status::WITHDRAWN };
                self.end_run(name, run.job, status, 1, &[]);
            }
            self.delete_salt_acceptances(name);
        }
    }

    fn apply_change(&mut self, name: &KeyName, state: Option<KeyState>) {
        if self.ends_expectation(name, state) {
            self.expected.remove(&name.id);
        }
        let (act, done) = match state {
            Some(KeyState::Accepted) => ("accept", "accepted"),
            Some(_) => ("reject", "rejected"),
            None => ("delete", "deleted"),
        };
        log::info!("{done} the key of {}: {}", name.id, name.key.fingerprint());
        self.emit(
            format_args!("salt/key"),
            || map! { "result" => true, "act" => act, "id" => &*name.id },
        );

        let Some(device) = self.fleet.get_mut(name) else { return };
        let has_connections = device.link.is_some() || device.callers > 0;
        if let Some(state) = state {
            device.record.state = state;
            if state != KeyState::Accepted {
                device.grains = Default::default();
            }
            self.pronounce(name);
        } else {
            self.fleet.remove(name);
        }
        match state {
            Some(KeyState::Accepted) => self.note_for_salt(name),
            _ => self.forget_for_salt(name),
        }
        if has_connections && state != Some(KeyState::Accepted) {
            let holders = self.links.iter().filter(|(_, link)| {
                link.session.as_ref().is_some_and(|session| session.name == *name)
            });
            for peer in holders.map(|(&peer, _)| peer).collect::<Vec<_>>() {
                self.close_link(peer, state.map_or(Cause::KEY_DELETED, KeyState::refusal));
            }
        }
    }

    /// Pending minions stay connected and never ask again, so turning `auto_accept` on must reach them.
    pub(super) fn accept_pending_if_automatic(&mut self) {
        let pending =
            self.fleet.iter().filter(|(_, device)| device.record.state == KeyState::Pending);
        let names: Vec<_> =
            pending.filter(|_| self.policy.auto_accept).map(|(name, _)| name.clone()).collect();
        if !names.is_empty() {
            // A failure has been logged, and the next upkeep tries again.
            let _ = self.change_keys(KeyChange::Accept, &names);
        }
    }
}
