//! `test`: functions for trying out the link and the typing of arguments.

use skosh_data::{map, value::Value};

use crate::job::{
    FunctionResult, Invocation, Pending, arguments, arguments::JOB_FACT_PREFIX, running, workers,
};

pub(crate) fn arg(request: &Invocation<'_>) -> FunctionResult {
    let mut named = request.arguments.extra.clone();
    for (name, fact) in request.job.describe().0 {
        named.insert(format!("{JOB_FACT_PREFIX}{}", arguments::text(&name)), fact);
    }
    Ok(map! { "args" => request.arguments.rest.clone(), "kwargs" => named }.into())
}

pub(crate) fn echo(request: &Invocation<'_>) -> FunctionResult {
    Ok(request.arguments.get("text").clone().into())
}

pub(crate) fn sleep<'a>(request: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async {
        let length = request.arguments.seconds("length")?.unwrap_or_default();
        match workers::within(length, request.job.signalled()).await {
            Some(signal) => Err(running::ended(signal, "")),
            None => Ok(Value::Bool(true).into()),
        }
    })
}
