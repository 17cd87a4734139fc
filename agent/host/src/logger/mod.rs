//! The daemons' log.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub file: PathBuf,
    /// Of the file, in bytes.
    pub size: u64,
    pub level: log::LevelFilter,
}
