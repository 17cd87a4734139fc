//! Telling Salt that a device has come or gone, and taking its pillar.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use skosh_api::config::Announced;
use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_salt::{PillarRequest, Session};
use smol::future;

use super::{ASK_AGAIN, Cache, Fault, SaltMinion};
use crate::{
    bridge::{pace::Bell, upstream::Port},
    hub::{self, Peer},
};

/// How long Salt is kept waiting for a new device's grains. Without them it gets only the id.
const GRAINS_PATIENCE: Duration = Duration::from_secs(10);

/// What Salt has been told of the device's present connection.
#[derive(Default)]
pub(super) struct Greeting {
    /// The connection, and when it was first seen accepted.
    link: Option<(Peer, Instant)>,
    has_pillar: bool,
    has_started: bool,
}

impl SaltMinion {
    pub(super) async fn report_departure(
        &self,
        session: &Session,
        greeting: &mut Greeting,
    ) -> Result<(), Fault> {
        let Some(cause) = self.snapshot().and_then(|it| it.departure) else { return Ok(()) };
        let id = &*self.name.id;
        let data = map! { "id" => id, "cause" => cause.name(), "detail" => cause.sentence() };
        session.send_event(&format!("skosh/minion/{id}/down"), data).await?;
        self.upstream.note_success(Port::Requests);
        self.with_hub(|hub, _| hub.salt_heard_of_departure(self.upstream.index, &self.name));
        greeting.has_started = false;
        Ok(())
    }

    /// Gives Salt the grains, takes the pillar, announces the start, and lets jobs through.
    pub(super) async fn greet(
        &self,
        session: &Session,
        greeting: &mut Greeting,
    ) -> Result<Option<Duration>, Fault> {
        let Some((snapshot, link)) = self.snapshot().and_then(|it| Some((it, it.link?))) else {
            return Ok(None);
        };
        if greeting.link.is_none_or(|(greeted, _)| greeted != link) {
            (greeting.link, greeting.has_pillar) = (Some((link, Instant::now())), false);
        }
        let waited = greeting.link.map_or(Duration::ZERO, |(_, since)| since.elapsed());
        if !snapshot.has_grains && waited < GRAINS_PATIENCE {
            return Ok(Some(GRAINS_PATIENCE - waited));
        }
        if !(snapshot.has_pillar && greeting.has_pillar) {
            self.fetch_pillar(Cache::Use).await?;
            greeting.has_pillar = true;
        }
        // A reactor answers the start with a job, which must be heard.
        if !self.upstream.is_subscribed.get() {
            return Ok(None);
        }
        if !greeting.has_started {
            session.announce_start().await?;
            self.upstream.note_success(Port::Requests);
            greeting.has_started = true;
        }
        Ok(Some(self.clear(session, link)))
    }

    /// Lets jobs through, and returns for how long that holds.
    fn clear(&self, session: &Session, link: Peer) -> Duration {
        // This is zero if Salt has changed its key meanwhile.
        let confirmed_for = session.confirmed_for();
        if !confirmed_for.is_zero() {
            self.with_hub(|hub, now| {
                hub.clear_for_salt(self.upstream.index, &self.name, link, now)
            });
        }
        confirmed_for
    }

    /// After a start of the bridge, every device waits its turn for a pillar. Meanwhile its jobs and
    /// returns go through, under the blackout that is stored. A job that reads pillar fetches its own.
    pub(super) async fn greet_while_serving(
        &self,
        session: &Session,
        greeting: &mut Greeting,
    ) -> Result<Option<Duration>, Fault> {
        let (is_greeted, greeted) = (Cell::new(false), Bell::new());
        let greet = async {
            let outcome = self.greet(session, greeting).await;
            is_greeted.set(true);
            greeted.ring();
            outcome
        };
        // This is never cancelled, or Salt could get a return twice.
        let serve = async {
            while !is_greeted.get() {
                // A fault that lasts is reported by the returns that follow the greeting.
                let pause = self.serve_without_pillar().await.unwrap_or(Some(ASK_AGAIN));
                future::or(greeted.wait(None), self.bell.wait(pause)).await;
            }
        };
        let (outcome, ()) = future::zip(greet, serve).await;
        // A wake that was taken here may have been for a new connection, which needs its greeting.
        if outcome.is_ok() && self.snapshot().is_some_and(|it| !it.is_resuming) {
            self.bell.ring();
        }
        outcome
    }

    async fn serve_without_pillar(&self) -> Result<Option<Duration>, Fault> {
        let Some(link) = self.snapshot().and_then(|it| it.link) else { return Ok(None) };
        let session = self.session().await?;
        let cleared_for = self.upstream.is_subscribed.get().then(|| self.clear(&session, link));
        Ok(self.give_returns(&session).await?.into_iter().chain(cleared_for).min())
    }

    /// Has Salt compile the device's pillar. This is also how grains reach Salt's cache.
    pub(in crate::bridge) async fn fetch_pillar(&self, cache: Cache) -> Result<Value, Fault> {
        let _turn = match cache == Cache::Use && self.snapshot().is_some_and(|it| it.is_resuming) {
            true => Some(self.upstream.priority.background().await),
            false => None,
        };
        let session = self.session().await?;
        let grains = self.upstream.driver.read_hub(|hub| hub.grains_for_salt(&self.name));
        let (grains, digest) = grains.ok_or(Fault::Here(hub::Error::KeyGone.into()))?;
        let Announced { saltenv, pillarenv, .. } = Announced::from_grains(&grains.clone().into());
        let (overrides, clean_cache) = (Map::new(), cache == Cache::Clean);
        let request = PillarRequest { grains, saltenv, pillarenv, overrides, clean_cache };
        let pillar = session.pillar(request).await?.into();
        self.upstream.note_success(Port::Requests);
        self.with_hub(|hub, _| {
            hub.set_salt_pillar(self.upstream.index, &self.name, &pillar, digest)
        });
        Ok(pillar)
    }
}
