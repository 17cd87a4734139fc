//! Downloads on disk, within a bound. The files have no names, so no stop or crash leaves any
//! behind.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use sha2::{Digest, Sha256};
use skosh_api::plan::Hash;
use skosh_data::units::format_size;

use super::Wanted;

/// How many downloads are kept. Each takes a file descriptor.
pub(super) const MAX_FILES: usize = 64;

#[derive(Default)]
pub(super) struct Cache {
    /// The master's thread takes this lock, so no file may be opened or closed under it.
    entries: Mutex<Entries>,
    /// This is held while a new file has its name.
    naming: Mutex<()>,
}

#[derive(Default)]
struct Entries {
    /// The least recently used comes first.
    files: VecDeque<(Hash, u64, Arc<File>)>,
    /// The latest downloads that had the checksum which they were wanted with, oldest first.
    verified: VecDeque<(Wanted, Hash)>,
    /// The bytes of the downloads that have not ended.
    arriving: u64,
}

/// The space that one download has taken so far.
struct Reservation<'a>(&'a Cache, u64);

impl Reservation<'_> {
    fn grow(&mut self, by: u64, limit: u64) -> io::Result<()> {
        let mut evicted = Vec::new();
        let mut entries = self.0.entries();
        if entries.arriving + by > limit {
            return Err(too_large(limit));
        }
        (entries.arriving, self.1) = (entries.arriving + by, self.1 + by);
        while entries.arriving + entries.files.iter().map(|(_, size, _)| size).sum::<u64>() > limit
        {
            evicted.extend(entries.files.pop_front());
        }
        drop(entries);
        Ok(())
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.0.entries().arriving -= self.1;
    }
}

fn too_large(limit: u64) -> io::Error {
    io::Error::other(format!("it does not fit the `download_cache_size` of {}", format_size(limit)))
}

impl Cache {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn has(&self, hash: Hash) -> bool {
        self.entries().files.iter().any(|(held, ..)| *held == hash)
    }

    pub(super) fn note_verified(&self, wanted: &Wanted, hash: Hash) {
        let verified = &mut self.entries().verified;
        verified.push_back((wanted.clone(), hash));
        verified.drain(..verified.len().saturating_sub(MAX_FILES));
    }

    /// The hash and the size of a file that is here, and has the checksum that is wanted.
    pub(super) fn verified(&self, wanted: &Wanted) -> Option<(Hash, u64)> {
        let entries = self.entries();
        let (_, hash) = entries.verified.iter().find(|(known, _)| known == wanted)?;
        entries.files.iter().find(|(held, ..)| held == hash).map(|&(hash, size, _)| (hash, size))
    }

    pub(super) fn get(&self, hash: Hash) -> Option<Arc<File>> {
        let mut entries = self.entries();
        let index = entries.files.iter().position(|(held, ..)| *held == hash)?;
        let entry = entries.files.remove(index)?;
        entries.files.push_back(entry.clone());
        Some(entry.2)
    }

    /// Keeps all of `body`, which is said to be `announced` bytes long. Returns its hash and size.
    pub(super) fn add(
        &self,
        folder: &Path,
        limit: u64,
        announced: u64,
        body: &mut dyn Read,
    ) -> io::Result<(Hash, u64)> {
        if announced > limit {
            return Err(too_large(limit));
        }
        let (mut file, mut reserved) = (self.nameless(folder)?, Reservation(self, 0));
        let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 64 << 10]);
        while let len @ 1.. = body.read(&mut buffer)? {
            reserved.grow(len as u64, limit)?;
            file.write_all(&buffer[..len])?;
            hasher.update(&buffer[..len]);
        }
        let (hash, size) = (hasher.finalize().into(), std::mem::take(&mut reserved.1));
        let mut entries = self.entries();
        entries.arriving -= size;
        let same = entries.files.iter().position(|(held, ..)| *held == hash);
        let oldest = (entries.files.len() == MAX_FILES).then_some(0);
        let _evicted = same.or(oldest).and_then(|index| entries.files.remove(index));
        entries.files.push_back((hash, size, file.into()));
        drop(entries);
        Ok((hash, size))
    }

    fn nameless(&self, folder: &Path) -> io::Result<File> {
        let (_only_one, path) = (self.naming.lock(), folder.join("download"));
        let file =
            File::options().read(true).write(true).create(true).truncate(true).open(&path)?;
        fs::remove_file(path).map(|()| file)
    }
}
