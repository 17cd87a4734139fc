//! [`Hub`] itself. It keeps no state about keys, links or jobs: each method here calls on the parts
//! in the order that one event needs. This file has the driver's loop, and each of the others has
//! one kind of event.

mod admission;
mod bridging;
mod dispatch;
mod key_changes;
mod operators;
mod reacting;
mod recording;
mod requests;
mod steering;
mod streams;
mod upkeep;

use std::collections::{BTreeSet, VecDeque};

use skosh_core::{cause::Cause, key::SecretKey, time::Instant};

pub use self::{
    recording::{Drift, History},
    steering::Progress,
};
use super::{
    Action, Now, Peer, Policy, Stats,
    diagnosis::Diagnosis,
    jobs::Jobs,
    keys::{Keyring, Keys},
    links::Links,
    policies::Policies,
    record::Record,
    salt::Salt,
    send_buffer::SendBuffer,
    storage::Storage,
    subscribers::Subscribers,
    watchers::Watchers,
};
use crate::store::{self, Store};

pub struct Hub {
    storage: Storage,
    keyring: Keyring,
    keys: Keys,
    links: Links,
    jobs: Jobs,
    policies: Policies,
    record: Record,
    salt: Salt,
    subscribers: Subscribers,
    watchers: Watchers,

    actions: VecDeque<Action>,
    /// The links that have been given a job since a flush last looked at them.
    undispatched: BTreeSet<Peer>,
    policy: Policy,
    /// The time that the driver gave last.
    now: Now,
    started: Instant,
    next_upkeep: Instant,
    last_peer: Peer,
}

/// Whose timer is next. Timers that fall due together run in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Link,
    Lapse,
    Rest,
    Follow,
    Save,
    Turn,
    Upkeep,
}

impl Hub {
    pub fn new(key: SecretKey, mut store: Store, policy: Policy, now: Now) -> store::Result<Self> {
        let (keys, mut jobs) = (Keys::load(&store)?, Jobs::default());
        store.drop_chunks(None);
        jobs.load(&store, &keys, now.steady, now)?;
        let policies = Policies::load(&store, &keys)?;
        Ok(Self {
            storage: Storage::new(store),
            keyring: Keyring::new(key),
            keys,
            links: Links::new(),
            jobs,
            policies,
            record: Record::new(),
            salt: Salt::default(),
            subscribers: Subscribers::default(),
            watchers: Watchers::default(),
            actions: VecDeque::new(),
            undispatched: BTreeSet::new(),
            policy,
            now,
            started: now.steady,
            next_upkeep: now.steady,
            last_peer: Peer(0),
        })
    }

    pub fn set_policy(&mut self, policy: Policy, now: Now) {
        (self.policy, self.now) = (policy, now);
        self.storage.trim_at_flush();
        self.record.restart_sweep();
        self.accept_pending_if_automatic();
    }

    /// Has `manage.why` name these settings of the master for every minion.
    pub fn set_unsupported_settings(&mut self, names: Vec<&'static str>) {
        self.policies.unsupported_settings = names;
    }

    pub fn store(&self) -> &Store {
        &self.storage
    }

    pub fn into_store(self) -> Store {
        self.storage.into_store()
    }

    pub fn stats(&self) -> Stats {
        Stats {
            links: self.links.stats(),
            jobs: self.jobs.stats(),
            subscribers: self.subscribers.stats(),
            store: self.storage.stats(),
        }
    }

    /// How many connections from minions the driver has yet to close.
    pub fn connections(&self) -> usize {
        self.links.peers().len()
    }

    /// `bytes` are decrypted in place.
    pub fn handle_input(&mut self, peer: Peer, bytes: &mut [u8], now: Now) {
        self.now = now;
        if self.subscribers.contains(peer) {
            self.subscribers.add_input(peer, bytes);
            self.serve_operator(peer);
        } else {
            self.handle_link_input(peer, bytes);
        }
    }

    /// What may be written to the peer now.
    pub fn output(&mut self, peer: Peer) -> &[u8] {
        self.send_buffer(peer).map_or(&[], |buffer| buffer.released())
    }

    /// Returns whether the write made room that the hub was waiting for, so that a flush is due.
    pub fn handle_written(&mut self, peer: Peer, len: usize) -> bool {
        let has_room = self.send_buffer(peer).is_some_and(|buffer| buffer.advance(len));
        match has_room {
            true if self.subscribers.contains(peer) => self.subscribers.touch(peer),
            true => self.links.touch(peer),
            false => {}
        }
        has_room
    }

