//! The functions of `timezone`.

use super::zone;
use crate::{
    job::{FunctionResult, JobContext, arguments::invalid, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
};

pub(super) const BODIES: FunctionBodies = &[
    (
        "timezone.get_hwclock",
        Blocking(|_| ok(if zone::clock_is_utc() { "UTC" } else { "localtime" })),
    ),
    ("timezone.get_offset", Blocking(|job| ok(zone::offset(job)?))),
    ("timezone.get_zone", Blocking(|job| ok(zone::get(job)?))),
    #[cfg(unix)]
    ("timezone.get_zonecode", Blocking(|job| ok(zone::date(job, "+%Z")?))),
    ("timezone.set_hwclock", Blocking(set_hwclock)),
    ("timezone.set_zone", Blocking(|job| ok(zone::set(job, &given(job)).map(|()| true)?))),
    ("timezone.zone_compare", Blocking(|job| ok(zone::is(job, &given(job))?))),
];

fn given(job: &JobContext) -> String {
    job.arguments.text("timezone").unwrap_or_default()
}

fn set_hwclock(job: &JobContext) -> FunctionResult {
    match job.arguments.text("clock").unwrap_or_default().to_lowercase().as_str() {
        clock @ ("utc" | "localtime") => ok(zone::set_clock(job, clock == "utc")?),
        _ => Err(invalid("clock", "must be UTC or localtime")),
    }
}
