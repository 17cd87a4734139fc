//! WIZnet's W5500-EVB-Pico: an RP2040 with 2 MiB of flash, and a W5500 on SPI0 that only passes
//! Ethernet frames. The console is UART0's transmit pin, GP0, at 115,200 baud.

#![no_std]
#![no_main]

use core::{panic::PanicInfo, task::Waker};

use cortex_m::peripheral::{SCB, SYST, syst::SystClkSource};
use cortex_m_rt::{ExceptionFrame, entry, exception};
use embassy_embedded_hal::adapter::BlockingAsync;
use embassy_net_wiznet::{State, chip::W5500};
use embassy_rp::{
    clocks::{self, RoscRng},
    flash::{self, Flash},
    gpio::{AnyPin, Flex, Input, Level, Output, Pull},
    spi::{self, Spi},
    uart::{self, UartTx},
    watchdog::{ResetReason, Watchdog},
};
use embassy_time::{Duration, Instant};
use embedded_hal_bus::spi::ExclusiveDevice;
use skosh_app::{Board, Extras, ResetCause};

const FLASH_SIZE: usize = 2 * 1024 * 1024;
const SPI_HERTZ: u32 = 20_000_000;
/// The longest that the RP2040 can count.
const WATCHDOG: Duration = Duration::from_secs(8);
/// The system timer ends a sleep this often.
const TICKS_A_SECOND: u32 = 100;
/// The ring oscillator's bits are biased, so this many bytes are folded into each.
const NOISE_ROUNDS: usize = 16;
/// The pins that the W5500 and the console leave free. GP25 is the LED.
const PINS: [u8; 20] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 22, 25, 26, 27, 28];

/// The chip's count of microseconds. The crate's own driver also keeps alarms, which nothing needs.
struct Time;

impl embassy_time_driver::Driver for Time {
    fn now(&self) -> u64 {
        // Reading the low half holds the high half still, and no interrupt reads the time.
        let low = embassy_rp::pac::TIMER.timelr().read();
        u64::from(embassy_rp::pac::TIMER.timehr().read()) << 32 | u64::from(low)
    }

    /// Everything is polled after every sleep.
    fn schedule_wake(&self, _: u64, _: &Waker) {}
}

embassy_time_driver::time_driver_impl!(static TIME_DRIVER: Time = Time);

/// A busy wait, for the delays that the SPI device needs.
struct Spin;

impl embedded_hal_async::delay::DelayNs for Spin {
    async fn delay_ns(&mut self, nanos: u32) {
        // A cycle takes 8 ns.
        cortex_m::asm::delay(nanos / 8 + 1);
    }
}

struct Pico {
    watchdog: Watchdog,
    reset_cause: ResetCause,
    console: UartTx<'static, uart::Blocking>,
    pins: [Flex<'static>; PINS.len()],
}

impl Pico {
    fn pin(&mut self, wanted: u8) -> Option<&mut Flex<'static>> {
        self.pins.get_mut(PINS.iter().position(|&number| number == wanted)?)
    }
}

impl Board for Pico {
    const NAME: &str = "w5500-evb-pico";
    const CPU: &str = "armv6m";

    fn millis(&mut self) -> u64 {
        Instant::now().as_millis()
    }

    fn sleep(&mut self) {
        cortex_m::asm::wfe();
    }

    fn noise(&mut self, bytes: &mut [u8]) {
        let fold = |byte: u8, _| byte.rotate_left(1) ^ RoscRng::next_u8();
        bytes.fill_with(|| (0..NOISE_ROUNDS).fold(0, fold));
    }

    fn reset(&mut self) -> ! {
        // Unlike the processor's own reset, this one reaches the whole chip.
        self.watchdog.trigger_reset();
        loop {
            cortex_m::asm::wfe();
        }
    }

    fn reset_cause(&mut self) -> ResetCause {
        self.reset_cause
    }

    fn feed_watchdog(&mut self) {
        self.watchdog.feed(WATCHDOG);
    }

    fn console(&mut self, line: &str) {
        for part in [line, "\r\n"] {
            let _cannot_fail = self.console.blocking_write(part.as_bytes());
        }
    }

    fn read_pin(&mut self, pin: u8) -> Option<bool> {
        Some(self.pin(pin)?.is_high())
    }

    fn write_pin(&mut self, pin: u8, high: bool) -> Option<()> {
        let pin = self.pin(pin)?;
        pin.set_level(high.into());
        pin.set_as_output();
        Some(())
    }
}

#[entry]
fn main() -> ! {
    let chip = embassy_rp::init(Default::default());
    let mut watchdog = Watchdog::new(chip.WATCHDOG);
    let reset_cause = match watchdog.reset_reason() {
        Some(ResetReason::TimedOut) => ResetCause::Watchdog,
        Some(ResetReason::Forced) => ResetCause::Software,
        None => ResetCause::PowerOn,
    };
    watchdog.pause_on_debug(true);
    watchdog.start(WATCHDOG);
    // SAFETY: nothing else uses the system timer.
    start_ticks(unsafe { cortex_m::Peripherals::steal() }.SYST);

    let mut console = UartTx::new_blocking(chip.UART0, chip.PIN_0, uart::Config::default());
    let mut flash = Flash::<_, flash::Blocking, FLASH_SIZE>::new_blocking(chip.FLASH);
    let mut unique = [0; 8];
    let _zeros_will_do = flash.blocking_unique_id(&mut unique);
    let [a, b, c, d, e, f, g, h] = unique;
    // The board has no MAC address of its own. The leading 2 marks one as locally administered.
    let mac = [2, a ^ d, b ^ e, c ^ f, g, h];

    let mut config = spi::Config::default();
    config.frequency = SPI_HERTZ;
    let bus = Spi::new_blocking(chip.SPI0, chip.PIN_18, chip.PIN_19, chip.PIN_16, config);
    let Ok(spi) =
        ExclusiveDevice::new(BlockingAsync::new(bus), Output::new(chip.PIN_17, Level::High), Spin);
    let (ready, reset) = (Input::new(chip.PIN_21, Pull::Up), Output::new(chip.PIN_20, Level::High));
    let mut frames = State::<2, 2>::new();
    let started =
        embassy_net_wiznet::new::<_, _, W5500, _, _, _>(mac, &mut frames, spi, ready, reset);
    let Ok((driver, task)) = embassy_futures::block_on(started) else {
        // The application will not get as far as logging the panic.
        let _cannot_fail = console.blocking_write(b"the W5500 does not answer\r\n");
        let _cannot_fail = console.blocking_flush();
        panic!("the W5500 does not answer")
    };

    // SAFETY: none of these pins was taken above.
    let pins = PINS.map(|number| Flex::new(unsafe { AnyPin::steal(number) }));
    let board = Pico { watchdog, reset_cause, console, pins };
    skosh_app::run_ethernet(board, flash, driver, task.run(), &Extras::NONE)
}

fn start_ticks(mut timer: SYST) {
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(clocks::clk_sys_freq() / TICKS_A_SECOND);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();
}

/// This interrupt only has to wake the processor.
#[exception]
fn SysTick() {}

#[exception]
unsafe fn HardFault(frame: &ExceptionFrame) -> ! {
    panic!("hard fault at {:x}", frame.pc())
}

#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    skosh_app::note_panic(info);
    // The watchdog's reset, for the whole chip, comes before the processor's if it is set up.
    embassy_rp::pac::WATCHDOG.ctrl().write(|control| control.set_trigger(true));
    SCB::sys_reset()
}
