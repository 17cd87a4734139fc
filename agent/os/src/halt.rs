//! Stops a thread's work on files from outside. A thread that is stuck in the kernel cannot be
//! ended, but once it is halted, whatever it next tries in a [`Folder`](crate::folder::Folder) fails.

#![allow(clippy::missing_const_for_thread_local, reason = "it misfires for Windows 7")]

use std::{
    cell::RefCell,
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

/// Setting this halts the thread that [`obey`]s it.
pub type Flag = Arc<AtomicBool>;

thread_local! {
    static FLAG: RefCell<Option<Flag>> = const { RefCell::new(None) };
}

pub fn obey(flag: Flag) {
    FLAG.set(Some(flag));
}

/// The flag that this thread obeys.
pub fn flag() -> Option<Flag> {
    FLAG.with_borrow(Clone::clone)
}

/// Fails if this thread has been halted.
pub fn check() -> io::Result<()> {
    match flag().is_some_and(|flag| flag.load(Ordering::SeqCst)) {
        true => Err(io::Error::other("the job was abandoned")),
        false => Ok(()),
    }
}

/// Lets even a halted thread undo or clear away its own unfinished work.
pub fn tidy_up(work: &mut dyn FnMut()) {
    let flag = FLAG.take();
    work();
    FLAG.set(flag);
}
