//! The closed list of the streams that a minion can ask its master to serve.

use std::{future::poll_fn, pin::Pin, rc::Rc, time::Duration};

use skosh_api::{
    http, release, requests,
    stream::{self, Stream},
};
use smol::lock::Semaphore;

use super::{Error, Services, downloads, files, push, queue::Queue, updates, within};
use crate::hub::MinionRequest;

/// How many streams of each kind are served at a time. Past that a file travels in requests.
const MAX_SENDING: usize = 512;
const MAX_RECEIVING: usize = 32;
const MAX_TLS: usize = 64;
/// How many streams one minion can have served at a time.
const MAX_SERVED: usize = 8;
/// How long a minion may neither read nor write before its stream is closed.
const MAX_STALL: Duration = Duration::from_secs(600);

type Serving<'a> = Pin<Box<dyn Future<Output = Result<(), Error>> + 'a>>;
type Handler = for<'a> fn(&'a Rc<Services>, &'a MinionRequest, &'a Stream) -> Serving<'a>;

const HANDLERS: [(&str, usize, Handler); 4] = [
    (requests::FILE_READ, MAX_SENDING, |it, asked, to| Box::pin(files::send(it, asked, to))),
    (release::READ, MAX_SENDING, |it, asked, to| Box::pin(updates::send(it, asked, to))),
    (requests::FILE_PUSH, MAX_RECEIVING, |it, asked, of| Box::pin(push::take(it, asked, of))),
    (http::TLS, MAX_TLS, |it, asked, over| Box::pin(downloads::tls::speak(it, asked, over))),
];

pub(super) struct Streams {
    /// There is one for each handler.
    places: [Semaphore; HANDLERS.len()],
    minions: Queue,
}

impl Default for Streams {
    fn default() -> Self {
        let places = HANDLERS.map(|(_, limit, _)| Semaphore::new(limit));
        Self { places, minions: Queue::new(MAX_SERVED) }
    }
}

/// Waits for the minion to read or to write, but not for ever.
pub(super) async fn patiently<T>(
    wait: impl Future<Output = Result<T, stream::Error>>,
) -> Result<T, Error> {
    Ok(within(MAX_STALL, wait).await.unwrap_or(Err(stream::Error::Lost))?)
}

/// A stream that is refused or stalls is closed with no reason, so that the minion tries another way.
pub(crate) async fn serve_stream(services: Rc<Services>, asked: MinionRequest, stream: Stream) {
    let flush = || services.driver.with_hub(|hub, _| hub.handle_stream_use(asked.id));
    let Streams { places, minions } = &services.streams;
    if let Some(((.., handler), places)) =
        HANDLERS.iter().zip(places).find(|((name, ..), _)| *name == asked.name)
        && let (Some(_place), Ok(_ticket)) = (places.try_acquire(), minions.join(&asked.minion, 0))
    {
        let mut serving = handler(&services, &asked, &stream);
        let poll = |cx: &mut std::task::Context<'_>| {
            flush();
            serving.as_mut().poll(cx)
        };
        match poll_fn(poll).await {
            Ok(()) | Err(Error::Stream(stream::Error::Lost | stream::Error::Closed)) => {}
            Err(error) => stream.fail(&error.to_string()),
        }
    }
    flush();
}
