//! What a ring is kept on.

use embedded_storage::nor_flash::NorFlash;

use super::Error;
use super::format::{MAX_WRITE_UNIT, MIN_SECTOR_SIZE};

/// The shape of a storage, in bytes. Both units are powers of two that divide `sector_size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// What one erase clears.
    pub sector_size: u32,
    /// At least two.
    pub sectors: u32,
    /// Every write starts and ends on a multiple of this. At most 32.
    pub write_unit: u32,
    /// How much a cut write can spoil around it: 4096 in a file, else `write_unit`.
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
    /// Any offset and any length.
    fn read(&mut self, offset: u32, buf: &mut [u8]) -> Result<(), Error>;
    /// Whole write units, and only where nothing was written since the last erase.
    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Error>;
    /// `sector` is an index.
    fn erase(&mut self, sector: u32) -> Result<(), Error>;
    /// Returns when all earlier writes and erases would outlive a power cut.
    fn sync(&mut self) -> Result<(), Error>;
    /// What an erased byte reads as.
    fn erased(&self) -> u8 {
        0xFF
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
}

/// A run of erase pages of a flash chip, one sector each.
pub struct Partition<F> {
    flash: F,
    start: u32,
    sectors: u32,
}

impl<F: NorFlash> Partition<F> {
    const PAGE: u32 = F::ERASE_SIZE as u32;

    /// `start` is the offset of the first page.
    pub fn new(flash: F, start: u32, sectors: u32) -> Self {
        const { assert!(F::READ_SIZE == 1, "a ring reads single bytes") };
        const { assert!(F::WRITE_SIZE <= MAX_WRITE_UNIT, "the write unit is too large for a ring") };
        Self { flash, start, sectors }
    }
}

impl<F: NorFlash> Storage for Partition<F> {
    fn geometry(&self) -> Geometry {
        let unit = F::WRITE_SIZE as u32;
        Geometry {
            sector_size: Self::PAGE,
            sectors: self.sectors,
            write_unit: unit,
            sync_unit: unit,
        }
    }

    fn read(&mut self, offset: u32, buf: &mut [u8]) -> Result<(), Error> {
        self.flash.read(self.start + offset, buf).map_err(|_| Error::Storage)
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Error> {
        self.flash.write(self.start + offset, bytes).map_err(|_| Error::Storage)
    }

    fn erase(&mut self, sector: u32) -> Result<(), Error> {
        let from = self.start + sector * Self::PAGE;
        self.flash.erase(from, from + Self::PAGE).map_err(|_| Error::Storage)
    }

    fn sync(&mut self) -> Result<(), Error> {
        Ok(())
    }
}
