//! `skosh-master`.

use std::{io, path::PathBuf, process::ExitCode};

use clap::Parser;
use skosh_host::{logger, settings};

use super::ConfigFlag;
use crate::{backup, daemon};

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
    /// Write the key, the store and the bridge's secret to one file. Works while the master runs
    Backup { file: PathBuf },
    /// Put a backup in place. Jobs that were unfinished in it are marked unknown, and are not sent
    Restore {
        file: PathBuf,
        /// Replace a store or key that is there, keeping it with the ending .replaced
        #[arg(long)]
        force: bool,
    },
}

pub fn main() -> ExitCode {
    let flags = Flags::parse();
    let outcome = match flags.command {
        None => flags.config.load().and_then(|loaded| daemon::run(loaded, flags.log_level)),
        Some(Command::Backup { file }) => flags
            .config
            .load()
            .and_then(|loaded| backup::take(&loaded.settings, &file))
            .map(|()| ExitCode::SUCCESS),
        Some(Command::Restore { file, force }) => flags
            .config
            .load()
            .and_then(|loaded| backup::restore(&loaded.settings, &file, force))
            .map(|()| ExitCode::SUCCESS),
        Some(Command::Log { lines, follow }) => flags.config.locate().and_then(|settings| {
            logger::print(&settings.log.file, lines, follow, &mut io::stdout())
                .map(|()| ExitCode::SUCCESS)
                .map_err(|error| error.to_string())
        }),
    };
    logger::flush();
    super::exit("skosh-master", outcome)
}
