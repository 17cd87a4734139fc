//! The functions of `service`.

use skosh_data::value::Value;

use crate::{
    job::{FunctionResult, JobContext, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
    system::{Error, services, services::Service},
};

pub(super) const BODIES: FunctionBodies = &[
    ("service.available", Blocking(|job| ask(job, |it| it.is_available()))),
    ("service.disable", Blocking(|job| act(job, "disable"))),
    ("service.disabled", Blocking(|job| ask(job, |it| it.is_disabled()))),
    ("service.enable", Blocking(|job| act(job, "enable"))),
    ("service.enabled", Blocking(|job| ask(job, |it| it.is_enabled()))),
    ("service.force_reload", Blocking(|job| act(job, "force-reload"))),
    ("service.get_all", Blocking(get_all)),
    ("service.missing", Blocking(|job| ask(job, |it| Ok(!it.is_available()?)))),
    ("service.reload", Blocking(|job| act(job, "reload"))),
    ("service.restart", Blocking(|job| act(job, "restart"))),
    ("service.start", Blocking(|job| act(job, "start"))),
    ("service.status", Blocking(|job| ask(job, |it| it.is_running()))),
    ("service.stop", Blocking(|job| act(job, "stop"))),
];

fn ask(job: &JobContext, question: fn(&Service<'_>) -> Result<bool, Error>) -> FunctionResult {
    ok(question(&Service::new(job, &job.arguments.text("name").unwrap_or_default())?)?)
}

fn act(job: &JobContext, verb: &str) -> FunctionResult {
    let name = job.arguments.text("name").unwrap_or_default();
    let service = Service::new(job, &name)?;
    match verb {
        "enable" | "disable" => service.set_enabled(verb == "enable")?,
        _ => service.act(verb)?,
    }
    ok(true)
}

fn get_all(job: &JobContext) -> FunctionResult {
    ok(Value::from_iter(services::all(job)?))
}
