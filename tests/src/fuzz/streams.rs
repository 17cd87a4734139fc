//! The streams of a master's connection, against a device that sends anything.
//!
//! The input is frames, each behind a byte for its length. All of it is also read as a deflated body.

use std::{
    pin::pin,
    task::{Context, Poll, Waker},
};

use skosh_api::{
    deflate::{MAX_RATIO, inflate},
    stream::{MAX_RECORD, Mux, Stream},
};
use skosh_core::{
    stream::{MAX_STREAMS, Side},
    time::Instant,
};

use super::Script;

/// Echoes the records that have come, as far as there is room. Returns whether the stream goes on.
fn echo(stream: &Stream, echoed: &mut usize) -> bool {
    let cx = &mut Context::from_waker(Waker::noop());
    while pin!(stream.room()).poll(cx).is_ready() {
        let Poll::Ready(read) = pin!(stream.read_record()).poll(cx) else { break };
        let Ok(Some(Ok(plain))) = read.map(|it| it.map(|it| it.into_plain())) else { return false };
        assert!(plain.len() <= MAX_RECORD);
        stream.write(&plain);
        *echoed += 1;
    }
    pin!(stream.closed()).poll(cx).is_pending()
}

pub fn streams(bytes: &[u8]) -> bool {
    assert!(inflate(bytes, usize::MAX).unwrap_or_default().len() <= bytes.len() * MAX_RATIO);
    let (mut script, mut mux, mut open) = (Script(bytes), Mux::new(Side::Accepts), Vec::new());
    let mut echoed = 0;
    while !script.0.is_empty() {
        let now = Instant::from_millis(100 * (bytes.len() - script.0.len()) as u64);
        let Ok(opened) = mux.handle_frame(script.piece(), now) else { return false };
        open.extend(opened.map(|incoming| incoming.stream));
        open.retain(|stream| echo(stream, &mut echoed));
        let sent = std::iter::from_fn(|| mux.poll_transmit(&mut [0; 256], true, now));
        assert!(sent.take(100_000).count() < 100_000 && open.len() <= MAX_STREAMS);
    }
    echoed > 0
}
