//! The results that no master has stored yet.
//!
//! A master that is there loses none: while its results fill their room, its new jobs wait. Only
//! the results for a master that has been away for long make way.

use skosh_core::{
    job::{StoreId, Ticket},
    master::MAX_RESULT,
    time::{Duration, Instant},
    wire::MAX_REQUEST,
};

/// How many bytes of one master's results hold its new jobs back, and how many stay in memory for
/// all absent masters together. The others are read back from the ledger, if it still has them.
pub(crate) const MAX_HELD_RESULTS: usize = 32 << 20;
/// How long a master may be away and still count as being there, as it is on a link that is often cut.
const MAX_ABSENCE: Duration = Duration::from_secs(600);
/// A scheduled job's result travels in a request, beside the job's name and time.
pub(crate) const MAX_SCHEDULED_RESULT: usize = MAX_REQUEST - 1024;

#[derive(Default)]
pub(crate) struct Results {
    /// The oldest comes first.
    held: Vec<Held>,
    /// The lengths of those that a thread is deflating. Their jobs have given up their places.
    coming: Vec<(Ticket, usize)>,
}

struct Held {
    ticket: Ticket,
    body: Vec<u8>,
    deflated: Option<Vec<u8>>,
    /// When its master was last seen to be connected.
    last_wanted: Instant,
}

impl Results {
    pub(crate) fn get(&self, ticket: Ticket) -> Option<&[u8]> {
        self.held.iter().find(|held| held.ticket == ticket).map(|held| &held.body[..])
    }

    pub(crate) fn deflated(&self, ticket: Ticket) -> Option<&[u8]> {
        self.held.iter().find(|held| held.ticket == ticket)?.deflated.as_deref()
    }

    /// Gives a result that is held a shorter form, for a master that reads it.
    pub(crate) fn set_deflated(&mut self, ticket: Ticket, deflated: Option<Vec<u8>>) {
        if let Some(held) = self.held.iter_mut().find(|held| held.ticket == ticket) {
            held.deflated = deflated;
        }
    }

    /// Counts a result from now on, although it is [held](Self::hold) only later.
    pub(crate) fn announce(&mut self, ticket: Ticket, len: usize) {
        self.coming.push((ticket, len));
    }

    /// A result that is too long to be delivered is left out.
    pub(crate) fn hold(&mut self, ticket: Ticket, body: Vec<u8>, now: Instant) {
        self.coming.retain(|(other, _)| *other != ticket);
        // A scheduled job's number is reused once that job has left the ledger.
        self.held.retain(|held| held.ticket != ticket);
        let is_own = ticket == Ticket::own(ticket.number);
        if body.len() <= if is_own { MAX_REQUEST } else { MAX_RESULT } {
            self.held.push(Held { ticket, body, deflated: None, last_wanted: now });
        }
    }

    /// The bytes that wait for one master.
    pub(crate) fn waiting_for(&self, master: Option<StoreId>) -> usize {
        let held = self.held.iter().map(|held| (held.ticket, held.body.len()));
        let all = held.chain(self.coming.iter().copied());
        all.filter(|(ticket, _)| Some(ticket.store) == master).map(|(_, len)| len).sum()
    }

    /// Frees the results that are delivered, and the oldest of the absent masters' beyond their
    /// room. Returns whether it freed any.
    pub(crate) fn release(
        &mut self,
        is_undelivered: &dyn Fn(Ticket) -> bool,
        is_connected: &dyn Fn(StoreId) -> bool,
        now: Instant,
    ) -> bool {
        let before = self.held.len();
        self.held.retain(|held| is_undelivered(held.ticket));
        for held in self.held.iter_mut().filter(|held| is_connected(held.ticket.store)) {
            held.last_wanted = now;
        }
        let is_stranded = |held: &Held| now.since(held.last_wanted) >= MAX_ABSENCE;
        let stranded = self.held.iter().filter(|held| is_stranded(held));
        let mut bytes: usize = stranded.map(|held| held.body.len()).sum();
        self.held.retain(|held| {
            let makes_way = bytes >= MAX_HELD_RESULTS && is_stranded(held);
            bytes -= if makes_way { held.body.len() } else { 0 };
            !makes_way
        });
        self.held.len() < before
    }
}

#[cfg(test)]
mod tests {
    use skosh_core::job::JobNumber;

    use super::*;

    const HERE: StoreId = StoreId([1; 8]);
    const AWAY: StoreId = StoreId([2; 8]);

    fn ticket(store: StoreId, count: u32) -> Ticket {
        Ticket { store, number: JobNumber { epoch: 0, count } }
    }

    #[test]
    fn only_a_master_that_is_long_away_loses_its_oldest_results() {
        let mut results = Results::default();
        for (store, count) in [HERE, AWAY].into_iter().flat_map(|it| [(it, 1), (it, 2), (it, 3)]) {
            results.hold(ticket(store, count), vec![0; MAX_HELD_RESULTS / 2], Instant::START);
        }
        let mut release = |now| results.release(&|_| true, &|store| store == HERE, now);
        assert!(!release(Instant::from_millis(MAX_ABSENCE.as_millis() - 1)));
        assert!(release(Instant::START + MAX_ABSENCE));
        let held = |store| [1, 2, 3].map(|count| results.get(ticket(store, count)).is_some());
        assert_eq!((held(HERE), held(AWAY)), ([true; 3], [false, false, true]));
    }

    #[test]
    fn a_result_that_cannot_be_delivered_takes_no_room() {
        let (mut results, own) = (Results::default(), Ticket::own(JobNumber::default()));
        for (ticket, limit) in [(ticket(HERE, 1), MAX_RESULT), (own, MAX_REQUEST)] {
            for len in [limit, limit + 1] {
                results.hold(ticket, vec![0; len], Instant::START);
                assert_eq!(results.get(ticket).is_some(), len == limit);
            }
        }
    }
}
