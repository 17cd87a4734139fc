//! An entry of a folder: its name, and what it is.

use std::{
    ffi::OsStr,
    io::{self, ErrorKind},
    path::{Component, Path},
    time::SystemTime,
};

/// The name under which a folder finds itself.
pub const ITSELF: &str = ".";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    /// A symbolic link, or a junction on Windows.
    Link,
    /// A pipe, a socket or a device.
    Special,
}

/// A special file that can be made. A device has its major and minor number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    Pipe,
    CharacterDevice(u32, u32),
    BlockDevice(u32, u32),
}

/// What an entry is. For a link, it describes the link and not its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub kind: Kind,
    pub uid: u32,
    pub gid: u32,
    /// The permission, set-id and sticky bits.
    pub mode: u32,
    pub size: u64,
    pub modified: SystemTime,
}

/// Refuses a name that could lead out of its folder.
pub(crate) fn entry_name(name: &OsStr) -> io::Result<&OsStr> {
    // Every call on an entry passes here.
    crate::halt::check()?;
    let is_one_part = match Path::new(name).components().next() {
        Some(part @ (Component::Normal(_) | Component::CurDir)) => part.as_os_str() == name,
        _ => false,
    };
    // On Windows a colon names a drive or a file's other stream.
    if is_one_part && !(cfg!(windows) && name.as_encoded_bytes().contains(&b':')) {
        return Ok(name);
    }
    let problem = format!("'{}' cannot be the name of an entry in a folder", name.display());
    Err(io::Error::new(ErrorKind::InvalidInput, problem))
}

/// What tells one file from another, whichever of its names it is reached by.
#[derive(Clone, Copy, Debug)]
pub struct Identity {
    /// Its file system, and its number there.
    pub file: (u64, u64),
    /// How many hard links it has.
    pub names: u64,
}

/// One entry of a file's access list on Windows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccessEntry {
    /// The account, such as `S-1-5-18`.
    pub sid: String,
    pub denies: bool,
    /// Windows's flags for what inherits the entry.
    pub flags: u32,
    /// The rights that it grants or denies.
    pub mask: u32,
}
