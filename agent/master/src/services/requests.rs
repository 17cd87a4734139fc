//! The closed list of what an accepted minion can ask of its master.

use std::{pin::Pin, rc::Rc};

use skosh_api::{http, release, requests};
use skosh_data::value::Value;

use super::{
    Error, Services, compile, downloads, events, files, mine, pillar, push, render, updates,
    winrepo,
};
use crate::hub::MinionRequest;

/// A handler runs on the master's one thread, so work that blocks belongs in a pool. The same
/// request can come again after a reconnect.
type Handler =
    fn(Rc<Services>, MinionRequest) -> Pin<Box<dyn Future<Output = Result<Value, Error>>>>;

const HANDLERS: &[(&str, Handler)] = &[
    (requests::COMPILE, |services, asked| Box::pin(compile::compile(services, asked))),
    (requests::RENDER, |services, asked| Box::pin(render::render(services, asked))),
    (skosh_api::requests::WINREPO, |services, asked| Box::pin(winrepo::winrepo(services, asked))),
    (requests::FILE_LIST, |services, asked| Box::pin(files::list(services, asked))),
    (requests::FILE_PUSH, |services, asked| Box::pin(push::push(services, asked))),
    (requests::FILE_READ, |services, asked| Box::pin(files::read(services, asked))),
    (requests::FILE_STAT, |services, asked| Box::pin(files::stat(services, asked))),
    (requests::PILLAR, |services, asked| Box::pin(pillar::pillar(services, asked))),
    (requests::PILLAR_POLICY, |services, asked| Box::pin(pillar::policy(services, asked))),
    (requests::REFRESH, |services, asked| Box::pin(pillar::refresh(services, asked))),
    (requests::SCHEDULED, |services, asked| {
        let stored = services.driver.with_hub(|hub, now| hub.store_scheduled(&asked, now));
        Box::pin(std::future::ready(stored.map_err(Error::Hub)))
    }),
    ("event.send", |services, asked| Box::pin(events::send(services, asked))),
    (http::QUERY, |services, asked| Box::pin(downloads::query::query(services, asked))),
    (skosh_api::mine::SEND, |services, asked| Box::pin(mine::send(services, asked))),
    (skosh_api::mine::DELETE, |services, asked| Box::pin(mine::delete(services, asked))),
    (skosh_api::mine::GET, |services, asked| Box::pin(mine::get(services, asked))),
    (release::OFFER, |services, asked| Box::pin(updates::offer(services, asked))),
    (release::READ, |services, asked| Box::pin(updates::read(services, asked))),
];

pub(crate) async fn serve(services: Rc<Services>, asked: MinionRequest) {
    let id = asked.id;
    match HANDLERS.iter().find(|(name, _)| *name == asked.name) {
        Some((_, handler)) => {
            let reply = handler(services.clone(), asked).await;
            services.driver.with_hub(|hub, now| hub.handle_reply(id, reply, now));
        }
        None => services.driver.with_hub(|hub, now| hub.handle_unsupported(id, now)),
    }
}
