//! The six programs' command lines, and what they share.

mod check;
mod client;
pub mod copy;
mod error;
mod expect;
pub mod job;
pub mod key;
pub mod master;
mod output;
mod progress;
pub mod remote;
pub mod runner;
mod salt_flags;
mod survey;
mod targets;
mod watchdog;
mod why;

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use skosh_data::output::python_str;
use skosh_host::{
    settings,
    settings::{Loaded, MasterSettings},
};

use self::{
    error::Error,
    output::{OutputFlags, Printer},
    salt_flags::{LogFlag, VersionsFlag},
};

#[derive(clap::Args)]
struct ConfigFlag {
    /// The folder of the master's settings [default: $SKOSH_CONFIG_DIR, or /etc/skosh]
    #[arg(short = 'c', long, value_name = "DIR", global = true)]
    config_dir: Option<PathBuf>,
}

impl ConfigFlag {
    /// Like [`load`](Self::load), but tolerates a fault in the settings, as a running master does.
    fn locate(&self) -> Result<MasterSettings, Error> {
        Ok(MasterSettings::locate(&settings::config_dir(self.config_dir.clone()))?)
    }

    fn load(&self) -> Result<Loaded<MasterSettings>, Error> {
        Ok(MasterSettings::load(&settings::config_dir(self.config_dir.clone()))?)
    }
}

/// Prints to standard output. Ends the command if the reader has gone, as in `skosh ... | head`.
fn print(text: &str) {
    let mut stdout = io::stdout().lock();
    if let Err(error) = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        if error.kind() != io::ErrorKind::BrokenPipe {
            remark(&format!("cannot write the output: {error}"));
        }
        std::process::exit(1);
    }
}

/// Prints a line for the person at the terminal, apart from the data.
fn remark(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

fn warn(line: &str) {
    if log::max_level() >= log::Level::Warn {
        remark(&format!("warning: {line}"));
    }
}

/// Prints a line for `-l debug`.
fn debug(line: &str) {
    if log::max_level() >= log::Level::Debug {
        remark(&format!("debug: {line}"));
    }
}

fn exit(program: &str, outcome: Result<ExitCode, Error>) -> ExitCode {
    outcome.unwrap_or_else(|why| {
        remark(&format!("{program}: {why}"));
        ExitCode::FAILURE
    })
}

/// Ids in Python's list syntax, as Salt's messages have it.
fn python_list<'a>(ids: impl IntoIterator<Item = &'a String>) -> String {
    python_str(&ids.into_iter().map(String::as_str).collect())
}
