//! The hub's half of the bridge: what Salt has said of each key, and what follows from that.
//! [`crate::bridge`] holds the sockets, and comes here for what to do after [`Hub::take_salt_news`].
//!
//! A job from Salt is stored at once, for every key that its master has accepted, but is sent only
//! on a connection that the bridge has *cleared*: it has checked that acceptance since the device
//! connected and since Salt last changed its key.

mod jobs;
mod returns;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    rc::Rc,
};

use skosh_api::policy::PillarPolicy;
use skosh_core::{cause::Cause, job::Status, wire::Digest};
use skosh_data::value::{Map, Value};

pub use self::{
    jobs::{Command, SALT_JOB_LIFETIME},
    returns::{DROP_PATIENCE, Owed, Return, STAND_IN_AFTER},
};
use super::{Hub, Now, Peer};
use crate::{
    control::{KeyChange, KeyState, SaltRow, Trouble},
    store::{self, JobRowId, KeyName, Store},
};

/// A Salt master, by its place in the settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SaltMaster(pub usize);

pub(super) struct Bridging {
    masters: Vec<Upstream>,
    /// The open jobs that came from Salt.
    sources: BTreeMap<JobRowId, Source>,
    /// What each connected device last heard of the Salt side.
    told: BTreeMap<KeyName, (Peer, Cause)>,
    news: BTreeSet<KeyName>,
}

struct Upstream {
    address: Rc<str>,
    /// What ails it for all keys alike.
    trouble: Trouble,
    standings: BTreeMap<KeyName, SaltKeyState>,
}

#[derive(Clone)]
struct Source {
    /// `None` once that master has left the settings.
    master: Option<SaltMaster>,
    steps: Range<JobRowId>,
}

/// One key with one Salt master.
#[derive(Default)]
struct SaltKeyState {
    accepted: bool,
    cleared: Option<Peer>,
    trouble: Trouble,
    /// Why the device left, until Salt has heard of it.
    departure: Option<Cause>,
    pillar: Option<Pillar>,
}

/// Only ever in memory.
struct Pillar {
    packed: Box<[u8]>,
    /// Of the grains that it was made from.
    grains: Digest,
    blackout: Option<PillarPolicy>,
}

/// What the bridge needs to know of one key and one Salt master.
#[derive(Clone, Copy, Debug)]
pub struct KeySnapshot {
    pub link: Option<Peer>,
    /// Whether that master accepted the key when it was last asked.
    pub accepted: bool,
    pub departure: Option<Cause>,
    pub has_grains: bool,
    /// Whether Salt has the grains as they are now.
    pub has_pillar: bool,
    /// Whether a job from that master waits to be sent.
    pub is_awaited: bool,
    /// Whether another key is connected under this id.
    pub is_superseded: bool,
}

impl Bridging {
    pub(super) fn load_sources(&mut self, store: &Store) -> store::Result<()> {
        let source = |(job, address, steps): (_, String, _)| {
            let master = self.masters.iter().position(|master| *master.address == address);
            (job, Source { master: master.map(SaltMaster), steps })
        };
        self.sources = store.open_salt_jobs()?.into_iter().map(source).collect();
        Ok(())
    }

    pub(super) fn close_job(&mut self, job: JobRowId) {
        self.sources.remove(&job);
    }

    fn standing(&self, master: SaltMaster, name: &KeyName) -> Option<&SaltKeyState> {
        self.masters.get(master.0)?.standings.get(name)
    }

    fn standings(&self, name: &KeyName) -> impl Iterator<Item = &SaltKeyState> {
        self.masters.iter().filter_map(|master| master.standings.get(name))
    }
}

