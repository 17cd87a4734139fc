//! The functions of `mine`.

use skosh_api::mine::{self, Query};
use skosh_data::{
    map,
    output::is_truthy,
    value::{Map, Value},
};

use crate::{
    job::{
        Failure, FunctionResult, JobContext,
        arguments::{JOB_FACT_PREFIX, invalid, text},
        ok,
    },
    modules::{
        pillar::functions::{data, usual},
        registry::{self, FunctionBodies, FunctionBody::Blocking},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("mine.delete", Blocking(delete)),
    ("mine.flush", Blocking(|job| store(job, Map::new(), true))),
    ("mine.get", Blocking(get)),
    ("mine.send", Blocking(send)),
    ("mine.update", Blocking(update)),
    ("mine.valid", Blocking(valid)),
];

/// The call that makes one entry.
struct Definition {
    function: String,
    positional: Vec<Value>,
    named: Map,
    readers: Map,
}

impl Definition {
    /// `written` is a map of named arguments, or a list of positional ones and such maps.
    fn read(name: &Value, written: &Value) -> Self {
        let (mut positional, mut named) = (Vec::new(), Map::new());
        for item in written.as_list().unwrap_or(std::slice::from_ref(written)) {
            match item {
                Value::Map(map) => {
                    map.iter().for_each(|(key, it)| named.insert(key.clone(), it.clone()))
                }
                other if written.as_list().is_some() => positional.push(other.clone()),
                _ => {}
            }
        }
        named.0.retain(|(key, _)| !text(key).starts_with(JOB_FACT_PREFIX));
        let function = text(named.remove("mine_function").as_ref().unwrap_or(name));
        Self { function, positional, readers: mine::take_readers(&mut named), named }
    }

    fn entry(self, job: &JobContext) -> Result<Value, Failure> {
        if self.function == "mine.update" {
            return Err("it would run itself for ever".into());
        }
        let returned = job.call(&self.function, self.positional, self.named);
        let result = returned.map_err(|failure| failure.sentence(&self.function))?.value;
        Ok(mine::entry(result, self.readers))
    }
}

fn store(job: &JobContext, entries: Map, clear: bool) -> FunctionResult {
    ok(job.ask_master(mine::SEND, map! { "data" => entries, "clear" => clear })?)
}

fn delete(job: &JobContext) -> FunctionResult {
    ok(job.ask_master(mine::DELETE, map! { "fun" => text(job.arguments.get("fun")) })?)
}

fn get(job: &JobContext) -> FunctionResult {
    let given = &job.arguments;
    let query = Query {
        tgt: given.get("tgt").clone(),
        fun: given.get("fun").clone(),
        tgt_type: text(given.get("tgt_type")),
        exclude_minion: given.flag("exclude_minion")?,
    };
    data(job.ask_master(mine::GET, query.into_value())?)
}

fn send(job: &JobContext) -> FunctionResult {
    let (name, mut written) = (job.arguments.get("name"), job.arguments.rest.clone());
    written.push(job.arguments.extra.clone().into());
    let entry = Definition::read(name, &written.into()).entry(job)?;
    store(job, Map(vec![(text(name).into(), entry)]), false)
}

/// The functions of the pillar and of the settings. For one name, the settings win.
fn configured(job: &JobContext) -> Result<Map, Failure> {
    let (pillar, mut all) = (usual(job)?, Map::new());
    for source in [pillar.get(mine::FUNCTIONS), job.settings.written.get(mine::FUNCTIONS)] {
        match source.filter(|it| is_truthy(it)) {
            Some(Value::Map(map)) => {
                map.iter().for_each(|(name, it)| all.insert(name.clone(), it.clone()))
            }
            Some(_) => return Err("`mine_functions` must be a map from names to arguments".into()),
            None => {}
        }
    }
    Ok(all)
}

/// A function that fails keeps no other out of the mine, but it does fail the job.
fn update(job: &JobContext) -> FunctionResult {
    let clear = job.arguments.flag("clear")?;
    let functions = match job.arguments.get("mine_functions") {
        none if !is_truthy(none) => configured(job)?,
        Value::Map(map) => map.clone(),
        Value::List(names) => Map(names.iter().map(|name| (name.clone(), Value::Nil)).collect()),
        _ => return Err(invalid("mine_functions", "must be a map or a list")),
    };
    if functions.is_empty() {
        return ok(Value::Nil);
    }
    let (mut entries, mut faults) = (Map::new(), String::new());
    for (name, written) in functions.iter() {
        match Definition::read(name, written).entry(job) {
            Ok(entry) => entries.insert(text(name), entry),
            Err(why) => faults += &format!("\n{}: {why}", text(name)),
        }
    }
    let stored = store(job, entries, clear)?;
    if faults.is_empty() {
        return Ok(stored);
    }
    let failure = format!("These were not sent to the mine:{faults}");
    // A scheduled update keeps no result, so the log is where this can be found.
    log::warn!("{}", skosh_data::text::printable(&failure));
    Err(failure.into())
}

fn valid(job: &JobContext) -> FunctionResult {
    let (functions, mut found) = (configured(job)?, Map::new());
    for (name, written) in functions.iter() {
        let Definition { function, mut positional, named, .. } = Definition::read(name, written);
        if !registry::exists(&job.settings, &function) {
            continue;
        }
        let shown = match written {
            _ if function != text(name) => {
                positional.extend(named.0.into_iter().map(|pair| Map(vec![pair]).into()));
                map! { function => positional }
            }
            Value::Map(_) => named.into(),
            other => other.clone(),
        };
        found.insert(name.clone(), shown);
    }
    data((!functions.is_empty()).then_some(found).into())
}
