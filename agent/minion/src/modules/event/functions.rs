//! The functions of `event`.

use skosh_data::{
    map,
    output::is_truthy,
    value::{Map, Value},
};

use crate::{
    job::{Failure, Invocation, Pending, arguments},
    modules::registry::{FunctionBodies, FunctionBody::Later},
};

pub(super) const BODIES: FunctionBodies = &[("event.send", Later(send))];

fn send<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async {
        let (given, mut data) = (&invocation.arguments, Map::new());
        if is_truthy(given.get("with_env")) {
            let text = |text: std::ffi::OsString| Value::from(&*text.to_string_lossy());
            let all = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
            data.insert("environ", chosen(Map(all.collect()), given.get("with_env")));
        }
        if is_truthy(given.get("with_grains")) {
            let all = invocation.shared.grains().as_map().cloned().unwrap_or_default();
            data.insert("grains", chosen(all, given.get("with_grains")));
        }
        let own = match given.get("data") {
            Value::Map(own) => &own.0[..],
            Value::Nil => &[],
            _ => return Err(arguments::invalid("data", "must be a map")),
        };
        for (name, value) in given.extra.iter().chain(own) {
            data.insert(name.clone(), value.clone());
        }
        let event = map! { "tag" => given.text("tag"), "data" => data };
        Ok(invocation.ask_master("event.send", &event).await.map_err(Failure::from)?.into())
    })
}

/// Keeps only the names in `wanted` if that is a list, and otherwise everything.
fn chosen(mut all: Map, wanted: &Value) -> Map {
    all.0.retain(|(name, _)| wanted.as_list().is_none_or(|wanted| wanted.contains(name)));
    all
}
