//! The functions of `service` that only systemd has.

use skosh_data::value::{Map, Value};

use crate::{
    job::{FunctionResult, JobContext, ok},
    system::services::{Service, systemctl, unit_name},
};

fn name(job: &JobContext) -> String {
    job.arguments.text("name").unwrap_or_default()
}

pub(super) fn masked(job: &JobContext) -> FunctionResult {
    ok(Service::new(job, &name(job))?.is_masked(job.arguments.flag("runtime")?))
}

pub(super) fn set_masked(job: &JobContext, masks: bool) -> FunctionResult {
    Service::new(job, &name(job))?.set_masked(masks, job.arguments.flag("runtime")?)?;
    ok(true)
}

pub(super) fn systemctl_reload(job: &JobContext) -> FunctionResult {
    systemctl(job, &["daemon-reload"])?;
    ok(true)
}

/// The units that have this word in a column of one of systemd's lists.
pub(super) fn listed(job: &JobContext, list: &str, column: usize, word: &str) -> FunctionResult {
    let units = systemctl(job, &["--full", "--no-legend", "--no-pager", list])?;
    let lines = units.lines().filter(|line| line.split_whitespace().nth(column) == Some(word));
    let mut names = Vec::from_iter(lines.filter_map(|it| unit_name(it.split_whitespace().next()?)));
    names.sort_unstable();
    ok(Value::from_iter(names))
}

fn property(key: &str, text: &str) -> Value {
    if text.starts_with('{') {
        let (text, mut parts) = (text.replace(['{', '}'], ""), Map::new());
        for (name, value) in text.split(" ; ").filter_map(|part| part.split_once('=')) {
            parts.insert(name.trim(), value.trim());
        }
        parts.into()
    } else if ["Before", "After", "Wants"].contains(&key) {
        text.split_whitespace().collect()
    } else {
        text.into()
    }
}

pub(super) fn show(job: &JobContext) -> FunctionResult {
    let (unit, mut properties) = (Service::new(job, &name(job))?.unit(), Map::new());
    for (key, text) in systemctl(job, &["show", &unit])?.lines().filter_map(|it| it.split_once('='))
    {
        properties.insert(key, property(key, text));
    }
    ok(properties)
}
