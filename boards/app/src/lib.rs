//! Skosh's firmware: a whole minion, for any board that supplies flash, a link and a clock.
//!
//! This is the one library API that Skosh keeps for good. To port a board, implement [`Board`], and
//! hand it with its flash to [`run_serial`] or `run_ethernet`. To add a function or a grain of your
//! own, list it in the [`Extras`]:
//!
//! ```
//! use skosh_app::{Board, Extras, Failure, Function, Grain, Job};
//!
//! fn is_open<B: Board>(job: &mut Job<B>) -> Result<(), Failure> {
//!     let pin = job.int("pin")?;
//!     let high = job.board.read_pin(pin).ok_or("no door is on that pin")?;
//!     job.reply.bool(high);
//!     Ok(())
//! }
//!
//! # struct Doors<B>(B);
//! # impl<B: Board> Doors<B> {
//! const EXTRAS: Extras<B> = Extras {
//!     functions: &[Function::new("door.is_open", &["pin"], is_open).read_only()],
//!     grains: &[Grain::new("doors", |_, value| value.int(2))],
//! };
//! # }
//! ```
//!
//! Everything runs on one stack, with no allocator and no executor. The protocol's decisions are all
//! in `skosh_core`; this crate drives it. Each layer imports only those below it:
//!
//! | Layer | Modules |
//! |---|---|
//! | Start-up and the main loop | `run` (the entry points), `boot`, `device`, `restart` |
//! | The way to a master | `link`, over a UART or Ethernet |
//! | Jobs | `builtin`, `configure`, `function`, `grains` |
//! | What outlives a boot | `crash` (in RAM); `logger`, `entropy`, `identity`, `flash` |
//! | Values and the hardware | `arguments`, `reply`, `board` |

#![cfg_attr(not(test), no_std)]
#![deny(missing_docs, unsafe_code)]

mod arguments;
mod board;
mod boot;
mod builtin;
mod configure;
mod crash;
mod device;
mod entropy;
mod flash;
mod function;
mod grains;
mod identity;
mod link;
mod logger;
mod reply;
mod restart;
mod run;
#[cfg(test)]
mod tests;

pub use board::{Board, ResetCause};
pub use crash::note_panic;
pub use function::{Extras, Failure, Function, Job};
pub use grains::Grain;
pub use link::serial::Uart;
pub use reply::Reply;
#[cfg(feature = "ethernet")]
pub use run::run_ethernet;
pub use run::run_serial;
