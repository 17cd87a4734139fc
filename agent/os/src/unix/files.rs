//! Owners, modes and links, and putting a file in place.

use std::{
    ffi::OsStr,
    fs::{self, File, Metadata, Permissions, TryLockError},
    io,
    os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt},
    path::Path,
    time::{Duration, SystemTime},
};

use rustix::{io::Errno, process::geteuid};
use skosh_data::value::Map;

pub use super::account::group_id;
use super::{
    account::{Account, Group},
    folder::Folder,
};
use crate::entry::Identity;

/// How many times, 10 ms apart, to check that a new program has no writer left.
const WRITER_CHECKS: u32 = 1000;

pub fn user_id(name: &str) -> Option<u32> {
    Some(Account::named(name)?.uid)
}

/// The user that this process runs as.
pub fn own_user_id() -> u32 {
    geteuid().as_raw()
}

/// The group that a user's new files get, if the user has an account.
pub fn primary_group(uid: u32) -> Option<u32> {
    Some(Account::numbered(uid)?.gid)
}

pub fn user_name(uid: u32) -> String {
    Account::numbered(uid).map_or_else(|| uid.to_string(), |account| account.name)
}

pub fn group_name(gid: u32) -> String {
    Group::numbered(gid).map_or_else(|| gid.to_string(), |group| group.name)
}

pub fn owner(metadata: &Metadata) -> (u32, u32) {
    (metadata.uid(), metadata.gid())
}

