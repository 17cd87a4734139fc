//! What a minion's pillar means even while no job asks for it: its schedule, and a blackout.
//!
//! A bridge hears of each new pillar from Salt. A master on its own *reviews* a pillar: it has the
//! driver render it when the minion connects or its grains change, and holds new jobs meanwhile.

use std::collections::BTreeMap;

use skosh_api::policy::PillarPolicy;
use skosh_core::wire::Digest;
use skosh_data::value::Value;

use super::{Peer, keys::Keys, storage::Storage};
use crate::store::{self, KeyName, Store};

/// Most minions have no policy, and then no entry in any of these maps.
#[derive(Default)]
pub(super) struct Policies {
    is_reviewing: bool,
    /// The reviews that have begun, and whether each may be out of date by the time it ends.
    reviews: BTreeMap<KeyName, bool>,
    /// The digest that each minion was last sent, and on which connection.
    announced: BTreeMap<KeyName, (Peer, Digest)>,
    /// The last known blackouts. They are stored, since a pillar may not render after a restart.
    blackouts: BTreeMap<KeyName, PillarPolicy>,
    /// The names of this master's settings that make some jobs fail on every minion.
    pub(super) unsupported_settings: Vec<&'static str>,
}

impl Policies {
    pub(super) fn load(store: &Store, keys: &Keys) -> store::Result<Self> {
        let blackout = |(id, packed): (_, Vec<u8>)| {
            let policy = PillarPolicy::of(&Value::decode(&packed).ok()?)?;
            Some((keys.accepted(&id)?.0.clone(), policy))
        };
        let blackouts = store.blackouts()?.into_iter().filter_map(blackout).collect();
        Ok(Self { blackouts, ..Self::default() })
    }

    pub(super) fn enable_reviews(&mut self) {
        self.is_reviewing = true;
    }

    /// Returns whether the driver must begin a review. Each key has at most one at a time.
    pub(super) fn begin_review(&mut self, name: &KeyName) -> bool {
        self.is_reviewing
            && !*self
                .reviews
                .entry(name.clone())
                .and_modify(|is_stale| *is_stale = true)
                .or_default()
    }

    /// Returns whether what the review found is still up to date.
    pub(super) fn end_review(&mut self, name: &KeyName) -> bool {
        self.reviews.remove(name) != Some(true)
    }

    pub(super) fn is_under_review(&self, name: &KeyName) -> bool {
        self.reviews.contains_key(name)
    }

    pub(super) fn blackout(&self, name: &KeyName) -> Option<&PillarPolicy> {
        self.blackouts.get(name)
    }

    pub(super) fn set_blackout(
        &mut self,
        name: &KeyName,
        blackout: Option<PillarPolicy>,
        storage: &mut Storage,
    ) {
        if self.blackouts.get(name) == blackout.as_ref() {
            return;
        }
        let packed = blackout.as_ref().map(|policy| Value::Map(policy.0.clone()).encode());
        storage.save_blackout(&name.id, packed.as_deref());
        storage.commit_at_flush();
        match blackout {
            Some(blackout) => self.blackouts.insert(name.clone(), blackout),
            None => self.blackouts.remove(name),
        };
    }

    /// The digest to send on `link`, if the policy is news there. A minion fetches its policy after
    /// every notice, so it gets one for each change, and none if it has never had a policy.
    pub(super) fn announce(
        &mut self,
        name: &KeyName,
        link: Peer,
        policy: &PillarPolicy,
    ) -> Option<Digest> {
        let digest = policy.digest();
        let is_news = match policy.0.is_empty() {
            true => self.announced.remove(name).is_some(),
            false => self.announced.insert(name.clone(), (link, digest)) != Some((link, digest)),
        };
        is_news.then_some(digest)
    }

    pub(super) fn forget_key(&mut self, name: &KeyName) {
        self.reviews.remove(name);
        self.announced.remove(name);
        self.blackouts.remove(name);
    }
}
