//! The beacon `log`, which follows a file as `tail -F` does.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
};

use skosh_data::map;

use super::entry::{Options, Probe, matches_start, regex};
use crate::{
    job::{Failure, arguments::text},
    system::files::{self, At},
};

/// How much of the file one poll reads. The rest waits for the next.
pub(super) const MAX_READ: usize = 1 << 20;
/// A line is cut to this many bytes before it is matched and sent.
pub(super) const MAX_LINE: usize = 4 << 10;

pub(super) fn read(options: &mut Options) -> Result<Probe, Failure> {
    let path = files::absolute(&text(&options.required("file")?))?;
    let mut patterns = Vec::new();
    for (tag, own) in options.subjects("tags")? {
        let mut own = Options::of(&tag, &own)?;
        patterns.push((tag, regex(&text(&own.required("regex")?))?));
        own.finish()?;
    }
    let mut tail = Tail { path, position: None, identity: (0, 0), is_in_long_line: false };
    Ok(Probe::blocking(Box::new(move |found| {
        for line in tail.new_lines().at(&tail.path)?.split_inclusive(|byte| *byte == b'\n') {
            let line = String::from_utf8_lossy(&line[..line.len().min(MAX_LINE)]);
            let line = line.trim_end_matches(['\r', '\n']);
            for (tag, pattern) in &patterns {
                if matches_start(pattern, line)? {
                    let data = map! { "match" => "yes", "raw" => line, "error" => "" };
                    found.push((tag.clone(), data));
                }
            }
        }
        Ok(())
    })))
}

struct Tail {
    path: PathBuf,
    /// How far the file has been read. There is none before the first poll.
    position: Option<u64>,
    /// What tells the file from the one that takes its name at a rotation.
    identity: (u64, u64),
    /// Whether the position is within a line whose start has been returned.
    is_in_long_line: bool,
}

impl Tail {
    /// A line that has no end yet is left for later, unless it fills a whole read.
    fn new_lines(&mut self) -> io::Result<Vec<u8>> {
        // All of a file that appears after the first poll is new.
        let is_first = self.position.is_none();
        let position = self.position.get_or_insert(0);
        if !self.path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let identify = || skosh_os::files::identity(&self.path).map(|it| it.file);
        let (identity, mut file, mut bytes) = (identify()?, File::open(&self.path)?, Vec::new());
        let about = file.metadata()?;
        // Which file is open is not known if a rotation came just now.
        if identity != identify()? {
            return Ok(bytes);
        }
        if identity != self.identity || about.len() < *position {
            (self.identity, self.is_in_long_line) = (identity, false);
            *position = if is_first { about.len() } else { 0 };
        }
        file.seek(SeekFrom::Start(*position))?;
        file.take(MAX_READ as u64).read_to_end(&mut bytes)?;
        let is_end = |byte: &u8| *byte == b'\n';
        let whole = bytes.iter().rposition(is_end).map(|end| end + 1);
        bytes.truncate(whole.unwrap_or(if bytes.len() == MAX_READ { MAX_READ } else { 0 }));
        *position += bytes.len() as u64;
        if !bytes.is_empty() && std::mem::replace(&mut self.is_in_long_line, whole.is_none()) {
            bytes.drain(..bytes.iter().position(is_end).map_or(bytes.len(), |end| end + 1));
        }
        Ok(bytes)
    }
}
