//! Signals as a stream, through a socket that their handler writes to.
//!
//! The usual crates for this keep a `HashMap`, and making one panics where the random generator is
//! broken, which is when the minion most needs to start and say so.

use std::{
    ffi::c_int,
    io,
    os::{
        fd::{BorrowedFd, IntoRawFd},
        unix::net::UnixStream,
    },
    sync::atomic::{AtomicI32, Ordering},
};

use async_io::Async;
use rustix::process::{Signal, getpid};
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
    OWNER.store(getpid().as_raw_pid(), Ordering::SeqCst);
    for signal in [Signal::TERM, Signal::INT].into_iter().chain(reloads.then_some(Signal::HUP)) {
        // SAFETY: a zeroed `sigaction` is valid, and `forward_signal` is async-signal-safe.
        let failed = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = forward_signal as extern "C" fn(c_int) as usize;
            action.sa_flags = libc::SA_RESTART;
            libc::sigaction(signal.as_raw(), &action, std::ptr::null_mut()) != 0
        };
        if failed {
            return Err(io::Error::last_os_error());
        }
    }
    let control = |byte: io::Result<u8>| {
        if byte.is_ok_and(|byte| byte == Signal::HUP.as_raw() as u8) {
            Control::Reload
        } else {
            Control::Stop
        }
    };
    Ok(Box::pin(reader.bytes().map(control)))
}

extern "C" fn forward_signal(signal: c_int) {
    #[cfg(target_os = "linux")]
    use libc::__errno_location as errno;
    #[cfg(target_os = "macos")]
    use libc::__error as errno;

    // SAFETY: these calls are async-signal-safe, and the interrupted code gets its `errno` back.
    // The socket was stored before the handler was installed, and is never closed.
    unsafe {
        // A child that has yet to `exec` shares the socket, and its signals are not ours.
        if getpid().as_raw_pid() == OWNER.load(Ordering::SeqCst) {
            let saved = *errno();
            let writer = BorrowedFd::borrow_raw(WRITER.load(Ordering::SeqCst));
            let _full = rustix::io::write(writer, &[signal as u8]);
            *errno() = saved;
        }
    }
}
