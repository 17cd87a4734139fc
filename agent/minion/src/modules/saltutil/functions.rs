//! `saltutil`: watching and ending other jobs.

use skosh_data::value::Value;
use skosh_os::Signal;

use crate::job::{Outcome, Request};

pub(crate) fn running(request: &Request<'_>) -> Outcome {
    Ok(request.job.describe_others(None).into_iter().collect::<Value>().into())
}

pub(crate) fn find_job(request: &Request<'_>) -> Outcome {
    let found = request.job.describe_others(Some(&jid(request))).pop();
    Ok(Value::Map(found.unwrap_or_default()).into())
}

pub(crate) fn signal_job(request: &Request<'_>, signal: Signal) -> Outcome {
    let jid = jid(request);
    let sent = |pid| format!("Signal {} sent to job {jid} at pid {pid}", signal as i32);
    Ok(Value::Str(request.context.signal(&jid, signal).map(sent).unwrap_or_default()).into())
}

fn jid(request: &Request<'_>) -> String {
    request.arguments.text("jid").unwrap_or_default()
}
