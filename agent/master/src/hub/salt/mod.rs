//! The hub's half of the bridge: what each Salt master has said of each key, and what follows from
//! that. [`crate::bridge`] holds the sockets. Without a bridge this part is empty and does nothing.
//!
//! A job from Salt is stored at once, for every key that its master has accepted, but is sent only
//! on a connection that the bridge has *cleared*: it has checked that acceptance since the device
//! connected and since Salt last changed its key.

mod commands;
mod pillars;
mod returns;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    rc::Rc,
};

use skosh_core::{cause::Cause, time::Instant, wire::Digest};

use self::pillars::{Blackout, Pillar};
pub use self::{
    commands::{Command, SALT_JOB_LIFETIME},
    pillars::MAX_PILLAR_BYTES,
    returns::{DROP_PATIENCE, PendingReturn, Return, STAND_IN_AFTER},
};
use super::{Error, Peer, jobs::Jobs, keys::Keys, links::Links};
use crate::{
    control::{KeyState, SaltRow, Trouble},
    store::{self, JobRowId, KeyName, Store},
};

/// A Salt master, by its index in the settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SaltMaster(pub usize);

#[derive(Default)]
pub(super) struct Salt {
    masters: Vec<Upstream>,
    /// The open jobs that came from Salt.
    sources: BTreeMap<JobRowId, Source>,
    /// The trouble with Salt that each device was last told of, and on which connection.
    told: BTreeMap<KeyName, (Peer, Cause)>,
    /// The keys that the bridge must look at after the next flush.
    news: BTreeSet<KeyName>,
    /// The bytes of all the pillars that are kept.
    pillar_bytes: usize,
}

struct Upstream {
    address: Rc<str>,
    /// What keeps every key from this master.
    outage: Trouble,
    keys: BTreeMap<KeyName, SaltKeyState>,
}

#[derive(Clone)]
struct Source {
    /// `None` once that master has left the settings.
    master: Option<SaltMaster>,
    /// The jobs of the same command, one for each of its functions.
    steps: Range<JobRowId>,
}

/// The state of one key at one Salt master.
#[derive(Default)]
struct SaltKeyState {
    is_accepted: bool,
    /// The connection on which this master's jobs may be sent.
    cleared: Option<Peer>,
    trouble: Trouble,
    /// Why the device left, until Salt has heard of it.
    departure: Option<Cause>,
    /// `None` until one has come since the bridge started.
    pillar: Option<Pillar>,
    blackout: Blackout,
}

/// A change to the state of one key at one Salt master.
pub(super) enum Update {
    Accepted,
    Refused(Trouble),
    Cleared(Option<Peer>),
    Trouble(Trouble),
    DepartureReported,
}

/// What the bridge needs to know of one key and one Salt master.
#[derive(Clone, Copy, Debug)]
pub struct KeySnapshot {
    pub link: Option<Peer>,
    /// Whether that master accepted the key when it was last asked.
    pub accepted: bool,
    pub departure: Option<Cause>,
    pub has_grains: bool,
    /// Whether Salt has made a pillar from the grains as they are now.
    pub has_pillar: bool,
    /// Whether no pillar has come since the bridge started, but the blackout in the last is known.
    pub is_resuming: bool,
    /// Whether a job from that master waits to be sent.
    pub is_awaited: bool,
    /// Whether another key is connected under this id.
    pub is_superseded: bool,
}

impl Salt {
    pub(super) fn load(addresses: &[Rc<str>], keys: &Keys, store: &Store) -> store::Result<Self> {
        let mut salt = Self { news: keys.names().cloned().collect(), ..Self::default() };
        for address in addresses {
            let keys = (store.accepted_by_salt(address)?.into_iter())
                .filter(|(name, _)| keys.contains(name))
                .map(|(name, blackout)| {
                    let blackout = Blackout::from_stored(blackout);
                    (name, SaltKeyState { is_accepted: true, blackout, ..SaltKeyState::default() })
                })
                .collect();
            salt.masters.push(Upstream { address: address.clone(), outage: Trouble::NONE, keys });
        }
        salt.load_sources(store)?;
        Ok(salt)
    }

    pub(super) fn is_on(&self) -> bool {
        !self.masters.is_empty()
    }

    pub(super) fn address(&self, master: SaltMaster) -> Result<Rc<str>, Error> {
        Ok(self.masters.get(master.0).ok_or(Error::NoSuchSaltMaster)?.address.clone())
    }

    fn state(&self, master: SaltMaster, name: &KeyName) -> Option<&SaltKeyState> {
        self.masters.get(master.0)?.keys.get(name)
    }

    fn states(&self, name: &KeyName) -> impl Iterator<Item = &SaltKeyState> {
        self.masters.iter().filter_map(|master| master.keys.get(name))
    }

    pub(super) fn accepts(&self, master: SaltMaster, name: &KeyName) -> bool {
        self.state(master, name).is_some_and(|state| state.is_accepted)
    }

    /// Whether any Salt master but this one accepts the key.
    pub(super) fn another_accepts(&self, master: SaltMaster, name: &KeyName) -> bool {
        let mut all = (0..self.masters.len()).map(SaltMaster);
        all.any(|other| other != master && self.accepts(other, name))
    }

    /// What last kept this one key from the master, if it has been presented there.
    pub(super) fn trouble(&self, master: SaltMaster, name: &KeyName) -> Option<Cause> {
        self.state(master, name).map(|state| state.trouble.cause)
    }

