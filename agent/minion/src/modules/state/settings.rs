//! What the minion's settings change about a state run.

use skosh_api::{
    plan::Plan,
    requests::{COMPILE, Compile, Compiled},
};
use skosh_host::settings::{MinionSettings, Unsupported};

use crate::{
    apply,
    job::{Failure, JobContext},
};

/// Fills in what the job's arguments leave open.
pub(super) fn complete(compile: &mut Compile, job: &JobContext) -> Result<(), Failure> {
    let runs = &job.settings.runs;
    let from_saltenv = compile.saltenv.clone().filter(|_| runs.pillarenv_from_saltenv);
    compile.pillarenv = compile.pillarenv.take().or(from_saltenv).or(runs.pillarenv.clone());
    compile.saltenv = compile.saltenv.take().or(runs.saltenv.clone());
    compile.is_test_given = job.arguments.choice("test")?.is_some();
    if !compile.is_test_given {
        compile.test = runs.test || job.settings.grains.get("test") == Some(&true.into());
    }
    compile.config = job.settings.config();
    Ok(())
}

/// Has the master compile. If the pillar asks for a dry run, the request becomes one.
pub(super) fn compile(request: &mut Compile, job: &JobContext) -> Result<Compiled, Failure> {
    loop {
        let reply = apply::ask_master(job, COMPILE, request.clone().into_value())?;
        match Compiled::from_value(reply).ok_or("The master's answer is malformed")? {
            Compiled::DryRunOnly if !request.test => request.test = true,
            compiled => return Ok(compiled),
        }
    }
}

/// Applies `failhard`, and fails the states that an unsupported setting would have changed.
pub(super) fn adjust(plan: &mut Plan, settings: &MinionSettings) {
    if settings.runs.failhard {
        plan.fail_hard();
    }
    if settings.unsupported.is_empty() {
        return;
    }
    for low in &mut plan.states {
        if let Some(setting) = Unsupported::stopping(&settings.unsupported, &low.full_name()) {
            low.error = Some(setting.to_string());
        }
    }
}
