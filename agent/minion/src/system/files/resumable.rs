//! A download that goes on from where an earlier job left it. Files and updates both use it.
//!
//! Calling order: [`Resumable::open`], and then [`Resumable::step`] until it says that the download
//! is over, with a [`Resumable::write`] of each piece that it asks for. All of them may block.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
};

use sha2::{Digest, Sha256};
use skosh_api::plan::Hash;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// The piece that starts at this offset is needed next.
    Fetch(u64),
    /// The file is whole, and has the right hash.
    Complete,
    /// The source sent other contents than it had announced.
    WrongHash,
}

pub(crate) struct Resumable {
    part: File,
    size: u64,
    hash: Hash,
    /// It has taken in all that is in `part`.
    hasher: Sha256,
    received: u64,
    is_resumed: bool,
}

impl Resumable {
    /// `part` must be open for reading and writing, at its start. What it holds already is hashed,
    /// which may take long, so that stops with an error as soon as `is_wanted` says no.
    pub(crate) fn open(
        mut part: File,
        size: u64,
        hash: Hash,
        is_wanted: &dyn Fn() -> bool,
    ) -> io::Result<Self> {
        let (mut hasher, mut received, mut buffer) = (Sha256::new(), 0, vec![0; 64 << 10]);
        while let len @ 1.. = part.read(&mut buffer)? {
            if !is_wanted() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            hasher.update(&buffer[..len]);
            received += len as u64;
        }
        Ok(Self { part, size, hash, hasher, received, is_resumed: received > 0 })
    }

    pub(crate) fn received(&self) -> u64 {
        self.received
    }

    /// Takes the piece that was asked for.
    pub(crate) fn write(&mut self, piece: &[u8]) -> io::Result<()> {
        self.received += piece.len() as u64;
        self.hasher.update(piece);
        self.part.write_all(piece)
    }

    pub(crate) fn step(&mut self) -> io::Result<Step> {
        if self.received < self.size {
            return Ok(Step::Fetch(self.received));
        }
        if self.hasher.finalize_reset()[..] == self.hash {
            return Ok(Step::Complete);
        }
        if !std::mem::take(&mut self.is_resumed) {
            return Ok(Step::WrongHash);
        }
        // What was left over belonged to other contents, or a power cut has spoilt it.
        self.part.set_len(0).and_then(|()| self.part.rewind())?;
        self.received = 0;
        self.step()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The offsets that a download of `abcdef` asks for, how it ends, and what the file then holds.
    fn download(left_over: &str, source: &str) -> (Vec<u64>, Step, String) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, left_over).unwrap();
        let hash = Sha256::digest("abcdef").into();
        let mut download = Resumable::open(file.reopen().unwrap(), 6, hash, &|| true).unwrap();
        let mut offsets = Vec::new();
        loop {
            match download.step().unwrap() {
                Step::Fetch(offset) => {
                    download.write(&source.as_bytes()[offset as usize..][..2]).unwrap();
                    offsets.push(offset);
                }
                end => return (offsets, end, std::fs::read_to_string(&file).unwrap()),
            }
        }
    }

    #[test]
    fn it_resumes_and_starts_again_once_if_the_part_was_wrong() {
        let complete = |offsets: &[u64]| (offsets.to_vec(), Step::Complete, "abcdef".to_owned());
        assert_eq!(download("", "abcdef"), complete(&[0, 2, 4]));
        assert_eq!(download("ab", "abcdef"), complete(&[2, 4]));
        assert_eq!(download("xx", "abcdef"), complete(&[2, 4, 0, 2, 4]));
        assert_eq!(download("abcdefgh", "abcdef"), complete(&[0, 2, 4]));
        assert_eq!(
            download("ab", "abcdxx"),
            (vec![2, 4, 0, 2, 4], Step::WrongHash, "abcdxx".into())
        );
    }
}
