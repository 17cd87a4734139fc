//! Reading and changing the identity record, so that a power cut always leaves one sound copy.

use core::cell::RefCell;

use embedded_storage::nor_flash::NorFlash;
use skosh_core::ring::{Error, Storage};
use skosh_record::{COPIES, Fault, Loaded, Record};

use crate::flash::Area;

/// Gives `None` to leave the flash as it is.
pub(crate) type Change<'a> = &'a mut dyn FnMut(&mut Record) -> Option<()>;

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

/// A record is large. It must be off the stack before a handshake, and in a frame of its own it
/// leaves the variables of `work` within reach of short instructions.
#[inline(never)]
pub(crate) fn with_room<T>(work: impl FnOnce(&mut Record) -> T) -> T {
    work(&mut Record::default())
}

/// Applies `change` to the record. It succeeds only when both copies hold the result.
pub(crate) fn update(flash: &RefCell<impl NorFlash>, change: Change<'_>) -> Option<()> {
    with_room(|record| {
        let loaded = load(flash, record).ok()?;
        change(record)?;
        save(flash, record, loaded)
    })
}

pub(crate) fn save(
    flash: &RefCell<impl NorFlash>,
    record: &mut Record,
    loaded: Loaded,
) -> Option<()> {
    let bytes = record.seal();
    store(flash, loaded.copy + 1, bytes).and_then(|()| store(flash, loaded.copy, bytes)).ok()
}

fn store(flash: &RefCell<impl NorFlash>, copy: usize, bytes: &[u8]) -> Result<(), Error> {
    let mut area = Area::new(flash, &COPIES[copy & 1]);
    area.erase_all()?;
    area.write_checked(0, bytes)
}
