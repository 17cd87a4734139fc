//! The owner and mode that a file should have.

use std::{fs::Metadata, path::Path};

use skosh_data::value::{Map, Value};
use skosh_os::{
    files as os,
    folder::{Kind, Status},
};

use super::{At, Entry, locate};
use crate::{
    job::arguments::{integer, text},
    system::{Error, Result},
};

/// In a dry run, this id stands for a user or group that an earlier state may be about to add.
const NOT_YET: u32 = u32::MAX;

/// An attribute that is `None` is left as it is.
#[derive(Clone, Default)]
pub(crate) struct Attributes {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<u32>,
    /// The user and group as they were written, which is how a change is reported.
    names: [Value; 2],
}

pub(crate) fn mode_text(mode: u32) -> String {
    format!("{mode:04o}")
}

impl Attributes {
    pub(crate) fn new(user: &Value, group: &Value, dry_run: bool) -> Result<Self> {
        if cfg!(windows) {
            // Salt ignores `group` on Windows too.
            return match user {
                Value::Nil => Ok(Self::default()),
                _ => Err(Error::unsupported(
                    "The argument 'user' is not supported by Skosh on Windows".into(),
                )),
            };
        }
        let id = |name: &Value, look_up: fn(&str) -> Option<u32>| {
            let number = || integer(name).and_then(|id| id.try_into().ok());
            name.as_str().and_then(look_up).or_else(number).or(dry_run.then_some(NOT_YET))
        };
        let is_given = |name: &Value| *name != Value::Nil && name.as_str() != Some("");
        let uid = is_given(user).then(|| id(user, os::user_id));
        let gid = is_given(group).then(|| id(group, os::group_id));
        let mut faults = String::new();
        if uid == Some(None) {
            faults += &format!("User {} is not available ", text(user));
        }
        if gid == Some(None) {
            faults += &format!("Group {} is not available", text(group));
        }
        if !faults.is_empty() {
            return Err(faults.into());
        }
        let names = [user.clone(), group.clone()];
        Ok(Self { uid: uid.flatten(), gid: gid.flatten(), mode: None, names })
    }

    /// The attributes that an entry has.
    pub(crate) fn like(&Status { uid, gid, mode, .. }: &Status) -> Self {
        Self { uid: Some(uid), gid: Some(gid), mode: Some(mode), ..Self::default() }
    }

    /// Fills in the agent for a missing user, and that user's own group for a missing group.
    pub(crate) fn or_agent(mut self) -> Self {
        let uid = *self.uid.get_or_insert_with(os::own_user_id);
        if self.gid.is_none() {
            // Root's group is Salt's choice for a user who has no account. Only root may give it.
            let is_root = os::own_user_id() == 0;
            self.gid = os::primary_group(uid).or(is_root.then_some(0));
            self.names[1] = self.gid.map(os::group_name).into();
        }
        self
    }

    /// The digits are octal even when they came as a number.
    pub(crate) fn parse_mode(mode: &Value) -> Result<Option<u32>> {
        if *mode == Value::Nil {
            return Ok(None);
        } else if cfg!(windows) {
            return Err("The 'mode' option is not supported on Windows".into());
        }
        let digits = text(mode);
        match u32::from_str_radix(digits.trim_matches(['"', '\'']).trim_start_matches("0o"), 8) {
            Ok(mode @ ..=0o7777) => Ok(Some(mode)),
            _ => Err(format!("Invalid mode '{digits}': write it in octal, such as 644").into()),
        }
    }

    pub(crate) fn with_mode(&self, mode: Option<u32>) -> Self {
        Self { mode, ..self.clone() }
    }

    /// The attributes for the folders above a file. Whoever may use the file may enter them.
    pub(crate) fn for_parents(&self, dir_mode: Option<u32>) -> Self {
        let entry = |mode: u32| (mode | mode >> 1 | mode >> 2) & 0o111;
        self.with_mode(dir_mode.or(self.mode.map(|mode| mode & 0o777 | entry(mode))))
    }

    /// What [`Self::apply`] would change, in Salt's words.
    pub(crate) fn differences(&self, about: &Metadata, changes: &mut Map) {
        self.differences_from(&Status::of(about), changes);
    }

    pub(crate) fn differences_from(&self, status: &Status, changes: &mut Map) {
        let [user, group] = &self.names;
        if self.uid.is_some_and(|wanted| wanted != status.uid) {
            changes.insert("user", user.clone());
        }
        if self.gid.is_some_and(|wanted| wanted != status.gid) {
            changes.insert("group", group.clone());
        }
        let mode = self.mode.filter(|mode| *mode != status.mode && status.kind != Kind::Link);
        if let Some(mode) = mode {
            changes.insert("mode", mode_text(mode));
        }
    }

    /// Sets the owner and mode. A link is not followed.
    pub(crate) fn apply(&self, path: &Path) -> Result<()> {
        let (folder, name) = locate(path)?;
        self.apply_to(Entry::new(&folder, name))
    }

    /// Does as [`Self::apply`], for an entry of an open folder.
    pub(crate) fn apply_to(&self, entry: Entry<'_>) -> Result<()> {
        let Status { kind, uid, gid, mode, .. } = entry.status()?;
        let changes_hands = (self.uid.unwrap_or(uid), self.gid.unwrap_or(gid)) != (uid, gid);
        if changes_hands {
            entry.folder.set_owner(entry.name, self.uid, self.gid).at(&entry.path())?;
        }
        // A change of owner clears the set-id bits.
        let wanted = self.mode.unwrap_or(mode);
        if kind != Kind::Link && (changes_hands || wanted != mode) {
            entry.folder.set_mode(entry.name, wanted).at(&entry.path())?;
        }
        Ok(())
    }
}
