//! The functions of `environ`.

use crate::{
    job::{FunctionResult, Invocation, ok},
    modules::registry::{FunctionBodies, FunctionBody::Now},
};

pub(super) const BODIES: FunctionBodies = &[("environ.get", Now(get))];

fn get(invocation: &Invocation<'_>) -> FunctionResult {
    let key = invocation.arguments.text("key").filter(|key| !key.contains(['=', '\0']));
    let found = key.and_then(std::env::var_os).map(|value| value.to_string_lossy().as_ref().into());
    ok(found.unwrap_or_else(|| invocation.arguments.get("default").clone()))
}
