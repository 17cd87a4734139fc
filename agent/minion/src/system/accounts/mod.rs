//! The machine's users and groups. Everything here blocks.
//!
//! On Unix a change goes to the tools of shadow-utils (`tools`). A system without them, as most
//! with BusyBox are, has the same change made in the files themselves (`edit`).

#[cfg(unix)]
pub(crate) mod crypt;
#[cfg(unix)]
mod edit;
#[cfg(unix)]
mod table;
#[cfg(unix)]
mod tools;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use skosh_data::{
    map,
    value::{Map, Value},
};

#[cfg(unix)]
pub(crate) use self::unix::{AGEING, NOT_SET, NewUser, Shadow, UserChange, check_field};
use crate::{
    job::{JobContext, plain_word},
    system::Result,
};

pub(crate) struct Accounts<'a> {
    #[cfg(unix)]
    job: &'a JobContext,
    /// The root of another system, whose accounts are meant.
    #[cfg(unix)]
    root: Option<String>,
    /// Whether accounts from a directory such as LDAP are passed over.
    #[cfg(unix)]
    is_local: bool,
    #[cfg(windows)]
    _job: &'a JobContext,
}

pub(crate) struct Group {
    pub name: String,
    /// A group has no number on Windows.
    pub gid: Option<u32>,
    pub members: Vec<String>,
}

#[cfg_attr(windows, expect(dead_code, reason = "a group has no number on Windows"))]
pub(crate) enum GroupChange {
    Add { gid: Option<u32>, may_share: bool, is_system: bool },
    Remove,
    Gid { gid: u32, may_share: bool },
    Members(Vec<String>),
    Join(String),
    Leave(String),
}

impl Group {
    /// The group as `group.info` gives it.
    pub(crate) fn into_map(self) -> Map {
        let (members, password) = (Value::from_iter(self.members), cfg!(unix).then_some("x"));
        let about = map! { "name" => self.name, "passwd" => password, "gid" => self.gid, "members" => members };
        about.as_map().cloned().unwrap_or_default()
    }
}

/// Checks a name. A tool would read a colon or a comma in it as the start of another field or name.
pub(crate) fn valid<'a>(what: &str, name: &'a str) -> Result<&'a str> {
    match plain_word(what, name)?.contains([':', ',']) {
        true => Err(format!("'{name}' is not a valid {what}").into()),
        false => Ok(name),
    }
}
