//! What a job can ask for: a folder for each of Salt's modules, with its functions and its states.

mod blocking;
pub(crate) mod function;
mod function_table;
pub(crate) mod state_table;

#[cfg(unix)]
pub(crate) mod account {
    pub(crate) mod states;
}
pub(crate) mod agent {
    pub(crate) mod configure;
    pub(crate) mod functions;
}
pub(crate) mod archive {
    pub(crate) mod states;
}
pub(crate) mod cmd {
    pub(crate) mod functions;
    pub(crate) mod script;
    pub(crate) mod states;
}
pub(crate) mod cp {
    pub(crate) mod functions;
}
#[cfg(unix)]
pub(crate) mod cron {
    pub(crate) mod states;
}
pub(crate) mod custom {
    pub(crate) mod functions;
}
pub(crate) mod event {
    pub(crate) mod functions;
}
pub(crate) mod file {
    pub(crate) mod functions;
    pub(crate) mod states;
}
pub(crate) mod grains {
    pub(crate) mod functions;
}
pub(crate) mod log {
    pub(crate) mod functions;
}
pub(crate) mod machine {
    pub(crate) mod functions;
}
pub(crate) mod module {
    pub(crate) mod states;
}
pub(crate) mod pillar {
    pub(crate) mod functions;
}
pub(crate) mod pkg {
    pub(crate) mod functions;
    pub(crate) mod states;
}
#[cfg(unix)]
pub(crate) mod pkgrepo {
    pub(crate) mod states;
}
#[cfg(windows)]
pub(crate) mod reg {
    pub(crate) mod functions;
    pub(crate) mod states;
}
pub(crate) mod saltutil {
    pub(crate) mod functions;
    pub(crate) mod refresh;
}
pub(crate) mod schedule {
    pub(crate) mod functions;
}
pub(crate) mod service {
    pub(crate) mod functions;
    pub(crate) mod states;
}
pub(crate) mod state {
    pub(crate) mod functions;
}
pub(crate) mod sys {
    pub(crate) mod functions;
}
#[cfg(unix)]
pub(crate) mod sysctl {
    pub(crate) mod states;
}
pub(crate) mod test {
    pub(crate) mod functions;
    pub(crate) mod states;
}

#[cfg(test)]
mod function_manual;
#[cfg(test)]
mod state_manual;
#[cfg(test)]
#[cfg(unix)]
mod state_tests;
#[cfg(test)]
pub(crate) mod tests;

use std::rc::Rc;

use skosh_data::{args::Arguments, value::Map};
use skosh_host::settings::MinionSettings;

use self::{
    custom::functions as custom_functions,
    function::{Body, Function},
};
use crate::job::{
    Failure, FunctionResult, Invocation, Job, Return, Shared,
    arguments::{self, Bound},
    running::RunningJob,
};

/// Such a job needs no place in the ledger and waits for no other. That goes for a name that no
/// program in `modules.d` could serve too, since it only draws an error.
pub fn is_read_only(name: &str) -> bool {
    function_table::find(name)
        .map_or_else(|| custom_functions::split(name).is_none(), |function| function.read_only)
}

/// Runs a job, once fewer than `process_count_max` earlier ones are left. It is listed for
/// `saltutil` from this call until the future ends or is dropped. A drop leaves its command running.
pub fn run(context: Rc<Shared>, job: Job) -> impl Future<Output = Return> {
    let fun = job.fun.clone();
    let outcome = attempt(context, job);
    async move { outcome.await.unwrap_or_else(|failure| failure.into_return(&fun)) }
}

/// As [`run`], for a caller that words failures in its own way.
pub(crate) fn attempt(context: Rc<Shared>, job: Job) -> impl Future<Output = FunctionResult> {
    let is_read_only = is_read_only(&job.fun);
    let listed = RunningJob::new(context, job, is_read_only);
    async move {
        let job = listed?;
        dispatch(&job, &job.fun, &job.call.arguments, true).await
    }
}

/// Runs a function for `job`: its own, which `waits` its turn, or one that that calls.
async fn dispatch(job: &RunningJob, fun: &str, given: &Arguments, waits: bool) -> FunctionResult {
    let context = job.context();
    // A job that cannot run says so at once. It is looked up again after its wait, in which the
    // settings may have come to forbid it.
    let request = match permitted(context, fun) {
        Ok(function) => {
            Invocation { shared: context, job, arguments: arguments::bind(function, given)? }
        }
        Err(unavailable) => {
            let request = Invocation { shared: context, job, arguments: Bound::unchecked(given) };
            let is_custom = function_table::find(fun).is_none()
                && blocking::perform(&request, fun, custom_functions::is_there).await?.value
                    == true.into();
            if !is_custom {
                return Err(unavailable);
            }
            request
        }
    };
    if waits {
        job.turn().await?;
    }
    if function_table::find(fun).is_none() {
        return blocking::perform(&request, fun, custom_functions::call).await;
    }
    match permitted(context, fun)?.body {
        Some(Body::Now(body)) => body(&request),
        Some(Body::Later(body)) => body(&request).await,
        Some(Body::Blocking(body)) => blocking::perform(&request, fun, body).await,
        None => Err(Failure::Unavailable(Map::new())),
    }
}

/// Whether a job could call it. Blocks.
pub(crate) fn exists(settings: &MinionSettings, name: &str) -> bool {
    match function_table::find(name) {
        Some(function) => function.is_offered(settings),
        None => custom_functions::find(settings, name).is_some(),
    }
}

fn permitted(context: &Shared, name: &str) -> Result<&'static Function, Failure> {
    let settings = context.settings();
    function_table::find(name).filter(|function| function.is_offered(&settings)).ok_or_else(|| {
        Failure::Unavailable(sys::functions::help(&settings, &|other| other.starts_with(name)))
    })
}
