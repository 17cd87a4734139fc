//! The end of a trial: the wait for a master, and the keeping or the undoing.

use std::{pin::Pin, rc::Rc, time::Duration};

use skosh_api::{call::Call, requests::Compile};
use skosh_data::{
    args::Arguments,
    output::is_truthy,
    value::{Map, Value},
};
use skosh_host::disk;
use smol::future::FutureExt;

use super::{NOTE, kept_plan, record::Record};
use crate::{
    apply::{Done, State, StateFn, add_note, apply},
    job::{
        Failure, FunctionResult, Invocation, Job, JobContext, Return, Shared,
        arguments::{Bound, text},
        running::RunningJob,
    },
    modules::{blocking, registry},
};

/// How often the wait may begin. A machine that the change makes restart must not wait for ever.
const MAX_WAITS: u32 = 2;
/// What a job is listed as while its trial is concluded.
const FUNCTION: &str = "state.apply";

/// Looks for a master for so long. It gives what stood in the way, unless one was reached.
type Reach<'a> = &'a dyn Fn(Duration) -> Pin<Box<dyn Future<Output = Option<String>>>>;

/// Gives the job's final return. `returned` is its function's, or nil after a restart.
pub(crate) async fn conclude(
    shared: &Rc<Shared>,
    jid: &str,
    returned: Return,
    reach: Reach<'_>,
) -> Return {
    let state_dir = shared.settings().state_dir.clone();
    let begin = {
        let state_dir = state_dir.clone();
        move || {
            let mut record = Record::read(&state_dir)?;
            record.waits += 1;
            drop(record.write());
            Some((record.seconds, record.waits, record.returned.is_some()))
        }
    };
    // A disk that does not answer now may have the record, and then the next start finds it.
    let Ok(Some((seconds, waits, has_ended))) = disk::call(&state_dir, begin) else {
        return returned;
    };
    let outcome = async {
        let why = match (has_ended, waits) {
            (false, _) => Some("The run was cut short".into()),
            (_, ..=MAX_WAITS) => {
                let again = if waits > 1 { " again" } else { "" };
                log::info!("job {jid} is on trial{again} for {seconds} s");
                wait(&listed(shared, jid)?, seconds, reach).await
            }
            _ => Some("The minion restarted again and again, or during the undoing".into()),
        };
        // This is listed anew, since a job that has been signalled can run no command.
        let job = listed(shared, jid)?;
        let arguments = Bound::unchecked(&Arguments {
            positional: vec![why.into(), returned.value],
            named: Map::new(),
        });
        blocking::perform(&Invocation { shared, job: &job, arguments }, FUNCTION, settle).await
    };
    outcome.await.unwrap_or_else(|failure| failure.into_return(FUNCTION))
}

/// Lists the job again, so that a master sees it running and can signal it. It has had its turn.
fn listed(shared: &Rc<Shared>, jid: &str) -> Result<RunningJob, Failure> {
    let job = Job { jid: jid.into(), fun: FUNCTION.into(), call: Call::default(), master: None };
    RunningJob::new(shared.clone(), job, false).inspect(|job| job.set_pid(std::process::id()))
}

/// Returns why the changes must be undone, if they must.
async fn wait(job: &RunningJob, seconds: u32, reach: Reach<'_>) -> Option<String> {
    let ended = async {
        job.signalled().await;
        Some("The job was ended".into())
    };
    let looked = async {
        let obstacle = reach(Duration::from_secs(seconds.into())).await?;
        Some(format!("No master was reached on a new connection within {seconds} s{obstacle}"))
    };
    ended.or(looked).await
}