    /// Whether the driver should write what it can of the output, close the connection, and call
    /// [`handle_closed`](Self::handle_closed).
    pub fn has_ended(&mut self, peer: Peer) -> bool {
        self.send_buffer(peer).is_none_or(|buffer| buffer.has_ended())
    }

    pub fn handle_closed(&mut self, peer: Peer, now: Now) {
        self.now = now;
        self.end_link(peer, Cause::CLOSED);
        self.links.remove(peer);
        self.subscribers.remove(peer);
        self.watchers.remove(peer, &mut self.links);
    }

    /// Tells every minion that the master is stopping. A last flush saves and sends that.
    pub fn stop(&mut self, now: Now) {
        self.now = now;
        for peer in self.links.peers().collect::<Vec<_>>() {
            self.close_link(peer, Cause::MASTER_STOPPED);
        }
        self.storage.commit_at_flush();
    }

    pub fn deadline(&self) -> Option<Instant> {
        let at_once = self.undispatched.first().map(|_| self.now.steady);
        at_once.or(self.next_timer().map(|(due, _)| due))
    }

    /// Acts on the timers that are due, commits, and names the peers to write to or close.
    pub fn flush(&mut self, now: Now) -> BTreeSet<Peer> {
        self.now = now;
        while let Some((_, timer)) = self.next_timer().filter(|&(due, _)| due <= now.steady) {
            match timer {
                Timer::Link => self.links.pop_timer().into_iter().for_each(|it| self.transmit(it)),
                Timer::Lapse => self.lapse_next_job(),
                Timer::Rest => self.jobs.end_rests(now.steady),
                Timer::Follow => self.check_next_follow(),
                Timer::Save => self.storage.handle_timer(now.steady),
                Timer::Turn => self.resume_bodies(),
                Timer::Upkeep => self.upkeep(),
            }
        }
        // A job whose write has failed has the row id of another, and must not go out in its place.
        if self.storage.is_commit_due() && self.storage.is_doomed() {
            let _ = self.commit();
        }
        self.touch_undispatched();
        for peer in self.links.touched() {
            // A link sends one long body at a time, so a reply and a job may each unblock the
            // other.
            self.links.send_replies(peer, now.steady);
            self.dispatch(peer);
            self.links.send_replies(peer, now.steady);
        }
        self.advance_queue();
        if self.storage.is_commit_due() {
            // A failure has been logged, and every peer that depended on the commit has been told.
            let _ = self.commit();
        }
        let diagnosis = Diagnosis {
            keys: &self.keys,
            links: &self.links,
            salt: &self.salt,
            policies: &self.policies,
            now,
        };
        self.subscribers.feed_followers(&self.jobs.take_answered(), &self.storage, diagnosis);
        // This comes after the readers, since a result that they have can give up its room.
        self.bound_history();
        self.resume_bodies();
        self.advance_streams();

        let news = self.salt.take_news();
        self.actions.extend((!news.is_empty()).then_some(Action::WakeBridge(news)));
        let mut peers = self.links.release();
        peers.extend(self.subscribers.release());
        peers
    }

    /// The next piece of work for the driver. Drain these after each flush.
    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    fn next_timer(&self) -> Option<(Instant, Timer)> {
        let timers = [
            (self.links.deadline(), Timer::Link),
            (self.jobs.deadline(), Timer::Lapse),
            (self.jobs.rest_deadline(), Timer::Rest),
            (self.subscribers.deadline(), Timer::Follow),
            (self.storage.deadline(), Timer::Save),
            (self.links.intake.deadline(), Timer::Turn),
            (Some(self.next_upkeep), Timer::Upkeep),
        ];
        timers.into_iter().filter_map(|(due, timer)| Some((due?, timer))).min()
    }

    fn send_buffer(&mut self, peer: Peer) -> Option<&mut SendBuffer> {
        self.subscribers.output(peer).or_else(|| self.links.output(peer))
    }

    fn next_peer(&mut self) -> Peer {
        self.last_peer.0 += 1;
        self.last_peer
    }

    fn diagnosis(&self) -> Diagnosis<'_> {
        Diagnosis {
            keys: &self.keys,
            links: &self.links,
            salt: &self.salt,
            policies: &self.policies,
            now: self.now,
        }
    }
}
