//! Runs a job: finds its function, binds the arguments, waits for its turn and calls the body.

use std::rc::Rc;

use skosh_api::{
    catalogue::{CATALOGUE, Function, is_fixed_function},
    policy::{GRAIN_BLACKOUT, PillarPolicy},
};
use skosh_data::args::Arguments;
use skosh_host::settings::Unsupported;

use super::{blocking, custom, registry, registry::FunctionBody, sys};
use crate::job::{
    Failure, FailureKind, FunctionResult, Invocation, Job, Return, Shared,
    arguments::{self, Bound},
    running::RunningJob,
};

/// A read-only job needs no entry in the ledger and waits for no other job. A name that no program
/// in `modules.d` could serve counts as read-only too, since all that it can do is fail.
pub fn is_read_only(name: &str) -> bool {
    match CATALOGUE.function(name) {
        Some(function) => function.read_only,
        None => custom::functions::split(name).is_none(),
    }
}

/// Runs a job, once fewer than `process_count_max` earlier ones are left. `saltutil` lists the job
/// from this call until the future ends or is dropped. Dropping it leaves its command running.
pub fn run(shared: Rc<Shared>, job: Job) -> impl Future<Output = Return> {
    let fun = job.fun.clone();
    // A template's call is part of a state run that the whitelist has let through.
    let blackout = PillarPolicy::blackout_in(&shared.grains());
    let is_blocked = !job.call.is_from_template() && blackout.is_some_and(|it| it.blocks(&fun));
    let result = (!is_blocked).then(|| attempt(shared, job));
    async move {
        match result {
            Some(result) => result.await.unwrap_or_else(|failure| failure.into_return(&fun)),
            None => Return { value: GRAIN_BLACKOUT.into(), retcode: 1 },
        }
    }
}

/// Does what [`run`] does, even in a blackout, for a caller that words failures in its own way.
pub(crate) fn attempt(shared: Rc<Shared>, job: Job) -> impl Future<Output = FunctionResult> {
    let is_read_only = is_read_only(&job.fun);
    let listed = RunningJob::new(shared, job, is_read_only);
    async move {
        let job = listed?;
        dispatch(&job, &job.fun, &job.call.arguments, true).await
    }
}

/// Runs a function for `job`. The job's own function `waits` for its turn, and the functions that
/// it calls do not.
pub(super) async fn dispatch(
    job: &RunningJob,
    fun: &str,
    given: &Arguments,
    waits: bool,
) -> FunctionResult {
    let shared = job.context();
    // A job that cannot run fails before it waits.
    if let Some(setting) = Unsupported::stopping(&shared.settings().unsupported, fun) {
        return Err(Failure::from(setting.to_string()).unsupported());
    }
    let mut invocation = Invocation { shared, job, arguments: Bound::unchecked(given) };
    let is_custom = !is_fixed_function(fun)
        && blocking::perform(&invocation, fun, custom::functions::is_there).await?.value
            == true.into();
    if !is_custom {
        invocation.arguments = arguments::bind(&permitted(shared, fun)?.0, given)?;
    }
    if waits {
        job.turn().await?;
    }
    if is_custom {
        return blocking::perform(&invocation, fun, custom::functions::call).await;
    }
    // The settings may have changed during the wait, so the function is looked up again.
    match permitted(shared, fun)?.1 {
        FunctionBody::Now(body) => body(&invocation),
        FunctionBody::Later(body) => body(&invocation).await,
        FunctionBody::Blocking(body) => blocking::perform(&invocation, fun, body).await,
    }
}

fn permitted(shared: &Shared, name: &str) -> Result<(Function, FunctionBody), Failure> {
    let settings = shared.settings();
    registry::offered(&settings, name).ok_or_else(|| {
        let similar = sys::functions::help(&settings, &|other| other.starts_with(name));
        FailureKind::Unavailable(similar).into()
    })
}
