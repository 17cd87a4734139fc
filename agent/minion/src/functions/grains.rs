//! `grains`: reading what the agent has gathered.

use skosh_host::traverse;
use skosh_host::value::{Map, Value};

use super::{Outcome, Request, arguments};

/// What `sanitize` puts in place of each grain that would name the machine.
const MASKS: [(&str, &str); 6] = [
    ("domain", "DOMAINNAME"),
    ("fqdn", "MINION.DOMAINNAME"),
    ("id", "MINION.DOMAINNAME"),
    ("host", "MINION"),
    ("localhost", "MINION"),
    ("nodename", "MINION"),
];

pub(super) fn get(request: &Request<'_>) -> Outcome {
    Ok(look_up(request, request.arguments.get("key")).into())
}

pub(super) fn item(request: &Request<'_>) -> Outcome {
    let mut grains = Map::new();
    for path in &request.arguments.rest {
        grains.insert(path.clone(), look_up(request, path));
    }
    sanitized(request, grains)
}

pub(super) fn items(request: &Request<'_>) -> Outcome {
    let grains = request.context.grains.borrow().as_map().cloned();
    sanitized(request, grains.unwrap_or_default())
}

pub(super) fn ls(request: &Request<'_>) -> Outcome {
    let grains = request.context.grains.borrow();
    let mut names: Vec<String> = Vec::new();
    for (name, _) in grains.as_map().iter().flat_map(|grains| grains.iter()) {
        let name = arguments::text(name);
        names.insert(names.partition_point(|other| *other < name), name);
    }
    Ok(names.into_iter().collect::<Value>().into())
}

fn look_up(request: &Request<'_>, path: &Value) -> Value {
    let delimiter = request.arguments.text("delimiter");
    let grains = request.context.grains.borrow();
    let found = traverse::get(&grains, &arguments::text(path), delimiter.as_deref().unwrap_or(":"));
    found.unwrap_or(request.arguments.get("default")).clone()
}

fn sanitized(request: &Request<'_>, mut grains: Map) -> Outcome {
    if request.arguments.flag("sanitize")? {
        for (name, mask) in MASKS {
            if grains.get(name).is_some() {
                grains.insert(name, mask);
            }
        }
    }
    Ok(Value::Map(grains).into())
}
