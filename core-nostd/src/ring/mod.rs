//! A ring of records in a fixed space, in which the newest overwrite the oldest. It is safe against
//! power cuts.
//!
//! Call [`Ring::mount`] first. Then [`Ring::append`] while there is [`Ring::room`], and
//! [`Ring::advance`] when there is none. Nothing is rewritten in place, so a cut spoils only the
//! record being written or the sector being erased. The bytes are drawn in `format.rs`.

mod format;
#[cfg(any(test, feature = "model"))]
pub mod model;
mod scan;
mod storage;
#[cfg(test)]
mod tests;

use core::{fmt, ops::Range};

pub use format::{Header, MAGIC, SECTOR_HEADER};
use format::{MAX_PAYLOAD, MAX_WRITE_UNIT, RECORD_HEADER, SEAL, align};
use serde::{Deserialize, Serialize};
pub use storage::{Geometry, Storage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    Storage,
    TooLarge,
    Gone,
    Foreign,
    Geometry,
    Version,
    Unmounted,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Storage => "the storage failed",
            Self::TooLarge => "the record does not fit",
            Self::Gone => "the record was overwritten",
            Self::Foreign => "it holds something other than a Skosh ring",
            Self::Geometry => "the ring's size or layout does not suit its storage",
            Self::Version => "the ring was written by a newer Skosh",
            Self::Unmounted => "the ring could not be read",
        })
    }
}

impl core::error::Error for Error {}

/// A position in the ring. Later positions compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// This is the sector's sequence number, not its index in the storage.
    pub sector: u32,
    pub offset: u32,
}

/// A record whose checksum was right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub position: Position,
    pub len: usize,
    /// Where to seek the record after this one.
    pub next: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mounted {
    /// Records are missing that no power cut explains. The others can still be read.
    pub damaged: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unmounted,
    /// Nothing may be appended before a sector is opened.
    Closed,
    Open,
}

pub struct Ring<S> {
    storage: S,
    sectors: Range<u32>,
    /// The end of the newest sector's last whole record.
    head: u32,
    state: State,
}

impl<S: Storage> Ring<S> {
    /// Makes an unmounted ring, without any I/O.
    pub fn new(storage: S) -> Self {
        Self { storage, sectors: 0..0, head: 0, state: State::Unmounted }
    }

    pub fn geometry(&self) -> Geometry {
        self.storage.geometry()
    }

    pub fn storage(&mut self) -> &mut S {
        &mut self.storage
    }

    pub fn into_storage(self) -> S {
        self.storage
    }

    /// The sequence numbers of the sectors in use, oldest first. The range is empty if the ring is
    /// blank.
    pub fn sectors(&self) -> Range<u32> {
        self.sectors.clone()
    }

    pub fn start_of(&self, sector: u32) -> Position {
        Position { sector, offset: align(SECTOR_HEADER as u32, self.geometry().write_unit) }
    }

    /// The largest payload that still fits the newest sector. It is zero if no sector is open: in a
    /// blank ring, after a failed write, or after a torn record.
    pub fn room(&self) -> usize {
        if self.state == State::Open { self.room_at(self.head) } else { 0 }
    }

    /// The largest payload that fits an empty sector.
    pub fn max_record(&self) -> usize {
        self.room_at(self.start_of(0).offset)
    }

    /// Copies the payload from `offset` on, and returns how many bytes were copied.
    pub fn read(&mut self, record: &Record, offset: usize, buf: &mut [u8]) -> Result<usize, Error> {
        if !self.sectors.contains(&record.position.sector) {
            return Err(Error::Gone);
        }
        let len = record.len.saturating_sub(offset).min(buf.len());
        if let Some(buf) = buf.get_mut(..len).filter(|_| len > 0) {
            self.storage
                .read(self.address(record.position) + RECORD_HEADER + offset as u32, buf)?;
        }
        Ok(len)
    }

    /// Writes `parts` as one record. It never opens a sector, so more than [`Self::room`] fails
    /// with `TooLarge`.
    pub fn append(&mut self, parts: &[&[u8]]) -> Result<Position, Error> {
        let len: usize = parts.iter().map(|part| part.len()).sum();
        let room = self.room();
        if len > room || room == 0 {
            return Err(Error::TooLarge);
        }
        self.put(len as u16, parts)
    }

    /// Makes all records durable. Later appends do not touch their blocks, even after a remount.
    pub fn sync(&mut self) -> Result<(), Error> {
        if self.state == State::Open && self.head != align(self.head, self.geometry().sync_unit) {
            self.put(SEAL, &[])?;
        }
        // What a failed sync leaves on the disk is unknown, so nothing more is appended to that
        // sector.
        self.storage.sync().inspect_err(|_| self.close())
    }