pub fn mode(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

/// Changes the owner. For a link it is the link's own, not its target's.
pub fn set_owner(path: &Path, uid: Option<u32>, gid: Option<u32>) -> io::Result<()> {
    crate::halt::check()?;
    std::os::unix::fs::lchown(path, uid, gid)
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    crate::halt::check()?;
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// The mode of a new file.
pub fn default_mode() -> u32 {
    0o666 & !umask()
}

/// It is read from `/proc`, since asking the kernel for it would change it for every thread.
pub fn umask() -> u32 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let umask = status.lines().find_map(|line| line.strip_prefix("Umask:"));
    umask.and_then(|digits| u32::from_str_radix(digits.trim(), 8).ok()).unwrap_or(0o22)
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    crate::halt::check()?;
    std::os::unix::fs::symlink(target, link)
}

/// The mode with the bits of the file's type.
pub fn whole_mode(metadata: &Metadata) -> u32 {
    metadata.mode()
}

/// A link is not followed.
pub fn identity(path: &Path) -> io::Result<Identity> {
    path.symlink_metadata().map(|it| Identity { file: (it.dev(), it.ino()), names: it.nlink() })
}

/// Whether the agent may read (4), write (2) or run (1) a file. With none of them, whether it exists.
pub fn may_access(path: &Path, bits: u8) -> bool {
    rustix::fs::access(path, rustix::fs::Access::from_bits_truncate(bits.into())).is_ok()
}

/// When the file was last read, last written, and last changed in any way, in seconds since 1970.
pub fn times(it: &Metadata) -> [f64; 3] {
    [(it.atime(), it.atime_nsec()), (it.mtime(), it.mtime_nsec()), (it.ctime(), it.ctime_nsec())]
        .map(|(whole, nanos)| whole as f64 + nanos as f64 / 1e9)
}

/// A link is followed.
pub fn set_times(path: &Path, read: SystemTime, written: SystemTime) -> io::Result<()> {
    crate::halt::check()?;
    let [last_access, last_modification] = [read, written].map(super::folder::timespec);
    let times = rustix::fs::Timestamps { last_access, last_modification };
    Ok(rustix::fs::utimensat(rustix::fs::CWD, path, &times, rustix::fs::AtFlags::empty())?)
}

/// The part of `file.stats` that only this system can tell.
pub fn describe(metadata: &Metadata, stats: &mut Map) {
    stats.insert("inode", metadata.ino() as i64);
    stats.insert("uid", metadata.uid());
    stats.insert("gid", metadata.gid());
    stats.insert("group", group_name(metadata.gid()));
    stats.insert("user", user_name(metadata.uid()));
    for (name, time) in ["atime", "mtime", "ctime"].into_iter().zip(times(metadata)) {
        stats.insert(name, time);
    }
    let kind = metadata.file_type();
    let special = [
        (kind.is_char_device(), "char"),
        (kind.is_block_device(), "block"),
        (kind.is_fifo(), "pipe"),
        (kind.is_socket(), "socket"),
    ];
    if let Some((_, name)) = special.into_iter().find(|(is, _)| *is) {
        stats.insert("type", name);
    }
}

/// Opens a private file that no other job is writing. What an earlier run left there is kept, and
/// anything else of that name is removed: the folder may be one that others can write to.
pub fn open_draft(folder: &Folder, name: &OsStr) -> io::Result<File> {
    let is_ours = |it: &Metadata| it.uid() == own_user_id() && it.nlink() == 1;
    let busy = || io::Error::other("another job is writing it");
    let is_locked = |file: &File| matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    let file = match folder.update_file(name) {
        Ok(left) if is_locked(&left) => return Err(busy()),
        Ok(left) if left.metadata().is_ok_and(|it| is_ours(&it) && it.mode() & 0o077 == 0) => left,
        Err(error) if error.kind() == io::ErrorKind::NotFound => folder.create_file(name, 0o600)?,
        _ => folder.remove_file(name).and_then(|()| folder.create_file(name, 0o600))?,
    };
    // The job that last held it may have renamed it since it was opened.
    if is_locked(&file) || file.metadata()?.ino() != folder.open_file(name)?.metadata()?.ino() {
        return Err(busy());
    }
    Ok(file)
}

/// Whether a file has more than one hard link.
pub fn has_other_names(file: &File) -> io::Result<bool> {
    Ok(file.metadata()?.nlink() > 1)
}

/// Gives a draft its owner and mode, and the security labels of the file that it will replace.
pub fn set_attributes(
    file: &File,
    replaced: Option<&File>,
    uid: Option<u32>,
    gid: Option<u32>,
    mode: u32,
) -> io::Result<()> {
    let now = file.metadata()?;
    let (uid, gid) = (uid.filter(|uid| *uid != now.uid()), gid.filter(|gid| *gid != now.gid()));
    if uid.or(gid).is_some() {
        std::os::unix::fs::fchown(file, uid, gid)?;
    }
    if let Some(replaced) = replaced {
        copy_labels(replaced, file);
    }
    match file.set_permissions(Permissions::from_mode(mode)) {
        // FAT has no modes, and says so even to the file's owner.
        Err(error)
            if Errno::from_io_error(&error) == Some(Errno::PERM) && now.mode() & 0o077 != 0 =>
        {
            Ok(())
        }
        result => result,
    }
}

#[cfg(target_os = "linux")]
fn copy_labels(from: &File, to: &File) {
    use rustix::fs::{XattrFlags, fgetxattr, fsetxattr};
    let mut value = [0_u8; 4096];
    for name in [c"security.selinux", c"system.posix_acl_access"] {
        if let Ok(len) = fgetxattr(from, name, &mut value[..]) {
            let _not_supported = fsetxattr(to, name, &value[..len], XattrFlags::empty());
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn copy_labels(_: &File, _: &File) {}

/// Renames a finished draft into place, and makes that durable.
pub fn install(file: File, folder: &Folder, draft: &OsStr, name: &OsStr) -> io::Result<()> {
    let is_program = file.metadata()?.mode() & 0o111 != 0;
    let reader = folder.open_file(draft).ok().filter(|_| is_program);
    folder.rename(draft, folder, name)?;
    drop(file);
    // A command that another thread is just starting holds a copy of the descriptor, with its lock.
    // Until that is closed the kernel refuses to run the file.
    for _ in 0..WRITER_CHECKS {
        let Some(Err(TryLockError::WouldBlock)) = reader.as_ref().map(File::try_lock_shared) else {
            break;
        };
        std::thread::sleep(Duration::from_millis(10));
    }
    // Some file systems cannot sync a folder.
    drop(folder.sync());
    Ok(())
}
