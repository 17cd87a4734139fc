//! The room that long bodies take in the store while they come in, and whose turn it is when that
//! is short.
//!
//! A minion sends only as many chunks as it has credit for. While there is room, all get credit.
//! Otherwise they get it in turns, so that bodies are finished and leave instead of all growing.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use skosh_core::{
    master::MAX_RESULT,
    time::{Duration, Instant},
};

use super::chunks::BodyId;
use crate::hub::Peer;

/// Unfinished bodies never take more than this and half of `job_cache_size`.
pub const MAX_UNFINISHED_BYTES: u64 = 256 << 20;
/// A turn holds up the next for no longer than this, so that a slow link delays nobody for long.
const TURN: Duration = Duration::from_secs(1);

/// What the store has room for.
#[derive(Clone, Copy)]
pub(in crate::hub) struct Room {
    pub job_cache_size: u64,
    /// Whether results that have yet to be read keep the store over that size.
    pub is_crowded: bool,
}

impl Room {
    /// The bytes that unfinished bodies can take with no turns.
    pub(super) fn share(self) -> u64 {
        self.job_cache_size / 4
    }

    pub(super) fn ceiling(self) -> u64 {
        self.job_cache_size / 2 + MAX_UNFINISHED_BYTES
    }
}

#[derive(Default)]
pub(in crate::hub) struct Intake {
    /// The bytes of each body in the store, and of all.
    sizes: BTreeMap<BodyId, u64>,
    total: u64,
    /// The links whose credit is held back, in order. The queue may also have some that have left.
    waiting: BTreeSet<Peer>,
    queue: VecDeque<Peer>,
    /// The links that have credit until their body is whole, and when they were given it.
    turns: BTreeMap<Peer, Instant>,
    next_turn: Instant,
}

impl Intake {
    pub(super) fn total(&self) -> u64 {
        self.total
    }

    pub(in crate::hub) fn has_body(&self, body: BodyId) -> bool {
        self.sizes.contains_key(&body)
    }

    pub(super) fn set_size(&mut self, body: BodyId, len: u64) {
        self.total = self.total + len - self.sizes.insert(body, len).unwrap_or(0);
    }

    pub(super) fn remove(&mut self, body: BodyId) {
        self.total -= self.sizes.remove(&body).unwrap_or(0);
    }

    fn is_short(&self, room: Room) -> bool {
        room.is_crowded || self.total > room.share()
    }

    /// Whether the link, which has just sent a chunk, gets no more credit until its turn.
    pub(super) fn must_wait(&mut self, peer: Peer, room: Room) -> bool {
        if self.is_short(room) && !self.turns.contains_key(&peer) && self.waiting.insert(peer) {
            self.queue.push_back(peer);
        }
        self.waiting.contains(&peer)
    }

    /// The link's body is whole, or the link has ended.
    pub(super) fn leave(&mut self, peer: Peer) {
        self.turns.remove(&peer);
        self.waiting.remove(&peer);
        if self.queue.len() > 2 * self.waiting.len() {
            let mut unseen = self.waiting.clone();
            self.queue.retain(|peer| unseen.remove(peer));
        }
    }

    /// The next link that may have credit again.
    pub(super) fn pop_ready(&mut self, room: Room, now: Instant) -> Option<Peer> {
        (!self.waiting.is_empty()).then_some(())?;
        let is_short = self.is_short(room);
        let running = self.turns.values().filter(|&&began| now.since(began) < TURN);
        let at_once = (room.share() / MAX_RESULT as u64).max(1);
        let has_place = || !room.is_crowded && (running.count() as u64) < at_once;
        (!is_short || now >= self.next_turn || has_place()).then_some(())?;
        let peer =
            std::iter::from_fn(|| self.queue.pop_front()).find(|it| self.waiting.remove(it))?;
        if is_short {
            self.turns.insert(peer, now);
            self.next_turn = now + TURN;
        }
        Some(peer)
    }

    pub(in crate::hub) fn deadline(&self) -> Option<Instant> {
        (!self.waiting.is_empty()).then_some(self.next_turn)
    }
}
