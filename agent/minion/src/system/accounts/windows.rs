//! The local users and groups of Windows, as far as they are like those of Unix.

use skosh_data::value::Map;
use skosh_os::accounts as os;

use super::{Accounts, Group, GroupChange, valid};
use crate::{
    job::JobContext,
    system::{Error, Result},
};

impl<'a> Accounts<'a> {
    /// Every account that can be changed here is local.
    pub(crate) fn new(job: &'a JobContext, root: Option<String>, _is_local: bool) -> Result<Self> {
        match root {
            Some(_) => Err(Error::unsupported(skosh_os::Error::NotOnWindows("root").to_string())),
            None => Ok(Self { _job: job }),
        }
    }

    pub(crate) fn user(&self, name: &str) -> Result<Option<Map>> {
        Ok(os::user(name)?)
    }

    pub(crate) fn users(&self) -> Result<Vec<String>> {
        Ok(os::users()?)
    }

    pub(crate) fn group(&self, name: &str) -> Result<Option<Group>> {
        Ok(os::group(name)?.map(|(name, members)| Group { name, gid: None, members }))
    }

    pub(crate) fn groups(&self) -> Result<Vec<Group>> {
        os::groups()?.iter().filter_map(|name| self.group(name).transpose()).collect()
    }

    pub(crate) fn owner_of_gid(&self, _: u32) -> Option<String> {
        None
    }

    /// A user's name as it would be among a group's members, with its domain or machine.
    pub(crate) fn member_name(&self, user: &str) -> String {
        os::full_name(user).unwrap_or_else(|| user.into())
    }

    pub(crate) fn change_group(&self, name: &str, change: &GroupChange) -> Result<()> {
        valid("group name", name)?;
        Ok(match change {
            GroupChange::Add { .. } => os::add_group(name),
            GroupChange::Remove => os::remove_group(name),
            GroupChange::Members(users) => os::set_members(name, users),
            GroupChange::Join(user) => os::set_member(name, user, true),
            GroupChange::Leave(user) => os::set_member(name, user, false),
            GroupChange::Gid { .. } => {
                return Err(Error::unsupported(skosh_os::Error::NotOnWindows("gid").to_string()));
            }
        }?)
    }
}

impl From<os::Refusal> for crate::system::error::Cause {
    fn from(refusal: os::Refusal) -> Self {
        refusal.to_string().into()
    }
}
