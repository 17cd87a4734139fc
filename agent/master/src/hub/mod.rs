//! All that the master decides, with no sockets and no clock, so that a simulator can drive it.
//!
//! A driver adds a peer for each connection, a minion's or an operator's, and passes in its bytes.
//! Whenever it has nothing more to pass in, and at [`Hub::deadline`], it calls [`Hub::flush`], and
//! writes out [`Hub::output`] for each peer that this names.
//!
//! No byte leaves before the flush that follows it, and a flush commits first. So a job is on disk
//! before it is sent and a result before it is acknowledged, and all that is ready shares one commit.

mod admission;
mod dispatch;
mod events;
mod expected;
mod fleet;
mod follow;
mod keys;
mod link;
mod operator;
mod orders;
mod pillar;
mod prefetch;
mod publish;
mod requests;
mod rotation;
mod salt;
mod scheduled;
mod send_buffer;
mod upkeep;
mod why;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    net::IpAddr,
    rc::Rc,
};

use skosh_core::{
    cause::Cause,
    key::{Fingerprint, SecretKey},
    time::{Duration, Instant},
    wire::MAX_FRAME,
};
use skosh_data::{calendar::WallTime, value::Map};
use skosh_host::key_file::Identity;

pub use self::{
    admission::{MAX_CALLERS, MAX_KEYS, MAX_UNACCEPTED, MAX_UNACCEPTED_BY_ADDRESS},
    events::MAX_UNREAD_EVENTS,
    link::{MAX_HANDSHAKES, MAX_UNREAD},
    operator::MAX_OPERATORS,
    pillar::PillarQuery,
    publish::{MAX_OPEN_BYTES, MAX_OPEN_JOBS, MAX_OPEN_RUNS},
    requests::{Asked, MAX_REQUESTS, RequestId},
    salt::{
        Command, DROP_PATIENCE, KeySnapshot, Owed, Return, SALT_JOB_LIFETIME, STAND_IN_AFTER,
        SaltMaster,
    },
    upkeep::UNACCEPTED_LIFETIME,
};
use self::{
    dispatch::OpenJob, fleet::Fleet, link::Link, operator::Operator, send_buffer::SendBuffer,
};
use crate::store::{self, JobRowId, KeyName, Store};

/// The settings that the hub acts on. They can change while it runs.
#[derive(Clone, Debug)]
pub struct Policy {
    pub auto_accept: bool,
    pub nodegroups: Map,
    pub keep_jobs: Duration,
    pub job_cache_size: u64,
}

/// Both clocks. Only `steady` times anything while the master runs.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub steady: Instant,
    pub wall: WallTime,
}

/// One connection. Never used twice by one hub.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Peer(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Link(Peer),
    Lapse(JobRowId),
    Follow(Peer, JobRowId),
    /// Commits what could wait: presence and grains.
    Save,
    Upkeep,
}

pub struct Hub {
    keys: rotation::Keyring,
    policy: Policy,
    store: Store,
    now: Now,
    fleet: Fleet,
    /// Keys that are accepted as soon as they come, by id.
    expected: BTreeMap<Rc<str>, Fingerprint>,
    jobs: BTreeMap<JobRowId, OpenJob>,
    last_jid: WallTime,

    last_peer: Peer,
    links: BTreeMap<Peer, Box<Link>>,
    /// The links that have not named themselves yet, and where and when each began.
    handshakes: BTreeMap<Peer, (IpAddr, Instant)>,
    operators: BTreeMap<Peer, Operator>,
    /// Addresses from which a minion refused this master's key, and when.
    distrusted_by: BTreeMap<IpAddr, WallTime>,

    /// Minions' requests that the driver has yet to take.
    asked: VecDeque<Asked>,
    pillar_queries: VecDeque<PillarQuery>,
    /// The ids that the pillar target of the request in hand matches.
    pillar_matches: BTreeSet<String>,
    /// The minions whose pillar the driver is to render, if it does that.
    reviews: Option<VecDeque<KeyName>>,
    /// Only on a bridge.
    salt: Option<Box<salt::Bridging>>,

    timers: BTreeSet<(Instant, Timer)>,
    batch: Batch,
    /// Keys whose presence or grains are newer than the store's, and whether the grains are.
    unsaved: BTreeMap<KeyName, bool>,
    save_scheduled: bool,
    /// Bytes added to the history since its size was last checked.
    history_growth: u64,
    /// Every frame is built here, so that an idle connection needs no buffer.
    scratch: Box<[u8]>,
}

/// What has happened since the last flush.
#[derive(Default)]
struct Batch {
    /// The peers that have new output, or have ended.
    touched: BTreeSet<Peer>,
    /// The peers whose output is true only if the commit succeeds.
    promised: BTreeSet<Peer>,
    /// The jobs that have new results.
    answered: BTreeSet<JobRowId>,
    must_commit: bool,
}

