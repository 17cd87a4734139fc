//! The functions of `environ`.

use skosh_data::value::{Map, Value};

use super::change::{self, Change};
use crate::{
    job::{
        FunctionResult, Invocation, JobContext, Return,
        arguments::{invalid, text},
        environment, ok,
    },
    modules::registry::{
        FunctionBodies,
        FunctionBody::{Blocking, Now},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("environ.get", Now(get)),
    ("environ.has_value", Now(has_value)),
    ("environ.item", Now(item)),
    ("environ.items", Now(|it| data(environment::variables(it.job)))),
    ("environ.setenv", Blocking(setenv)),
    ("environ.setval", Blocking(setval)),
];

/// An empty variable named `result` does not make the job a failure.
fn data(variables: Map) -> FunctionResult {
    Ok(Return { value: variables.into(), retcode: 0 })
}

fn find(invocation: &Invocation<'_>, name: &Value) -> Option<Value> {
    environment::variables(invocation.job).remove(&environment::normalised(&text(name)))
}

fn or_default(invocation: &Invocation<'_>, name: &Value) -> Value {
    find(invocation, name).unwrap_or_else(|| invocation.arguments.get("default").clone())
}

fn get(invocation: &Invocation<'_>) -> FunctionResult {
    ok(or_default(invocation, invocation.arguments.get("key")))
}

fn has_value(invocation: &Invocation<'_>) -> FunctionResult {
    let wanted = invocation.arguments.get("value");
    let found = find(invocation, invocation.arguments.get("key"));
    ok(found.is_some_and(|found| *wanted == Value::Nil || found == *wanted))
}

fn item(invocation: &Invocation<'_>) -> FunctionResult {
    let (names, mut found) = (invocation.arguments.get("keys"), Map::new());
    for name in names.as_list().unwrap_or(std::slice::from_ref(names)) {
        found.insert(name.clone(), or_default(invocation, name));
    }
    data(found)
}

fn setval(job: &JobContext) -> FunctionResult {
    let given = &job.arguments;
    let wanted = Map(vec![(given.get("key").clone(), given.get("val").clone())]);
    let change = Change::new(job, &wanted, given.flag("false_unsets")?, false)?;
    ok(change::apply(job, change, false, given.get("permanent"))?.0.pop().map(|(_, value)| value))
}

fn setenv(job: &JobContext) -> FunctionResult {
    let given = &job.arguments;
    let wanted =
        given.get("environ").as_map().ok_or_else(|| invalid("environ", "must be a map"))?;
    let change = Change::new(job, wanted, given.flag("false_unsets")?, given.flag("clear_all")?)?;
    data(change::apply(job, change, given.flag("update_minion")?, given.get("permanent"))?)
}
