//! What the reactor's task calls.

use super::Hub;
use crate::hub::{NextEvent, Now, Peer, ReactorStats};

impl Hub {
    /// A flush names the peer that this returns whenever events have come for the reactor.
    pub fn add_reactor(&mut self) -> Peer {
        let peer = self.next_peer();
        self.subscribers.set_reactor(peer);
        peer
    }

    /// Sets the globs over the tags of the events that the reactor is to get.
    pub fn set_reactor_tags(&mut self, tags: Vec<String>) {
        self.subscribers.inbox.set_tags(tags);
    }

    /// Each job that [`REACTOR_USER`](crate::hub::REACTOR_USER) gives before the next call is taken
    /// to follow from this event.
    pub fn next_event(&mut self, now: Now) -> NextEvent {
        self.now = now;
        self.subscribers.inbox.take(now.steady)
    }

    pub fn reactor_stats(&self) -> &ReactorStats {
        self.subscribers.inbox.stats()
    }
}
