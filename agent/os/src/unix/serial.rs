//! A serial port: 8 data bits, no parity, 1 stop bit, and no flow control.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::{fd::AsRawFd, unix::fs::OpenOptionsExt},
};

use async_io::Async;

pub struct SerialPort(Async<File>);

impl SerialPort {
    pub fn open(name: &str, baud: u32) -> io::Result<Self> {
        let speed = match baud {
            9600 => libc::B9600,
            19_200 => libc::B19200,
            38_400 => libc::B38400,
            57_600 => libc::B57600,
            115_200 => libc::B115200,
            230_400 => libc::B230400,
            _ => return Err(io::ErrorKind::Unsupported.into()),
        };
        let flags = libc::O_NOCTTY | libc::O_NONBLOCK;
        let file = File::options().read(true).write(true).custom_flags(flags).open(name)?;
        if let Err(std::fs::TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, "another program has it"));
        }
        // SAFETY: `termios` is plain data, each call gets a valid one, and the file is open.
        let is_set = unsafe {
            let mut modes: libc::termios = std::mem::zeroed();
            libc::tcgetattr(file.as_raw_fd(), &mut modes) == 0 && {
                libc::cfmakeraw(&mut modes);
                modes.c_iflag &= !libc::IXOFF;
                modes.c_cflag &= !(libc::CSTOPB | libc::CRTSCTS);
                modes.c_cflag |= libc::CLOCAL | libc::CREAD;
                libc::cfsetspeed(&mut modes, speed) == 0
                    && libc::tcsetattr(file.as_raw_fd(), libc::TCSANOW, &modes) == 0
            }
        };
        if !is_set {
            let why = io::Error::last_os_error();
            return Err(io::Error::other(format!("it is not a serial port ({why})")));
        }
        Async::new(file).map(Self)
    }

    /// At least one byte.
    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read_with(|mut file| file.read(buffer)).await? {
            0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it was unplugged")),
            len => Ok(len),
        }
    }

    /// What a stalled port cannot take is lost, as on a noisy line.
    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        match self.0.get_ref().write_all(bytes) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(()),
            result => result,
        }
    }
}
