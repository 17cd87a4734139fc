//! `skosh-master`.

use std::{io, path::PathBuf, process::ExitCode};

use clap::Parser;
use skosh_host::{logger, settings};

use super::{ConfigFlag, Error};
use crate::{backup, daemon};

/// The Skosh master. With no command it runs in the foreground; SIGHUP reloads its settings.
#[derive(Parser)]
#[command(name = "skosh-master", version)]
struct Flags {
    #[command(flatten)]
    config: ConfigFlag,
    /// quiet, error, warning, info, debug or trace
    #[arg(short, long, value_name = "LEVEL", value_parser = logger::parse_level)]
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
    /// Start afresh with an empty store and the same key. The old store gets the ending .replaced
    NewStore {
        /// Do so even if the store is sound
        #[arg(long)]
        force: bool,
    },
    /// Go on with a store that is an old copy, or another master's. Its unfinished jobs are not sent
    AcceptStore,
}

pub fn main() -> ExitCode {
    if let Some(code) = crate::worker::main_if_asked() {
        return code;
    }
    let result = run(Flags::parse());
    logger::flush();
    super::exit("skosh-master", result)
}

fn run(Flags { config, log_level, command }: Flags) -> Result<ExitCode, Error> {
    match command {
        None => return Ok(daemon::run(&settings::config_dir(config.config_dir), log_level)?),
        Some(Command::Backup { file }) => backup::take(&config.load()?.settings, &file)?,
        Some(Command::Restore { file, force }) => {
            backup::restore(&config.load()?.settings, &file, force)?;
        }
        Some(Command::NewStore { force }) => backup::new_store(&config.load()?.settings, force)?,
        Some(Command::AcceptStore) => backup::accept_store(&config.load()?.settings)?,
        Some(Command::Log { lines, follow }) => {
            logger::print(&config.locate()?.log.file, lines, follow, &mut io::stdout())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
