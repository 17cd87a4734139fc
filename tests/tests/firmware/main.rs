//! The firmware in QEMU, against real masters and relays.

mod flashing;
mod life;
mod moving;
mod network;
mod power;
mod salt;
mod uart;
