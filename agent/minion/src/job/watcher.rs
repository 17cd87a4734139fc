//! The lines that a job shows to an operator while it runs.
//!
//! Nothing here waits. What the watcher is too slow to take is left out, and it is told how much.

use std::task::{Context, Poll, Waker};

use skosh_api::stream::{Error, Stream};

/// How many bytes may wait for a watcher.
const MAX_UNSHOWN: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Watcher {
    stream: Option<Stream>,
    left_out: usize,
}

impl Watcher {
    /// `open` makes the stream: for the first lines, and again after a lost connection.
    pub(super) fn show(&mut self, lines: &str, open: &dyn Fn() -> Stream) {
        let room = |stream: &Stream| {
            stream.poll_room(MAX_UNSHOWN, &mut Context::from_waker(Waker::noop()))
        };
        let is_lost = self.stream.take_if(|it| room(it) == Poll::Ready(Err(Error::Lost))).is_some();
        let stream = self.stream.get_or_insert_with(open);
        if room(stream) != Poll::Ready(Ok(())) {
            self.left_out = self.left_out.saturating_add(lines.len());
            return;
        }
        if is_lost {
            stream.write(b"[... the link was lost, and some output may be missing ...]\n");
            self.left_out = 0;
        }
        self.write(lines);
    }

    fn write(&mut self, lines: &str) {
        let Some(stream) = &self.stream else { return };
        if let bytes @ 1.. = std::mem::take(&mut self.left_out) {
            stream.write(format!("[... {bytes} bytes came too fast to be shown ...]\n").as_bytes());
        }
        stream.write(lines.as_bytes());
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.write("");
        self.stream.iter().for_each(Stream::end);
    }
}
