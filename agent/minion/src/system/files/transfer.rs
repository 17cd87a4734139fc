//! Copying and moving files, links and whole folders. No link is followed on either side.

use std::{
    ffi::OsStr,
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
};

use skosh_os::folder::{Folder, ITSELF, Kind, Status};

use super::{At, Attributes, Scratch, Walk, locate};
use crate::system::Result;

/// How much of a file is copied between two checks that the job still runs.
const COPY_STEP: u64 = 8 << 20;
/// The names of what waits in a scratch folder beside the destination.
const NEW: &str = "new";
const OLD: &str = "old";

/// A name in an open folder.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub folder: &'a Folder,
    pub name: &'a OsStr,
}

impl<'a> Entry<'a> {
    pub(crate) fn new(folder: &'a Folder, name: &'a (impl AsRef<OsStr> + ?Sized)) -> Self {
        Self { folder, name: name.as_ref() }
    }

    /// Its path, for messages.
    pub(crate) fn path(self) -> PathBuf {
        self.folder.path().join(self.name).components().collect()
    }

    /// What it is, or `None` if there is nothing of that name.
    pub(crate) fn find(self) -> Result<Option<Status>> {
        self.folder.find(self.name).at(&self.path())
    }

    pub(crate) fn status(self) -> Result<Status> {
        self.folder.status(self.name).at(&self.path())
    }

    /// Opens it as a folder, which a link is not.
    pub(crate) fn enter(self) -> Result<Folder> {
        self.folder.child(self.name).at(&self.path())
    }

    /// Removes it with all that it holds. False if there was nothing.
    pub(crate) fn remove(self) -> Result<bool> {
        self.folder.remove_tree(self.name).at(&self.path())
    }

    fn rename(self, to: Entry<'_>) -> io::Result<()> {
        self.folder.rename(self.name, to.folder, to.name)
    }
}

/// How a copy is made. Links are copied as links.
pub(crate) struct Copier<'a> {
    /// The owner of every entry of the copy, and the mode of its top. With `None`, each entry keeps
    /// its own, as far as the agent's rights and the file system allow.
    pub owner: Option<&'a Attributes>,
    /// Whether the times and the extended attributes are copied too.
    pub keeps_times: bool,
    /// Ends the copy by failing, as when the job is killed.
    pub check: &'a dyn Fn() -> Result<()>,
}

impl Copier<'_> {
    const EXACT: Copier<'static> = Copier { owner: None, keeps_times: true, check: &|| Ok(()) };

    /// Puts a copy in the place of whatever is at `to`, once the copy is whole.
    pub(crate) fn copy_over(&self, from: Entry<'_>, to: Entry<'_>) -> Result<()> {
        let (_scratch, staging) = scratch_beside(to)?;
        let copy = Entry::new(&staging, NEW);
        self.copy(from, copy, &mut Walk::new(&from.path()), 0)?;
        replace(copy, to)
    }

    fn copy(&self, from: Entry<'_>, to: Entry<'_>, walk: &mut Walk, depth: usize) -> Result<()> {
        (self.check)()?;
        let (status, path) = (from.status()?, from.path());
        match status.kind {
            Kind::File => {
                let mut copy = to.folder.create_file(to.name, 0o600).at(&path)?;
                self.copy_contents(from, &mut copy)?;
            }
            Kind::Link => {
                let target = from.folder.read_link(from.name).at(&path)?;
                to.folder.make_link(to.name, &target).at(&path)?;
            }
            Kind::Folder => {
                to.folder.make_folder(to.name, 0o700).at(&path)?;
                self.copy_entries(&from.enter()?, &to.enter()?, walk, depth)?;
            }
            Kind::Special => {
                let path = path.display();
                return Err(format!("{path} is a special file, which cannot be copied").into());
            }
        }
        // A folder gets its attributes last, since its mode may forbid writing in it.
        self.copy_attributes(from, &status, to, depth == 0)
    }

    fn copy_entries(
        &self,
        from: &Folder,
        to: &Folder,
        walk: &mut Walk,
        depth: usize,
    ) -> Result<()> {
        for (name, _) in walk.list(from, depth)? {
            self.copy(Entry::new(from, &name), Entry::new(to, &name), walk, depth + 1)?;
        }
        Ok(())
    }

    fn copy_attributes(
        &self,
        from: Entry<'_>,
        status: &Status,
        to: Entry<'_>,
        is_top: bool,
    ) -> Result<()> {
        let copy_labels = || {
            if self.keeps_times && status.kind != Kind::Link {
                from.folder.copy_labels(from.name, to.folder, to.name);
            }
        };
        if self.keeps_times {
            // Some file systems keep no times, and the copy is good without them.
            drop(to.folder.set_modified(to.name, status.modified));
        }
        // A program that changes hands loses its set-id bits, and the kernel takes its capabilities.
        let plain_mode = Some(without_set_id(status));
        if let Some(owner) = self.owner {
            copy_labels();
            return owner.with_mode(owner.mode.filter(|_| is_top).or(plain_mode)).apply_to(to);
        }
        let kept = Attributes::like(status).apply_to(to);
        kept.or_else(|_| Attributes::default().with_mode(plain_mode).apply_to(to))?;
        copy_labels();
        Ok(())
    }

    fn copy_contents(&self, from: Entry<'_>, copy: &mut std::fs::File) -> Result<()> {
        let path = from.path();
        let original = from.folder.open_file(from.name).at(&path)?;
        while io::copy(&mut (&original).take(COPY_STEP), copy).at(&path)? == COPY_STEP {
            (self.check)()?;
        }
        copy.sync_all().at(&path)
    }
}

