//! Every minion key that the master knows, with the record and grains that the store keeps for it.
//!
//! Presence and grains change in memory first, and are written with the next commit. An operator's
//! change goes the other way: to the store first, and to memory only once it is committed.

mod expected;
mod keyring;
mod numbers;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    rc::Rc,
};

use skosh_api::policy;
use skosh_core::{
    cause::Cause,
    key::{Fingerprint, PublicKey},
    pins::Hints,
    time::Duration,
};
use skosh_data::{calendar::WallTime, value::Value};

pub(super) use self::keyring::Keyring;
pub use self::keyring::{KeyStorage, KeyStorageError};
use super::{Error, Now, links::Session};
use crate::{
    control::{KeyChange, KeyState},
    store::{self, KeyName, KeyRecord, Store},
    target::Target,
};

/// How many pending and denied keys are kept. Further newcomers are told "busy".
pub const MAX_UNACCEPTED: usize = 2000;
/// How many of those may come from one IPv4 address or IPv6 /64, which can be a whole site.
pub const MAX_UNACCEPTED_BY_ADDRESS: usize = 1000;
/// How many keys of any kind are kept. It matters only with `auto_accept`.
pub const MAX_KEYS: usize = 100_000;
/// A pending or denied key expires once its minion has been away for this long.
pub const UNACCEPTED_LIFETIME: Duration = Duration::from_secs(86_400);

/// A key's next state. `None` deletes the key.
pub(super) type Ruling = (KeyName, Option<KeyState>);

pub(super) struct Key {
    record: KeyRecord,
    /// As the minion sent them. Empty until it has.
    grains: Box<[u8]>,
    /// Whether the grains may set a blackout. Every job asks, so they are searched only once.
    may_have_blackout: bool,
    /// How many job numbers, up to the record's last, have not been given yet.
    spare_numbers: u32,
}

impl Key {
    fn new(record: KeyRecord, grains: &[u8]) -> Self {
        let (no_grains, may_have_blackout, spare_numbers) = Default::default();
        let mut key = Self { record, grains: no_grains, may_have_blackout, spare_numbers };
        key.set_grains(grains);
        key
    }

    fn set_grains(&mut self, grains: &[u8]) {
        self.grains = grains.into();
        self.may_have_blackout = self.may_have_grain(policy::SWITCH);
    }

    pub(super) fn may_have_blackout(&self) -> bool {
        self.may_have_blackout
    }

    pub(super) fn record(&self) -> &KeyRecord {
        &self.record
    }

    pub(super) fn is_accepted(&self) -> bool {
        self.record.state == KeyState::Accepted
    }

    /// Whether the key is still waiting for someone to accept or reject it.
    pub(super) fn is_unaccepted(&self) -> bool {
        matches!(self.record.state, KeyState::Pending | KeyState::Denied)
    }

    pub(super) fn has_grains(&self) -> bool {
        !self.grains.is_empty()
    }

    pub(super) fn packed_grains(&self) -> &[u8] {
        &self.grains
    }

    /// Whether the name occurs anywhere in the grains. It spares decoding those where it does not.
    pub(super) fn may_have_grain(&self, name: &str) -> bool {
        self.grains.windows(name.len()).any(|bytes| bytes == name.as_bytes())
    }

    /// Grains are the minion's own claims, except for `id`, which comes from its key.
    pub(super) fn grains(&self, id: &str) -> Value {
        let mut grains = match Value::decode(&self.grains) {
            Ok(Value::Map(grains)) => grains,
            _ => Default::default(),
        };
        grains.0.retain(|(name, _)| name.as_str() != Some("id"));
        grains.insert("id", id);
        grains.into()
    }
}

/// The keys that a target selects.
pub(super) struct Selection {
    pub keys: Vec<KeyName>,
    /// Ids that a list names but that have no accepted key.
    pub missing: Vec<Rc<str>>,
}

