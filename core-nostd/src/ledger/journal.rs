//! The ledger as it stands in a ring. Format version 1.
//!
//! ```text
//! sector:  Begin | Claim End ... Mark ... Origin ... | Ready | Claim Body Body End Forget ...
//!          `------------- checkpoint ---------------------'    `------ what came after -----'
//! record:  kind (1 byte) | postcard head | for Body, a piece of the result
//! ```
//!
//! Every sector opens with a copy of the whole table, so the newest one that reached `Ready` is all
//! that a boot needs, and erasing the oldest can cost only the bodies of results.

use serde::{Deserialize, Serialize};

use super::{
    Condition,
    table::{Ending, Table},
};
use crate::{
    job::{Origin, Ticket},
    ring::{self, Error, Position, Ring, Storage},
    time::Instant,
};

const VERSION: u8 = 1;
/// The most bytes that a record's kind and head take.
const MAX_HEAD: usize = 64;

/// A variant's position is its kind on storage, so variants are only ever added at the end.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Record<'a> {
    Begin { version: u8 },
    Ready,
    Mark(Ticket),
    Origin(Origin),
    Claim { ticket: Ticket, jid: &'a str, origin: Option<Origin> },
    Body { ticket: Ticket, offset: u32 },
    End { ticket: Ticket, ending: Ending },
    Forget(Ticket),
}

/// How far a body has been read, so that each piece need not be searched for from the start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BodyCursor {
    pub ticket: Ticket,
    pub position: Option<Position>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Head {
    /// The ring could not be read, so nothing is known of it.
    Unmounted,
    /// The newest sector's checkpoint is incomplete. That sector must be used again, because
    /// advancing after each failure would in the end erase the last good checkpoint.
    Unfinished,
    /// The newest sector, if there is one, has a whole checkpoint.
    Ready,
}

pub(super) struct Journal<S> {
    ring: Ring<S>,
    head: Head,
    /// Whether a record was lost. Only a new checkpoint makes the ring match the table again.
    failed: bool,
}

impl<S: Storage> Journal<S> {
    pub(super) fn new(storage: S) -> Self {
        Self { ring: Ring::new(storage), head: Head::Unmounted, failed: false }
    }

    pub(super) fn failed(&self) -> bool {
        self.failed
    }

    pub(super) fn storage(&mut self) -> &mut S {
        self.ring.storage()
    }

    /// Rebuilds `table` from the newest whole checkpoint.
    pub(super) fn replay<const JOBS: usize>(&mut self, table: &mut Table<JOBS>) -> Condition {
        let mounted = match self.ring.mount() {
            Ok(mounted) => mounted,
            Err(error) => {
                self.failed = true;
                return Condition::Unreadable(error);
            }
        };
        self.head = Head::Ready;
        for sector in self.ring.sectors().rev() {
            if self.replay_sector(sector, table) {
                break;
            }
            table.clear();
            self.head = Head::Unfinished;
        }
        match (mounted.damaged, self.ring.sectors().is_empty()) {
            (true, _) => Condition::Damaged,
            (false, true) => Condition::Blank,
            (false, false) => Condition::Sound,
        }
    }

    fn replay_sector<const JOBS: usize>(&mut self, sector: u32, table: &mut Table<JOBS>) -> bool {
        let (mut position, mut ready) = (self.ring.start_of(sector), false);
        let mut buffer = [0; MAX_HEAD];
        while let Ok(Some(found)) = self.ring.seek(position) {
            match self.read_head(&found, &mut buffer) {
                _ if found.position.sector != sector => break,
                Ok((Record::Begin { version }, _)) if version != VERSION && !ready => return false,
                Ok((Record::Ready, _)) => ready = true,
                Ok((record, _)) => table.apply(&record, Instant::START),
                // A later version's kind must not hide the records after it.
                Err(_) => {}
            }
            position = found.next;
        }
        ready
    }

