//! Counts the work and the memory of the template that this thread is rendering.
//!
//! The counts are the thread's, and not passed around, because values are charged for as they are
//! made, compared and dropped.

use std::cell::Cell;

use super::error::{Result, fail};
use crate::{MAX_FUEL, MAX_RECURSION, MAX_TEMPLATE_MEMORY, MAX_TEXT};

/// Copying or searching this much text takes about as long as one step.
const BYTES_PER_STEP: usize = 256;

thread_local! {
    static STEPS: Cell<u64> = const { Cell::new(0) };
    static BYTES: Cell<usize> = const { Cell::new(0) };
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Begins a template's counts. One that another template renders goes on with that one's.
pub(crate) fn begin() {
    if DEPTH.get() == 0 {
        STEPS.set(0);
        BYTES.set(0);
    }
}

/// Some levels of recursion, which are given back when this is dropped.
pub(crate) struct Levels(usize);

pub(crate) fn descend(levels: usize) -> Result<Levels> {
    spend(1)?;
    if DEPTH.get() + levels > MAX_RECURSION {
        return fail!("the template passes the recursion limit of {MAX_RECURSION} levels");
    }
    DEPTH.set(DEPTH.get() + levels);
    Ok(Levels(levels))
}

impl Drop for Levels {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - self.0);
    }
}

/// Counts steps, and fails if the template is now past either bound.
pub(crate) fn spend(steps: usize) -> Result<()> {
    let spent = STEPS.get().saturating_add(steps as u64);
    STEPS.set(spent);
    if spent > MAX_FUEL {
        return fail!("the template takes more than {MAX_FUEL} steps");
    }
    if BYTES.get() > MAX_TEMPLATE_MEMORY {
        return fail!("the template's values take more than {MAX_TEMPLATE_MEMORY} bytes");
    }
    Ok(())
}

/// Counts the work of going over this much text.
pub(crate) fn scan(bytes: usize) -> Result<()> {
    spend(1 + bytes / BYTES_PER_STEP)
}

/// Counts memory that has been taken and filled. The next [`spend`] checks it.
pub(crate) fn hold(bytes: usize) {
    STEPS.set(STEPS.get().saturating_add((bytes / BYTES_PER_STEP) as u64));
    BYTES.set(BYTES.get().saturating_add(bytes));
}

pub(crate) fn release(bytes: usize) {
    BYTES.set(BYTES.get().saturating_sub(bytes));
}

/// Call this before building a text that may be much longer than its inputs.
pub(crate) fn check_text(len: usize) -> Result<()> {
    if len > MAX_TEXT { fail!("a text is longer than {MAX_TEXT} bytes") } else { Ok(()) }
}

/// Call this before building a list that may be much longer than its inputs.
pub(crate) fn check_list(len: usize) -> Result<()> {
    if len > MAX_TEXT { fail!("a list is longer than {MAX_TEXT} items") } else { Ok(()) }
}
