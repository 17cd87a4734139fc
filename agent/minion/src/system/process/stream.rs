//! A command's standard streams.

use std::{
    io::{ErrorKind, Read},
    thread,
    time::Duration,
};

use skosh_data::encoding::Encoding;
use skosh_os::Pipe;
use smol::future::yield_now;

use super::{capture::Capture, live::Live};
use crate::job::workers::Workers;

/// The most that is read before other tasks get their turn.
const READ_SIZE: usize = 32 * 1024;
/// The most that a pipe can hold unless an administrator raises the limit.
const MAX_PIPE_SIZE: usize = 1024 * 1024;

/// The most pipes that are kept open for processes that outlived their command.
const MAX_DRAINS: usize = 64;
static DRAINS: Workers = Workers::new("drains for such processes", MAX_DRAINS);
/// A drain pauses this long after each read, so that a process that floods it cannot keep the agent
/// busy.
const DRAIN_PAUSE: Duration = Duration::from_millis(10);

/// Writes `input` and closes the pipe. A command need not read all of it.
pub(crate) async fn feed(pipe: Option<Pipe>, input: &[u8]) {
    if let Some(pipe) = pipe {
        write_all(&pipe, input).await;
    }
}

/// Gives up at the first error.
pub(crate) async fn write_all(pipe: &Pipe, mut input: &[u8]) {
    while !input.is_empty() {
        let Ok(written) = pipe.write(input).await else { return };
        input = input.get(written..).unwrap_or_default();
        yield_now().await;
    }
}

/// One output stream, and what has come of it.
pub(crate) struct Stream<'a> {
    /// This is `None` once the stream has ended.
    pipe: Option<Pipe>,
    capture: Capture,
    live: Option<Live<'a>>,
}

impl<'a> Stream<'a> {
    pub(crate) fn new(
        pipe: Option<Pipe>,
        max_output: usize,
        encoding: Option<Encoding>,
        live: Option<Live<'a>>,
    ) -> Self {
        Self { pipe, capture: Capture::new(max_output).in_encoding(encoding), live }
    }

    /// Reads until the stream ends. Nothing is lost if this is dropped sooner.
    pub(crate) async fn follow(&mut self) {
        loop {
            let count = self.read();
            let Some(pipe) = &self.pipe else { return };
            if count > 0 {
                yield_now().await;
            } else if pipe.readable().await.is_err() {
                self.pipe = None;
            }
        }
    }

    /// Reads what is there without waiting, and returns how many bytes that was.
    fn read(&mut self) -> usize {
        let Some(pipe) = &self.pipe else { return 0 };
        let mut buffer = [0; READ_SIZE];
        match pipe.try_read(&mut buffer) {
            Ok(count @ 1..) => {
                let bytes = buffer.get(..count).unwrap_or_default();
                self.capture.push(bytes);
                self.live.iter_mut().for_each(|live| live.push(bytes));
                return count;
            }
            Err(e) if matches!(e.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Ok(0) | Err(_) => self.pipe = None,
        }
        0
    }

    /// The text, once the command has exited. All that it wrote is in the pipe by then, however
    /// slow this machine has been to read it.
    pub(crate) fn finish(mut self) -> String {
        let mut taken = 0;
        while let count @ 1.. = self.read() {
            taken += count;
            if taken >= MAX_PIPE_SIZE {
                break;
            }
        }
        if let Some(pipe) = self.pipe
            && let Err(error) = drain(&DRAINS, pipe)
        {
            log::warn!("a process that outlived its command may die when it next writes: {error}");
        }
        self.capture.into_text()
    }
}

/// Discards all that is still written to `pipe`, since closing it would kill the writer.
pub(crate) fn drain(drains: &'static Workers, pipe: Pipe) -> std::io::Result<()> {
    let mut file = pipe.into_blocking()?;
    drains.start(Box::new(move || {
        // A thread would end with the agent, and the writer with it.
        #[cfg(unix)]
        if let Ok(mut reader) = skosh_os::discard(&file) {
            drop(reader.wait());
        }
        let mut buffer = [0; READ_SIZE];
        while file.read(&mut buffer).map_or_else(|e| e.kind() == ErrorKind::Interrupted, |n| n > 0)
        {
            thread::sleep(DRAIN_PAUSE);
        }
    }))
}
