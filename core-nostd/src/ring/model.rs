//! Flash in memory, for tests and the simulator. It enforces the rules of NOR flash, and can
//! simulate a power cut.

extern crate alloc;

use alloc::{vec, vec::Vec};

use super::{Error, Geometry, Storage};

const ERASED: u8 = 0xFF;

/// Where `sync_unit` exceeds `write_unit` it stands for a file behind a cache: a power cut loses
/// all that was not synced.
#[derive(Clone)]
pub struct Flash {
    geometry: Geometry,
    bytes: Vec<u8>,
    /// The offset and earlier content of each change since the last sync.
    undo: Vec<(usize, Vec<u8>)>,
    /// How many more bytes can be written or erased before the power goes.
    power: Option<u64>,
    off: bool,
    failing: bool,
    written: u64,
}

impl Flash {
    pub fn new(geometry: Geometry) -> Self {
        let bytes = vec![ERASED; geometry.size() as usize];
        Self { geometry, bytes, undo: vec![], power: None, off: false, failing: false, written: 0 }
    }

    /// The power goes once this many more bytes have been written or erased.
    pub fn cut_power_after(&mut self, bytes: u64) {
        self.power = Some(bytes);
    }

    /// Starts again as after a power cut, whether or not one came.
    pub fn power_on(&mut self) {
        while let Some((start, old)) = self.undo.pop() {
            self.bytes.iter_mut().skip(start).zip(old).for_each(|(byte, old)| *byte = old);
        }
        (self.power, self.off) = (None, false);
    }

    /// While set, it can be read but not changed, like a full or read-only disk.
    pub fn set_failing(&mut self, failing: bool) {
        self.failing = failing;
    }

    pub fn is_off(&self) -> bool {
        self.off
    }

    /// How many bytes were written. Erases do not count.
    pub fn bytes_written(&self) -> u64 {
        self.written
    }

    /// The raw content, to inspect or to damage.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    /// Returns the bytes that are about to change, and how many of them change before the power is
    /// cut.
    fn change(&mut self, start: usize, len: usize) -> Result<(&mut [u8], usize), Error> {
        let usable = !self.off && !self.failing;
        let area =
            self.bytes.get_mut(start..start + len).filter(|_| usable).ok_or(Error::Storage)?;
        if self.geometry.sync_unit > self.geometry.write_unit {
            self.undo.push((start, area.to_vec()));
        }
        let done = self.power.map_or(len, |left| left.min(len as u64) as usize);
        self.power = self.power.map(|left| left - done as u64);
        self.off = done < len;
        Ok((area, done))
    }

    fn powered(&self) -> Result<(), Error> {
        if self.off { Err(Error::Storage) } else { Ok(()) }
    }
}

impl Storage for Flash {
    fn geometry(&self) -> Geometry {
        self.geometry
    }

    fn read(&mut self, offset: u32, buf: &mut [u8]) -> Result<(), Error> {
        self.powered()?;
        let start = offset as usize;
        buf.copy_from_slice(self.bytes.get(start..start + buf.len()).ok_or(Error::Storage)?);
        Ok(())
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Error> {
        let unit = self.geometry.write_unit;
        assert!((offset | bytes.len() as u32).is_multiple_of(unit), "unaligned write at {offset}");
        let (area, done) = self.change(offset as usize, bytes.len())?;
        assert!(area.iter().all(|&byte| byte == ERASED), "second write at {offset}");
        area.iter_mut().zip(bytes).take(done).for_each(|(byte, new)| *byte = *new);
        self.written += done as u64;
        self.powered()
    }

    fn erase(&mut self, sector: u32) -> Result<(), Error> {
        let size = self.geometry.sector_size as usize;
        let (area, done) = self.change(sector as usize * size, size)?;
        // An interrupted erase has no reliable order, so the header is erased first in some cuts
        // and last in others.
        let spared = if done % 2 == 0 { 0 } else { size - done };
        area.iter_mut().skip(spared).take(done).for_each(|byte| *byte = ERASED);
        self.powered()
    }

    fn sync(&mut self) -> Result<(), Error> {
        self.change(0, 0)?;
        self.undo.clear();
        Ok(())
    }
}