pub(super) struct Keys {
    keys: BTreeMap<KeyName, Key>,
    /// Those that are pending or denied.
    unaccepted: BTreeSet<KeyName>,
    /// By id, the fingerprints of keys that are accepted as soon as they arrive.
    expected: BTreeMap<Rc<str>, Fingerprint>,
    /// Whether Salt decides which keys are accepted, so that expectations do not apply.
    is_bridged: bool,
    /// The keys whose records are newer than the store's, and whether their grains are too.
    unsaved: BTreeMap<KeyName, bool>,
}

impl Keys {
    pub(super) fn load(store: &Store) -> store::Result<Self> {
        let last_alive = store.last_alive()?;
        let (mut keys, mut unsaved) = (BTreeMap::new(), BTreeMap::new());
        for (name, mut record, grains) in store.keys()? {
            // The store has this minion as connected, so the last master did not stop cleanly.
            if record.cause == Cause::NONE {
                (record.cause, record.last_seen) =
                    (Cause::MASTER_STOPPED, record.last_seen.max(last_alive));
            }
            if record.cause == Cause::MASTER_STOPPED {
                unsaved.insert(name.clone(), false);
            }
            keys.insert(name, Key::new(record, &grains));
        }
        let expected = store.expected()?.into_iter().collect();
        let unaccepted = keys.iter().filter(|(_, key)| key.is_unaccepted());
        let unaccepted = unaccepted.map(|(name, _)| name.clone()).collect();
        Ok(Self { keys, unaccepted, expected, is_bridged: false, unsaved })
    }

    pub(super) fn get(&self, name: &KeyName) -> Option<&Key> {
        self.keys.get(name)
    }

    pub(super) fn contains(&self, name: &KeyName) -> bool {
        self.keys.contains_key(name)
    }

