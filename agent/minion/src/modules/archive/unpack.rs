//! Writes an archive's entries into the destination.
//!
//! A file is written under a temporary name and then renamed, so none is ever there in part, and a
//! link in its place is replaced and not written through.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, ErrorKind, Read, Seek},
    path::{Path, PathBuf},
};

use skosh_os::folder::{self, Status};

use super::{
    attributes::{Restored, Restorer},
    contents::Output,
    destination::Destination,
    entry::{Entry, Kind, Layout},
    error::Result,
    name,
    options::{Format, OldFiles, Options, Placement, Tool},
    read,
};
use crate::{
    job::JobContext,
    system::{
        self, files,
        files::{At, Place},
    },
};

/// The most paths that a result lists.
const MAX_LISTED: usize = 1000;
/// The name is fixed, so that the next extraction replaces what a crash left.
const DRAFT: &str = ".skosh-entry.part";

#[derive(Default)]
pub(super) struct Report {
    /// The first names, in the archive's order.
    pub names: Vec<String>,
    /// How many entries there were in all.
    pub count: usize,
    /// What makes the state fail although all else was unpacked, as it does tar and unzip.
    pub complaints: Vec<String>,
    /// The first attribute that could not be set, where Salt passes over that.
    pub unrestored: Option<system::Error>,
}

pub(super) struct Unpacker<'a> {
    job: &'a JobContext,
    options: &'a Options,
    destination: &'a Destination,
    restorer: Restorer<'a>,
    /// Folders get their attributes last: a mode may forbid writing, and writing changes the time.
    folders: BTreeMap<PathBuf, Restored>,
    /// For each member that the options name, whether the archive has it.
    found: Vec<bool>,
    report: Report,
}

impl<'a> Unpacker<'a> {
    pub(super) fn new(job: &'a JobContext, options: &'a Options, to: &'a Destination) -> Self {
        Self {
            job,
            options,
            destination: to,
            restorer: Restorer::new(options),
            folders: BTreeMap::new(),
            found: vec![false; options.filter.members.len()],
            report: Report::default(),
        }
    }

    pub(super) fn unpack(&mut self, archive: &File) -> Result<()> {
        read::each_entry(self.job, archive, self.options, &mut |entry, data| {
            let name = self.options.name_to_match(&entry);
            for (found, member) in self.found.iter_mut().zip(&self.options.filter.members) {
                *found = *found || member.matches(&name);
            }
            let Some(placement) = self.options.place(&entry)? else { return Ok(()) };
            self.list(&entry);
            self.write(&entry, placement, data)
        })
    }

    /// Sets the folders' attributes, from the deepest up.
    pub(super) fn finish(mut self) -> Result<Report> {
        for (path, restored) in std::mem::take(&mut self.folders).into_iter().rev() {
            let place = self.destination.find(&path)?;
            let status = place.entry().status()?;
            // A later entry may have taken the folder's place.
            if status.kind == folder::Kind::Folder {
                self.restore(&restored, place.entry(), &place.path)?;
            }
        }
        for (member, found) in self.options.filter.members.iter().zip(self.found.clone()) {
            if !found {
                self.complain(format!("{}: Not found in archive", member.text));
            }
        }
        Ok(self.report)
    }

    fn list(&mut self, entry: &Entry) {
        self.report.count += 1;
        if self.report.names.len() < MAX_LISTED {
            // Only Python's reader of tar files drops the slash after a folder's name.
            self.report.names.push(name::shown(match (self.options.format, self.options.tool) {
                (Format::Tar, Tool::Library) => name::trimmed(&entry.name),
                _ => &entry.name,
            }));
        }
    }

    fn complain(&mut self, complaint: String) {
        if self.report.complaints.len() < MAX_LISTED {
            self.report.complaints.push(complaint);
        }
    }

    fn write(&mut self, entry: &Entry, placement: Placement, data: &mut dyn Read) -> Result<()> {
        let Placement { path, target } = placement;
        let is_there = |place: Place| place.entry().status().is_ok();
        if self.options.only_refreshes && !self.destination.find(&path).is_ok_and(is_there) {
            return Ok(());
        }
        let place = self.destination.prepare(&path)?;
        let (old, shown) = (place.entry().find()?, &place.path);
        if let Some(old) = &old
            && !self.replaces(old, entry, &path)
        {
            return Ok(());
        }
        let restored = self.restorer.of(entry);
        let Place { folder, name, .. } = &place;
        match &entry.kind {
            Kind::Folder => return self.write_folder(&place, old, path, restored),
            Kind::File(layout) => return self.write_file(&place, old, restored, data, layout),
            Kind::HardLink(_) if target == path => return Ok(()),
            Kind::HardLink(_) => {
                let other = self.destination.find(&target)?;
                other.entry().status()?;
                vacate(&place, old)?;
                return Ok(other.folder.hard_link(&other.name, folder, name).at(shown)?);
            }
            Kind::Link(_) => {
                vacate(&place, old)?;
                folder.make_link(name, &target).at(shown)?;
            }
            Kind::Special(special) => {
                vacate(&place, old)?;
                folder.make_special(name, *special).at(shown)?;
            }
        }
        self.restore(&restored, place.entry(), shown)
    }

