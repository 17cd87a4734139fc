//! Reads tar files: the old format, ustar, GNU's and pax.

use std::{
    cell::Cell,
    fs::File,
    io::{self, Read},
    time::{Duration, UNIX_EPOCH},
};

use skosh_os::folder::Special;
use tar::{Archive, EntryType};

use super::{Visitor, Watched, compression::Compression, drain, pax};
use crate::{
    job::JobContext,
    modules::archive::{
        entry::{Account, Entry, Kind, Layout},
        error::{Error, Result},
        name,
        options::Options,
    },
};

/// The most bytes that may describe one entry: its long name, its attributes and its holes.
pub(super) const MAX_HEADERS: usize = 4 << 20;
const BLOCK: u64 = 512;

/// The types of GNU's that list a folder, and that label a tape.
const FOLDER_LISTING: u8 = b'D';
const VOLUME_LABEL: u8 = b'V';

/// How far the stream has been read. The crate keeps an entry's headers in memory whatever their
/// size, so it may read only up to `limit`.
#[derive(Default)]
struct Progress {
    position: Cell<u64>,
    limit: Cell<u64>,
    is_at_limit: Cell<bool>,
    is_at_end: Cell<bool>,
}

struct Metered<'a>(&'a mut dyn Read, &'a Progress);

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(stream, progress) = self;
        let room = progress.limit.get().saturating_sub(progress.position.get());
        if room == 0 {
            progress.is_at_limit.set(true);
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let count = stream.take(room).read(buffer)?;
        progress.position.update(|position| position + count as u64);
        progress.is_at_end.set(count == 0 && !buffer.is_empty());
        Ok(count)
    }
}

pub(super) fn each_entry(
    job: &JobContext,
    file: &File,
    options: &Options,
    visit: &mut Visitor<'_>,
) -> Result<()> {
    let compression = Compression::of(file).map_err(Error::Damaged)?;
    let mut stream = Watched(job, compression.decoder(file).map_err(Error::Damaged)?);
    let progress = Progress::default();
    let last_end = visit_all(Metered(&mut stream, &progress), options.ignores_zeros, visit);
    if progress.is_at_limit.get() {
        let what = "bytes of headers for one entry";
        return Err(Error::TooLarge { what, limit: MAX_HEADERS });
    }
    // Some programs write no empty block at the end. Where the stream is compressed, its own end
    // shows that nothing is missing. Otherwise only that block does.
    let (last_end, length) = (last_end?, progress.position.get());
    let is_unmarked = progress.is_at_end.get() && length == last_end;
    if is_unmarked && (compression == Compression::None || length == 0) {
        return Err(Error::damaged("it has no end mark"));
    }
    drain(&mut stream)
}

/// Returns the position at which the last entry ends.
fn visit_all(stream: Metered<'_>, ignores_zeros: bool, visit: &mut Visitor<'_>) -> Result<u64> {
    let (progress, mut end) = (stream.1, 0_u64);
    progress.limit.set(MAX_HEADERS as u64);
    let mut archive = Archive::new(stream);
    archive.set_ignore_zeros(ignores_zeros);
    for member in archive.entries().map_err(Error::Damaged)? {
        let mut member = member.map_err(Error::Damaged)?;
        let stored = match member.header().entry_type() {
            EntryType::GNUSparse => member.header().entry_size().map_err(Error::Damaged)?,
            _ => member.size(),
        };
        end = progress.position.get().saturating_add(stored.div_ceil(BLOCK).saturating_mul(BLOCK));
        progress.limit.set(end.saturating_add(MAX_HEADERS as u64));
        if let Some(entry) = describe(&mut member).map_err(Error::Damaged)? {
            visit(entry, &mut member)?;
        }
    }
    Ok(end)
}

/// Returns `None` for a member that only describes the archive.
fn describe(member: &mut tar::Entry<'_, Metered<'_>>) -> io::Result<Option<Entry>> {
    let (header, name) = (member.header(), member.path_bytes().into_owned());
    let target = || member.link_name_bytes().unwrap_or_default().into_owned();
    let device = |kind: fn(u32, u32) -> Special| {
        let (major, minor) = (header.device_major()?, header.device_minor()?);
        io::Result::Ok(Kind::Special(kind(major.unwrap_or(0), minor.unwrap_or(0))))
    };
    let kind = match header.entry_type() {
        EntryType::XGlobalHeader => return Ok(None),
        other if other.as_byte() == VOLUME_LABEL => return Ok(None),
        other if other.is_dir() || other.as_byte() == FOLDER_LISTING => Kind::Folder,
        EntryType::Symlink => Kind::Link(target()),
        EntryType::Link => Kind::HardLink(target()),
        EntryType::Fifo => Kind::Special(Special::Pipe),
        EntryType::Char => device(Special::CharacterDevice)?,
        EntryType::Block => device(Special::BlockDevice)?,
        EntryType::GNUSparse => Kind::File(Layout::Padded(member.size())),
        // The oldest format has no type for folders.
        _ if name.ends_with(b"/") => Kind::Folder,
        _ => Kind::File(Layout::Dense(member.size())),
    };
    let account = |id: io::Result<u64>, name: Option<&[u8]>| Account {
        // A field that is left blank stands for 0.
        id: id.unwrap_or(0).try_into().ok(),
        name: name::shown(name.unwrap_or_default()),
    };
    let mut entry = Entry {
        mode: Some(header.mode()? & 0o7777),
        user: account(header.uid(), header.username_bytes()),
        group: account(header.gid(), header.groupname_bytes()),
        modified: UNIX_EPOCH.checked_add(Duration::from_secs(header.mtime().unwrap_or(0))),
        ..Entry::new(name, kind)
    };
    pax::extend(&mut entry, member)?;
    Ok(Some(entry))
}
