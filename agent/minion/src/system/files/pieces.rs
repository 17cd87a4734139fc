//! A file's pieces on their way from the master.
//!
//! They come over a stream while there is one. Otherwise a request fetches the next piece, since a
//! request waits for a lost connection to come back, and every master takes it.

use skosh_api::{
    plan,
    requests::{DOWNLOAD_CAPACITY, FILE_READ, MAX_PIECE, Read, Source},
    stream::{self, Record, Stream},
};
use skosh_data::value::Value;

use super::redacted;
use crate::{
    job::{JobContext, requests::PATIENCE, workers::within},
    system::{Error, Result},
};

/// A stream costs more bytes than it saves on a file that is no longer than this.
const SHORT: u64 = 1024;

/// The stream of a download, if it has one.
#[derive(Default)]
pub(crate) struct Feed {
    stream: Option<Stream>,
    /// Where in the file the stream's next piece belongs.
    offset: u64,
}

impl Feed {
    pub(crate) fn is_at(&self, offset: u64) -> bool {
        self.stream.is_some() && self.offset == offset
    }

    pub(crate) fn new(stream: Stream, offset: u64) -> Self {
        stream.widen(DOWNLOAD_CAPACITY);
        Self { stream: Some(stream), offset }
    }

    /// `None` if a request must fetch this piece. An error is one that the master has reported.
    pub(crate) async fn next(&mut self) -> std::result::Result<Option<Vec<u8>>, stream::Error> {
        let Some(stream) = self.stream.take() else { return Ok(None) };
        let piece = match within(PATIENCE, stream.read_record()).await {
            None | Some(Err(stream::Error::Lost | stream::Error::Closed)) => None,
            Some(record) => record?.map(Record::into_plain).transpose()?,
        };
        let piece = piece.filter(|piece| !piece.is_empty());
        self.offset += piece.as_ref().map_or(0, Vec::len) as u64;
        self.stream = piece.is_some().then_some(stream);
        Ok(piece)
    }
}

pub(super) struct Pieces<'a> {
    job: &'a JobContext,
    file: &'a plan::File,
    source: Source,
    feed: Feed,
}

pub(super) fn changed(file: &plan::File) -> Error {
    Error::source_changed(redacted(&file.source))
}

impl<'a> Pieces<'a> {
    pub(super) fn new(job: &'a JobContext, file: &'a plan::File, env: &str) -> Self {
        let url = match file.path.as_str() {
            "" => file.source.clone(),
            path => {
                let (folder, query) =
                    file.source.split_at(file.source.find('?').unwrap_or(file.source.len()));
                format!("{}/{path}{query}", folder.strip_suffix('/').unwrap_or(folder))
            }
        };
        Self { job, file, source: Source { url, env: env.into() }, feed: Feed::default() }
    }

    /// The piece at `offset`. It has at least one byte, and none past the end of the file.
    pub(super) fn at(&mut self, offset: u64) -> Result<Vec<u8>> {
        let (job, left) = (self.job, self.file.size - offset);
        let length = left.min(MAX_PIECE as u64) as usize;
        let (hash, source) = (self.file.hash, &self.source);
        let body = || Read { hash, source: source.clone(), offset, length }.into_value();
        if !self.feed.is_at(offset) {
            let stream = (left > SHORT).then(|| job.open_stream(FILE_READ, body())).transpose()?;
            self.feed = stream.map_or_else(Feed::default, |stream| Feed::new(stream, offset));
        }
        let piece = match job.wait(self.feed.next())?.map_err(|error| error.to_string())? {
            Some(piece) => Value::Bytes(piece),
            None => job.ask_master(FILE_READ, body())?,
        };
        match piece {
            Value::Bytes(bytes) if (1..=length).contains(&bytes.len()) => Ok(bytes),
            _ => Err(changed(self.file)),
        }
    }
}
