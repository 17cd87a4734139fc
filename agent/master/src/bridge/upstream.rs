//! One Salt master, and what all the devices share there.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use skosh_core::{cause::Cause, key::Fingerprint};
use skosh_host::address::MasterAddress;
use skosh_salt::{Error, Master, Seen, Settings};
use smol::{LocalExecutor, Task};

use super::{
    identities::Identities,
    pace::{Bell, Pace, Priority},
    salt_minion::SaltMinion,
};
use crate::{control::Trouble, driver::Driver, hub::SaltMaster, store::KeyName};

/// The least time from one sign-in to the next. Each costs Salt an RSA signature or two.
const SIGN_IN_GAP: Duration = Duration::from_millis(50);
/// The same for devices that a job waits for, which have a queue of their own.
const URGENT_GAP: Duration = Duration::from_millis(20);
/// The same while the master does not answer.
const OUTAGE_GAP: Duration = Duration::from_secs(1);

/// Salt's two ports can fail separately, since a firewall may let only one through.
#[derive(Clone, Copy)]
pub(super) enum Port {
    Requests,
    Jobs,
}

pub(super) struct Upstream {
    pub index: SaltMaster,
    pub address: String,
    pub master: Master,
    pub driver: Rc<Driver>,
    pub identities: Rc<Identities>,
    pub seen: RefCell<Seen>,
    /// Whether a job that Salt published now would be heard.
    pub is_subscribed: Cell<bool>,
    /// This is rung whenever a key gets a session.
    pub signed_in: Bell,
    pub priority: Priority,
    minions: RefCell<BTreeMap<KeyName, Served>>,
    outages: RefCell<[Trouble; 2]>,
    stored_pin: RefCell<Option<String>>,
    routine: Pace,
    urgent: Pace,
}

/// Dropping it ends the task.
struct Served {
    minion: Rc<SaltMinion>,
    _task: Task<()>,
}

impl Upstream {
    pub(super) fn new(
        index: SaltMaster,
        address: &MasterAddress,
        fingerprints: &[Fingerprint],
        driver: Rc<Driver>,
        identities: Rc<Identities>,
    ) -> Result<Rc<Self>, super::Error> {
        let (name, to_resolve) = (address.to_string(), address.clone());
        let (pin, seen) = driver.read_hub(|hub| hub.store().salt_master(&name))?;
        let damaged = |error| super::Error::Salt(name.clone(), error);
        let seen = seen.map(|seen| Seen::from_stored(&seen)).transpose().map_err(damaged)?;
        let settings = Settings {
            resolver: Arc::new(move || to_resolve.resolve()),
            fingerprints: fingerprints.to_vec(),
            pin: pin.clone(),
        };
        Ok(Rc::new(Self {
            index,
            master: Master::new(settings).map_err(damaged)?,
            address: name,
            driver,
            identities,
            seen: RefCell::new(seen.unwrap_or_default()),
            is_subscribed: Cell::new(false),
            signed_in: Bell::new(),
            priority: Priority::new(),
            minions: RefCell::default(),
            outages: RefCell::new([Trouble::NONE, Trouble::NONE]),
            stored_pin: RefCell::new(pin),
            routine: Pace::default(),
            urgent: Pace::default(),
        }))
    }

    /// Wakes the key's [`SaltMinion`], and starts one if it has none.
    pub(super) fn wake(self: &Rc<Self>, name: &KeyName, executor: &LocalExecutor<'static>) {
        let mut minions = self.minions.borrow_mut();
        let served = minions.entry(name.clone()).or_insert_with(|| {
            let minion = Rc::new(SaltMinion::new(self.clone(), name.clone()));
            Served { _task: executor.spawn(minion.clone().serve()), minion }
        });
        served.minion.wake();
    }

    pub(super) fn remove_minion(&self, name: &KeyName) {
        self.minions.borrow_mut().remove(name);
    }

    pub(super) fn minion(&self, name: &KeyName) -> Option<Rc<SaltMinion>> {
        self.minions.borrow().get(name).map(|served| served.minion.clone())
    }

    pub(super) fn find_minion(
        &self,
        wanted: impl Fn(&SaltMinion) -> bool,
    ) -> Option<Rc<SaltMinion>> {
        self.minions
            .borrow()
            .values()
            .map(|served| &served.minion)
            .find(|minion| wanted(minion))
            .cloned()
    }

    pub(super) fn wake_all(&self) {
        self.minions.borrow().values().for_each(|served| served.minion.wake());
    }

    pub(super) async fn turn_to_sign_in(&self, is_urgent: bool) {
        let (pace, gap) =
            if is_urgent { (&self.urgent, URGENT_GAP) } else { (&self.routine, SIGN_IN_GAP) };
        pace.turn(|| if self.is_down() { OUTAGE_GAP } else { gap }).await;
    }

    /// Whether either port fails. The one for jobs is always connected, so it shows first that the
    /// master has stopped.
    pub(super) fn has_outage(&self) -> bool {
        self.outages.borrow().iter().any(Trouble::is_some)
    }

    fn is_down(&self) -> bool {
        self.outages.borrow()[Port::Requests as usize].is_some()
    }

    /// Notes that the port has answered.
    pub(super) fn note_success(&self, port: Port) {
        self.set_outage(port, Trouble::NONE);
        let pin = self.master.pin();
        if self.stored_pin.replace(pin.clone()) != pin
            && let Some(pin) = pin
        {
            self.driver.with_hub(|hub, now| {
                hub.save_for_salt(now, |store| store.save_salt_pin(&self.address, &pin));
            });
        }
    }

    /// Returns whether the error is one that every key would meet.
    pub(super) fn note_failure(&self, port: Port, error: &Error) -> bool {
        let cause = match error {
            Error::WrongFingerprint(_) | Error::KeyChanged(_) | Error::BadSignature => {
                Cause::SALT_KEY_CHANGED
            }
            Error::Resolve(_)
            | Error::Connect(..)
            | Error::NotZeroMq
            | Error::WrongPort
            | Error::Closed
            | Error::Io(_)
            | Error::Silent
            | Error::Timeout(_) => Cause::SALT_UNREACHABLE,
            _ => return false,
        };
        self.set_outage(port, Trouble { cause, detail: error.to_string() });
        true
    }

    fn set_outage(&self, port: Port, trouble: Trouble) {
        let worst = |outages: &[Trouble; 2]| outages.iter().find(|it| it.is_some()).cloned();
        let mut outages = self.outages.borrow_mut();
        let before = worst(&outages);
        let has_recovered = outages[port as usize].is_some() && !trouble.is_some();
        outages[port as usize] = trouble;
        let after = worst(&outages);
        if has_recovered {
            self.wake_all();
        }
        if before == after {
            return;
        }
        match &after {
            Some(Trouble { detail, .. }) => log::warn!("Salt master {}: {detail}", self.address),
            None => log::info!("Salt master {} answers again", self.address),
        }
        let trouble = after.unwrap_or(Trouble::NONE);
        self.driver.with_hub(|hub, now| hub.set_salt_outage(self.index, trouble, now));
    }
}
