//! Linux's counters of disks and network interfaces.

use skosh_os::usage::proc;

use crate::job::Failure;

/// A device's name, and its counters in the kernel's order.
pub(crate) type Row = (String, Vec<i64>);

fn numbers(text: &str) -> Vec<i64> {
    text.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

/// The first two numbers are the device's major and minor.
pub(crate) fn disks() -> Result<Vec<Row>, Failure> {
    let row = |line: &str| Some((line.split_whitespace().nth(2)?.into(), numbers(line)));
    Ok(proc("diskstats")?.lines().filter_map(row).collect())
}

pub(crate) fn interfaces() -> Result<Vec<Row>, Failure> {
    let row = |(name, counters): (&str, &str)| (name.trim().into(), numbers(counters));
    Ok(proc("net/dev")?.lines().filter_map(|line| line.rsplit_once(':')).map(row).collect())
}
