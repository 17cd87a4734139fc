//! The real programs on loopback, used as an operator uses them.

mod commands;
mod keys;
mod port;
