//! `winrepo`: the packages that a Windows minion can install.

use std::rc::Rc;

use skosh_api::{requests::Compiled, winrepo::Request};
use skosh_data::value::Value;

use super::{
    Error, Services,
    calls::Calls,
    compile,
    inputs::{Inputs, Known},
    templates::Turn,
};
use crate::{control::Packed, hub::MinionRequest, worker::Step};

pub(super) async fn winrepo(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let request = Request::from_value(&asked.body).ok_or(Error::Malformed)?;
    let (run, calls) = (&request.run, Calls::of(&services, &asked, true)?);
    let render = async |turn: &mut Turn| {
        let inputs = Inputs::gather(&services, turn, &asked, run, Known::default()).await?;
        if let Some(errors) = compile::pillar_errors(&inputs.pillar) {
            return Ok(Compiled::Errors(errors));
        }
        let step = Step::Winrepo(Packed::new(&asked.body));
        let output = inputs.perform(&services, turn, &calls, step).await?;
        compile::reply(&services, &asked.minion, run, output)
    };
    let reply = services.templates.states.run(&asked.minion, render).await?;
    Ok(match (calls.question(), reply) {
        (Some(question), _) => question.into_reply(),
        (None, Compiled::Shown(packages)) => packages,
        (None, errors) => errors.into_value(),
    })
}
