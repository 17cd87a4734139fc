//! A file of fixed size that acts like flash, for a ring to live in. Zeros stand for erased bytes.

#[cfg(test)]
mod tests;

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use skosh_core::ring::{Error, Geometry, Header, MAGIC, SECTOR_HEADER, Storage};

use crate::durable;

/// The unit in which a file system writes, and so the most that an interrupted write can damage.
const BLOCK: u32 = 4096;
const MAX_SECTOR: u64 = 64 << 10;
/// A size outside this range is clamped to it.
pub const MIN_SIZE: u64 = 16 << 10;
pub const MAX_SIZE: u64 = 1 << 30;

/// How a file is divided.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    /// Sectors are made of whole blocks, so that a synced block need not be written again.
    Blocks,
    /// Records are packed end to end, and `spare` bytes are kept free after the ring. Only one
    /// process may write at a time.
    Packed { spare: u32 },
}

impl Layout {
    fn spare(self) -> u64 {
        match self {
            Self::Blocks => 0,
            Self::Packed { spare } => spare.into(),
        }
    }

    fn geometry(self, size: u64) -> Geometry {
        let space = size.clamp(MIN_SIZE, MAX_SIZE) - self.spare();
        let (sector_size, sync_unit) = match self {
            Self::Blocks => ((space / 4).min(MAX_SECTOR) as u32 / BLOCK * BLOCK, BLOCK),
            Self::Packed { .. } => ((space / space.div_ceil(MAX_SECTOR).max(8)) as u32, 1),
        };
        let sectors = (space / u64::from(sector_size)) as u32;
        Geometry { sector_size, sectors, write_unit: 1, sync_unit }
    }
}

/// A missing file reads as blank, and is made by the first write. After a failure the file is
/// opened afresh, so it works again when the disk does.
pub struct RingFile {
    path: PathBuf,
    layout: Layout,
    size: u64,
    geometry: Geometry,
    file: Option<File>,
    writable: bool,
    /// The last block read, and its offset. It is cached because a ring reads a few bytes at a
    /// time.
    block: Vec<u8>,
    block_at: Option<u32>,
    error: Option<io::Error>,
    /// The file as it was when it last went to [rest](Self::rest) after a write.
    left: Option<fs::Metadata>,
}

impl RingFile {
    /// Changes nothing on the disk. A ring that exists keeps the size it was made with, whatever
    /// `size` says: see [`Self::size`].
    pub fn new(path: &Path, size: u64) -> Self {
        Self::with_layout(path, size, Layout::Blocks)
    }

    pub(crate) fn with_layout(path: &Path, size: u64, layout: Layout) -> Self {
        let size = size.clamp(MIN_SIZE, MAX_SIZE);
        let mut this = Self {
            path: path.to_owned(),
            layout,
            size,
            geometry: layout.geometry(size),
            file: None,
            writable: false,
            block: vec![0; BLOCK as usize],
            block_at: None,
            error: None,
            left: None,
        };
        let len = fs::metadata(path).map_or(0, |metadata| metadata.len());
        // The second sector's header is used if the first sector was being erased.
        let stored = [0, layout.geometry(len).sector_size].into_iter().find_map(|offset| {
            let mut bytes = [0; SECTOR_HEADER];
            this.read(offset, &mut bytes).ok()?;
            Some(Header::decode(&bytes).ok()??.geometry)
        });
        if let Some(geometry) = stored.filter(|g| g.sync_unit == this.geometry.sync_unit) {
            if layout.geometry(len) == geometry {
                this.size = len.clamp(MIN_SIZE, MAX_SIZE);
            } else if geometry != this.geometry {
                this.size = geometry.size() + layout.spare();
            }
            this.geometry = geometry;
        }
        this.close();
        this
    }

    /// The file's size, in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The cause of the latest `Error::Storage`. A successful write clears it.
    pub fn last_error(&self) -> Option<&io::Error> {
        self.error.as_ref()
    }

