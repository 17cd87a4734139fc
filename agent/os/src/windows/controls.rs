//! Ctrl-C and Ctrl-Break as a stream. As on Unix, this must work with a broken random generator.

use std::{io, sync::OnceLock};

use smol::channel::{self, Sender};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};

use crate::{Control, Controls};

static SENDER: OnceLock<Sender<Control>> = OnceLock::new();

/// Windows has nothing like SIGHUP. Call it once in a process.
pub fn controls(_reloads: bool) -> io::Result<Controls> {
    let (sender, receiver) = channel::bounded(2);
    SENDER.get_or_init(|| sender);
    // SAFETY: `forward_event` has the handler's signature, and lives as long as the process.
    if unsafe { SetConsoleCtrlHandler(Some(forward_event), 1) } == 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(Box::pin(receiver))
}

/// Windows calls this on a thread of its own. It returns whether it has handled the event.
extern "system" fn forward_event(event: u32) -> i32 {
    let sender = SENDER.get().filter(|_| matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT));
    sender.map(|sender| sender.try_send(Control::Stop)).is_some().into()
}
