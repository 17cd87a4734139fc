//! The functions of `disk`.

use skosh_os::machine;

use super::details;
use crate::{
    job::{FunctionResult, JobContext, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
};

pub(super) const BODIES: FunctionBodies = &[
    #[cfg(unix)]
    ("disk.blkid", Blocking(details::blkid)),
    #[cfg(unix)]
    ("disk.inodeusage", Blocking(details::inodeusage)),
    ("disk.percent", Blocking(details::percent)),
    ("disk.usage", Blocking(usage)),
];

fn usage(_: &JobContext) -> FunctionResult {
    ok(machine::disks()?)
}
