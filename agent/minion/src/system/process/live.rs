//! Shows one of a command's streams to the job's watcher, a whole line at a time.

use skosh_data::encoding::Encoding;

use super::capture::decode;
use crate::job::running::RunningJob;

/// A line that has grown this long is shown without waiting for its end.
const MAX_OPEN_LINE: usize = 4096;

pub(crate) struct Live<'a> {
    job: &'a RunningJob,
    encoding: Option<Encoding>,
    unshown: Vec<u8>,
}

impl<'a> Live<'a> {
    pub(super) fn new(job: &'a RunningJob, encoding: Option<Encoding>) -> Self {
        Self { job, encoding, unshown: Vec::new() }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.unshown.extend_from_slice(bytes);
        // A progress bar ends each of its states with a carriage return alone.
        let ends_line = |at: &usize| match self.unshown[*at..] {
            [b'\r', next, ..] => next != b'\n',
            [byte, ..] => byte == b'\n',
            [] => false,
        };
        let whole = (0..self.unshown.len()).rfind(ends_line).map_or(0, |at| at + 1);
        let is_long = self.unshown.len() - whole >= MAX_OPEN_LINE;
        self.show(if is_long { self.unshown.len() } else { whole });
    }

    fn show(&mut self, len: usize) {
        if len > 0 {
            let text = decode(self.unshown.drain(..len).as_slice(), self.encoding);
            let text = text.replace("\r\n", "\n").replace('\r', "\n");
            self.job.show(&if text.ends_with('\n') { text } else { text + "\n" });
        }
    }
}

impl Drop for Live<'_> {
    fn drop(&mut self) {
        self.show(self.unshown.len());
    }
}
