//! Each device's RSA key, which all Salt masters see alike.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc, time::Duration};

use skosh_salt::{Error, Identity};
use smol::lock::{Mutex, OnceCell};

use super::pace::Pace;
use crate::{driver::Driver, store::KeyName};

/// The least time from one new key to the next. Anyone who reaches the port can ask for one, so
/// they are also made one at a time.
const DERIVATION_GAP: Duration = Duration::from_millis(50);

pub(super) struct Identities {
    secret: [u8; 32],
    driver: Rc<Driver>,
    known: RefCell<BTreeMap<KeyName, Rc<OnceCell<Identity>>>>,
    /// Loading has its own queue, so that devices that have a key never wait behind new ones.
    loading: Mutex<()>,
    deriving: Mutex<Pace>,
}

impl Identities {
    pub(super) fn new(secret: [u8; 32], driver: Rc<Driver>) -> Self {
        let (known, loading, deriving) = Default::default();
        Self { secret, driver, known, loading, deriving }
    }

    pub(super) async fn get(&self, name: &KeyName) -> Result<Identity, Error> {
        let cell = self.known.borrow_mut().entry(name.clone()).or_default().clone();
        let make = async || match self.load(name).await {
            Some(identity) => Ok(identity),
            None => self.derive(name).await,
        };
        cell.get_or_try_init(make).await.cloned()
    }

    pub(super) fn forget(&self, name: &KeyName) {
        self.known.borrow_mut().remove(name);
    }

    /// `None` if the key is not stored or cannot be read, so that it is derived again.
    async fn load(&self, name: &KeyName) -> Option<Identity> {
        let stored = self.driver.read_hub(|hub| hub.store().salt_identity(name)).ok()??;
        let (_turn, id) = (self.loading.lock().await, name.id.to_string());
        smol::unblock(move || Identity::from_stored(&id, &stored)).await.ok()
    }

    async fn derive(&self, name: &KeyName) -> Result<Identity, Error> {
        let pace = self.deriving.lock().await;
        pace.turn(|| DERIVATION_GAP).await;
        let (secret, id, key) = (self.secret, name.id.to_string(), name.key.0);
        let identity = smol::unblock(move || Identity::derive(&secret, &id, &key)).await?;
        log::info!("{} has the key {} in Salt", name.id, identity.fingerprints());
        self.driver.with_hub(|hub, now| {
            hub.save_for_salt(now, |store| store.save_salt_identity(name, &identity.to_stored()));
        });
        Ok(identity)
    }
}
