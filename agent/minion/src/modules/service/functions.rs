//! `service`: the machine's services.

use skosh_data::value::Value;

use crate::{
    job::{FunctionResult, JobContext, ok},
    system::{Error, services, services::Service},
};

pub(crate) fn ask(
    work: &JobContext,
    question: fn(&Service<'_>) -> Result<bool, Error>,
) -> FunctionResult {
    ok(question(&Service::new(work, &work.arguments.text("name").unwrap_or_default())?)?)
}

pub(crate) fn act(work: &JobContext, verb: &str) -> FunctionResult {
    let name = work.arguments.text("name").unwrap_or_default();
    let service = Service::new(work, &name)?;
    match verb {
        "enable" | "disable" => service.set_enabled(verb == "enable")?,
        _ => service.act(verb)?,
    }
    ok(true)
}

pub(crate) fn get_all(work: &JobContext) -> FunctionResult {
    ok(Value::from_iter(services::all(work)?))
}
