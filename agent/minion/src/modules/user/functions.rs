//! The functions of `user`.

use skosh_os::machine;

use crate::{
    job::{FunctionResult, JobContext, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
};

pub(super) const BODIES: FunctionBodies = &[("user.info", Blocking(info))];

fn info(job: &JobContext) -> FunctionResult {
    ok(machine::user(&job.arguments.text("name").unwrap_or_default()).unwrap_or_default())
}