    pub(super) fn is_accepted(&self, name: &KeyName) -> bool {
        self.get(name).is_some_and(Key::is_accepted)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&KeyName, &Key)> {
        self.keys.iter()
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &KeyName> {
        self.keys.keys()
    }

    pub(super) fn unaccepted(&self) -> impl Iterator<Item = &KeyName> {
        self.unaccepted.iter()
    }

    /// How many keys have been accepted or rejected.
    pub(super) fn settled(&self) -> usize {
        self.keys.len().saturating_sub(self.unaccepted.len())
    }

    pub(super) fn in_state(&self, state: KeyState) -> Vec<KeyName> {
        self.names_where(|_, key| key.record.state == state)
    }

    fn names_where(&self, wanted: impl Fn(&KeyName, &Key) -> bool) -> Vec<KeyName> {
        self.iter().filter(|(name, key)| wanted(name, key)).map(|(name, _)| name.clone()).collect()
    }

    /// Every key that has been offered under `id`.
    pub(super) fn under(&self, id: &Rc<str>) -> impl Iterator<Item = (&KeyName, &Key)> {
        let bound = |byte| KeyName { id: id.clone(), key: PublicKey([byte; 32]) };
        self.keys.range(bound(0)..=bound(0xff))
    }

    /// The one key that `id` belongs to. Any other key under that id is denied.
    pub(super) fn owner(&self, id: &Rc<str>) -> Option<(&KeyName, &Key)> {
        self.under(id).find(|(_, key)| key.record.state != KeyState::Denied)
    }

    pub(super) fn accepted(&self, id: &Rc<str>) -> Option<(&KeyName, &Key)> {
        self.owner(id).filter(|(_, key)| key.is_accepted())
    }

    /// The keys of any state that `target` matches. Only accepted keys have grains and pillar. For
    /// a target that reads pillar, `pillar_matches` holds the ids that the driver found to match.
    pub(super) fn select(&self, target: &Target, pillar_matches: &BTreeSet<String>) -> Selection {
        if let Some(listed) = target.listed() {
            let ids: BTreeSet<Rc<str>> = listed.iter().map(|id| id[..].into()).collect();
            let keys = ids.iter().flat_map(|id| self.under(id)).map(|(name, _)| name.clone());
            let missing = ids.iter().filter(|id| !self.under(id).any(|(_, key)| key.is_accepted()));
            return Selection { keys: keys.collect(), missing: missing.cloned().collect() };
        }
        let keys = self.names_where(|name, key| {
            if target.needs_pillar() {
                return key.is_accepted() && pillar_matches.contains(&*name.id);
            }
            let grains = if target.needs_grains() { key.grains(&name.id) } else { Value::Nil };
            target.matches(&name.id, &grains, &Value::Nil)
        });
        Selection { keys, missing: Vec::new() }
    }

    /// The state that a key would get if it were registered now.
    pub(super) fn first_state(&self, name: &KeyName, auto_accept: bool) -> KeyState {
        match (self.owner(&name.id), self.is_expected(name)) {
            (Some(_), _) | (_, Some(false)) => KeyState::Denied,
            (_, Some(true)) => KeyState::Accepted,
            _ if auto_accept => KeyState::Accepted,
            _ => KeyState::Pending,
        }
    }

    /// Adds a new key and returns its state, unless there is no room for it.
    pub(super) fn register(
        &mut self,
        session: &Session,
        auto_accept: bool,
        now: WallTime,
    ) -> Option<KeyState> {
        let state = self.first_state(&session.name, auto_accept);
        let is_crowded = || {
            let addresses = self.unaccepted().filter_map(|name| self.get(name)?.record.address);
            let neighbours = addresses.filter(|&address| site(address) == site(session.address));
            self.unaccepted.len() >= MAX_UNACCEPTED
                || neighbours.count() >= MAX_UNACCEPTED_BY_ADDRESS
        };
        if self.keys.len() >= MAX_KEYS || (state != KeyState::Accepted && is_crowded()) {
            return None;
        }
        let record = KeyRecord {
            state,
            // The minion may have had jobs from this master before its key was deleted.
            last_number: session.memory.highest,
            last_seen: now,
            address: Some(session.address),
            version: Default::default(),
            target: Default::default(),
            cause: Cause::NONE,
            pins: Hints::default(),
        };
        self.keys.insert(session.name.clone(), Key::new(record, &[]));
        self.unaccepted.extend((state != KeyState::Accepted).then(|| session.name.clone()));
        Some(state)
    }

    /// Records that the agent has connected. Returns whether it has had jobs that the store does
    /// not know of, in which case its job numbers move past those.
    pub(super) fn note_arrival(&mut self, session: &Session, now: WallTime) -> Option<bool> {
        let Key { record, spare_numbers, .. } = self.edit(&session.name, false)?;
        (record.address, record.last_seen, record.cause) =
            (Some(session.address), now, Cause::NONE);
        (record.version, record.target) = (session.version.clone(), session.target.clone());
        record.pins = session.pins;
        let number = session.memory.reveals_restore(record.last_number);
        (record.last_number, *spare_numbers) = (number.unwrap_or(record.last_number), 0);
        Some(number.is_some())
    }

    pub(super) fn note_departure(&mut self, name: &KeyName, cause: Cause, last_seen: WallTime) {
        if let Some(Key { record, .. }) = self.edit(name, false) {
            (record.cause, record.last_seen) = (cause, last_seen);
        }
    }

    pub(super) fn set_grains(&mut self, name: &KeyName, grains: &[u8]) {
        if let Some(key) = self.edit(name, true) {
            key.set_grains(grains);
        }
    }

    pub(super) fn set_pins(&mut self, name: &KeyName, pins: Hints) {
        if let Some(key) = self.edit(name, false) {
            key.record.pins = pins;
        }
    }

    /// Makes a denied key pending if no other key holds its id. Returns whether it did.
    pub(super) fn promote(&mut self, name: &KeyName) -> bool {
        self.owner(&name.id).is_none()
            && self.edit(name, false).map(|key| key.record.state = KeyState::Pending).is_some()
    }

    fn edit(&mut self, name: &KeyName, changes_grains: bool) -> Option<&mut Key> {
        let key = self.keys.get_mut(name)?;
        *self.unsaved.entry(name.clone()).or_default() |= changes_grains;
        Some(key)
    }

    /// Call it before each commit.
    pub(super) fn write_unsaved(&self, store: &mut Store) {
        for (name, &grains) in &self.unsaved {
            let Some(key) = self.get(name) else { continue };
            store.save_key(name, &key.record);
            if grains && key.is_accepted() {
                store.save_grains(&name.id, &key.grains);
            }
        }
    }

    pub(super) fn handle_committed(&mut self) {
        self.unsaved.clear();
    }

    /// Takes the job numbers back from the store. A number that only memory had would hide a
    /// restored store from the minion's next hello.
    pub(super) fn handle_failed_commit(&mut self, store: &Store) {
        for (name, stored, _) in store.keys().unwrap_or_default() {
            let Some(key) = self.keys.get_mut(&name) else { continue };
            (key.record.last_number, key.spare_numbers) = (stored.last_number, 0);
        }
    }

    /// Checks an operator's change, and lists all that it would do.
    pub(super) fn plan(&self, change: KeyChange, names: &[KeyName]) -> Result<Vec<Ruling>, Error> {
        let state = match change {
            KeyChange::Accept => Some(KeyState::Accepted),
            KeyChange::Reject => Some(KeyState::Rejected),
            KeyChange::Delete => None,
        };
        let (mut rulings, mut ids) = (Vec::new(), BTreeSet::new());
        for name in names {
            if !self.contains(name) {
                return Err(Error::KeyChanged(name.id.to_string()));
            }
            if state.is_some() && !ids.insert(&name.id) {
                return Err(Error::SeveralKeys(name.id.to_string()));
            }
            // An id has one key, so accepting or rejecting a denied key deletes the id's owner.
            let displaced =
                self.owner(&name.id).filter(|(owner, _)| state.is_some() && *owner != name);
            rulings.extend(displaced.map(|(owner, _)| (owner.clone(), None)));
            rulings.push((name.clone(), state));
        }
        Ok(rulings)
    }

    /// Writes a ruling to the store only. Returns whether it takes away the key's acceptance.
    pub(super) fn write_ruling(&self, (name, state): &Ruling, store: &mut Store) -> bool {
        if self.ends_expectation(name, *state) {
            store.save_expected(&name.id, None);
        }
        let Some(key) = self.get(name) else { return false };
        match *state {
            Some(state) => store.save_key(name, &KeyRecord { state, ..key.record.clone() }),
            None => store.delete_key(name),
        }
        let is_revoked = key.is_accepted() && *state != Some(KeyState::Accepted);
        if is_revoked {
            store.delete_grains(&name.id);
            store.delete_mine(&name.id);
            store.expire_record(&name.id, None);
            store.save_blackout(&name.id, None);
        }
        is_revoked
    }

    /// Applies a committed ruling to memory. Returns whether the key was there.
    pub(super) fn apply_ruling(&mut self, (name, state): &Ruling) -> bool {
        if self.ends_expectation(name, *state) {
            self.expected.remove(&name.id);
        }
        self.unaccepted.remove(name);
        let Some(state) = *state else { return self.keys.remove(name).is_some() };
        let Some(key) = self.keys.get_mut(name) else { return false };
        key.record.state = state;
        if state != KeyState::Accepted {
            key.set_grains(&[]);
        }
        true
    }

    /// Deletes the unaccepted keys whose minions have been away too long, and returns them.
    pub(super) fn expire_unaccepted(
        &mut self,
        is_connected: impl Fn(&KeyName) -> bool,
        store: &mut Store,
        now: Now,
    ) -> Vec<KeyName> {
        let cutoff = now.before(UNACCEPTED_LIFETIME);
        let expired = self.names_where(|name, key| {
            key.is_unaccepted() && key.record.last_seen < cutoff && !is_connected(name)
        });
        for name in &expired {
            log::info!("forgot the unaccepted key of {}, which has been away for a day", name.id);
            self.keys.remove(name);
            self.unaccepted.remove(name);
            store.delete_key(name);
        }
        expired
    }
}

/// One IPv6 host can use any address of its /64, so those count as one.
pub(super) fn site(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(v6) => IpAddr::V6((v6.to_bits() >> 64 << 64).into()),
    }
}
