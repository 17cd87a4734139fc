//! The functions of `schedule`.

use skosh_api::{policy::PillarPolicy, schedule, schedule::ENABLED};
use skosh_data::{
    map, output,
    output::{Format, Style, python_str},
    value::{Map, Value},
};

use crate::{
    job::{FunctionResult, JobContext, Return, arguments::invalid},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
    schedule::stored::Stored,
};

pub(super) const BODIES: FunctionBodies = &[("schedule.list", Blocking(list))];

fn list(job: &JobContext) -> FunctionResult {
    let given = &job.arguments;
    let held = |invocation: &crate::job::Invocation<'_>, _| {
        invocation.shared.daemon().map(|daemon| daemon.policy().0).into()
    };
    let policy = match job.on_agent_thread(held, Value::Nil)? {
        Value::Map(policy) => PillarPolicy(policy),
        // `skosh-minion call` has no running agent, so it reads the stored policy.
        _ => {
            let stored = Stored::read(&job.settings.state_dir);
            stored.map_err(|error| format!("The stored schedule cannot be read: {error}"))?.policy
        }
    };
    let (own, mut listed) = (&job.settings.schedule, Map::new());
    let pillar = policy.schedule().unwrap_or_else(|why| {
        listed.insert("error", format!("the pillar's schedule: {why}"));
        Map::new()
    });
    let sources = match given.text("where").as_deref() {
        None => &[&pillar, own][..],
        Some("pillar") => &[&pillar],
        Some("opts") => &[own],
        Some(_) => return Err(invalid("where", "must be 'opts' or 'pillar'")),
    };
    let (as_yaml, show_all) = (given.flag("return_yaml")?, given.flag("show_all")?);
    for source in sources {
        for ((name, options), entry) in source.iter().zip(schedule::parse_entries(source)) {
            let Some(entry) = entry else {
                listed.insert(ENABLED, options.clone());
                continue;
            };
            let name = python_str(name);
            let mut options = options.as_map().cloned().unwrap_or_default();
            options.0.retain(|(_, value)| *value != Value::Nil);
            let is_enabled = entry.as_ref().is_ok_and(|entry| entry.enabled);
            options.insert(ENABLED, is_enabled);
            options.insert("name", &name[..]);
            if let Err(why) = entry {
                options.insert("error", why.to_string());
            }
            if as_yaml {
                options.insert("saved", own.get(&name).is_some());
            }
            listed.remove(&name);
            if (is_enabled || given.flag("show_disabled")?) && (show_all || !name.starts_with("__"))
            {
                listed.insert(name, options);
            }
        }
    }
    let style = Style { format: Format::Yaml, ..Style::default() };
    let value = match as_yaml {
        true => output::render(&map! { "schedule" => listed }, &style).into(),
        false => listed.into(),
    };
    Ok(Return { value, retcode: 0 })
}
