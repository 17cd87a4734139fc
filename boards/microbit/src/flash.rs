//! The chip's own flash, which starts at address zero. The processor stalls while it is written.

use core::ptr;

use embedded_storage::nor_flash::{
    self, ErrorType, NorFlash, NorFlashErrorKind as Error, ReadNorFlash,
};
use nrf51_pac::{NVMC, nvmc::config::WEN_A as Mode};

pub(crate) struct Flash(pub NVMC);

impl Flash {
    fn in_mode(&self, mode: Mode, work: impl FnOnce()) {
        let wait = || while self.0.ready.read().ready().is_busy() {};
        self.0.config.write(|w| w.wen().variant(mode));
        wait();
        work();
        wait();
        self.0.config.write(|w| w.wen().ren());
    }
}

impl ErrorType for Flash {
    type Error = Error;
}

impl ReadNorFlash for Flash {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Error> {
        nor_flash::check_read(self, offset, bytes.len())?;
        for (byte, address) in bytes.iter_mut().zip(offset as usize..) {
            // SAFETY: it is within the flash.
            *byte = unsafe { ptr::with_exposed_provenance::<u8>(address).read_volatile() };
        }
        Ok(())
    }

    fn capacity(&self) -> usize {
        256 * 1024
    }
}

impl NorFlash for Flash {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = 1024;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Error> {
        nor_flash::check_erase(self, from, to)?;
        for page in (from..to).step_by(Self::ERASE_SIZE) {
            // SAFETY: the application erases only its own area, beyond the program.
            self.in_mode(Mode::EEN, || self.0.erasepage().write(|w| unsafe { w.bits(page) }));
        }
        Ok(())
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Error> {
        nor_flash::check_write(self, offset, bytes.len())?;
        for (index, &word) in bytes.as_chunks().0.iter().enumerate() {
            let to = ptr::with_exposed_provenance_mut::<u32>(offset as usize + 4 * index);
            // SAFETY: it is an aligned word of the application's own area.
            self.in_mode(Mode::WEN, || unsafe { to.write_volatile(u32::from_le_bytes(word)) });
        }
        Ok(())
    }
}
