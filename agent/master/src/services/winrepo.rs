//! `winrepo`: the packages that a Windows minion can install.

use std::rc::Rc;

use skosh_api::{requests::Compiled, winrepo::Request};
use skosh_data::value::Value;

use super::{
    Error, Services,
    calls::Calls,
    compile,
    inputs::{Inputs, Known},
};
use crate::hub::MinionRequest;

pub(super) async fn winrepo(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let Request { run, subject } = Request::from_value(&asked.body).ok_or(Error::Malformed)?;
    let inputs = Inputs::gather(&services, &asked, &run, Known::default()).await?;
    if let Some(errors) = compile::pillar_errors(&inputs.pillar) {
        return Ok(Compiled::Errors(errors).into_value());
    }
    let calls = Calls::of(&services, &asked, true)?;
    let reply = inputs.compile(&services, calls.clone(), move |it| it.winrepo(&subject)).await?;
    Ok(match (calls.question(), reply) {
        (Some(question), _) => question.into_reply(),
        (None, Ok(reply)) => reply.into_value(),
        (None, Err(errors)) => Compiled::Errors(errors).into_value(),
    })
}
