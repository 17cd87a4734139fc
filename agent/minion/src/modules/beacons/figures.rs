//! The beacons that compare the machine's figures with limits.

#![cfg_attr(target_os = "macos", allow(dead_code, reason = "most of the figures are not there"))]

use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_os::{processes, usage};

use super::entry::{Options, Probe, expected, matches_start, no_option, number, regex};
use crate::{
    job::{Failure, arguments::text},
    modules::ps::machine::{disk_usage, with_use},
};

fn percent(figures: &Map) -> f64 {
    if let Some(Value::Float(percent)) = figures.get("percent") { *percent } else { 0.0 }
}

/// Each option is a pattern for a whole mount point, with the share that may be in use.
pub(super) fn diskusage(options: &mut Options) -> Result<Probe, Failure> {
    let mut limits = Vec::new();
    for (mount, limit) in std::mem::take(&mut options.0.0) {
        let mut pattern = text(&mount);
        // No mount point is a plain word, so that is a misspelt option.
        if pattern.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_') {
            return Err(no_option(&mount));
        }
        let limit = number(&pattern, &limit)?;
        if cfg!(windows) {
            // A drive is written as `c:\`, whose last character would escape the `$`.
            let drive = pattern.trim_end_matches('$').strip_suffix(":\\");
            pattern =
                ["(?i)", &drive.map_or(pattern.clone(), |it| [it, ":\\\\"].concat())].concat();
        }
        limits.push((regex(&(pattern + "$"))?, limit));
    }
    if limits.is_empty() {
        return Err("it needs a mount point, such as `/: 90%`".into());
    }
    Ok(Probe::blocking(Box::new(move |found| {
        // Asking about an automount point would mount it.
        for mount in usage::mounts()?.iter().filter(|mount| mount.kind != "autofs") {
            for (pattern, limit) in &limits {
                if matches_start(pattern, &mount.point)?
                    && let Ok(figures) = disk_usage(&mount.point)
                    && percent(&figures) >= *limit
                {
                    let data = map! { "diskusage" => percent(&figures), "mount" => &*mount.point };
                    found.push((String::new(), data));
                }
            }
        }
        Ok(())
    })))
}

pub(super) fn memusage(options: &mut Options) -> Result<Probe, Failure> {
    let limit = number("percent", &options.required("percent")?)?;
    Ok(Probe::blocking(Box::new(move |found| {
        let used = percent(&with_use(usage::memory()?, "available"));
        found.extend((used >= limit).then(|| (String::new(), map! { "memusage" => used })));
        Ok(())
    })))
}

pub(super) fn ps(options: &mut Options) -> Result<Probe, Failure> {
    let mut wanted = Vec::new();
    for (name, status) in options.subjects("processes")? {
        wanted.push(match status.as_str() {
            Some("running") => (name, true, "Running"),
            Some("stopped") => (name, false, "Stopped"),
            _ => return Err(expected(&name, "'running' or 'stopped'", &status)),
        });
    }
    Ok(Probe::blocking(Box::new(move |found| {
        let all = processes::list()?;
        for (name, runs, word) in &wanted {
            if all.iter().any(|it| it.name == *name && it.status != "zombie") == *runs {
                found.push((String::new(), map! { &**name => *word }));
            }
        }
        Ok(())
    })))
}

#[cfg(unix)]
pub(super) fn load(options: &mut Options) -> Result<Probe, Failure> {
    let mut limits = LoadLimits::read(options)?;
    Ok(Probe::blocking(Box::new(move |found| {
        let now @ [one, five, fifteen] = skosh_os::machine::load()?;
        if limits.are_passed_by(now) {
            found.push((String::new(), map! { "1m" => one, "5m" => five, "15m" => fifteen }));
        }
        Ok(())
    })))
}

#[cfg(unix)]
pub(super) struct LoadLimits {
    /// The lowest and the highest of each average that are fine.
    ranges: [[f64; 2]; 3],
    only_changes: bool,
    emits_at_start: bool,
    /// For each average at the last poll, whether it was too low and whether it was too high.
    last: Option<[[bool; 2]; 3]>,
}

#[cfg(unix)]
impl LoadLimits {
    pub(super) fn read(options: &mut Options) -> Result<Self, Failure> {
        let mut averages = Options::of("averages", &options.required("averages")?)?;
        let mut ranges = [[f64::MIN, f64::MAX]; 3];
        for (name, range) in ["1m", "5m", "15m"].into_iter().zip(&mut ranges) {
            let Some(given) = averages.take(name) else { continue };
            let Some([low, high]) = given.as_list() else {
                return Err(expected(name, "a list of two numbers", &given));
            };
            *range = [number(name, low)?, number(name, high)?];
        }
        averages.finish()?;
        Ok(Self {
            ranges,
            only_changes: options.flag("onchangeonly")?.unwrap_or(false),
            emits_at_start: options.flag("emitatstartup")?.unwrap_or(true),
            last: None,
        })
    }

    pub(super) fn are_passed_by(&mut self, averages: [f64; 3]) -> bool {
        let now = [0, 1, 2].map(|it| {
            let [low, high] = self.ranges[it];
            [averages[it] < low, averages[it] > high]
        });
        let at_start = if self.emits_at_start { Default::default() } else { now };
        let before = self.last.replace(now).unwrap_or(at_start);
        let mut pairs = now.as_flattened().iter().zip(before.as_flattened());
        pairs.any(|(is_out, was_out)| *is_out && !(self.only_changes && *was_out))
    }
}
