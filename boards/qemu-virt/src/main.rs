//! QEMU's 32-bit RISC-V `virt` machine: Ethernet and noise by virtio, and flash in a file.
//!
//! It has no watchdog and no pins. In their place are 256 pretend pins, whose changes show on the
//! console.

#![no_std]
#![no_main]

mod flash;
mod virtio;

use core::{panic::PanicInfo, ptr, task::Waker};

use riscv::register::mie;
use skosh_app::{Board, Extras, ResetCause};

const POWER: usize = 0x0010_0000;
const POWER_RESET: u32 = 0x7777;
const ALARM: usize = 0x0200_4000;
const TIME: usize = 0x0200_bff8;
const TICKS_A_MILLI: u64 = 10_000;
const SLEEP_TICKS: u64 = 20 * TICKS_A_MILLI;
const CONSOLE: usize = 0x1000_0000;

fn get(register: usize) -> u32 {
    // SAFETY: every caller names a register of this machine.
    unsafe { ptr::with_exposed_provenance::<u32>(register).read_volatile() }
}

fn set<T>(register: usize, value: T) {
    // SAFETY: every caller names a register of this machine, and answers for what it starts.
    unsafe { ptr::with_exposed_provenance_mut::<T>(register).write_volatile(value) }
}

fn ticks() -> u64 {
    loop {
        let (high, low) = (get(TIME + 4), get(TIME));
        if high == get(TIME + 4) {
            return u64::from(high) << 32 | u64::from(low);
        }
    }
}

fn reset() -> ! {
    set(POWER, POWER_RESET);
    loop {
        riscv::asm::wfi();
    }
}

struct Time;

impl embassy_time_driver::Driver for Time {
    fn now(&self) -> u64 {
        ticks() / TICKS_A_MILLI
    }

    /// Everything is polled after every sleep.
    fn schedule_wake(&self, _: u64, _: &Waker) {}
}

embassy_time_driver::time_driver_impl!(static TIME_DRIVER: Time = Time);

struct Virt {
    started: u64,
    pins: [bool; 256],
}

fn print(text: &[u8]) {
    text.iter().for_each(|&byte| set(CONSOLE, byte));
}

impl Board for Virt {
    const NAME: &str = "qemu-virt";
    const CPU: &str = "riscv32";

    fn millis(&mut self) -> u64 {
        (ticks() - self.started) / TICKS_A_MILLI
    }

    fn sleep(&mut self) {
        let alarm = ticks() + SLEEP_TICKS;
        set(ALARM, alarm as u32);
        set(ALARM + 4, (alarm >> 32) as u32);
        riscv::asm::wfi();
        virtio::clear_interrupt();
    }

    fn noise(&mut self, bytes: &mut [u8]) {
        virtio::noise(bytes);
    }

    fn reset(&mut self) -> ! {
        reset()
    }

    fn reset_cause(&mut self) -> ResetCause {
        ResetCause::PowerOn
    }

    fn console(&mut self, line: &str) {
        print(line.as_bytes());
        print(b"\n");
    }

    fn read_pin(&mut self, pin: u8) -> Option<bool> {
        Some(self.pins[usize::from(pin)])
    }

    fn write_pin(&mut self, pin: u8, high: bool) -> Option<()> {
        self.pins[usize::from(pin)] = high;
        print(b"pin ");
        print(&[pin / 100, pin / 10 % 10, pin % 10].map(|digit| b'0' + digit));
        self.console(if high { " high" } else { " low" });
        Some(())
    }
}

#[riscv_rt::entry]
fn main() -> ! {
    // SAFETY: interrupts stay off as a whole, so these end a `wfi` and call no handler.
    unsafe {
        mie::set_mtimer();
        mie::set_mext();
    }
    let board = Virt { started: ticks(), pins: [false; _] };
    let mut memory = Default::default();
    // SAFETY: this function never returns, so the memory is never used for anything else.
    let Some(network) = (unsafe { virtio::Network::find(&mut memory) }) else {
        panic!("the machine has no virtio network device")
    };
    skosh_app::run_ethernet(
        board,
        flash::Flash,
        network,
        core::future::pending::<()>(),
        &Extras::NONE,
    )
}

#[unsafe(export_name = "ExceptionHandler")]
fn exception(_: &riscv_rt::TrapFrame) -> ! {
    panic!("exception at {:x}", riscv::register::mepc::read())
}

#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    skosh_app::note_panic(info);
    reset()
}
