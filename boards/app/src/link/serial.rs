//! A UART to a relay, which holds the masters' addresses and no key.

use skosh_core::{
    cause::Cause,
    minion::Slot,
    serial::{self, DeviceEvent, Stream},
    time::{Duration, Instant},
};
use skosh_record::Record;

use super::Link;
use crate::board::Wait;

/// The most that a job's arguments, a result and the grains may take as MessagePack.
pub(crate) const MAX_CALL: usize = 512;
pub(crate) const MAX_RESULT: usize = 1024;
pub(crate) const MAX_GRAINS: usize = 512;

/// A serial port with 8 data bits, no parity and 1 stop bit. It may lose or alter bytes.
///
/// The board's console may share it, if each line begins with a zero byte and ends in a line feed.
/// The relay copies such lines to its own log.
pub trait Uart {
    /// Bits a second.
    const BAUD: u32;

    /// The next byte that has arrived, without waiting.
    fn read(&mut self) -> Option<u8>;

    /// Returns when all of `bytes` are on their way.
    fn write(&mut self, bytes: &[u8]);
}

pub(crate) struct Serial<U> {
    uart: U,
    device: serial::Device,
    /// The number of masters that the relay last reported.
    masters: u8,
    /// Whether the connection has opened, or why it ended.
    state: Result<bool, Cause>,
}

impl<U: Uart> Serial<U> {
    pub(crate) fn new(uart: U) -> Self {
        Self { uart, device: serial::Device::new(0, U::BAUD), masters: 1, state: Ok(false) }
    }

    /// Services the link until `step` is done, the connection ends, or the deadline comes.
    fn drive(
        &mut self,
        wait: &mut Wait<'_>,
        step: &mut dyn FnMut(&mut Stream, bool) -> bool,
    ) -> Result<(), Cause> {
        loop {
            // At most one frame's worth is read, so that a line full of noise cannot delay the
            // deadline. Received data is consumed before more is read, because a close would
            // discard it.
            let had_data = !self.device.stream().received().is_empty();
            let mut read = 0;
            while read < serial::MAX_FRAME
                && (had_data || self.device.stream().received().is_empty())
                && let Some(byte) = self.uart.read()
            {
                let event = self.device.handle_byte(byte);
                self.handle(event);
                read += 1;
            }
            let now = wait.clock.now();
            let event = self.device.handle_timeout(now);
            self.handle(event);
            let done = step(self.device.stream(), self.state == Ok(true));
            self.transmit(now);
            if done {
                return Ok(());
            }
            self.state?;
            if !wait.more_unless(read > 0) {
                return Err(Cause::TIMED_OUT);
            }
        }
    }

    fn transmit(&mut self, now: Instant) {
        let mut buffer = [0; serial::MAX_FRAME];
        while let Some(frame) = self.device.poll_transmit(now, &mut buffer) {
            self.uart.write(frame);
        }
    }

    fn handle(&mut self, event: Option<DeviceEvent>) {
        match event {
            Some(DeviceEvent::Ready { masters }) => self.masters = masters.max(1),
            Some(DeviceEvent::Opened) => self.state = Ok(true),
            Some(DeviceEvent::Ended(why)) => self.state = Err(why.cause()),
            None => {}
        }
    }
}

impl<U: Uart> Link for Serial<U> {
    /// This covers the relay's own look-up and dial, and the time to find that there is no relay.
    const DIAL: Duration = Duration::from_secs(30);

    fn configure(&mut self, _: &Record, boot_seed: u32) {
        self.device = serial::Device::new(boot_seed, U::BAUD);
    }

    fn masters(&self) -> usize {
        self.masters.into()
    }

    fn connect(&mut self, master: Slot, wait: &mut Wait<'_>) -> Result<(), Cause> {
        self.device.open(master.0 as u8);
        self.state = Ok(false);
        self.drive(wait, &mut |_, opened| opened)
    }

    fn send(&mut self, mut bytes: &[u8], wait: &mut Wait<'_>) -> Result<(), Cause> {
        self.drive(wait, &mut |stream, _| {
            bytes = bytes.get(stream.write(bytes)..).unwrap_or_default();
            bytes.is_empty()
        })
    }

    fn receive(&mut self, buffer: &mut [u8], wait: &mut Wait<'_>) -> Result<usize, Cause> {
        let mut len = 0;
        let driven = self.drive(wait, &mut |stream, _| {
            len = buffer.iter_mut().zip(stream.received()).map(|(to, from)| *to = *from).count();
            stream.consume(len);
            len > 0
        });
        driven.or(self.state.map(drop)).map(|()| len)
    }

    fn close(&mut self, wait: &mut Wait<'_>) {
        self.device.stream().close(Cause::CLOSED);
        self.state = Ok(false);
        let _timed_out = self.drive(wait, &mut |stream, _| stream.is_flushed());
    }

    fn rest(&mut self, wait: &mut Wait<'_>) {
        let _timed_out = self.drive(wait, &mut |_, _| false);
    }
}
