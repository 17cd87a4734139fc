//! Filling the free slot. Everything here blocks.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
};

use skosh_api::release::Offer;
use skosh_host::durable;

use super::{
    Turn,
    record::{Build, SLOTS},
};

/// A build on its way into a slot. The part that has come is named for the whole's hash, so a later
/// job for the same build goes on from there.
#[derive(Clone)]
pub(crate) struct Download {
    dir: PathBuf,
    pub(crate) build: Build,
}

impl Download {
    pub(crate) fn new(turn: &Turn, offer: &Offer) -> Self {
        let is_first_taken = turn.record.active.as_ref().is_some_and(|own| own.slot == SLOTS[0]);
        let (version, sha256) = (offer.version.clone(), offer.sha256.clone());
        let build = Build { slot: SLOTS[usize::from(is_first_taken)], version, sha256 };
        Self { dir: turn.dir.clone(), build }
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.dir.join(self.build.slot)
    }

    fn part(&self) -> PathBuf {
        self.folder().join(format!("{}.part", self.build.sha256))
    }

    /// How many bytes have come already. With none, whatever else the slot held is cleared.
    pub(crate) fn begin(&self) -> io::Result<u64> {
        if let Ok(part) = fs::metadata(self.part()) {
            return Ok(part.len());
        }
        self.discard();
        durable::make_private_dir(&self.dir)?;
        durable::make_private_dir(self.folder())?;
        File::create(self.part()).map(|_| 0)
    }

    pub(crate) fn append(&self, piece: &[u8]) -> io::Result<()> {
        File::options().append(true).open(self.part())?.write_all(piece)
    }

    /// Makes a program of the part, if its hash is right.
    pub(crate) fn finish(&self) -> io::Result<bool> {
        let part = self.part();
        if !self.build.is_in(&part) {
            return Ok(false);
        }
        skosh_os::set_mode(&part, 0o755)?;
        File::options().write(true).open(&part)?.sync_all()?;
        let program = self.build.program(&self.dir);
        fs::rename(part, &program)?;
        durable::sync_folder_of(&program).map(|()| true)
    }

    pub(crate) fn discard(&self) {
        self.build.remove(&self.dir);
    }
}
