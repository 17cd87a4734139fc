//! The machine's processes, as Linux's `/proc` tells of them.

use std::{fs, io};

use super::{
    account::Account,
    check,
    usage::{boot_time, figure, proc, seconds},
};
use crate::Process;

/// The kernel keeps this many bytes of a program's name.
const NAME_LENGTH: usize = 15;

/// Every process, in the order of their ids.
pub fn list() -> io::Result<Vec<Process>> {
    let booted = boot_time()? as f64;
    let names = fs::read_dir("/proc")?.flatten().map(|entry| entry.file_name());
    Ok(names.filter_map(|name| describe(name.to_str()?.parse().ok()?, booted)).collect())
}

fn describe(pid: u32, booted: f64) -> Option<Process> {
    let stat = proc(&format!("{pid}/stat")).ok()?;
    // The name may itself hold brackets and spaces.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<_> = rest.split(' ').collect();
    let number = |index: usize| fields.get(index)?.parse::<i64>().ok();
    let status = match *fields.first()? {
        "R" => "running",
        "S" => "sleeping",
        "D" => "disk-sleep",
        "T" => "stopped",
        "t" => "tracing-stop",
        "Z" => "zombie",
        "I" => "idle",
        "P" => "parked",
        _ => "dead",
    };
    // SAFETY: the call only returns a number.
    let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as i32;
    Some(Process {
        pid,
        parent: number(1)? as u32,
        name: whole_name(pid, name, status),
        status,
        threads: number(17)? as u32,
        began: booted + seconds(fields.get(19)?),
        user_time: seconds(fields.get(11)?),
        system_time: seconds(fields.get(12)?),
        resident: number(21)? * i64::from(page_size),
        virtual_size: number(20)?,
    })
}

/// Completes a name that the kernel has cut. Asking a process that waits for a disk could hang.
fn whole_name(pid: u32, name: &str, status: &str) -> String {
    let words = (name.len() >= NAME_LENGTH && status != "disk-sleep").then(|| command_line(pid));
    let program = words.iter().flatten().next().and_then(|path| path.rsplit('/').next());
    program.filter(|program| program.starts_with(name)).unwrap_or(name).into()
}

/// It is empty for a thread of the kernel, or a process that has ended.
pub fn command_line(pid: u32) -> Vec<String> {
    let line = proc(&format!("{pid}/cmdline")).unwrap_or_default();
    line.split_terminator('\0').map(Into::into).collect()
}

pub fn program(pid: u32) -> Option<String> {
    Some(fs::read_link(format!("/proc/{pid}/exe")).ok()?.to_string_lossy().into())
}

/// The name of its real user, or the number of one that has no name.
pub fn owner(pid: u32) -> Option<String> {
    let uid = figure(&proc(&format!("{pid}/status")).ok()?, "Uid:")? as u32;
    Some(Account::numbered(uid).map_or(uid.to_string(), |account| account.name))
}

/// Returns false if there is no such process.
pub fn signal(pid: u32, signal: i32) -> io::Result<bool> {
    // To the kernel, 0 and the negative numbers mean whole groups of processes.
    let Ok(pid @ 1..) = i32::try_from(pid) else { return Ok(false) };
    // SAFETY: the call touches no memory.
    match check(unsafe { libc::kill(pid, signal) }) {
        Err(error) if error.raw_os_error() == Some(libc::ESRCH) => Ok(false),
        sent => sent.map(|_| true),
    }
}
