//! Local users and groups, through the network management calls.

mod groups;
mod logons;
mod users;

use std::{io, ptr::null_mut};

use windows_sys::Win32::{
    NetworkManagement::NetManagement::NetApiBufferFree,
    Security::{LookupAccountNameW, LookupAccountSidW, SECURITY_MAX_SID_SIZE},
};

pub use self::{
    groups::{add_group, group, groups, remove_group, set_member, set_members},
    logons::{is_password, log_off, remove_profile, sessions_of},
    users::{Flag, TextField, Update, add_user, remove_user, update_user, user, users},
};
use super::{pointer_text, wide_text};

/// The code with which Windows refused something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.describe())]
pub struct Refusal(u32);

pub type Result<T> = std::result::Result<T, Refusal>;

impl Refusal {
    fn last() -> Self {
        Self(io::Error::last_os_error().raw_os_error().unwrap_or_default() as u32)
    }

    /// The system has no text for the codes of these calls, from 2100 on.
    fn describe(self) -> String {
        match self.0 {
            2202 => "The name is not valid for a user or a group",
            2220 => "The group does not exist",
            2221 => "The user does not exist",
            2223 | 2224 => "The account already exists",
            2245 => "The password does not meet the password policy",
            2452 => "That is not allowed for the last administrator",
            code => return io::Error::from_raw_os_error(code as i32).to_string(),
        }
        .into()
    }
}

fn check(code: u32) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(Refusal(code)) }
}

/// Text for a call. One with a NUL in it would be cut short there, and so mean something else.
fn wide(text: &str) -> Result<Vec<u16>> {
    const INVALID_PARAMETER: u32 = 87;
    match text.contains('\0') {
        true => Err(Refusal(INVALID_PARAMETER)),
        false => Ok(text.encode_utf16().chain([0]).collect()),
    }
}

/// Memory that a call has allocated for its answer.
struct Buffer(*mut u8);

impl Drop for Buffer {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: a network management call allocated it.
            unsafe { NetApiBufferFree(self.0.cast()) };
        }
    }
}

/// Makes a call that lists names. It is given where to put its buffer, its count and its total.
///
/// # Safety
/// The call must ask for a level whose entries are each one pointer to text.
unsafe fn list(call: &dyn Fn(*mut *mut u8, *mut u32, *mut u32) -> u32) -> Result<Vec<String>> {
    let (mut buffer, mut count, mut total) = (Buffer(null_mut()), 0, 0);
    check(call(&mut buffer.0, &mut count, &mut total))?;
    // SAFETY: the caller's promise, and the buffer holds `count` entries.
    let name = |index| unsafe { pointer_text(buffer.0.cast::<*const u16>().add(index).read()) };
    Ok((0..count as usize).map(name).collect())
}

/// An account's name with its domain or machine before it, as Windows spells both.
pub fn full_name(name: &str) -> Option<String> {
    const ROOM: u32 = 512;
    let (given, mut sid) = (wide(name).ok()?, [0u32; SECURITY_MAX_SID_SIZE as usize / 4]);
    let (mut name, mut domain) = ([0; ROOM as usize], [0; ROOM as usize]);
    let (sid, into, mut kind) = (sid.as_mut_ptr().cast(), domain.as_mut_ptr(), 0);
    let (mut sid_size, mut sizes) = (SECURITY_MAX_SID_SIZE, [ROOM; 3]);
    let [first, second, third] = &mut sizes;
    let here = std::ptr::null();
    // SAFETY: each buffer is as long as the size that goes with it.
    let is_known = unsafe {
        LookupAccountNameW(here, given.as_ptr(), sid, &mut sid_size, into, first, &mut kind) != 0
            && LookupAccountSidW(here, sid, name.as_mut_ptr(), second, into, third, &mut kind) != 0
    };
    let whole = format!("{}\\{}", wide_text(&domain), wide_text(&name));
    is_known.then(|| whole.trim_start_matches('\\').into())
}
