//! A reliable stream over a UART, from a [`Device`] to a [`Relay`] that carries it on over TCP.
//!
//! Both ends are driven alike. Give `handle_byte` each byte that arrives, and call `handle_timeout`
//! when the time from `poll_timeout` has come. Read and write through `stream`. After any of those,
//! send what `poll_transmit` gives until it gives nothing.
//!
//! A device may print whole lines of text between frames. It should begin each with
//! [`BEFORE_TEXT`], so that a frame which a reset cut short does not swallow the line.

mod device;
mod frame;
mod relay;
mod stream;
#[cfg(test)]
mod tests;

use core::fmt;

pub use device::{Device, DeviceEvent, MAX_OPEN_TRIES};
pub use frame::{MAX_FRAME, MAX_PAYLOAD, VERSION};
pub use relay::{MAX_CONSOLE_LINE, Relay, RelayEvent};
pub use stream::{MAX_TRIES, Stream};

use crate::cause::Cause;

/// This byte ends any partial frame on the line. Terminals ignore it.
pub const BEFORE_TEXT: u8 = 0;

/// Why a connection ended or never opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ended {
    /// The other end closed the connection, with this cause.
    Closed(Cause),
    Silent,
    Restarted,
    /// The other end speaks this version of the link.
    Version(u8),
}

impl Ended {
    pub fn cause(self) -> Cause {
        match self {
            Self::Closed(cause) => cause,
            Self::Silent => Cause::UNREACHABLE,
            Self::Restarted => Cause::CLOSED,
            Self::Version(_) => Cause::VERSION_MISMATCH,
        }
    }
}

impl fmt::Display for Ended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closed(cause) => cause.fmt(f),
            Self::Silent => f.write_str("no answer on the serial line"),
            Self::Restarted => f.write_str("the other end of the serial line restarted"),
            Self::Version(version) => write!(f, "the other end speaks serial version {version}"),
        }
    }
}
