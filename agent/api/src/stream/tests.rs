use std::pin::pin;

use skosh_core::{
    stream::{MAX_STREAMS, Side},
    time::Instant,
};

use super::*;
use crate::deflate::Effort;

/// Two ends with no link between them.
struct Pair([Mux; 2]);

impl Pair {
    fn new() -> Self {
        Self([Mux::new(Side::Opens), Mux::new(Side::Accepts)])
    }

    /// Moves frames until neither end has any, and returns the streams that were opened.
    fn settle(&mut self) -> Vec<Incoming> {
        let (mut frame, mut opened, mut is_busy) = ([0; 16 << 10], Vec::new(), true);
        while std::mem::take(&mut is_busy) {
            for (from, to) in [(0, 1), (1, 0)] {
                while let Some(len) = self.0[from].poll_transmit(&mut frame, true, Instant::START) {
                    opened.extend(self.0[to].handle_frame(&frame[..len], Instant::START).unwrap());
                    is_busy = true;
                }
            }
        }
        opened
    }

    fn open(&mut self) -> (Stream, Stream) {
        let (stream, unopened) = Stream::new("name", 7.into());
        self.0[0].open(unopened);
        let incoming = self.settle().pop().unwrap();
        assert_eq!((&incoming.name[..], incoming.body), ("name", 7.into()));
        (stream, incoming.stream)
    }
}

fn now<T>(future: impl Future<Output = T>) -> Option<T> {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    }
}

#[test]
fn only_a_stream_that_was_ended_reads_as_whole() {
    type Ending = fn(Stream, &mut Pair);
    let endings: [(Ending, _); 4] = [
        (|stream, _| stream.end(), Ok(None)),
        (|stream, _| drop(stream), Err(Error::Closed)),
        (|stream, _| stream.fail("why"), Err(Error::Failed("why".into()))),
        (|_, pair| *pair = Pair::new(), Err(Error::Lost)),
    ];
    for (end, last) in endings {
        let mut pair = Pair::new();
        let (near, far) = pair.open();
        near.write(b"abc");
        pair.settle();
        end(near, &mut pair);
        pair.settle();
        assert_eq!([now(far.read()), now(far.read())], [Ok(Some(b"abc".into())), last].map(Some));
        assert!(pair.0.iter().all(Mux::is_idle));
    }
}

#[test]
fn a_stream_that_is_never_read_holds_its_credit_and_stops_no_other() {
    let mut pair = Pair::new();
    let [(stalled, unread), (near, far)] = [pair.open(), pair.open()];
    let mut written = 0;
    while now(stalled.room()).is_some() {
        stalled.write(&[0; 1024]);
        written += 1024;
        pair.settle();
    }
    assert_eq!((written, unread.0.lock().unread.len()), (FIRST_CREDIT + MAX_UNSENT, FIRST_CREDIT));
    near.write(b"on");
    pair.settle();
    assert_eq!(now(far.read()), Some(Ok(Some(b"on".into()))));
}

#[test]
fn a_stream_past_the_limit_is_refused_at_once() {
    let mut mux = Mux::new(Side::Opens);
    let mut is_refused = || {
        let (stream, unopened) = Stream::new("", Value::Nil);
        mux.open(unopened);
        now(stream.closed()) == Some(Error::Closed)
    };
    assert!((0..MAX_STREAMS).all(|_| !is_refused()) && is_refused());
}

#[test]
fn a_record_arrives_whole_and_within_its_bounds() {
    let read = |capacity, write: &dyn Fn(&Stream)| {
        let mut pair = Pair::new();
        let (near, far) = pair.open();
        far.widen(capacity);
        write(&near);
        near.end();
        pair.settle();
        now(far.read_record()).unwrap().and_then(|record| record.unwrap().into_plain())
    };
    let plain = |len| move |stream: &Stream| stream.write_record(0, &vec![1; len]);
    let deflated = |len| {
        let record = Record::of_file(vec![1; len], Effort::Quick);
        assert!(record.bytes.len() < len);
        move |stream: &Stream| stream.write_record(record.kind, &record.bytes)
    };
    assert_eq!(read(1 << 20, &plain(MAX_RECORD)), Ok(vec![1; MAX_RECORD]));
    assert_eq!(read(0, &deflated(MAX_RECORD)), Ok(vec![1; MAX_RECORD]));
    for failed in [
        read(1 << 20, &plain(MAX_RECORD + 1)),
        read(0, &deflated(MAX_RECORD + 1)),
        read(0, &plain(FIRST_CREDIT / 2 + 1)),
        read(0, &|stream| stream.write(b"\0\0\0\x02x")),
    ] {
        assert_eq!(failed, Err(Error::Malformed));
    }
}
