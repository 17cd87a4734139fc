//! The functions of `state` that are given their states, and those that manage runs.

use skosh_api::requests::Compile;
use skosh_data::{
    encoding, map,
    value::{Map, Value},
};

use super::DISABLED;
use crate::{
    job::{
        Failure, FunctionResult, JobContext,
        arguments::{invalid, text},
        ok,
    },
    system::files,
};

pub(super) fn test(job: &JobContext) -> FunctionResult {
    let mut named = job.arguments.by_name();
    named.insert("test", true);
    job.call("state.apply", Vec::new(), named)
}

fn data(job: &JobContext) -> Result<Map, Failure> {
    job.arguments.get("data").as_map().cloned().ok_or_else(|| invalid("data", "must be a map"))
}

pub(super) fn high(job: &JobContext) -> FunctionResult {
    super::perform(job, Compile { arguments: data(job)?, ..super::request(job, "high")? })
}

/// As in Salt, the return is the state's own result, with no key above it.
pub(super) fn low(job: &JobContext) -> FunctionResult {
    let mut arguments = data(job)?;
    let mut take = |key| {
        let found = arguments.remove(key).map(|value| text(&value));
        found.ok_or_else(|| invalid("data", &format!("needs the key '{key}'")))
    };
    let (state, name) = (format!("{}.{}", take("state")?, take("fun")?), take("name")?);
    arguments.0.retain(|(key, _)| !text(key).starts_with("__"));
    let mut returned =
        super::perform(job, Compile { state, name, arguments, ..super::request(job, "single")? })?;
    if let Value::Map(results) = &mut returned.value
        && results.len() == 1
    {
        returned.value = results.0.remove(0).1;
    }
    Ok(returned)
}

pub(super) fn template(job: &JobContext) -> FunctionResult {
    let name = text(job.arguments.get("tem"));
    let path = format!("{}.sls", name.strip_suffix(".sls").unwrap_or(&name));
    let bytes = files::read(&files::absolute(&path)?)?;
    let source = encoding::decode(&bytes).map_err(|error| format!("{path}: {error}"))?;
    super::run_named(job, "template", source.into())
}

pub(super) fn running(job: &JobContext) -> FunctionResult {
    let mut sentences = Vec::new();
    if !job.arguments.flag("concurrent")? {
        let jobs = job.call("saltutil.running", Vec::new(), Map::new())?.value;
        for other in jobs.as_list().unwrap_or_default() {
            let [fun, jid] = ["fun", "jid"].map(|key| other.get(key).map(text).unwrap_or_default());
            sentences.extend(super::is_run(&fun).then(|| super::running(&fun, &jid).into()));
        }
    }
    ok(sentences)
}

pub(super) fn list_disabled(job: &JobContext) -> FunctionResult {
    job.call("grains.get", vec![DISABLED.into()], Map::new())
}

pub(super) fn switch(job: &JobContext, disables: bool) -> FunctionResult {
    let before = list_disabled(job)?.value.as_list().unwrap_or_default().to_vec();
    let (mut after, mut lines) = (before.clone(), Vec::new());
    for name in job.arguments.list("states") {
        let entry = Value::from(&name[..]);
        let is_done = after.contains(&entry) == disables;
        let (already, verb) =
            (if is_done { "already " } else { "" }, if disables { "dis" } else { "en" });
        lines.push(format!("Info: {name} state {already}{verb}abled."));
        match (is_done, disables) {
            (true, _) => {}
            (_, true) => after.push(entry),
            (_, false) => after.retain(|other| *other != entry),
        }
    }
    if after != before {
        job.call("grains.setval", vec![DISABLED.into(), after.into()], Map::new())?;
    }
    ok(map! { "res" => true, "msg" => lines.join("\n") })
}