    /// Whether the path still leads to the whole of the file being written. Reads after this
    /// call see changes made by others.
    pub fn is_in_place(&mut self) -> bool {
        self.block_at = None;
        let named = || fs::metadata(&self.path).ok().filter(|named| named.len() >= self.size);
        match (self.file.as_ref().filter(|_| self.writable), &self.left) {
            (Some(file), _) => file.metadata().ok().zip(named()).is_some_and(|(held, named)| {
                is_same_file(&held, &named) && held.len() >= self.size
            }),
            // FAT and FUSE may give a file another number while nobody has it open.
            (None, Some(left)) => named().is_some_and(|named| {
                is_same_file(left, &named) || left.modified().ok() == named.modified().ok()
            }),
            (None, None) => true,
        }
    }

    /// On Unix, closes the file until it is next used, which fails if it is no longer in place. On a
    /// dead network mount even closing a file hangs, so one that stayed open would hang each command
    /// that inherits it, and the daemon's exit.
    pub fn rest(&mut self) {
        if cfg!(unix)
            && let Some(file) = self.file.take()
            && std::mem::take(&mut self.writable)
        {
            self.left = file.metadata().ok();
        }
    }

    /// Closes the file. The next use opens whatever is then at the path.
    pub fn close(&mut self) {
        (self.file, self.writable, self.block_at) = (None, false, None);
    }

    /// Opens the file for writing now, creating or extending it if need be.
    pub fn claim(&mut self) -> Result<(), Error> {
        self.change(&mut |_| Ok(()))
    }

    fn fail(&mut self, error: io::Error) -> Error {
        self.close();
        self.error = Some(error);
        Error::Storage
    }

    fn load(&mut self, offset: u32) -> io::Result<()> {
        if self.file.is_none() && exists(&self.path)? {
            self.file = Some(File::open(&self.path)?);
        }
        match &self.file {
            Some(file) => read_at(file, offset.into(), &mut self.block)?,
            None => self.block.fill(0),
        }
        self.block_at = Some(offset);
        Ok(())
    }

    fn change(&mut self, action: &mut dyn FnMut(&File) -> io::Result<()>) -> Result<(), Error> {
        self.block_at = None;
        let file = match self.file.take().filter(|_| self.writable) {
            Some(file) => file,
            None => self.open_to_write().map_err(|error| self.fail(error))?,
        };
        action(&file).map_err(|error| self.fail(error))?;
        (self.file, self.writable, self.error) = (Some(file), true, None);
        Ok(())
    }