    /// Returns a record's head and the length of that head.
    fn read_head<'b>(
        &mut self,
        found: &ring::Record,
        buffer: &'b mut [u8; MAX_HEAD],
    ) -> Result<(Record<'b>, usize), Error> {
        let len = self.ring.read(found, 0, buffer)?;
        let bytes = buffer.get(..len).ok_or(Error::Gone)?;
        let (record, rest) = postcard::take_from_bytes(bytes).map_err(|_| Error::Gone)?;
        Ok((record, len - rest.len()))
    }

    /// Opens a sector and copies `table` into it.
    pub(super) fn checkpoint<const JOBS: usize>(&mut self, table: &Table<JOBS>) {
        self.failed = self.try_checkpoint(table).is_err();
    }

    fn try_checkpoint<const JOBS: usize>(&mut self, table: &Table<JOBS>) -> Result<(), Error> {
        if self.head == Head::Unmounted {
            self.ring.mount()?;
            self.head = Head::Ready;
        }
        if self.head == Head::Unfinished && !self.ring.sectors().is_empty() {
            self.ring.restart()?;
        } else {
            self.ring.advance()?;
        }
        self.head = Head::Unfinished;
        self.write(&Record::Begin { version: VERSION }, &[])?;
        table.try_for_each_record(|record| self.write(record, &[]).map(drop))?;
        self.write(&Record::Ready, &[])?;
        // The sync must come before anything can erase the checkpoint that this one replaces.
        self.ring.sync()?;
        self.head = Head::Ready;
        Ok(())
    }

    fn write(&mut self, record: &Record<'_>, tail: &[u8]) -> Result<Position, Error> {
        let mut buffer = [0; MAX_HEAD];
        let head = postcard::to_slice(record, &mut buffer).map_err(|_| Error::TooLarge)?;
        self.ring.append(&[head, tail])
    }

    /// Makes sure that a usable sector is open with room for a head. Returns the room that is left
    /// beside the head.
    fn prepare<const JOBS: usize>(&mut self, table: &Table<JOBS>) -> Option<usize> {
        if self.failed || self.head != Head::Ready || self.ring.room() <= MAX_HEAD {
            self.checkpoint(table);
        }
        self.failed |= self.ring.room() <= MAX_HEAD;
        (!self.failed).then(|| self.ring.room() - MAX_HEAD)
    }

    pub(super) fn append<const JOBS: usize>(
        &mut self,
        table: &Table<JOBS>,
        record: &Record<'_>,
        tail: &[u8],
    ) -> Option<Position> {
        self.prepare(table)?;
        let position = self.write(record, tail).ok();
        self.failed = position.is_none();
        position
    }

    pub(super) fn sync(&mut self) {
        self.failed = self.failed || self.ring.sync().is_err();
    }

    /// Writes a result in pieces, and returns where it begins. A result that would overwrite the
    /// whole ring and still not fit is not written.
    pub(super) fn write_body<const JOBS: usize>(
        &mut self,
        table: &Table<JOBS>,
        ticket: Ticket,
        body: &[u8],
    ) -> Option<Position> {
        let geometry = self.ring.geometry();
        if body.len()
            > (geometry.sectors.saturating_sub(1) * (geometry.sector_size / 8 * 7)) as usize
        {
            return None;
        }
        let (mut rest, mut first) = (body, None);
        while !rest.is_empty() {
            let (piece, after) = rest.split_at(self.prepare(table)?.min(rest.len()));
            let record = Record::Body { ticket, offset: (body.len() - rest.len()) as u32 };
            first.get_or_insert(self.append(table, &record, piece)?);
            rest = after;
        }
        first
    }

    /// Fills `out` from a body, at or after where the cursor last read.
    pub(super) fn read_body(
        &mut self,
        cursor: &mut BodyCursor,
        mut offset: usize,
        mut out: &mut [u8],
    ) -> Result<(), Error> {
        let mut buffer = [0; MAX_HEAD];
        while !out.is_empty() {
            let found = self.ring.seek(cursor.position.ok_or(Error::Gone)?)?.ok_or(Error::Gone)?;
            let (record, head_len) = self.read_head(&found, &mut buffer)?;
            let start = match record {
                Record::Body { ticket, offset } if ticket == cursor.ticket => offset as usize,
                Record::Body { .. } => return Err(Error::Gone),
                // This is part of a checkpoint, which lies where the body crosses into the next
                // sector.
                _ => {
                    cursor.position = Some(found.next);
                    continue;
                }
            };
            let within = head_len + offset.checked_sub(start).ok_or(Error::Gone)?;
            if within >= found.len {
                cursor.position = Some(found.next);
                continue;
            }
            let len = self.ring.read(&found, within, out)?;
            out = out.get_mut(len..).ok_or(Error::Gone)?;
            offset += len;
        }
        Ok(())
    }
}
