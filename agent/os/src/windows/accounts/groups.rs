//! Local groups and their members.

use std::ptr::{null, null_mut};

use windows_sys::Win32::NetworkManagement::NetManagement::{
    MAX_PREFERRED_LENGTH as ALL, NetLocalGroupAdd, NetLocalGroupAddMembers, NetLocalGroupDel,
    NetLocalGroupDelMembers, NetLocalGroupEnum, NetLocalGroupGetMembers, NetLocalGroupSetMembers,
};

use super::{Result, check, list, wide};

/// The level at which a member is one pointer to `DOMAIN\name`.
const BY_NAME: u32 = 3;

pub fn groups() -> Result<Vec<String>> {
    // SAFETY: at level 0 an entry is a name.
    unsafe {
        list(&|into, count, total| {
            NetLocalGroupEnum(null(), 0, into, ALL, count, total, null_mut())
        })
    }
}

/// A group's name as Windows spells it, and its members.
pub fn group(name: &str) -> Result<Option<(String, Vec<String>)>> {
    let wanted = name.to_lowercase();
    let Some(name) = groups()?.into_iter().find(|other| other.to_lowercase() == wanted) else {
        return Ok(None);
    };
    let group = wide(&name)?;
    // SAFETY: `group` ends in a NUL, and at this level an entry is a name.
    let members = unsafe {
        list(&|into, count, total| {
            NetLocalGroupGetMembers(
                null(),
                group.as_ptr(),
                BY_NAME,
                into,
                ALL,
                count,
                total,
                null_mut(),
            )
        })
    }?;
    Ok(Some((name, members.iter().map(|it| it.trim_start_matches('\\').into()).collect())))
}

pub fn add_group(name: &str) -> Result<()> {
    let name = wide(name)?;
    let entry = name.as_ptr();
    // SAFETY: at level 0 the entry is one pointer to a name.
    check(unsafe { NetLocalGroupAdd(null(), 0, (&raw const entry).cast(), null_mut()) })
}

pub fn remove_group(name: &str) -> Result<()> {
    let name = wide(name)?;
    // SAFETY: `name` ends in a NUL.
    check(unsafe { NetLocalGroupDel(null(), name.as_ptr()) })
}

pub fn set_member(group: &str, user: &str, is_member: bool) -> Result<()> {
    let (group, user) = (wide(group)?, wide(user)?);
    let entry = user.as_ptr();
    let call = if is_member { NetLocalGroupAddMembers } else { NetLocalGroupDelMembers };
    // SAFETY: both names end in a NUL, and there is one entry.
    check(unsafe { call(null(), group.as_ptr(), BY_NAME, (&raw const entry).cast(), 1) })
}

/// Replaces all members in one step, even those whose accounts no longer exist.
pub fn set_members(group: &str, users: &[String]) -> Result<()> {
    let (group, users) =
        (wide(group)?, users.iter().map(|it| wide(it)).collect::<Result<Vec<_>>>()?);
    let entries = Vec::from_iter(users.iter().map(|user| user.as_ptr()));
    let (first, count) = (entries.as_ptr().cast(), entries.len() as u32);
    // SAFETY: there are `count` entries, and each name ends in a NUL.
    check(unsafe { NetLocalGroupSetMembers(null(), group.as_ptr(), BY_NAME, first, count) })
}
