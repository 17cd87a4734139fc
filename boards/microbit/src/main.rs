//! The micro:bit's firmware, with nothing added.

#![no_std]
#![no_main]

#[cortex_m_rt::entry]
fn main() -> ! {
    skosh_microbit::run(&skosh_app::Extras::NONE)
}
