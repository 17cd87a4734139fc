//! The whole application, from `run_serial`, on a board that is only memory.

mod functions;
mod reconfigure;
mod rig;
mod survival;
