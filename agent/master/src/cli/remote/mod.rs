//! `skosh-remote`: a shell on one minion, or a port that leads to its network.
//!
//! Either is a job, whose streams come to this command for as long as it runs.

mod forward;
mod session;
mod shell;
mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use skosh_core::time::Duration;
use skosh_data::{args::Arguments, text::quoted, units::parse_duration};

use self::{forward::Ports, session::Session};
use super::{
    ConfigFlag, Error,
    client::{self, Client},
    remark, targets,
};
use crate::control::{KeyState, Publication};

/// The exit code when there was no session, or it was cut. As with `ssh`, others are the shell's own.
const FAILED: u8 = 255;

/// Open a shell on a minion, or reach a port through it.
#[derive(Parser)]
#[command(name = "skosh-remote", version)]
#[command(
    after_help = "Examples:\n  skosh-remote shell till-07\n  skosh-remote forward till-07 8080:192.168.1.1:80"
)]
struct Flags {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    config: ConfigFlag,
    /// Seconds to wait for a minion that shows no sign of life [default: 5]
    #[arg(short, long, global = true, value_parser = parse_duration)]
    timeout: Option<Duration>,
}

#[derive(Subcommand)]
enum Verb {
    /// Run a shell there. Enter, then `~.`, leaves one that hangs
    Shell {
        /// The minion's id
        id: String,
    },
    /// Listen on this machine's loopback, and connect from the minion, until Ctrl-C
    Forward {
        /// The minion's id
        id: String,
        /// With a LOCAL_PORT of 0, any free port is taken
        #[arg(value_name = "LOCAL_PORT:HOST:PORT")]
        ports: Ports,
    },
}

pub fn main() -> ExitCode {
    log::set_max_level(log::LevelFilter::Warn);
    let flags = Flags::parse();
    let outcome = match &flags.verb {
        Verb::Shell { id } => shell::run(&flags, id),
        Verb::Forward { id, ports } => forward::run(&flags, id, ports),
    };
    outcome.unwrap_or_else(|why| {
        remark(&format!("skosh-remote: {why}"));
        FAILED.into()
    })
}

impl Flags {
    /// Gives the minion the session's job.
    fn begin(&self, id: &str, function: &str, arguments: &Arguments) -> Result<Session, Error> {
        let settings = self.config.locate()?;
        let mut client = Client::connect(&settings)?;
        let unknown = || {
            let id = quoted(id);
            Error::Usage(format!(
                "no accepted minion has the id {id}; it cannot be a pattern or a list"
            ))
        };
        // A target would take an id with a comma for several.
        let target = targets::list_of([&id.into()]);
        let keys = if id.is_empty() { Vec::new() } else { client.keys(Some(target.clone()))? };
        let own = keys.into_iter().filter(|key| key.id == id);
        let key = own.max_by_key(|key| key.state == KeyState::Accepted).ok_or_else(unknown)?;
        if key.state != KeyState::Accepted {
            return Err(Error::Usage(format!("{id}: {}. {}", key.cause, key.cause.remedy())));
        }
        let timeout = self.timeout.unwrap_or(settings.timeout);
        if !key.connected {
            remark(&format!("{id}: {}. Waiting up to {} s for it.", key.cause, timeout.as_secs()));
        }
        let job = Publication::new(target, function, arguments, client::user(), timeout);
        if client.publish(Publication { is_watched: true, ..job })?.minions.is_empty() {
            return Err(unknown());
        }
        Session::new(client, id)
    }
}
