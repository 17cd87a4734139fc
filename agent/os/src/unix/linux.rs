//! What Linux tells through `/proc`.

use std::{
    fs::{self, File},
    io::{self, Read},
};

use rustix::{process::RawPid, system::uname};
use skosh_data::value::{Map, Value};

pub use super::linux_facts::{hardware, init, network};
use super::{c_text, decode_output, distribution, tree::Process};

/// The most groups that a process can be in.
pub(super) const MAX_GROUPS: usize = 65_536;

/// The most that is read of any one file here. `/proc/cpuinfo` takes 3 KiB a processor.
const MAX_FILE_SIZE: u64 = 4 * 1024 * 1024;

fn read(path: &str, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
        Ok(_) => Ok(bytes),
        Err(error) => Err(io::Error::new(error.kind(), format!("{path}: {error}"))),
    }
}

fn read_text(path: &str) -> io::Result<String> {
    read(path, MAX_FILE_SIZE).map(|bytes| decode_output(&bytes))
}

/// The values of the lines that read `name : value`.
fn fields<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    let pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.filter(move |(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

pub fn release(grains: &mut Map) -> io::Result<()> {
    let machine = c_text(uname().machine());
    distribution::describe(grains, &machine, &read)
}

pub fn processors(grains: &mut Map) -> io::Result<()> {
    let text = read_text("/proc/cpuinfo")?;
    grains.insert("num_cpus", fields(&text, "processor").count().max(1) as i64);
    let model = ["model name", "Processor"].iter().find_map(|name| fields(&text, name).next());
    grains.insert("cpu_model", model.unwrap_or("Unknown"));
    let flags = ["flags", "Features"].iter().find_map(|name| fields(&text, name).next());
    grains.insert("cpu_flags", flags.unwrap_or_default().split_whitespace().collect::<Value>());
    Ok(())
}

pub fn memory(grains: &mut Map) -> io::Result<()> {
    let text = read_text("/proc/meminfo")?;
    for (grain, name) in [("mem_total", "MemTotal"), ("swap_total", "SwapTotal")] {
        let kib = fields(&text, name).find_map(|size| size.split(' ').next()?.parse::<i64>().ok());
        let kib = kib.ok_or_else(|| io::Error::other(format!("/proc/meminfo has no {name}")))?;
        grains.insert(grain, kib / 1024);
    }
    Ok(())
}

pub(super) fn processes() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| process(entry.file_name().to_str()?.parse().ok()?)).collect()
}

fn process(pid: RawPid) -> Option<Process> {
    let stat = read_text(&format!("/proc/{pid}/stat")).ok()?;
    // The program's name comes first, in brackets, and may itself hold brackets and spaces.
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    Some(Process {
        pid,
        stuck: fields.next()? == "D",
        parent: fields.next()?.parse().ok()?,
        session: fields.nth(1)?.parse().ok()?,
        began: fields.nth(15)?.parse().ok()?,
    })
}

/// Whether the process was started with `entry`, a `NAME=value`, in its environment.
pub(super) fn has_variable(pid: RawPid, entry: &str) -> bool {
    let environment = read(&format!("/proc/{pid}/environ"), MAX_FILE_SIZE).unwrap_or_default();
    environment.split(|&byte| byte == 0).any(|other| other == entry.as_bytes())
}

/// Marks all but the standard streams to be closed by `exec`. It returns false before Linux 5.11.
pub(super) fn close_all_on_exec() -> bool {
    let (first, last, flags) = (3_u32, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
    // SAFETY: the call touches no memory. It is made by number, since older C libraries have no
    // name for it.
    unsafe { libc::syscall(libc::SYS_close_range, first, last, flags) == 0 }
}

/// Gives this thread, and those that it starts, a mask that commands must not inherit.
#[cfg(feature = "testing")]
pub fn block_signals_for_a_test() {
    // SAFETY: the set lives on this stack, and is filled before it is used.
    unsafe {
        let mut all = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
    }
}
