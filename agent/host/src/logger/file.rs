//! The log's file: a ring, followed by the latest repeat counters.
//!
//! ```text
//! | ring sectors ... | 89 'S' 'K' 'R' | length: 2 | CRC-32: 4 | one entry of counts | zeros ... |
//! ```
//!
//! Repeat counts are rarely appended to the ring, or a failure in a loop would evict the lines that
//! explain it. The counters after the ring are rewritten in place instead, so that other processes
//! see fresh counts. If that write is torn, they are ignored.

use std::{io, path::Path, thread, time::Duration};

use skosh_core::{
    crc::checksum,
    log::{self as ring_log, Entry, MAX_HEAD, MAX_LINE},
    ring::{Error, MAGIC, Position, Ring, Storage},
};

use crate::{
    durable,
    ring_file::{Layout, RingFile},
};

/// The bytes kept for the repeat counters. They hold a count for each message that the daemon
/// folds.
const COUNTERS_LEN: u32 = 1024;
const COUNTERS_HEADER: usize = 10;
const MAX_ENTRY: usize = MAX_HEAD + MAX_LINE;
/// How many sectors a start reads to learn of earlier runs. That is all of a log of 16 MiB.
const HISTORY_SECTORS: u32 = 256;
/// How many times a resting file is tried, and how far apart. Another daemon may be writing it just
/// then, and a command that is starting holds a copy of every lock for a moment.
const WAKE_TRIES: u32 = 25;
const WAKE_PAUSE: Duration = Duration::from_millis(20);

