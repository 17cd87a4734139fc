//! The agent's end of a pipe to a command.

use std::{
    fs::File,
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::fd::OwnedFd,
};

use async_io::Async;
use rustix::fs::{OFlags, fcntl_setfl};

/// None of its methods blocks.
pub struct Pipe(Async<File>);

impl Pipe {
    pub(crate) fn to_child() -> io::Result<(Self, PipeReader)> {
        let (reader, writer) = io::pipe()?;
        Ok((Self::new(writer.into())?, reader))
    }

    pub(crate) fn from_child() -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        Ok((Self::new(reader.into())?, writer))
    }

    fn new(end: OwnedFd) -> io::Result<Self> {
        Async::new(end.into()).map(Self)
    }

    /// Returns zero once every writer has closed its end, and `WouldBlock` while there is no data.
    pub fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.get_ref().read(buffer)
    }

    pub async fn readable(&self) -> io::Result<()> {
        self.0.readable().await
    }

    pub async fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_with(|mut file| file.write(bytes)).await
    }

    /// Turns the pipe into a blocking file, for a thread that can afford to wait on it.
    pub fn into_blocking(self) -> io::Result<File> {
        let file = self.0.into_inner()?;
        fcntl_setfl(&file, OFlags::empty())?;
        Ok(file)
    }
}
