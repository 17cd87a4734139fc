//! Users and groups. Only calls that musl answers by itself are used, so a static build has them.

use std::ffi::{CString, c_char, c_int};
use std::{mem, ptr};

use super::pointer_text;

/// The most bytes that one entry of the user or group database may take.
const MAX_ENTRY_SIZE: usize = 1024 * 1024;
/// The most groups that one user may be in, which is Linux's own limit.
const MAX_GROUPS: usize = 65_536;

pub(super) struct Account {
    pub name: String,
    pub uid: libc::uid_t,
    pub gid: libc::gid_t,
    pub home: String,
}

impl Account {
    pub(super) fn current() -> Option<Self> {
        // SAFETY: `find` passes pointers to an entry, a buffer of `size` bytes and a result.
        Self::find(&|entry, buffer, size, found| unsafe {
            libc::getpwuid_r(libc::geteuid(), entry, buffer, size, found)
        })
    }

    pub(super) fn named(name: &str) -> Option<Self> {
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
            Some(Self { name, uid: entry.pw_uid, gid: entry.pw_gid, home })
        }
    }

    /// Every group that the user is in, the primary one included.
    pub(super) fn groups(&self) -> Vec<libc::gid_t> {
        let name = CString::new(self.name.as_str()).unwrap_or_default();
        let mut groups: Vec<libc::gid_t> = vec![0; 32];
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

pub(super) fn group_id(name: &str) -> Option<libc::gid_t> {
    let name = CString::new(name).ok()?;
    // SAFETY: a `group` may be all zeros, `name` ends in a NUL, and `look_up` passes the rest.
    let (entry, _) = unsafe {
        look_up(mem::zeroed(), &|entry, buffer, size, found| {
            libc::getgrnam_r(name.as_ptr(), entry, buffer, size, found)
        })
    }?;
    Some(entry.gr_gid)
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
