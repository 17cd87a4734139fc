//! `skosh-run`: functions that run on the master.

use std::process::ExitCode;

use clap::Parser;
use skosh_core::time::Duration;
use skosh_data::{
    args, output,
    output::{Format, Style},
    text::{nearest, quoted},
    value::{Map, Value},
};
use skosh_host::settings::MasterSettings;

use super::{
    ConfigFlag, OutputFlags, check,
    client::{Client, unexpected},
    jobs, manage, print,
};
use crate::control::{Reply, Request};

struct Runner {
    name: &'static str,
    /// In their order. One that must be given is marked with `!`.
    parameters: &'static [&'static str],
    help: &'static str,
    run: Body,
}

enum Body {
    /// Returns what to print, unless it has printed for itself.
    WithMaster(fn(&mut Invocation<'_>) -> Result<Option<Value>, String>),
    Alone(fn(&Map, &ConfigFlag, &OutputFlags) -> Result<ExitCode, String>),
}

const RUNNERS: &[Runner] = &[
    Runner {
        name: "jobs.active",
        parameters: &[],
        help: "The jobs that minions are running now",
        run: Body::WithMaster(jobs::active),
    },
    Runner {
        name: "jobs.exit_success",
        parameters: &["!jid"],
        help: "Whether each minion finished a job with success",
        run: Body::WithMaster(jobs::exit_success),
    },
    Runner {
        name: "jobs.last_run",
        parameters: &["function", "target"],
        help: "The latest job, with its results",
        run: Body::WithMaster(jobs::last_run),
    },
    Runner {
        name: "jobs.list_job",
        parameters: &["!jid"],
        help: "A job, its minions and its results",
        run: Body::WithMaster(jobs::list_job),
    },
    Runner {
        name: "jobs.list_jobs",
        parameters: &["search_function", "search_target"],
        help: "The jobs in the history",
        run: Body::WithMaster(jobs::list_jobs),
    },
    Runner {
        name: "jobs.list_jobs_filter",
        parameters: &["!count", "filter_find_job"],
        help: "The latest jobs",
        run: Body::WithMaster(jobs::list_jobs_filter),
    },
    Runner {
        name: "jobs.lookup_jid",
        parameters: &["!jid", "returned", "missing"],
        help: "What each minion returned for a job",
        run: Body::WithMaster(jobs::lookup_jid),
    },
    Runner {
        name: "jobs.print_job",
        parameters: &["!jid"],
        help: "A job and its results, under its id",
        run: Body::WithMaster(jobs::print_job),
    },
    Runner {
        name: "manage.down",
        parameters: &["tgt", "tgt_type", "timeout"],
        help: "The minions that do not answer",
        run: Body::WithMaster(manage::down),
    },
    Runner {
        name: "manage.status",
        parameters: &["tgt", "tgt_type", "timeout"],
        help: "Which minions answer and which do not",
        run: Body::WithMaster(manage::status),
    },
    Runner {
        name: "manage.up",
        parameters: &["tgt", "tgt_type", "timeout"],
        help: "The minions that answer",
        run: Body::WithMaster(manage::up),
    },
    Runner {
        name: "manage.versions",
        parameters: &[],
        help: "The minions' versions beside the master's",
        run: Body::WithMaster(manage::versions),
    },
    Runner {
        name: "manage.why",
        parameters: &["tgt", "tgt_type"],
        help: "Each minion's state, and the cause of any trouble",
        run: Body::WithMaster(manage::why),
    },
    Runner {
        name: "state.check",
        parameters: &["dir", "saltenv"],
        help: "What in a state tree would not work here, by file and line",
        run: Body::Alone(check::run),
    },
    Runner {
        name: "state.event",
        parameters: &["tagmatch", "count", "quiet", "pretty"],
        help: "Prints events as they happen",
        run: Body::WithMaster(events),
    },
];

/// Run a function on the master, as `salt-run` does.
#[derive(Parser)]
#[command(name = "skosh-run", version, allow_negative_numbers = true, after_help = catalogue(), arg_required_else_help = true)]
struct Flags {
    function: String,
    /// VALUE or NAME=VALUE
    arguments: Vec<String>,
    #[command(flatten)]
    config: ConfigFlag,
    /// Seconds to wait for a minion that shows no sign of life [default: 5]
    #[arg(short, long, value_parser = super::duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    output: OutputFlags,
}

fn catalogue() -> String {
    let line = |runner: &Runner| format!("\n  {}\n          {}", runner.usage(), runner.help);
    format!("Functions:{}", RUNNERS.iter().map(line).collect::<String>())
}

impl Runner {
    fn usage(&self) -> String {
        let show = |name: &&str| {
            name.strip_prefix('!')
                .map_or_else(|| format!(" [{name}=]"), |name| format!(" {}", name.to_uppercase()))
        };
        format!("{}{}", self.name, self.parameters.iter().map(show).collect::<String>())
    }

    /// Gives each word its parameter. Words are kept as typed, since an id or a jid is text.
    fn bind(&self, words: &[String]) -> Result<Map, String> {
        let names = || self.parameters.iter().map(|name| name.trim_start_matches('!'));
        let wrong = |fault: String| format!("{fault}. Usage: skosh-run {}", self.usage());
        let (mut bound, mut positional) = (Map::new(), names());
        for word in words {
            let (name, text) = match word
                .split_once('=')
                .filter(|_| !args::parse(std::slice::from_ref(word)).named.is_empty())
            {
                Some((name, text)) if names().any(|known| known == name) => (name, text),
                Some((name, _)) => {
                    return Err(wrong(format!("{} has no argument {}", self.name, quoted(name))));
                }
                None => (
                    positional.next().ok_or_else(|| {
                        wrong(format!("{} is one argument too many", quoted(word)))
                    })?,
                    &word[..],
                ),
            };
            bound.insert(name, text);
        }
        match self
            .parameters
            .iter()
            .filter_map(|name| name.strip_prefix('!'))
            .find(|name| bound.get(name).is_none())
        {
            Some(name) => Err(wrong(format!("{} needs `{name}`", self.name))),
            None => Ok(bound),
        }
    }
}

/// What a runner has to work with.
pub(super) struct Invocation<'a> {
    pub client: Client,
    pub output: &'a OutputFlags,
    pub timeout: Duration,
    arguments: Map,
}

impl Invocation<'_> {
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.arguments.get(name)?.as_str()
    }

    pub(super) fn flag(&self, name: &str, default: bool) -> Result<bool, String> {
        match self.text(name).map(str::to_lowercase).as_deref() {
            None => Ok(default),
            Some("true" | "yes" | "1") => Ok(true),
            Some("false" | "no" | "0") => Ok(false),
            Some(text) => Err(format!("`{name}` is True or False, not {}", quoted(text))),
        }
    }

    pub(super) fn number(&self, name: &str) -> Result<Option<i64>, String> {
        self.text(name)
            .map(|text| {
                text.parse()
                    .map_err(|_| format!("`{name}` is a whole number, not {}", quoted(text)))
            })
            .transpose()
    }
}

