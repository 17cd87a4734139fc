//! A serial port: 8 data bits, no parity, 1 stop bit, and no flow control.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::windows::{fs::OpenOptionsExt, io::AsRawHandle},
};

use windows_sys::Win32::Devices::Communication::{
    COMMTIMEOUTS, DCB, GetCommState, NOPARITY, ONESTOPBIT, SetCommState, SetCommTimeouts,
};

/// How long a read waits for its first byte. The reactor cannot watch a port, so the two take turns.
const READ_MILLIS: u32 = 10;
const WRITE_MILLIS: u32 = 500;
/// These flags select binary mode, with DTR and RTS held on. Every other flag is off.
const FLAGS: u32 = 1 | 1 << 4 | 1 << 12;

pub struct SerialPort(File);

impl SerialPort {
    pub fn open(name: &str, baud: u32) -> io::Result<Self> {
        // From COM10 up, only this form works.
        let path = if name.starts_with('\\') { name.into() } else { format!(r"\\.\{name}") };
        let file = File::options().read(true).write(true).share_mode(0).open(path)?;
        let mut modes = DCB { DCBlength: size_of::<DCB>() as u32, ..DCB::default() };
        // The two largest values mean: return with the first bytes to come.
        let timeouts = COMMTIMEOUTS {
            ReadIntervalTimeout: u32::MAX,
            ReadTotalTimeoutMultiplier: u32::MAX,
            ReadTotalTimeoutConstant: READ_MILLIS,
            WriteTotalTimeoutMultiplier: 0,
            WriteTotalTimeoutConstant: WRITE_MILLIS,
        };
        let handle = file.as_raw_handle();
        // SAFETY: the handle is open, and each pointer is to a whole structure.
        let is_set = unsafe {
            GetCommState(handle, &mut modes) != 0 && {
                (modes.BaudRate, modes._bitfield, modes.ByteSize) = (baud, FLAGS, 8);
                (modes.Parity, modes.StopBits) = (NOPARITY, ONESTOPBIT);
                SetCommState(handle, &modes) != 0 && SetCommTimeouts(handle, &timeouts) != 0
            }
        };
        if is_set { Ok(Self(file)) } else { Err(io::Error::last_os_error()) }
    }

    /// Reads at least one byte. This blocks briefly, so it belongs on a thread of its own.
    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match (&self.0).read(buffer)? {
                // This waits rather than yields, because a port that was unplugged may return
                // nothing at once.
                0 => _ = async_io::Timer::after(std::time::Duration::from_millis(1)).await,
                len => return Ok(len),
            }
        }
    }

    /// What a stalled port cannot take is lost, as on a noisy line.
    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        match (&self.0).write(bytes) {
            Err(error) if error.kind() != io::ErrorKind::TimedOut => Err(error),
            _ => Ok(()),
        }
    }
}
