//! The flags that the commands take for Salt's sake, and the answer to those that they lack.

use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use log::LevelFilter;
use skosh_api::catalogue::SALT_VERSION;
use skosh_host::logger::parse_level;

use super::{Error, print, remark};

/// The exit code for a command line that makes no sense, as clap's and Salt's.
const USAGE: u8 = 2;

/// Flags of Salt's commands, and what there is in their place. A command that has one of these
/// itself never looks here.
const LACKING: &[(&str, &str)] = &[
    (
        "--return --return_config --return_kwargs",
        "there are no returners; results go to the master's history",
    ),
    (
        "-a --auth --eauth --external-auth -T --make-token --username --password",
        "whoever can open the master's socket may give any command",
    ),
    ("-H --hosts -R --range", "name the minions with -L"),
    ("--module-executors --executor-opts", "a minion calls each function directly"),
    ("--log-file --log-file-level", "the command keeps no log; see `skosh-master log`"),
    ("--saltfile", "give the flags on the command line"),
    ("--args-stdin", "give the arguments on the command line"),
    ("--config-dump", "the settings are the files in the folder that -c names"),
    ("--start-event", "no event is sent when a minion starts a job"),
    ("--async --jid", "a runner is not a job, and ends with its command"),
    ("--quiet", "use --out=quiet"),
    ("--no-parse", "a runner's arguments are text already"),
    (
        "--gen-keys --gen-keys-dir --keysize --gen-signature --priv --pub --signature-path --auto-create",
        "each minion makes its own key; --expect accepts keys before they first connect",
    ),
    ("--rotate-aes-key", "minions share no key, so there is none to replace"),
    ("--preserve-minions", "a minion's grains and mine go with its key"),
    ("-u --user", "run the command as the master's user"),
    ("--hard-crash --skip-grains --enable-profiling --profiling-path", "it concerns Python"),
];

#[derive(clap::Args)]
pub(super) struct LogFlag {
    /// What to say on standard error: quiet or error hides warnings, and debug adds each step
    #[arg(short, long, value_name = "LEVEL", value_parser = parse_level, default_value = "warning")]
    log_level: LevelFilter,
}

impl LogFlag {
    pub(super) fn apply(&self) {
        log::set_max_level(self.log_level);
    }
}

#[derive(clap::Args)]
pub(super) struct VersionsFlag {
    /// Print the versions of Skosh and of what it rests on
    #[arg(long)]
    versions_report: bool,
}

/// Parses the command line and runs the command.
pub(super) fn main<Flags: clap::Parser>(run: fn(&Flags) -> Result<ExitCode, Error>) -> ExitCode {
    log::set_max_level(LevelFilter::Warn);
    let command = Flags::command();
    let program = command.get_name().to_owned();
    let parsed = command.try_get_matches().and_then(|matches| {
        let asks_for_report = matches.get_flag("versions_report");
        (!asks_for_report).then(|| Flags::from_arg_matches(&matches)).transpose()
    });
    match parsed {
        Ok(Some(flags)) => super::exit(&program, run(&flags)),
        Ok(None) => {
            print(&versions_report());
            ExitCode::SUCCESS
        }
        Err(error) => {
            let Some(refusal) = refusal(&error) else { error.exit() };
            remark(&format!("{program}: {refusal}"));
            USAGE.into()
        }
    }
}

/// clap would offer the nearest flag that there is, which does something else.
fn refusal(error: &clap::Error) -> Option<String> {
    let flag = error.get(ContextKind::InvalidArg)?.to_string();
    let (_, instead) = LACKING.iter().find(|(flags, _)| flags.split(' ').any(|it| it == flag))?;
    (error.kind() == ErrorKind::UnknownArgument)
        .then(|| format!("Salt's flag {flag} is not supported: {instead}"))
}

fn versions_report() -> String {
    let salt: Vec<_> = SALT_VERSION.iter().map(ToString::to_string).collect();
    let lines = [
        ("Skosh", env!("CARGO_PKG_VERSION")),
        ("Follows Salt", &salt.join(".")),
        ("SQLite", rusqlite::version()),
        ("machine", std::env::consts::ARCH),
        ("system", std::env::consts::OS),
    ];
    let lines = lines.map(|(name, version)| format!("{name:>14}: {version}\n"));
    format!("Skosh Version:\n{}", lines.concat())
}
