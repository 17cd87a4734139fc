//! A download that the minion makes itself.

use std::{
    fs::File,
    io::{self, Read},
    path::PathBuf,
    time::Duration,
};

use skosh_api::{
    http::{Query, Terms},
    url::{Redirects, Url},
};
use skosh_data::value::Map;

use super::{Error, connection::exchange};
use crate::{job::JobContext, system::files::Scratch};

/// The most that one download may take of the disk, and of time.
const MAX_DOWNLOAD: u64 = 16_384 << 20;
const MAX_DOWNLOAD_TIME: Duration = Duration::from_secs(6 * 3600);

/// A file that is removed when this is dropped.
pub(crate) struct Download {
    pub path: PathBuf,
    _folder: Scratch,
}

/// If the URL `is_private`, a server that has answered for it has the last word. So a redirect from
/// there that leads nowhere is a failure, and is not left to the master.
pub(crate) fn download(
    job: &JobContext,
    first: &Url,
    terms: &Terms,
    is_private: bool,
) -> Result<Download, Error> {
    let mut way = Redirects::new(first.clone());
    loop {
        let mut headers = Map::new();
        headers.insert("User-Agent", format!("skosh/{}", crate::build_info::version()));
        headers.0.extend(way.authorization().map(|it| ("Authorization".into(), it.into())));
        let query =
            Query { method: "GET".into(), headers, timeout: MAX_DOWNLOAD_TIME, ..Query::default() };
        let (reply, mut body) = match exchange(job, &way.url, &query, terms) {
            Err(Error::Unreachable(why)) if is_private && way.count > 0 => {
                let why = format!("it redirects to {}: {why}", way.url.origin());
                return Err(io::Error::other(why).into());
            }
            exchanged => exchanged?,
        };
        if way.has_arrived(reply.status, reply.header("Location")).map_err(io::Error::other)? {
            return Ok(save(job, &mut body)?);
        }
    }
}

fn save(job: &JobContext, body: &mut dyn Read) -> io::Result<Download> {
    // The system's temporary folder may be in memory.
    let inside = job.state_dir().map_err(io::Error::other)?;
    let folder = Scratch::new(Some(inside).filter(|it| it.is_dir())).map_err(io::Error::other)?;
    let path = folder.path().join("download");
    copy_within(body, &mut File::create(&path)?, MAX_DOWNLOAD)?;
    Ok(Download { path, _folder: folder })
}

fn copy_within(body: &mut dyn Read, file: &mut dyn io::Write, limit: u64) -> io::Result<()> {
    match io::copy(&mut body.take(limit + 1), file)? > limit {
        true => Err(io::Error::other(format!("it is larger than {limit} bytes"))),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_copied_up_to_the_limit() {
        assert!(copy_within(&mut &b"abc"[..], &mut io::sink(), 3).is_ok());
        assert!(copy_within(&mut io::repeat(0), &mut io::sink(), 3).is_err());
    }
}
