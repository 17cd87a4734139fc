//! What a ring is kept on.

use super::{
    Error,
    format::{MAX_WRITE_UNIT, MIN_SECTOR_SIZE},
};

/// The shape of a storage, in bytes. Both units are powers of two that divide `sector_size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// The size that one erase clears.
    pub sector_size: u32,
    /// There must be at least two.
    pub sectors: u32,
    /// Every write starts and ends on a multiple of this, which is at most 32.
    pub write_unit: u32,
    /// The size of the block that an interrupted write can corrupt: 4096 in a file, and otherwise
    /// `write_unit`.
    pub sync_unit: u32,
}

impl Geometry {
    pub const fn size(self) -> u64 {
        self.sector_size as u64 * self.sectors as u64
    }

    pub(super) fn is_usable(self) -> bool {
        self.sectors >= 2
            && self.sector_size >= MIN_SECTOR_SIZE
            && self.size() <= 1 << 31
            && self.write_unit.is_power_of_two()
            && self.write_unit as usize <= MAX_WRITE_UNIT
            && self.sync_unit.is_power_of_two()
            && self.sync_unit >= self.write_unit
            && self.sector_size & (self.sync_unit - 1) == 0
    }
}

/// NOR flash, or a file that acts like it. Offsets count from the start of the ring's own area.
pub trait Storage {
    fn geometry(&self) -> Geometry;
    /// Reads at any offset and with any length.
    fn read(&mut self, offset: u32, buf: &mut [u8]) -> Result<(), Error>;
    /// Writes whole write units, and only where nothing was written since the last erase.
    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Error>;
    /// Erases the sector with this index.
    fn erase(&mut self, sector: u32) -> Result<(), Error>;
    /// Returns when all earlier writes and erases would outlive a power cut.
    fn sync(&mut self) -> Result<(), Error>;
    /// What an erased byte reads as.
    fn erased(&self) -> u8 {
        0xFF
    }
    /// How many bytes from `offset` on are known to be erased, with no further reading. Any lower
    /// number is right too, and only makes a scan take smaller steps.
    fn erased_from(&self, _offset: u32) -> u32 {
        0
    }
}

impl<S: Storage + ?Sized> Storage for &mut S {
    fn geometry(&self) -> Geometry {
        (**self).geometry()
    }

    fn read(&mut self, offset: u32, buf: &mut [u8]) -> Result<(), Error> {
        (**self).read(offset, buf)
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Error> {
        (**self).write(offset, bytes)
    }

    fn erase(&mut self, sector: u32) -> Result<(), Error> {
        (**self).erase(sector)
    }

    fn sync(&mut self) -> Result<(), Error> {
        (**self).sync()
    }

    fn erased(&self) -> u8 {
        (**self).erased()
    }

    fn erased_from(&self, offset: u32) -> u32 {
        (**self).erased_from(offset)
    }
}