    fn open_to_write(&mut self) -> io::Result<File> {
        let exists = exists(&self.path)?;
        if !self.is_in_place() {
            return Err(io::Error::other("it was deleted, replaced or cut"));
        } else if !exists {
            fs::create_dir_all(durable::folder_of(&self.path))?;
        }
        let mut options = durable::private_file();
        let exclusive = self.layout != Layout::Blocks;
        #[cfg(windows)]
        if exclusive {
            // Others may read and delete. A lock would shut readers out.
            std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, 0x1 | 0x4);
        }
        let file = options.create(true).open(&self.path)?;
        if cfg!(unix) && exclusive && matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            return Err(io::Error::new(io::ErrorKind::WouldBlock, "another process is writing it"));
        }
        let len = file.metadata()?.len();
        if !self.is_ours(&file, len)? {
            return Err(io::Error::other(Error::Foreign));
        }
        if len < self.size {
            // Writing zeros allocates the blocks, so that a disk which fills later cannot refuse a
            // write.
            write_zeros(&file, len, self.size - len).and_then(|()| file.sync_all()).inspect_err(
                |_| {
                    let _ = file.set_len(len);
                },
            )?;
            durable::sync_folder_of(&self.path)?;
        }
        Ok(file)
    }

    /// Whether the file may be overwritten: a sector or the spare bytes begin with a ring's magic
    /// number, or the file holds only zeros.
    fn is_ours(&self, file: &File, len: u64) -> io::Result<bool> {
        let Geometry { sector_size, sectors, .. } = self.geometry;
        let mut mark = [0; MAGIC.len()];
        for index in 0..=sectors {
            read_at(file, (index * sector_size).into(), &mut mark)?;
            // The ring's very first write may have been cut short.
            if mark == MAGIC || index == sectors - 1 && is_cut_mark(mark) {
                return Ok(true);
            }
        }
        let mut block = [0; BLOCK as usize];
        for offset in (0..len).step_by(block.len()) {
            read_at(file, offset, &mut block)?;
            if block != [0; BLOCK as usize] {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Elsewhere than on Unix, a file that is open stays the one that its path leads to.
fn is_same_file(one: &fs::Metadata, other: &fs::Metadata) -> bool {
    cfg_select! {
        unix => {
            use std::os::unix::fs::MetadataExt;
            (one.dev(), one.ino()) == (other.dev(), other.ino())
        }
        _ => one.file_type() == other.file_type(),
    }
}

fn is_cut_mark(mark: [u8; 4]) -> bool {
    mark[0] == MAGIC[0] && mark.iter().zip(MAGIC).all(|(&byte, magic)| byte == magic || byte == 0)
}

/// Whether a regular file exists. A pipe or a device is an error, since using it could block for
/// ever or damage it.
fn exists(path: &Path) -> io::Result<bool> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => Ok(true),
        Ok(_) => Err(io::Error::other("it is not a regular file")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

/// Counts the zeros from `offset` on, in whole words, in bytes that were read at `start`.
pub fn zeros_from(bytes: &[u8], start: u32, offset: u32) -> u32 {
    let rest = offset.checked_sub(start).and_then(|within| bytes.get(within as usize..));
    let (words, _) = rest.unwrap_or_default().as_chunks::<8>();
    8 * words.iter().take_while(|word| **word == [0; 8]).count() as u32
}

/// What lies past the end of the file reads as zeros.
fn read_at(mut file: &File, offset: u64, mut buf: &mut [u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    while !buf.is_empty() {
        match file.read(buf) {
            Ok(0) => break,
            Ok(len) => buf = &mut buf[len..],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    buf.fill(0);
    Ok(())
}

fn write_zeros(mut file: &File, offset: u64, mut len: u64) -> io::Result<()> {
    let zeros = vec![0; len.min(MAX_SECTOR) as usize];
    file.seek(SeekFrom::Start(offset))?;
    while len > 0 {
        let step = len.min(MAX_SECTOR);
        file.write_all(&zeros[..step as usize])?;
        len -= step;
    }
    Ok(())
}

impl Storage for RingFile {
    fn geometry(&self) -> Geometry {
        self.geometry
    }

    fn read(&mut self, mut offset: u32, mut buf: &mut [u8]) -> Result<(), Error> {
        while !buf.is_empty() {
            let within = offset % BLOCK;
            if self.block_at != Some(offset - within) {
                self.load(offset - within).map_err(|error| self.fail(error))?;
            }
            let len = buf.len().min((BLOCK - within) as usize);
            buf[..len].copy_from_slice(&self.block[within as usize..][..len]);
            (offset, buf) = (offset + len as u32, &mut buf[len..]);
        }
        Ok(())
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Error> {
        self.change(&mut |mut file| {
            file.seek(SeekFrom::Start(offset.into()))?;
            file.write_all(bytes)
        })
    }

    fn erase(&mut self, sector: u32) -> Result<(), Error> {
        let size = u64::from(self.geometry.sector_size);
        let start = u64::from(sector) * size;
        self.change(&mut |file| {
            // Blocks reach the disk in any order. The header is erased first, so that a power cut
            // cannot leave a valid header on a half-erased sector.
            write_zeros(file, start, SECTOR_HEADER as u64)?;
            file.sync_data()?;
            write_zeros(file, start, size)
        })
    }

    fn sync(&mut self) -> Result<(), Error> {
        self.change(&mut File::sync_data)
    }

    fn erased(&self) -> u8 {
        0
    }

    fn erased_from(&self, offset: u32) -> u32 {
        self.block_at.map_or(0, |start| zeros_from(&self.block, start, offset))
    }
}
