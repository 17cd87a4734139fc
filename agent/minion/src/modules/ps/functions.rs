//! The functions of `ps`.

use skosh_os::usage;

use super::{machine, processes};
use crate::{
    job::{arguments::text, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
};

pub(super) const BODIES: FunctionBodies = &[
    ("ps.boot_time", Blocking(machine::boot_time)),
    ("ps.cpu_percent", Blocking(machine::cpu_percent)),
    ("ps.cpu_times", Blocking(machine::cpu_times)),
    #[cfg(unix)]
    ("ps.disk_io_counters", Blocking(machine::disk_io_counters)),
    ("ps.disk_partition_usage", Blocking(|job| machine::partitions(job, true))),
    ("ps.disk_partitions", Blocking(|job| machine::partitions(job, false))),
    ("ps.disk_usage", Blocking(|job| ok(machine::disk_usage(&text(job.arguments.get("path")))?))),
    ("ps.get_pid_list", Blocking(processes::get_pid_list)),
    #[cfg(unix)]
    ("ps.get_users", Blocking(|_| ok(usage::logins()?))),
    ("ps.kill_pid", Blocking(processes::kill_pid)),
    #[cfg(unix)]
    ("ps.network_io_counters", Blocking(machine::network_io_counters)),
    ("ps.num_cpus", Blocking(machine::num_cpus)),
    ("ps.pgrep", Blocking(processes::pgrep)),
    ("ps.pkill", Blocking(processes::pkill)),
    ("ps.proc_info", Blocking(processes::proc_info)),
    #[cfg(unix)]
    ("ps.psaux", Blocking(processes::psaux)),
    ("ps.status", Blocking(processes::status)),
    ("ps.swap_memory", Blocking(|_| ok(machine::with_use(usage::swap()?, "free")))),
    ("ps.top", Blocking(processes::top)),
    ("ps.total_physical_memory", Blocking(|_| ok(usage::memory()?.remove("total")))),
    ("ps.virtual_memory", Blocking(|_| ok(machine::with_use(usage::memory()?, "available")))),
];
