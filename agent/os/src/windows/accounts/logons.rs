//! A user's password, sessions and profile.

use std::ptr::{null, null_mut};

use windows_sys::Win32::{
    Foundation::{
        CloseHandle, ERROR_ACCOUNT_DISABLED, ERROR_ACCOUNT_EXPIRED, ERROR_ACCOUNT_RESTRICTION,
        ERROR_FILE_NOT_FOUND, ERROR_INVALID_LOGON_HOURS, ERROR_INVALID_WORKSTATION,
        ERROR_LOGON_FAILURE, ERROR_LOGON_NOT_GRANTED, ERROR_LOGON_TYPE_NOT_GRANTED,
        ERROR_PASSWORD_EXPIRED, ERROR_PASSWORD_MUST_CHANGE, ERROR_WRONG_PASSWORD,
    },
    Security::{LOGON32_LOGON_NETWORK, LOGON32_PROVIDER_DEFAULT, LogonUserW},
    System::RemoteDesktop::{
        WTS_CURRENT_SERVER_HANDLE as HERE, WTSEnumerateSessionsW, WTSFreeMemory, WTSLogoffSession,
        WTSQuerySessionInformationW, WTSUserName,
    },
    UI::Shell::DeleteProfileW,
};

use super::{Refusal, Result, pointer_text, wide};

/// Whether this is a local user's password. A wrong one counts as a failed logon.
pub fn is_password(user: &str, password: &str) -> Result<bool> {
    let (user, domain, password) = (wide(user)?, wide(".")?, wide(password)?);
    let (kind, provider, mut token) = (LOGON32_LOGON_NETWORK, LOGON32_PROVIDER_DEFAULT, null_mut());
    // SAFETY: each text ends in a NUL, and the token is closed only if the call made one.
    unsafe {
        if LogonUserW(user.as_ptr(), domain.as_ptr(), password.as_ptr(), kind, provider, &mut token)
            != 0
        {
            CloseHandle(token);
            return Ok(true);
        }
    }
    match Refusal::last() {
        Refusal(ERROR_LOGON_FAILURE | ERROR_WRONG_PASSWORD) => Ok(false),
        // Windows tells of these only to someone who has the right password.
        Refusal(
            ERROR_ACCOUNT_DISABLED
            | ERROR_ACCOUNT_EXPIRED
            | ERROR_ACCOUNT_RESTRICTION
            | ERROR_INVALID_LOGON_HOURS
            | ERROR_INVALID_WORKSTATION
            | ERROR_LOGON_NOT_GRANTED
            | ERROR_LOGON_TYPE_NOT_GRANTED
            | ERROR_PASSWORD_EXPIRED
            | ERROR_PASSWORD_MUST_CHANGE,
        ) => Ok(true),
        other => Err(other),
    }
}

fn user_of(session: u32) -> String {
    let (mut name, mut size) = (null_mut(), 0);
    // SAFETY: after a success `name` is text that ends in a NUL, until it is freed.
    unsafe {
        if WTSQuerySessionInformationW(HERE, session, WTSUserName, &mut name, &mut size) == 0 {
            return String::new();
        }
        let user = pointer_text(name);
        WTSFreeMemory(name.cast());
        user
    }
}

/// The sessions in which a user is logged on.
pub fn sessions_of(user: &str) -> Result<Vec<u32>> {
    let (mut first, mut count, user) = (null_mut(), 0, user.to_lowercase());
    // SAFETY: after a success `first` points to `count` entries, until it is freed.
    let mut sessions = unsafe {
        if WTSEnumerateSessionsW(HERE, 0, 1, &mut first, &mut count) == 0 {
            return Err(Refusal::last());
        }
        let all =
            Vec::from_iter((0..count as usize).map(|index| first.add(index).read().SessionId));
        WTSFreeMemory(first.cast());
        all
    };
    sessions.retain(|session| user_of(*session).to_lowercase() == user);
    Ok(sessions)
}

/// Returns once the session has ended.
pub fn log_off(session: u32) -> Result<()> {
    // SAFETY: the call takes no pointer.
    if unsafe { WTSLogoffSession(HERE, session, 1) } == 0 { Err(Refusal::last()) } else { Ok(()) }
}

/// Removes a user's folder and settings. One who has never logged on has none.
pub fn remove_profile(sid: &str) -> Result<()> {
    let sid = wide(sid)?;
    // SAFETY: `sid` ends in a NUL, and the other arguments are optional.
    match (unsafe { DeleteProfileW(sid.as_ptr(), null(), null()) }, Refusal::last()) {
        (0, refusal) if refusal.0 != ERROR_FILE_NOT_FOUND => Err(refusal),
        _ => Ok(()),
    }
}
