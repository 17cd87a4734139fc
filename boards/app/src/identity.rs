//! Reading and changing the identity record, so that a power cut always leaves one sound copy.

use core::cell::RefCell;

use embedded_storage::nor_flash::NorFlash;
use skosh_core::ring::{Error, Storage};
use skosh_record::{COPIES, Fault, Loaded, Record};

use crate::flash::Area;

pub(crate) fn load(flash: &RefCell<impl NorFlash>, record: &mut Record) -> Result<Loaded, Fault> {
    record.load(&mut |copy, into| {
        if Area::new(flash, &COPIES[copy & 1]).read(0, into).is_err() {
            // Neither blank nor a record.
            into.fill(1);
        }
    })
}

/// Makes the other copy like the one that was loaded.
pub(crate) fn mend(
    flash: &RefCell<impl NorFlash>,
    record: &mut Record,
    loaded: Loaded,
) -> Result<(), Error> {
    store(flash, loaded.copy + 1, record.sealed())
}

/// Applies `change` to the record. It succeeds only when both copies hold the result.
#[inline(never)] // The record is large, and must be off the stack before a handshake.
pub(crate) fn update(
    flash: &RefCell<impl NorFlash>,
    change: &mut dyn FnMut(&mut Record) -> Option<()>,
) -> Option<()> {
    let mut record = Record::default();
    let loaded = load(flash, &mut record).ok()?;
    change(&mut record)?;
    let bytes = record.seal();
    store(flash, loaded.copy + 1, bytes).and_then(|()| store(flash, loaded.copy, bytes)).ok()
}

fn store(flash: &RefCell<impl NorFlash>, copy: usize, bytes: &[u8]) -> Result<(), Error> {
    let mut area = Area::new(flash, &COPIES[copy & 1]);
    area.erase_all()?;
    area.write_checked(0, bytes)
}
