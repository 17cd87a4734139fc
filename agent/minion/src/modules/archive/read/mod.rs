//! Reads an archive from its first entry to its last, in bounded memory.

pub(super) mod compression;
mod pax;
mod tar;
mod zip;

use std::{
    fs::File,
    io::{self, Read},
};

use super::{
    entry::Entry,
    error::{Error, Result},
    options::{Format, Options},
};
use crate::job::JobContext;

/// It is given each entry with its data, and need not read that.
pub(super) type Visitor<'a> = dyn FnMut(Entry, &mut dyn Read) -> Result<()> + 'a;

/// Fails unless all that the archive holds passes its own checks, whatever `visit` reads of it.
pub(super) fn each_entry(
    job: &JobContext,
    archive: &File,
    options: &Options,
    visit: &mut Visitor<'_>,
) -> Result<()> {
    let read = match options.format {
        Format::Tar => tar::each_entry(job, archive, options, visit),
        Format::Zip => zip::each_entry(job, archive, options, visit),
    };
    // The end of the job comes through the decoders as an error in reading.
    job.check_running()?;
    read
}

/// A reader that fails once the job has been ended.
struct Watched<'a, R>(&'a JobContext, R);

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.check_running().map_err(io::Error::other)?;
        self.1.read(buffer)
    }
}

/// Reads to the end, where a decoder tests its checksum.
fn drain(data: &mut dyn Read) -> Result<()> {
    io::copy(data, &mut io::sink()).map(drop).map_err(Error::Damaged)
}
