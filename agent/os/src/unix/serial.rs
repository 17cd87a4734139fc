//! A serial port: 8 data bits, no parity, 1 stop bit, and no flow control.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::unix::fs::OpenOptionsExt,
};

use async_io::Async;
use rustix::{
    fs::OFlags,
    termios::{ControlModes, InputModes, OptionalActions, tcgetattr, tcsetattr},
};

const BAUD_RATES: [u32; 6] = [9600, 19_200, 38_400, 57_600, 115_200, 230_400];

pub struct SerialPort(Async<File>);

impl SerialPort {
    pub fn open(name: &str, baud: u32) -> io::Result<Self> {
        if !BAUD_RATES.contains(&baud) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let flags = (OFlags::NOCTTY | OFlags::NONBLOCK).bits() as i32;
        let file = File::options().read(true).write(true).custom_flags(flags).open(name)?;
        if let Err(std::fs::TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, "another program has it"));
        }
        set_raw_mode(&file, baud)
            .map_err(|why| io::Error::other(format!("it is not a serial port ({why})")))?;
        Async::new(file).map(Self)
    }

    /// Reads at least one byte.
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

fn set_raw_mode(port: &File, baud: u32) -> io::Result<()> {
    let mut modes = tcgetattr(port)?;
    modes.make_raw();
    modes.input_modes -= InputModes::IXOFF;
    modes.control_modes -= ControlModes::CSTOPB | ControlModes::CRTSCTS;
    modes.control_modes |= ControlModes::CLOCAL | ControlModes::CREAD;
    modes.set_speed(baud)?;
    Ok(tcsetattr(port, OptionalActions::Now, &modes)?)
}
