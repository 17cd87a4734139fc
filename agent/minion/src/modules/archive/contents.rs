//! Writes a file's data, and leaves holes where the file had them.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    path::Path,
};

use super::{
    entry::{Layout, Piece},
    error::{Error, Result},
};
use crate::{job::JobContext, system::files::At};

const BUFFER_SIZE: u64 = 64 << 10;

/// A new file, and its path for messages.
pub(super) struct Output<'a> {
    pub job: &'a JobContext,
    pub file: &'a File,
    pub path: &'a Path,
}

impl Output<'_> {
    pub(super) fn write(&mut self, data: &mut dyn Read, layout: &Layout) -> Result<()> {
        let size = match layout {
            Layout::Dense(size) => return self.copy(data, *size, false),
            Layout::Padded(size) => {
                self.copy(data, *size, true)?;
                size
            }
            Layout::Pieces { pieces, size } => {
                for Piece { offset, length } in pieces {
                    self.file.seek(SeekFrom::Start(*offset)).at(self.path)?;
                    self.copy(data, *length, false)?;
                }
                size
            }
        };
        Ok(self.file.set_len(*size).at(self.path)?)
    }

    fn copy(&mut self, data: &mut dyn Read, length: u64, skips_zeros: bool) -> Result<()> {
        let (mut data, mut buffer) = (data.take(length), vec![0; length.min(BUFFER_SIZE) as usize]);
        while data.limit() > 0 {
            self.job.check_running()?;
            let count = data.read(&mut buffer).map_err(Error::Damaged)?;
            match &buffer[..count] {
                [] => return Err(Error::damaged("a file's data ends early")),
                bytes if skips_zeros && bytes.iter().all(|byte| *byte == 0) => {
                    self.file.seek_relative(count as i64).at(self.path)?;
                }
                bytes => self.file.write_all(bytes).at(self.path)?,
            }
        }
        Ok(())
    }
}