/// Its arguments are why the changes must be undone or nil, and what the run's function returned.
fn settle(job: &JobContext) -> FunctionResult {
    let mut record =
        Record::read(&job.settings.state_dir).ok_or("The record of the trial is gone")?;
    let [why, own] = &job.arguments.rest[..] else { return Err("The trial has no verdict".into()) };
    let Value::Str(why) = why else {
        let mut returned = record.returned.take().unwrap_or_else(|| own.clone().into());
        // In this order, a power cut can lose the kept plan but never leave the one before it.
        record.has_plan.then(|| kept_plan::commit(&job.settings));
        record.remove()?;
        log::info!("job {} has passed its trial", job.jid);
        let comment = "A master was reached on a new connection, so the changes are kept.";
        add_note(&mut returned, [NOTE, "kept"], comment.into(), Map::new());
        return Ok(returned);
    };
    // From here on a restart goes on undoing, even if a master can be reached by then.
    record.waits = MAX_WAITS;
    drop(record.write());
    log::error!("job {} is undone: {why}", job.jid);
    kept_plan::discard(&job.settings);
    let [restored, mut faults] = record.files.restore();
    let run_again = run_watchers(job, &record, &mut faults);
    faults.extend(record.remove().err().map(|why| why.to_string().into()));

    let base = record.returned.as_ref().map_or(own, |it| &it.value);
    let (mut results, mut lasting) = (base.as_map().cloned().unwrap_or_default(), Vec::new());
    for (tag, result) in &mut results.0 {
        let (tag, Value::Map(result)) = (text(tag), result) else { continue };
        if record.states.contains(&tag) {
            let comment = result.get("comment").map(text).unwrap_or_default();
            result
                .insert("comment", comment + "\nThis was undone, since the run failed its trial.");
            result.insert("result", false);
        } else if result.get("changes").is_some_and(is_truthy) && !is_watcher(&record, &tag) {
            lasting.push(tag.into());
        }
    }
    let mut changes = Map(vec![("undone".into(), restored.into())]);
    for (key, list) in [("run_again", run_again), ("not_undone", lasting), ("failed", faults)] {
        changes.0.extend((!list.is_empty()).then(|| (key.into(), list.into())));
    }
    let rest = match results.is_empty() {
        true => {
            "What else it had done, such as commands and packages, is not known and not undone."
        }
        false => "Commands, packages and other changes cannot be undone.",
    };
    let mut returned = Return { value: results.into(), retcode: 0 };
    add_note(
        &mut returned,
        [NOTE, "undone"],
        format!("{why}, so the run's files were put back. {rest}"),
        changes,
    );
    Ok(returned)
}

/// Whether the key of a result is that of a watcher, or of its listener.
fn is_watcher(record: &Record, tag: &str) -> bool {
    let tag = tag.replacen("_|-listener_", "_|-", 1);
    record
        .watchers
        .states
        .iter()
        .any(|low| tag.starts_with(&[&*low.state, &low.id, &low.name, ""].join("_|-")))
}

/// Returns the keys of those that ran, and adds to `faults` for those that failed.
fn run_watchers(job: &JobContext, record: &Record, faults: &mut Vec<Value>) -> Vec<Value> {
    let around = |state: &mut State<'_>, body: StateFn| {
        if !state.run.results.is_empty() {
            return body(state);
        }
        state.change("undone", true);
        Ok(Done(String::new()))
    };
    let ran = job.set_patience(Some(0));
    let ran = ran.and_then(|_| {
        apply(job, &record.watchers, &Compile::default(), false, &registry::STATES, &around)
    });
    let ran =
        ran.map_err(|why| faults.push(why.to_string().into())).map_or(Value::Nil, |it| it.value);
    let mut done = Vec::new();
    for (tag, result) in ran.as_map().into_iter().flat_map(|results| results.iter().skip(1)) {
        match result.get("comment").filter(|_| result.get("result") == Some(&false.into())) {
            Some(comment) => faults.push([text(tag), text(comment)].join(": ").into()),
            None => {
                done.extend(result.get("changes").filter(|it| is_truthy(it)).map(|_| tag.clone()))
            }
        }
    }
    done
}
