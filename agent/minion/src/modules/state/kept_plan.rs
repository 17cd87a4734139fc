//! `keep_plan`: the last highstate, which a minion's own runs apply while no master is there.
//!
//! The plan is a [sealed file](crate::system::sealed) in [its folder](kept). It is written as `next`,
//! and takes its name once its files have been fetched and any trial is passed. Format version 1:
//!
//! ```text
//! "SKPL" 1 | {compiled: microseconds since 1970, scope: what it was compiled for, plan: its bytes}
//! ```

use std::{fs, path::Path, time::Duration};

use skosh_api::{
    plan::{File, LowState, Plan},
    policy::{BLACKOUT, GRAIN_BLACKOUT, PillarPolicy},
    requests::{Compile, Compiled},
};
use skosh_core::job::Status;
use skosh_data::{
    calendar::WallTime,
    map,
    output::is_truthy,
    value::{Map, Value},
};
use skosh_host::{clock, durable, settings::MinionSettings};

use super::{functions::DISABLED, settings};
use crate::{
    apply::{add_note, apply},
    job::{
        Failure, FunctionResult, Invocation, JobContext, arguments::text,
        results::MAX_SCHEDULED_RESULT,
    },
    modules::registry,
    schedule::{self, NOT_PLAIN},
    spool::{self, REPORTS},
    system::{
        Result as SystemResult,
        files::{At, Attributes, Content, kept},
        sealed::{self, Head},
    },
};

const HEAD: Head = b"SKPL\x01";
const NEXT: &str = "next";
/// The id of the note in a run's result.
const NOTE: &str = "kept_plan";
/// How often a run looks whether a master has come.
const PAUSE: Duration = Duration::from_millis(200);

/// Whether this run is the one that `keep_plan` is about.
pub(super) fn concerns(job: &JobContext, request: &Compile) -> bool {
    job.settings.runs.kept_plan_size.is_some()
        && request.function == "highstate"
        && !NOT_PLAIN.iter().any(|name| is_truthy(job.arguments.get(name)))
        && job.state_dir().is_ok()
}

/// Has the master compile. `None` means that there is none, and that the kept plan is to be used.
pub(super) fn compile(
    request: &mut Compile,
    job: &JobContext,
) -> Result<Option<Compiled>, Failure> {
    let holds = |test| Ok::<_, Failure>(job.on_agent_thread(test, Value::Nil)? == true.into());
    if !kept::folder(&job.settings).join(kept::PLAN).exists()
        || holds(|it, _| it.job.master.is_some().into())?
    {
        return settings::compile(request, job).map(Some);
    }
    // A minion that has just started, or whose link has only blinked, is about to have a master.
    let mut pauses = job.settings.alive_interval.as_millis() / PAUSE.as_millis() as u64;
    while !holds(|it, _| it.shared.daemon().is_none_or(|daemon| daemon.has_master()).into())? {
        if pauses == 0 {
            return Ok(None);
        }
        pauses -= 1;
        job.sleep(PAUSE)?;
    }
    job.set_patience(Some(u32::MAX))?;
    let compiled = settings::compile(request, job);
    if job.set_patience(None)? { Ok(None) } else { compiled.map(Some) }
}

/// What a plan depends on that can change on the minion while no master is there.
fn scope(job: &JobContext, request: &Compile) -> Result<Value, Failure> {
    let own = |it: &Invocation<'_>, _| {
        vec![it.shared.id().into(), it.shared.grains().get(DISABLED).cloned().into()].into()
    };
    let own = job.on_agent_thread(own, Value::Nil)?;
    Ok(vec![own, request.saltenv.clone().into(), request.pillarenv.clone().into()].into())
}

fn plan_in(stored: &Value) -> Option<Plan> {
    Plan::decode(stored.get("plan")?.as_bytes()?).ok()
}

