//! The bridge to Salt: it signs in to each Salt master once for each device, as an ordinary minion.
//!
//! The hub makes the decisions and keeps the state, in `hub::salt`. This module has the tasks that
//! talk. Each Salt master has an `Upstream`, which listens for its jobs and has a `SaltMinion` for
//! each key.

mod error;
mod identities;
mod listen;
mod pace;
mod salt_minion;
mod secret;
mod upstream;

use std::rc::Rc;

use skosh_data::value::Value;
use skosh_host::settings::SaltSettings;
use skosh_salt::Session;
use smol::LocalExecutor;

pub(crate) use self::error::Error;
use self::{
    identities::Identities,
    salt_minion::{Cache, Fault, SaltMinion},
    upstream::Upstream,
};
use crate::{
    driver::Driver,
    hub::{MineChange, SaltMaster},
    store::KeyName,
};

pub(crate) struct Bridge {
    driver: Rc<Driver>,
    executor: Rc<LocalExecutor<'static>>,
    identities: Rc<Identities>,
    upstreams: Vec<Rc<Upstream>>,
}

impl Bridge {
    /// Returns without waiting for any Salt master. Each is joined when it answers.
    pub(crate) fn start(
        settings: &SaltSettings,
        driver: &Rc<Driver>,
        executor: &Rc<LocalExecutor<'static>>,
    ) -> Result<Self, Error> {
        let secret = secret::settle(&settings.secret_file, driver)?;
        let addresses: Vec<Rc<str>> =
            settings.masters.iter().map(|it| it.to_string().into()).collect();
        driver.with_hub(|hub, _| hub.join_salt(&addresses))?;
        let identities = Rc::new(Identities::new(secret, driver.clone()));
        let mut upstreams = Vec::new();
        for (index, address) in settings.masters.iter().enumerate() {
            let (driver, identities) = (driver.clone(), identities.clone());
            let upstream =
                Upstream::new(SaltMaster(index), address, &settings.fingers, driver, identities)?;
            executor.spawn(listen::for_ever(upstream.clone())).detach();
            upstreams.push(upstream);
        }
        log::info!("joins Salt at {}", addresses.join(", "));
        Ok(Self { driver: driver.clone(), executor: executor.clone(), identities, upstreams })
    }

    /// Has each key's tasks catch up with the hub, or ends them if the key is gone.
    pub(crate) fn wake(&self, names: impl IntoIterator<Item = KeyName>) {
        for name in names {
            if self.driver.read_hub(|hub| hub.key_snapshot(SaltMaster(0), &name)).is_some() {
                self.upstreams.iter().for_each(|upstream| upstream.wake(&name, &self.executor));
            } else {
                self.upstreams.iter().for_each(|upstream| upstream.remove_minion(&name));
                self.identities.forget(&name);
            }
        }
    }

    /// The Salt master that serves one of the device's requests. That is `sender`, the one that sent
    /// the job which asks. For any other job it is the first that accepts the device and is up.
    pub(crate) fn choose(&self, id: &Rc<str>, sender: Option<SaltMaster>) -> Option<SaltMaster> {
        sender.or_else(|| self.minions(id).first().map(|minion| minion.upstream.index))
    }

    /// Makes a request in the device's own session with `master`.
    pub(crate) async fn ask<T>(
        &self,
        id: &Rc<str>,
        master: Option<SaltMaster>,
        request: impl AsyncFnOnce(Session) -> Result<T, skosh_salt::Error>,
    ) -> Result<T, Error> {
        let minion = self.minions(id).into_iter().find(|it| Some(it.upstream.index) == master);
        let minion = minion.ok_or_else(|| Error::NotAccepted(id.to_string()))?;
        let session = minion.session().await.map_err(|fault| minion.explain(fault))?;
        let _foreground = minion.upstream.priority.foreground();
        request(session).await.map_err(|error| minion.explain(error.into()))
    }

    /// The pillar that Salt gave last, which like a Salt minion's stays until it is refreshed.
    pub(crate) async fn pillar(&self, id: &Rc<str>) -> Result<Value, Error> {
        match self.driver.read_hub(|hub| hub.salt_pillar(id, None)) {
            Some(pillar) => Ok(pillar),
            None => self.with_any(id, async |minion| minion.fetch_pillar(Cache::Use).await).await,
        }
    }

    /// Gives every Salt master the device's grains, and takes a new pillar from each.
    pub(crate) async fn refresh_pillar(&self, id: &Rc<str>) -> Result<(), Error> {
        self.with_each(id, async |minion| minion.fetch_pillar(Cache::Clean).await.map(drop)).await
    }

    /// Sends an event to every Salt master, in the device's name.
    pub(crate) async fn send_event(
        &self,
        id: &Rc<str>,
        tag: &str,
        data: &Value,
        is_beacon: bool,
    ) -> Result<(), Error> {
        let send = async |minion: &SaltMinion| {
            let salt = minion.session().await?;
            Ok(match is_beacon {
                true => salt.send_beacon(tag, data.clone()).await,
                false => salt.send_event(tag, data.clone()).await,
            }?)
        };
        self.with_each(id, send).await
    }

    /// Changes the device's entries in the mine of every Salt master.
    pub(crate) async fn change_mine(&self, id: &Rc<str>, change: &MineChange) -> Result<(), Error> {
        let send = async |minion: &SaltMinion| {
            let salt = minion.session().await?;
            Ok(match change {
                MineChange::Send { entries, clear } => salt.mine_send(entries, *clear).await,
                MineChange::Delete(name) => salt.mine_delete(name).await,
            }?)
        };
        self.with_each(id, send).await
    }

    /// Tries the Salt masters that accept `id` until one succeeds.
    async fn with_any<T>(
        &self,
        id: &Rc<str>,
        act: impl AsyncFn(&SaltMinion) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        let mut failure = Error::NotAccepted(id.to_string());
        for minion in self.minions(id) {
            match act(&minion).await {
                Ok(value) => return Ok(value),
                Err(fault) => failure = minion.explain(fault),
            }
        }
        Err(failure)
    }

    /// Tries every Salt master that accepts `id`, and succeeds if one does. A master that is down
    /// is tried only if no other has succeeded.
    async fn with_each(
        &self,
        id: &Rc<str>,
        act: impl AsyncFn(&SaltMinion) -> Result<(), Fault>,
    ) -> Result<(), Error> {
        let mut result = Err(Error::NotAccepted(id.to_string()));
        for minion in self.minions(id) {
            if result.is_err() || !minion.upstream.has_outage() {
                let attempt = act(&minion).await.map_err(|fault| minion.explain(fault));
                result = result.or(attempt);
            }
        }
        result
    }

    /// The device at each Salt master that accepts it. Masters that are down come last.
    fn minions(&self, id: &Rc<str>) -> Vec<Rc<SaltMinion>> {
        let Some(name) = self.driver.read_hub(|hub| hub.accepted_key(id)) else {
            return Vec::new();
        };
        let minions = self.upstreams.iter().filter_map(|upstream| upstream.minion(&name));
        let mut minions: Vec<_> =
            minions.filter(|minion| minion.snapshot().is_some_and(|it| it.accepted)).collect();
        minions.sort_by_key(|minion| minion.upstream.has_outage());
        minions
    }
}