/// The mode that a change of owner leaves.
fn without_set_id(&Status { kind, mode, .. }: &Status) -> u32 {
    match kind {
        Kind::File if mode & 0o010 != 0 => mode & !0o6000,
        Kind::File => mode & !0o4000,
        _ => mode,
    }
}

/// Makes a link in the place of whatever is at `to`. A file or link there is replaced in one step.
pub(crate) fn link_over(to: Entry<'_>, target: &Path, owner: &Attributes) -> Result<()> {
    // On Windows a link's kind depends on what its target is, as seen from its place.
    if cfg!(windows) || to.find()?.is_none() {
        to.remove()?;
        to.folder.make_link(to.name, target).at(&to.path())?;
        return owner.apply_to(to);
    }
    let (_scratch, staging) = scratch_beside(to)?;
    let link = Entry::new(&staging, NEW);
    staging.make_link(NEW, target).at(&to.path())?;
    owner.apply_to(link)?;
    replace(link, to)
}

/// Does as [`move_over`], but fails where that would copy.
pub(crate) fn rename_over(from: &Path, to: &Path) -> Result<()> {
    let ((from_folder, from_name), (to_folder, to_name)) = (locate(from)?, locate(to)?);
    try_rename(Entry::new(&from_folder, from_name), Entry::new(&to_folder, to_name))?.at(to)
}

/// Does as [`move_entry`], for two paths. Links are followed only to the folders that hold them.
pub(crate) fn move_over(from: &Path, to: &Path) -> Result<()> {
    let ((from_folder, from_name), (to_folder, to_name)) = (locate(from)?, locate(to)?);
    move_entry(Entry::new(&from_folder, from_name), Entry::new(&to_folder, to_name))
}

/// Moves a file, link or folder to the place of whatever is at `to`.
///
/// Where a rename cannot work it is copied, with its owners, modes, times and links, and removed
/// only once the copy is in place. That is so between file systems, for a folder in an overlay's
/// lower layer, and for a mount point on either side.
pub(crate) fn move_entry(from: Entry<'_>, to: Entry<'_>) -> Result<()> {
    match try_rename(from, to)? {
        Err(error) if cannot_rename(&error) => {
            Copier::EXACT.copy_over(from, to)?;
            from.remove().map(drop)
        }
        renamed => renamed.at(&to.path()),
    }
}

/// Puts `new`, which is on the same file system as `to`'s folder, in the place of `to`.
fn replace(new: Entry<'_>, to: Entry<'_>) -> Result<()> {
    match try_rename(new, to)? {
        Err(error) if error.kind() == ErrorKind::ResourceBusy => fill_mount_point(new, to),
        // A folder in an overlay's lower layer cannot be set aside, but it can be removed.
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            to.remove()?;
            new.rename(to).at(&to.path())
        }
        renamed => renamed.at(&to.path()),
    }
}

/// Renames `from` to `to`, in place of whatever is there. If a rename fails, all is as it was, and
/// that error is the inner one.
fn try_rename(from: Entry<'_>, to: Entry<'_>) -> Result<io::Result<()>> {
    let new = from.status()?;
    // One rename is enough unless a side is a folder, or both may be hard links to one file.
    let is_in_the_way = |old: Status| {
        old.kind == Kind::Folder || new.kind == Kind::Folder || cfg!(unix) && old == new
    };
    if !to.find()?.is_some_and(is_in_the_way) {
        return Ok(from.rename(to));
    }
    let (_scratch, staging) = scratch_beside(to)?;
    let old = Entry::new(&staging, OLD);
    let put_back = || skosh_os::halt::tidy_up(&mut || drop(old.rename(to)));
    let renamed = to.rename(old).and_then(|()| from.rename(to).inspect_err(|_| put_back()));
    if renamed.is_ok() {
        old.remove()?;
    }
    Ok(renamed)
}

/// Gives a mount point, which cannot be replaced, the contents and attributes of `new`.
fn fill_mount_point(new: Entry<'_>, to: Entry<'_>) -> Result<()> {
    let status = new.status()?;
    match (status.kind, to.status()?.kind) {
        (Kind::File, Kind::File) => {
            let mut file = to.folder.overwrite_file(to.name).at(&to.path())?;
            Copier::EXACT.copy_contents(new, &mut file)?;
            Attributes::like(&status).apply_to(to)
        }
        (Kind::Folder, Kind::Folder) => {
            let (contents, mounted) = (new.enter()?, to.enter()?);
            mounted.clear().at(mounted.path())?;
            Copier::EXACT.copy_entries(&contents, &mounted, &mut Walk::new(mounted.path()), 0)?;
            Attributes::like(&status).apply_to(Entry::new(&mounted, ITSELF))
        }
        _ => Err(io::Error::from(ErrorKind::ResourceBusy)).at(&to.path()),
    }
}

fn cannot_rename(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::CrossesDevices | ErrorKind::ResourceBusy)
}

/// A private folder on the file system of `entry`'s folder, and the handle to it.
fn scratch_beside(entry: Entry<'_>) -> Result<(Scratch, Folder)> {
    let scratch = Scratch::new(Some(entry.folder.path()))?;
    let name = scratch.path().file_name().unwrap_or_default();
    let folder = Entry::new(entry.folder, name).enter()?;
    Ok((scratch, folder))
}
