//! A download that goes on where its connection broke off.

use std::{
    io::{self, Read},
    thread,
    time::{Duration, Instant},
};

use skosh_host::settings::FileSettings;
use ureq::{Body, BodyReader, http::Response};

use super::{DownloadError, Wanted, client};

/// How often one download asks again, after a pause.
pub(super) const MAX_RESUMES: u32 = 5;
const PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Resuming<'a> {
    settings: &'a FileSettings,
    wanted: &'a Wanted,
    deadline: Instant,
    body: BodyReader<'static>,
    pub announced: Option<u64>,
    /// What the server calls this version of the file.
    version: Option<String>,
    received: u64,
    resumes: u32,
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn version(response: &Response<Body>) -> Option<String> {
    // A weak tag does not promise the same bytes.
    let tag = header(response, "etag").filter(|tag| !tag.starts_with("W/"));
    tag.or(header(response, "last-modified")).map(Into::into)
}

impl<'a> Resuming<'a> {
    pub(super) fn get(
        settings: &'a FileSettings,
        wanted: &'a Wanted,
        limit: Duration,
    ) -> Result<Self, DownloadError> {
        let (deadline, response) =
            (Instant::now() + limit, client::get(settings, wanted, &[], limit)?);
        let (version, announced) = (version(&response), response.body().content_length());
        let body = response.into_body().into_reader();
        Ok(Self { settings, wanted, deadline, body, announced, version, received: 0, resumes: 0 })
    }

    /// The rest of the same file. A server that sends all of it again has its start skipped.
    fn rest(&self) -> Option<BodyReader<'static>> {
        let range = format!("bytes={}-", self.received);
        let limit = self.deadline.checked_duration_since(Instant::now())?;
        let response = client::get(self.settings, self.wanted, &[("range", &range)], limit).ok()?;
        (version(&response) == self.version).then_some(())?;
        let start = match header(&response, "content-range").filter(|_| response.status() == 206) {
            Some(range) => range.strip_prefix("bytes ")?.split('-').next()?.parse().ok()?,
            None => 0,
        };
        let (mut body, known) =
            (response.into_body().into_reader(), self.received.checked_sub(start)?);
        let skipped = io::copy(&mut (&mut body).take(known), &mut io::sink()).ok()?;
        (skipped == known).then_some(body)
    }
}

impl Read for Resuming<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let error = match self.body.read(buffer) {
                Ok(len) => {
                    self.received += len as u64;
                    return Ok(len);
                }
                Err(error) => error,
            };
            // Without either of these, nothing would show that two files had been joined.
            let is_checked = self.version.is_some() || self.wanted.terms.checksum.is_some();
            let mut tries = (self.resumes..MAX_RESUMES).filter(|_| is_checked);
            let resumed = tries.find_map(|tried| {
                thread::sleep(PAUSE * tried);
                Some((self.rest()?, tried + 1))
            });
            (self.body, self.resumes) = resumed.ok_or(error)?;
        }
    }
}
