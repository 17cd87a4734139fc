//! Local users.

use std::{
    ptr::{null, null_mut},
    time::SystemTime,
};

use skosh_data::{
    calendar::{Civil, WallTime},
    value::{Map, Value},
};
use windows_sys::Win32::{
    Foundation::{LocalFree, SYSTEMTIME},
    NetworkManagement::NetManagement::{
        FILTER_NORMAL_ACCOUNT, MAX_PREFERRED_LENGTH as ALL, NERR_BadUsername, NERR_UserNotFound,
        NetUserAdd, NetUserDel, NetUserEnum, NetUserGetInfo, NetUserGetLocalGroups, NetUserSetInfo,
        UF_ACCOUNTDISABLE, UF_DONT_EXPIRE_PASSWD, UF_LOCKOUT, UF_PASSWD_CANT_CHANGE, UF_SCRIPT,
        USER_INFO_1, USER_INFO_4, USER_PRIV_USER,
    },
    Security::{Authorization::ConvertSidToStringSidW, PSID},
    System::Time::{SystemTimeToTzSpecificLocalTime, TzSpecificLocalTimeToSystemTime},
};

use super::{Buffer, Refusal, Result, check, list, pointer_text, wide};
use crate::registry::KeyPath;

const NEVER: u32 = u32::MAX;
const NO_SUCH_USER: Refusal = Refusal(NERR_UserNotFound);
const IMPOSSIBLE_NAME: Refusal = Refusal(NERR_BadUsername);

/// Each value is the level at which `NetUserSetInfo` sets that field alone.
#[derive(Clone, Copy, PartialEq)]
pub enum TextField {
    Name = 0,
    Password = 1003,
    Home = 1006,
    Description = 1007,
    LogonScript = 1009,
    FullName = 1011,
    Profile = 1052,
    HomeDrive = 1053,
}

#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum Flag {
    Disabled = UF_ACCOUNTDISABLE,
    /// It can only be cleared.
    Locked = UF_LOCKOUT,
    PasswordNeverExpires = UF_DONT_EXPIRE_PASSWD,
    CannotChangePassword = UF_PASSWD_CANT_CHANGE,
}

pub enum Update {
    Text(TextField, String),
    Flag(Flag, bool),
    MustChangePassword(bool),
    /// A local time, or never.
    Expiry(Option<Civil>),
}

fn system_time(time: Civil) -> SYSTEMTIME {
    let Civil { year, month, day, hour, minute, second, .. } = time;
    SYSTEMTIME {
        wYear: year as u16,
        wMonth: month as u16,
        wDay: day as u16,
        wHour: hour as u16,
        wMinute: minute as u16,
        wSecond: second as u16,
        ..SYSTEMTIME::default()
    }
}

/// Seconds since 1970 as a local time, in Salt's form.
fn shown(seconds: u32) -> String {
    let utc = system_time(WallTime(u64::from(seconds) * 1_000_000).utc());
    let mut local = utc;
    // SAFETY: a null zone is the machine's, and the call fills `local`.
    unsafe { SystemTimeToTzSpecificLocalTime(null(), &utc, &mut local) };
    let SYSTEMTIME { wYear, wMonth, wDay, wHour, wMinute, wSecond, .. } = local;
    format!("{wYear:04}-{wMonth:02}-{wDay:02} {wHour:02}:{wMinute:02}:{wSecond:02}")
}

fn seconds(local: Civil) -> Result<u32> {
    const INVALID_TIME: Refusal = Refusal(1901);
    let mut utc = SYSTEMTIME::default();
    // SAFETY: a null zone is the machine's, and the call fills `utc`.
    unsafe { TzSpecificLocalTimeToSystemTime(null(), &system_time(local), &mut utc) };
    let [year, month, day, hour, minute, second] =
        [utc.wYear, utc.wMonth, utc.wDay, utc.wHour, utc.wMinute, utc.wSecond].map(u32::from);
    let time = WallTime::from_utc(Civil { year, month, day, hour, minute, second, micros: 0 });
    time.and_then(|time| (time.0 / 1_000_000).try_into().ok()).ok_or(INVALID_TIME)
}

/// All about a user, and the buffer that its pointers lead into.
fn read(name: &[u16]) -> Result<(USER_INFO_4, Buffer)> {
    let mut buffer = Buffer(null_mut());
    // SAFETY: `name` ends in a NUL. After a success the buffer holds what level 4 asks for.
    unsafe {
        check(NetUserGetInfo(null(), name.as_ptr(), 4, &mut buffer.0))?;
        Ok((buffer.0.cast::<USER_INFO_4>().read(), buffer))
    }
}

/// # Safety
/// `sid` points to a SID.
unsafe fn sid_text(sid: PSID) -> String {
    let mut text = null_mut();
    // SAFETY: the caller's promise. `text` stays null, or is the call's text until it is freed.
    unsafe {
        ConvertSidToStringSidW(sid, &mut text);
        let sid = pointer_text(text);
        LocalFree(text.cast());
        sid
    }
}

/// The folder that Windows made at the user's first logon.
fn profile_folder(sid: &str) -> Value {
    let path = format!(r"SOFTWARE\Microsoft\Windows NT\CurrentVersion\ProfileList\{sid}");
    let key = KeyPath { hive: "HKLM".into(), path, view_32bit: false }.read();
    key.and_then(|key| key.get("ProfileImagePath")).map_or(Value::Nil, |data| data.into_value())
}

