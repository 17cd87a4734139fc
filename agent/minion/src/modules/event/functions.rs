//! `event`: telling the master, and Salt behind it, that something has happened.

use skosh_data::{
    map,
    value::{Map, Value},
};

use crate::job::{Failure, Invocation, Pending, arguments};

pub(crate) fn send<'a>(request: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async {
        let (given, mut data) = (&request.arguments, Map::new());
        if arguments::is_true(given.get("with_env")) {
            let text = |text: std::ffi::OsString| Value::from(&*text.to_string_lossy());
            let all = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
            data.insert("environ", chosen(Map(all.collect()), given.get("with_env")));
        }
        if arguments::is_true(given.get("with_grains")) {
            let all = request.shared.grains().as_map().cloned().unwrap_or_default();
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
        Ok(request.ask_master("event.send", &event).await.map_err(Failure::from)?.into())
    })
}

/// All of it, unless `wanted` is a list of names.
fn chosen(mut all: Map, wanted: &Value) -> Map {
    all.0.retain(|(name, _)| wanted.as_list().is_none_or(|wanted| wanted.contains(name)));
    all
}
