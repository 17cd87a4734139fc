//! The functions of `saltutil`.

mod refresh;

use skosh_data::{
    glob,
    value::{Map, Value},
};
use skosh_os::Signal;

use crate::{
    job::{
        FunctionResult, Invocation, JobContext,
        arguments::{self, invalid},
        ok,
    },
    modules::registry::{
        FunctionBodies,
        FunctionBody::{Blocking, Later, Now},
    },
    system::files,
};

pub(super) const BODIES: FunctionBodies = &[
    ("saltutil.clear_cache", Blocking(clear_cache)),
    ("saltutil.find_job", Now(find_job)),
    ("saltutil.is_running", Now(is_running)),
    ("saltutil.kill_all_jobs", Now(|invocation| signal_all(invocation, Signal::Kill))),
    ("saltutil.kill_job", Now(|invocation| signal_job(invocation, Signal::Kill))),
    ("saltutil.refresh_grains", Later(refresh::grains)),
    ("saltutil.refresh_modules", Now(|_| ok(true))),
    ("saltutil.refresh_pillar", Later(refresh::pillar)),
    ("saltutil.running", Now(running)),
    ("saltutil.signal_job", Now(signal_by_number)),
    ("saltutil.sync_all", Later(refresh::sync_all)),
    ("saltutil.sync_beacons", Now(sync_nothing)),
    ("saltutil.sync_engines", Now(sync_nothing)),
    ("saltutil.sync_executors", Now(sync_nothing)),
    ("saltutil.sync_grains", Later(refresh::sync_grains)),
    ("saltutil.sync_log_handlers", Now(sync_nothing)),
    ("saltutil.sync_matchers", Now(sync_nothing)),
    ("saltutil.sync_modules", Now(sync_nothing)),
    ("saltutil.sync_output", Now(sync_nothing)),
    ("saltutil.sync_outputters", Now(sync_nothing)),
    ("saltutil.sync_proxymodules", Now(sync_nothing)),
    ("saltutil.sync_renderers", Now(sync_nothing)),
    ("saltutil.sync_returners", Now(sync_nothing)),
    ("saltutil.sync_serializers", Now(sync_nothing)),
    ("saltutil.sync_states", Now(sync_nothing)),
    ("saltutil.sync_utils", Now(sync_nothing)),
    ("saltutil.term_all_jobs", Now(|invocation| signal_all(invocation, Signal::Terminate))),
    ("saltutil.term_job", Now(|invocation| signal_job(invocation, Signal::Terminate))),
];

fn running(invocation: &Invocation<'_>) -> FunctionResult {
    Ok(invocation.job.describe_others(None).into_iter().collect::<Value>().into())
}

fn find_job(invocation: &Invocation<'_>) -> FunctionResult {
    let found = invocation.job.describe_others(Some(&jid(invocation))).pop();
    Ok(Value::Map(found.unwrap_or_default()).into())
}

fn is_running(invocation: &Invocation<'_>) -> FunctionResult {
    let pattern = invocation.arguments.text("fun").unwrap_or_default();
    let mut jobs = invocation.job.describe_others(None);
    jobs.retain(|job| glob::matches(&pattern, &field(job, "fun")));
    ok(Value::from_iter(jobs))
}

fn field(job: &Map, name: &str) -> String {
    job.get(name).map(arguments::text).unwrap_or_default()
}

fn signal_job(invocation: &Invocation<'_>, signal: Signal) -> FunctionResult {
    ok(send(invocation, &jid(invocation), signal))
}

fn signal_by_number(invocation: &Invocation<'_>) -> FunctionResult {
    match arguments::integer(invocation.arguments.get("sig")) {
        Some(9) => signal_job(invocation, Signal::Kill),
        Some(15) => signal_job(invocation, Signal::Terminate),
        _ => Err(invalid("sig", "is not supported by Skosh unless it is 9 or 15").unsupported()),
    }
}

fn signal_all(invocation: &Invocation<'_>, signal: Signal) -> FunctionResult {
    let jobs = invocation.job.describe_others(None);
    ok(jobs.iter().map(|job| send(invocation, &field(job, "jid"), signal)).collect::<Value>())
}

/// Returns Salt's sentence, which is empty if there is no such job.
fn send(invocation: &Invocation<'_>, jid: &str, signal: Signal) -> String {
    let sent = |pid| format!("Signal {} sent to job {jid} at pid {pid}", signal as i32);
    invocation.shared.signal(jid, signal).map(sent).unwrap_or_default()
}

fn sync_nothing(_: &Invocation<'_>) -> FunctionResult {
    ok(Vec::new())
}

fn clear_cache(job: &JobContext) -> FunctionResult {
    for folder in ["cache", "archives"] {
        files::remove(&job.state_dir()?.join(folder))?;
    }
    ok(true)
}

fn jid(invocation: &Invocation<'_>) -> String {
    invocation.arguments.text("jid").unwrap_or_default()
}
