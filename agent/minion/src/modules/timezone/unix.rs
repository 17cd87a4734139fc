//! The time zone on Linux, which is where `/etc/localtime` leads.

use std::path::{Path, PathBuf};

use crate::{
    job::{JobContext, plain_word},
    system::{
        Error, Result, files,
        files::{Attributes, Place, Text},
    },
};

const LOCALTIME: &str = "/etc/localtime";
/// Debian and Gentoo also keep the zone's name, in this file.
const NAME_FILE: &str = "/etc/timezone";
const ADJTIME: &str = "/etc/adjtime";

/// The file with a zone's rules, which must exist.
fn rules(zone: &str) -> Result<PathBuf> {
    if Path::new("/etc/TZ").is_symlink() || cfg!(target_os = "macos") {
        return Err(Error::unsupported(
            "The time zone is not supported by Skosh on this system".into(),
        ));
    }
    let path = files::below("/usr/share/zoneinfo".as_ref(), plain_word("time zone", zone)?)?;
    match files::read(&path).is_ok_and(|rules| rules.starts_with(b"TZif")) {
        true => Ok(path),
        false => Err(format!("Zone does not exist: {}", path.display()).into()),
    }
}

fn linked() -> Option<String> {
    Some(files::shown(&Path::new(LOCALTIME).read_link().ok()?).split_once("zoneinfo/")?.1.into())
}

fn named() -> Option<String> {
    Some(std::fs::read_to_string(NAME_FILE).ok()?.trim().into())
}

pub(super) fn get(_: &JobContext) -> Result<String> {
    let unset = || (!files::is_taken(LOCALTIME.as_ref())).then(|| "UTC".into());
    linked().or_else(named).or_else(unset).ok_or_else(|| "Unable to determine timezone".into())
}

pub(super) fn is(job: &JobContext, zone: &str) -> Result<bool> {
    let is_copy =
        || files::read(LOCALTIME.as_ref()).ok() == rules(zone).and_then(|it| files::read(&it)).ok();
    Ok(match get(job) {
        Ok(current) => current == zone,
        Err(_) => is_copy(),
    })
}

/// Tells systemd, if it is running. Returns whether that worked.
fn tell_systemd(job: &JobContext, verb: &str, value: &str) -> bool {
    Path::new("/run/systemd/system").is_dir() && job.tool(&["timedatectl", verb, value]).is_ok()
}

pub(super) fn set(job: &JobContext, zone: &str) -> Result<()> {
    let rules = rules(zone)?;
    tell_systemd(job, "set-timezone", zone);
    files::link_over(Place::of(LOCALTIME.as_ref())?.entry(), &rules, &Attributes::default())?;
    if [NAME_FILE, "/etc/debian_version"].iter().any(|path| Path::new(path).exists()) {
        files::write(NAME_FILE.as_ref(), format!("{zone}\n").as_bytes())?;
    }
    // Older releases of Red Hat and SUSE keep the name here.
    let path = Path::new("/etc/sysconfig/clock");
    let text = Text::read(path, None)?;
    let edited = |line: &str| match line.split_once('=') {
        Some((key @ ("ZONE" | "TIMEZONE"), _)) => format!("{key}=\"{zone}\"\n"),
        _ => line.into(),
    };
    let body = String::from_iter(text.body.split_inclusive('\n').map(edited));
    if body == text.body { Ok(()) } else { text.write(path, &body) }
}

pub(super) fn clock_is_utc() -> bool {
    !std::fs::read_to_string(ADJTIME).is_ok_and(|text| text.lines().nth(2) == Some("LOCAL"))
}

pub(super) fn set_clock(job: &JobContext, is_utc: bool) -> Result<bool> {
    if !tell_systemd(job, "set-local-rtc", if is_utc { "false" } else { "true" }) {
        // The first two lines are the clock's drift, and when it was last set.
        let old = Text::read(ADJTIME.as_ref(), None)?.body;
        let [drift, set] =
            [(0, "0.0 0 0.0"), (1, "0")].map(|(at, none)| old.lines().nth(at).unwrap_or(none));
        let new = format!("{drift}\n{set}\n{}\n", if is_utc { "UTC" } else { "LOCAL" });
        files::write(ADJTIME.as_ref(), new.as_bytes())?;
    }
    Ok(true)
}

/// The C library reads the zone once, so another process is asked about the present one.
pub(super) fn date(job: &JobContext, format: &str) -> Result<String> {
    Ok(job.tool(&["date", format])?.trim().into())
}

pub(super) fn offset(job: &JobContext) -> Result<String> {
    date(job, "+%z")
}
