//! The bridge to Salt: it signs in to each Salt master once for each device, as an ordinary minion.
//!
//! What is decided and remembered is the hub's, in `hub::salt`. Here are the tasks that talk: for
//! each Salt master an `Upstream`, which listens for its jobs, and in that a `SaltMinion` for each key.

mod identities;
mod listen;
mod pace;
pub(crate) mod requests;
mod salt_minion;
mod secret;
mod upstream;

use std::rc::Rc;

use skosh_data::value::Value;
use skosh_host::settings::SaltSettings;
use skosh_salt::Session;
use smol::LocalExecutor;

use self::{identities::Identities, salt_minion::SaltMinion, upstream::Upstream};
use crate::{daemon::Server, hub::SaltMaster, store::KeyName};

pub struct Bridge {
    server: Rc<Server>,
    executor: Rc<LocalExecutor<'static>>,
    identities: Rc<Identities>,
    upstreams: Vec<Rc<Upstream>>,
}

impl Bridge {
    /// It waits for no Salt master: each is joined when it answers.
    pub fn start(
        settings: &SaltSettings,
        server: &Rc<Server>,
        executor: &Rc<LocalExecutor<'static>>,
    ) -> Result<Self, String> {
        let secret = secret::settle(&settings.secret_file, server)?;
        let addresses: Vec<Rc<str>> =
            settings.masters.iter().map(|it| it.to_string().into()).collect();
        server.with_hub(|hub, _| hub.join_salt(&addresses)).map_err(unreadable)?;
        let identities = Rc::new(Identities::new(secret, server.clone()));
        let mut upstreams = Vec::new();
        for (index, address) in settings.masters.iter().enumerate() {
            let (server, identities) = (server.clone(), identities.clone());
            let upstream =
                Upstream::new(SaltMaster(index), address, &settings.fingers, server, identities)?;
            executor.spawn(listen::for_ever(upstream.clone())).detach();
            upstreams.push(upstream);
        }
        log::info!("joins Salt at {}", addresses.join(", "));
        Ok(Self { server: server.clone(), executor: executor.clone(), identities, upstreams })
    }

    /// Call it after each flush of the hub.
    pub fn handle_news(&self, names: impl IntoIterator<Item = KeyName>) {
        for name in names {
            if self.server.read_hub(|hub| hub.sighting(SaltMaster(0), &name)).is_some() {
                self.upstreams.iter().for_each(|upstream| upstream.wake(&name, &self.executor));
            } else {
                self.upstreams.iter().for_each(|upstream| upstream.unseat(&name));
                self.identities.forget(&name);
            }
        }
    }

    /// The device's own session with the first Salt master that accepts it and answers, for that
    /// master's files and settings.
    pub async fn session(&self, id: &Rc<str>) -> Result<Session, String> {
        self.with_any(id, async |seat| seat.session().await).await
    }

    /// The pillar that Salt gave last, which like a Salt minion's stays until it is refreshed.
    pub async fn pillar(&self, id: &Rc<str>) -> Result<Value, String> {
        match self.server.read_hub(|hub| hub.salt_pillar(&hub.accepted_key(id)?)) {
            Some(pillar) => Ok(pillar),
            None => self.fresh_pillar(id).await,
        }
    }

    /// Has the first Salt master that answers compile the pillar anew.
    pub async fn fresh_pillar(&self, id: &Rc<str>) -> Result<Value, String> {
        self.with_any(id, async |seat| seat.fetch_pillar().await).await
    }

    /// Tries the Salt masters that accept `id` until one succeeds.
    async fn with_any<T>(
        &self,
        id: &Rc<str>,
        act: impl AsyncFn(&SaltMinion) -> Result<T, salt_minion::Fault>,
    ) -> Result<T, String> {
        let mut failure = not_accepted(id);
        for seat in self.seats(id) {
            match act(&seat).await {
                Ok(value) => return Ok(value),
                Err(fault) => failure = seat.explain(&fault),
            }
        }
        Err(failure)
    }

    /// Tries all of them, and succeeds if one does. Those that are down are tried only as a last resort.
    async fn with_each(
        &self,
        id: &Rc<str>,
        act: impl AsyncFn(&SaltMinion) -> Result<(), salt_minion::Fault>,
    ) -> Result<(), String> {
        let mut outcome = Err(not_accepted(id));
        for seat in self.seats(id) {
            if outcome.is_err() || !seat.upstream.is_down() {
                let result = act(&seat).await.map_err(|fault| seat.explain(&fault));
                outcome = outcome.or(result);
            }
        }
        outcome
    }

    /// Those whose master is down come last.
    fn seats(&self, id: &Rc<str>) -> Vec<Rc<SaltMinion>> {
        let Some(name) = self.server.read_hub(|hub| hub.accepted_key(id)) else {
            return Vec::new();
        };
        let seats = self.upstreams.iter().filter_map(|upstream| upstream.seat(&name));
        let mut seats: Vec<_> =
            seats.filter(|seat| seat.sighting().is_some_and(|it| it.accepted)).collect();
        seats.sort_by_key(|seat| seat.upstream.is_down());
        seats
    }
}

fn not_accepted(id: &str) -> String {
    format!("no Salt master has accepted {id}; see `skosh-run manage.why {id}`")
}

fn unreadable(error: crate::store::Error) -> String {
    format!("cannot read the bridge's part of the store: {error}")
}