/// Applies the kept plan. Whatever would ask a master fails at once.
pub(super) fn apply_kept(job: &JobContext, request: &Compile, is_mock: bool) -> FunctionResult {
    let refusal =
        |why: &str| Failure::from(["No master is there, and the kept plan ", why].concat());
    if let Value::Str(blackout) = job.on_agent_thread(blackout, Value::Nil)? {
        return Err(blackout.trim_start_matches("ERROR: ").into());
    }
    let stored =
        sealed::read(HEAD, &kept::folder(&job.settings).join(kept::PLAN)).unwrap_or_default();
    let mut plan = plan_in(&stored).ok_or_else(|| refusal("is damaged or cannot be read"))?;
    if stored.get("scope") != Some(&scope(job, request)?) {
        return Err(refusal(
            "is from before a change of the id, an environment or the disabled states",
        ));
    }
    settings::adjust(&mut plan, &job.settings);
    let compiled = WallTime(sealed::number(&stored, "compiled") as u64);
    let minutes = clock::wall().0.saturating_sub(compiled.0) / 60_000_000;
    let comment = format!(
        "No master was there, so the kept plan was applied. It is {} d {} h {} min old, from {compiled}.",
        minutes / 1440,
        minutes / 60 % 24,
        minutes % 60
    );
    log::warn!("job {}: {comment}", job.jid);
    job.set_patience(Some(0))?;
    let mut returned =
        apply(job, &plan, request, is_mock, &registry::STATES, &|state, body| body(state))?;
    add_note(&mut returned, [NOTE, "applied"], comment, Map::new());
    let outcome = vec![returned.retcode.into(), Value::Bytes(returned.value.encode())];
    if let Value::Str(why) = job.on_agent_thread(report_later, outcome.into())? {
        let comment = ["No master will hear of this run, since ", &why].concat();
        add_note(&mut returned, [NOTE, "unreported"], comment, Map::new());
    }
    Ok(returned)
}

/// Why the job may not run. Unlike other local calls, one that uses the kept plan obeys a blackout.
fn blackout(invocation: &Invocation<'_>, _: Value) -> Value {
    let (shared, fun) = (invocation.shared, &invocation.job.fun);
    if PillarPolicy::blackout_in(&shared.grains()).is_some_and(|it| it.blocks(fun)) {
        return GRAIN_BLACKOUT.into();
    }
    match schedule::policy(shared) {
        Ok(policy) => policy.blocks(fun).then_some(BLACKOUT).into(),
        Err(why) => why.to_string().into(),
    }
}

/// Leaves the outcome of `skosh-minion call` for the agent to deliver, or returns why it cannot. A
/// scheduled run's goes through the ledger.
fn report_later(Invocation { shared, job, .. }: &Invocation<'_>, outcome: Value) -> Value {
    let Some([retcode, body]) = outcome.as_list().filter(|_| shared.daemon().is_none()) else {
        return Value::Nil;
    };
    let room = MAX_SCHEDULED_RESULT.min(spool::room(&shared.settings()) - 1024);
    let fits = body.as_bytes().is_some_and(|bytes| bytes.len() <= room);
    let (status, body) = if fits {
        (Status::RETURNED, body.clone())
    } else {
        (Status::CUT, Value::Bytes(Vec::new()))
    };
    let report = map! {
        "jid" => &*job.jid, "fun" => &*job.fun, "fun_args" => job.call.arguments.to_salt(),
        "schedule" => "__call", "status" => u32::from(status.0), "retcode" => retcode.clone(),
        "return" => body,
    };
    REPORTS.keep(shared, &report).err().map(|why| why.to_string()).into()
}

/// The plan's different files that fit in `room`, each with its state, and how many do not.
fn chosen(plan: &Plan, mut room: u64) -> (Vec<(&File, &LowState)>, usize) {
    let (mut files, mut left_out) = (Vec::<(&File, _)>::new(), 0);
    for low in &plan.states {
        for file in low.files.iter().filter(|file| !file.path.ends_with('/')) {
            match (
                files.binary_search_by(|other| other.0.hash.cmp(&file.hash)),
                room.checked_sub(file.size),
            ) {
                (Ok(_), _) => {}
                (Err(_), None) => left_out += 1,
                (Err(index), Some(rest)) => {
                    files.insert(index, (file, low));
                    room = rest;
                }
            }
        }
    }
    (files, left_out)
}

/// How much room the plan in `path` leaves for its files, unless it is too large itself.
fn room_beside(settings: &MinionSettings, path: &Path) -> Option<u64> {
    settings.runs.kept_plan_size?.checked_sub(path.metadata().ok()?.len())
}

