//! This process's side of being started and supervised by the launcher.

use std::{
    fs::File,
    io,
    process::{Command, ExitCode},
    ptr::null_mut,
    time::Duration,
};

use windows_sys::Win32::System::Console::{GetStdHandle, STD_INPUT_HANDLE, SetStdHandle};

use super::{check, own};

/// This does nothing, because Windows' service manager has no watchdog.
pub struct Watchdog;

impl Watchdog {
    pub fn take() -> Self {
        Self
    }

    pub fn interval(&self) -> Option<Duration> {
        None
    }

    pub fn feed(&self) {}

    pub fn pass_to(&self, _: &mut Command) {}
}

/// The nearest that Windows has to `exec`: runs the command, and gives the code to exit with.
pub fn become_command(mut command: Command) -> io::Result<ExitCode> {
    let code = command.status()?.code().and_then(|code| u8::try_from(code).ok());
    Ok(code.map_or(ExitCode::FAILURE, ExitCode::from))
}

/// This does nothing. A job object could end the child, but on Windows 7 commands could then have
/// none of their own. The child stops when its input ends.
pub fn end_with_us(_: &mut Command) {}

/// Returns standard input, for one reader that may block on it for ever. It stops being the
/// process's standard handle, since a library that looked at it while loading would wait behind
/// that reader.
pub fn take_input() -> io::Result<File> {
    // SAFETY: once it is no longer the standard handle, nothing else will use or close it.
    unsafe {
        let handle = GetStdHandle(STD_INPUT_HANDLE);
        check(SetStdHandle(STD_INPUT_HANDLE, null_mut()))?;
        own(handle).map(File::from)
    }
}
