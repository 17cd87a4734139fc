//! The functions of `grains`.

use skosh_data::{
    glob, merge,
    output::{is_truthy, python_str},
    traverse,
    value::{Map, Value},
};

use super::{edit, file};
use crate::{
    job::{
        FunctionResult, Invocation, Return, arguments,
        arguments::{Bound, invalid},
        ok,
    },
    modules::registry::{
        FunctionBodies,
        FunctionBody::{Blocking, Now},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("grains.append", Blocking(edit::append)),
    ("grains.delkey", Blocking(|job| edit::set_to(job, Value::Nil, true))),
    ("grains.delval", Blocking(edit::delval)),
    ("grains.equals", Now(equals)),
    ("grains.filter_by", Now(filter_by)),
    ("grains.get", Now(get)),
    ("grains.has_value", Now(has_value)),
    ("grains.item", Now(item)),
    ("grains.items", Now(items)),
    ("grains.ls", Now(ls)),
    ("grains.remove", Blocking(edit::remove)),
    ("grains.set", Blocking(edit::set)),
    ("grains.setval", Blocking(file::setval)),
    ("grains.setvals", Blocking(file::setvals)),
];

/// What `sanitize` puts in place of each grain that would name the machine.
const MASKS: [(&str, &str); 6] = [
    ("domain", "DOMAINNAME"),
    ("fqdn", "MINION.DOMAINNAME"),
    ("id", "MINION.DOMAINNAME"),
    ("host", "MINION"),
    ("localhost", "MINION"),
    ("nodename", "MINION"),
];

fn get(invocation: &Invocation<'_>) -> FunctionResult {
    Ok(look_up(invocation, invocation.arguments.get("key")).into())
}

fn item(invocation: &Invocation<'_>) -> FunctionResult {
    let mut grains = Map::new();
    for path in &invocation.arguments.rest {
        grains.insert(path.clone(), look_up(invocation, path));
    }
    sanitized(invocation, grains)
}

fn items(invocation: &Invocation<'_>) -> FunctionResult {
    let grains = invocation.shared.grains().as_map().cloned();
    sanitized(invocation, grains.unwrap_or_default())
}

fn ls(invocation: &Invocation<'_>) -> FunctionResult {
    let grains = invocation.shared.grains();
    let mut names: Vec<String> = Vec::new();
    for (name, _) in grains.as_map().iter().flat_map(|grains| grains.iter()) {
        let name = arguments::text(name);
        names.insert(names.partition_point(|other| *other < name), name);
    }
    Ok(names.into_iter().collect::<Value>().into())
}

fn look_up(invocation: &Invocation<'_>, path: &Value) -> Value {
    let delimiter = invocation.arguments.text("delimiter");
    let grains = invocation.shared.grains();
    let found = traverse::get(&grains, &arguments::text(path), delimiter.as_deref().unwrap_or(":"));
    found.unwrap_or(invocation.arguments.get("default")).clone()
}

fn sanitized(invocation: &Invocation<'_>, mut grains: Map) -> FunctionResult {
    if invocation.arguments.flag("sanitize")? {
        for (name, mask) in MASKS {
            if grains.get(name).is_some() {
                grains.insert(name, mask);
            }
        }
    }
    Ok(Value::Map(grains).into())
}

/// The grain at the path that the argument `name` holds.
fn named_by(invocation: &Invocation<'_>, name: &str) -> Option<Value> {
    let path = arguments::text(invocation.arguments.get(name));
    traverse::get(&invocation.shared.grains(), &path, ":").cloned()
}

fn has_value(invocation: &Invocation<'_>) -> FunctionResult {
    ok(named_by(invocation, "key").is_some())
}

fn equals(invocation: &Invocation<'_>) -> FunctionResult {
    let grain = named_by(invocation, "key").as_ref().map(python_str).unwrap_or_default();
    ok(grain == python_str(invocation.arguments.get("value")))
}

fn filter_by(invocation: &Invocation<'_>) -> FunctionResult {
    choose_row(&invocation.arguments, named_by(invocation, "grain"))
}

/// The row of a `filter_by` for the grain, or the pillar's value, that was `found`.
pub(in crate::modules) fn choose_row(given: &Bound, found: Option<Value>) -> FunctionResult {
    let table = given.get("lookup_dict").as_map();
    let table = table.ok_or_else(|| invalid("lookup_dict", "must be a map"))?;
    let row = |fits: &dyn Fn(&Value) -> bool| {
        table.iter().find(|(key, _)| fits(key)).map(|(_, row)| row).filter(|it| **it != Value::Nil)
    };
    let grain = found.unwrap_or(Value::List(Vec::new()));
    let mut wanted = grain.as_list().unwrap_or(std::slice::from_ref(&grain)).iter().map(python_str);
    let chosen = wanted.find_map(|text| row(&|key| glob::matches(&python_str(key), &text)));
    let mut value = chosen.or_else(|| row(&|key| key == given.get("default"))).cloned();
    match (row(&|key| is_truthy(key) && key == given.get("base")), &value) {
        (base, None) => value = base.cloned(),
        (Some(base @ Value::Map(_)), Some(own @ Value::Map(_))) => {
            value = Some(merge::values(base.clone(), own.clone()));
        }
        (Some(Value::Map(_)), _) => return Err(invalid("base", "needs rows that are maps")),
        _ => {}
    }
    let value = match (value.unwrap_or_default(), given.get("merge")) {
        (value, extra) if !is_truthy(extra) => value,
        (value @ (Value::Nil | Value::Map(_)), extra @ Value::Map(_)) => {
            merge::values(value, extra.clone())
        }
        _ => return Err(invalid("merge", "must be a map, and so must the row")),
    };
    Ok(Return { value, retcode: 0 })
}
