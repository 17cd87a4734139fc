//! `skosh`: runs a function on the minions that a target matches.
//!
//! This file settles which minions get the job. `run` gives it to them, and `report` prints.

mod flags;
mod live;
mod report;
mod run;

use std::{num::NonZeroUsize, process::ExitCode};

use skosh_core::time::Duration;
use skosh_data::{
    args::{self, Arguments},
    glob,
    output::python_str,
    value::{Map, Value},
};
use skosh_host::{entropy, settings::MasterSettings};

use self::{flags::Flags, report::Report, run::Run};
use super::{
    Error,
    client::{self, Client},
    remark,
    targets::{self, NO_MINIONS},
    warn,
};
use crate::control::{
    KeyRow, KeyState, Packed, Publication, Targeting,
    queue::{Pace, Portion, RolloutPlan},
};

const DEFAULT_SAFE_SIZE: Portion = Portion::Count(8);

pub fn main() -> ExitCode {
    super::salt_flags::main(run)
}

fn run(flags: &Flags) -> Result<ExitCode, Error> {
    flags.log.apply();
    let (settings, calls) = (flags.config.locate()?, flags.calls()?);
    let (mut client, printer) =
        (Client::connect(&settings)?, flags.output.printer(&settings.written)?);
    let whole = flags.kind.read(flags.target(), flags.compound);
    if flags.preview_target {
        let ids: Vec<_> = accepted(&mut client, &whole)?.into_iter().map(|key| key.id).collect();
        if ids.is_empty() {
            return targets::explain_no_match(&mut client, &whole, flags.target());
        }
        printer.print(&ids.into_iter().collect());
        return Ok(ExitCode::SUCCESS);
    }
    let mut steps = publications(flags, &settings, &whole, &calls)?;
    if let Some(count) = flags.subset {
        let chosen = subset(&mut client, &steps, count)?;
        if chosen.is_empty() && !accepted(&mut client, &whole)?.is_empty() {
            return Err(Error::Usage(
                "no minion of the target answers and has the function".into(),
            ));
        }
        let chosen = if chosen.is_empty() { whole.clone() } else { targets::list_of(&chosen) };
        steps.iter_mut().for_each(|step| step.target = chosen.clone());
    }

    let mut report = Report::new(flags, &settings.written, printer, &steps);
    let mut batch_size = batch_size(flags, &settings.written, &mut client, &steps[0], &mut report)?;
    if let Some(batch) = batch_size.take_if(|_| flags.detach) {
        let batch_wait_ms = flags.batch_wait.map_or(0, Duration::as_millis);
        let plan = RolloutPlan { batch, batch_wait_ms, max_failures: flags.max_failures() };
        steps[0].pace = Pace::Rollout(plan);
    }
    let mut run = Run::new(flags, &mut client, &mut report, steps);
    if !run.start(batch_size)? {
        report.narrate(NO_MINIONS);
        return targets::explain_no_match(&mut client, &whole, flags.target());
    } else if flags.detach {
        return Ok(ExitCode::SUCCESS);
    }
    run.finish()
}

fn accepted(client: &mut Client, target: &Targeting) -> Result<Vec<KeyRow>, Error> {
    let mut keys = client.keys(Some(target.clone()))?;
    keys.retain(|key| key.state == KeyState::Accepted);
    Ok(keys)
}

/// The flag, if one is given, that needs the master to do the whole command as one job.
fn flag_for_one_job(flags: &Flags) -> Option<&'static str> {
    let given = [
        (flags.detach, "--async"),
        (flags.queue.is_some(), "--queue"),
        (flags.jid.is_some(), "--jid"),
    ];
    given.into_iter().find_map(|(is_given, flag)| is_given.then_some(flag))
}

/// A job for each function. There is at least one.
fn publications(
    flags: &Flags,
    settings: &MasterSettings,
    target: &Targeting,
    calls: &[(String, Arguments)],
) -> Result<Vec<Publication>, Error> {
    if let Some(flag) = flag_for_one_job(flags).filter(|_| calls.len() > 1) {
        return Err(Error::Usage(format!("{flag} is not supported with a compound command")));
    }
    let timeout = flags.timeout.unwrap_or(settings.timeout);
    let metadata = flags.metadata.as_deref().map(args::typed);
    let publication = |(function, arguments): &(String, Arguments)| Publication {
        lifetime_ms: flags.queue.unwrap_or(timeout).as_millis(),
        pace: if flags.queue.is_some() { Pace::Queued } else { Pace::AtOnce },
        jid: flags.jid.clone(),
        is_watched: flags.follow,
        timeout_ms: (!flags.detach).then_some(timeout.as_millis()),
        metadata: metadata.as_ref().map(Packed::new),
        ..Publication::new(target.clone(), function, arguments, client::user(), timeout)
    };
    Ok(calls.iter().map(publication).collect())
}

