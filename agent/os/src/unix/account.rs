//! Users and groups. Only calls that musl answers by itself are used, so a static build has them.

use std::{
    ffi::{CString, c_char, c_int},
    mem, ptr,
};

use rustix::process::{RawGid, RawUid, geteuid};

use super::pointer_text;

/// The most bytes that one entry of the user or group database may take.
const MAX_ENTRY_SIZE: usize = 1024 * 1024;
/// The most groups that one user may be in, which is Linux's own limit.
const MAX_GROUPS: usize = 65_536;

pub struct Account {
    pub name: String,
    pub uid: RawUid,
    pub gid: RawGid,
    pub home: String,
    pub shell: String,
    pub comment: String,
}

impl Account {
    pub(super) fn current() -> Option<Self> {
        Self::numbered(geteuid().as_raw())
    }

    pub(super) fn numbered(uid: RawUid) -> Option<Self> {
        // SAFETY: `find` passes pointers to an entry, a buffer of `size` bytes and a result.
        Self::find(&|entry, buffer, size, found| unsafe {
            libc::getpwuid_r(uid, entry, buffer, size, found)
        })
    }

    pub fn named(name: &str) -> Option<Self> {
        let name = CString::new(name).ok()?;
        // SAFETY: as above, and `name` ends in a NUL.
        Self::find(&|entry, buffer, size, found| unsafe {
            libc::getpwnam_r(name.as_ptr(), entry, buffer, size, found)
        })
    }

    fn find(query: &Query<'_, libc::passwd>) -> Option<Self> {
        // SAFETY: a `passwd` may be all zeros, and its strings lie in `_strings`, which outlives
        // their copying.
        unsafe {
            let (entry, _strings) = look_up(mem::zeroed(), query)?;
            let (name, home) = (pointer_text(entry.pw_name), pointer_text(entry.pw_dir));
            let (shell, comment) = (pointer_text(entry.pw_shell), pointer_text(entry.pw_gecos));
            Some(Self { name, uid: entry.pw_uid, gid: entry.pw_gid, home, shell, comment })
        }
    }

    /// Every group that the user is in, the primary one included.
    pub(super) fn groups(&self) -> Vec<RawGid> {
        let name = CString::new(self.name.as_str()).unwrap_or_default();
        let mut groups: Vec<RawGid> = vec![0; 32];
        while groups.len() <= MAX_GROUPS {
            let (list, mut count) = (groups.as_mut_ptr().cast(), groups.len() as c_int);
            // SAFETY: `list` has room for `count` ids. macOS calls them signed, at the same size.
            if unsafe { libc::getgrouplist(name.as_ptr(), self.gid as _, list, &mut count) } >= 0 {
                groups.truncate(count as usize);
                return groups;
            }
            groups.resize(groups.len() * 2, 0);
        }
        vec![self.gid]
    }
}

pub struct Group {
    pub name: String,
    pub gid: RawGid,
    pub members: Vec<String>,
}

impl Group {
    pub fn named(name: &str) -> Option<Self> {
        let name = CString::new(name).ok()?;
        // SAFETY: `name` ends in a NUL, and `find` passes the rest.
        Self::find(&|entry, buffer, size, found| unsafe {
            libc::getgrnam_r(name.as_ptr(), entry, buffer, size, found)
        })
    }

    pub fn numbered(gid: RawGid) -> Option<Self> {
        // SAFETY: `find` passes pointers to an entry, a buffer of `size` bytes and a result.
        Self::find(&|entry, buffer, size, found| unsafe {
            libc::getgrgid_r(gid, entry, buffer, size, found)
        })
    }

    fn find(query: &Query<'_, libc::group>) -> Option<Self> {
        // SAFETY: a `group` may be all zeros, and all that it points to lies in `_strings`.
        unsafe {
            let (entry, _strings) = look_up(mem::zeroed(), query)?;
            let member =
                |index| Some(entry.gr_mem.add(index).read_unaligned()).filter(|it| !it.is_null());
            let members = (0..).map_while(member).map(|name| pointer_text(name)).collect();
            Some(Self { name: pointer_text(entry.gr_name), gid: entry.gr_gid, members })
        }
    }
}

pub fn group_id(name: &str) -> Option<RawGid> {
    Some(Group::named(name)?.gid)
}

/// The last four arguments of `getpwnam_r` and its kin.
type Query<'a, T> = dyn Fn(*mut T, *mut c_char, usize, *mut *mut T) -> c_int + 'a;

/// The entry, and the buffer that its strings point into.
fn look_up<T>(mut entry: T, query: &Query<'_, T>) -> Option<(T, Vec<c_char>)> {
    let mut strings = vec![0; 1024];
    loop {
        let mut found = ptr::null_mut();
        match query(&mut entry, strings.as_mut_ptr(), strings.len(), &mut found) {
            libc::ERANGE if strings.len() < MAX_ENTRY_SIZE => strings.resize(strings.len() * 4, 0),
            0 if !found.is_null() => return Some((entry, strings)),
            _ => return None,
        }
    }
}
