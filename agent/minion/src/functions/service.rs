//! `service`: the machine's services.

use skosh_host::value::Value;

use super::{Outcome, Work, ok};
use crate::services::{self, Service};

pub(super) fn ask(work: &Work, question: fn(&Service<'_>) -> Result<bool, String>) -> Outcome {
    ok(question(&Service::new(work, &work.arguments.text("name").unwrap_or_default())?)?)
}

pub(super) fn act(work: &Work, verb: &str) -> Outcome {
    let name = work.arguments.text("name").unwrap_or_default();
    let service = Service::new(work, &name)?;
    match verb {
        "enable" | "disable" => service.set_enabled(verb == "enable")?,
        _ => service.act(verb)?,
    }
    ok(true)
}

pub(super) fn get_all(work: &Work) -> Outcome {
    ok(Value::from_iter(services::all(work)?))
}