pub(super) type EntryCallback<'a> = &'a mut dyn FnMut(Entry<'_>);

pub(super) struct LogFile {
    ring: Ring<RingFile>,
    /// The record last appended. If it is gone, another program has changed the file.
    last: Option<Position>,
    is_resting: bool,
}

pub(super) fn encode(entry: &Entry<'_>) -> Vec<u8> {
    entry.encode(&mut [0; MAX_HEAD]).concat()
}

impl LogFile {
    /// Changes nothing on the disk. `size` applies only if there is no ring yet.
    pub(super) fn open(path: &Path, size: u64) -> io::Result<Self> {
        let file = RingFile::with_layout(path, size, Layout::Packed { spare: COUNTERS_LEN });
        let mut this = Self { ring: Ring::new(file), last: None, is_resting: false };
        this.checked(&mut Ring::mount_unchecked)?;
        Ok(this)
    }

    /// Becomes the file's one writer, making the file if need be.
    pub(super) fn claim(&mut self) -> io::Result<()> {
        // Another writer may have added to it since it was opened.
        self.checked(&mut |ring| ring.storage().claim().and_then(|()| ring.mount_unchecked()))
    }

    /// Closes the file until [`Self::wake`]. On a dead network mount even closing a file hangs, so
    /// one that stayed open would hang each command that inherits it, and the daemon's exit.
    pub(super) fn rest(&mut self) {
        if cfg!(unix) {
            self.ring.storage().close();
            self.is_resting = true;
        }
    }

    pub(super) fn wake(&mut self) -> io::Result<()> {
        if !std::mem::take(&mut self.is_resting) {
            return Ok(());
        }
        for _ in 1..WAKE_TRIES {
            match self.claim() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    thread::sleep(WAKE_PAUSE)
                }
                outcome => return outcome,
            }
        }
        self.claim()
    }

    /// Moves the entries to a file of another size. Returns how many of the oldest did not fit.
    pub(super) fn resize(&mut self, path: &Path, size: u64) -> io::Result<u64> {
        let mut lost = 0;
        durable::replace(&path.canonicalize()?, &mut |draft| {
            let mut new = Self::open(draft, size)?;
            let (mut result, mut kept) = (Ok(()), 0);
            self.scan(None, &mut |entry| {
                lost += 1;
                if result.is_ok() {
                    result = new.append(&entry);
                }
            })?;
            result?;
            new.scan(None, &mut |_| kept += 1)?;
            lost -= kept;
            self.ring.storage().close();
            new.sync()
        })?;
        Ok(lost)
    }

    pub(super) fn size(&mut self) -> u64 {
        self.ring.storage().size()
    }

    pub(super) fn append(&mut self, entry: &Entry<'_>) -> io::Result<()> {
        let (position, _) = ring_log::append(&mut self.ring, entry).map_err(|e| self.explain(e))?;
        self.last = Some(position);
        Ok(())
    }

    pub(super) fn sync(&mut self) -> io::Result<()> {
        self.checked(&mut Ring::sync)
    }

    /// Whether the file is still in its place, with what was last written to it.
    pub(super) fn is_intact(&mut self) -> bool {
        self.ring.storage().is_in_place()
            && self.last.is_none_or(|last| {
                let start =
                    last.sector % self.ring.geometry().sectors * self.ring.geometry().sector_size;
                let mut mark = [0; MAGIC.len()];
                self.ring.storage().read(start, &mut mark).is_ok()
                    && mark == MAGIC
                    && matches!(self.ring.seek(last), Ok(Some(record)) if record.position == last)
            })
    }

    /// Calls `each` for the entries from a position on, or for all. Returns the position to resume
    /// from.
    pub(super) fn scan(
        &mut self,
        from: Option<Position>,
        each: EntryCallback<'_>,
    ) -> io::Result<Position> {
        let oldest = self.ring.start_of(self.ring.sectors().start);
        let mut at = from.map_or(oldest, |from| from.max(oldest));
        let mut buf = [0; MAX_ENTRY];
        self.checked(&mut |ring| {
            while let Some(record) = ring.seek(at)? {
                // The daemon may overwrite a record between its check and its reading.
                let entry = ring_log::read(ring, &record, &mut buf)?;
                if ring.seek(at)? == Some(record) {
                    entry.into_iter().for_each(&mut *each);
                }
                at = record.next;
            }
            Ok(())
        })?;
        Ok(at)
    }

    /// Calls `each` for the entries of the newest `sectors`.
    pub(super) fn scan_newest(&mut self, sectors: u32, each: EntryCallback<'_>) -> io::Result<()> {
        let from = self.ring.start_of(self.ring.sectors().end.saturating_sub(sectors));
        self.scan(Some(from), each).map(drop)
    }

    pub(super) fn scan_history(&mut self, each: EntryCallback<'_>) -> io::Result<()> {
        self.scan_newest(HISTORY_SECTORS, each)
    }

    /// Whether a position that a scan gave has since been overwritten.
    pub(super) fn has_overrun(&self, at: Position) -> bool {
        at.sector < self.ring.sectors().start
    }

    /// The checksum of the bytes just before `at`. It distinguishes this file from one that
    /// replaced it.
    pub(super) fn checksum_before(&mut self, at: Position) -> Option<u32> {
        let geometry = self.ring.geometry();
        let mut bytes = vec![0; (at.offset - self.ring.start_of(0).offset).min(64) as usize];
        let end = at.sector % geometry.sectors * geometry.sector_size + at.offset;
        self.ring.storage().read(end - bytes.len() as u32, &mut bytes).ok()?;
        Some(checksum(&[&bytes]))
    }

    /// The encoded entry of repeat counters. It is empty if there is none, or if it is torn.
    pub(super) fn counters(&mut self) -> Vec<u8> {
        let mut bytes = [0; COUNTERS_LEN as usize];
        let offset = self.ring.geometry().size() as u32;
        let _ = self.ring.storage().read(offset, &mut bytes);
        let [_, _, _, _, low, high, a, b, c, d, rest @ ..] = bytes;
        let entry = rest.get(..u16::from_le_bytes([low, high]).into()).unwrap_or_default();
        if checksum(&[entry]).to_le_bytes() == [a, b, c, d] { entry.to_vec() } else { Vec::new() }
    }

    pub(super) fn counters_cost(entry: &[u8]) -> u32 {
        (COUNTERS_HEADER + entry.len()) as u32
    }

    pub(super) fn write_counters(&mut self, entry: &[u8]) -> io::Result<()> {
        let (len, crc) = ((entry.len() as u16).to_le_bytes(), checksum(&[entry]).to_le_bytes());
        let mut bytes = [&MAGIC[..], &len, &crc, entry].concat();
        bytes.truncate(COUNTERS_LEN as usize);
        let offset = self.ring.geometry().size() as u32;
        self.checked(&mut |ring| ring.storage().write(offset, &bytes))
    }

    fn checked(
        &mut self,
        action: &mut dyn FnMut(&mut Ring<RingFile>) -> Result<(), Error>,
    ) -> io::Result<()> {
        action(&mut self.ring).map_err(|error| self.explain(error))
    }

    fn explain(&mut self, error: Error) -> io::Error {
        match self.ring.storage().last_error().filter(|_| error == Error::Storage) {
            Some(cause) => io::Error::new(cause.kind(), cause.to_string()),
            None => io::Error::new(io::ErrorKind::InvalidData, error),
        }
    }
}
