//! The closed list of what an accepted minion can ask of its master.

use std::{pin::Pin, rc::Rc};

use skosh_api::{release, requests};
use skosh_data::value::Value;

use super::Server;
use crate::{bridge, hub::Asked, services, services::updates};

/// Runs on the master's one thread, so work that blocks belongs in `smol::unblock`. The same request
/// can come again after a reconnect. The error is shown in the job's result.
type Handler = fn(Rc<Server>, Asked) -> Pin<Box<dyn Future<Output = Result<Value, String>>>>;

const HANDLERS: &[(&str, Handler)] = &[
    (requests::COMPILE, |server, asked| Box::pin(services::compile(server, asked))),
    (requests::FILE_LIST, |server, asked| Box::pin(services::list(server, asked))),
    (requests::FILE_PUSH, |server, asked| Box::pin(services::push(server, asked))),
    (requests::FILE_READ, |server, asked| Box::pin(services::read(server, asked))),
    (requests::FILE_STAT, |server, asked| Box::pin(services::stat(server, asked))),
    (requests::PILLAR, |server, asked| Box::pin(services::pillar(server, asked))),
    ("event.send", |server, asked| Box::pin(bridge::requests::send_event(server, asked))),
    (requests::ORDERS, |server, asked| Box::pin(services::orders(server, asked))),
    (requests::REFRESH, |server, asked| Box::pin(bridge::requests::refresh_pillar(server, asked))),
    (requests::SCHEDULED, |server, asked| {
        Box::pin(std::future::ready(server.with_hub(|hub, now| hub.file_scheduled(&asked, now))))
    }),
    (release::OFFER, |server, asked| Box::pin(updates::offer(server, asked))),
    (release::READ, |server, asked| Box::pin(updates::read(server, asked))),
];

pub(super) async fn serve(server: Rc<Server>, asked: Asked) {
    let id = asked.id;
    match HANDLERS.iter().find(|(name, _)| *name == asked.name) {
        Some((_, handler)) => {
            let reply = handler(server.clone(), asked).await;
            server.with_hub(|hub, now| hub.handle_reply(id, reply, now));
        }
        None => server.with_hub(|hub, now| hub.handle_unsupported(id, now)),
    }
}
