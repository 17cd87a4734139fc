//! Digests of files, in constant memory.

use std::{fs::File, io::Read, path::Path};

use sha2::{Digest, Sha256, digest::DynDigest};
use skosh_api::plan::Hash;

use super::At;
use crate::{job::JobContext, system::Result};

/// Salt's names, with the length of each digest in hexadecimal.
const KINDS: [(&str, usize); 6] =
    [("md5", 32), ("sha1", 40), ("sha224", 56), ("sha256", 64), ("sha384", 96), ("sha512", 128)];

pub(crate) fn sha256(bytes: &[u8]) -> Hash {
    Sha256::digest(bytes).into()
}

/// Hands `take` the rest of a file, a piece at a time.
pub(super) fn stream(
    job: &JobContext,
    file: &mut dyn Read,
    path: &Path,
    take: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    // Most files are short, and to map a large buffer takes longer than to read them.
    let (mut short, mut long) = ([0; 4 << 10], Vec::new());
    loop {
        job.check_running()?;
        let buffer = if long.is_empty() { &mut short[..] } else { &mut long };
        let count = file.read(buffer).at(path)?;
        if count == 0 {
            return Ok(());
        }
        take(&buffer[..count])?;
        if count == buffer.len() {
            long.resize(64 << 10, 0);
        }
    }
}

pub(crate) fn of_file(job: &JobContext, path: &Path, kind: &str) -> Result<Vec<u8>> {
    of_open(job, &File::open(path).at(path)?, path, kind)
}

/// The digest of the rest of a file. `path` is for messages.
pub(crate) fn of_open(
    job: &JobContext,
    mut file: &File,
    path: &Path,
    kind: &str,
) -> Result<Vec<u8>> {
    let mut hasher = hasher(kind)?;
    stream(job, &mut file, path, &mut |piece| {
        hasher.update(piece);
        Ok(())
    })?;
    finish(hasher)
}

fn hasher(kind: &str) -> Result<Box<dyn DynDigest>> {
    Ok(match kind {
        "md5" => Box::new(md5::Md5::new()),
        "sha1" => Box::new(sha1::Sha1::new()),
        "sha224" => Box::new(sha2::Sha224::new()),
        "sha256" => Box::new(Sha256::new()),
        "sha384" => Box::new(sha2::Sha384::new()),
        "sha512" => Box::new(sha2::Sha512::new()),
        _ => return Err(format!("Invalid hash type: {kind} is not supported by Skosh").into()),
    })
}

fn finish(mut hasher: Box<dyn DynDigest>) -> Result<Vec<u8>> {
    let mut digest = vec![0; hasher.output_size()];
    hasher.finalize_into_reset(&mut digest).map_err(|error| error.to_string())?;
    Ok(digest)
}

/// The digest of some bytes, by one of Salt's names for an algorithm.
pub(crate) fn digest(kind: &str, bytes: &[u8]) -> Result<Vec<u8>> {
    let mut hasher = hasher(kind)?;
    hasher.update(bytes);
    finish(hasher)
}

/// The SHA-256 of the first `size` bytes.
pub(crate) fn of_start(job: &JobContext, file: &File, path: &Path, size: u64) -> Result<Hash> {
    let mut hasher = Sha256::new();
    stream(job, &mut file.take(size), path, &mut |piece| {
        Digest::update(&mut hasher, piece);
        Ok(())
    })?;
    Ok(Digest::finalize(hasher).into())
}

/// A `source_hash`.
#[derive(Clone)]
pub(crate) struct Checksum {
    pub kind: &'static str,
    pub hex: String,
}

impl Checksum {
    /// Reads `HEX` or `TYPE=HEX`.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        let (named, hex) = lower.split_once('=').unwrap_or(("", &lower));
        let (named, hex) = (named.trim(), hex.trim());
        let fits = |(kind, len): &(&str, usize)| *len == hex.len() && ["", kind].contains(&named);
        match KINDS.into_iter().find(fits) {
            Some((kind, _)) if hex.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
                Ok(Self { kind, hex: hex.into() })
            }
            _ => Err(format!(
                "Source hash {text} format is invalid. It must be a digest in hexadecimal, \
                 TYPE=DIGEST, or the path or address of a list of digests"
            )
            .into()),
        }
    }

    /// `source` is what the message calls the file.
    pub(crate) fn verify(&self, job: &JobContext, path: &Path, source: &str) -> Result<()> {
        self.verify_open(job, &File::open(path).at(path)?, source)
    }

    /// Does as [`Self::verify`], for the rest of an open file.
    pub(crate) fn verify_open(&self, job: &JobContext, file: &File, source: &str) -> Result<()> {
        self.compare(&of_open(job, file, super::redacted(source).as_ref(), self.kind)?, source)
    }

    #[cfg(all(unix, feature = "cron"))]
    pub(crate) fn verify_bytes(&self, bytes: &[u8], source: &str) -> Result<()> {
        self.compare(&digest(self.kind, bytes)?, source)
    }

    fn compare(&self, digest: &[u8], source: &str) -> Result<()> {
        let (Self { kind, hex: wanted }, actual) = (self, hex::encode(digest));
        if actual == *wanted {
            return Ok(());
        }
        Err(format!(
            "Specified {kind} checksum for {} ({wanted}) does not match actual checksum ({actual})",
            super::redacted(source)
        )
        .into())
    }
}
