//! The functions of `saltutil`.

mod refresh;

use skosh_data::value::Value;
use skosh_os::Signal;

use crate::{
    job::{FunctionResult, Invocation},
    modules::registry::{
        FunctionBodies,
        FunctionBody::{Later, Now},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("saltutil.find_job", Now(find_job)),
    ("saltutil.kill_job", Now(|invocation| signal_job(invocation, Signal::Kill))),
    ("saltutil.refresh_grains", Later(refresh::grains)),
    ("saltutil.refresh_pillar", Later(refresh::pillar)),
    ("saltutil.running", Now(running)),
    ("saltutil.sync_all", Later(refresh::sync_all)),
    ("saltutil.term_job", Now(|invocation| signal_job(invocation, Signal::Terminate))),
];

fn running(invocation: &Invocation<'_>) -> FunctionResult {
    Ok(invocation.job.describe_others(None).into_iter().collect::<Value>().into())
}

fn find_job(invocation: &Invocation<'_>) -> FunctionResult {
    let found = invocation.job.describe_others(Some(&jid(invocation))).pop();
    Ok(Value::Map(found.unwrap_or_default()).into())
}

fn signal_job(invocation: &Invocation<'_>, signal: Signal) -> FunctionResult {
    let jid = jid(invocation);
    let sent = |pid| format!("Signal {} sent to job {jid} at pid {pid}", signal as i32);
    Ok(Value::Str(invocation.shared.signal(&jid, signal).map(sent).unwrap_or_default()).into())
}

fn jid(invocation: &Invocation<'_>) -> String {
    invocation.arguments.text("jid").unwrap_or_default()
}
