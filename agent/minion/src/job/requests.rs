//! What running jobs have asked of their masters, until the answers come.

use std::{
    borrow::Cow,
    cell::{Cell, Ref, RefCell},
    convert::Infallible,
    time::Duration,
};

use event_listener::Event as Signal;
use skosh_api::{
    deflate::{self, Effort},
    requests::{FILE_PUSH, JOB, MAX_PIECE, names_job, promise},
};
use skosh_core::{
    job::{StoreId, Ticket},
    minion::{Event, Host, Request},
    wire::{Body, MAX_FRAME, MAX_REQUEST, Notice, REQUEST_IDS},
};
use skosh_data::value::Value;
use smol::channel::{self, Receiver, Sender};

use crate::job::{streams::Streams, workers::within};

/// The largest body of a job or a reply that the agent takes.
pub(crate) const MAX_CALL: u32 = 8 << 20;
/// How many requests go to one master at a time. Others wait their turn.
const IN_FLIGHT: usize = 4;
/// How long a request waits for its answer, through any reconnects.
pub(crate) const PATIENCE: Duration = Duration::from_secs(600);

/// Why a request has no answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum RequestError {
    #[error("the request takes {0} bytes, and the limit is {MAX_REQUEST}")]
    TooLarge(usize),
    #[error("no more requests can be made; restart the minion")]
    OutOfIds,
    #[error("the master did not answer in {} seconds", PATIENCE.as_secs())]
    Unanswered,
    #[error("the master does not support this; upgrade skosh-master")]
    Unsupported,
    #[error("the master's answer cannot be read: {0}")]
    Unreadable(String),
    /// The master's own words.
    #[error("{0}")]
    Refused(String),
    /// Why `skosh-minion call` reached no master.
    #[error("{0}")]
    NoMaster(String),
    #[error("this needs a master, and Skosh has no masterless mode; leave out --local")]
    Local,
    #[error("the job was ended by signal {0}")]
    JobEnded(i32),
}

type Answer = Result<Value, RequestError>;

/// The unanswered requests. Each job waits for what it asks, so the limit on jobs bounds these too.
#[derive(Default)]
pub(crate) struct Requests {
    /// These are in the order of their ids.
    pending: RefCell<Vec<Pending>>,
    last_id: Cell<u32>,
    /// The latest answer that a master has promised to send unasked.
    promised: RefCell<Option<(Value, Receiver<Answer>)>>,
    /// This fires when there is something new to send.
    pub added: Signal,
    pub streams: Streams,
    /// Whether a master has said that results and requests must no longer be deflated.
    pub stays_plain: Cell<bool>,
}

struct Pending {
    id: u32,
    /// The master to ask. If any will do, this becomes the first one that the request is sent to.
    master: Cell<Option<StoreId>>,
    name: &'static str,
    body: Vec<u8>,
    deflated: Option<Vec<u8>>,
    answer: Sender<Answer>,
}

/// Withdraws a request whose asker has stopped waiting.
struct Withdrawal<'a>(&'a Requests, u32);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        self.0.pending.borrow_mut().retain(|pending| pending.id != self.1);
        self.0.added.notify(usize::MAX);
    }
}

impl Requests {
    pub(crate) async fn ask(
        &self,
        jid: &str,
        master: Option<StoreId>,
        name: &'static str,
        body: &Value,
    ) -> Answer {
        let mut packed = body.encode();
        // A promise is for the request as an earlier job made it, so the job's id is added later.
        let wanted = Value::Bytes(promise(jid, name, &packed).0.into());
        if let Some(mut fields) = body.as_map().filter(|_| names_job(name)).cloned() {
            fields.insert(JOB, jid);
            packed = Value::Map(fields).encode();
        }
        if packed.len() > MAX_REQUEST {
            return Err(RequestError::TooLarge(packed.len()));
        }
        let promised = self.promised.borrow_mut().take_if(|(promise, _)| *promise == wanted);
        // If the prefetch fails or its connection ends, the request is sent as usual.
        if let Some((_, answered)) = promised
            && let Some(Ok(Ok(answer))) = within(PATIENCE, answered.recv()).await
        {
            return Ok(answer);
        }
        let id = self
            .last_id
            .get()
            .checked_add(1)
            .filter(|id| REQUEST_IDS.contains(id))
            .ok_or(RequestError::OutOfIds)?;
        self.last_id.set(id);
        let (answer, answered) = channel::bounded(1);
        // A pushed file is deflated on its own thread, where it travels as a stream.
        let deflates = name != FILE_PUSH && !self.stays_plain.get();
        let deflated = deflates.then(|| deflate::deflate(&packed, Effort::for_len(packed.len())));
        self.pending.borrow_mut().push(Pending {
            id,
            master: Cell::new(master),
            name,
            body: packed,
            deflated: deflated.flatten(),
            answer,
        });
        let _withdrawal = Withdrawal(self, id);
        self.added.notify(usize::MAX);
        let answer = within(PATIENCE, answered.recv()).await.and_then(Result::ok);
        answer.unwrap_or(Err(RequestError::Unanswered))
    }

