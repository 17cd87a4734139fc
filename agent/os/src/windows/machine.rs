//! The state of the machine, in the shapes of Salt's functions.

use std::{io, ptr::null_mut};

use skosh_data::{map, value::Map};
use windows_sys::Win32::{
    Storage::FileSystem::{GetDiskFreeSpaceExW, GetDriveTypeW},
    System::{
        SystemInformation::{GetTickCount64, MEMORYSTATUSEX},
        Time::{GetTimeZoneInformation, TIME_ZONE_INFORMATION},
        WindowsProgramming::DRIVE_FIXED,
    },
};

pub use super::facts::adapters as interfaces;
use super::files::wide_path;

/// How many seconds the local time is ahead of UTC.
pub fn utc_offset() -> i64 {
    const SUMMER: u32 = 2;
    let mut zone = TIME_ZONE_INFORMATION::default();
    // SAFETY: the call fills `zone`.
    let season = unsafe { GetTimeZoneInformation(&mut zone) };
    -60 * i64::from(
        zone.Bias + if season == SUMMER { zone.DaylightBias } else { zone.StandardBias },
    )
}

/// The time since the machine booted, in seconds.
pub fn uptime() -> io::Result<u64> {
    // SAFETY: the call has no arguments and cannot fail.
    Ok(unsafe { GetTickCount64() } / 1000)
}

pub fn memory() -> io::Result<Map> {
    let status = super::usage::memory_status()?;
    let MEMORYSTATUSEX { ullTotalPhys: total, ullAvailPhys: free, .. } = status;
    let swap = status.ullTotalPageFile.saturating_sub(total);
    let swap_free = status.ullAvailPageFile.saturating_sub(free).min(swap);
    let figures = [
        ("VmallocTotal", total),
        ("VmallocUsed", total.saturating_sub(free)),
        ("VmallocFree", free),
        ("VmallocAvail", free),
        ("SwapTotal", swap),
        ("SwapUsed", swap - swap_free),
        ("SwapFree", swap_free),
    ];
    let entry = |(name, bytes): (&str, u64)| {
        (name.into(), map! { "value" => (bytes / 1024) as i64, "unit" => "kB" })
    };
    Ok(Map(figures.map(entry).into()))
}

/// Lists only the fixed disks, because asking about an empty drive can put a dialog on the screen.
pub fn disks() -> io::Result<Map> {
    let mut all = Map::new();
    for drive in ('A'..='Z').map(|letter| format!("{letter}:\\")) {
        let (path, mut total, mut free) = (wide_path(drive.as_ref()), 0, 0);
        // SAFETY: `path` ends in a NUL, and the null argument is optional.
        let is_known = unsafe {
            GetDriveTypeW(path.as_ptr()) == DRIVE_FIXED
                && GetDiskFreeSpaceExW(path.as_ptr(), null_mut(), &mut total, &mut free) != 0
        };
        if is_known && total > 0 {
            let [total, used, free] =
                [total, total.saturating_sub(free), free].map(|bytes| (bytes / 1024) as i64);
            all.insert(drive.as_str(), map! {
                "filesystem" => drive.as_str(), "1K-blocks" => total, "used" => used, "available" => free,
                "capacity" => format!("{}%", (used * 100 + total / 2) / total.max(1)),
            });
        }
    }
    Ok(all)
}
