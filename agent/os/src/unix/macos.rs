//! What macOS tells through `sysctl` and `libproc`.

use std::{
    ffi::{CStr, c_int},
    io, mem, ptr,
};

use rustix::{
    process::{Pid, RawPid, getsid},
    system::uname,
};
use skosh_data::value::Map;

use super::{c_text, check, decode_output, facts, tree::Process};

/// The most groups that a process can be in.
pub(super) const MAX_GROUPS: usize = 16;

/// macOS gives no process a higher id.
const MAX_PROCESSES: usize = 100_000;

fn sysctl(name: &CStr) -> io::Result<Vec<u8>> {
    let mut value = vec![0_u8; 256];
    let (buffer, mut size) = (value.as_mut_ptr().cast(), value.len());
    // SAFETY: `buffer` has room for `size` bytes, and nothing is set.
    check(unsafe { libc::sysctlbyname(name.as_ptr(), buffer, &mut size, ptr::null_mut(), 0) })?;
    value.truncate(size);
    Ok(value)
}

fn text(name: &CStr) -> io::Result<String> {
    Ok(decode_output(&sysctl(name)?).trim_end_matches('\0').into())
}

/// Reads a number of any width. Every Mac is little-endian.
fn number(name: &CStr) -> io::Result<i64> {
    Ok(sysctl(name)?.iter().rev().fold(0, |number, &byte| number << 8 | i64::from(byte)))
}

pub fn release(grains: &mut Map) -> io::Result<()> {
    grains.insert("os", "MacOS");
    grains.insert("os_family", "MacOS");
    grains.insert("osarch", c_text(uname().machine()));
    let release = text(c"kern.osproductversion")?;
    let major = release.split('.').next().unwrap_or_default();
    let full_name = format!("{} {release}", if major == "10" { "Mac OS X" } else { "macOS" });
    facts::insert_release(grains, &release, &format!("{full_name}-{major}"));
    grains.insert("osfullname", full_name);
    grains.insert("osbuild", text(c"kern.osversion")?);
    Ok(())
}

pub fn processors(grains: &mut Map) -> io::Result<()> {
    grains.insert("num_cpus", number(c"hw.ncpu")?);
    grains.insert("cpu_model", text(c"machdep.cpu.brand_string")?);
    Ok(())
}

pub fn memory(grains: &mut Map) -> io::Result<()> {
    grains.insert("mem_total", number(c"hw.memsize")? >> 20);
    Ok(())
}

pub fn hardware(_grains: &mut Map) -> io::Result<()> {
    Ok(())
}

pub fn init(grains: &mut Map) -> io::Result<()> {
    grains.insert("init", "launchd");
    Ok(())
}

pub fn network(_grains: &mut Map) -> io::Result<()> {
    Ok(())
}

pub(super) fn processes() -> Vec<Process> {
    let mut pids: Vec<RawPid> = vec![0; MAX_PROCESSES];
    let size = size_of_val(pids.as_slice()) as c_int;
    // SAFETY: the list has room for `size` bytes.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size) };
    pids.into_iter().take(count.max(0) as usize).filter_map(process).collect()
}

fn process(pid: RawPid) -> Option<Process> {
    let size = size_of::<libc::proc_bsdinfo>() as c_int;
    // SAFETY: `info` is plain numbers, `size` bytes of them, for the call to fill.
    unsafe {
        let mut info: libc::proc_bsdinfo = mem::zeroed();
        let filled =
            libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size);
        (filled == size).then(|| Process {
            pid,
            parent: info.pbi_ppid as RawPid,
            session: getsid(Pid::from_raw(pid)).map_or(-1, Pid::as_raw_pid),
            // The start time here is the wall clock's, which can step back, so it rules nothing out.
            began: 0,
            stuck: false,
        })
    }
}

/// macOS withholds the environment of other processes.
pub(super) fn has_variable(_pid: RawPid, _entry: &str) -> bool {
    false
}

/// macOS has no one call that marks every descriptor.
pub(super) fn close_all_on_exec() -> bool {
    false
}
