//! The functions of `ps` about the whole machine, with psutil's names for the figures.

use std::time::Duration;

use skosh_data::value::{Map, Value};
use skosh_os::{Mount, Space, facts, usage};

use crate::job::{Failure, FunctionResult, JobContext, ok};
#[cfg(unix)]
use crate::system::counters::{self, Row};

const DEFAULT_INTERVAL: Duration = Duration::from_millis(100);

/// A share in hundredths, to one decimal place.
pub(super) fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 {
        ((part / whole).clamp(0.0, 1.0) * 1000.0 + 0.5) as u32 as f64 / 10.0
    } else {
        0.0
    }
}

/// Adds how much of the `total` is in use, which is all but the figure `unused`.
pub(in crate::modules) fn with_use(mut figures: Map, unused: &str) -> Map {
    let [total, unused] =
        ["total", unused].map(|key| figures.get(key).and_then(Value::as_int).unwrap_or(0));
    figures.insert("used", total - unused);
    figures.insert("percent", percent((total - unused) as f64, total as f64));
    figures
}

pub(super) fn boot_time(job: &JobContext) -> FunctionResult {
    let booted = usage::boot_time()?;
    job.arguments.text("time_format").map_or(ok(booted), |format| formatted(booted, &format))
}

pub(in crate::modules) fn formatted(seconds: i64, format: &str) -> FunctionResult {
    cfg_select! {
        unix => ok(usage::format_time(seconds, format).ok_or("The format of the time cannot be used")?),
        _ => Err(Failure::from(format!(
            "Writing the time {seconds} as '{format}' is not supported on Windows"
        ))
        .unsupported()),
    }
}

pub(super) fn num_cpus(_: &JobContext) -> FunctionResult {
    let mut grains = Map::new();
    facts::processors(&mut grains)?;
    ok(grains.remove("num_cpus"))
}

fn one_or_each(mut values: Vec<Value>, of_each: bool) -> FunctionResult {
    if of_each { ok(values) } else { ok(values.pop()) }
}

pub(super) fn cpu_times(job: &JobContext) -> FunctionResult {
    let of_each = job.arguments.flag("per_cpu")?;
    one_or_each(usage::processor_times(of_each)?.into_iter().map(Value::Map).collect(), of_each)
}

/// The seconds that a processor was busy, and all its seconds.
fn busy_and_all(times: &Map) -> (f64, f64) {
    let (mut busy, mut all) = (0.0, 0.0);
    for (kind, seconds) in times.iter() {
        match (kind.as_str(), seconds) {
            // The time of guests is a part of the user's time already.
            (Some("guest" | "guest_nice"), _) => {}
            (Some("idle" | "iowait"), Value::Float(seconds)) => all += seconds,
            (_, Value::Float(seconds)) => (busy, all) = (busy + seconds, all + seconds),
            _ => {}
        }
    }
    (busy, all)
}

pub(in crate::modules) fn cpu_percent(job: &JobContext) -> FunctionResult {
    let (of_each, interval) = (job.arguments.flag("per_cpu")?, job.arguments.seconds("interval")?);
    let before = usage::processor_times(of_each)?;
    job.sleep(interval.filter(|it| !it.is_zero()).unwrap_or(DEFAULT_INTERVAL))?;
    let share = |(before, after): (&Map, &Map)| {
        let (before, after) = (busy_and_all(before), busy_and_all(after));
        percent(after.0 - before.0, after.1 - before.1).into()
    };
    one_or_each(before.iter().zip(&usage::processor_times(of_each)?).map(share).collect(), of_each)
}

pub(in crate::modules) fn disk_usage(path: &str) -> Result<Map, Failure> {
    let space = usage::space(path).map_err(|error| format!("{path}: {error}"))?;
    let (Space { total, used, available, .. }, mut figures) = (space, Map::new());
    for (name, bytes) in [("total", total), ("used", used), ("free", available)] {
        figures.insert(name, bytes);
    }
    figures.insert("percent", percent(used as f64, used as f64 + available as f64));
    Ok(figures)
}

pub(super) fn partitions(job: &JobContext, with_usage: bool) -> FunctionResult {
    let (wants_all, mut found) = (job.arguments.flag("all")?, Vec::new());
    for mount in usage::mounts()?.into_iter().filter(|mount| wants_all || mount.is_physical) {
        let Mount { device, point, kind, options, .. } = mount;
        // Asking about an automount point would mount it.
        let figures = (with_usage && kind != "autofs").then(|| disk_usage(&point).ok());
        let mut about = figures.flatten().unwrap_or_default();
        about.insert("device", if device == "none" { String::new() } else { device });
        for (name, text) in [("mountpoint", point), ("fstype", kind), ("opts", options)] {
            about.insert(name, text);
        }
        found.push(about.into());
    }
    ok(found)
}

/// Adds up the rows. Each column is a name, the index of its counter, and what one count stands for.
#[cfg(unix)]
fn totals(rows: &[Row], columns: &[(&str, usize, i64)]) -> Map {
    let mut totals = Map::new();
    for &(name, index, unit) in columns {
        totals.insert(name, rows.iter().filter_map(|row| row.1.get(index)).sum::<i64>() * unit);
    }
    totals
}

/// The totals of the row that is `wanted`, or False if there is none, or else of all that count.
#[cfg(unix)]
fn counted(
    mut rows: Vec<Row>,
    wanted: Option<String>,
    counts: fn(&str) -> bool,
    columns: &[(&str, usize, i64)],
) -> FunctionResult {
    rows.retain(|(name, _)| wanted.as_ref().map_or_else(|| counts(name), |wanted| name == wanted));
    if rows.is_empty() && wanted.is_some() { ok(false) } else { ok(totals(&rows, columns)) }
}

#[cfg(unix)]
pub(super) fn network_io_counters(job: &JobContext) -> FunctionResult {
    const COLUMNS: &[(&str, usize, i64)] = &[
        ("bytes_sent", 8, 1),
        ("bytes_recv", 0, 1),
        ("packets_sent", 9, 1),
        ("packets_recv", 1, 1),
        ("errin", 2, 1),
        ("errout", 10, 1),
        ("dropin", 3, 1),
        ("dropout", 11, 1),
    ];
    counted(counters::interfaces()?, job.arguments.text("interface"), |_| true, COLUMNS)
}

#[cfg(unix)]
pub(super) fn disk_io_counters(job: &JobContext) -> FunctionResult {
    const COLUMNS: &[(&str, usize, i64)] = &[
        ("read_count", 2, 1),
        ("write_count", 6, 1),
        ("read_bytes", 4, 512),
        ("write_bytes", 8, 512),
        ("read_time", 5, 1),
        ("write_time", 9, 1),
        ("read_merged_count", 3, 1),
        ("write_merged_count", 7, 1),
        ("busy_time", 11, 1),
    ];
    // A partition's counts are a part of its disk's.
    let is_disk =
        |name: &str| std::path::Path::new("/sys/block").join(name.replace('/', "!")).exists();
    counted(counters::disks()?, job.arguments.text("device"), is_disk, COLUMNS)
}
