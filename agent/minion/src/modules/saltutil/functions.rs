//! `saltutil`: watching and ending other jobs.

use skosh_data::value::Value;
use skosh_os::Signal;

use crate::job::{FunctionResult, Invocation};

pub(crate) fn running(request: &Invocation<'_>) -> FunctionResult {
    Ok(request.job.describe_others(None).into_iter().collect::<Value>().into())
}

pub(crate) fn find_job(request: &Invocation<'_>) -> FunctionResult {
    let found = request.job.describe_others(Some(&jid(request))).pop();
    Ok(Value::Map(found.unwrap_or_default()).into())
}

pub(crate) fn signal_job(request: &Invocation<'_>, signal: Signal) -> FunctionResult {
    let jid = jid(request);
    let sent = |pid| format!("Signal {} sent to job {jid} at pid {pid}", signal as i32);
    Ok(Value::Str(request.shared.signal(&jid, signal).map(sent).unwrap_or_default()).into())
}

fn jid(request: &Invocation<'_>) -> String {
    request.arguments.text("jid").unwrap_or_default()
}
