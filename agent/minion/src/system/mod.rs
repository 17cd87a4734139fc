//! The machine, as the modules need it.

pub(crate) mod files;
pub mod grains;
pub(crate) mod packages;
pub(crate) mod process;
pub(crate) mod services;
