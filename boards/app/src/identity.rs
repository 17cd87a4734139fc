//! Reading and changing the identity record, so that a power cut always leaves one sound copy.

use core::cell::RefCell;

use embedded_storage::nor_flash::NorFlash;
use skosh_core::ring::{Error, Storage};
use skosh_record::{COPIES, Fault, Loaded, Record};

use crate::flash::Area;

/// An edit of the record. It returns `None` to leave the flash as it is.
pub(crate) type Change<'a> = &'a mut dyn FnMut(&mut Record) -> Option<()>;

/// Adds one value of a setting to those on trial, or returns `None` if it is not valid.
pub(crate) type StageSetting = fn(&mut Record, &str) -> Option<()>;

pub(crate) fn load(flash: &RefCell<impl NorFlash>, record: &mut Record) -> Result<Loaded, Fault> {
    record.load(&mut |copy, into| {
        if Area::new(flash, &COPIES[copy & 1]).read(0, into).is_err() {
            // These bytes are neither blank nor a record, so the copy counts as damaged.
            into.fill(1);
        }
    })
}

/// Overwrites the other copy with the one that was loaded.
pub(crate) fn repair(
    flash: &RefCell<impl NorFlash>,
    record: &mut Record,
    loaded: Loaded,
) -> Result<(), Error> {
    store(flash, loaded.copy + 1, record.sealed())
}

/// Calls `use_record` with an empty record. A record is large, so it gets a stack frame of its own
/// that is free again before any handshake.
#[inline(never)]
pub(crate) fn with_record<T>(use_record: impl FnOnce(&mut Record) -> T) -> T {
    use_record(&mut Record::default())
}

/// Applies `change` to the record. It succeeds only when both copies hold the result.
pub(crate) fn update(flash: &RefCell<impl NorFlash>, change: Change<'_>) -> Option<()> {
    with_record(|record| {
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
