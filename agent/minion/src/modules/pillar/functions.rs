//! The functions of `pillar`.

use skosh_api::requests::{PILLAR, Pillar};
use skosh_data::{
    merge, traverse,
    value::{Map, Value},
};

use crate::{
    job::{
        Failure, FunctionResult, JobContext, Return,
        arguments::{invalid, text},
    },
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
};

pub(super) const BODIES: FunctionBodies = &[
    ("pillar.get", Blocking(get)),
    ("pillar.item", Blocking(item)),
    ("pillar.items", Blocking(items)),
];

pub(in crate::modules) fn fetch(job: &JobContext) -> Result<Value, Failure> {
    let request =
        Pillar { pillarenv: job.arguments.text("pillarenv"), grains: job.settings.grains.clone() };
    job.ask_master(PILLAR, request.into_value())
}

/// Returns data as a success, even if it has a key such as `result` with a false value.
pub(in crate::modules) fn data(value: Value) -> FunctionResult {
    Ok(Return { value, retcode: 0 })
}

pub(in crate::modules) fn look_up(job: &JobContext, data: &Value, key: &Value) -> Option<Value> {
    let delimiter = job.arguments.text("delimiter");
    traverse::get(data, &text(key), delimiter.as_deref().unwrap_or(":")).cloned()
}

fn items(job: &JobContext) -> FunctionResult {
    match job.arguments.get("pillar") {
        _ if !job.arguments.rest.is_empty() => item(job),
        Value::Nil => data(fetch(job)?),
        over @ Value::Map(_) => data(merge::values(fetch(job)?, over.clone())),
        _ => Err(invalid("pillar", "must be a map")),
    }
}

fn item(job: &JobContext) -> FunctionResult {
    let (pillar, mut found) = (fetch(job)?, Map::new());
    let default = Some(job.arguments.get("default")).filter(|it| **it != Value::Nil);
    for key in &job.arguments.rest {
        let value = look_up(job, &pillar, key).or(default.cloned());
        found.insert(key.clone(), value.unwrap_or("".into()));
    }
    data(found.into())
}

fn get(job: &JobContext) -> FunctionResult {
    let (default, merges) = (job.arguments.get("default").clone(), job.arguments.flag("merge")?);
    data(match (look_up(job, &fetch(job)?, job.arguments.get("key")), default) {
        (Some(Value::List(found)), Value::List(mut all)) if merges => {
            let more: Vec<_> = found.into_iter().filter(|item| !all.contains(item)).collect();
            all.extend(more);
            all.into()
        }
        (Some(found), default) if merges => merge::values(default, found),
        (found, default) => found.unwrap_or(default),
    })
}