    /// `None` for a key that Salt is not to hear of: it is gone, or its id is rejected here.
    pub(super) fn snapshot(
        &self,
        master: SaltMaster,
        name: &KeyName,
        keys: &Keys,
        links: &Links,
        jobs: &Jobs,
    ) -> Option<KeySnapshot> {
        let key = keys.get(name).filter(|_| self.is_on())?;
        if keys.under(&name.id).any(|(_, other)| other.record().state == KeyState::Rejected) {
            return None;
        }
        let (state, link) = (self.state(master, name), links.link_of(name));
        let is_from_master =
            |job| self.sources.get(&job).is_some_and(|it| it.master == Some(master));
        Some(KeySnapshot {
            link,
            accepted: state.is_some_and(|state| state.is_accepted) && key.is_accepted(),
            departure: state.and_then(|state| state.departure),
            has_grains: key.has_grains(),
            has_pillar: state
                .and_then(|state| state.pillar.as_ref())
                .is_some_and(|pillar| pillar.grains == Digest::of(&[key.packed_grains()])),
            is_resuming: state
                .is_some_and(|state| state.pillar.is_none() && state.blackout != Blackout::Unknown),
            is_awaited: jobs.unsent(name).any(is_from_master),
            is_superseded: link.is_none()
                && keys.under(&name.id).any(|(other, _)| links.link_of(other).is_some()),
        })
    }

    pub(super) fn update(&mut self, master: SaltMaster, name: &KeyName, update: Update) {
        let Some(upstream) = self.masters.get_mut(master.0) else { return };
        let state = upstream.keys.entry(name.clone()).or_default();
        if matches!(update, Update::Accepted | Update::Refused(_)) {
            self.pillar_bytes -= state.pillar_len();
        }
        match update {
            Update::Accepted => *state = SaltKeyState { is_accepted: true, ..Default::default() },
            Update::Refused(trouble) => *state = SaltKeyState { trouble, ..Default::default() },
            Update::Cleared(link) => state.cleared = link,
            Update::Trouble(trouble) => state.trouble = trouble,
            Update::DepartureReported => state.departure = None,
        }
    }

    /// Returns whether the cause has changed, so that every device must be told.
    pub(super) fn set_outage(&mut self, master: SaltMaster, outage: Trouble) -> bool {
        let Some(upstream) = self.masters.get_mut(master.0) else { return false };
        std::mem::replace(&mut upstream.outage, outage).cause != upstream.outage.cause
    }

    /// Whether the returns that Salt has yet to get are on their way.
    pub(super) fn takes_returns(&self) -> bool {
        self.masters.iter().any(|master| !master.outage.is_some())
    }

    /// Has the bridge look at every key under the id, since one may supersede the others or be
    /// rejected for them all.
    pub(super) fn note_change(&mut self, name: &KeyName, keys: &Keys) {
        if self.is_on() {
            self.news.extend(keys.under(&name.id).map(|(name, _)| name.clone()));
        }
    }

    pub(super) fn take_news(&mut self) -> BTreeSet<KeyName> {
        std::mem::take(&mut self.news)
    }

    pub(super) fn note_departure(&mut self, name: &KeyName, cause: Cause) {
        for state in self.masters.iter_mut().filter_map(|master| master.keys.get_mut(name)) {
            state.departure = state.is_accepted.then_some(cause);
        }
    }

    /// For a key that is being deleted or rejected here, before the commit that says so.
    pub(super) fn delete_acceptances(&self, name: &KeyName, store: &mut Store) {
        self.masters.iter().for_each(|master| store.delete_salt_acceptance(&master.address, name));
    }

    /// For a key that has been deleted or rejected here, after that commit.
    pub(super) fn forget_key(&mut self, name: &KeyName, keys: &Keys) {
        if self.is_on() {
            let states = self.masters.iter_mut().filter_map(|master| master.keys.remove(name));
            self.pillar_bytes -= states.map(|state| state.pillar_len()).sum::<usize>();
            self.told.remove(name);
            self.news.insert(name.clone());
            self.note_change(name, keys);
        }
    }

    /// The key's state at each Salt master. `link` is its connection as an agent.
    pub(super) fn rows(&self, name: &KeyName, link: Option<Peer>) -> Vec<SaltRow> {
        let row = |master: &Upstream| {
            let state = master.keys.get(name);
            SaltRow {
                master: master.address.to_string(),
                accepted: state.is_some_and(|state| state.is_accepted),
                ready: link.is_some() && state.is_some_and(|state| state.cleared == link),
                trouble: master.trouble_of(name).cloned().unwrap_or_default(),
            }
        };
        self.masters.iter().map(row).collect()
    }

    /// The first thing that is wrong between this key and any Salt master.
    pub(super) fn cause(&self, name: &KeyName) -> Option<Cause> {
        self.masters.iter().find_map(|master| master.trouble_of(name)).map(|it| it.cause)
    }

    /// Tells a connected device of a change in [`cause`](Self::cause), which its `status` shows.
    pub(super) fn tell(&mut self, name: &KeyName, links: &mut Links, now: Instant) {
        let Some(link) = self.is_on().then(|| links.link_of(name)).flatten() else { return };
        let cause = self.cause(name).unwrap_or_default();
        let told = self.told.insert(name.clone(), (link, cause)).filter(|&(on, _)| on == link);
        if told.map_or(Cause::NONE, |(_, cause)| cause) != cause {
            links.send(link, |core, out| core.send_salt(cause, out, now));
        }
    }
}

impl Upstream {
    fn trouble_of(&self, name: &KeyName) -> Option<&Trouble> {
        let own = self.keys.get(name).map(|state| &state.trouble);
        [Some(&self.outage), own].into_iter().flatten().find(|it| it.is_some())
    }
}
