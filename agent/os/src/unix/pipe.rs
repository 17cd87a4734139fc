//! The agent's end of a pipe to a command.

use std::{
    ffi::CStr,
    fs::File,
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::Command,
};

use async_io::Async;
use rustix::{
    fs::{Mode, OFlags, fcntl_setfl},
    process::ioctl_tiocsctty,
    pty,
    termios::{Winsize, tcsetwinsize},
};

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

    /// Gives the command a new terminal, and returns the ways to it and from it. Reading fails once
    /// the last process has let go of the terminal.
    pub(crate) fn terminal_of(command: &mut Command) -> io::Result<[Self; 2]> {
        let open = |path: &CStr| {
            rustix::fs::open(path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())
        };
        let ours = open(c"/dev/ptmx")?;
        pty::grantpt(&ours).and_then(|()| pty::unlockpt(&ours))?;
        let theirs = open(&pty::ptsname(&ours, Vec::new())?)?;
        command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs);
        // SAFETY: this makes one system call. It runs once the child has its own session, and its
        // streams, which stay open.
        unsafe { command.pre_exec(|| Ok(ioctl_tiocsctty(BorrowedFd::borrow_raw(0))?)) };
        Ok([Self::new(ours.try_clone()?)?, Self::new(ours)?])
    }

    /// Sets the size of a terminal, and so signals the program that is in its foreground.
    pub fn resize(&self, rows: u16, columns: u16) -> io::Result<()> {
        let size = Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        Ok(tcsetwinsize(&self.0, size)?)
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
