//! The ledger as it stands in memory.

use heapless::{String, Vec};
use serde::{Deserialize, Serialize};

use super::journal::Record;
use crate::{
    job::{JobNumber, MAX_JID_LEN, Origin, Status, StoreId, Ticket},
    ring::Position,
    time::{Duration, Instant},
    wire::MAX_FRAME,
};

/// How many masters' marks are kept. The least recently used is evicted.
pub const MAX_STORES: usize = 8;
/// How long an origin is remembered, unless `JOBS` newer ones evict it first.
pub const ORIGIN_LIFETIME: Duration = Duration::from_secs(600);

pub(crate) type Jid = String<MAX_JID_LEN, u8>;

#[derive(Default)]
pub(super) struct Table<const JOBS: usize> {
    /// The highest number seen from each store. Nothing at or below it is claimed again.
    pub marks: Vec<Ticket, MAX_STORES>,
    /// The jobs, oldest first.
    pub entries: Vec<Entry, JOBS>,
    /// The origins, oldest first, with when each was seen. Their lifetime starts again at each
    /// boot.
    pub origins: Vec<(Origin, Instant), JOBS>,
}

pub(super) struct Entry {
    pub ticket: Ticket,
    pub jid: Jid,
    /// Whether the job is in the ring. A read-only job never is.
    pub kept: bool,
    /// Whether its outcome has gone out on the present connection.
    pub sent: bool,
    /// This is `None` while the job runs.
    pub ending: Option<Ending>,
}

impl Entry {
    /// Whether its outcome is held until the master has stored it. A long result of a read-only job
    /// is, though only in memory: on a poor link another run would get no further than this one.
    pub(super) fn awaits_receipt(&self) -> bool {
        self.kept || self.ending.is_some_and(|ending| ending.len as usize > MAX_FRAME)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ending {
    pub status: Status,
    pub retcode: i32,
    /// The length of the body.
    pub len: u32,
    /// Where the body begins in the ring, which may have overwritten it since.
    pub stored_at: Option<Position>,
}

impl<const JOBS: usize> Table<JOBS> {
    /// Applies a record. Live changes and replay both go through here, so that they agree.
    pub(super) fn apply(&mut self, record: &Record<'_>, now: Instant) {
        match *record {
            Record::Mark(ticket) => self.raise_mark(ticket),
            Record::Origin(origin) => self.add_origin(origin, now),
            Record::Claim { ticket, jid, origin } => {
                self.raise_mark(ticket);
                self.add(ticket, jid, true);
                origin.into_iter().for_each(|origin| self.add_origin(origin, now));
            }
            Record::End { ticket, ending } => {
                self.find(ticket).into_iter().for_each(|entry| entry.ending = Some(ending));
            }
            Record::Forget(ticket) => self.entries.retain(|entry| entry.ticket != ticket),
            Record::Begin { .. } | Record::Ready | Record::Body { .. } => {}
        }
    }

    /// Passes `write` the records that rebuild this table.
    pub(super) fn try_for_each_record<E>(
        &self,
        mut write: impl FnMut(&Record<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        for Entry { ticket, jid, ending, .. } in self.entries.iter().filter(|entry| entry.kept) {
            write(&Record::Claim { ticket: *ticket, jid, origin: None })?;
            if let Some(ending) = *ending {
                write(&Record::End { ticket: *ticket, ending })?;
            }
        }
        // The marks follow the claims, which raise marks too, so that they keep their order of use.
        self.marks.iter().try_for_each(|&mark| write(&Record::Mark(mark)))?;
        self.origins.iter().try_for_each(|&(origin, _)| write(&Record::Origin(origin)))
    }

    pub(super) fn clear(&mut self) {
        self.marks.clear();
        self.entries.clear();
        self.origins.clear();
    }

    pub(super) fn find(&mut self, ticket: Ticket) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|entry| entry.ticket == ticket)
    }

    /// Adds a running job, if there is room.
    pub(super) fn add(&mut self, ticket: Ticket, jid: &str, kept: bool) -> bool {
        let jid = jid.try_into().unwrap_or_default();
        self.entries.push(Entry { ticket, jid, kept, sent: false, ending: None }).is_ok()
    }

    pub(super) fn highest(&self, store: StoreId) -> JobNumber {
        self.marks
            .iter()
            .find(|mark| mark.store == store)
            .map(|mark| mark.number)
            .unwrap_or_default()
    }

    pub(super) fn raise_mark(&mut self, ticket: Ticket) {
        let number = ticket.number.max(self.highest(ticket.store));
        self.marks.retain(|mark| mark.store != ticket.store);
        push_evicting_oldest(&mut self.marks, Ticket { number, ..ticket });
    }

    pub(super) fn has_origin(&self, origin: Origin) -> bool {
        self.origins.iter().any(|&(known, _)| known == origin)
    }

    pub(super) fn expire_origins(&mut self, now: Instant) {
        self.origins.retain(|&(_, seen)| now.since(seen) < ORIGIN_LIFETIME);
    }

    fn add_origin(&mut self, origin: Origin, now: Instant) {
        push_evicting_oldest(&mut self.origins, (origin, now));
    }
}

fn push_evicting_oldest<T, const N: usize>(list: &mut Vec<T, N>, item: T) {
    if list.is_full() {
        list.remove(0);
    }
    let _has_room = list.push(item);
}
