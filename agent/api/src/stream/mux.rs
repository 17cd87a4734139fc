//! The driver's side of a connection's streams.

use std::{io::Read, task::Waker};

use skosh_core::{
    cause::Cause,
    stream::{End, Ends, Event, MAX_STREAMS, Side, StreamId, Streams, Tail},
    time::Instant,
};
use skosh_data::value::Value;

use super::{Error, MAX_UNSENT, Shared, Stream, Unopened, wake};

/// Dropping it fails every stream with [`Error::Lost`].
pub struct Mux {
    core: Streams,
    table: Table,
    driver: Option<Waker>,
}

/// The streams that this side has not closed yet, by their ids.
struct Table([Option<Unopened>; MAX_STREAMS]);

/// A stream that the peer has opened. Dropping it refuses the stream.
#[derive(Debug)]
pub struct Incoming {
    pub name: String,
    pub body: Value,
    pub stream: Stream,
}

impl Table {
    fn get(&self, id: StreamId) -> Option<&Shared> {
        self.0[id.index()].as_ref().map(|entry| &entry.0)
    }
}

impl Ends for Table {
    fn end(&self, id: StreamId) -> End {
        let Some(it) = self.get(id).map(Shared::lock) else { return End::default() };
        let is_dropped = it.reason.is_some();
        End {
            unsent: it.unsent.len(),
            // A stream that nobody reads gives no credit.
            unread: if is_dropped { it.capacity } else { it.unread.len() },
            capacity: it.capacity,
            has_ended: it.has_ended,
            is_dropped,
        }
    }

    fn take(&mut self, id: StreamId, tail: Tail, to: &mut [u8]) -> usize {
        let Some(mut it) = self.get(id).map(Shared::lock) else { return 0 };
        let taken = match tail {
            Tail::Purpose => (&std::mem::take(&mut it.purpose)[..]).read(to),
            Tail::Data => it.unsent.read(to),
            Tail::Reason => it.reason.as_deref().unwrap_or_default().as_bytes().read(to),
        };
        if it.unsent.len() < MAX_UNSENT {
            wake(&mut it.writer);
        }
        drop(it);
        self.0[id.index()].take_if(|_| tail == Tail::Reason);
        taken.unwrap_or(0)
    }
}

impl Mux {
    pub fn new(side: Side) -> Self {
        Self { core: Streams::new(side), table: Table(Default::default()), driver: None }
    }

    pub fn is_idle(&self) -> bool {
        self.table.0.iter().all(Option::is_none)
    }

    /// Fails the stream if the connection has [`MAX_STREAMS`] already.
    pub fn open(&mut self, stream: Unopened) {
        match self.core.open() {
            Some(id) => self.table.0[id.index()] = Some(stream),
            None => stream.0.lock().fail(Error::Closed),
        }
        wake(&mut self.driver);
    }

    /// Has `waker` woken at the next change that may give [`poll_transmit`](Self::poll_transmit)
    /// something to send. Call it before that, so that no change falls between the two.
    pub fn wake_on_change(&mut self, waker: &Waker) {
        self.driver = Some(waker.clone());
        for entry in self.table.0.iter().flatten() {
            entry.0.lock().driver = Some(waker.clone());
        }
    }

    /// An error means that the connection must end.
    pub fn handle_frame(&mut self, frame: &[u8], now: Instant) -> Result<Option<Incoming>, Cause> {
        let (id, event) = match self.core.handle_frame(frame, now)? {
            None => return Ok(None),
            Some(Event::Opened(id, purpose)) => return Ok(self.accept(id, purpose)),
            Some(event @ (Event::Data(id, _) | Event::Ended(id) | Event::Closed(id, _))) => {
                (id, event)
            }
        };
        let Some(mut it) = self.table.get(id).map(Shared::lock) else { return Ok(None) };
        match event {
            Event::Data(_, bytes) if it.reason.is_none() => it.unread.extend(bytes),
            Event::Ended(_) => it.has_peer_ended = true,
            Event::Closed(_, []) => it.fail(Error::Closed),
            Event::Closed(_, why) => it.fail(Error::Failed(String::from_utf8_lossy(why).into())),
            _ => {}
        }
        if it.unread.len() >= it.wanted || it.has_peer_ended {
            wake(&mut it.reader);
        }
        Ok(None)
    }

    fn accept(&mut self, id: StreamId, purpose: &[u8]) -> Option<Incoming> {
        let stream = Stream(Shared::new(Vec::new()));
        self.table.0[id.index()] = Some(Unopened(stream.0.clone()));
        let Ok(Value::List(purpose)) = Value::decode(purpose) else { return None };
        let mut items = purpose.into_iter();
        Some(Incoming { name: items.next()?.as_str()?.into(), body: items.next()?, stream })
    }

    /// As [`Streams::poll_transmit`].
    pub fn poll_transmit(&mut self, out: &mut [u8], has_room: bool, now: Instant) -> Option<usize> {
        self.core.poll_transmit(out, has_room, &mut self.table, now)
    }
}
