//! The functions of `config`.

use skosh_data::{map, merge, value::Value};

use crate::{
    job::{FunctionResult, JobContext},
    modules::{
        pillar::functions::{data, fetch, look_up},
        registry::{FunctionBodies, FunctionBody::Blocking},
    },
    system::files::shown,
};

pub(super) const BODIES: FunctionBodies = &[("config.get", Blocking(get))];

/// Looks in the settings, then the grains, then pillar.
fn get(job: &JobContext) -> FunctionResult {
    let (given, settings) = (&job.arguments, &job.settings);
    let grains =
        job.on_agent_thread(|invocation, _| invocation.shared.grains().clone(), Value::Nil)?;
    let masters: Vec<Value> = settings.masters.iter().map(|it| it.to_string().into()).collect();
    let options = map! {
        "id" => grains.get("id").cloned(),
        "master" => if let [only] = &masters[..] { only.clone() } else { masters.into() },
        "config_dir" => shown(&settings.config_dir),
        "state_dir" => shown(&settings.state_dir),
        "log_file" => shown(&settings.log.file),
        "process_count_max" => settings.process_count_max as i64,
        "grains" => settings.grains.clone(),
    };
    for (omission, source) in
        [("omit_opts", Some(options)), ("omit_grains", Some(grains)), ("omit_pillar", None)]
    {
        if !given.flag(omission)? {
            let source = source.map_or_else(|| fetch(job), Ok)?;
            if let Some(found) = look_up(job, &source, given.get("key")) {
                return data(merge::values(given.get("default").clone(), found));
            }
        }
    }
    data(given.get("default").clone())
}
