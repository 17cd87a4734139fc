//! The time zone on Windows, through `tzutil`.

use crate::{job::JobContext, system::Result};

/// Each line has a zone's name on Unix, and then its name on Windows, where `~` stands for
/// ` Standard Time`. These are the pairs of Unicode's CLDR that Salt knows.
const ZONES: &str = include_str!("windows_zones.txt");

/// Both names of a zone that is given by either.
fn names(zone: &str) -> Option<(&'static str, String)> {
    let pairs = ZONES.lines().filter_map(|line| line.split_once(' '));
    let mut pairs = pairs.map(|(unix, windows)| (unix, windows.replace('~', " Standard Time")));
    pairs.find(|(unix, windows)| {
        unix.eq_ignore_ascii_case(zone) || windows.eq_ignore_ascii_case(zone)
    })
}

fn known(zone: &str) -> Result<(&'static str, String)> {
    names(zone).ok_or_else(|| format!("Invalid timezone passed: {zone}").into())
}

pub(super) fn get(job: &JobContext) -> Result<String> {
    let printed = job.tool(&["tzutil", "/g"])?;
    Ok(names(printed.trim().trim_end_matches("_dstoff")).map_or("Unknown", |(unix, _)| unix).into())
}

pub(super) fn is(job: &JobContext, zone: &str) -> Result<bool> {
    Ok(known(zone)?.0 == get(job)?)
}

pub(super) fn set(job: &JobContext, zone: &str) -> Result<()> {
    job.tool(&["tzutil", "/s", &known(zone)?.1])?;
    if is(job, zone)? { Ok(()) } else { Err("tzutil left the time zone as it was".into()) }
}

/// Windows keeps its hardware clock in local time, and Salt does not change that.
pub(super) fn clock_is_utc() -> bool {
    false
}

pub(super) fn set_clock(_: &JobContext, _: bool) -> Result<bool> {
    Ok(false)
}

pub(super) fn offset(_: &JobContext) -> Result<String> {
    let minutes = skosh_os::machine::utc_offset() / 60;
    let sign = if minutes < 0 { '-' } else { '+' };
    Ok(format!("{sign}{:02}{:02}", minutes.abs() / 60, minutes.abs() % 60))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_is_found_by_either_name_in_any_case() {
        let berlin = Some(("Europe/Berlin", "W. Europe Standard Time".into()));
        assert_eq!(
            [names("europe/berlin"), names("W. EUROPE Standard Time")],
            [berlin.clone(), berlin]
        );
        assert_eq!(names("UTC").unwrap().1, "UTC");
        assert_eq!(names("/s"), None);
    }
}
