//! Every key that the master knows, and what it knows of the minion behind each.

use std::{collections::BTreeMap, net::IpAddr, rc::Rc};

use skosh_core::{cause::Cause, key::PublicKey, master::Sent};
use skosh_data::{calendar::WallTime, value::Value};

use super::{Peer, prefetch::LastCompile};
use crate::{
    control::KeyState,
    store::{self, JobRowId, KeyName, KeyRecord, Store},
};

pub(super) struct Device {
    pub record: KeyRecord,
    /// As the minion sent them. Empty until it has.
    pub grains: Box<[u8]>,
    /// Its one connection as an agent.
    pub link: Option<Peer>,
    /// Another machine with this key, waiting to hear whether `link` is still alive.
    pub challenger: Option<Peer>,
    pub callers: usize,
    /// Its unfinished jobs, oldest first.
    pub runs: Vec<Run>,
    pub health: Cause,
    /// Its own account of its last absence: why it left, and what kept it away.
    pub absence: (Cause, Cause),
    /// Where and when a second machine last used this key.
    pub duplicate: Option<(IpAddr, WallTime)>,
    pub last_compile: Option<LastCompile>,
    pub orders: super::orders::Known,
}

/// One job on one minion.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub job: JobRowId,
    pub sent: Option<Sent>,
    /// Whether it has been sent, or asked after, on the present connection.
    pub offered: bool,
}

impl Device {
    pub(super) fn new(record: KeyRecord, grains: Vec<u8>) -> Self {
        Self {
            record,
            grains: grains.into(),
            link: None,
            challenger: None,
            callers: 0,
            runs: Vec::new(),
            health: Cause::NONE,
            absence: (Cause::NONE, Cause::NONE),
            duplicate: None,
            last_compile: None,
            orders: Default::default(),
        }
    }

    pub(super) fn is_accepted(&self) -> bool {
        self.record.state == KeyState::Accepted
    }

    /// Whether it counts against the cap on keys that nobody has ruled on.
    pub(super) fn is_unaccepted(&self) -> bool {
        matches!(self.record.state, KeyState::Pending | KeyState::Denied)
    }

    /// Grains are the device's own claims, except for its id.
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

#[derive(Default)]
pub(super) struct Fleet(BTreeMap<KeyName, Device>);

impl Fleet {
    pub(super) fn load(store: &Store) -> store::Result<Self> {
        let last_alive = store.last_alive()?;
        let devices = store.keys()?.into_iter().map(|(name, mut record, grains)| {
            if record.cause == Cause::NONE {
                (record.cause, record.last_seen) =
                    (Cause::MASTER_STOPPED, record.last_seen.max(last_alive));
            }
            (name, Device::new(record, grains))
        });
        Ok(Self(devices.collect()))
    }

    /// Every key that has been offered under `id`.
    pub(super) fn under(&self, id: &Rc<str>) -> impl Iterator<Item = (&KeyName, &Device)> {
        let bound = |byte| KeyName { id: id.clone(), key: PublicKey([byte; 32]) };
        self.0.range(bound(0)..=bound(0xff))
    }

    /// The one key that `id` belongs to: any other is denied.
    pub(super) fn owner(&self, id: &Rc<str>) -> Option<(&KeyName, &Device)> {
        self.under(id).find(|(_, device)| device.record.state != KeyState::Denied)
    }
}

impl std::ops::Deref for Fleet {
    type Target = BTreeMap<KeyName, Device>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl std::ops::DerefMut for Fleet {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
