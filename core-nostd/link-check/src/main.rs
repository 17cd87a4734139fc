//! A program that is linked and never run. It has no allocator and no operating system, so the
//! link fails if the core, or anything under it, comes to need either.

#![no_std]
#![no_main]

use core::hint::black_box;

use skosh_core::{key::SecretKey, value};

/// The linker keeps only what this reaches; `black_box` keeps the optimiser from emptying it.
fn use_the_core() {
    black_box(SecretKey::from_bytes(black_box([0; 32])).public().fingerprint());
    black_box(value::check(black_box(&[])).is_ok());
}

// SAFETY: nothing else defines the linker's default entry point.
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    loop {
        use_the_core();
    }
}

#[panic_handler]
fn halt(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
