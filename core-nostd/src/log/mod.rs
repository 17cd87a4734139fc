//! A log with a fixed size and a bounded write rate, in which a repeating error cannot overwrite
//! the lines that explain it.
//!
//! A [`Filter`] decides what to write. [`Log`] joins one to a ring, which is all that firmware
//! needs; the daemons join theirs to a file, memory and standard error.

mod budget;
mod entry;
mod filter;
mod row;
#[cfg(test)]
mod tests;

pub use budget::Allowance;
pub use entry::{Content, Count, Counts, Entry, Level, MAX_HEAD, Message, Stamp};
pub use filter::{Disposition, FOLD_WINDOW, Filter, MAX_LINE, Sink};
pub use row::{Calendar, Drops, Escaped, Row, Says};

use crate::ring::{Error, Position, Record, Ring, Storage};

/// Appends an entry, opening a new sector if necessary. Returns its position, and how many bytes of
/// the ring that used up.
pub fn append<S: Storage>(ring: &mut Ring<S>, entry: &Entry<'_>) -> Result<(Position, u32), Error> {
    let mut head = [0; MAX_HEAD];
    let parts = entry.encode(&mut head);
    let len: usize = parts.iter().map(|part| part.len()).sum();
    if len > ring.max_record() {
        return Err(Error::TooLarge);
    }
    let mut room = ring.room();
    if len > room {
        ring.advance()?;
        room += ring.geometry().sector_size as usize;
    }
    let position = ring.append(&parts)?;
    Ok((position, room.saturating_sub(ring.room()) as u32))
}

/// The newest record of a mounted ring.
pub fn last_record<S: Storage>(ring: &mut Ring<S>) -> Result<Option<Record>, Error> {
    let mut last = None;
    for sector in ring.sectors().rev() {
        let mut at = ring.start_of(sector);
        while let Some(record) = ring.seek(at)? {
            (last, at) = (Some(record), record.next);
        }
        if last.is_some() {
            break;
        }
    }
    Ok(last)
}

/// Reads the entry in a record. Text that does not fit `buf` is truncated.
pub fn read<'a, S: Storage>(
    ring: &mut Ring<S>,
    record: &Record,
    buf: &'a mut [u8],
) -> Result<Option<Entry<'a>>, Error> {
    let len = ring.read(record, 0, buf)?;
    Ok(buf.get(..len).and_then(Entry::decode))
}

/// A log on flash that folds cycles of up to `TRACKED` messages.
pub struct Log<S, const TRACKED: usize = 6> {
    filter: Filter<TRACKED>,
    store: Store<S>,
}

struct Store<S> {
    ring: Ring<S>,
    boot: u32,
    trouble: Option<Error>,
}

impl<S: Storage> Sink for Store<S> {
    fn keep(&mut self, entry: Entry<'_>) -> u32 {
        let result = append(&mut self.ring, &Entry { boot: self.boot, ..entry });
        self.trouble = result.err();
        // A failed write is charged as a whole sector, so that the budget also limits repeated
        // erases.
        result.map_or(self.ring.geometry().sector_size, |(_, used)| used)
    }
}

impl<S: Storage, const TRACKED: usize> Log<S, TRACKED> {
    /// Opens the log, and numbers this boot one above the last one logged. The storage belongs to
    /// the log alone: if it holds something else, as flash does after other firmware, it is erased.
    /// See [`Self::trouble`].
    pub fn open(storage: S, allowance: Allowance) -> Self {
        let filter = Filter::new(storage.geometry().size() as u32, allowance);
        let mut ring = Ring::new(storage);
        let last_boot = Self::mount(&mut ring);
        let boot = last_boot.unwrap_or(0).wrapping_add(1);
        Self { filter, store: Store { ring, boot, trouble: last_boot.err() } }
    }

    fn mount(ring: &mut Ring<S>) -> Result<u32, Error> {
        match ring.mount_unchecked() {
            Err(Error::Foreign | Error::Geometry) => ring.format()?,
            result => result?,
        }
        let Some(record) = last_record(ring)? else { return Ok(0) };
        Ok(read(ring, &record, &mut [0; MAX_HEAD])?.map_or(0, |entry| entry.boot))
    }

    pub fn boot(&self) -> u32 {
        self.store.boot
    }

    /// Why the latest write failed, if it did.
    pub fn trouble(&self) -> Option<Error> {
        self.store.trouble
    }

    pub fn storage(&mut self) -> &mut S {
        self.store.ring.storage()
    }

