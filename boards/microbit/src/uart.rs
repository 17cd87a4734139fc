//! The UART. Its own queue holds six bytes, so an interrupt moves them to a longer one.

use core::{cell::RefCell, sync::atomic::Ordering::Relaxed};

use cortex_m::{
    interrupt::{Mutex, free},
    peripheral::NVIC,
};
use heapless::Deque;
use nrf51_pac::{GPIO, Interrupt, UART0, interrupt, uart0::RegisterBlock};

use crate::WOKEN;

/// The pins to and from the USB interface chip.
pub(crate) const PINS: [u8; 2] = [24, 25];
/// This holds a frame and an acknowledgement. What is lost beyond that is sent again.
const QUEUE: usize = 128;

static RECEIVED: Mutex<RefCell<Deque<u8, QUEUE>>> = Mutex::new(RefCell::new(Deque::new()));

/// Proof that the UART is set up.
#[derive(Clone, Copy)]
pub(crate) struct Port(());

fn registers() -> &'static RegisterBlock {
    // SAFETY: `start` took the peripheral. The handler only receives, and the rest only sends.
    unsafe { &*UART0::ptr() }
}

impl Port {
    pub(crate) fn start(uart: UART0, gpio: &GPIO) -> Self {
        let [tx, rx] = PINS;
        // SAFETY: the pins exist, 1 starts a task, and no critical section is open.
        unsafe {
            gpio.outset.write(|w| w.bits(1 << tx));
            gpio.pin_cnf[usize::from(tx)].write(|w| w.dir().output());
            gpio.pin_cnf[usize::from(rx)].write(|w| w.input().connect().pull().pullup());
            uart.pseltxd.write(|w| w.bits(tx.into()));
            uart.pselrxd.write(|w| w.bits(rx.into()));
            uart.enable.write(|w| w.enable().enabled());
            uart.baudrate.write(|w| w.baudrate().baud115200());
            uart.intenset.write(|w| w.rxdrdy().set());
            uart.tasks_starttx.write(|w| w.bits(1));
            uart.tasks_startrx.write(|w| w.bits(1));
            NVIC::unmask(Interrupt::UART0);
        }
        Self(())
    }
}

impl skosh_app::Uart for Port {
    const BAUD: u32 = 115_200;

    fn read(&mut self) -> Option<u8> {
        let byte = free(|section| RECEIVED.borrow(section).try_borrow_mut().ok()?.pop_front());
        // SAFETY: no critical section is open.
        unsafe { NVIC::unmask(Interrupt::UART0) };
        byte
    }

    fn write(&mut self, bytes: &[u8]) {
        let uart = registers();
        for &byte in bytes {
            uart.events_txdrdy.reset();
            // SAFETY: any byte may be sent.
            uart.txd.write(|w| unsafe { w.bits(byte.into()) });
            while uart.events_txdrdy.read().bits() == 0 {}
        }
    }
}

#[interrupt]
fn UART0() {
    let uart = registers();
    free(|section| {
        let Ok(mut received) = RECEIVED.borrow(section).try_borrow_mut() else { return };
        while !received.is_full() && uart.events_rxdrdy.read().bits() != 0 {
            uart.events_rxdrdy.reset();
            let _has_room = received.push_back(uart.rxd.read().rxd().bits());
        }
        if received.is_full() {
            NVIC::mask(Interrupt::UART0);
        }
    });
    WOKEN.store(true, Relaxed);
}
