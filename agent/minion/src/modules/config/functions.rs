//! The functions of `config`.

use skosh_api::config;
use skosh_data::{
    merge::{self, Strategy},
    value::{Map, Value},
};

use crate::{
    job::{Failure, FunctionResult, JobContext},
    modules::{
        pillar::functions::{data, look_up, usual},
        registry::{FunctionBodies, FunctionBody::Blocking},
    },
};

pub(super) const BODIES: FunctionBodies = &[("config.get", Blocking(get))];

/// Looks in the settings, the grains, the pillar, the pillar's `master` and Salt's built-in values.
fn get(job: &JobContext) -> FunctionResult {
    let (given, key) = (&job.arguments, job.arguments.get("key"));
    let grains =
        job.on_agent_thread(|invocation, _| invocation.shared.grains().clone(), Value::Nil)?;
    let opts = opts(job, &grains);
    let found = match given.text("merge") {
        Some(strategy) => {
            let [pillar, master] = from_master(job)?;
            let sources = [config::fallbacks().into(), master, pillar, grains, opts];
            look_up(job, &merged(sources, &strategy), key)
        }
        None => {
            let search = |sources: [Value; 2], omissions: [&str; 2]| {
                for (source, omission) in sources.iter().zip(omissions) {
                    if let (false, Some(found)) = (given.flag(omission)?, look_up(job, source, key))
                    {
                        return Ok(Some(found));
                    }
                }
                Ok::<_, Failure>(None)
            };
            let mut found = search([opts, grains], ["omit_opts", "omit_grains"])?;
            // With `omit_pillar` no master is needed, so the pillar's `master` is left out too.
            if found.is_none() && !given.flag("omit_pillar")? {
                found = search(from_master(job)?, ["omit_pillar", "omit_master"])?;
            }
            found.or_else(|| look_up(job, &config::fallbacks().into(), key))
        }
    };
    if found.as_ref().and_then(Value::as_str).is_some_and(|text| text.starts_with("sdb://")) {
        return Err(Failure::from("A value from sdb is not supported").unsupported());
    }
    data(found.unwrap_or_else(|| given.get("default").clone()))
}

fn opts(job: &JobContext, grains: &Value) -> Value {
    let mut opts = config::opts(&job.settings.config());
    opts.insert("id", grains.get("id").cloned());
    opts.insert("grains", grains.clone());
    opts.insert("schedule", job.settings.schedule.clone());
    opts.into()
}

/// The pillar, and the master's settings that it holds under the key `master`.
fn from_master(job: &JobContext) -> Result<[Value; 2], Failure> {
    let pillar = usual(job)?;
    let master = pillar.get("master").cloned().unwrap_or_default();
    Ok([pillar, master])
}

/// Later sources win. As in Salt, any strategy but `overwrite` is `recurse`.
fn merged(sources: [Value; 5], strategy: &str) -> Value {
    let strategy = if strategy == "overwrite" { Strategy::Overwrite } else { Strategy::Recurse };
    let mut all = Map::new();
    for source in sources {
        if let Value::Map(source) = source {
            merge::entries(&mut all.0, source.0, strategy);
        }
    }
    all.into()
}
