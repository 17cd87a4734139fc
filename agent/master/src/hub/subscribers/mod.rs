//! The connections that give the hub requests and wait for its replies, results and events. Each
//! belongs to an operator's command, or to a task of the master's own.

mod events;
mod follow;
mod inbox;

use std::collections::{BTreeMap, BTreeSet};

use skosh_core::time::Instant;

pub(super) use self::follow::Follow;
use self::{events::Listener, inbox::Inbox};
pub use self::{
    events::MAX_UNREAD_EVENTS,
    inbox::{Event, Losses, MAX_CHAIN, NextEvent, REACTOR_USER, ReactorStats},
};
use super::{Error, Peer, send_buffer::SendBuffer};
use crate::{
    control::{self, MAX_REPLY, MAX_REQUEST, Reply, Request},
    store::JobRowId,
};

/// How many commands can be connected at once.
pub const MAX_OPERATORS: usize = 256;
/// No more results are read for a subscriber that has this many bytes still to take.
const READ_AHEAD: usize = 256 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SubscriberStats {
    pub requests: u64,
    pub events_sent: u64,
    /// Events that a listener missed because it was not reading.
    pub events_dropped: u64,
}

#[derive(Default)]
pub(super) struct Subscribers {
    subscribers: BTreeMap<Peer, Subscriber>,
    /// When each followed job is next checked for silent minions.
    timers: BTreeSet<(Instant, Peer, JobRowId)>,
    /// The subscribers that have new output, or have ended.
    touched: BTreeSet<Peer>,
    pub inbox: Inbox,
    /// The peer to touch when the inbox has gained events.
    reactor: Option<Peer>,
    stats: SubscriberStats,
}

#[derive(Default)]
struct Subscriber {
    /// A runner's connection is not counted, since the command that it serves already is.
    is_counted: bool,
    input: Vec<u8>,
    /// How much of the input has been decoded.
    decoded: usize,
    output: SendBuffer,
    follows: BTreeMap<JobRowId, Follow>,
    listener: Option<Listener>,
    /// A request that waits for the driver. Later ones stay in the input until it is done.
    parked: Option<Request>,
}

impl Subscriber {
    fn reply(&mut self, reply: &Reply) {
        if self.output.len() > MAX_REPLY {
            self.output.end();
        }
        if !self.output.is_ending() {
            control::encode(reply, self.output.tail());
        }
    }
}

impl Subscribers {
    pub(super) fn stats(&self) -> SubscriberStats {
        self.stats
    }

    pub(super) fn add(&mut self, peer: Peer, is_counted: bool) {
        self.subscribers.insert(peer, Subscriber { is_counted, ..Subscriber::default() });
        if is_counted
            && self.subscribers.values().filter(|it| it.is_counted).count() > MAX_OPERATORS
        {
            self.dismiss(peer, Error::TooManyOperators);
        }
    }

    pub(super) fn set_reactor(&mut self, peer: Peer) {
        self.reactor = Some(peer);
    }

    pub(super) fn remove(&mut self, peer: Peer) {
        for (job, follow) in self.subscribers.remove(&peer).into_iter().flat_map(|it| it.follows) {
            self.timers.remove(&(follow.next_check(), peer, job));
        }
    }

    pub(super) fn contains(&self, peer: Peer) -> bool {
        self.subscribers.contains_key(&peer)
    }

    /// The subscriber, unless it has been dismissed.
    fn live(&mut self, peer: Peer) -> Option<&mut Subscriber> {
        self.subscribers.get_mut(&peer).filter(|it| !it.output.is_ending())
    }

    pub(super) fn add_input(&mut self, peer: Peer, bytes: &[u8]) {
        self.live(peer).into_iter().for_each(|it| it.input.extend_from_slice(bytes));
    }

    /// The next whole request in the input. Input that cannot be read dismisses the subscriber.
    pub(super) fn next_request(&mut self, peer: Peer) -> Option<Request> {
        let subscriber = self.live(peer)?;
        let mut rest = &subscriber.input[subscriber.decoded..];
        let next = match (&subscriber.parked, rest.len()) {
            (Some(_), ..=MAX_REQUEST) => Ok(None),
            (Some(_), _) => Err(Error::Backlog),
            (None, _) => control::decode(&mut rest, MAX_REQUEST).map_err(Error::from),
        };
        subscriber.decoded = subscriber.input.len() - rest.len();
        match next {
            Ok(Some(request)) => return Some(request),
            Ok(None) => drop(subscriber.input.drain(..std::mem::take(&mut subscriber.decoded))),
            Err(error) => self.dismiss(peer, error),
        }
        None
    }

    /// Counts a request, and returns whether it is to be served: a dismissed subscriber's is not.
    pub(super) fn admit_request(&mut self, peer: Peer) -> bool {
        let is_live = self.live(peer).is_some();
        self.stats.requests += u64::from(is_live);
        is_live
    }

    pub(super) fn park(&mut self, peer: Peer, request: Request) {
        self.subscribers.entry(peer).and_modify(|it| it.parked = Some(request));
    }

    pub(super) fn unpark(&mut self, peer: Peer) -> Option<Request> {
        self.subscribers.get_mut(&peer)?.parked.take()
    }

    pub(super) fn reply(&mut self, peer: Peer, reply: &Reply) {
        if let Some(subscriber) = self.subscribers.get_mut(&peer) {
            subscriber.reply(reply);
            self.touched.insert(peer);
        }
    }

    /// Ends a subscriber's connection with an error.
    pub(super) fn dismiss(&mut self, peer: Peer, why: impl ToString) {
        self.reply(peer, &Reply::Failed(why.to_string()));
        self.output(peer).into_iter().for_each(SendBuffer::end);
    }

    /// Whether more may be queued. If not, the peer is touched once its output has been written.
    pub(super) fn has_room(&mut self, peer: Peer) -> bool {
        self.output(peer).is_some_and(|output| output.has_room(READ_AHEAD))
    }

    pub(super) fn output(&mut self, peer: Peer) -> Option<&mut SendBuffer> {
        self.subscribers.get_mut(&peer).map(|it| &mut it.output)
    }

    pub(super) fn touch(&mut self, peer: Peer) {
        self.touched.insert(peer);
    }

    /// Lets the driver write all that has been queued. Call it only after the commit.
    pub(super) fn release(&mut self) -> BTreeSet<Peer> {
        self.confirm_events();
        let touched = std::mem::take(&mut self.touched);
        touched
            .iter()
            .for_each(|&peer| self.output(peer).into_iter().for_each(SendBuffer::release));
        touched
    }
}