impl Hub {
    pub fn new(key: SecretKey, mut store: Store, policy: Policy, now: Now) -> store::Result<Self> {
        let fleet = Fleet::load(&store)?;
        let expected = store.expected()?.into_iter().collect();
        store.drop_chunks(None);
        let mut hub = Self {
            keys: rotation::Keyring::new(Identity::new(key), None),
            policy,
            store,
            now,
            // Stored as connected, which they are not.
            unsaved: fleet
                .iter()
                .filter(|(_, device)| device.record.cause == Cause::MASTER_STOPPED)
                .map(|(name, _)| (name.clone(), false))
                .collect(),
            fleet,
            expected,
            jobs: BTreeMap::new(),
            last_jid: WallTime::default(),
            last_peer: Peer(0),
            links: BTreeMap::new(),
            handshakes: BTreeMap::new(),
            operators: BTreeMap::new(),
            distrusted_by: BTreeMap::new(),
            asked: VecDeque::new(),
            pillar_queries: VecDeque::new(),
            pillar_matches: BTreeSet::new(),
            reviews: None,
            salt: None,
            timers: [(now.steady, Timer::Upkeep)].into(),
            batch: Batch::default(),
            save_scheduled: false,
            history_growth: 0,
            scratch: vec![0; MAX_FRAME].into(),
        };
        hub.load_jobs(now.steady)?;
        Ok(hub)
    }

    pub fn set_policy(&mut self, policy: Policy, now: Now) {
        (self.policy, self.now) = (policy, now);
        self.accept_pending_if_automatic();
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// How many connections from minions the driver has yet to close.
    pub fn connections(&self) -> usize {
        self.links.len()
    }

    pub fn into_store(self) -> Store {
        self.store
    }

    /// `bytes` are decrypted in place.
    pub fn handle_input(&mut self, peer: Peer, bytes: &mut [u8], now: Now) {
        self.now = now;
        if self.operators.contains_key(&peer) {
            self.handle_operator_input(peer, bytes);
        } else {
            self.handle_link_input(peer, bytes);
        }
    }

    /// What may be written to the peer now.
    pub fn output(&mut self, peer: Peer) -> &[u8] {
        self.outbox(peer).map_or(&[], |outbox| outbox.released())
    }

    /// Returns whether that made room for more, so that a flush is due.
    pub fn handle_written(&mut self, peer: Peer, len: usize) -> bool {
        let drained = self.outbox(peer).is_some_and(|outbox| outbox.advance(len));
        if drained {
            self.batch.touched.insert(peer);
        }
        drained
    }

    /// Whether the driver should write what it can of the output, close, and call
    /// [`handle_closed`](Self::handle_closed).
    pub fn has_ended(&mut self, peer: Peer) -> bool {
        self.outbox(peer).is_none_or(|outbox| outbox.has_ended())
    }

    pub fn handle_closed(&mut self, peer: Peer, now: Now) {
        self.now = now;
        self.end_link(peer, Cause::CLOSED);
        self.links.remove(&peer);
        self.remove_operator(peer);
    }

    /// Tells every minion that the master is stopping. A last flush saves and sends that.
    pub fn stop(&mut self, now: Now) {
        self.now = now;
        for peer in self.links.keys().copied().collect::<Vec<_>>() {
            self.close_link(peer, Cause::MASTER_STOPPED);
        }
        self.batch.must_commit = true;
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.timers.first().map(|&(due, _)| due)
    }

    /// Acts on the timers that are due, commits, and names the peers to write to or close.
    pub fn flush(&mut self, now: Now) -> BTreeSet<Peer> {
        self.now = now;
        while self.deadline().is_some_and(|due| due <= now.steady) {
            match self.timers.pop_first().map(|(_, timer)| timer) {
                Some(Timer::Link(peer)) => self.handle_link_timer(peer),
                Some(Timer::Lapse(job)) => self.lapse(job),
                Some(Timer::Follow(peer, job)) => self.check_on_silent(peer, job),
                Some(Timer::Save) => (self.save_scheduled, self.batch.must_commit) = (false, true),
                Some(Timer::Upkeep) => self.upkeep(),
                None => {}
            }
        }
        for peer in self.batch.touched.clone() {
            // Long jobs and long replies share one lane, so each may free it for the other.
            self.send_replies(peer);
            self.dispatch(peer);
            self.send_replies(peer);
        }
        if self.batch.must_commit {
            // Those who need to know have been told.
            let _ = self.commit();
        }
        self.feed_followers();
        // After the commit, because the history must not lose a result before its reader has it.
        self.bound_history();

        let touched = std::mem::take(&mut self.batch).touched;
        touched
            .iter()
            .for_each(|&peer| self.outbox(peer).into_iter().for_each(SendBuffer::release));
        touched
    }

    fn outbox(&mut self, peer: Peer) -> Option<&mut SendBuffer> {
        let operator = self.operators.get_mut(&peer).map(|operator| &mut operator.outbox);
        operator.or_else(|| self.links.get_mut(&peer).map(|link| &mut link.outbox))
    }

    fn next_peer(&mut self) -> Peer {
        self.last_peer.0 += 1;
        self.last_peer
    }

    /// Notes that what is about to be said to `peer` rests on the next commit.
    fn promise(&mut self, peer: Peer) {
        self.batch.promised.insert(peer);
        self.batch.must_commit = true;
    }
}