impl Hub {
    /// Turns the bridge on. Call it once, before anything connects.
    pub fn join_salt(&mut self, addresses: &[Rc<str>]) -> store::Result<()> {
        let mut masters = Vec::new();
        for address in addresses {
            let accepted = self.store.accepted_by_salt(address)?.into_iter();
            let standings = accepted
                .filter(|name| self.fleet.contains_key(name))
                .map(|name| (name, SaltKeyState { accepted: true, ..SaltKeyState::default() }))
                .collect();
            masters.push(Upstream { address: address.clone(), trouble: Trouble::NONE, standings });
        }
        let news = self.fleet.keys().cloned().collect();
        let mut salt = Bridging { masters, sources: BTreeMap::new(), told: BTreeMap::new(), news };
        salt.load_sources(&self.store)?;
        self.salt = Some(Box::new(salt));
        Ok(())
    }

    /// The keys for which the bridge may have something to do. Ask after each flush.
    pub fn take_salt_news(&mut self) -> BTreeSet<KeyName> {
        self.salt.as_mut().map(|salt| std::mem::take(&mut salt.news)).unwrap_or_default()
    }

    /// For the bridge's own records, which can wait a moment for their commit.
    pub fn save_for_salt(&mut self, now: Now, write: impl FnOnce(&mut Store)) {
        self.now = now;
        write(&mut self.store);
        self.save_soon();
    }

    /// `None` for a key that Salt is not to hear of: it is gone, or its id is rejected here.
    pub fn sighting(&self, master: SaltMaster, name: &KeyName) -> Option<KeySnapshot> {
        let (salt, device) = (self.salt.as_ref()?, self.fleet.get(name)?);
        if self.fleet.under(&name.id).any(|(_, other)| other.record.state == KeyState::Rejected) {
            return None;
        }
        let standing = salt.standing(master, name);
        let is_from_master = |job| salt.sources.get(&job).is_some_and(|s| s.master == Some(master));
        Some(KeySnapshot {
            link: device.link,
            accepted: standing.is_some_and(|standing| standing.accepted) && device.is_accepted(),
            departure: standing.and_then(|standing| standing.departure),
            has_grains: !device.grains.is_empty(),
            has_pillar: standing
                .and_then(|standing| standing.pillar.as_ref())
                .is_some_and(|pillar| pillar.grains == Digest::of(&[&device.grains])),
            is_awaited: device.runs.iter().any(|run| run.sent.is_none() && is_from_master(run.job)),
            is_superseded: device.link.is_none()
                && self.fleet.under(&name.id).any(|(_, other)| other.link.is_some()),
        })
    }

    /// The accepted key of `id`.
    pub fn accepted_key(&self, id: &Rc<str>) -> Option<KeyName> {
        self.fleet
            .owner(id)
            .filter(|(_, device)| device.is_accepted())
            .map(|(name, _)| name.clone())
    }

    /// Salt accepts the key, so this master does too.
    pub fn salt_accepts(
        &mut self,
        master: SaltMaster,
        name: &KeyName,
        now: Now,
    ) -> Result<(), String> {
        self.now = now;
        if self.sighting(master, name).ok_or("the key is gone")?.accepted {
            return Ok(());
        }
        let Some(salt) = &self.salt else { return Ok(()) };
        // Two Salt masters that hold different keys for one id would have them take turns for ever.
        let is_rival = |rival: &KeyName| {
            let mut others = salt.masters.iter().enumerate().filter(|&(at, _)| at != master.0);
            others.any(|(_, other)| other.standings.get(rival).is_some_and(|it| it.accepted))
        };
        let owner = self.fleet.owner(&name.id).filter(|(owner, _)| *owner != name);
        if owner.is_some_and(|(owner, device)| device.link.is_some() && is_rival(owner)) {
            return Err("another Salt master accepts another machine under this id".into());
        }
        let address = salt.masters.get(master.0).ok_or("no such master")?.address.clone();
        self.store.save_salt_acceptance(&address, name);
        if self.accepted_key(&name.id).as_ref() == Some(name) {
            self.commit()?;
        } else {
            self.change_keys(KeyChange::Accept, std::slice::from_ref(name))?;
        }
        log::info!("Salt master {address} accepts {}", name.id);
        self.change_standing(master, name, |standing| {
            *standing = SaltKeyState { accepted: true, ..SaltKeyState::default() };
        });
        Ok(())
    }

