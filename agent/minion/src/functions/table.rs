//! Every function, in the order of their names. `arguments` explains the signatures.

use skosh_host::settings::MinionSettings;
use skosh_host::value::Value;

use super::arguments::Parameter;
use super::{Outcome, Pending, Request, cmd, grains, log, saltutil, sys, test};
use crate::platform::Signal;
use Body::{Later, Now};

pub(super) struct Function {
    pub name: &'static str,
    /// In pieces, so that kindred functions can share theirs.
    pub signature: &'static [&'static str],
    pub summary: &'static str,
    /// Safe to run twice, and over in a moment: it skips the ledger and waits for no other job.
    pub read_only: bool,
    /// None where this system does not have it.
    pub body: Option<Body>,
}

#[derive(Clone, Copy)]
pub(super) enum Body {
    /// Must not block: it runs on the agent's one thread.
    Now(fn(&Request<'_>) -> Outcome),
    Later(for<'a> fn(&'a Request<'a>) -> Pending<'a>),
}

/// Elsewhere the function is not available, and is listed only for the manual.
macro_rules! windows_only {
    ($body:expr) => {{
        #[cfg(windows)]
        let body = Some($body);
        #[cfg(not(windows))]
        let body = None;
        body
    }};
}

/// The arguments that commands take by place.
pub(super) const COMMAND: &str = "cmd cwd=None stdin=None runas=None group=None shell=None";
/// The arguments that every function of `cmd` takes by name.
pub(super) const COMMAND_OPTIONS: &str = "* python_shell=True env=None clean_env=False \
    prepend_path=None umask=None timeout=None bg=False rstrip=True stdin_raw_newlines=False \
    reset_system_locale=True success_retcodes=None success_stdout=None success_stderr=None \
    ignore_retcode=False hide_output=False output_loglevel='debug' saltenv=None \
    !template=None !output_encoding=None !log_callback=None !use_vt=False !password=None \
    !encoded_cmd=False !windows_codepage=None";
const RUN: &[&str] = &[COMMAND, COMMAND_OPTIONS, "redirect_stderr=True raise_err=False"];

pub(super) static FUNCTIONS: &[Function] = &[
    Function {
        name: "cmd.powershell",
        signature: &[COMMAND, COMMAND_OPTIONS, "depth=None !encode_cmd=False"],
        summary: "Runs a PowerShell command and returns its result as data. Windows only.",
        read_only: false,
        body: windows_only!(Later(cmd::powershell::run)),
    },
    Function {
        name: "cmd.retcode",
        signature: &[COMMAND, COMMAND_OPTIONS],
        summary: "Runs a command and returns its exit code.",
        read_only: false,
        body: Some(Later(|request| cmd::run(request, |ran| ran.retcode.into()))),
    },
    Function {
        name: "cmd.run",
        signature: RUN,
        summary: "Runs a command and returns what it wrote to either stream.",
        read_only: false,
        body: Some(Later(cmd::stdout)),
    },
    Function {
        name: "cmd.run_all",
        signature: &[COMMAND, COMMAND_OPTIONS, "redirect_stderr=False"],
        summary: "Runs a command and returns its pid, retcode, stdout and stderr.",
        read_only: false,
        body: Some(Later(|request| cmd::run(request, cmd::Ran::into_map))),
    },
    Function {
        name: "cmd.run_stderr",
        signature: &[COMMAND, COMMAND_OPTIONS],
        summary: "Runs a command and returns its standard error.",
        read_only: false,
        body: Some(Later(|request| cmd::run(request, |ran| ran.stderr.into()))),
    },
    Function {
        name: "cmd.run_stdout",
        signature: &[COMMAND, COMMAND_OPTIONS],
        summary: "Runs a command and returns its standard output.",
        read_only: false,
        body: Some(Later(cmd::stdout)),
    },
    Function {
        name: "cmd.shell",
        signature: RUN,
        summary: "Runs a command through the shell and returns what it wrote to either stream.",
        read_only: false,
        body: Some(Later(cmd::stdout)),
    },
    Function {
        name: "event.send",
        signature: &[
            "tag data=None !preload=None with_env=False with_grains=False !with_pillar=False \
            !with_env_opts=False **kwargs",
        ],
        summary: "Puts an event on the master's stream, and on Salt's bus behind a bridge.",
        read_only: false,
        body: Some(Later(super::event::send)),
    },
    Function {
        name: "grains.get",
        signature: &["key default='' delimiter=':' ordered=True"],
        summary: "Returns a grain, or a value inside one, by a path such as site:rack.",
        read_only: true,
        body: Some(Now(grains::get)),
    },
    Function {
        name: "grains.item",
        signature: &["*args default='' delimiter=':' sanitize=False"],
        summary: "Returns the named grains as a map.",
        read_only: true,
        body: Some(Now(grains::item)),
    },
    Function {
        name: "grains.items",
        signature: &["sanitize=False"],
        summary: "Returns all grains. With sanitize, the machine's names are masked.",
        read_only: true,
        body: Some(Now(grains::items)),
    },
    Function {
        name: "grains.ls",
        signature: &[],
        summary: "Returns the names of all grains.",
        read_only: true,
        body: Some(Now(grains::ls)),
    },
    Function {
        name: "log.tail",
        signature: &["lines=50"],
        summary: "Returns the last lines of the minion's own log. Salt has no such function.",
        read_only: true,
        body: Some(Later(log::tail)),
    },
    Function {
        name: "reg.delete_value",
        signature: &["hive key vname=None use_32bit_registry=False"],
        summary: "Deletes a registry value, or returns None if there is none. Windows only.",
        read_only: false,
        body: windows_only!(Later(super::reg::delete_value)),
    },
    Function {
        name: "reg.read_value",
        signature: &["hive key vname=None use_32bit_registry=False"],
        summary: "Returns a registry value with its type. Windows only.",
        read_only: true,
        body: windows_only!(Later(super::reg::read_value)),
    },
    Function {
        name: "reg.set_value",
        signature: &[
            "hive key vname=None vdata=None vtype='REG_SZ' use_32bit_registry=False volatile=False",
        ],
        summary: "Sets a registry value, and makes its key if need be. Windows only.",
        read_only: false,
        body: windows_only!(Later(super::reg::set_value)),
    },
    Function {
        name: "saltutil.find_job",
        signature: &["jid"],
        summary: "Describes a job that is running or waiting, or returns an empty map.",
        read_only: true,
        body: Some(Now(saltutil::find_job)),
    },
    Function {
        name: "saltutil.kill_job",
        signature: &["jid"],
        summary: "Ends a job, and sends SIGKILL to every process that it started.",
        read_only: true,
        body: Some(Now(|request| saltutil::signal_job(request, Signal::Kill))),
    },
    Function {
        name: "saltutil.refresh_grains",
        signature: &["* refresh_pillar=True clean_pillar_cache=False"],
        summary: "Gathers the grains again, reads the static ones again, and refreshes the pillar.",
        read_only: false,
        body: Some(Later(super::refresh::grains)),
    },
    Function {
        name: "saltutil.refresh_pillar",
        signature: &["wait=False timeout=30 clean_cache=True"],
        summary: "Has the pillar compiled again, and returns once that is done.",
        read_only: false,
        body: Some(Later(super::refresh::pillar)),
    },
    Function {
        name: "saltutil.running",
        signature: &[],
        summary: "Describes every other job that is running or waiting.",
        read_only: true,
        body: Some(Now(saltutil::running)),
    },
    Function {
        name: "saltutil.sync_all",
        signature: &["saltenv=None refresh=True extmod_whitelist=None extmod_blacklist=None \
            clean_pillar_cache=False"],
        summary: "Refreshes the pillar and returns empty lists: there are no Python modules to sync.",
        read_only: false,
        body: Some(Later(super::refresh::sync_all)),
    },
    Function {
        name: "saltutil.term_job",
        signature: &["jid"],
        summary: "Asks a job to end, and sends SIGTERM to every process that it started.",
        read_only: true,
        body: Some(Now(|request| saltutil::signal_job(request, Signal::Terminate))),
    },
    Function {
        name: "sys.doc",
        signature: &["*args"],
        summary: "Returns the help of all functions, or of the given modules, names or globs.",
        read_only: true,
        body: Some(Now(sys::doc)),
    },
    Function {
        name: "sys.list_functions",
        signature: &["*args"],
        summary: "Returns the names of all functions, or of the given modules, names or globs.",
        read_only: true,
        body: Some(Now(sys::list_functions)),
    },
    Function {
        name: "test.arg",
        signature: &["*args **kwargs"],
        summary: "Returns its arguments, to show how they were typed.",
        read_only: true,
        body: Some(Now(test::arg)),
    },
    Function {
        name: "test.echo",
        signature: &["text"],
        summary: "Returns its argument.",
        read_only: true,
        body: Some(Now(test::echo)),
    },
    Function {
        name: "test.false",
        signature: &[],
        summary: "Returns False.",
        read_only: true,
        body: Some(Now(|_| Ok(Value::Bool(false).into()))),
    },
    Function {
        name: "test.ping",
        signature: &[],
        summary: "Returns True, to show that the minion answers.",
        read_only: true,
        body: Some(Now(|_| Ok(Value::Bool(true).into()))),
    },
    Function {
        name: "test.sleep",
        signature: &["length"],
        summary: "Waits for so many seconds and returns True.",
        read_only: false,
        body: Some(Later(test::sleep)),
    },
    Function {
        name: "test.true",
        signature: &[],
        summary: "Returns True.",
        read_only: true,
        body: Some(Now(|_| Ok(Value::Bool(true).into()))),
    },
    Function {
        name: "test.version",
        signature: &[],
        summary: "Returns the version of Skosh.",
        read_only: true,
        body: Some(Now(|_| Ok(Value::from(env!("CARGO_PKG_VERSION")).into()))),
    },
];

pub(super) fn find(name: &str) -> Option<&'static Function> {
    FUNCTIONS.iter().find(|function| function.name == name)
}

impl Function {
    pub(super) fn module(&self) -> &'static str {
        self.name.split('.').next().unwrap_or_default()
    }

    pub(super) fn parameters(&self) -> impl Iterator<Item = Parameter> {
        self.signature.iter().flat_map(|piece| piece.split(' ')).map(Parameter::parse)
    }

    /// Whether this system has it and the settings allow it.
    pub(super) fn is_offered(&self, settings: &MinionSettings) -> bool {
        let module = self.module();
        // Salt's settings also know a module by its file, `cmdmod` for `cmd` and `sysmod` for `sys`.
        let is_named = |list: &[String]| {
            list.iter()
                .any(|name| name == self.name || name.strip_suffix("mod").unwrap_or(name) == module)
        };
        let whitelist = &settings.whitelist_modules;
        self.body.is_some()
            && !is_named(&settings.disable_modules)
            && (whitelist.is_empty() || is_named(whitelist))
    }

    /// The summary, and how to call it.
    pub(super) fn help(&self) -> String {
        let words = self.signature.iter().flat_map(|piece| piece.split(' '));
        let words: Vec<_> = words.filter(|word| !word.starts_with('!')).collect();
        format!("\n    {}\n\n    {}({})\n    ", self.summary, self.name, words.join(", "))
    }
}
