//! Changes accounts in the files themselves, with the results that shadow-utils would give.
//!
//! BusyBox cannot change a user, and most builds of it cannot add one either. A change is worked
//! out in memory first, so one that is refused leaves every file as it was.

mod defaults;
mod home;
mod users;

pub(super) use self::{defaults::Defaults, users::change_user};
use super::{
    GroupChange,
    table::{GID, ID, MEMBERS, Table},
};
use crate::{
    job::stuck::{JobGuard, JobLock},
    system::{Result, files},
};

/// Held from reading the files until they are written, so that two jobs cannot undo each other.
static EDITING: JobLock = JobLock::new();

struct Tables {
    passwd: Table,
    shadow: Table,
    group: Table,
    gshadow: Table,
    _lock: JobGuard,
}

/// Refuses a name that is taken, or that programs would read as a number, a path or a line of NIS.
fn check_new_name(table: &Table, name: &str) -> Result<()> {
    let is_odd = |letter: char| letter.is_whitespace() || letter == '/';
    if name.contains(is_odd)
        || name.starts_with(['+', '~', '#', '.'])
        || name.parse::<u32>().is_ok()
    {
        return Err(format!("'{name}' is not a valid name for an account").into());
    } else if table.find(name).is_some() {
        return Err(format!("'{name}' already exists").into());
    }
    Ok(())
}

fn check_free(table: &Table, id: u32, may_share: bool) -> Result<u32> {
    match table.with_number(ID, id).filter(|_| !may_share) {
        Some(owner) => Err(format!("The id {id} is already taken by {}", owner.name()).into()),
        None if id == u32::MAX => Err(format!("{id} is not a valid id").into()),
        None => Ok(id),
    }
}

impl Tables {
    fn read() -> Result<Self> {
        let _lock = EDITING.take();
        let read = |name| Table::read("/".as_ref(), name);
        let (passwd, group) = (read("passwd")?, read("group")?);
        if !passwd.exists() || !group.exists() {
            return Err("This system has no /etc/passwd or no /etc/group".into());
        } else if cfg!(target_os = "macos") {
            let refusal = "Changing accounts is not supported by Skosh on macOS";
            return Err(crate::system::Error::unsupported(refusal.into()));
        }
        Ok(Self { passwd, shadow: read("shadow")?, group, gshadow: read("gshadow")?, _lock })
    }

    /// `passwd` comes last, so a new user appears only once all else is there.
    fn save(self) -> Result<()> {
        let changed = [
            self.gshadow.changed()?,
            self.group.changed()?,
            self.shadow.changed()?,
            self.passwd.changed()?,
        ];
        changed.iter().flatten().try_for_each(|(path, bytes)| files::write(path, bytes))
    }

    /// The number of a group that is given by its name or its number.
    fn gid_of(&self, group: &str) -> Result<u32> {
        let numbered = group.parse().ok().and_then(|gid| self.group.with_number(ID, gid));
        let gid = numbered.or_else(|| self.group.find(group)).and_then(|row| row.number(ID));
        gid.ok_or_else(|| format!("The group '{group}' does not exist").into())
    }

    fn add_group(&mut self, name: &str, gid: u32) -> Result<()> {
        check_new_name(&self.group, name)?;
        self.group.add(&format!("{name}:x:{gid}:"));
        self.gshadow.add(&format!("{name}:!::"));
        Ok(())
    }

    fn remove_group(&mut self, name: &str) {
        self.group.remove(name);
        self.gshadow.remove(name);
    }

    fn set_members(&mut self, group: &str, users: &[String]) -> Result<()> {
        let list = users.join(",");
        self.group.entry(group)?.set(MEMBERS, &list);
        if let Ok(row) = self.gshadow.entry(group) {
            row.set(MEMBERS, &list);
        }
        Ok(())
    }

    fn set_member(&mut self, group: &str, user: &str, is_member: bool) -> Result<()> {
        self.group.entry(group)?.set_listed(MEMBERS, user, is_member);
        if let Ok(row) = self.gshadow.entry(group) {
            row.set_listed(MEMBERS, user, is_member);
        }
        Ok(())
    }
}

pub(super) fn change_group(name: &str, change: &GroupChange) -> Result<()> {
    let mut tables = Tables::read()?;
    match *change {
        GroupChange::Add { gid, may_share, is_system } => {
            let gid = match gid {
                Some(gid) => check_free(&tables.group, gid, may_share)?,
                None => Defaults::read().free_id(&tables.group, "GID", is_system, None)?,
            };
            tables.add_group(name, gid)?;
        }
        GroupChange::Remove => {
            let gid = tables.group.entry(name)?.number(ID);
            if let Some(user) = gid.and_then(|gid| tables.passwd.with_number(GID, gid)) {
                return Err(format!("It is the primary group of {}", user.name()).into());
            }
            tables.remove_group(name);
        }
        GroupChange::Gid { gid, may_share } => {
            let new = check_free(&tables.group, gid, may_share)?.to_string();
            let row = tables.group.entry(name)?;
            let old = row.get(ID).to_owned();
            row.set(ID, &new);
            let users = tables.passwd.rows.iter_mut().filter(|user| user.get(GID) == old);
            users.for_each(|user| user.set(GID, &new));
        }
        GroupChange::Members(ref users) => {
            users.iter().try_for_each(|user| tables.passwd.entry(user).map(drop))?;
            tables.set_members(name, users)?;
        }
        GroupChange::Join(ref user) => {
            tables.passwd.entry(user)?;
            tables.set_member(name, user, true)?;
        }
        GroupChange::Leave(ref user) => tables.set_member(name, user, false)?,
    }
    tables.save()
}