    /// Salt does not accept the key. If it did before, all that rested on that is taken back.
    pub fn salt_refuses(&mut self, master: SaltMaster, name: &KeyName, why: Trouble, now: Now) {
        self.now = now;
        let Some(salt) = &self.salt else { return };
        let Some(address) = salt.masters.get(master.0).map(|it| it.address.clone()) else { return };
        let before = salt.standing(master, name);
        let was_accepted = before.is_some_and(|standing| standing.accepted);
        let is_last = salt.standings(name).filter(|standing| standing.accepted).count() == 1;
        if before.is_none_or(|standing| standing.trouble.cause != why.cause) {
            log::info!(
                "{} at Salt master {address}: {}. {}",
                name.id,
                why.cause,
                why.cause.remedy()
            );
        }
        if was_accepted && is_last {
            // On failure nothing has changed, and the next verdict tries again.
            if self.change_keys(KeyChange::Delete, std::slice::from_ref(name)).is_err() {
                self.hold_for_salt(master, name);
            }
            return;
        }
        self.change_standing(master, name, |standing| {
            *standing = SaltKeyState { trouble: why, ..SaltKeyState::default() };
        });
        if was_accepted {
            self.store.delete_salt_acceptance(&address, name);
            self.end_unsent_salt_runs(name, Status::WITHDRAWN, |source, _| source == Some(master));
            self.batch.must_commit = true;
        }
    }

    /// Lets that master's jobs go out on `link`, if the device is still on it.
    pub fn clear_for_salt(&mut self, master: SaltMaster, name: &KeyName, link: Peer, now: Now) {
        self.now = now;
        self.lapse_held(name);
        self.change_standing(master, name, |standing| standing.cleared = Some(link));
        self.batch.touched.insert(link);
    }

    pub fn hold_for_salt(&mut self, master: SaltMaster, name: &KeyName) {
        self.change_standing(master, name, |standing| standing.cleared = None);
    }

    /// What keeps one key from a Salt master that answers.
    pub fn set_salt_trouble(&mut self, master: SaltMaster, name: &KeyName, trouble: Trouble) {
        self.change_standing(master, name, |standing| standing.trouble = trouble);
    }

    /// What keeps every key from a Salt master.
    pub fn set_salt_outage(&mut self, master: SaltMaster, trouble: Trouble, now: Now) {
        self.now = now;
        let Some(upstream) = self.upstream(master) else { return };
        if std::mem::replace(&mut upstream.trouble, trouble).cause != upstream.trouble.cause {
            let names: Vec<_> = self.fleet.keys().cloned().collect();
            names.iter().for_each(|name| self.tell_of_salt(name));
        }
    }

    pub fn salt_heard_of_departure(&mut self, master: SaltMaster, name: &KeyName) {
        self.change_standing(master, name, |standing| standing.departure = None);
    }

    /// The grains for Salt, and the digest to give back with the pillar that it makes of them.
    pub fn grains_for_salt(&self, name: &KeyName) -> Option<(Map, Digest)> {
        let device = self.fleet.get(name)?;
        Some((device.grains(&name.id).as_map()?.clone(), Digest::of(&[&device.grains])))
    }

    pub fn set_salt_pillar(
        &mut self,
        master: SaltMaster,
        name: &KeyName,
        pillar: &Value,
        grains: Digest,
    ) {
        let blackout = PillarPolicy::of(pillar).and_then(PillarPolicy::into_blackout);
        let pillar = Pillar { packed: pillar.encode().into(), grains, blackout };
        self.change_standing(master, name, |standing| {
            standing.pillar = standing.accepted.then_some(pillar);
        });
        if let Some(orders) = self.salt_pillar(name).as_ref().and_then(PillarPolicy::of) {
            self.note_orders(name, &orders);
        }
    }

