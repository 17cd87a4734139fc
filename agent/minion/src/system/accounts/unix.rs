//! Reads the accounts of a Unix system, and names the changes that can be made to a user.

use std::path::Path;

use skosh_data::value::Map;
use skosh_os::machine::{self, Account};

use super::{
    Accounts, Group, GroupChange, edit,
    table::{GID, HASH, HOME, ID, MEMBERS, Row, SHELL, Table},
    tools, valid,
};
use crate::{
    job::JobContext,
    system::{Result, files},
};

/// What an empty field of days stands for, to Salt and to `chage`.
pub(crate) const NOT_SET: i64 = -1;

/// The fields of days in `/etc/shadow`, in its order: Salt's name, and the option of `chage`.
pub(crate) const AGEING: [(&str, &str); 6] = [
    ("lstchg", "-d"),
    ("min", "-m"),
    ("max", "-M"),
    ("warn", "-W"),
    ("inact", "-I"),
    ("expire", "-E"),
];

/// A user's password and its ageing.
#[derive(Default)]
pub(crate) struct Shadow {
    pub hash: String,
    pub days: [i64; AGEING.len()],
}

pub(crate) struct NewUser {
    pub uid: Option<u32>,
    pub may_share_uid: bool,
    /// The name or the number of the primary group.
    pub gid: Option<String>,
    /// Whether the user gets a group of the same name. `None` leaves that to `login.defs`.
    pub has_own_group: Option<bool>,
    pub home: Option<String>,
    pub makes_home: bool,
    pub shell: Option<String>,
    pub comment: Option<String>,
    pub is_system: bool,
    pub skips_lastlog: bool,
}

pub(crate) enum UserChange {
    Add(NewUser),
    Remove {
        with_home: bool,
        is_forced: bool,
    },
    Name(String),
    Uid {
        uid: u32,
        may_share: bool,
    },
    /// The name or the number of the primary group.
    Gid(String),
    Home {
        path: String,
        moves: bool,
    },
    Shell(String),
    Comment(String),
    Groups {
        names: Vec<String>,
        appends: bool,
    },
    /// An empty one stands for no password at all.
    Hash(String),
    Lock(bool),
    /// An index of [`AGEING`], and the days.
    Days(usize, i64),
}

/// Refuses text that would become more than one field or line. It is not quoted, since it may be
/// a password.
pub(crate) fn check_field(what: &str, text: &str) -> Result<()> {
    match text.contains(|letter: char| letter == ':' || letter.is_control()) {
        true => Err(format!("The {what} cannot have a colon or a control character").into()),
        false => Ok(()),
    }
}

impl UserChange {
    fn check(&self) -> Result<()> {
        match self {
            Self::Add(NewUser { gid, home, shell, comment, .. }) => {
                [("group", gid), ("home", home), ("shell", shell), ("comment", comment)]
                    .into_iter()
                    .try_for_each(|(what, text)| check_field(what, text.as_deref().unwrap_or("")))
            }
            Self::Name(name) => valid("user name", name).map(drop),
            Self::Gid(group) => valid("group name", group).map(drop),
            Self::Home { path, .. } => check_field("home", path),
            Self::Shell(shell) => check_field("shell", shell),
            Self::Comment(comment) => check_field("comment", comment),
            Self::Hash(hash) => check_field("password", hash),
            Self::Groups { names, .. } => {
                names.iter().try_for_each(|name| valid("group name", name).map(drop))
            }
            _ => Ok(()),
        }
    }
}

fn group_in(row: &Row) -> Group {
    Group { name: row.name().into(), gid: row.number(ID), members: row.list(MEMBERS) }
}

impl<'a> Accounts<'a> {
    pub(crate) fn new(job: &'a JobContext, root: Option<String>, is_local: bool) -> Result<Self> {
        root.as_deref().map(files::absolute).transpose()?;
        Ok(Self { job, root, is_local })
    }

    fn table(&self, name: &str) -> Result<Table> {
        Table::read(Path::new(self.root.as_deref().unwrap_or("/")), name)
    }

    /// Whether the C library is asked, which may know of more accounts than the files hold.
    fn asks_system(&self) -> bool {
        self.root.is_none() && !self.is_local
    }

    /// A user as `user.info` gives one.
    pub(crate) fn user(&self, name: &str) -> Result<Option<Map>> {
        if self.asks_system() {
            return Ok(machine::user(name));
        }
        let (users, groups) = (self.table("passwd")?, self.groups()?);
        Ok(users.find(name).and_then(|row| {
            let account = Account {
                name: name.into(),
                uid: row.number(ID)?,
                gid: row.number(GID)?,
                comment: row.get(super::table::COMMENT).into(),
                home: row.get(HOME).into(),
                shell: row.get(SHELL).into(),
            };
            let has_user =
                |it: &Group| it.gid == Some(account.gid) || it.members.contains(&account.name);
            let groups = groups.into_iter().filter(has_user).map(|group| group.name).collect();
            Some(account.describe(groups))
        }))
    }

    /// The names in `/etc/passwd` or `/etc/shadow`, in the file's order.
    pub(crate) fn names_in(&self, file: &str) -> Result<Vec<String>> {
        Ok(self.table(file)?.entries().map(|row| row.name().into()).collect())
    }

    pub(crate) fn users(&self) -> Result<Vec<String>> {
        self.names_in("passwd")
    }

    pub(crate) fn shadow(&self, name: &str) -> Result<Option<Shadow>> {
        Ok(self.table("shadow")?.find(name).map(|row| Shadow {
            hash: row.get(HASH).into(),
            days: std::array::from_fn(|index| row.get(HASH + 1 + index).parse().unwrap_or(NOT_SET)),
        }))
    }

    pub(crate) fn group(&self, name: &str) -> Result<Option<Group>> {
        if !self.asks_system() {
            return Ok(self.table("group")?.find(name).map(group_in));
        }
        let found = machine::Group::named(name);
        Ok(found.map(|it| Group { name: it.name, gid: Some(it.gid), members: it.members }))
    }

    pub(crate) fn groups(&self) -> Result<Vec<Group>> {
        Ok(self.table("group")?.entries().map(group_in).collect())
    }

    /// The name of the group that has this number.
    pub(crate) fn owner_of_gid(&self, gid: u32) -> Option<String> {
        machine::Group::numbered(gid).map(|group| group.name)
    }

    /// A user's name as it would be among a group's members.
    pub(crate) fn member_name(&self, user: &str) -> String {
        user.into()
    }

    /// Whether `useradd` gives each user a group of the same name by default.
    pub(crate) fn makes_user_groups(&self) -> bool {
        edit::Defaults::read().makes_user_groups()
    }

    pub(crate) fn change_user(&self, name: &str, change: &UserChange) -> Result<()> {
        valid("user name", name)?;
        change.check()?;
        match tools::for_user(name, change, self.is_local).run(self)? {
            true => Ok(()),
            false => edit::change_user(self.job, name, change),
        }
    }

    pub(crate) fn change_group(&self, name: &str, change: &GroupChange) -> Result<()> {
        valid("group name", name)?;
        match tools::for_group(name, change, self.is_local).run(self)? {
            true => Ok(()),
            false => edit::change_group(name, change),
        }
    }
}
