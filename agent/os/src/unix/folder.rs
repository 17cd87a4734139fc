//! A folder as a descriptor. Every call here is in Linux 2.6.32.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io,
    os::{
        fd::OwnedFd,
        unix::ffi::{OsStrExt, OsStringExt},
    },
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use rustix::{
    fs::{self, AtFlags, Dir, FileType, Gid, Mode, OFlags, Timespec, Timestamps, Uid},
    io::Errno,
};

use crate::entry::{ITSELF, Kind, Special, Status, entry_name};

/// Opens an entry without the right to read it. Linux before 2.6.39 ignores the flag.
const LOCATE: OFlags = cfg_select! { target_os = "linux" => OFlags::PATH, _ => OFlags::RDONLY };
/// Opening an entry must not follow a link, wait for a pipe's writer or take over a terminal.
const CAREFUL: OFlags =
    OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

/// An open folder. The [module](crate::folder) says what holds for all its methods.
#[derive(Debug)]
pub struct Folder {
    descriptor: OwnedFd,
    path: PathBuf,
}

impl Folder {
    /// Opens the folder that a path leads to. Only this follows links.
    pub fn open(path: &Path) -> io::Result<Self> {
        let flags = LOCATE | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self { descriptor: fs::open(path, flags, Mode::empty())?, path: path.into() })
    }

    /// The path by which the folder was opened, for messages.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Opens a folder in this one. A link to a folder is an error.
    pub fn child(&self, name: impl AsRef<OsStr>) -> io::Result<Self> {
        let descriptor = self.open_entry(name.as_ref(), LOCATE | OFlags::DIRECTORY, 0)?;
        Ok(Self { descriptor, path: self.path.join(name.as_ref()).components().collect() })
    }

    /// The names of the entries, in no order.
    pub fn names(&self) -> io::Result<impl Iterator<Item = io::Result<OsString>> + use<>> {
        let entries = Dir::new(self.open_entry(ITSELF.as_ref(), OFlags::RDONLY, 0)?)?;
        Ok(entries
            .map(|entry| Ok(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned()))
            .filter(|name| !name.as_ref().is_ok_and(|name| name == "." || name == "..")))
    }

    pub fn status(&self, name: impl AsRef<OsStr>) -> io::Result<Status> {
        let stat = self.stat(name.as_ref())?;
        let kind = match FileType::from_raw_mode(stat.st_mode as _) {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Folder,
            FileType::Symlink => Kind::Link,
            _ => Kind::Special,
        };
        // The fields' types differ from one processor to another.
        let (mode, seconds): (u32, i64) = (stat.st_mode as _, stat.st_mtime as _);
        let since = Duration::new(seconds.max(0).unsigned_abs(), stat.st_mtime_nsec as _);
        Ok(Status {
            kind,
            uid: stat.st_uid,
            gid: stat.st_gid,
            mode: mode & 0o7777,
            size: stat.st_size as _,
            modified: SystemTime::UNIX_EPOCH.checked_add(since).unwrap_or(SystemTime::UNIX_EPOCH),
        })
    }

    pub fn read_link(&self, name: impl AsRef<OsStr>) -> io::Result<PathBuf> {
        let target = fs::readlinkat(&self.descriptor, entry_name(name.as_ref())?, Vec::new())?;
        Ok(OsString::from_vec(target.into_bytes()).into())
    }

    /// Opens a regular file for reading.
    pub fn open_file(&self, name: impl AsRef<OsStr>) -> io::Result<File> {
        self.open_regular(name.as_ref(), OFlags::RDONLY)
    }

    /// Empties a regular file and opens it for writing, as one that is a mount point needs.
    pub fn overwrite_file(&self, name: impl AsRef<OsStr>) -> io::Result<File> {
        self.open_regular(name.as_ref(), OFlags::WRONLY | OFlags::TRUNC)
    }

    /// Opens a regular file for reading and writing, and leaves its contents.
    pub fn update_file(&self, name: impl AsRef<OsStr>) -> io::Result<File> {
        self.open_regular(name.as_ref(), OFlags::RDWR)
    }

    pub fn append_to_file(&self, name: impl AsRef<OsStr>) -> io::Result<File> {
        self.open_regular(name.as_ref(), OFlags::WRONLY | OFlags::APPEND)
    }

    /// Makes a new file, open for reading and writing. The umask applies to `mode`.
    pub fn create_file(&self, name: impl AsRef<OsStr>, mode: u32) -> io::Result<File> {
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL;
        Ok(self.open_entry(name.as_ref(), flags, mode)?.into())
    }

    /// The umask applies to `mode`.
    pub fn make_folder(&self, name: impl AsRef<OsStr>, mode: u32) -> io::Result<()> {
        Ok(fs::mkdirat(&self.descriptor, entry_name(name.as_ref())?, permissions(mode))?)
    }

    pub fn make_link(&self, name: impl AsRef<OsStr>, target: &Path) -> io::Result<()> {
        Ok(fs::symlinkat(target, &self.descriptor, entry_name(name.as_ref())?)?)
    }

    /// Makes a pipe or a device that only its owner can use. macOS has no call for that.
    pub fn make_special(&self, name: impl AsRef<OsStr>, special: Special) -> io::Result<()> {
        let (kind, device) = match special {
            Special::Pipe => (FileType::Fifo, 0),
            Special::CharacterDevice(major, minor) => {
                (FileType::CharacterDevice, fs::makedev(major, minor))
            }
            Special::BlockDevice(major, minor) => {
                (FileType::BlockDevice, fs::makedev(major, minor))
            }
        };
        let name = entry_name(name.as_ref())?;
        cfg_select! {
            target_os = "linux" => {
                Ok(fs::mknodat(&self.descriptor, name, kind, permissions(0o600), device)?)
            }
            _ => {
                let _unused = (name, kind, device);
                Err(io::ErrorKind::Unsupported.into())
            }
        }
    }

    /// Sets one extended attribute of a file or folder.
    pub fn set_label(&self, name: impl AsRef<OsStr>, label: &str, value: &[u8]) -> io::Result<()> {
        let entry = self.open_entry(name.as_ref(), OFlags::RDONLY, 0)?;
        Ok(fs::fsetxattr(&entry, label, value, fs::XattrFlags::empty())?)
    }

    /// Gives an entry a second name, which is a hard link.
    pub fn hard_link(
        &self,
        name: impl AsRef<OsStr>,
        to: &Self,
        new_name: impl AsRef<OsStr>,
    ) -> io::Result<()> {
        let (name, new_name) = (entry_name(name.as_ref())?, entry_name(new_name.as_ref())?);
        Ok(fs::linkat(&self.descriptor, name, &to.descriptor, new_name, AtFlags::empty())?)
    }

    /// For a link it is the link's own owner that changes.
    pub fn set_owner(
        &self,
        name: impl AsRef<OsStr>,
        uid: Option<u32>,
        gid: Option<u32>,
    ) -> io::Result<()> {
        // To the kernel the greatest id means "no change", as `None` does here.
        let uid = uid.filter(|id| *id != u32::MAX).map(Uid::from_raw);
        let gid = gid.filter(|id| *id != u32::MAX).map(Gid::from_raw);
        let name = entry_name(name.as_ref())?;
        Ok(fs::chownat(&self.descriptor, name, uid, gid, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// A link has no mode, so for a link this is an error.
    pub fn set_mode(&self, name: impl AsRef<OsStr>, mode: u32) -> io::Result<()> {
        let (name, mode) = (name.as_ref(), permissions(mode));
        // `fchmodat` cannot be told not to follow a link before Linux 6.6, so the entry is opened.
        #[cfg(target_os = "linux")]
        {
            let entry = self.open_entry(name, OFlags::PATH, 0)?;
            match fs::fstat(&entry).map(|stat| FileType::from_raw_mode(stat.st_mode as _)) {
                Ok(FileType::Symlink) => return Err(Errno::LOOP.into()),
                // This way needs no right to read the entry, and does not wake a device.
                Ok(_) => {
                    let number = std::os::fd::AsRawFd::as_raw_fd(&entry);
                    match fs::chmod(format!("/proc/self/fd/{number}"), mode) {
                        Err(Errno::NOENT) => {}
                        changed => return Ok(changed?),
                    }
                }
                // Linux before 3.6 cannot examine such a descriptor.
                Err(_) => {}
            }
        }
        Ok(fs::fchmod(self.open_entry(name, OFlags::RDONLY, 0)?, mode)?)
    }

    /// Sets the times at which the entry was last changed and last read.
    pub fn set_modified(&self, name: impl AsRef<OsStr>, time: SystemTime) -> io::Result<()> {
        let time = timespec(time);
        let times = Timestamps { last_access: time, last_modification: time };
        let name = entry_name(name.as_ref())?;
        Ok(fs::utimensat(&self.descriptor, name, &times, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// Gives a copy the extended attributes of a file or folder, such as its access list and its
    /// security label, as far as both file systems and the agent's rights allow.
    pub fn copy_labels(&self, name: impl AsRef<OsStr>, to: &Self, copy: impl AsRef<OsStr>) {
        /// The kernel's bound on the list of names, and on each value.
        const LONGEST: usize = 64 << 10;
        let Ok(original) = self.open_entry(name.as_ref(), OFlags::RDONLY, 0) else { return };
        if !fs::flistxattr(&original, &mut [0_u8; 0][..]).is_ok_and(|length| length > 0) {
            return;
        }
        let Ok(copy) = to.open_entry(copy.as_ref(), OFlags::RDONLY, 0) else { return };
        let (mut names, mut value) = (vec![0_u8; LONGEST], vec![0_u8; LONGEST]);
        let length = fs::flistxattr(&original, &mut names[..]).unwrap_or(0);
        for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
            if let Ok(length) = fs::fgetxattr(&original, name, &mut value[..]) {
                let _not_supported =
                    fs::fsetxattr(&copy, name, &value[..length], fs::XattrFlags::empty());
            }
        }
    }

    /// Removes anything but a folder.
    pub fn remove_file(&self, name: impl AsRef<OsStr>) -> io::Result<()> {
        Ok(fs::unlinkat(&self.descriptor, entry_name(name.as_ref())?, AtFlags::empty())?)
    }

    /// Removes an empty folder.
    pub fn remove_folder(&self, name: impl AsRef<OsStr>) -> io::Result<()> {
        Ok(fs::unlinkat(&self.descriptor, entry_name(name.as_ref())?, AtFlags::REMOVEDIR)?)
    }

    pub fn rename(
        &self,
        name: impl AsRef<OsStr>,
        to: &Self,
        new_name: impl AsRef<OsStr>,
    ) -> io::Result<()> {
        let (name, new_name) = (entry_name(name.as_ref())?, entry_name(new_name.as_ref())?);
        Ok(fs::renameat(&self.descriptor, name, &to.descriptor, new_name)?)
    }

    /// Makes the folder's list of entries durable. Some file systems cannot.
    pub fn sync(&self) -> io::Result<()> {
        Ok(fs::fsync(self.open_entry(ITSELF.as_ref(), OFlags::RDONLY, 0)?)?)
    }

    fn stat(&self, name: &OsStr) -> io::Result<fs::Stat> {
        Ok(fs::statat(&self.descriptor, entry_name(name)?, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    fn open_entry(&self, name: &OsStr, flags: OFlags, mode: u32) -> io::Result<OwnedFd> {
        Ok(fs::openat(&self.descriptor, entry_name(name)?, flags | CAREFUL, permissions(mode))?)
    }

    fn open_regular(&self, name: &OsStr, flags: OFlags) -> io::Result<File> {
        let file = File::from(self.open_entry(name, flags, 0)?);
        match file.metadata()?.file_type() {
            // Opening it may have taken long enough for the job to be abandoned.
            kind if kind.is_file() => crate::halt::check().map(|()| file),
            kind if kind.is_dir() => Err(Errno::ISDIR.into()),
            _ => Err(io::Error::other("it is not a regular file")),
        }
    }
}

fn permissions(mode: u32) -> Mode {
    Mode::from_raw_mode(mode as _)
}

pub(super) fn timespec(time: SystemTime) -> Timespec {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    Timespec { tv_sec: since.as_secs() as _, tv_nsec: since.subsec_nanos() as _ }
}
