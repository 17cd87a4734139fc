//! What both daemons need from an operating system. Internal to Skosh: no stable API.

pub mod address;
pub mod args;
pub mod call;
pub mod clock;
pub mod durable;
pub mod entropy;
pub mod glob;
pub mod instance;
pub mod key_file;
pub mod logger;
pub mod output;
pub mod plan;
pub mod release;
pub mod requests;
pub mod ring_file;
pub mod schedule;
#[cfg(test)]
mod seeded;
pub mod settings;
pub mod text;
pub mod traverse;
pub mod value;
pub mod yaml;
