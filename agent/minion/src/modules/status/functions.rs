//! The functions of `status`.

use skosh_data::{calendar::WallTime, map};
use skosh_os::machine;

#[cfg(unix)]
use super::kernel;
use super::{masters, running};
use crate::{
    job::{FunctionResult, JobContext, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
};

pub(super) const BODIES: FunctionBodies = &[
    #[cfg(unix)]
    ("status.all_status", Blocking(kernel::all_status)),
    #[cfg(unix)]
    ("status.cpuinfo", Blocking(kernel::cpuinfo)),
    #[cfg(windows)]
    ("status.cpuload", Blocking(crate::modules::ps::machine::cpu_percent)),
    #[cfg(unix)]
    ("status.cpustats", Blocking(kernel::cpustats)),
    #[cfg(unix)]
    ("status.diskstats", Blocking(kernel::diskstats)),
    ("status.diskusage", Blocking(running::diskusage)),
    #[cfg(unix)]
    ("status.loadavg", Blocking(loadavg)),
    ("status.master", Blocking(masters::master)),
    ("status.meminfo", Blocking(meminfo)),
    #[cfg(unix)]
    ("status.netdev", Blocking(kernel::netdev)),
    #[cfg(unix)]
    ("status.netstats", Blocking(kernel::netstats)),
    #[cfg(unix)]
    ("status.nproc", Blocking(kernel::nproc)),
    #[cfg(unix)]
    ("status.pid", Blocking(running::pid)),
    ("status.ping_master", Blocking(masters::ping_master)),
    ("status.procs", Blocking(running::procs)),
    #[cfg(unix)]
    ("status.time", Blocking(running::time)),
    ("status.uptime", Blocking(uptime)),
    #[cfg(unix)]
    ("status.version", Blocking(kernel::version)),
    #[cfg(unix)]
    ("status.vmstats", Blocking(kernel::vmstats)),
    #[cfg(unix)]
    ("status.w", Blocking(running::w)),
];

fn meminfo(_: &JobContext) -> FunctionResult {
    ok(machine::memory()?)
}

#[cfg(unix)]
fn loadavg(_: &JobContext) -> FunctionResult {
    let [one, five, fifteen] = machine::load()?;
    ok(map! { "1-min" => one, "5-min" => five, "15-min" => fifteen })
}

fn uptime(_: &JobContext) -> FunctionResult {
    let seconds = machine::uptime()?;
    let since = WallTime(skosh_host::clock::wall().0.saturating_sub(seconds * 1_000_000));
    let (iso, seconds) = (since.to_string().replace(' ', "T").replace('Z', ""), seconds as i64);
    ok(map! {
        "seconds" => seconds, "since_iso" => iso, "since_t" => (since.0 / 1_000_000) as i64,
        "days" => seconds / 86_400, "time" => format!("{}:{}", seconds / 3600 % 24, seconds / 60 % 60),
    })
}
