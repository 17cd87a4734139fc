//! `state.render`: finishing a deferred state when its turn has come.
//!
//! The state and its variables are those that this master compiled. The minion adds only what it
//! could already give a compilation: its grains, its answers, and the text of a template.

use std::rc::Rc;

use skosh_api::{
    render::{Question, Render},
    requests::{Compile, Compiled},
};
use skosh_data::value::Value;

use super::{
    Error, Services,
    calls::Calls,
    compile,
    inputs::{Inputs, Known},
    runs::RunData,
    templates::Turn,
};
use crate::{control::Packed, hub::MinionRequest, worker::Step};

pub(super) async fn render(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let request = Render::from_value(&asked.body).ok_or(Error::Malformed)?;
    let calls = Calls::of(&services, &asked, true)?;
    let in_turn = async |turn: &mut Turn| finish(&services, turn, &asked, &request, &calls).await;
    let lane = &services.templates.states;
    let reply = match lane.run(&asked.minion, &in_turn).await {
        // After a restart, a failover or an eviction the run is compiled again. Its SLS files may
        // then not call the minion, since they have made those calls already.
        Err(Error::RunForgotten) => {
            compile::answer(&services, &asked, &request.run, &Calls::refused()).await?;
            lane.run(&asked.minion, &in_turn).await?
        }
        reply => reply?,
    };
    Ok(calls.question().map_or_else(|| reply.into_value(), Question::into_reply))
}

async fn finish(
    services: &Rc<Services>,
    turn: &mut Turn,
    asked: &MinionRequest,
    request: &Render,
    calls: &Calls,
) -> Result<Compiled, Error> {
    let (data, state) = recall(services, &asked.minion, request).ok_or(Error::RunForgotten)?;
    let (run, pillar_reloads) = (&request.run, request.pillar_reloads);
    let grains = request.grains.clone().map(|mut grains| {
        grains.insert("id", &*asked.minion);
        grains.into()
    });
    let is_reloaded = pillar_reloads != data.pillar_reloads;
    let known = Known {
        grains: Some(grains.map_or_else(|| Value::decode(&data.grains.0), Ok)?),
        pillar: (!is_reloaded).then(|| Value::decode(&data.pillar.0)).transpose()?,
    };
    let now = Compile { test: request.test, ..run.clone() };
    let inputs = Inputs::gather(services, turn, asked, &now, known).await?;
    if is_reloaded {
        let data = RunData { pillar: Packed::new(&inputs.pillar), pillar_reloads, ..data };
        services.runs.borrow_mut().set_data(&asked.minion, run, &data);
    }
    if let Some(errors) = compile::pillar_errors(&inputs.pillar) {
        return Ok(Compiled::Errors(errors));
    }
    let Some(state) = state else { return Ok(Compiled::Held) };
    let files = Packed::new(&request.files.clone().into());
    let step = Step::Finish { state: state.to_vec().into(), files };
    compile::reply(services, &asked.minion, run, inputs.perform(services, turn, calls, step).await?)
}

/// The run's data, and the state that is asked for, if any is.
fn recall(
    services: &Services,
    minion: &Rc<str>,
    request: &Render,
) -> Option<(RunData, Option<Rc<[u8]>>)> {
    let mut runs = services.runs.borrow_mut();
    let state = match request.state {
        Some(hash) => Some(runs.get(minion, hash)?),
        None => None,
    };
    Some((runs.data(minion, &request.run)?, state))
}