pub fn main() -> ExitCode {
    super::exit("skosh-run", run(&Flags::parse()))
}

fn run(flags: &Flags) -> Result<ExitCode, String> {
    let Some(runner) = RUNNERS.iter().find(|runner| runner.name == flags.function) else {
        let hint = nearest(&flags.function, &mut RUNNERS.iter().map(|runner| runner.name));
        let hint = hint.map_or("`skosh-run --help` lists the functions".into(), |name| {
            format!("Did you mean {name}?")
        });
        return Err(format!("{} is not available. {hint}", quoted(&flags.function)));
    };
    let arguments = runner.bind(&flags.arguments)?;
    let body = match runner.run {
        Body::WithMaster(body) => body,
        Body::Alone(body) => return body(&arguments, &flags.config, &flags.output),
    };
    let settings: MasterSettings = flags.config.locate()?;
    let timeout = flags.timeout.unwrap_or(settings.timeout);
    let mut invocation = Invocation {
        client: Client::connect(&settings)?,
        output: &flags.output,
        timeout,
        arguments,
    };
    body(&mut invocation)?.inspect(|value| flags.output.print(value));
    Ok(ExitCode::SUCCESS)
}

fn events(call: &mut Invocation<'_>) -> Result<Option<Value>, String> {
    let (mut left, quiet) = (call.number("count")?.unwrap_or(-1), call.flag("quiet", false)?);
    let style = Style {
        format: Format::Json,
        colour: false,
        indent: Some(if call.flag("pretty", false)? { 4 } else { -1 }),
    };
    let tags = call.text("tagmatch").unwrap_or("*").into();
    call.client.ask(&Request::Listen { tags })?;
    while left != 0 {
        match call.client.poll()? {
            Some(Reply::Event { tag, data }) if !quiet => {
                print(&format!("{tag}\t{}", output::render(&data.value(), &style)))
            }
            Some(Reply::Event { .. }) => {}
            Some(_) => return Err(unexpected()),
            None => continue,
        }
        left = left.saturating_sub(1);
    }
    Ok(None)
}
