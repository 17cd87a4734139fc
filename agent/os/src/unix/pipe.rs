//! The agent's end of a pipe to a command.

use std::{
    fs::File,
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::fd::{AsRawFd, OwnedFd},
};

use async_io::Async;

use super::check;

/// Nothing that it does blocks.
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

    /// Zero once every writer has gone, and `WouldBlock` while they are silent.
    pub fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.get_ref().read(buffer)
    }

    pub async fn readable(&self) -> io::Result<()> {
        self.0.readable().await
    }

    pub async fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_with(|mut file| file.write(bytes)).await
    }

    /// For a thread that can afford to wait on it.
    pub fn into_blocking(self) -> io::Result<File> {
        let file = self.0.into_inner()?;
        // SAFETY: clears the flags of a descriptor that `file` owns.
        check(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFL, 0) })?;
        Ok(file)
    }
}
