//! `state.compile`: from a minion's request to its plan.

use std::{collections::HashMap, rc::Rc, sync::Arc};

use skosh_api::{
    plan::Hash,
    policy::{PILLAR_ERRORS, PILLAR_FAILED, PillarPolicy},
    requests::{Compile, Compiled, JOB, MAX_HELD, only_shows},
};
use skosh_data::{output::is_truthy, text::quoted, value::Value};
use skosh_sls::{Compiler, Errors};

use super::{
    Error, Services,
    calls::Calls,
    contents::Content,
    inputs::{self, Inputs, Known},
    sha256,
};
use crate::hub::MinionRequest;

enum Output {
    Plan(skosh_sls::Compiled),
    Shown(Value),
}

pub(super) async fn compile(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let request = Compile::from_value(&asked.body).ok_or(Error::Malformed)?;
    let (mut held, calls) = (request.held, Calls::of(&services, &asked, request.reads_version_2)?);
    // A run that may wait for its turn must be compiled when that turn has come.
    let may_wait = request.config.get("state_queue").is_some_and(is_truthy);
    let mut reply = answer(&services, &asked, request, calls.clone()).await?;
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
    request: Compile,
    calls: Arc<Calls>,
) -> Result<Compiled, Error> {
    let inputs = Inputs::gather(services, asked, &request, Known::default()).await?;
    if let Some(refusal) = refusal(&inputs.pillar, &request.function) {
        return Ok(Compiled::Errors(refusal));
    } else if inputs::asks_for_dry_run(&inputs.pillar, &request)? {
        return Ok(Compiled::DryRunOnly);
    }
    let to_run = request.clone();
    Ok(match inputs.compile(services, calls, |compiler| run(compiler, to_run)).await? {
        Err(errors) => Compiled::Errors(errors),
        Ok(Output::Shown(value)) => Compiled::Shown(value),
        Ok(Output::Plan(compiled)) => {
            offer(services, &asked.minion, compiled.contents);
            if let Some(deferred) = compiled.deferred {
                services.runs.borrow_mut().begin(&asked.minion, &request, deferred);
            }
            Compiled::Plan(compiled.plan.encode())
        }
    })
}

/// Lets the minion read the files of a plan.
pub(super) fn offer(
    services: &Services,
    minion: &Rc<str>,
    contents: HashMap<Hash, skosh_sls::Content>,
) {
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

fn run(compiler: Compiler, request: Compile) -> Result<Output, Errors> {
    let Compile { function, mods, state, name, arguments, .. } = request;
    match &function[..] {
        "highstate" | "top" => compiler.highstate().map(Output::Plan),
        "sls_id" => compiler.sls_id(&name, &mods).map(Output::Plan),
        "high" => compiler.given_data(arguments).map(Output::Plan),
        "template" => compiler.template(&name).map(Output::Plan),
        "template_str" => compiler.template_str(&name).map(Output::Plan),
        "show_low_sls" => compiler.show_low(Some(&mods)).map(|low| Output::Shown(low.into())),
        "show_lowstate" => compiler.show_low(None).map(|low| Output::Shown(low.into())),
        "show_states" => compiler.show_states().map(Output::Shown),
        "sls_exists" => Ok(Output::Shown(compiler.show_sls(&mods).is_ok().into())),
        "id_exists" => compiler.has_ids(&name, &mods).map(|has| Output::Shown(has.into())),
        "sls" => compiler.sls(&mods).map(Output::Plan),
        "single" => compiler.single(&state, &name, arguments).map(Output::Plan),
        "show_sls" => compiler.show_sls(&mods).map(Output::Shown),
        "show_highstate" => compiler.show_highstate().map(Output::Shown),
        "show_top" => compiler.show_top().map(Output::Shown),
        _ => Err(vec![format!("This master cannot compile for {}; upgrade it", quoted(&function))]),
    }
}
