//! Linux's word of changes to files.

use std::{
    ffi::{OsStr, OsString},
    io,
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::Path,
};

use rustix::{
    fs::inotify::{self, CreateFlags, Reader, WatchFlags},
    io::Errno,
};

pub struct Inotify(OwnedFd);

pub struct Change {
    /// What [`Inotify::watch`] returned for the file, or for the folder that holds it.
    pub watch: i32,
    /// The kernel's `IN_` bits.
    pub mask: u32,
    /// The file's name in that folder. It is empty for what is watched itself.
    pub name: OsString,
}

impl Inotify {
    pub fn new() -> io::Result<Self> {
        Ok(Self(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?))
    }

    /// A file that is watched already keeps its number, and takes the new mask.
    pub fn watch(&self, path: &Path, mask: u32) -> io::Result<i32> {
        Ok(inotify::add_watch(&self.0, path, WatchFlags::from_bits_retain(mask))?)
    }

    pub fn unwatch(&self, watch: i32) {
        let _has_ended_already = inotify::remove_watch(&self.0, watch);
    }

    /// The changes since the last call. It stops reading from the kernel once it has `enough`.
    pub fn changes(&self, enough: usize) -> io::Result<Vec<Change>> {
        let (mut buffer, mut changes) = ([MaybeUninit::uninit(); 4096], Vec::new());
        let mut reader = Reader::new(&self.0, &mut buffer);
        while changes.len() < enough || !reader.is_buffer_empty() {
            let event = match reader.next() {
                Err(Errno::AGAIN) => break,
                event => event?,
            };
            let name = OsStr::from_bytes(event.file_name().unwrap_or_default().to_bytes()).into();
            changes.push(Change { watch: event.wd(), mask: event.events().bits(), name });
        }
        Ok(changes)
    }
}