    /// Opens the next sector, erasing the oldest if all are in use.
    pub fn advance(&mut self) -> Result<(), Error> {
        if self.state == State::Unmounted {
            return Err(Error::Unmounted);
        }
        self.close();
        let Geometry { sectors, sector_size, .. } = self.geometry();
        let sequence = self.sectors.end;
        if sequence == 0 {
            // The magic number is also written to the last sector. Otherwise, while only one sector
            // is in use, the loss of its header would make the ring look like somebody else's data.
            self.wipe(sectors - 1)?;
            self.write_padded((sectors - 1) * sector_size, &MAGIC, &[])?;
        }
        let end = sequence.checked_add(1).ok_or(Error::Storage)?;
        self.sectors.start = self.sectors.start.max(end.saturating_sub(sectors));
        self.open(sequence)
    }

    /// Erases the newest sector and opens it again. In a blank ring, opens the first.
    pub fn restart(&mut self) -> Result<(), Error> {
        match self.sectors().next_back() {
            Some(newest) => self.open(newest),
            None => self.advance(),
        }
    }

    /// Erases everything, whoever wrote it, and leaves a mounted, blank ring.
    pub fn format(&mut self) -> Result<(), Error> {
        self.unmount()?;
        for index in 0..self.geometry().sectors {
            self.storage.erase(index)?;
        }
        self.storage.sync()?;
        self.state = State::Closed;
        Ok(())
    }

    fn unmount(&mut self) -> Result<(), Error> {
        (self.sectors, self.head, self.state) = (0..0, 0, State::Unmounted);
        if self.geometry().is_usable() { Ok(()) } else { Err(Error::Geometry) }
    }

    fn close(&mut self) {
        if self.state == State::Open {
            self.state = State::Closed;
        }
    }

    /// The erase is durable before anything follows it. Otherwise a cut could leave a new header
    /// in front of old records, which after a restart have the same sequence number.
    fn wipe(&mut self, index: u32) -> Result<(), Error> {
        self.storage.erase(index)?;
        self.storage.sync()
    }

    fn open(&mut self, sequence: u32) -> Result<(), Error> {
        self.close();
        let (geometry, start) = (self.geometry(), self.start_of(sequence).offset);
        if self.sectors.contains(&sequence) {
            self.head = start;
        }
        self.wipe(self.index(sequence))?;
        let address = self.address(Position { sector: sequence, offset: 0 });
        self.write_padded(address, &Header { geometry, sequence }.encode(), &[])?;
        (self.sectors.end, self.head, self.state) = (sequence + 1, start, State::Open);
        Ok(())
    }

    fn put(&mut self, len: u16, parts: &[&[u8]]) -> Result<Position, Error> {
        let at = Position { sector: self.sectors.end - 1, offset: self.head };
        let mut digest = format::record_digest(at, len);
        parts.iter().for_each(|part| digest.update(part));
        let header = format::encode_record_header(len, digest.finalize());
        self.write_padded(self.address(at), &header, parts).inspect_err(|_| self.close())?;
        self.head = self.after(at.offset, len);
        Ok(at)
    }

    /// Writes `first` and then `rest` with no gap, padded to whole write units.
    fn write_padded(
        &mut self,
        mut address: u32,
        first: &[u8],
        rest: &[&[u8]],
    ) -> Result<(), Error> {
        let unit = self.geometry().write_unit as usize;
        let mut odd = heapless::Vec::<u8, MAX_WRITE_UNIT>::new();
        for mut part in [first].into_iter().chain(rest.iter().copied()) {
            while let Some((&byte, others)) = part.split_first() {
                let whole = if odd.is_empty() { part.len() & unit.wrapping_neg() } else { 0 };
                if let Some((units, left)) = part.split_at_checked(whole).filter(|_| whole > 0) {
                    self.storage.write(address, units)?;
                    (address, part) = (address + whole as u32, left);
                    continue;
                }
                odd.push(byte).map_err(|_| Error::Geometry)?;
                part = others;
                if odd.len() == unit {
                    self.storage.write(address, &odd)?;
                    address += unit as u32;
                    odd.clear();
                }
            }
        }
        if odd.is_empty() {
            return Ok(());
        }
        odd.resize(unit, 0xFF).map_err(|_| Error::Geometry)?;
        self.storage.write(address, &odd)
    }

    /// Where the record after one of `len` bytes at `offset` starts.
    fn after(&self, offset: u32, len: u16) -> u32 {
        let Geometry { write_unit, sync_unit, .. } = self.geometry();
        let payload = if len == SEAL { 0 } else { len.into() };
        let end = align(offset + RECORD_HEADER + payload, write_unit);
        let block_end = align(end, sync_unit);
        // A gap too small for a seal counts as one.
        if len == SEAL || block_end - end < RECORD_HEADER { block_end } else { end }
    }

    fn room_at(&self, offset: u32) -> usize {
        self.geometry().sector_size.saturating_sub(offset + RECORD_HEADER).min(MAX_PAYLOAD) as usize
    }

    fn index(&self, sequence: u32) -> u32 {
        sequence.checked_rem(self.geometry().sectors).unwrap_or(0)
    }

    fn address(&self, at: Position) -> u32 {
        self.index(at.sector) * self.geometry().sector_size + at.offset
    }
}
