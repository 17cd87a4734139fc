//! The agent's end of a pipe to a command.
//!
//! Windows 7 cannot say when an anonymous pipe is ready, and a thread that blocks in one cannot be
//! interrupted. The pipe is therefore polled, less and less often while nothing happens.

use std::{
    fs::File,
    io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write},
    os::windows::io::{AsRawHandle, OwnedHandle},
    ptr::{null, null_mut},
    time::Duration,
};

use async_io::Timer;
use windows_sys::Win32::System::Pipes::{
    CreatePipe, PIPE_NOWAIT, PeekNamedPipe, SetNamedPipeHandleState,
};

use super::{check, own};

const CAPACITY: u32 = 64 * 1024;
/// A write that does not wait may refuse what does not fit whole, so it is kept small.
const WRITE_SIZE: usize = 4096;
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// None of its methods blocks.
pub struct Pipe(File);

/// The reading end and the writing end.
fn create() -> io::Result<(OwnedHandle, OwnedHandle)> {
    let (mut reader, mut writer) = (null_mut(), null_mut());
    // SAFETY: on success both handles are new and ours.
    unsafe {
        check(CreatePipe(&mut reader, &mut writer, null(), CAPACITY))?;
        Ok((own(reader)?, own(writer)?))
    }
}

impl Pipe {
    pub(crate) fn to_child() -> io::Result<(Self, PipeReader)> {
        let (reader, writer) = create()?;
        // SAFETY: sets the mode of a handle that is open.
        check(unsafe {
            SetNamedPipeHandleState(writer.as_raw_handle(), &PIPE_NOWAIT, null(), null())
        })?;
        Ok((Self(writer.into()), reader.into()))
    }

    pub(crate) fn from_child() -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = create()?;
        Ok((Self(reader.into()), writer.into()))
    }

    /// Whether a read would wait. It would not in a pipe that has ended.
    fn is_silent(&self) -> bool {
        let (pipe, mut held) = (self.0.as_raw_handle(), 0);
        // SAFETY: asks only for the count, of a handle that is open.
        let open = unsafe { PeekNamedPipe(pipe, null_mut(), 0, null_mut(), &mut held, null_mut()) };
        open != 0 && held == 0
    }

    /// Returns zero once every writer has closed its end, and `WouldBlock` while there is no data.
    pub fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_silent() { Err(ErrorKind::WouldBlock.into()) } else { (&self.0).read(buffer) }
    }

    pub async fn readable(&self) -> io::Result<()> {
        let mut pause = FIRST_PAUSE;
        while self.is_silent() {
            rest(&mut pause).await;
        }
        Ok(())
    }

    pub async fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let piece = bytes.get(..WRITE_SIZE).unwrap_or(bytes);
        let mut pause = FIRST_PAUSE;
        loop {
            match (&self.0).write(piece) {
                Ok(0) => rest(&mut pause).await,
                result => return result,
            }
        }
    }

    /// Turns the pipe into a blocking file, for a thread that can afford to wait on it.
    pub fn into_blocking(self) -> io::Result<File> {
        Ok(self.0)
    }
}

async fn rest(pause: &mut Duration) {
    Timer::after(*pause).await;
    *pause = LONGEST_PAUSE.min(*pause * 2);
}