    /// Logs a line. Copy it to a console only if it was `Written`, or a flood would fill the
    /// console instead.
    pub fn write(&mut self, now: impl Into<Stamp>, level: Level, text: &str) -> Disposition {
        let disposition = self.filter.write(now.into(), level, text, &mut self.store);
        if self.store.trouble.is_some() {
            self.filter.restate();
        }
        disposition
    }

    /// Writes the counts that are due. Call it about once a minute.
    pub fn tick(&mut self, now: impl Into<Stamp>) {
        self.filter.tick(now.into(), &mut self.store);
    }

    /// Writes all counts: call it before a reset.
    pub fn flush(&mut self, now: impl Into<Stamp>) {
        self.filter.flush(now.into(), &mut self.store);
    }

    /// Passes every row to `each`, oldest first. A repeated line is followed by a row with its
    /// present count.
    ///
    /// `buf` must hold an entry: [`MAX_HEAD`] and the longest line, or 29 bytes for each tracked
    /// message if that is more. The time taken is quadratic in the lines held, which suits a few
    /// pages of flash.
    pub fn rows(
        &mut self,
        now: impl Into<Stamp>,
        buf: &mut [u8],
        each: &mut dyn FnMut(Row<'_>),
    ) -> Result<(), Error> {
        self.last_rows(usize::MAX, now, buf, each)
    }

    /// Does as [`Self::rows`], for only the last `lines` lines. The time taken is quadratic only in
    /// their number.
    pub fn last_rows(
        &mut self,
        lines: usize,
        now: impl Into<Stamp>,
        buf: &mut [u8],
        each: &mut dyn FnMut(Row<'_>),
    ) -> Result<(), Error> {
        let (now, boot) = (now.into(), self.store.boot);
        let mut drops = Drops::default();
        let oldest = self.store.ring.start_of(self.store.ring.sectors().start);
        let (mut at, mut unwanted) = (oldest, 0_usize);
        while let Some((_, entry)) = self.next_entry(&mut at, buf)? {
            unwanted +=
                usize::from(matches!(entry, Some(Entry { body: Content::Line { .. }, .. })));
        }
        (at, unwanted) = (oldest, unwanted.saturating_sub(lines));
        while let Some((record, entry)) = self.next_entry(&mut at, buf)? {
            let Some(entry) = entry else { continue };
            let dropped = drops.before(&entry);
            if unwanted > 0 {
                unwanted -= usize::from(matches!(entry.body, Content::Line { .. }));
                continue;
            }
            dropped.into_iter().for_each(&mut *each);
            let (Content::Line { message, .. }, Some(count)) = (entry.body, entry.counts().next())
            else {
                continue;
            };
            each(Row::counted(&entry, count, message));
            let of_boot = entry.boot;
            let Some((stamp, count)) = self.later_count(at, of_boot, count, now, buf)? else {
                continue;
            };
            if let Some((_, Some(entry))) = self.next_entry(&mut { record }, buf)?
                && let Content::Line { message, .. } = entry.body
            {
                each(Row::counted(&Entry { stamp, ..entry }, count, message));
            }
        }
        self.filter.peek(now, &mut |entry| {
            drops.before(&Entry { boot, ..entry }).into_iter().for_each(&mut *each);
        });
        Ok(())
    }

    /// Moves `at` past the next record, and returns that record's position and entry.
    fn next_entry<'a>(
        &mut self,
        at: &mut Position,
        buf: &'a mut [u8],
    ) -> Result<Option<(Position, Option<Entry<'a>>)>, Error> {
        let Some(record) = self.store.ring.seek(*at)? else { return Ok(None) };
        *at = record.next;
        Ok(Some((record.position, read(&mut self.store.ring, &record, buf)?)))
    }

    /// Returns the latest count of a line's repeats, unless a later line states the same message
    /// again.
    fn later_count(
        &mut self,
        mut at: Position,
        boot: u32,
        line: Count,
        now: Stamp,
        buf: &mut [u8],
    ) -> Result<Option<(Stamp, Count)>, Error> {
        let find = |entry: &Entry<'_>| {
            let count = entry.counts().find(|c| (c.key, c.first) == (line.key, line.first))?;
            Some((entry.stamp, count))
        };
        let mut latest = None;
        while let Some((_, entry)) = self.next_entry(&mut at, buf)? {
            let Some(entry) = entry else { continue };
            if entry.boot != boot {
                break;
            }
            match (find(&entry), entry.body) {
                (Some(_), Content::Line { .. }) => return Ok(None),
                (found, _) => latest = found.or(latest),
            }
        }
        if boot == self.store.boot {
            self.filter.peek(now, &mut |entry| latest = find(&entry).or(latest));
        }
        Ok(latest)
    }
}
