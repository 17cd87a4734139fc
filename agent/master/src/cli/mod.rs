//! The four programs' command lines, and what they share.

mod check;
mod client;
mod error;
mod expect;
pub mod job;
pub mod key;
pub mod master;
mod progress;
pub mod runner;
mod why;

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use skosh_api::catalogue::CATALOGUE;
use skosh_data::{
    output,
    output::{Format, Style},
    value::Value,
};
use skosh_host::{
    settings,
    settings::{Loaded, MasterSettings},
};

use self::error::Error;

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

#[derive(clap::Args)]
struct OutputFlags {
    /// How to print: nested, json, yaml, txt or highstate
    #[arg(long, alias = "output", value_name = "FORMAT")]
    out: Option<Format>,
    /// Spaces for each level; -1 prints JSON on one line
    #[arg(long, alias = "output-indent", value_name = "N", allow_negative_numbers = true)]
    out_indent: Option<i32>,
    /// No colour, even on a terminal
    #[arg(long, alias = "no-colour")]
    no_color: bool,
    /// Colour, even in a pipe
    #[arg(long, alias = "force-colour", conflicts_with = "no_color")]
    force_color: bool,
}

impl OutputFlags {
    fn style(&self) -> Style {
        let mut style = skosh_host::terminal::style(self.out.unwrap_or_default());
        style.colour = self.force_color || (style.colour && !self.no_color);
        style.indent = self.out_indent;
        style
    }

    /// The style for what a minion's function returned.
    fn style_of(&self, function: &str) -> Style {
        Style { format: self.out.unwrap_or(CATALOGUE.outputter(function)), ..self.style() }
    }

    fn print(&self, value: &Value) {
        print(&output::render(value, &self.style()));
    }

    /// Whether standard output is for a program, and so must hold nothing but the data.
    fn is_structured(&self) -> bool {
        matches!(self.out, Some(Format::Json | Format::Yaml))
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

fn exit(program: &str, outcome: Result<ExitCode, Error>) -> ExitCode {
    outcome.unwrap_or_else(|why| {
        remark(&format!("{program}: {why}"));
        ExitCode::FAILURE
    })
}

/// Ids in Python's list syntax, as Salt's messages have it.
fn python_list<'a>(ids: impl IntoIterator<Item = &'a String>) -> String {
    output::python_str(&ids.into_iter().map(String::as_str).collect())
}
