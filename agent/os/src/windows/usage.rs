//! How much of the machine's processors, memory and disks is in use.

use std::{io, ptr::null_mut, time::SystemTime};

use skosh_data::value::Map;
use windows_sys::Win32::{
    Foundation::FILETIME,
    Storage::FileSystem::{GetDiskFreeSpaceExW, GetDriveTypeW, GetVolumeInformationW},
    System::{
        SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX},
        Threading::GetSystemTimes,
        WindowsProgramming::DRIVE_FIXED,
    },
};

use super::{check, files::wide_path, machine, wide_text};
use crate::{Mount, Space};

pub(super) fn seconds(time: FILETIME) -> f64 {
    (u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)) as f64 / 1e7
}

/// When the machine booted, in seconds since 1970.
pub fn boot_time() -> io::Result<i64> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    Ok(now.saturating_sub(machine::uptime()?) as i64)
}

/// The seconds that all processors together have spent on each kind of work.
pub fn processor_times(of_each: bool) -> io::Result<Vec<Map>> {
    if of_each {
        return Err(io::Error::other("The argument 'per_cpu' is not supported on Windows"));
    }
    let [mut idle, mut kernel, mut user] = [FILETIME::default(); 3];
    // SAFETY: the three times are ours to fill.
    check(unsafe { GetSystemTimes(&mut idle, &mut kernel, &mut user) })?;
    let mut times = Map::new();
    times.insert("user", seconds(user));
    // The kernel's time includes the idle time.
    times.insert("system", seconds(kernel) - seconds(idle));
    times.insert("idle", seconds(idle));
    Ok(vec![times])
}

pub(super) fn memory_status() -> io::Result<MEMORYSTATUSEX> {
    let mut status =
        MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the call fills `status`, which tells its own size.
    check(unsafe { GlobalMemoryStatusEx(&mut status) }).map(|()| status)
}

fn sizes(figures: &[(&str, u64)]) -> Map {
    Map(figures.iter().map(|&(name, bytes)| (name.into(), (bytes as i64).into())).collect())
}

/// The bytes of memory, under psutil's names.
pub fn memory() -> io::Result<Map> {
    let MEMORYSTATUSEX { ullTotalPhys: total, ullAvailPhys: free, .. } = memory_status()?;
    Ok(sizes(&[("total", total), ("available", free), ("free", free)]))
}

/// The bytes of the page file. Windows does not count those that were swapped in and out.
pub fn swap() -> io::Result<Map> {
    let status = memory_status()?;
    let total = status.ullTotalPageFile.saturating_sub(status.ullTotalPhys);
    let free = status.ullAvailPageFile.saturating_sub(status.ullAvailPhys).min(total);
    Ok(sizes(&[("total", total), ("free", free), ("sin", 0), ("sout", 0)]))
}

/// Lists only the fixed disks, because asking about an empty drive can put a dialog on the screen.
pub fn mounts() -> io::Result<Vec<Mount>> {
    const READ_ONLY: u32 = 0x8_0000;
    let mount = |point: String| {
        let (path, mut kind, mut flags) = (wide_path(point.as_ref()), [0; 32], 0);
        let (root, name) = (path.as_ptr(), kind.as_mut_ptr());
        // SAFETY: `path` ends in a NUL, `kind` has the stated length, and the nulls are optional.
        let is_known = unsafe {
            GetDriveTypeW(root) == DRIVE_FIXED
                && GetVolumeInformationW(
                    root,
                    null_mut(),
                    0,
                    null_mut(),
                    null_mut(),
                    &mut flags,
                    name,
                    32,
                ) != 0
        };
        let options = if flags & READ_ONLY == 0 { "rw,fixed" } else { "ro,fixed" }.into();
        let (device, kind) = (point.clone(), wide_text(&kind));
        is_known.then_some(Mount { device, point, kind, options, is_physical: true })
    };
    Ok(('A'..='Z').map(|letter| format!("{letter}:\\")).filter_map(mount).collect())
}

pub fn space(path: &str) -> io::Result<Space> {
    let (path, mut total, mut free) = (wide_path(path.as_ref()), 0, 0);
    // SAFETY: `path` ends in a NUL, and the null argument is optional.
    check(unsafe { GetDiskFreeSpaceExW(path.as_ptr(), null_mut(), &mut total, &mut free) })?;
    let (total, available) = (total as i64, free as i64);
    Ok(Space { total, used: total - available, available, ..Space::default() })
}
