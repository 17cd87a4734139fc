//! The machine, as functions and states need it: its files, processes, packages, services,
//! grains and its side of the web.
//! What differs between systems below that is in `skosh-os`.

#[cfg(any(feature = "group", feature = "user"))]
pub(crate) mod accounts;
#[cfg(all(unix, feature = "ps"))]
pub(crate) mod counters;
mod error;
pub(crate) mod files;
pub mod grains;
#[cfg(feature = "pkg")]
pub(crate) mod packages;
#[cfg(all(unix, any(feature = "cron", feature = "service")))]
pub(crate) mod procd;
pub(crate) mod process;
pub(crate) mod sealed;
#[cfg(feature = "service")]
pub(crate) mod services;
pub(crate) mod web;

pub(crate) use self::error::{Error, Result};
