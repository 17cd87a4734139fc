//! Signals as a stream, through a socket that their handler writes to.
//!
//! The usual crates for this keep a `HashMap`, and making one panics where the random generator is
//! broken, which is when the minion most needs to start and say so.

use std::{
    io,
    os::{fd::IntoRawFd, unix::net::UnixStream},
    sync::atomic::{AtomicI32, Ordering},
};

use async_io::Async;
use smol::{io::AsyncReadExt, stream::StreamExt};

use crate::{Control, Controls};

static WRITER: AtomicI32 = AtomicI32::new(-1);
static OWNER: AtomicI32 = AtomicI32::new(0);

/// SIGTERM and SIGINT become [`Control::Stop`], and with `reloads` SIGHUP becomes [`Control::Reload`].
/// Call it once in a process.
pub fn controls(reloads: bool) -> io::Result<Controls> {
    let (reader, writer) = UnixStream::pair()?;
    writer.set_nonblocking(true)?;
    let reader = Async::new(reader)?;
    WRITER.store(writer.into_raw_fd(), Ordering::SeqCst);
    OWNER.store(std::process::id() as i32, Ordering::SeqCst);
    for signal in [libc::SIGTERM, libc::SIGINT].into_iter().chain(reloads.then_some(libc::SIGHUP)) {
        // SAFETY: a zeroed `sigaction` is valid, and `note` does only what a handler may.
        let failed = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = note as extern "C" fn(libc::c_int) as usize;
            action.sa_flags = libc::SA_RESTART;
            libc::sigaction(signal, &action, std::ptr::null_mut()) != 0
        };
        if failed {
            return Err(io::Error::last_os_error());
        }
    }
    let order = |byte: io::Result<u8>| {
        if byte.is_ok_and(|byte| byte == libc::SIGHUP as u8) {
            Control::Reload
        } else {
            Control::Stop
        }
    };
    Ok(Box::pin(reader.bytes().map(order)))
}

extern "C" fn note(signal: libc::c_int) {
    #[cfg(target_os = "linux")]
    use libc::__errno_location as errno;
    #[cfg(target_os = "macos")]
    use libc::__error as errno;

    // SAFETY: these calls are async-signal-safe, and the interrupted code gets its `errno` back.
    unsafe {
        // A child that has yet to `exec` shares the socket, and its signals are not ours.
        if libc::getpid() == OWNER.load(Ordering::SeqCst) {
            let saved = *errno();
            libc::write(WRITER.load(Ordering::SeqCst), [signal as u8].as_ptr().cast(), 1);
            *errno() = saved;
        }
    }
}