    /// Fails every request that is made, for `skosh-minion call --local`.
    pub(crate) async fn refuse_all(&self) -> Infallible {
        loop {
            let added = self.added.listen();
            self.answer(None, Err(RequestError::Local));
            added.await;
        }
    }

    /// The oldest request, for a test that stands in for the master.
    #[cfg(test)]
    #[cfg(unix)]
    pub(crate) fn first(&self) -> Option<(u32, &'static str, Value)> {
        let pending = self.pending.borrow();
        pending.first().map(|first| (first.id, first.name, Value::decode(&first.body).unwrap()))
    }

    /// The requests as one master takes them, by whether it `inflates`.
    pub(crate) fn offer(&self, inflates: bool) -> Offer<'_> {
        Offer { pending: self.pending.borrow(), inflates }
    }

    /// Takes the events that concern requests, and ignores the rest.
    pub(crate) fn handle_event(&self, event: Event<'_>, gathered: &mut Gathered) {
        match event {
            Event::Chunk(chunk) => {
                gathered.chunks.truncate(chunk.offset);
                // Room for a whole piece of a file is reserved at once, since growing the buffer
                // step by step costs more than decrypting the piece.
                gathered.chunks.reserve(if chunk.offset == 0 { MAX_PIECE + MAX_FRAME } else { 0 });
                gathered.chunks.extend_from_slice(chunk.bytes);
            }
            Event::Reply { id, ok, body } => self.answer(Some(id), gathered.answer(ok, body)),
            Event::Notice(Notice::PROMISE, body) => {
                let (asker, answered) = channel::bounded(1);
                gathered.promise = Some(asker);
                let promise = gathered.answer(true, body).unwrap_or_default();
                self.promised.replace(Some((promise, answered)));
            }
            Event::Notice(notice @ (Notice::PREFETCHED | Notice::PREFETCH_FAILED), body) => {
                let answer = gathered.answer(notice == Notice::PREFETCHED, body);
                drop(gathered.promise.take().map(|asker| asker.try_send(answer)));
            }
            Event::Notice(Notice::NO_DEFLATE, _) => self.stays_plain.set(true),
            Event::Unsupported { id } => self.answer(Some(id), Err(RequestError::Unsupported)),
            _ => {}
        }
    }

    /// Answers one request, or all.
    pub(crate) fn answer(&self, id: Option<u32>, answer: Answer) {
        let mut answered: Vec<_> = self
            .pending
            .borrow_mut()
            .extract_if(.., |pending| id.is_none_or(|id| pending.id == id))
            .collect();
        let Some(last) = answered.pop() else { return };
        answered.iter().for_each(|pending| drop(pending.answer.try_send(answer.clone())));
        drop(last.answer.try_send(answer));
    }
}

/// The pending requests, borrowed for the core. As a [`Host`] it offers no grains and no results.
pub(crate) struct Offer<'a> {
    pending: Ref<'a, Vec<Pending>>,
    pub inflates: bool,
}

impl Offer<'_> {
    pub(crate) fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }
}

impl Host for Offer<'_> {
    fn is_read_only(&self, _: &str) -> bool {
        true
    }

    fn grains(&self) -> &[u8] {
        &[]
    }

    fn result(&self, _: Ticket) -> Option<&[u8]> {
        None
    }

    fn request(&self, store: StoreId, after: u32) -> Option<Request<'_>> {
        let for_it = self
            .pending
            .iter()
            .filter(|pending| pending.master.get().is_none_or(|master| master == store));
        let next = for_it.take(IN_FLIGHT).find(|pending| pending.id > after)?;
        next.master.set(Some(store));
        let body = next.deflated.as_ref().filter(|_| self.inflates).unwrap_or(&next.body);
        Some(Request { id: next.id, name: next.name, body })
    }
}

/// What has arrived on one connection and is not complete yet.
#[derive(Default)]
pub(crate) struct Gathered {
    /// The body of a long job, reply or notice so far.
    pub chunks: Vec<u8>,
    /// Where to deliver the prefetched answer that the master has promised.
    promise: Option<Sender<Answer>>,
}

impl Gathered {
    /// Begins with the chunks that an earlier connection left.
    pub(crate) fn after(chunks: Vec<u8>) -> Self {
        Self { chunks, promise: None }
    }

    /// Without `ok`, the body is text that says what went wrong.
    fn answer(&mut self, ok: bool, body: Body<'_>) -> Answer {
        let body = deflate::plain_body(self.take(body), MAX_CALL as usize)
            .map_err(|error| RequestError::Unreadable(error.to_string()))?;
        match Value::decode_owned(body.into_owned()) {
            Ok(value) if ok => Ok(value),
            Ok(why) => Err(RequestError::Refused(why.as_str().unwrap_or_default().into())),
            Err(error) => Err(RequestError::Unreadable(error.to_string())),
        }
    }

    pub(crate) fn take<'a>(&mut self, body: Body<'a>) -> Cow<'a, [u8]> {
        match body {
            Body::Inline(bytes) => bytes.into(),
            Body::Chunked(_) => std::mem::take(&mut self.chunks).into(),
        }
    }
}
