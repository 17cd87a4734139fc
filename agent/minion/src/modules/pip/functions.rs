//! The functions of `pip`.

use skosh_data::{map, value::Value};

use super::command::{Pip, normalised, outcome, packages};
use crate::{
    job::{FunctionResult, JobContext, Return, arguments::text, context::ToolOutput, ok},
    modules::{
        program::Given,
        registry::{FunctionBodies, FunctionBody::Blocking},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("pip.freeze", Blocking(|job| with_pip(job, |pip, _| ok(Value::from_iter(pip.freeze()?))))),
    ("pip.install", Blocking(|job| with_pip(job, install))),
    ("pip.is_installed", Blocking(|job| with_pip(job, is_installed))),
    ("pip.list", Blocking(|job| with_pip(job, list))),
    ("pip.list_upgrades", Blocking(|job| with_pip(job, |pip, _| ok(pip.outdated()?)))),
    ("pip.uninstall", Blocking(|job| with_pip(job, uninstall))),
    ("pip.upgrade", Blocking(|job| with_pip(job, upgrade))),
    ("pip.version", Blocking(|job| with_pip(job, |pip, _| ok(pip.version()?)))),
];

fn with_pip(job: &JobContext, body: fn(&Pip<'_>, Given<'_>) -> FunctionResult) -> FunctionResult {
    let arguments = job.arguments.by_name();
    body(&Pip::new(job, Given(&arguments), None)?, Given(&arguments))
}

fn finished(printed: ToolOutput) -> FunctionResult {
    Ok(Return { retcode: printed.code, value: outcome(printed) })
}

fn install(pip: &Pip<'_>, given: Given<'_>) -> FunctionResult {
    if !["pkgs", "requirements", "editable"].iter().any(|name| given.flag(name)) {
        return ok(map! { "retcode" => 0, "stdout" => "No packages to install." });
    }
    finished(pip.install(given, &packages(given))?)
}

fn uninstall(pip: &Pip<'_>, given: Given<'_>) -> FunctionResult {
    finished(pip.uninstall(given, &given.list("pkgs"))?)
}

fn is_installed(pip: &Pip<'_>, given: Given<'_>) -> FunctionResult {
    ok(pip.installed()?.get(&normalised(&text(given.get("pkgname")))).is_some())
}

fn list(pip: &Pip<'_>, given: Given<'_>) -> FunctionResult {
    let (mut installed, prefix) = (pip.installed()?, given.text("prefix").unwrap_or_default());
    installed.0.retain(|(name, _)| text(name).starts_with(&normalised(&prefix)));
    ok(installed)
}

fn upgrade(pip: &Pip<'_>, _: Given<'_>) -> FunctionResult {
    let (changes, is_whole, complaints) = pip.upgrade(&pip.outdated()?)?;
    ok(map! { "changes" => changes, "result" => is_whole, "comment" => complaints })
}
