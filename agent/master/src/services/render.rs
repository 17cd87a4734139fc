//! `state.render`: finishing a deferred state when its turn has come.
//!
//! The state and its variables are those that this master compiled. The minion adds only what it
//! could already give a compilation: its grains, its answers, and the text of a template.

use std::rc::Rc;

use skosh_api::{
    plan::LowState,
    render::Render,
    requests::{Compile, Compiled},
};
use skosh_data::value::Value;

use super::{
    Error, Services,
    calls::Calls,
    compile,
    inputs::{Inputs, Known},
    runs::RunData,
};
use crate::hub::MinionRequest;

pub(super) async fn render(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let request = Render::from_value(&asked.body).ok_or(Error::Malformed)?;
    let (data, low) = recall(&services, &asked, &request).await?;
    let Render { run, test, grains, pillar_reloads, files, .. } = request;
    let grains = grains.map(|mut grains| {
        grains.insert("id", &*asked.minion);
        grains.into()
    });
    let is_reloaded = pillar_reloads != data.pillar_reloads;
    let known = Known {
        grains: grains.or_else(|| Some(data.grains.clone())),
        pillar: (!is_reloaded).then_some(data.pillar),
    };
    let inputs = Inputs::gather(&services, &asked, &Compile { test, ..run.clone() }, known).await?;
    if is_reloaded {
        let data = RunData { grains: data.grains, pillar: inputs.pillar.clone(), pillar_reloads };
        services.runs.borrow_mut().set_data(&asked.minion, &run, &data);
    }
    if let Some(errors) = compile::pillar_errors(&inputs.pillar) {
        return Ok(Compiled::Errors(errors).into_value());
    }
    let Some(low) = low else { return Ok(Compiled::Held.into_value()) };

    let calls = Calls::of(&services, &asked, true)?;
    let finished = inputs.compile(&services, calls.clone(), |it| it.finish(low, files)).await?;
    if let Some(question) = calls.question() {
        return Ok(question.into_reply());
    }
    compile::offer(&services, &asked.minion, finished.contents);
    Ok(Compiled::Plan(finished.plan.encode()).into_value())
}

/// After a restart, a failover or an eviction the run is compiled again. Its SLS files may then not
/// call the minion, since they have made those calls already.
async fn recall(
    services: &Rc<Services>,
    asked: &MinionRequest,
    request: &Render,
) -> Result<(RunData, Option<LowState>), Error> {
    let remembered = || {
        let mut runs = services.runs.borrow_mut();
        let low = match request.state {
            Some(hash) => Some(runs.state(&asked.minion, hash)?),
            None => None,
        };
        Some((runs.data(&asked.minion, &request.run)?, low))
    };
    if let Some(found) = remembered() {
        return Ok(found);
    }
    compile::answer(services, asked, request.run.clone(), Calls::refused()).await?;
    remembered().ok_or(Error::RunForgotten)
}
