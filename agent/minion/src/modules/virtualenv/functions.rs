//! The functions of `virtualenv`.

use crate::{
    job::{FunctionResult, JobContext, Return},
    modules::{
        pip::command::outcome,
        program::Given,
        registry::{FunctionBodies, FunctionBody::Blocking},
    },
    system::files,
};

pub(super) const BODIES: FunctionBodies = &[("virtualenv.create", Blocking(create))];

fn create(job: &JobContext) -> FunctionResult {
    let path = files::absolute(&job.arguments.text("path").unwrap_or_default())?;
    let printed = super::create::create(job, &path, Given(&job.arguments.by_name()))?;
    Ok(Return { retcode: printed.code, value: outcome(printed) })
}
