//! The link to a master: one stream at a time, over a UART or Ethernet.

#[cfg(feature = "ethernet")]
pub(crate) mod ethernet;
pub(crate) mod serial;

use skosh_core::{cause::Cause, minion::Slot, time::Duration};
use skosh_record::Record;

use crate::{board::Wait, grains::Grains};

/// Every method keeps servicing the link while it waits, and returns by the deadline.
pub(crate) trait Link {
    /// How long a dial may take.
    const DIAL: Duration;

    /// This is called once, before any other method. `boot_seed` differs from boot to boot.
    fn configure(&mut self, record: &Record, boot_seed: u32);

    /// Adds a master to the settings on trial. It fails if this link has no addresses, or the text
    /// is not one.
    fn stage_master(_record: &mut Record, _text: &str) -> Option<()> {
        None
    }

    /// How many masters can be dialled, as far as is known.
    fn masters(&self) -> usize;

    fn connect(&mut self, master: Slot, wait: &mut Wait<'_>) -> Result<(), Cause>;

    fn send(&mut self, bytes: &[u8], wait: &mut Wait<'_>) -> Result<(), Cause>;

    /// Returns zero bytes at the deadline.
    fn receive(&mut self, buffer: &mut [u8], wait: &mut Wait<'_>) -> Result<usize, Cause>;

    /// Delivers what was sent, and ends the connection or the attempt.
    fn close(&mut self, wait: &mut Wait<'_>);

    /// Waits with no connection.
    fn rest(&mut self, wait: &mut Wait<'_>);

    fn add_grains(&self, _grains: &mut Grains<'_>) {}
}
