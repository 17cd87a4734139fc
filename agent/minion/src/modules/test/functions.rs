//! The functions of `test`.

use skosh_data::{map, value::Value};

use crate::{
    build_info,
    job::{
        FunctionResult, Invocation, Pending, arguments, arguments::JOB_FACT_PREFIX, running,
        workers,
    },
    modules::registry::{
        FunctionBodies,
        FunctionBody::{Later, Now},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("test.arg", Now(arg)),
    ("test.echo", Now(echo)),
    ("test.false", Now(|_| Ok(Value::Bool(false).into()))),
    ("test.ping", Now(|_| Ok(Value::Bool(true).into()))),
    ("test.sleep", Later(sleep)),
    ("test.true", Now(|_| Ok(Value::Bool(true).into()))),
    ("test.version", Now(|_| Ok(Value::from(build_info::version()).into()))),
];

fn arg(invocation: &Invocation<'_>) -> FunctionResult {
    let mut named = invocation.arguments.extra.clone();
    for (name, fact) in invocation.job.describe().0 {
        named.insert(format!("{JOB_FACT_PREFIX}{}", arguments::text(&name)), fact);
    }
    Ok(map! { "args" => invocation.arguments.rest.clone(), "kwargs" => named }.into())
}

fn echo(invocation: &Invocation<'_>) -> FunctionResult {
    Ok(invocation.arguments.get("text").clone().into())
}

fn sleep<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async {
        let length = invocation.arguments.seconds("length")?.unwrap_or_default();
        match workers::within(length, invocation.job.signalled()).await {
            Some(signal) => Err(running::ended(signal, "")),
            None => Ok(Value::Bool(true).into()),
        }
    })
}
