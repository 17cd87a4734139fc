//! The pillars that Salt has given. They are kept in memory, for targets and for when Salt is away.
//! Only a blackout in one is stored, so that it holds from the moment that the bridge starts again.

use skosh_api::policy::PillarPolicy;
use skosh_core::wire::Digest;
use skosh_data::value::Value;

use super::{Salt, SaltKeyState, SaltMaster};
use crate::{hub::storage::Storage, store::KeyName};

/// How many bytes of pillars are kept, for all devices and Salt masters together.
pub const MAX_PILLAR_BYTES: usize = 256 << 20;

pub(super) struct Pillar {
    /// `None` if there was no room for it.
    packed: Option<Box<[u8]>>,
    /// The digest of the grains that it was made from.
    pub grains: Digest,
}

/// What the last pillar that rendered says.
#[derive(Default, PartialEq)]
pub(super) enum Blackout {
    #[default]
    Unknown,
    Off,
    On(PillarPolicy),
}

impl Blackout {
    pub(super) fn from_stored(packed: Option<Vec<u8>>) -> Self {
        match packed.as_deref() {
            Some([]) => Self::Off,
            packed => packed.and_then(|it| Self::of(&Value::decode(it).ok()?)).unwrap_or_default(),
        }
    }

    /// `None` if the pillar did not render.
    fn of(pillar: &Value) -> Option<Self> {
        Some(PillarPolicy::of(pillar)?.into_blackout().map_or(Self::Off, Self::On))
    }

    fn policy(&self) -> Option<&PillarPolicy> {
        if let Self::On(policy) = self { Some(policy) } else { None }
    }
}

impl SaltKeyState {
    fn packed_pillar(&self) -> Option<&[u8]> {
        self.pillar.as_ref()?.packed.as_deref()
    }

    pub(super) fn pillar_len(&self) -> usize {
        self.packed_pillar().map_or(0, <[u8]>::len)
    }

    pub(super) fn pillar(&self) -> Option<Value> {
        Value::decode(self.packed_pillar()?).ok()
    }
}

impl Salt {
    /// `grains` is the digest of those that the pillar was made from.
    pub(in crate::hub) fn set_pillar(
        &mut self,
        master: SaltMaster,
        name: &KeyName,
        (pillar, grains): (&Value, Digest),
        storage: &mut Storage,
    ) -> Option<()> {
        let upstream = self.masters.get_mut(master.0)?;
        let state = upstream.keys.get_mut(name).filter(|state| state.is_accepted)?;
        // A pillar that does not render lifts no blackout.
        if let Some(blackout) = Blackout::of(pillar).filter(|it| *it != state.blackout) {
            let packed = blackout.policy().map(|policy| Value::Map(policy.0.clone()).encode());
            storage.save_salt_blackout(&upstream.address, name, &packed.unwrap_or_default());
            storage.commit_at_flush();
            state.blackout = blackout;
        }
        let others = self.pillar_bytes - state.pillar_len();
        let packed = Some(pillar.encode()).filter(|it| others + it.len() <= MAX_PILLAR_BYTES);
        if packed.is_none() {
            log::warn!(
                "does not keep the pillar of {}, since its devices' pillars take {} MiB. Pillar \
                 targets leave it out; put some devices behind another bridge",
                name.id,
                MAX_PILLAR_BYTES >> 20
            );
        }
        state.pillar = Some(Pillar { packed: packed.map(Into::into), grains });
        self.pillar_bytes = others + state.pillar_len();
        Some(())
    }

    /// The pillar from the first Salt master whose pillar is kept.
    pub(in crate::hub) fn pillar(&self, name: &KeyName) -> Option<Value> {
        self.states(name).find_map(SaltKeyState::pillar)
    }

    pub(in crate::hub) fn has_pillar(&self, name: &KeyName) -> bool {
        self.states(name).any(|state| state.packed_pillar().is_some())
    }

    pub(in crate::hub) fn pillar_from(&self, master: SaltMaster, name: &KeyName) -> Option<Value> {
        self.state(master, name)?.pillar()
    }

    /// The ids that `master` accepts and that a pillar target cannot be tried on.
    pub(in crate::hub) fn without_pillar(&self, master: SaltMaster) -> Vec<String> {
        let states = self.masters.get(master.0).into_iter().flat_map(|it| &it.keys);
        let without = states.filter(|(_, it)| it.is_accepted && it.packed_pillar().is_none());
        without.map(|(name, _)| name.id.to_string()).collect()
    }

    pub(in crate::hub) fn blackouts(&self, name: &KeyName) -> impl Iterator<Item = &PillarPolicy> {
        self.states(name).filter_map(|state| state.blackout.policy())
    }
}