/// Writes the next plan, and fetches its files. The run then takes them from here.
pub(super) fn stage(
    job: &JobContext,
    request: &Compile,
    bytes: &[u8],
    plan: &Plan,
) -> SystemResult<()> {
    let (settings, folder) = (&job.settings, kept::folder(&job.settings));
    let next = folder.join(NEXT);
    let stored = map! {
        "compiled" => clock::wall().0 as i64, "scope" => scope(job, request)?,
        "plan" => Value::Bytes(bytes.into()),
    };
    drop(fs::remove_file(&next));
    durable::make_private_dir(&folder)
        .and_then(|()| sealed::write(HEAD, &next, &stored))
        .at(&next)?;
    let Some(room) = room_beside(settings, &next) else {
        fs::remove_file(&next).at(&next)?;
        return Err("the plan alone is larger than keep_plan_size".into());
    };
    tidy(settings);
    let (files, left_out) = chosen(plan, room);
    let private = Attributes::default().with_mode(cfg!(unix).then_some(0o600));
    for (file, low) in files {
        let path = kept::path_of(settings, &file.hash);
        if !path.metadata().is_ok_and(|about| about.len() == file.size) {
            let env = low.arguments.get("saltenv").map_or(low.env.clone(), text);
            Content::Remote { file: file.clone(), env }.save(job, &path, None, &private)?;
        }
    }
    match left_out {
        0 => Ok(()),
        _ => Err(format!("{left_out} of its files do not fit in keep_plan_size").into()),
    }
}

pub(super) fn note_unkept(returned: &mut crate::job::Return, why: &crate::system::Error) {
    let comment = format!("The plan is not kept whole: {why}");
    log::warn!("{comment}");
    add_note(returned, [NOTE, "incomplete"], comment, Map::new());
}

/// Makes the next plan the kept one. If there is none the old one goes, since it would undo this run.
pub(super) fn commit(settings: &MinionSettings) {
    let folder = kept::folder(settings);
    let plan = folder.join(kept::PLAN);
    if durable::rename(&folder.join(NEXT), &plan).is_err() {
        drop(fs::remove_file(&plan));
    }
    drop(durable::sync_folder_of(&plan));
    tidy(settings);
}

/// Drops the next plan, and leaves the kept one.
pub(super) fn discard(settings: &MinionSettings) {
    drop(fs::remove_file(kept::folder(settings).join(NEXT)));
    tidy(settings);
}

/// Removes the files that neither plan needs. A download that was cut stays while one is missing.
fn tidy(settings: &MinionSettings) {
    let (folder, mut needed) = (kept::folder(settings), Vec::new());
    for path in [kept::PLAN, NEXT].map(|name| folder.join(name)) {
        let plan = sealed::read(HEAD, &path).ok().as_ref().and_then(plan_in).unwrap_or_default();
        let (files, _) = chosen(&plan, room_beside(settings, &path).unwrap_or(0));
        needed.extend(files.iter().map(|(file, _)| hex::encode(file.hash)));
    }
    needed.sort_unstable();
    let is_whole = needed.iter().all(|name| folder.join(name).exists());
    for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_wanted = [kept::PLAN, NEXT].contains(&&*name) || needed.binary_search(&name).is_ok();
        if !is_wanted && (is_whole || !name.ends_with(".part")) {
            drop(fs::remove_file(entry.path()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sample_opens_and_files_are_chosen_up_to_the_bound() {
        let stored =
            sealed::decode(HEAD, include_bytes!("../../../samples/kept-plan-v1.bin")).unwrap();
        assert_eq!(sealed::number(&stored, "compiled"), 1_798_164_000_000_000);
        let mut plan = plan_in(&stored).unwrap();
        assert_eq!(plan.states[0].tag(), "file_|-motd_|-/etc/motd_|-managed");
        let small = plan.states[0].files[0].clone();
        let large = File { hash: [9; 32], size: 100, ..small.clone() };
        plan.states[0].files = vec![large, small.clone(), small];
        let counts =
            [106, 105, 99].map(|room| (chosen(&plan, room).0.len(), chosen(&plan, room).1));
        assert_eq!(counts, [(2, 0), (1, 2), (1, 1)]);
    }
}
