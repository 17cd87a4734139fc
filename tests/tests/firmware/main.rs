//! The firmware in QEMU, against real masters and relays.

mod flashing;
mod life;
mod network;
mod power;
mod reconfigure;
mod salt;
mod uart;
