//! `skosh-master`.

use std::{io, process::ExitCode};

use clap::Parser;
use skosh_host::{logger, settings};

use super::ConfigFlag;
use crate::daemon;

/// The Skosh master. With no command it runs in the foreground; SIGHUP reloads its settings.
#[derive(Parser)]
#[command(name = "skosh-master", version)]
struct Flags {
    #[command(flatten)]
    config: ConfigFlag,
    /// quiet, error, warning, info, debug or trace
    #[arg(short, long, value_name = "LEVEL", value_parser = settings::parse_level)]
    log_level: Option<log::LevelFilter>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the master's log
    Log {
        /// Only the last N lines
        #[arg(short = 'n', long, value_name = "N")]
        lines: Option<usize>,
        /// Keep printing new lines
        #[arg(short, long)]
        follow: bool,
    },
}

pub fn main() -> ExitCode {
    let flags = Flags::parse();
    let outcome = match flags.command {
        None => flags.config.load().and_then(|loaded| daemon::run(loaded, flags.log_level)),
        Some(Command::Log { lines, follow }) => flags.config.locate().and_then(|settings| {
            logger::print(&settings.log.file, lines, follow, &mut io::stdout())
                .map(|()| ExitCode::SUCCESS)
                .map_err(|error| error.to_string())
        }),
    };
    logger::flush();
    super::exit("skosh-master", outcome)
}
