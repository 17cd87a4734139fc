//! One Salt master, and what all ids know of it.

use std::{
    cell::RefCell,
    net::SocketAddr,
    rc::{Rc, Weak},
    time::Instant,
};

use skosh_core::key::Fingerprint;
use skosh_data::value::Map;

use crate::{
    Error, Identity, Resolver, Seen, Session, Subscriber,
    pool::{Pool, Priority},
    public_key::PublicKey,
    seal::{SealKey, bytes_at, new_nonce},
    session::{Grant, Member},
    sign_in::{self, Trust},
};

pub struct Settings {
    pub resolver: Resolver,
    /// The keys to trust, as `salt-key -F` prints them. They override `pin`.
    pub fingerprints: Vec<Fingerprint>,
    /// What [`Master::pin`] returned last. With neither this nor fingerprints, the first key seen
    /// is trusted.
    pub pin: Option<String>,
}

/// A cheap handle: clones share connections and keys.
#[derive(Clone)]
pub struct Master(Rc<Shared>);

struct Shared {
    pool: Pool,
    trust: RefCell<Trust>,
    /// What the latest accepted sign-in revealed.
    cluster: RefCell<Option<Cluster>>,
    /// The sessions through which a new cluster key can be fetched.
    members: RefCell<Vec<Weak<Member>>>,
}

#[derive(Clone)]
pub(crate) struct Cluster {
    /// The cluster key, which seals every job for all ids alike.
    pub(crate) key: SealKey,
    pub(crate) publisher: SocketAddr,
}

impl Master {
    /// Does no I/O. It fails only if the pin is not a public key.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        let parse = |pem: String| PublicKey::parse(&pem).ok_or(Error::Damaged("Salt master key"));
        let pin = settings.pin.map(parse).transpose()?;
        Ok(Self(Rc::new(Shared {
            pool: Pool::new(settings.resolver),
            trust: RefCell::new(Trust::new(settings.fingerprints, pin)),
            cluster: RefCell::default(),
            members: RefCell::default(),
        })))
    }

    /// The master's public key as PEM, once it has accepted an id.
    pub fn pin(&self) -> Option<String> {
        self.0.trust.borrow().pin.as_ref().map(|key| key.pem.clone())
    }

    /// Presents the key, which makes a new one pending in `salt-key`. Any verdict but acceptance is
    /// [`Error::NotAccepted`].
    pub async fn sign_in(&self, identity: &Identity) -> Result<Session, Error> {
        self.sign_in_with(identity, &Map::new()).await
    }

    /// As [`Self::sign_in`], and shows grains by which the master may accept the key at once.
    pub async fn sign_in_with(
        &self,
        identity: &Identity,
        autosign_grains: &Map,
    ) -> Result<Session, Error> {
        let grant = self.authenticate(identity, autosign_grains, Priority::Queued).await?;
        let session = Session::new(self.clone(), identity.clone(), grant);
        let mut members = self.0.members.borrow_mut();
        members.retain(|member| member.strong_count() > 0);
        members.push(Rc::downgrade(&session.0));
        Ok(session)
    }

    /// Connects to the publish port, which only an accepted sign-in reveals. Jobs published while
    /// nobody is subscribed are lost, as they are to Salt's own minion.
    pub async fn subscribe(&self, seen: Seen) -> Result<Subscriber, Error> {
        Subscriber::open(self.clone(), seen).await
    }

    /// Fetches the master's current cluster key and publish port, which is needed after it
    /// restarts. If the key has changed, no other session [`is_confirmed`](Session::is_confirmed)
    /// any longer.
    pub async fn refresh(&self) -> Result<(), Error> {
        self.fetch_cluster_key().await.map(drop)
    }

    pub(crate) async fn authenticate(
        &self,
        identity: &Identity,
        autosign_grains: &Map,
        priority: Priority,
    ) -> Result<Grant, Error> {
        let nonce = new_nonce()?;
        let request = sign_in::request(identity, autosign_grains, &nonce);
        let answer = self.pool().exchange(&request, priority).await?;
        let mut publisher = self.pool().peer().ok_or(Error::Closed)?;
        let acceptance = self.0.trust.borrow_mut().verify(&answer, &nonce)?;
        publisher.set_port(acceptance.publish_port);
        let cluster_key = identity.unwrap_key(bytes_at(&acceptance.load, "aes")).await?;
        let key = identity.unwrap_key(bytes_at(&acceptance.load, "session")).await?;
        let grant = Grant { key, cluster_key_name: cluster_key.name, since: Instant::now() };
        self.0.cluster.replace(Some(Cluster { key: cluster_key, publisher }));
        Ok(grant)
    }

    /// Learns the present cluster key by signing in any id that Salt still accepts. A deleted key is
    /// a common cause of rotation, so the first that we try may well be gone.
    pub(crate) async fn fetch_cluster_key(&self) -> Result<SealKey, Error> {
        let mut members: Vec<_> =
            self.0.members.borrow().iter().filter_map(Weak::upgrade).collect();
        members.sort_by_key(|member| member.is_spare.get());
        for session in members.into_iter().map(Session) {
            if session.is_withdrawn() {
                continue;
            }
            match session.sign_in_again(Priority::Immediate).await {
                Err(Error::NotAccepted(_)) => {}
                result => return result.and(self.cluster()).map(|cluster| cluster.key),
            }
        }
        Err(Error::NoSession)
    }

    pub(crate) fn cluster(&self) -> Result<Cluster, Error> {
        self.0.cluster.borrow().clone().ok_or(Error::NoSession)
    }

    pub(crate) fn pool(&self) -> &Pool {
        &self.0.pool
    }

    pub(crate) fn has_signed(&self, algorithm: &str, message: &[u8], signature: &[u8]) -> bool {
        let trust = self.0.trust.borrow();
        trust.pin.as_ref().is_some_and(|key| key.has_signed(algorithm, message, signature))
    }
}
