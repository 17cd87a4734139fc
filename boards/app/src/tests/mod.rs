//! The whole application, from `run_serial`, on a board that is only memory.

mod functions;
mod moving;
mod rig;
mod survival;
