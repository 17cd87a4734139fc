//! The functions of `pillar`.

use skosh_api::{
    policy::{PILLAR_ERRORS, PILLAR_FAILED},
    requests::{PILLAR, Pillar},
};
use skosh_data::{
    map,
    merge::{self, Strategy},
    output::type_name,
    traverse,
    value::{Map, Value},
};

use crate::{
    job::{
        Failure, FunctionResult, Invocation, JobContext, Return,
        arguments::{invalid, text},
        mask::mask,
    },
    modules::{
        grains::functions::choose_row,
        registry::{FunctionBodies, FunctionBody::Blocking},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("pillar.data", Blocking(items)),
    ("pillar.filter_by", Blocking(filter_by)),
    ("pillar.get", Blocking(get)),
    ("pillar.item", Blocking(item)),
    ("pillar.items", Blocking(items)),
    ("pillar.keys", Blocking(keys)),
    ("pillar.ls", Blocking(|job| items_as(job, |pillar| names(&pillar)))),
    ("pillar.obfuscate", Blocking(|job| items_as(job, obfuscated))),
    ("pillar.raw", Blocking(raw)),
];

fn fetch(
    job: &JobContext,
    saltenv: Option<String>,
    pillarenv: Option<String>,
) -> Result<Value, Failure> {
    let request = Pillar { saltenv, pillarenv, grains: job.settings.grains.clone() };
    job.ask_master(PILLAR, request.into_value())
}

/// The pillar that a Salt minion holds in its memory: that of the environments in the settings. A
/// function that a state calls sees the pillar of its run.
fn held(job: &JobContext) -> Result<Value, Failure> {
    let (run, own) = (job.on_agent_thread(run_arguments, Value::Nil)?, &job.settings.runs);
    let given = |name| run.get(name).and_then(Value::as_str).map(String::from);
    let from_saltenv = given("saltenv").filter(|_| own.pillarenv_from_saltenv);
    let pillarenv = given("pillarenv").or(from_saltenv).or(own.pillarenv.clone());
    let pillar = fetch(job, given("saltenv").or(own.saltenv.clone()), pillarenv)?;
    Ok(match run.get("pillar") {
        Some(over @ Value::Map(_)) => merge::values(pillar, over.clone()),
        _ => pillar,
    })
}

/// The named arguments of the job, if it is a state run.
fn run_arguments(invocation: &Invocation<'_>, _: Value) -> Value {
    let job = invocation.job;
    job.fun.starts_with("state.").then(|| job.call.arguments.named.clone()).into()
}

/// As [`held`], but a pillar that does not render is a failure.
pub(in crate::modules) fn usual(job: &JobContext) -> Result<Value, Failure> {
    rendered(held(job)?)
}

/// The pillar of the environment that the job names. As in Salt, the master is told no `saltenv`.
fn named(job: &JobContext) -> Result<Value, Failure> {
    let runs = &job.settings.runs;
    let default = match runs.pillarenv_from_saltenv {
        true => job.arguments.text("saltenv").or(runs.saltenv.clone()),
        false => runs.pillarenv.clone(),
    };
    fetch(job, None, job.arguments.text("pillarenv").or(default))
}

/// The pillar in which to look `keys` up. If it does not render, only its errors can be asked for.
fn for_keys(job: &JobContext, keys: &[Value]) -> Result<Value, Failure> {
    let names_env = ["saltenv", "pillarenv"].iter().any(|name| job.arguments.text(name).is_some());
    let pillar = if names_env { named(job)? } else { held(job)? };
    if keys == [PILLAR_ERRORS.into()] { Ok(pillar) } else { rendered(pillar) }
}

fn rendered(pillar: Value) -> Result<Value, Failure> {
    let Some(errors) = pillar.get(PILLAR_ERRORS).and_then(Value::as_list) else {
        return Ok(pillar);
    };
    let errors: Vec<_> = errors.iter().map(text).collect();
    Err(format!("{PILLAR_FAILED} {}", errors.join(" ")).into())
}

/// Masks the values if the job asks for that, or else if the setting `pillar_mask_output` does.
fn shown(job: &JobContext, mut value: Value) -> FunctionResult {
    if job
        .arguments
        .choice("unmask")?
        .map_or(job.settings.runs.pillar_mask_output, |unmask| !unmask)
    {
        mask(&mut value);
    }
    data(value)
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
    let pillar = match job.arguments.get("pillar") {
        _ if !job.arguments.rest.is_empty() => return item(job),
        Value::Nil => named(job)?,
        over @ Value::Map(_) => merge::values(named(job)?, over.clone()),
        _ => return Err(invalid("pillar", "must be a map")),
    };
    if let Some(errors) = pillar.get(PILLAR_ERRORS) {
        return Ok(Return { value: map! { PILLAR_ERRORS => errors.clone() }, retcode: 1 });
    }
    shown(job, pillar)
}

fn item(job: &JobContext) -> FunctionResult {
    let (pillar, mut found) = (for_keys(job, &job.arguments.rest)?, Map::new());
    let default = Some(job.arguments.get("default")).filter(|it| **it != Value::Nil);
    for key in &job.arguments.rest {
        let value = look_up(job, &pillar, key).or(default.cloned());
        found.insert(key.clone(), value.unwrap_or("".into()));
    }
    shown(job, found.into())
}

fn get(job: &JobContext) -> FunctionResult {
    let (given, key) = (&job.arguments, job.arguments.get("key"));
    let (default, merges) = (given.get("default").clone(), given.flag("merge")?);
    let joins_lists = given.choice("merge_nested_lists")?;
    let strategy = match joins_lists.unwrap_or(job.settings.runs.pillar_merge_lists) {
        true => Strategy::RecurseAndJoinLists,
        false => Strategy::Recurse,
    };
    let pillar = for_keys(job, std::slice::from_ref(key))?;
    let value = match (look_up(job, &pillar, key), default) {
        (Some(Value::List(found)), Value::List(mut all)) if merges => {
            let more: Vec<_> = found.into_iter().filter(|item| !all.contains(item)).collect();
            all.extend(more);
            all.into()
        }
        (Some(Value::Map(found)), Value::Map(mut all)) if merges => {
            merge::entries(&mut all.0, found.0, strategy);
            all.into()
        }
        (found, default) => found.unwrap_or(default),
    };
    shown(job, value)
}

/// What `change` makes of the return of `pillar.items`, unless that is the pillar's errors.
fn items_as(job: &JobContext, change: fn(Value) -> Value) -> FunctionResult {
    let Return { value, retcode } = items(job)?;
    Ok(Return { value: if retcode == 0 { change(value) } else { value }, retcode })
}

fn names(map: &Value) -> Value {
    map.as_map().into_iter().flat_map(Map::iter).map(|(name, _)| name.clone()).collect()
}

fn obfuscated(value: Value) -> Value {
    match value {
        Value::Map(map) => {
            Map(map.0.into_iter().map(|(key, it)| (key, obfuscated(it))).collect()).into()
        }
        Value::List(items) => items.into_iter().map(obfuscated).collect(),
        other => format!("<{}>", type_name(&other)).into(),
    }
}

fn keys(job: &JobContext) -> FunctionResult {
    let key = job.arguments.get("key");
    match look_up(job, &usual(job)?, key) {
        Some(map @ Value::Map(_)) => data(names(&map)),
        Some(_) => Err(format!("Pillar value in key {} is not a dict", text(key)).into()),
        None => Err(format!("Pillar key not found: {}", text(key)).into()),
    }
}

fn raw(job: &JobContext) -> FunctionResult {
    let pillar = usual(job)?;
    let under = |key: String| pillar.get(&key).cloned().unwrap_or(Map::new().into());
    shown(job, job.arguments.text("key").map(under).unwrap_or(pillar))
}

fn filter_by(job: &JobContext) -> FunctionResult {
    choose_row(&job.arguments, look_up(job, &usual(job)?, job.arguments.get("pillar")))
}
