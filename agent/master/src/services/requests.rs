//! The closed list of what an accepted minion can ask of its master.

use std::{cell::RefCell, collections::HashMap, pin::Pin, rc::Rc, time::Duration};

use async_io::Timer;
use skosh_api::{http, release, requests};
use skosh_core::{board, job::MAX_JID_LEN};
use skosh_data::value::Value;
use smol::future::FutureExt;

use super::{
    Error, Services, compile, downloads, events, files, mine, pillar, push, queue::Queue, render,
    updates, winrepo,
};
use crate::hub::{MAX_CALLERS, MAX_REQUESTS, MinionRequest};

/// The requests that are given up once their job or their connection has ended. Any other is short,
/// or has an effect that must not be left half done.
const ABANDONABLE: [&str; 3] = [requests::COMPILE, requests::RENDER, requests::WINREPO];
/// How often such a request looks whether it is still wanted.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);

/// A handler runs on the master's one thread, so work that blocks belongs elsewhere. The same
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
    (requests::PING, |_, _| Box::pin(std::future::ready(Ok(true.into())))),
    (requests::PILLAR, |services, asked| Box::pin(pillar::pillar(services, asked))),
    (requests::PILLAR_POLICY, |services, asked| Box::pin(pillar::policy(services, asked))),
    (requests::REFRESH, |services, asked| Box::pin(pillar::refresh(services, asked))),
    (requests::SCHEDULED, |services, asked| {
        services.requests.note_end_of_scheduled_job(&asked);
        let stored = services.driver.with_hub(|hub, now| hub.store_scheduled(&asked, now));
        Box::pin(std::future::ready(stored.map_err(Error::Hub)))
    }),
    (board::EVENT, |services, asked| Box::pin(events::send(services, asked))),
    (http::QUERY, |services, asked| Box::pin(downloads::query::query(services, asked))),
    (skosh_api::mine::SEND, |services, asked| Box::pin(mine::send(services, asked))),
    (skosh_api::mine::DELETE, |services, asked| Box::pin(mine::delete(services, asked))),
    (skosh_api::mine::GET, |services, asked| Box::pin(mine::get(services, asked))),
    (release::OFFER, |services, asked| Box::pin(updates::offer(services, asked))),
    (release::READ, |services, asked| Box::pin(updates::read(services, asked))),
    (board::OFFER, |services, asked| Box::pin(updates::firmware::offer(services, asked))),
    (board::READ, |services, asked| Box::pin(updates::firmware::read(services, asked))),
    (board::SETTINGS, |services, asked| Box::pin(pillar::board_settings(services, asked))),
];

/// A minion, and the id of one of its jobs.
type JobKey = (Rc<str>, String);

/// The requests that are being served.
pub(super) struct Requests {
    /// There is one for each handler, so that no kind of request can crowd out another.
    queues: Vec<Queue>,
    /// For each job that a request which can be given up names, a token that those
    /// requests share. The hub does not know a job that a minion's schedule started.
    jobs: RefCell<HashMap<JobKey, Rc<()>>>,
}

impl Default for Requests {
    fn default() -> Self {
        let queue = |_| Queue::new(MAX_REQUESTS * (MAX_CALLERS + 1));
        Self { queues: HANDLERS.iter().map(queue).collect(), jobs: RefCell::default() }
    }
}

fn job_key(asked: &MinionRequest, field: &str) -> Option<JobKey> {
    let jid = asked.body.get(field)?.as_str().filter(|jid| jid.len() <= MAX_JID_LEN)?;
    Some((asked.minion.clone(), jid.into()))
}

impl Requests {
    fn note_end_of_scheduled_job(&self, report: &MinionRequest) {
        job_key(report, "jid").and_then(|key| self.jobs.borrow_mut().remove(&key));
    }

    /// Forgets the jobs that have no request left.
    pub(super) fn tidy(&self) {
        self.jobs.borrow_mut().retain(|_, token| Rc::strong_count(token) > 1);
    }
}

/// Ends when the job or the connection that made the request has.
fn abandoned<'a>(
    services: &'a Services,
    asked: &MinionRequest,
) -> impl Future<Output = ()> + use<'a> {
    let (id, job) = (asked.id, services.driver.read_hub(|hub| hub.named_job(asked)));
    let (jobs, key) = (&services.requests.jobs, job_key(asked, requests::JOB));
    let token = key.map(|key| (jobs.borrow_mut().entry(key.clone()).or_default().clone(), key));
    async move {
        while services.driver.read_hub(|hub| hub.is_wanted(id, job))
            && token.as_ref().is_none_or(|(_, key)| jobs.borrow().contains_key(key))
        {
            Timer::after(CHECK_INTERVAL).await;
        }
    }
}

/// About how much memory a value takes.
fn weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::List(items) => items.iter().map(weight).sum(),
            Value::Map(map) => map.iter().map(|(key, value)| weight(key) + weight(value)).sum(),
            other => other.as_bytes().map_or(0, <[u8]>::len),
        }
}

pub(crate) async fn serve(services: Rc<Services>, asked: MinionRequest) {
    let id = asked.id;
    match HANDLERS.iter().zip(&services.requests.queues).find(|((name, _), _)| *name == asked.name)
    {
        Some(((_, handler), queue)) => {
            let reply = answer(&services, *handler, queue, asked).await;
            services.driver.with_hub(|hub, now| hub.handle_reply(id, reply, now));
        }
        None => services.driver.with_hub(|hub, now| hub.handle_unsupported(id, now)),
    }
}

async fn answer(
    services: &Rc<Services>,
    handler: Handler,
    queue: &Queue,
    asked: MinionRequest,
) -> Result<Value, Error> {
    let minion = asked.minion.clone();
    let _ticket = queue.join(&minion, weight(&asked.body))?;
    if !ABANDONABLE.contains(&&asked.name[..]) {
        return handler(services.clone(), asked).await;
    }
    let abandoned = abandoned(services, &asked);
    let given_up = async {
        abandoned.await;
        Err(Error::Abandoned)
    };
    given_up.or(handler(services.clone(), asked)).await
}
