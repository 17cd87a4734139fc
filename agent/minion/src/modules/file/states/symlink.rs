//! `file.symlink`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use skosh_data::value::{Map, Value};
use skosh_os::files as os;

use super::named_path;
use crate::{
    apply::{Done, State, Verdict, Would},
    job::arguments::text,
    system::{
        Result,
        files::{self, At, Attributes, Entry, shown},
    },
};

pub(super) fn symlink(state: &mut State<'_>) -> Verdict {
    let (path, target) = (named_path(state)?, state.required("target")?);
    let old_link = path.symlink_metadata().ok().filter(fs::Metadata::is_symlink);
    let inherited = old_link.filter(|_| state.flag("inherit_user_and_group"));
    let link = Link {
        path: &path,
        target: target.as_ref(),
        owner: link_owner(state, inherited.as_ref().map(os::owner))?.with_mode(state.mode("mode")?),
        makes_folders: state.flag("makedirs"),
        force: state.flag("force"),
        is_atomic: state.flag("atomic"),
        backup: state.text("backupname").map(|name| Backup {
            name: name.into(),
            may_copy: !state.flag("disallow_copy_and_unlink"),
        }),
    };
    link.keep(state.test, &mut state.changes)
}

/// A link always has an owner to be kept: the one that is given, else the inherited one, else the
/// agent. Unlike other states, a dry run too needs the user and the group to exist.
pub(super) fn link_owner(state: &State<'_>, inherited: Option<(u32, u32)>) -> Result<Attributes> {
    let (user, group) = (super::user(state), state.get("group"));
    let is_unknown = |user, group| cfg!(unix) && Attributes::new(user, group, false).is_err();
    let no_user = || format!("User {} does not exist", text(user));
    let no_group = || format!("Group {} does not exist", text(group));
    match (is_unknown(user, &Value::Nil), is_unknown(&Value::Nil, group)) {
        (true, true) => return Err(format!("{}. {}.", no_user(), no_group()).into()),
        (true, false) => return Err(no_user().into()),
        (false, true) => return Err(no_group().into()),
        (false, false) => {}
    }
    let mut owner = Attributes::new(user, group, false)?;
    let (uid, gid) = inherited.unzip();
    (owner.uid, owner.gid) = (owner.uid.or(uid), owner.gid.or(gid));
    Ok(owner.or_agent())
}

/// A symbolic link that should exist.
pub(super) struct Link<'a> {
    pub path: &'a Path,
    pub target: &'a Path,
    /// Its mode is that of the folders which are made for the link.
    pub owner: Attributes,
    pub makes_folders: bool,
    pub force: bool,
    pub is_atomic: bool,
    pub backup: Option<Backup>,
}

/// Where what is in the link's way goes.
pub(super) struct Backup {
    name: PathBuf,
    may_copy: bool,
}

impl Link<'_> {
    pub(super) fn keep(&self, is_dry_run: bool, changes: &mut Map) -> Verdict {
        let old_target = fs::read_link(self.path).ok();
        if old_target.as_deref().map(files::normalised) == Some(files::normalised(self.target)) {
            return self.keep_owner(is_dry_run, changes);
        }
        let is_in_the_way = old_target.is_none() && files::is_taken(self.path);
        let (name, target) = (shown(self.path), self.target.display());
        if !is_dry_run {
            self.create(is_in_the_way)?;
            changes.insert("new", name.as_str());
            Ok(Done(format!("Created new symlink {name} -> {target}")))
        } else if is_in_the_way && self.may_replace() {
            Ok(Would(format!(
                "The file or directory {name} is set for removal to make way for a new symlink \
                 targeting {target}"
            )))
        } else if is_in_the_way {
            Err(format!(
                "File or directory exists where the symlink {name} should be. Did you mean to use \
                 force?"
            )
            .into())
        } else if old_target.is_some() {
            changes.insert("change", name.as_str());
            Ok(Would(format!("Link {name} target is set to be changed to {target}")))
        } else {
            changes.insert("new", name.as_str());
            let more = match files::parent(self.path) {
                folder if folder.is_dir() => String::new(),
                folder if self.makes_folders => format!("\n{} will be created", folder.display()),
                _ => format!("\n{}", self.no_folder()),
            };
            Ok(Would(format!("Symlink {name} to {target} is set for creation{more}")))
        }
    }

    fn keep_owner(&self, is_dry_run: bool, changes: &mut Map) -> Verdict {
        let (name, owner) = (self.path.display(), &self.owner);
        let (uid, gid) = os::owner(&self.path.symlink_metadata().at(self.path)?);
        let holder = |uid, gid| format!("{}:{}", os::user_name(uid), os::group_name(gid));
        let old = holder(uid, gid);
        let new = holder(owner.uid.unwrap_or(uid), owner.gid.unwrap_or(gid));
        Ok(match (old == new, is_dry_run) {
            (true, true) => Done(format!("The symlink {name} is present")),
            (true, false) => Done(format!("Symlink {name} is present and owned by {old}")),
            (false, true) => {
                changes.insert("ownership", old.as_str());
                Would(format!(
                    "The symlink {name} is present, but the ownership of the symlink would be \
                     changed from {old} to {new}"
                ))
            }
            (false, false) => {
                owner.apply(self.path)?;
                changes.insert("ownership", new.as_str());
                Done(format!("Set ownership of symlink {name} to {new}"))
            }
        })
    }

    fn may_replace(&self) -> bool {
        self.force || self.backup.is_some() || self.is_atomic && !self.path.is_dir()
    }

    fn no_folder(&self) -> String {
        format!("Directory {} for symlink is not present", files::parent(self.path).display())
    }

    fn create(&self, is_in_the_way: bool) -> Result<()> {
        let folder = files::parent(self.path);
        if !folder.is_dir() && !self.makes_folders {
            return Err(self.no_folder().into());
        } else if is_in_the_way && !self.may_replace() {
            let kind = match self.path {
                path if path.is_file() => "File",
                path if path.is_dir() => "Directory",
                _ => "File system entry",
            };
            let name = self.path.display();
            return Err(format!("{kind} exists where the symlink {name} should be").into());
        }
        files::make_folders(folder, &self.owner)?;
        if let Some(backup) = self.backup.as_ref().filter(|_| is_in_the_way) {
            self.back_up(backup)?;
        }
        let (folder, name) = files::locate(self.path)?;
        files::link_over(Entry::new(&folder, name), self.target, &self.owner)
    }

    fn back_up(&self, Backup { name: given, may_copy }: &Backup) -> Result<()> {
        let (name, target) = (self.path.display(), self.target.display());
        if !given.has_root() && given.file_name() != Some(given.as_os_str()) {
            let given = given.display();
            return Err(
                format!("Backupname must be an absolute path or a file name: {given}").into()
            );
        }
        let backup = files::parent(self.path).join(given);
        if files::is_taken(&backup) && !self.force {
            return Err(format!(
                "Symlink & backup dest exists and Force not set. {name} -> {target} - backup: {}",
                backup.display()
            )
            .into());
        }
        super::check_apart(self.path, &backup)?;
        let moved = match may_copy {
            true => files::move_over(self.path, &backup),
            false => files::rename_over(self.path, &backup),
        };
        moved.map_err(|error| {
            format!("Unable to rename {name} to backup {} -> : {error}", backup.display()).into()
        })
    }
}
