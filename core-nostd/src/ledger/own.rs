//! Jobs that a minion gives itself. They share the ring and the table with those of its masters,
//! but no connection sends their outcomes: the driver does, to whichever master it has.

use super::{BodyCursor, Ending, Ledger, journal::Record};
use crate::{
    job::{JobNumber, Status, StoreId, Ticket},
    ring::Storage,
};

/// One of the minion's own jobs, as the ledger holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OwnJob<'a> {
    pub number: JobNumber,
    pub jid: &'a str,
    /// The status, the return code and the length of the body. `None` while it runs.
    pub ending: Option<(Status, i32, usize)>,
}

impl Ticket {
    /// The ticket of an own job. No master's store has this id, since those are random.
    pub const fn own(number: JobNumber) -> Self {
        Self { store: StoreId([0; 8]), number }
    }
}

impl<S: Storage, const JOBS: usize> Ledger<S, JOBS> {
    /// How many own jobs the ledger holds. The other entries stay free for the masters.
    pub const MAX_OWN: usize = Self::MAX_KEPT / 2;

    /// Claims a job and syncs the claim, if there is room. `number` must not be that of an own job
    /// that is still held.
    pub fn claim_own(&mut self, number: JobNumber, jid: &str) -> bool {
        let kept = self.table.entries.iter().filter(|entry| entry.kept).count();
        if self.own_jobs().count() >= Self::MAX_OWN
            || kept >= Self::MAX_KEPT
            || self.table.entries.is_full()
        {
            return false;
        }
        let ticket = Ticket::own(number);
        self.journal.append(&self.table, &Record::Claim { ticket, jid, origin: None }, &[]);
        self.journal.sync();
        // No mark is raised, because it could evict a master's mark.
        self.table.add(ticket, jid, true)
    }

    /// Returns the own jobs, oldest first.
    pub fn own_jobs(&self) -> impl Iterator<Item = OwnJob<'_>> {
        let own = self.table.entries.iter().filter(|it| it.ticket == Ticket::own(it.ticket.number));
        own.map(|entry| OwnJob {
            number: entry.ticket.number,
            jid: &entry.jid,
            ending: entry.ending.map(|it| (it.status, it.retcode, it.len as usize)),
        })
    }

    /// Fills `out` with a finished job's body, unless the ring has overwritten it.
    pub fn read_own(&mut self, number: JobNumber, out: &mut [u8]) -> bool {
        let ticket = Ticket::own(number);
        let ending = self.table.find(ticket).and_then(|entry| entry.ending);
        let position = ending.and_then(|Ending { stored_at, .. }| stored_at);
        self.read_body(&mut BodyCursor { ticket, position }, 0, out)
    }

    /// Drops a finished job.
    pub fn forget_own(&mut self, number: JobNumber) {
        self.forget(Ticket::own(number));
    }
}
