//! Facts about how this Windows is set up: its locale, its domain and its disks.

use std::{
    fs::OpenOptions,
    os::windows::{fs::OpenOptionsExt, io::AsRawHandle},
    ptr::{null, null_mut},
};

use skosh_data::{
    map,
    value::{Map, Value},
};
use windows_sys::Win32::{
    Globalization::{
        GetLocaleInfoEx, LOCALE_IDEFAULTANSICODEPAGE, LOCALE_SENGLISHCOUNTRYNAME,
        LOCALE_SENGLISHLANGUAGENAME,
    },
    NetworkManagement::NetManagement::{NetApiBufferFree, NetGetJoinInformation},
    System::{
        IO::DeviceIoControl,
        Ioctl::{
            DEVICE_SEEK_PENALTY_DESCRIPTOR, IOCTL_STORAGE_QUERY_PROPERTY, STORAGE_PROPERTY_QUERY,
            StorageDeviceSeekPenaltyProperty,
        },
        Time::{DYNAMIC_TIME_ZONE_INFORMATION, GetDynamicTimeZoneInformation},
    },
};

use super::{fetch_text, pointer_text, registry::KeyPath, wide_text};

/// The disks are looked for by their numbers, which may have gaps, up to this one.
const MAX_DISKS: u32 = 64;
/// What `GetDynamicTimeZoneInformation` returns in summer.
const DAYLIGHT: u32 = 2;

pub(super) fn locale(grains: &mut Map) {
    let ask = |what| {
        // SAFETY: no name stands for the user's locale, and the buffer has the length passed.
        fetch_text(&|text, size| unsafe { GetLocaleInfoEx(null(), what, text, *size as i32) })
    };
    let [language, country, page] =
        [LOCALE_SENGLISHLANGUAGENAME, LOCALE_SENGLISHCOUNTRYNAME, LOCALE_IDEFAULTANSICODEPAGE]
            .map(|what| ask(what).unwrap_or_else(|_| "unknown".into()));
    let mut zone = DYNAMIC_TIME_ZONE_INFORMATION::default();
    // SAFETY: fills the structure.
    let is_summer = unsafe { GetDynamicTimeZoneInformation(&mut zone) } == DAYLIGHT;
    let info = map! {
        "defaultlanguage" => format!("{language}_{country}"), "defaultencoding" => page,
        "detectedencoding" => "utf-8",
        "timezone" => wide_text(if is_summer { &zone.DaylightName } else { &zone.StandardName }),
    };
    grains.insert("locale_info", info);
    let zones = r"SOFTWARE\Microsoft\Windows NT\CurrentVersion\Time Zones";
    let own = KeyPath::machine(&format!(r"{zones}\{}", wide_text(&zone.TimeZoneKeyName)));
    grains.insert("timezone", own.text("Display").ok());
}

pub(super) fn domain(grains: &mut Map) {
    let (mut name, mut status) = (null_mut(), 0);
    // SAFETY: after a success `name` is text that ends in a NUL, and is the caller's to free.
    let name = unsafe {
        (NetGetJoinInformation(null(), &mut name, &mut status) == 0).then(|| {
            let text = pointer_text(name);
            NetApiBufferFree(name.cast());
            text
        })
    };
    let kind = ["Unknown", "Unjoined", "Workgroup", "Domain"].get(status as usize);
    grains.insert("windowsdomain", name);
    grains.insert("windowsdomaintype", kind.copied());
}

pub(super) fn disks(grains: &mut Map) {
    let (mut disks, mut solid) = (Vec::<Value>::new(), Vec::<Value>::new());
    for path in (0..MAX_DISKS).map(|number| format!(r"\\.\PhysicalDrive{number}")) {
        // Asking about a disk takes no right to it, and does not wake it.
        let Ok(disk) = OpenOptions::new().access_mode(0).open(&path) else { continue };
        let query = STORAGE_PROPERTY_QUERY {
            PropertyId: StorageDeviceSeekPenaltyProperty,
            ..Default::default()
        };
        let mut answer = DEVICE_SEEK_PENALTY_DESCRIPTOR::default();
        // SAFETY: each structure is passed with its size, and the call does not overlap.
        let has_answered = unsafe {
            DeviceIoControl(
                disk.as_raw_handle(),
                IOCTL_STORAGE_QUERY_PROPERTY,
                (&raw const query).cast(),
                size_of_val(&query) as u32,
                (&raw mut answer).cast(),
                size_of_val(&answer) as u32,
                &mut 0,
                null_mut(),
            )
        } != 0;
        solid.extend((has_answered && !answer.IncursSeekPenalty).then(|| path.as_str().into()));
        disks.push(path.into());
    }
    grains.insert("disks", disks);
    grains.insert("ssds", solid);
}
