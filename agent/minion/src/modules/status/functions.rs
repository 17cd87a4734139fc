//! The functions of `status`.

use skosh_data::{calendar::WallTime, map};
use skosh_os::machine;

use crate::{
    job::{FunctionResult, JobContext, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
};

pub(super) const BODIES: FunctionBodies = &[
    #[cfg(unix)]
    ("status.loadavg", Blocking(loadavg)),
    ("status.meminfo", Blocking(meminfo)),
    ("status.uptime", Blocking(uptime)),
];

fn meminfo(_: &JobContext) -> FunctionResult {
    ok(machine::memory().map_err(|error| error.to_string())?)
}

#[cfg(unix)]
fn loadavg(_: &JobContext) -> FunctionResult {
    let [one, five, fifteen] = machine::load().map_err(|error| error.to_string())?;
    ok(map! { "1-min" => one, "5-min" => five, "15-min" => fifteen })
}

fn uptime(_: &JobContext) -> FunctionResult {
    let seconds = machine::uptime().map_err(|error| error.to_string())?;
    let since = WallTime(skosh_host::clock::wall().0.saturating_sub(seconds * 1_000_000));
    let (iso, seconds) = (since.to_string().replace(' ', "T").replace('Z', ""), seconds as i64);
    ok(map! {
        "seconds" => seconds, "since_iso" => iso, "since_t" => (since.0 / 1_000_000) as i64,
        "days" => seconds / 86_400, "time" => format!("{}:{}", seconds / 3600 % 24, seconds / 60 % 60),
    })
}
