//! `pillar` and `config`. Each call asks the master, since this machine keeps only its standing orders.

use skosh_api::requests::{PILLAR, Pillar};
use skosh_data::{
    map, traverse,
    value::{Map, Value},
};

use crate::job::{
    Failure, FunctionResult, JobContext, Return,
    arguments::{invalid, text},
};

fn fetch(work: &JobContext) -> Result<Value, Failure> {
    let request = Pillar {
        pillarenv: work.arguments.text("pillarenv"),
        grains: work.settings.grains.clone(),
    };
    Ok(work.ask_master(PILLAR, request.into_value())?)
}

/// Whatever keys the data has, reading it has succeeded.
fn data(value: Value) -> FunctionResult {
    Ok(Return { value, retcode: 0 })
}

fn look_up(work: &JobContext, data: &Value, key: &Value) -> Option<Value> {
    let delimiter = work.arguments.text("delimiter");
    traverse::get(data, &text(key), delimiter.as_deref().unwrap_or(":")).cloned()
}

/// Maps are merged at every depth. Anything else is replaced.
fn merge(under: Value, over: Value) -> Value {
    match (under, over) {
        (Value::Map(mut under), Value::Map(over)) => {
            for (key, value) in over.0 {
                let old = under.iter().find(|(other, _)| *other == key).map(|(_, old)| old.clone());
                under.insert(key, merge(old.unwrap_or_default(), value));
            }
            under.into()
        }
        (_, over) => over,
    }
}

pub(crate) fn items(work: &JobContext) -> FunctionResult {
    match work.arguments.get("pillar") {
        _ if !work.arguments.rest.is_empty() => item(work),
        Value::Nil => data(fetch(work)?),
        over @ Value::Map(_) => data(merge(fetch(work)?, over.clone())),
        _ => Err(invalid("pillar", "must be a map")),
    }
}

pub(crate) fn item(work: &JobContext) -> FunctionResult {
    let (pillar, mut found) = (fetch(work)?, Map::new());
    let default = Some(work.arguments.get("default")).filter(|it| **it != Value::Nil);
    for key in &work.arguments.rest {
        let value = look_up(work, &pillar, key).or(default.cloned());
        found.insert(key.clone(), value.unwrap_or("".into()));
    }
    data(found.into())
}

pub(crate) fn get(work: &JobContext) -> FunctionResult {
    let (default, merges) = (work.arguments.get("default").clone(), work.arguments.flag("merge")?);
    data(match (look_up(work, &fetch(work)?, work.arguments.get("key")), default) {
        (Some(Value::List(found)), Value::List(mut all)) if merges => {
            let more: Vec<_> = found.into_iter().filter(|item| !all.contains(item)).collect();
            all.extend(more);
            all.into()
        }
        (Some(found), default) if merges => merge(default, found),
        (found, default) => found.unwrap_or(default),
    })
}

/// Looks in the settings, then the grains, then pillar.
pub(crate) fn config_get(work: &JobContext) -> FunctionResult {
    let (given, settings) = (&work.arguments, &work.settings);
    let grains = work.on_agent_thread(|request, _| request.shared.grains().clone(), Value::Nil)?;
    let masters: Vec<Value> = settings.masters.iter().map(|it| it.to_string().into()).collect();
    let options = map! {
        "id" => grains.get("id").cloned(),
        "master" => if let [only] = &masters[..] { only.clone() } else { masters.into() },
        "config_dir" => crate::system::files::shown(&settings.config_dir),
        "state_dir" => crate::system::files::shown(&settings.state_dir),
        "log_file" => crate::system::files::shown(&settings.log.file),
        "process_count_max" => settings.process_count_max as i64,
        "grains" => settings.grains.clone(),
    };
    for (omission, place) in
        [("omit_opts", Some(options)), ("omit_grains", Some(grains)), ("omit_pillar", None)]
    {
        if !given.flag(omission)? {
            let place = place.map_or_else(|| fetch(work), Ok)?;
            if let Some(found) = look_up(work, &place, given.get("key")) {
                return data(merge(given.get("default").clone(), found));
            }
        }
    }
    data(given.get("default").clone())
}