    /// Whether an entry takes the place of what is there. For two folders it means the attributes.
    fn replaces(&mut self, old: &Status, entry: &Entry, path: &Path) -> bool {
        match (old.kind, self.options.old_files) {
            (folder::Kind::Folder, _) if entry.is_folder() => !self.options.keeps_old_folders,
            (folder::Kind::Link, _) if entry.is_folder() && self.options.keeps_links_to_folders => {
                false
            }
            (_, OldFiles::Replace) => true,
            (_, OldFiles::ReplaceIfOlder) => entry.modified.is_some_and(|new| old.modified < new),
            (_, OldFiles::Keep) => false,
            (_, OldFiles::KeepAndFail) => {
                self.complain(format!("{}: File exists", path.display()));
                false
            }
        }
    }

    fn write_folder(
        &mut self,
        place: &Place,
        old: Option<Status>,
        path: PathBuf,
        mut restored: Restored,
    ) -> Result<()> {
        if old.is_none_or(|old| old.kind != folder::Kind::Folder) {
            vacate(place, old)?;
            // The folder is no more open than it will be, and the agent can fill it.
            let mode = restored.mode.map_or(0o777, |mode| mode & 0o755 | 0o700);
            place.folder.make_folder(&place.name, mode).at(&place.path)?;
        }
        if self.options.inherits_group_bit() {
            restored.keep_group_bit(&place.entry().status()?);
        }
        // The readers of zip files set the mode at once, so its set-group-id bit decides the group
        // of what follows. A failure shows when the mode is set for good.
        if let (Format::Zip, Some(mode)) = (self.options.format, restored.mode) {
            drop(place.folder.set_mode(&place.name, mode | 0o700));
        }
        self.folders.insert(path, restored);
        Ok(())
    }

    fn write_file(
        &mut self,
        place: &Place,
        old: Option<Status>,
        mut restored: Restored,
        data: &mut dyn Read,
        layout: &Layout,
    ) -> Result<()> {
        let (folder, path) = (&place.folder, &place.path);
        let old_file = old.filter(|old| old.kind == folder::Kind::File);
        let inherited = old_file.filter(|_| self.options.tool == Tool::Library);
        inherited.iter().for_each(|old| restored.inherit(old));

        let mode = if restored.mode.is_some() { 0o600 } else { 0o666 };
        let (_draft, file) = Draft::create(folder, mode).at(path)?;
        Output { job: self.job, file: &file, path }.write(data, layout)?;
        // Windows may set the time of a file again when it is closed, so there it is closed first.
        let file = cfg!(unix).then_some(file);
        if inherited.is_some() {
            folder.copy_labels(&place.name, folder, DRAFT);
        }
        self.restore(&restored, files::Entry::new(folder, DRAFT), path)?;
        // Windows renames over no read-only file, and no system renames a file over a folder.
        if cfg!(windows) || old.is_some_and(|old| old.kind == folder::Kind::Folder) {
            vacate(place, old)?;
        }
        match (folder.rename(DRAFT, folder, &place.name), file) {
            // A file that is a mount point can only be written in place.
            (Err(error), Some(mut file)) if error.kind() == ErrorKind::ResourceBusy => {
                let mut mounted = folder.overwrite_file(&place.name).at(path)?;
                file.rewind().and_then(|()| io::copy(&mut file, &mut mounted)).at(path)?;
                self.restore(&restored, place.entry(), path)
            }
            (renamed, _) => Ok(renamed.at(path)?),
        }
    }

    fn restore(&mut self, restored: &Restored, entry: files::Entry<'_>, path: &Path) -> Result<()> {
        match restored.apply(entry).at(path) {
            Err(error) if self.options.tool == Tool::Library => {
                self.report.unrestored.get_or_insert(error);
                Ok(())
            }
            applied => Ok(applied?),
        }
    }
}

/// Removes what is in an entry's place. A folder with anything in it is an error.
fn vacate(place: &Place, old: Option<Status>) -> Result<()> {
    let removed = match old.map(|old| old.kind) {
        None => return Ok(()),
        Some(folder::Kind::Folder) => place.folder.remove_folder(&place.name),
        Some(_) => place.folder.remove_file(&place.name),
    };
    Ok(removed.at(&place.path)?)
}

/// The file named [`DRAFT`] in a folder. It is removed on drop, unless it has been renamed.
struct Draft<'a>(&'a folder::Folder);

impl<'a> Draft<'a> {
    fn create(folder: &'a folder::Folder, mode: u32) -> io::Result<(Self, File)> {
        folder.remove_tree(DRAFT)?;
        Ok((Self(folder), folder.create_file(DRAFT, mode)?))
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        drop(self.0.remove_file(DRAFT));
    }
}