    /// From the first Salt master that has given one.
    pub fn salt_pillar(&self, name: &KeyName) -> Option<Value> {
        let mut standings = self.salt.as_ref()?.standings(name);
        Value::decode(&standings.find_map(|standing| standing.pillar.as_ref())?.packed).ok()
    }

    pub(super) fn note_for_salt(&mut self, name: &KeyName) {
        // The keys of one id bear on each other: one may supersede, or be rejected for, the rest.
        if let Some(salt) = &mut self.salt {
            salt.news.extend(self.fleet.under(&name.id).map(|(name, _)| name.clone()));
        }
    }

    pub(super) fn note_departure_for_salt(&mut self, name: &KeyName, cause: Cause) {
        let masters = self.salt.iter_mut().flat_map(|salt| &mut salt.masters);
        for standing in masters.filter_map(|master| master.standings.get_mut(name)) {
            standing.departure = standing.accepted.then_some(cause);
        }
    }

    /// The key has been deleted or rejected here. Call it before the commit that says so.
    pub(super) fn delete_salt_acceptances(&mut self, name: &KeyName) {
        for master in self.salt.iter().flat_map(|salt| &salt.masters) {
            self.store.delete_salt_acceptance(&master.address, name);
        }
    }

    /// As above, after that commit.
    pub(super) fn forget_for_salt(&mut self, name: &KeyName) {
        let Some(salt) = &mut self.salt else { return };
        salt.masters.iter_mut().for_each(|master| drop(master.standings.remove(name)));
        salt.told.remove(name);
        salt.news.insert(name.clone());
        self.note_for_salt(name);
    }

    /// How the key stands with each Salt master.
    pub(super) fn salt_rows(&self, name: &KeyName) -> Vec<SaltRow> {
        let link = self.fleet.get(name).and_then(|device| device.link);
        let row = |master: &Upstream| {
            let standing = master.standings.get(name);
            let own = standing.map(|standing| &standing.trouble);
            let trouble =
                [Some(&master.trouble), own].into_iter().flatten().find(|it| it.is_some());
            SaltRow {
                master: master.address.to_string(),
                accepted: standing.is_some_and(|standing| standing.accepted),
                ready: link.is_some() && standing.is_some_and(|standing| standing.cleared == link),
                trouble: trouble.cloned().unwrap_or_default(),
            }
        };
        self.salt.iter().flat_map(|salt| &salt.masters).map(row).collect()
    }

    /// The first thing that is wrong on the Salt side of this key.
    pub(super) fn salt_cause(&self, name: &KeyName) -> Option<Cause> {
        self.salt_rows(name).iter().map(|row| row.trouble.cause).find(|&it| it != Cause::NONE)
    }

    /// Brings a connected device up to date, for its `status`.
    pub(super) fn tell_of_salt(&mut self, name: &KeyName) {
        let link = self.fleet.get(name).and_then(|device| device.link);
        let cause = self.salt_cause(name).unwrap_or_default();
        let (Some(salt), Some(link)) = (&mut self.salt, link) else { return };
        let told = salt.told.insert(name.clone(), (link, cause)).filter(|&(on, _)| on == link);
        if told.map_or(Cause::NONE, |(_, cause)| cause) != cause {
            self.send(link, |core, out, now| core.send_salt(cause, out, now));
        }
    }

    fn upstream(&mut self, master: SaltMaster) -> Option<&mut Upstream> {
        self.salt.as_mut()?.masters.get_mut(master.0)
    }

    fn change_standing(
        &mut self,
        master: SaltMaster,
        name: &KeyName,
        change: impl FnOnce(&mut SaltKeyState),
    ) {
        let is_known = self.fleet.contains_key(name);
        if let Some(upstream) = self.upstream(master).filter(|_| is_known) {
            change(upstream.standings.entry(name.clone()).or_default());
            self.tell_of_salt(name);
        }
    }
}
