//! Links, and putting a file in place. Files have no owner or mode in Unix's sense.

use std::{
    ffi::OsStr,
    fs::{self, File, Metadata, OpenOptions},
    io,
    os::windows::{
        ffi::OsStrExt,
        fs::{OpenOptionsExt, symlink_dir, symlink_file},
        io::AsRawHandle,
    },
    path::Path,
    ptr::null,
    time::{SystemTime, UNIX_EPOCH},
};

use skosh_data::value::Map;
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_SHARE_DELETE, FILE_SHARE_READ, GetFileInformationByHandle,
    REPLACEFILE_IGNORE_MERGE_ERRORS, ReplaceFileW,
};

use super::folder::Folder;

pub fn user_id(_: &str) -> Option<u32> {
    None
}

pub use user_id as group_id;

pub fn own_user_id() -> u32 {
    0
}

pub fn primary_group(_: u32) -> Option<u32> {
    None
}

pub fn user_name(_: u32) -> String {
    super::user_name().unwrap_or_default()
}

pub use user_name as group_name;

pub fn owner(_: &Metadata) -> (u32, u32) {
    (0, 0)
}

/// Invents a mode from the file's attributes, as Python does.
pub fn mode(metadata: &Metadata) -> u32 {
    let access = if metadata.permissions().readonly() { 0o444 } else { 0o666 };
    if metadata.is_dir() { access | 0o111 } else { access }
}

pub fn set_owner(_: &Path, _: Option<u32>, _: Option<u32>) -> io::Result<()> {
    Ok(())
}

/// This does nothing. Files here have no mode, and take their rights from their folder.
pub fn set_mode(_: &Path, _: u32) -> io::Result<()> {
    Ok(())
}

pub fn default_mode() -> u32 {
    0o666
}

pub fn umask() -> u32 {
    0
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    if link.with_file_name(target).is_dir() {
        symlink_dir(target, link)
    } else {
        symlink_file(target, link)
    }
}

/// The part of `file.stats` that only this system can tell.
pub fn describe(metadata: &Metadata, stats: &mut Map) {
    let seconds = |time: io::Result<SystemTime>| {
        Some(time.ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs_f64())
    };
    stats.insert("atime", seconds(metadata.accessed()));
    stats.insert("mtime", seconds(metadata.modified()));
    stats.insert("ctime", seconds(metadata.created()));
}

/// Opens a file that no other job is writing. What an earlier run left there is kept.
pub fn open_draft(folder: &Folder, name: &OsStr) -> io::Result<File> {
    let path = &folder.entry(name)?;
    if path.is_symlink() {
        fs::remove_file(path)?;
    }
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE);
    options.open(path)
}

/// Whether a file has more than one hard link.
pub fn has_other_names(file: &File) -> io::Result<bool> {
    let mut about = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and `about` is the structure that the call fills.
    super::check(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &raw mut about) })?;
    Ok(about.nNumberOfLinks > 1)
}

/// This does nothing, because [`install`] carries the access list over.
pub fn set_attributes(
    _: &File,
    _: Option<&File>,
    _: Option<u32>,
    _: Option<u32>,
    _: u32,
) -> io::Result<()> {
    Ok(())
}

/// Puts a finished draft in place, with the access list and attributes of the file that was there.
pub fn install(file: File, folder: &Folder, draft: &OsStr, name: &OsStr) -> io::Result<()> {
    let (draft, destination) = (folder.entry(draft)?, folder.entry(name)?);
    let (draft, destination) = (draft.as_path(), destination.as_path());
    drop(file);
    if destination.is_symlink() || !destination.exists() {
        return fs::rename(draft, destination);
    }
    let [old, new] = [destination, draft].map(wide_path);
    let flags = REPLACEFILE_IGNORE_MERGE_ERRORS;
    // SAFETY: both names end in a NUL, and the null arguments are optional.
    let done = unsafe { ReplaceFileW(old.as_ptr(), new.as_ptr(), null(), flags, null(), null()) };
    // `ReplaceFileW` can fail after it has removed the old file.
    super::check(done).or_else(|error| {
        if destination.exists() { Err(error) } else { fs::rename(draft, destination) }
    })
}

pub(super) fn wide_path(path: &Path) -> Vec<u16> {
    path.as_os_str().encode_wide().chain([0]).collect()
}
