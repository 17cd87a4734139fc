//! The functions of `status` that read Linux's counters.

use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_os::usage::proc;

use crate::{
    job::{FunctionResult, JobContext, ok},
    system::counters::{self, Row},
};

fn number(word: &str) -> Value {
    word.parse::<i64>().map_or_else(|_| word.into(), Value::Int)
}

/// Pairs the words of `names` with numbers.
fn named(names: &str, numbers: &mut dyn Iterator<Item = Value>) -> Map {
    Map(names.split_whitespace().map(Value::from).zip(numbers).collect())
}

pub(super) fn all_status(job: &JobContext) -> FunctionResult {
    const PARTS: &str =
        "cpuinfo cpustats diskstats diskusage loadavg meminfo netdev netstats uptime vmstats w";
    let mut all = Map::new();
    for part in PARTS.split(' ') {
        let function = format!("status.{part}");
        let returned = job.call(&function, Vec::new(), Map::new());
        all.insert(part, returned.unwrap_or_else(|failure| failure.into_return(&function)).value);
    }
    ok(all)
}

pub(super) fn cpuinfo(_: &JobContext) -> FunctionResult {
    let mut all = Map::new();
    for (name, value) in proc("cpuinfo")?.lines().filter_map(|line| line.split_once(':')) {
        match name.trim() {
            "flags" => all.insert("flags", value.split_whitespace().collect::<Value>()),
            name => all.insert(name, value.trim()),
        }
    }
    ok(all)
}

pub(super) fn cpustats(_: &JobContext) -> FunctionResult {
    let mut all = Map::new();
    for (name, rest) in proc("stat")?.lines().filter_map(|line| line.split_once(' ')) {
        let mut numbers = rest.split_whitespace().map(number);
        let value = match name {
            "cpu" => named("user nice system idle iowait irq softirq steal", &mut numbers).into(),
            "intr" | "softirq" => {
                let key = if name == "intr" { "irqs" } else { "softirqs" };
                map! { "total" => numbers.next(), key => numbers.collect::<Value>() }
            }
            _ => numbers.next().into(),
        };
        all.insert(name, value);
    }
    ok(all)
}

/// Each row by its name, which it also holds under `key`.
fn by_device(rows: Vec<Row>, key: &str, names: &str) -> FunctionResult {
    let mut all = Map::new();
    for (name, numbers) in rows {
        let mut row = named(names, &mut numbers.into_iter().map(Value::Int));
        row.insert(key, &name[..]);
        all.insert(name, row);
    }
    ok(all)
}

pub(super) fn diskstats(_: &JobContext) -> FunctionResult {
    const NAMES: &str = "major minor reads_issued reads_merged sectors_read ms_spent_reading \
        writes_completed writes_merged sectors_written ms_spent_writing io_in_progress \
        ms_spent_in_io weighted_ms_spent_in_io";
    by_device(counters::disks()?, "device", NAMES)
}

pub(super) fn netdev(_: &JobContext) -> FunctionResult {
    const NAMES: &str = "rx_bytes rx_packets rx_errs rx_drop rx_fifo rx_frame rx_compressed \
        rx_multicast tx_bytes tx_packets tx_errs tx_drop tx_fifo tx_colls tx_carrier tx_compressed";
    by_device(counters::interfaces()?, "iface", NAMES)
}

pub(super) fn netstats(_: &JobContext) -> FunctionResult {
    let (text, mut all) = (proc("net/netstat")?, Map::new());
    // Each group has a line of names, and then one of numbers.
    let mut lines = text.lines().filter_map(|line| line.split_once(':'));
    while let (Some((group, names)), Some((_, numbers))) = (lines.next(), lines.next()) {
        all.insert(group, named(names, &mut numbers.split_whitespace().map(number)));
    }
    ok(all)
}

pub(super) fn nproc(_: &JobContext) -> FunctionResult {
    let status = proc("self/status")?;
    let mask = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed:"));
    let digits = mask.ok_or("The kernel does not tell")?.chars().filter_map(|it| it.to_digit(16));
    // The mask may name processors that are not there.
    let online = skosh_os::usage::processor_times(true)?.len() as u32;
    ok(digits.map(u32::count_ones).sum::<u32>().min(online))
}

pub(super) fn version(_: &JobContext) -> FunctionResult {
    ok(proc("version")?.trim())
}

pub(super) fn vmstats(_: &JobContext) -> FunctionResult {
    let text = proc("vmstat")?;
    let pairs = text.lines().filter_map(|line| line.split_once(' '));
    ok(Map(pairs.map(|(name, count)| (name.into(), number(count))).collect()))
}