/// As in Salt, the minions are first asked for their functions, and one that lacks any is passed
/// over.
fn subset(
    client: &mut Client,
    steps: &[Publication],
    count: NonZeroUsize,
) -> Result<Vec<String>, Error> {
    let modules = steps.iter().filter_map(|step| step.function.split('.').next());
    let arguments = Arguments { positional: modules.map(Value::from).collect(), named: Map::new() };
    let timeout = Duration::from_millis(steps[0].timeout_ms.unwrap_or(steps[0].lifetime_ms));
    let (target, user) = (steps[0].target.clone(), client::user());
    let question = Publication::new(target, "sys.list_functions", &arguments, user, timeout);
    let mut able = Vec::new();
    for (id, answer) in client.gather(Publication { lifetime_ms: 0, ..question })? {
        let listed = answer.value();
        let names = || listed.as_list().unwrap_or_default().iter().filter_map(Value::as_str);
        if steps.iter().all(|step| names().any(|name| glob::matches(name, &step.function))) {
            able.push((entropy::bytes::<8>()?, id));
        }
    }
    able.sort();
    if (1..count.get()).contains(&able.len()) {
        warn(&format!("the subset has only {} of the {count} minions asked for", able.len()));
    }
    Ok(able.into_iter().take(count.get()).map(|(_, id)| id).collect())
}

/// The size that `-b` gives, or else that which `batch_safe_limit` imposes on a large target.
fn batch_size(
    flags: &Flags,
    settings: &Map,
    client: &mut Client,
    job: &Publication,
    report: &mut Report<'_>,
) -> Result<Option<Portion>, Error> {
    let limit = flag_or_setting(flags.batch_safe_limit, settings, "batch_safe_limit")?.unwrap_or(0);
    // The command gives each batch as a job of its own. Only a rollout is one job.
    let conflict = flag_for_one_job(flags).filter(|_| !flags.detach);
    if flags.batch_size.is_some() {
        return conflict.map_or(Ok(flags.batch_size), |flag| {
            Err(Error::Usage(format!(
                "-b with {flag} is a rollout, which the master runs; add --async"
            )))
        });
    } else if limit < 2 {
        let unused = [
            (flags.failhard, "--failhard"),
            (flags.batch_wait.is_some(), "--batch-wait"),
            (flags.max_failures.is_some(), "--max-failures"),
        ];
        return match unused.into_iter().find(|(is_given, _)| *is_given) {
            Some((_, flag)) => Err(Error::Usage(format!("{flag} needs a batch run; add -b"))),
            None => Ok(None),
        };
    } else if accepted(client, &job.target)?.len() < limit {
        return Ok(None);
    } else if let Some(flag) = conflict {
        return Err(Error::Usage(format!(
            "the target has {limit} minions or more, so `batch_safe_limit` asks for batches, which with {flag} are a rollout; add --async"
        )));
    }
    let size = flag_or_setting(flags.batch_safe_size, settings, "batch_safe_size")?;
    let notice = "\nNOTICE: Too many minions targeted, switching to batch execution.";
    // Scripts take all that `--async` prints for the line with the job's id.
    if flags.detach {
        remark(notice)
    } else {
        report.narrate(notice)
    }
    Ok(Some(size.unwrap_or(DEFAULT_SAFE_SIZE)))
}

fn flag_or_setting<T: std::str::FromStr<Err: std::fmt::Display>>(
    flag: Option<T>,
    settings: &Map,
    name: &str,
) -> Result<Option<T>, Error> {
    let wrong = |why| Error::Usage(format!("the setting `{name}` is wrong: {why}"));
    match (flag, settings.get(name)) {
        (None, Some(value)) => python_str(value).parse().map(Some).map_err(wrong),
        (flag, _) => Ok(flag),
    }
}
