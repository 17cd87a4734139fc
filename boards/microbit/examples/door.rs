//! A firmware with a function and a grain of its own.
//!
//!     cargo xtask flash --board microbit --example door --id door-1
//!     skosh door-1 door.is_open 3

#![no_std]
#![no_main]

use skosh_app::{Board, Extras, Failure, Function, Grain, Job};
use skosh_microbit::Microbit;

fn is_open(job: &mut Job<Microbit>) -> Result<(), Failure> {
    let pin = job.int("pin")?;
    let high = job.board.read_pin(pin).ok_or("no door is on that pin")?;
    job.reply.bool(high);
    Ok(())
}

const EXTRAS: Extras<Microbit> = Extras {
    functions: &[Function::new("door.is_open", &["pin"], is_open).read_only()],
    grains: &[Grain::new("doors", |_, value| value.int(2))],
};

#[cortex_m_rt::entry]
fn main() -> ! {
    skosh_microbit::run(&EXTRAS)
}
