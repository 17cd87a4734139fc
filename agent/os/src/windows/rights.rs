//! Folders that only SYSTEM and Administrators can touch. Anyone may make a folder in ProgramData,
//! and whoever can write the minion's settings can run commands as SYSTEM.

use std::{
    ffi::c_void,
    fs, io,
    os::windows::io::AsRawHandle,
    path::Path,
    ptr::{null, null_mut},
};

use windows_sys::Win32::{
    Foundation::{GENERIC_ALL, GENERIC_WRITE, LocalFree},
    Security::{
        ACCESS_ALLOWED_ACE,
        Authorization::{
            ConvertStringSecurityDescriptorToSecurityDescriptorW, GetNamedSecurityInfoW,
            SDDL_REVISION_1, SE_FILE_OBJECT,
        },
        DACL_SECURITY_INFORMATION, EqualSid, GetAce, GetTokenInformation, IsWellKnownSid,
        OWNER_SECURITY_INFORMATION, PROTECTED_DACL_SECURITY_INFORMATION, PSID, SetFileSecurityW,
        TOKEN_QUERY, TokenUser, WinBuiltinAdministratorsSid, WinCreatorOwnerSid, WinLocalSystemSid,
    },
    Storage::FileSystem::{
        DELETE, FILE_APPEND_DATA, FILE_DELETE_CHILD, FILE_WRITE_DATA, WRITE_DAC, WRITE_OWNER,
    },
    System::Threading::{GetCurrentProcess, OpenProcessToken},
};

use super::{check, check_code, files::wide_path as wide, own};
use crate::Error;

/// This descriptor makes Administrators the owner, gives them and SYSTEM full access that children
/// inherit, and inherits nothing itself.
const PRIVATE: &str = "O:BAD:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)";
const WRITING: u32 = GENERIC_ALL
    | GENERIC_WRITE
    | FILE_WRITE_DATA
    | FILE_APPEND_DATA
    | FILE_DELETE_CHILD
    | DELETE
    | WRITE_DAC
    | WRITE_OWNER;
pub(super) const ALLOWS: u8 = 0;
pub(super) const DENIES: u8 = 1;

/// Memory that the system allocated for us.
pub(super) struct Local(pub(super) *mut c_void);

impl Drop for Local {
    fn drop(&mut self) {
        // SAFETY: null, or from `LocalAlloc`.
        unsafe { LocalFree(self.0) };
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Exposure {
    Private,
    OthersCanWrite,
    OwnedByAnother,
}

/// Makes the folder, or takes over one in which nothing is another user's.
pub fn secure_folder(dir: &Path) -> Result<(), Error> {
    fs::create_dir_all(dir).map_err(|error| Error::CreateFolder { path: dir.into(), error })?;
    let mut left = vec![dir.to_owned()];
    while let Some(path) = left.pop() {
        // A folder is restricted before it is listed, so that nobody can add anything after the
        // listing.
        let mut close = || {
            let kind = fs::symlink_metadata(&path)?.file_type();
            if kind.is_symlink() || exposure(&path)? == Exposure::OwnedByAnother {
                return Err(io::Error::other(
                    "it is a link, or belongs to another user; see who put it there, and remove it",
                ));
            }
            restrict(&path)?;
            if kind.is_dir() {
                for entry in fs::read_dir(&path)? {
                    left.push(entry?.path());
                }
            }
            Ok(())
        };
        close().map_err(|error| Error::Restrict { path, error })?;
    }
    Ok(())
}

/// Checks that only SYSTEM and Administrators can write in the folder. A missing folder fails too,
/// since anyone might then create it.
pub fn check_folder(dir: &Path) -> Result<(), Error> {
    match exposure(dir) {
        Ok(Exposure::Private) => Ok(()),
        Ok(Exposure::OthersCanWrite) => Err(Error::OthersCanWrite(dir.into())),
        Ok(Exposure::OwnedByAnother) => Err(Error::OwnedByAnother(dir.into())),
        Err(error) => Err(Error::Examine { path: dir.into(), error }),
    }
}

fn restrict(path: &Path) -> io::Result<()> {
    let mut descriptor = Local(null_mut());
    let parts = OWNER_SECURITY_INFORMATION
        | DACL_SECURITY_INFORMATION
        | PROTECTED_DACL_SECURITY_INFORMATION;
    // SAFETY: both texts end in a NUL, and the first call fills `descriptor`.
    unsafe {
        check(ConvertStringSecurityDescriptorToSecurityDescriptorW(
            wide(PRIVATE.as_ref()).as_ptr(),
            SDDL_REVISION_1,
            &mut descriptor.0,
            null_mut(),
        ))?;
        check(SetFileSecurityW(wide(path).as_ptr(), parts, descriptor.0))
    }
}

/// Finds who else can write to `path`. The account of this process counts as trusted; for the
/// service that is SYSTEM anyway.
fn exposure(path: &Path) -> io::Result<Exposure> {
    let (mut owner, mut list, mut descriptor) = (null_mut(), null_mut(), Local(null_mut()));
    // A `TOKEN_USER`, which begins with a pointer to the SID that follows it.
    let mut user = [null::<c_void>(); 32];
    // SAFETY: `user` is as large as stated. `owner`, `list` and its entries point into
    // `descriptor`, which outlives them. An entry's SID is read only where its type has it there.
    unsafe {
        let mut token = null_mut();
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let (token, size) = (own(token)?, size_of_val(&user) as u32);
        let buffer = user.as_mut_ptr().cast();
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, buffer, size, &mut 0))?;
        let is_ours = |sid: PSID| {
            let known = [WinLocalSystemSid, WinBuiltinAdministratorsSid, WinCreatorOwnerSid];
            known.into_iter().any(|kind| IsWellKnownSid(sid, kind) != 0)
                || EqualSid(sid, user[0].cast_mut()) != 0
        };
        check_code(GetNamedSecurityInfoW(
            wide(path).as_ptr(),
            SE_FILE_OBJECT,
            OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION,
            &mut owner,
            null_mut(),
            &mut list,
            null_mut(),
            &mut descriptor.0,
        ))?;
        if owner.is_null() || !is_ours(owner) {
            return Ok(Exposure::OwnedByAnother);
        }
        // With no list at all, everyone may do anything.
        let Some(count) = list.as_ref().map(|list| list.AceCount) else {
            return Ok(Exposure::OthersCanWrite);
        };
        for index in 0..count {
            let mut entry = null_mut();
            check(GetAce(list, index.into(), &mut entry))?;
            let entry = entry.cast::<ACCESS_ALLOWED_ACE>();
            let kind = (*entry).Header.AceType;
            let is_harmless = kind == DENIES
                || (*entry).Mask & WRITING == 0
                || kind == ALLOWS && is_ours((&raw mut (*entry).SidStart).cast());
            if !is_harmless {
                return Ok(Exposure::OthersCanWrite);
            }
        }
    }
    Ok(Exposure::Private)
}
