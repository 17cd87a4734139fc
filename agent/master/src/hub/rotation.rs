//! Changing the master's own key.
//!
//! ```text
//! one key --begin--> old and next: each minion is told of the next --retire--> one key
//! ```
//!
//! The key file is the whole state, so copying it carries a rotation to another master.

use skosh_core::{
    key::{Fingerprint, SecretKey},
    pins::{Hints, Succession},
};
use skosh_host::{
    entropy,
    key_file::{Identity, KeyFiles},
};

use super::{Hub, Peer};
use crate::{
    control::{KeyState, Rotation, RotationStep},
    store::KeyName,
};

pub(super) struct Keyring {
    pub key: SecretKey,
    pub fingerprint: Fingerprint,
    pub next: Option<(SecretKey, Fingerprint)>,
    retired: Option<Fingerprint>,
    files: Option<KeyFiles>,
}

impl Keyring {
    pub(super) fn new(
        Identity { key, next, retired, .. }: Identity,
        files: Option<KeyFiles>,
    ) -> Self {
        let next = next.map(|next| (next.clone(), next.public().fingerprint()));
        Self { fingerprint: key.public().fingerprint(), key, next, retired, files }
    }

    /// What a minion is told of, in order.
    fn successions(&self) -> [Option<Succession>; 2] {
        let own = self.fingerprint;
        [
            self.retired.map(|old| Succession { old, new: own, retired: true }),
            self.next.as_ref().map(|&(_, new)| Succession { old: own, new, retired: false }),
        ]
    }

    /// The key that every minion must come to trust, if there has ever been a rotation.
    fn goal(&self) -> Option<Fingerprint> {
        self.successions().into_iter().flatten().last().map(|succession| succession.new)
    }
}

impl Hub {
    /// Takes the keys that were found in `files`, which is where a rotation will be stored.
    pub fn set_keys(&mut self, identity: Identity, files: KeyFiles) {
        let before = (self.keys.fingerprint, self.keys.successions());
        self.keys = Keyring::new(identity, Some(files));
        let own = self.keys.fingerprint;
        if before != (own, self.keys.successions()) {
            match &self.keys.next {
                Some((_, next)) => log::info!("the master's key is {own}, and its next is {next}"),
                None => log::info!("the master's only key is {own}"),
            }
        }
        let connected = self.fleet.iter().filter(|(_, device)| device.link.is_some());
        for name in connected.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.tell_of_keys(&name);
        }
    }

    /// Reads the key file again, which another master may have changed.
    pub fn reload_keys(&mut self) -> Result<(Identity, KeyFiles), String> {
        let files = self.keys.files.clone().ok_or("this master has no key file")?;
        let found = files.load().map_err(|error| error.to_string())?.identity;
        let path = files.0[0].display();
        let identity = found.ok_or_else(|| format!("the key in {path} is gone or damaged"))?;
        if let Err(error) = files.save(&identity) {
            log::warn!("cannot keep both {path} and its copy: {error}");
        }
        self.set_keys(identity.clone(), files.clone());
        Ok((identity, files))
    }

    pub(super) fn rotate(&mut self, step: RotationStep) -> Result<Rotation, String> {
        if step != RotationStep::Show {
            let was_rotating = self.keys.next.is_some();
            let (mut identity, files) = self.reload_keys()?;
            match (step, identity.next.take()) {
                (RotationStep::Retire { force }, Some(next)) => {
                    self.check_none_is_stale(force)?;
                    (identity.key, identity.retired) = (next, Some(self.keys.fingerprint));
                }
                // Another master that shares the file has done it.
                (RotationStep::Retire { .. }, None) if was_rotating => {}
                (RotationStep::Retire { .. }, None) => {
                    return Err("the master has only one key; see --rotate-master-key".into());
                }
                (_, Some(next)) => identity.next = Some(next),
                (_, None) => identity.next = Some(self.make_key()?),
            }
            // On disk first: no minion may hear of a key that a power cut could lose.
            files.save(&identity).map_err(|error| {
                format!("cannot write {} and its copy: {error}", files.0[0].display())
            })?;
            self.set_keys(identity, files);
        }
        let next = self.keys.next.as_ref().map(|(_, next)| next.0);
        Ok(Rotation { key: self.keys.fingerprint.0, next, stale: self.stale() })
    }

    /// One that no hint could take for a key of before.
    fn make_key(&self) -> Result<SecretKey, String> {
        let own = self.keys.fingerprint;
        let taken = Hints::of(&[own, self.keys.retired.unwrap_or(own)]);
        loop {
            let key = entropy::key()
                .map_err(|error| format!("the system's random generator fails: {error}"))?;
            if !taken.include(&key.public().fingerprint()) {
                return Ok(key);
            }
        }
    }

    fn check_none_is_stale(&self, force: bool) -> Result<(), String> {
        match self.stale().len() {
            count @ 1.. if !force => Err(format!(
                "the new key is still unknown to {count} of the minions, which would be shut out; \
                 `skosh-key -l stale` lists them. Wait for them, delete their keys, or add --force"
            )),
            _ => Ok(()),
        }
    }

    /// The ids that are not known to trust the newest key: accepted, pending, or still to come.
    fn stale(&self) -> Vec<String> {
        let Some(goal) = self.keys.goal() else { return Vec::new() };
        let known = self.fleet.iter().filter(|(_, device)| {
            matches!(device.record.state, KeyState::Accepted | KeyState::Pending)
                && !device.record.pins.include(&goal)
        });
        let is_awaited = |id: &&_| self.keys.next.is_some() && self.fleet.owner(id).is_none();
        let awaited = self.expected.keys().filter(is_awaited);
        known.map(|(name, _)| &name.id).chain(awaited).map(|id| id.to_string()).collect()
    }

    /// Tells an accepted minion whatever its pins show that it has not heard.
    pub(super) fn tell_of_keys(&mut self, name: &KeyName) -> Option<()> {
        let device = self.fleet.get(name).filter(|device| device.is_accepted())?;
        let (peer, pins) = (device.link?, device.record.pins);
        for news in self.keys.successions().into_iter().flatten() {
            let is_heard =
                if news.retired { !pins.include(&news.old) } else { pins.include(&news.new) };
            if !is_heard {
                self.send(peer, |core, out, now| core.send_new_key(news, out, now))?;
            }
        }
        Some(())
    }

    pub(super) fn handle_trusts(&mut self, peer: Peer, pins: Hints) -> Option<()> {
        let name = self.agent(peer)?;
        self.fleet.get_mut(&name)?.record.pins = pins;
        self.note_change(&name, false);
        Some(())
    }
}
