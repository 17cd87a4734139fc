//! A firmware that panics on request, to show what the next boot makes of it.

#![no_std]
#![no_main]

use skosh_app::{Extras, Function};

#[cortex_m_rt::entry]
fn main() -> ! {
    const PANIC: Function<skosh_microbit::Microbit> =
        Function::new("test.panic", &["text"], |job| panic!("{}", job.text("text")?));
    skosh_microbit::run(&Extras { functions: &[PANIC], grains: &[] })
}
