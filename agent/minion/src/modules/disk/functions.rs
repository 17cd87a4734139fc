//! The functions of `disk`.

use skosh_os::machine;

use crate::{
    job::{FunctionResult, JobContext, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
};

pub(super) const BODIES: FunctionBodies = &[("disk.usage", Blocking(usage))];

fn usage(_: &JobContext) -> FunctionResult {
    ok(machine::disks().map_err(|error| error.to_string())?)
}
