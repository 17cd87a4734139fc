//! How much of the machine's processors, memory and disks is in use. Most is from Linux's `/proc`.

use std::{
    ffi::CString,
    fs::File,
    io::{self, Read},
    mem,
};

use rustix::fs::statvfs;
use skosh_data::{
    map,
    value::{Map, Value},
};

use super::decode_output;
use crate::{Mount, Space};

/// The longest file of `/proc` that is read. It is the table of about 100,000 sockets.
pub const MAX_PROC_FILE: u64 = 16 << 20;

/// The text of a file in `/proc`.
pub fn proc(name: &str) -> io::Result<String> {
    read_whole(&format!("/proc/{name}")).map(|bytes| decode_output(&bytes))
}

fn read_whole(path: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_PROC_FILE + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 <= MAX_PROC_FILE => Ok(bytes),
        Ok(_) => Err(io::Error::other(format!("{path} is longer than {MAX_PROC_FILE} bytes"))),
        Err(error) => Err(io::Error::new(error.kind(), format!("{path}: {error}"))),
    }
}

/// The number that follows a line's first word, such as `MemTotal:`.
pub(super) fn figure(text: &str, name: &str) -> Option<i64> {
    let mut lines = text.lines().map(str::split_whitespace);
    lines
        .find_map(|mut words| words.next().filter(|first| *first == name).and(words.next()))?
        .parse()
        .ok()
}

/// Turns a count of the kernel's clock ticks into seconds.
pub(super) fn seconds(ticks: &str) -> f64 {
    // SAFETY: the call only returns a number.
    ticks.parse::<u64>().unwrap_or(0) as f64 / unsafe { libc::sysconf(libc::_SC_CLK_TCK) } as f64
}

/// When the machine booted, in seconds since 1970.
pub fn boot_time() -> io::Result<i64> {
    figure(&proc("stat")?, "btime").ok_or_else(|| io::Error::other("/proc/stat has no btime"))
}

/// The seconds that were spent on each kind of work: by all processors together, or by each.
pub fn processor_times(of_each: bool) -> io::Result<Vec<Map>> {
    const KINDS: &str = "user nice system idle iowait irq softirq steal guest guest_nice";
    let stat = proc("stat")?;
    let lines =
        stat.lines().filter(|it| it.starts_with("cpu") && it.starts_with("cpu ") != of_each);
    let times = |line: &str| {
        let pairs = KINDS.split(' ').zip(line.split_whitespace().skip(1));
        Map(pairs.map(|(kind, ticks)| (kind.into(), seconds(ticks).into())).collect())
    };
    Ok(lines.map(times).collect())
}

/// The bytes of memory, under psutil's names. `total` and `available` are always there.
pub fn memory() -> io::Result<Map> {
    let text = proc("meminfo")?;
    let bytes = |name| figure(&text, name).unwrap_or(0) * 1024;
    let (free, cached) = (bytes("MemFree:"), bytes("Cached:") + bytes("SReclaimable:"));
    let mut all = Map::new();
    for (key, name) in [
        ("total", "MemTotal:"),
        ("available", "MemAvailable:"),
        ("free", "MemFree:"),
        ("active", "Active:"),
        ("inactive", "Inactive:"),
        ("buffers", "Buffers:"),
        ("shared", "Shmem:"),
        ("slab", "Slab:"),
    ] {
        all.insert(key, bytes(name));
    }
    all.insert("cached", cached);
    // Linux before 3.14 makes no estimate of its own.
    if bytes("MemAvailable:") == 0 {
        all.insert("available", free + cached);
    }
    Ok(all)
}

/// The bytes of swap: `total`, `free`, and those that were swapped in and out.
pub fn swap() -> io::Result<Map> {
    let (sizes, counts) = (proc("meminfo")?, proc("vmstat")?);
    let mut all = Map::new();
    for (key, text, name, unit) in [
        ("total", &sizes, "SwapTotal:", 1024),
        ("free", &sizes, "SwapFree:", 1024),
        ("sin", &counts, "pswpin", 4096),
        ("sout", &counts, "pswpout", 4096),
    ] {
        all.insert(key, figure(text, name).unwrap_or(0) * unit);
    }
    Ok(all)
}

pub fn mounts() -> io::Result<Vec<Mount>> {
    let (kinds, mut all) = (proc("filesystems")?, Vec::new());
    for line in proc("mounts")?.lines() {
        let mut fields = line.split(' ').map(|field| field.replace("\\040", " "));
        let [device, point, kind, options] = [(); 4].map(|()| fields.next().unwrap_or_default());
        let has_device = kind == "zfs" || kinds.lines().any(|line| line.trim() == kind);
        let is_physical = has_device && device != "none";
        all.push(Mount { device, point, kind, options, is_physical });
    }
    Ok(all)
}

pub fn space(path: &str) -> io::Result<Space> {
    let found = statvfs(path)?;
    let bytes = |blocks: u64| blocks.saturating_mul(found.f_frsize) as i64;
    Ok(Space {
        total: bytes(found.f_blocks),
        used: bytes(found.f_blocks.saturating_sub(found.f_bfree)),
        available: bytes(found.f_bavail),
        inodes: found.f_files as i64,
        free_inodes: found.f_ffree as i64,
    })
}

/// Who is logged in. A system that keeps no such record has nobody.
pub fn logins() -> io::Result<Vec<Value>> {
    match read_whole("/var/run/utmp") {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        records => Ok(logins_in(&records?)),
    }
}

/// The length of a record of `utmp`, and where its time is. musl has no call that reads the file.
const UTMP: (usize, usize) = if cfg!(target_arch = "aarch64") { (400, 344) } else { (384, 340) };

fn logins_in(records: &[u8]) -> Vec<Value> {
    const USER_PROCESS: [u8; 2] = 7_i16.to_ne_bytes();
    let login = |record: &[u8]| {
        let number = |at: usize| record[at..].first_chunk().copied().map_or(0, u32::from_ne_bytes);
        let text = |at: usize, length| {
            decode_output(
                record[at..][..length].split(|byte| *byte == 0).next().unwrap_or_default(),
            )
        };
        let host = text(76, 256);
        map! {
            "name" => text(44, 32), "terminal" => Some(text(8, 32)).filter(|it| !it.is_empty()),
            "host" => if matches!(&host[..], ":0" | ":0.0") { "localhost" } else { &host },
            "started" => f64::from(number(UTMP.1)), "pid" => number(4),
        }
    };
    records
        .chunks_exact(UTMP.0)
        .filter(|record| record.starts_with(&USER_PROCESS))
        .map(login)
        .collect()
}

/// A time in the local zone, as C's `strftime` writes it. `None` if the format cannot be used.
pub fn format_time(seconds: i64, format: &str) -> Option<String> {
    let (format, mut text) = (CString::new(format).ok()?, [0_u8; 1024]);
    // SAFETY: a `tm` may be all zeros, the format ends in a NUL, and `text` has the stated length.
    let length = unsafe {
        let mut local: libc::tm = mem::zeroed();
        libc::localtime_r(&(seconds as _), &mut local);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &local)
    };
    (length > 0).then(|| decode_output(&text[..length]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_past_the_limit_is_not_used_in_part() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (length, fits) in [(MAX_PROC_FILE, true), (MAX_PROC_FILE + 1, false)] {
            file.as_file().set_len(length).unwrap();
            assert_eq!(read_whole(file.path().to_str().unwrap()).is_ok(), fits);
        }
    }
}
