//! The machine's parallel NOR flash, which QEMU writes through to a file word by word.
//!
//! Its erase blocks have 256 KiB. Only the first 4 KiB of each are used, so that the rings wrap as
//! often as they do on a real board.

use core::ptr;

use embedded_storage::nor_flash::{
    self, ErrorType, NorFlash, NorFlashErrorKind as Error, ReadNorFlash,
};

const PAGE: usize = 4096;
const PAGES: usize = 16;
const BLOCK: usize = 256 * 1024;
/// The bank's last blocks.
const START: usize = 0x2200_0000 - PAGES * BLOCK;

/// Intel's commands, once for each of the bank's two chips.
const PROGRAM: u32 = 0x0040_0040;
const ERASE: u32 = 0x0020_0020;
const CONFIRM: u32 = 0x00d0_00d0;
const READ: u32 = 0x00ff_00ff;

pub(crate) struct Flash;

fn address(offset: usize) -> usize {
    START + offset / PAGE * BLOCK + offset % PAGE
}

/// The program is in the same bank, which cannot be read meanwhile, so this runs from RAM and calls
/// nothing. QEMU finishes at once: there is no status to wait for.
#[inline(never)]
#[unsafe(link_section = ".data.flash")]
fn command(address: usize, first: u32, second: u32) {
    // SAFETY: the address is in the application's own area, beyond the program.
    unsafe {
        core::arch::asm!(
            "sw {first}, 0({address})",
            "sw {second}, 0({address})",
            "sw {read}, 0({address})",
            address = in(reg) address,
            first = in(reg) first,
            second = in(reg) second,
            read = in(reg) READ,
        );
    }
}

impl ErrorType for Flash {
    type Error = Error;
}

impl ReadNorFlash for Flash {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Error> {
        nor_flash::check_read(self, offset, bytes.len())?;
        for (byte, offset) in bytes.iter_mut().zip(offset as usize..) {
            // SAFETY: it is within the bank.
            *byte = unsafe { ptr::with_exposed_provenance::<u8>(address(offset)).read_volatile() };
        }
        Ok(())
    }

    fn capacity(&self) -> usize {
        PAGES * PAGE
    }
}

impl NorFlash for Flash {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = PAGE;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Error> {
        nor_flash::check_erase(self, from, to)?;
        (from..to).step_by(PAGE).for_each(|page| command(address(page as usize), ERASE, CONFIRM));
        Ok(())
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Error> {
        nor_flash::check_write(self, offset, bytes.len())?;
        for (index, &word) in bytes.as_chunks().0.iter().enumerate() {
            command(address(offset as usize + 4 * index), PROGRAM, u32::from_le_bytes(word));
        }
        Ok(())
    }
}
