//! The functions of `event`.

use std::time::Duration;

use skosh_api::event;
use skosh_core::board::QUEUED;
use skosh_data::{
    args::Arguments,
    map,
    output::is_truthy,
    value::{Map, Value},
};

use crate::{
    job::{
        FunctionResult, Invocation, Pending, arguments, environment, requests::RequestError,
        workers::within,
    },
    modules::{
        dispatch::dispatch,
        registry::{FunctionBodies, FunctionBody::Later},
    },
    spool::EVENTS,
};

/// How long a master has to take an event, before that is kept for later.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) const BODIES: FunctionBodies =
    &[("event.fire_master", Later(fire_master)), ("event.send", Later(send))];

fn send<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async {
        let (given, mut data) = (&invocation.arguments, Map::new());
        if is_truthy(given.get("with_env")) {
            let all = environment::variables(invocation.job);
            data.insert("environ", chosen(all, given.get("with_env")));
        }
        if is_truthy(given.get("with_grains")) {
            let all = invocation.shared.grains().as_map().cloned().unwrap_or_default();
            data.insert("grains", chosen(all, given.get("with_grains")));
        }
        let runs = &invocation.shared.settings().runs;
        if is_truthy(given.get("with_pillar")) {
            let whole = Arguments {
                positional: Vec::new(),
                named: Map(vec![("unmask".into(), true.into())]),
            };
            let all = Box::pin(dispatch(invocation.job, "pillar.items", &whole, false)).await?;
            let all =
                all.value.as_map().filter(|_| all.retcode == 0).ok_or("Pillar failed to render")?;
            data.insert("pillar", chosen(all.clone(), given.get("with_pillar")));
        }
        if given.flag("with_env_opts")? {
            data.insert("saltenv", runs.saltenv.clone());
            data.insert("pillarenv", runs.pillarenv.clone());
        }
        let own = match given.get("data") {
            Value::Map(own) => &own.0[..],
            Value::Nil => &[],
            _ => return Err(arguments::invalid("data", "must be a map")),
        };
        for (name, value) in given.extra.iter().chain(own) {
            data.insert(name.clone(), value.clone());
        }
        fire(invocation, data.into()).await
    })
}

fn fire_master<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(fire(invocation, invocation.arguments.get("data").clone()))
}

/// Succeeds once a master has the event, or it is on the disk to wait for one.
async fn fire(invocation: &Invocation<'_>, data: Value) -> FunctionResult {
    let shared = invocation.shared;
    let event = map! { "tag" => invocation.arguments.text("tag"), "data" => data, QUEUED => true };
    event::check(&shared.id(), &event).map_err(|why| why.to_string())?;
    if shared.daemon().is_none_or(|daemon| daemon.has_master() && !daemon.has_waiting_events()) {
        match within(PATIENCE, invocation.ask_master(EVENTS.request, &event)).await {
            Some(Ok(Value::Str(why))) => return Err(why.into()),
            Some(Ok(taken)) => return Ok(taken.into()),
            None | Some(Err(RequestError::NoMaster(_) | RequestError::Refused(_))) => {}
            Some(Err(error)) => return Err(error.into()),
        }
    }
    EVENTS.keep(shared, &event)?;
    Ok(Value::from(true).into())
}

/// Keeps only the names in `wanted` if that is a list, and otherwise everything.
fn chosen(mut all: Map, wanted: &Value) -> Map {
    all.0.retain(|(name, _)| wanted.as_list().is_none_or(|wanted| wanted.contains(name)));
    all
}
