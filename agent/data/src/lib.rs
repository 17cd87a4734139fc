//! Values as Salt has them, and their forms as text. This crate does no I/O, and has no stable API.
//!
//! From the bottom up:
//!
//! - [`text`] makes untrusted text safe to show, [`units`] reads sizes and lengths of time, and
//!   [`encoding`] turns bytes into text and back.
//! - [`value`] has the one type that settings, arguments, returns, grains and pillar are made of.
//! - [`glob`] matches shell patterns, `regex` has Python's regular expressions, `path_filter`
//!   chooses paths by either, and [`calendar`] has dates and cron lines.
//! - [`yaml`] and [`json`] read values from text, within bounds on depth and size.
//! - [`output`] prints values as Salt's outputters and Python do, and [`diff`] compares texts.
//! - [`args`] types the words of a command line, [`traverse`] follows a path such as `a:b:0`, and
//!   [`merge`] lays one map over another.
//! - [`os_family`] knows which of Salt's families each operating system belongs to, and
//!   [`version`] how each package manager orders versions.

pub mod args;
pub mod calendar;
pub mod diff;
pub mod encoding;
pub mod glob;
pub mod json;
pub mod merge;
pub mod os_family;
pub mod output;
#[cfg(feature = "regex")]
pub mod path_filter;
mod python;
#[cfg(feature = "regex")]
pub mod regex;
#[cfg(any(test, feature = "seeded"))]
pub mod seeded;
pub mod text;
pub mod traverse;
pub mod units;
pub mod value;
pub mod version;
pub mod yaml;
