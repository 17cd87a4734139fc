//! `state.compile`: from a minion's request to its plan.

use std::rc::Rc;

use skosh_api::{
    plan::Hash,
    policy::{PILLAR_ERRORS, PILLAR_FAILED, PillarPolicy},
    requests::{Compile, Compiled, JOB, MAX_HELD, only_shows},
};
use skosh_data::{output::is_truthy, value::Value};
use skosh_sls::Errors;

use super::{
    Error, Services,
    calls::Calls,
    contents::Content,
    inputs::{self, Inputs, Known},
    sha256,
    templates::Turn,
};
use crate::{
    hub::MinionRequest,
    worker::{Output, Step},
};

pub(super) async fn compile(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let request = Compile::from_value(&asked.body).ok_or(Error::Malformed)?;
    let (mut held, calls) = (request.held, Calls::of(&services, &asked, request.reads_version_2)?);
    // A run that may wait for its turn must be compiled when that turn has come.
    let may_wait = request.config.get("state_queue").is_some_and(is_truthy);
    let mut reply = answer(&services, &asked, &request, &calls).await?;
    if calls.was_asked() && asked.id.is_prefetch() {
        return Err(Error::NotPrefetchable);
    }
    if let Some(question) = calls.question() {
        return Ok(question.into_reply());
    }
    if let Compiled::Plan(plan) = &reply {
        let (hash, is_kept) = (sha256(plan), plan.len() <= MAX_HELD);
        if held == Some(hash) {
            reply = Compiled::Held;
        }
        held = is_kept.then_some(hash);
    }
    // The next request is predicted from this one's own keys, which differ between releases.
    let again =
        asked.body.as_map().filter(|_| !calls.was_asked() && !may_wait).cloned().map(|mut body| {
            body.remove(JOB);
            body.insert("held", held.map(|hash| Value::Bytes(hash.into())));
            body.into()
        });
    services.driver.with_hub(|hub, _| hub.remember_compile(asked.id, again));
    Ok(reply.into_value())
}

/// Compiles a run, lets the minion read its files, and remembers the states that it defers.
pub(super) async fn answer(
    services: &Rc<Services>,
    asked: &MinionRequest,
    request: &Compile,
    calls: &Calls,
) -> Result<Compiled, Error> {
    let compile = async |turn: &mut Turn| {
        let inputs = Inputs::gather(services, turn, asked, request, Known::default()).await?;
        if let Some(refusal) = refusal(&inputs.pillar, &request.function) {
            return Ok(Compiled::Errors(refusal));
        } else if inputs::asks_for_dry_run(&inputs.pillar, request)? {
            return Ok(Compiled::DryRunOnly);
        }
        let output = inputs.perform(services, turn, calls, Step::Compile).await?;
        reply(services, &asked.minion, request, output)
    };
    services.templates.states.run(&asked.minion, compile).await
}

/// Keeps what a plan refers to, and gives the rest of a worker's output as the minion takes it.
pub(super) fn reply(
    services: &Services,
    minion: &Rc<str>,
    run: &Compile,
    output: Output,
) -> Result<Compiled, Error> {
    Ok(match output {
        Output::Errors(errors) => Compiled::Errors(errors),
        Output::Value(value) => Compiled::Shown(Value::decode(&value.0)?),
        Output::Plan(plan) => {
            offer(services, minion, plan.contents);
            if let Some(deferred) = plan.deferred {
                services.runs.borrow_mut().begin(minion, run, deferred);
            }
            Compiled::Plan(plan.encoded.into_vec())
        }
        Output::Report(_) | Output::Deeds(_) => return Err(Error::Malformed),
    })
}

/// Lets the minion read the files of a plan.
fn offer(services: &Services, minion: &Rc<str>, contents: Vec<(Hash, skosh_sls::Content)>) {
    for (hash, content) in contents {
        let content = match content {
            skosh_sls::Content::Rendered(bytes) => Content::Rendered(bytes.into()),
            skosh_sls::Content::Stored { env, path } => Content::Stored { env, path },
        };
        services.contents.borrow_mut().offer(minion, hash, content);
    }
}

pub(super) fn pillar_errors(pillar: &Value) -> Option<Errors> {
    let errors = pillar.get(PILLAR_ERRORS)?.as_list()?.iter().filter_map(Value::as_str);
    Some([PILLAR_FAILED].into_iter().chain(errors).map(String::from).collect())
}

/// Why no state may run with this pillar.
fn refusal(pillar: &Value, function: &str) -> Option<Errors> {
    if let Some(errors) = pillar_errors(pillar) {
        return Some(errors);
    }
    let full_name = format!("state.{function}");
    let blocks = |policy: PillarPolicy| policy.blocks("state.apply") && policy.blocks(&full_name);
    (PillarPolicy::of(pillar).is_some_and(blocks) && !only_shows(function)).then(|| {
        vec!["Minion in blackout mode. Set 'minion_blackout' to False in pillar to resume operations.".into()]
    })
}
