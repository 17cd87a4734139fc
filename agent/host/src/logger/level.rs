//! Salt's names for log levels.

use log::LevelFilter;
use skosh_data::text::quoted;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is not a log level; use quiet, critical, error, warning, info, debug or trace", quoted(.0))]
pub struct UnknownLevel(String);

/// Reads one of Salt's names for a log level.
pub fn parse_level(name: &str) -> Result<LevelFilter, UnknownLevel> {
    Ok(match name.to_ascii_lowercase().as_str() {
        "quiet" => LevelFilter::Off,
        "critical" | "error" => LevelFilter::Error,
        "warning" | "warn" => LevelFilter::Warn,
        "info" | "profile" => LevelFilter::Info,
        "debug" => LevelFilter::Debug,
        "trace" | "garbage" | "all" => LevelFilter::Trace,
        _ => return Err(UnknownLevel(name.into())),
    })
}
