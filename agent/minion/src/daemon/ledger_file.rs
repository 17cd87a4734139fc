//! The ledger's file, as the agent's thread may use it: a disk that hangs is a disk that fails.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use skosh_core::ring::{Error, Geometry, Storage};
use skosh_host::{
    disk,
    ring_file::{RingFile, zeros_from},
};

/// A ring reads a few bytes at a time, so this many are fetched at once.
const BLOCK: u32 = 4096;
/// A start reads the whole ledger, so this many are fetched where the last fetch is continued.
const READ_AHEAD: u32 = 8 * BLOCK;

pub(crate) struct LedgerFile {
    state_dir: PathBuf,
    file: Handle,
    geometry: Geometry,
    size: u64,
    /// The bytes that were fetched last, and their offset.
    block: Option<(u32, Vec<u8>)>,
    /// The cause of the latest failure.
    error: Option<String>,
}

/// The file itself, for a thread that may block.
#[derive(Clone)]
pub(super) struct Handle(Arc<Mutex<RingFile>>);

impl Handle {
    pub(super) fn with<T>(&self, action: impl FnOnce(&mut RingFile) -> T) -> T {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = action(&mut file);
        file.rest();
        outcome
    }
}

type Action = Box<dyn FnOnce(&mut RingFile) -> Result<Vec<u8>, Error> + Send>;

impl LedgerFile {
    pub(crate) fn path(state_dir: &Path) -> PathBuf {
        state_dir.join("ledger")
    }

    /// This reads the file, and so may block.
    pub(crate) fn new(state_dir: &Path, size: u64) -> Self {
        let file = RingFile::new(&Self::path(state_dir), size);
        let (geometry, size) = (file.geometry(), file.size());
        let file = Handle(Arc::new(file.into()));
        Self { state_dir: state_dir.into(), file, geometry, size, block: None, error: None }
    }

    pub(super) fn size(&self) -> u64 {
        self.size
    }

    pub(super) fn handle(&self) -> Handle {
        self.file.clone()
    }

    pub(super) fn last_error(&self) -> Option<&str> {
        self.error.as_deref()
    }

    fn perform(&mut self, action: Action) -> Result<Vec<u8>, Error> {
        let file = self.handle();
        let cause = |file: &RingFile| file.last_error().map(ToString::to_string);
        let work = move || file.with(|file| action(file).map_err(|error| (error, cause(file))));
        self.block = None;
        let outcome = disk::call(&self.state_dir, work);
        let outcome = outcome.unwrap_or_else(|hung| Err((Error::Storage, Some(hung.to_string()))));
        outcome.map_err(|(error, cause)| {
            self.error = cause;
            error
        })
    }

    fn fetch(&mut self, offset: u32, len: u32) -> Result<Vec<u8>, Error> {
        self.perform(Box::new(move |file| {
            let mut block = vec![0; len as usize];
            file.read(offset, &mut block).map(|()| block)
        }))
    }
}

impl Storage for LedgerFile {
    fn geometry(&self) -> Geometry {
        self.geometry
    }

    fn read(&mut self, mut offset: u32, mut buf: &mut [u8]) -> Result<(), Error> {
        while !buf.is_empty() {
            let wanted = offset - offset % BLOCK;
            let (start, block) = match self.block.take() {
                Some((held, block)) if (held..held + block.len() as u32).contains(&offset) => {
                    (held, block)
                }
                Some((held, block)) if held + block.len() as u32 == wanted => {
                    (wanted, self.fetch(wanted, READ_AHEAD)?)
                }
                _ => (wanted, self.fetch(wanted, BLOCK)?),
            };
            let within = (offset - start) as usize;
            let len = buf.len().min(block.len() - within);
            buf[..len].copy_from_slice(&block[within..][..len]);
            (offset, buf) = (offset + len as u32, &mut buf[len..]);
            self.block = Some((start, block));
        }
        Ok(())
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Error> {
        let bytes = bytes.to_vec();
        self.perform(Box::new(move |file| file.write(offset, &bytes).map(|()| bytes))).map(drop)
    }

    fn erase(&mut self, sector: u32) -> Result<(), Error> {
        self.perform(Box::new(move |file| file.erase(sector).map(|()| Vec::new()))).map(drop)
    }

    fn sync(&mut self) -> Result<(), Error> {
        self.perform(Box::new(|file| file.sync().map(|()| Vec::new()))).map(drop)
    }

    fn erased(&self) -> u8 {
        0
    }

    fn erased_from(&self, offset: u32) -> u32 {
        self.block.as_ref().map_or(0, |(start, block)| zeros_from(block, *start, offset))
    }
}
