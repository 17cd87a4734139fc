//! The owner, mode, time and extended attributes that an entry is given.

use std::{io, time::SystemTime};

use skosh_os::{files as os, folder::Status};

use super::{
    entry::{Account, Entry, Kind},
    options::{Modes, Options, Owners, Times, Tool},
};
use crate::system::files;

const SET_GROUP_ID: u32 = 0o2000;

/// What is `None` is left as the system made it.
pub(super) struct Restored {
    uid: Option<u32>,
    gid: Option<u32>,
    pub mode: Option<u32>,
    modified: Option<SystemTime>,
    labels: Vec<(String, Vec<u8>)>,
}

/// Works out each entry's attributes from the options.
pub(super) struct Restorer<'a> {
    options: &'a Options,
    umask: u32,
    users: Lookup,
    groups: Lookup,
}

/// Finds ids by name. It keeps the last answer, since most entries have the same owner.
struct Lookup {
    find: fn(&str) -> Option<u32>,
    last: (String, Option<u32>),
}

impl Lookup {
    fn id(&mut self, account: &Account, owners: Owners) -> Option<u32> {
        match owners {
            Owners::Ignored => None,
            Owners::ByNumber => account.id,
            Owners::ByName => {
                if self.last.0 != account.name {
                    self.last = (account.name.clone(), (self.find)(&account.name));
                }
                self.last.1.or(account.id)
            }
        }
    }
}

impl<'a> Restorer<'a> {
    pub(super) fn new(options: &'a Options) -> Self {
        let lookup = |find| Lookup { find, last: Default::default() };
        Self {
            options,
            umask: os::umask(),
            users: lookup(os::user_id),
            groups: lookup(os::group_id),
        }
    }

    pub(super) fn of(&mut self, entry: &Entry) -> Restored {
        let Options { owners, times, labels, .. } = self.options;
        let (needed_times, takes_labels) = match entry.kind {
            Kind::Folder => (Times::Folders, true),
            Kind::Link(_) => (Times::Links, false),
            Kind::File(_) => (Times::Files, true),
            Kind::HardLink(_) | Kind::Special(_) => (Times::Files, false),
        };
        let is_wanted = |(label, _): &&(String, _)| {
            takes_labels && labels.as_ref().is_some_and(|filter| filter.admits(label))
        };
        Restored {
            uid: self.users.id(&entry.user, *owners),
            gid: self.groups.id(&entry.group, *owners),
            mode: self.mode(entry),
            modified: entry.modified.filter(|_| *times >= needed_times),
            labels: entry.labels.iter().filter(is_wanted).cloned().collect(),
        }
    }

    fn mode(&self, entry: &Entry) -> Option<u32> {
        let usual = match entry.kind {
            Kind::Link(_) => return None,
            Kind::Folder => 0o777,
            _ => 0o666,
        };
        let is_read_only = entry.is_read_only && self.options.tool == Tool::Command;
        let usual = if is_read_only { usual & 0o555 } else { usual };
        match (self.options.modes, entry.mode) {
            (Modes::Ignored, _) => None,
            (_, None) => Some(usual & !self.umask),
            (Modes::Exact, mode) => mode,
            (Modes::Plain, Some(mode)) => Some(mode & 0o777),
            (Modes::Masked, Some(mode)) => Some(mode & 0o777 & !self.umask),
        }
    }
}

impl Restored {
    /// Takes what the archive does not give from the file that is being replaced.
    pub(super) fn inherit(&mut self, old: &Status) {
        let kept = files::Attributes::like(old);
        self.uid = self.uid.or(kept.uid);
        self.gid = self.gid.or(kept.gid);
        self.mode = self.mode.or(kept.mode.map(|mode| mode & 0o777));
    }

    pub(super) fn keep_group_bit(&mut self, folder: &Status) {
        self.mode = self.mode.map(|mode| mode | folder.mode & SET_GROUP_ID);
    }

    /// The owner comes first, since a change of owner clears set-id bits and capabilities. If that
    /// fails, the file gets its mode without those bits.
    pub(super) fn apply(&self, files::Entry { folder, name }: files::Entry<'_>) -> io::Result<()> {
        let owned = match self.uid.or(self.gid) {
            Some(_) => folder.set_owner(name, self.uid, self.gid),
            None => Ok(()),
        };
        for (label, value) in &self.labels {
            folder.set_label(name, label, value)?;
        }
        let dated = self.modified.map_or(Ok(()), |time| folder.set_modified(name, time));
        if let Some(mode) = self.mode {
            folder.set_mode(name, if owned.is_ok() { mode } else { mode & 0o777 })?;
        }
        owned.and(dated)
    }
}