fn add_texts(user: &USER_INFO_4, info: &mut Map) {
    // SAFETY: the caller holds the buffer that these point into.
    let text = |pointer: *mut u16| unsafe { pointer_text(pointer) };
    // SAFETY: as above.
    let sid = unsafe { sid_text(user.usri4_user_sid) };
    let given = |pointer| Some(text(pointer)).filter(|text| !text.is_empty()).map(Value::from);
    let profile = given(user.usri4_profile).unwrap_or_else(|| profile_folder(&sid));
    info.insert("home", given(user.usri4_home_dir).unwrap_or_else(|| profile.clone()));
    info.insert("profile", profile);
    info.insert("uid", sid);
    for (key, pointer) in [
        ("name", user.usri4_name),
        ("fullname", user.usri4_full_name),
        ("comment", user.usri4_comment),
        ("description", user.usri4_comment),
        ("logonscript", user.usri4_script_path),
        ("homedrive", user.usri4_home_dir_drive),
    ] {
        info.insert(key, text(pointer));
    }
}

/// Describes a local account, as `user.info` does.
pub fn user(name: &str) -> Result<Option<Map>> {
    let (name, mut info) = (wide(name)?, Map::new());
    let (user, _buffer) = match read(&name) {
        Err(NO_SUCH_USER | IMPOSSIBLE_NAME) => return Ok(None),
        found => found?,
    };
    add_texts(&user, &mut info);
    let has = |flag: Flag| user.usri4_flags & flag as u32 != 0;
    for (key, holds) in [
        ("active", !has(Flag::Disabled)),
        ("account_disabled", has(Flag::Disabled)),
        ("account_locked", has(Flag::Locked)),
        ("password_never_expires", has(Flag::PasswordNeverExpires)),
        ("disallow_change_password", has(Flag::CannotChangePassword)),
        ("expired", user.usri4_password_expired != 0),
    ] {
        info.insert(key, holds);
    }
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as u32;
    for (key, time, never) in [
        ("password_changed", now.saturating_sub(user.usri4_password_age), NEVER),
        ("last_logon", user.usri4_last_logon, 0),
        ("expiration_date", user.usri4_acct_expires, NEVER),
    ] {
        info.insert(key, if time == never { "Never".into() } else { shown(time) });
    }
    info.insert("failed_logon_attempts", user.usri4_bad_pw_count);
    info.insert("successful_logon_attempts", user.usri4_num_logons);
    info.insert("passwd", Value::Nil);
    info.insert("gid", "");
    // SAFETY: `name` ends in a NUL, and at level 0 an entry is a name.
    let groups = unsafe {
        list(&|into, count, total| {
            NetUserGetLocalGroups(null(), name.as_ptr(), 0, 0, into, ALL, count, total)
        })
    };
    info.insert("groups", Value::from_iter(groups?));
    Ok(Some(info))
}

pub fn users() -> Result<Vec<String>> {
    // SAFETY: at level 0 an entry is a name.
    unsafe {
        list(&|into, count, total| {
            NetUserEnum(null(), 0, FILTER_NORMAL_ACCOUNT, into, ALL, count, total, null_mut())
        })
    }
}

pub fn add_user(name: &str, password: Option<&str>) -> Result<()> {
    let (mut name, mut password) = (wide(name)?, password.map(wide).transpose()?);
    let user = USER_INFO_1 {
        usri1_name: name.as_mut_ptr(),
        usri1_password: password.as_mut().map_or(null_mut(), |password| password.as_mut_ptr()),
        usri1_priv: USER_PRIV_USER,
        usri1_flags: UF_SCRIPT,
        ..USER_INFO_1::default()
    };
    // SAFETY: `user` is of level 1, and each of its texts is null or ends in a NUL.
    check(unsafe { NetUserAdd(null(), 1, (&raw const user).cast(), null_mut()) })
}

pub fn remove_user(name: &str) -> Result<()> {
    let name = wide(name)?;
    // SAFETY: `name` ends in a NUL.
    check(unsafe { NetUserDel(null(), name.as_ptr()) })
}

pub fn update_user(name: &str, update: &Update) -> Result<()> {
    let name = wide(name)?;
    let set = |level, data| {
        // SAFETY: `name` ends in a NUL, and each use below passes what its level asks for.
        check(unsafe { NetUserSetInfo(null(), name.as_ptr(), level, data, null_mut()) })
    };
    let set_number = |level, number: u32| set(level, (&raw const number).cast());
    match *update {
        Update::Text(field, ref text) => {
            let text = wide(text)?;
            let entry = text.as_ptr();
            set(field as u32, (&raw const entry).cast())
        }
        Update::Flag(flag, is_set) => {
            let others = read(&name)?.0.usri4_flags & !(flag as u32);
            set_number(1008, if is_set { others | flag as u32 } else { others })
        }
        Update::Expiry(time) => set_number(1017, time.map_or(Ok(NEVER), seconds)?),
        // This field has no level of its own.
        Update::MustChangePassword(must) => {
            let (mut user, _buffer) = read(&name)?;
            user.usri4_password_expired = must.into();
            set(4, (&raw const user).cast())
        }
    }
}
