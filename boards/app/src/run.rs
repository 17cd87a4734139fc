//! The entry points. Each sets up its link, and the buffers whose sizes suit that link.

use core::cell::RefCell;

use embedded_storage::nor_flash::NorFlash;
use skosh_core::wire::{MAX_HANDSHAKE_FRAME, MIN_FRAME};

use crate::{
    board::Board,
    boot,
    device::Buffers,
    function::Extras,
    link::{
        serial,
        serial::{Serial, Uart},
    },
};

/// Runs the minion over a UART, for ever. Its data takes the last 64 KiB of `flash`, or the last
/// 16 erase pages if that is more.
pub fn run_serial<B: Board>(
    mut board: B,
    flash: impl NorFlash,
    uart: impl Uart,
    extras: &Extras<B>,
) -> ! {
    let buffers = Buffers {
        input: &mut [0; MIN_FRAME],
        output: &mut [0; MAX_HANDSHAKE_FRAME],
        call: &mut [0; serial::MAX_CALL],
        result: &mut [0; serial::MAX_RESULT],
        grains: &mut [0; serial::MAX_GRAINS],
    };
    boot::run(&mut board, &RefCell::new(flash), &mut Serial::new(uart), buffers, extras)
}

/// Runs the minion over Ethernet, for ever. Its data takes the last 64 KiB of `flash`, or the last
/// 16 erase pages if that is more.
///
/// `task` is whatever keeps `driver` going, or `core::future::pending::<()>()` if it needs nothing.
/// It is polled after every [`Board::sleep`], so an interrupt need only end the sleep.
#[cfg(feature = "ethernet")]
pub fn run_ethernet<B: Board>(
    mut board: B,
    flash: impl NorFlash,
    driver: impl embassy_net::driver::Driver,
    task: impl Future,
    extras: &Extras<B>,
) -> ! {
    use crate::link::ethernet;

    let mut seed = [0; 8];
    board.noise(&mut seed);
    ethernet::run_with_link(driver, task, u64::from_le_bytes(seed), |link| {
        let buffers = Buffers {
            input: &mut [0; ethernet::MAX_FRAME],
            output: &mut [0; ethernet::MAX_FRAME],
            call: &mut [0; ethernet::MAX_CALL],
            result: &mut [0; ethernet::MAX_RESULT],
            grains: &mut [0; ethernet::MAX_GRAINS],
        };
        boot::run(&mut board, &RefCell::new(flash), link, buffers, extras)
    })
}
