//! `test`: functions for trying out the link and the typing of arguments.

use skosh_host::map;
use skosh_host::value::Value;

use super::arguments::{self, JOB_FACT_PREFIX};
use super::{Outcome, Pending, Request, jobs};
use crate::workers;

pub(super) fn arg(request: &Request<'_>) -> Outcome {
    let mut named = request.arguments.extra.clone();
    for (name, fact) in request.job.describe().0 {
        named.insert(format!("{JOB_FACT_PREFIX}{}", arguments::text(&name)), fact);
    }
    Ok(map! { "args" => request.arguments.rest.clone(), "kwargs" => named }.into())
}

pub(super) fn echo(request: &Request<'_>) -> Outcome {
    Ok(request.arguments.get("text").clone().into())
}

pub(super) fn sleep<'a>(request: &'a Request<'a>) -> Pending<'a> {
    Box::pin(async {
        let length = request.arguments.seconds("length")?.unwrap_or_default();
        match workers::within(length, request.job.signalled()).await {
            Some(signal) => Err(jobs::ended(signal, "")),
            None => Ok(Value::Bool(true).into()),
        }
    })
}
