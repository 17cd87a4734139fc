//! The functions of `sysctl`.

use skosh_data::{map, value::Map};

use super::setting::{self, Setting, default_config, live_path};
use crate::{
    job::{FunctionResult, JobContext, arguments, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
    system::files,
};

pub(super) const BODIES: FunctionBodies = &[
    ("sysctl.assign", Blocking(assign)),
    ("sysctl.default_config", Blocking(|_| ok(default_config()))),
    ("sysctl.get", Blocking(get)),
    ("sysctl.persist", Blocking(persist)),
    ("sysctl.show", Blocking(show)),
];

fn text(job: &JobContext, argument: &str) -> String {
    arguments::text(job.arguments.get(argument))
}

fn get(job: &JobContext) -> FunctionResult {
    ok(String::from_utf8_lossy(&files::read(&live_path(&text(job, "name"))?)?).trim_end())
}

fn assign(job: &JobContext) -> FunctionResult {
    let (name, value) = (text(job, "name"), text(job, "value"));
    setting::assign(&name, &value)?;
    ok(map! { name => value })
}

fn persist(job: &JobContext) -> FunctionResult {
    let (name, value) = (text(job, "name"), text(job, "value"));
    let setting = Setting::read(&name, &value, job.arguments.text("config").as_deref())?;
    setting.persist()?;
    ok(if setting.is_live && setting.is_saved() { "Already set" } else { "Updated" })
}

fn show(job: &JobContext) -> FunctionResult {
    let listing =
        match job.arguments.get("config_file").as_str().map(files::absolute).transpose()? {
            Some(path) if !path.exists() => return ok(Vec::new()),
            Some(path) => String::from_utf8_lossy(&files::read(&path)?).into_owned(),
            // It fails for the settings that cannot be read, and still prints the others.
            None => job.try_tool(&["sysctl", "-a"])?.stdout,
        };
    let mut settings = Map::new();
    for line in listing.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        if let Some((name, value)) = line.split_once('=') {
            settings.insert(name.trim_end(), value.trim_start());
        }
    }
    ok(settings)
}
