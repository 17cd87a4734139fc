//! Every function, in the order of their names. `arguments` explains the signatures.

use skosh_host::settings::MinionSettings;
use skosh_host::value::Value;

use super::arguments::Parameter;
use super::{Outcome, Pending, Request, cmd, grains, log, saltutil, sys, test};
use super::{cp, file, machine, pillar, pkg, script, service, state, work};
use crate::platform::{Signal, unix_only, windows_only};
use Body::{Blocking, Later, Now};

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
    /// Runs on a worker thread.
    Blocking(work::Body),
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
/// The arguments that every function of `state` takes by name. Salt's orchestration sends some
/// that mean nothing here.
const STATE_OPTIONS: &str = "* saltenv=None pillarenv=None pillar=None concurrent=False \
    state_events=None !pillar_enc=None !localconfig=None !mock=False";

pub(super) static FUNCTIONS: &[Function] = &[
    Function {
        name: "agent.configure",
        signature: &[
            "* master=None master_finger=None id=None master_alive_interval=None trial_timeout=None",
        ],
        summary: "Changes those settings, and undoes that unless a master accepts the minion in time.",
        read_only: false,
        body: Some(Now(super::configure::configure)),
    },
    Function {
        name: "agent.restart",
        signature: &[],
        summary: "Restarts the minion, and returns once it is back.",
        read_only: false,
        body: Some(Later(super::agent::restart)),
    },
    Function {
        name: "agent.update",
        signature: &["version=None * downgrade=False force=False"],
        summary: "Runs the master's newest build, or that of `version`, and undoes that if it fails.",
        read_only: false,
        body: Some(Later(super::agent::update)),
    },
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
        name: "cmd.script",
        signature: &[
            "source args=None cwd=None stdin=None runas=None group=None shell=None",
            COMMAND_OPTIONS,
        ],
        summary: "Fetches a script, runs it as cmd.run_all would, and removes it.",
        read_only: false,
        body: Some(Blocking(script::script)),
    },
    Function {
        name: "cmd.shell",
        signature: RUN,
        summary: "Runs a command through the shell and returns what it wrote to either stream.",
        read_only: false,
        body: Some(Later(cmd::stdout)),
    },
    Function {
        name: "config.get",
        signature: &["key default='' delimiter=':' !merge=None omit_opts=False omit_pillar=False \
            omit_master=False omit_grains=False"],
        summary: "Returns the first of a main setting, a grain and a pillar value that has this key.",
        read_only: true,
        body: Some(Blocking(pillar::config_get)),
    },
    Function {
        name: "cp.get_dir",
        signature: &["path dest saltenv=None !template=None gzip=None"],
        summary: "Copies a salt:// folder into dest, and returns the paths.",
        read_only: false,
        body: Some(Blocking(cp::get_dir)),
    },
    Function {
        name: "cp.get_file",
        signature: &["path dest saltenv=None makedirs=False !template=None gzip=None"],
        summary: "Copies a file from the master. Returns its path, or '' if there is no such file.",
        read_only: false,
        body: Some(Blocking(cp::get_file)),
    },
    Function {
        name: "cp.get_url",
        signature: &["path dest saltenv=None makedirs=False source_hash=None"],
        summary: "Copies a salt:// or web file, or with dest=None returns it. False if there is none.",
        read_only: false,
        body: Some(Blocking(cp::get_url)),
    },
    Function {
        name: "cp.push",
        signature: &["path keep_symlinks=False upload_path=None remove_source=False"],
        summary: "Sends a file to a master that has file_recv on.",
        read_only: false,
        body: Some(Blocking(cp::push)),
    },
    Function {
        name: "disk.usage",
        signature: &["!args=None"],
        summary: "Returns the size and use of each mounted file system.",
        read_only: false,
        body: Some(Blocking(machine::disk_usage)),
    },
    Function {
        name: "environ.get",
        signature: &["key default=''"],
        summary: "Returns one of the minion's environment variables.",
        read_only: true,
        body: Some(Now(machine::environ_get)),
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
        name: "file.directory_exists",
        signature: &["path"],
        summary: "Returns whether the path is a folder.",
        read_only: true,
        body: Some(Blocking(file::directory_exists)),
    },
    Function {
        name: "file.file_exists",
        signature: &["path"],
        summary: "Returns whether the path is a regular file.",
        read_only: true,
        body: Some(Blocking(file::file_exists)),
    },
    Function {
        name: "file.get_hash",
        signature: &["path form='sha256' chunk_size=65536"],
        summary: "Returns a file's md5, sha1, sha224, sha256, sha384 or sha512.",
        read_only: false,
        body: Some(Blocking(file::get_hash)),
    },
    Function {
        name: "file.mkdir",
        signature: &["dir_path user=None group=None mode=None"],
        summary: "Makes a folder and its missing parents.",
        read_only: false,
        body: Some(Blocking(file::mkdir)),
    },
    Function {
        name: "file.read",
        signature: &["path binary=False"],
        summary: "Returns the contents of a file of at most 4 MiB.",
        read_only: false,
        body: Some(Blocking(file::read)),
    },
    Function {
        name: "file.remove",
        signature: &["path * force=True"],
        summary: "Removes a file, a link or a whole folder. False if there was none.",
        read_only: false,
        body: Some(Blocking(file::remove)),
    },
    Function {
        name: "file.stats",
        signature: &["path hash_type=None follow_symlinks=True"],
        summary: "Returns a file's type, size, owner, mode and times.",
        read_only: false,
        body: Some(Blocking(file::stats)),
    },
    Function {
        name: "file.write",
        signature: &["path *args args=None"],
        summary: "Replaces a file with the given lines, in one step.",
        read_only: false,
        body: Some(Blocking(file::write)),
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
        name: "grains.setval",
        signature: &["key val destructive=False refresh_pillar=True"],
        summary: "Sets a grain for good, in the file grains beside the settings.",
        read_only: false,
        body: Some(Blocking(grains::setval)),
    },
    Function {
        name: "log.tail",
        signature: &["lines=50"],
        summary: "Returns the last lines of the minion's own log. Salt has no such function.",
        read_only: true,
        body: Some(Later(log::tail)),
    },
    Function {
        name: "network.interfaces",
        signature: &[],
        summary: "Returns each network interface with its addresses.",
        read_only: true,
        body: Some(Blocking(machine::interfaces)),
    },
    Function {
        name: "network.ip_addrs",
        signature: &["interface=None include_loopback=False cidr=None type=None"],
        summary: "Returns the machine's IPv4 addresses.",
        read_only: true,
        body: Some(Blocking(machine::ip_addrs)),
    },
    Function {
        name: "pillar.get",
        signature: &["key default='' merge=False !merge_nested_lists=None delimiter=':' \
            pillarenv=None saltenv=None unmask=None"],
        summary: "Returns a pillar value by a path such as site:rack.",
        read_only: true,
        body: Some(Blocking(pillar::get)),
    },
    Function {
        name: "pillar.item",
        signature: &["*args default=None delimiter=None pillarenv=None saltenv=None unmask=None"],
        summary: "Returns the named pillar values as a map.",
        read_only: true,
        body: Some(Blocking(pillar::item)),
    },
    Function {
        name: "pillar.items",
        signature: &["*args pillar=None !pillar_enc=None pillarenv=None saltenv=None unmask=None"],
        summary: "Returns this minion's pillar, fresh from the master.",
        read_only: true,
        body: Some(Blocking(pillar::items)),
    },
    Function {
        name: "pkg.install",
        signature: &["name=None refresh=False !fromrepo=None !skip_verify=False !debconf=None \
            pkgs=None sources=None !reinstall=False * version=None \
            install_recommends=True install_flags=None saltenv=None"],
        summary: "Installs packages, and returns the versions that changed.",
        read_only: false,
        body: Some(Blocking(pkg::install)),
    },
    Function {
        name: "pkg.list_pkgs",
        signature: &["versions_as_list=False !removed=False !purge_desired=False"],
        summary: "Returns every installed package with its version.",
        read_only: false,
        body: Some(Blocking(pkg::list_pkgs)),
    },
    Function {
        name: "pkg.remove",
        signature: &["name=None pkgs=None"],
        summary: "Removes packages, and returns the versions that changed.",
        read_only: false,
        body: Some(Blocking(pkg::remove)),
    },
    Function {
        name: "pkg.version",
        signature: &["*args"],
        summary: "Returns a package's installed version or '', or a map for several.",
        read_only: false,
        body: Some(Blocking(pkg::version)),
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
        name: "schedule.list",
        signature: &[
            "show_all=False show_disabled=True where=None return_yaml=True !offline=False",
        ],
        summary: "Returns the schedule from the settings and the pillar, with the fault of each wrong entry.",
        read_only: true,
        body: Some(Blocking(super::schedule::list)),
    },
    Function {
        name: "service.available",
        signature: &["name"],
        summary: "Returns whether the machine has the service.",
        read_only: false,
        body: Some(Blocking(|work| service::ask(work, |it| it.is_available()))),
    },
    Function {
        name: "service.disable",
        signature: &["name"],
        summary: "Keeps a service from starting at boot.",
        read_only: false,
        body: Some(Blocking(|work| service::act(work, "disable"))),
    },
    Function {
        name: "service.disabled",
        signature: &["name"],
        summary: "Returns whether a service is kept from starting at boot.",
        read_only: false,
        body: Some(Blocking(|work| service::ask(work, |it| it.is_disabled()))),
    },
    Function {
        name: "service.enable",
        signature: &["name"],
        summary: "Has a service start at boot.",
        read_only: false,
        body: Some(Blocking(|work| service::act(work, "enable"))),
    },
    Function {
        name: "service.enabled",
        signature: &["name"],
        summary: "Returns whether a service starts at boot.",
        read_only: false,
        body: Some(Blocking(|work| service::ask(work, |it| it.is_enabled()))),
    },
    Function {
        name: "service.force_reload",
        signature: &["name"],
        summary: "Reloads a service, or restarts one that cannot reload. Not on Windows.",
        read_only: false,
        body: Some(Blocking(|work| service::act(work, "force-reload"))),
    },
    Function {
        name: "service.get_all",
        signature: &[],
        summary: "Returns the names of all services.",
        read_only: false,
        body: Some(Blocking(service::get_all)),
    },
    Function {
        name: "service.missing",
        signature: &["name"],
        summary: "Returns whether the machine lacks the service.",
        read_only: false,
        body: Some(Blocking(|work| service::ask(work, |it| Ok(!it.is_available()?)))),
    },
    Function {
        name: "service.reload",
        signature: &["name"],
        summary: "Has a service read its settings again. Not on Windows.",
        read_only: false,
        body: Some(Blocking(|work| service::act(work, "reload"))),
    },
    Function {
        name: "service.restart",
        signature: &["name"],
        summary: "Restarts a service. The minion's own restarts after the job has returned.",
        read_only: false,
        body: Some(Blocking(|work| service::act(work, "restart"))),
    },
    Function {
        name: "service.start",
        signature: &["name"],
        summary: "Starts a service.",
        read_only: false,
        body: Some(Blocking(|work| service::act(work, "start"))),
    },
    Function {
        name: "service.status",
        signature: &["name !sig=None"],
        summary: "Returns whether a service is running.",
        read_only: false,
        body: Some(Blocking(|work| service::ask(work, |it| it.is_running()))),
    },
    Function {
        name: "service.stop",
        signature: &["name"],
        summary: "Stops a service.",
        read_only: false,
        body: Some(Blocking(|work| service::act(work, "stop"))),
    },
    Function {
        name: "state.apply",
        signature: &[
            "mods=None test=None",
            STATE_OPTIONS,
            "exclude=None queue=None !sync_mods=None",
        ],
        summary: "Applies the named SLS files, or with none those of the top file.",
        read_only: false,
        body: Some(Blocking(state::apply)),
    },
    Function {
        name: "state.highstate",
        signature: &["test=None queue=None", STATE_OPTIONS, "exclude=None"],
        summary: "Applies the SLS files that the top file gives this minion.",
        read_only: false,
        body: Some(Blocking(|work| state::run(work, "highstate"))),
    },
    Function {
        name: "state.show_highstate",
        signature: &["queue=None", STATE_OPTIONS, "test=None"],
        summary: "Returns the states that the top file gives this minion.",
        read_only: false,
        body: Some(Blocking(|work| state::run(work, "show_highstate"))),
    },
    Function {
        name: "state.show_sls",
        signature: &["mods test=None queue=None", STATE_OPTIONS],
        summary: "Returns the states in the named SLS files.",
        read_only: false,
        body: Some(Blocking(|work| state::run(work, "show_sls"))),
    },
    Function {
        name: "state.show_top",
        signature: &["queue=None", STATE_OPTIONS],
        summary: "Returns the SLS files that the top file gives this minion.",
        read_only: false,
        body: Some(Blocking(|work| state::run(work, "show_top"))),
    },
    Function {
        name: "state.single",
        signature: &["fun name test=None queue=None", STATE_OPTIONS, "**kwargs"],
        summary: "Applies one state, such as file.managed, with the given arguments.",
        read_only: false,
        body: Some(Blocking(|work| state::run(work, "single"))),
    },
    Function {
        name: "state.sls",
        signature: &["mods test=None exclude=None queue=None !sync_mods=None", STATE_OPTIONS],
        summary: "Applies the named SLS files.",
        read_only: false,
        body: Some(Blocking(|work| state::run(work, "sls"))),
    },
    Function {
        name: "status.loadavg",
        signature: &[],
        summary: "Returns the load over 1, 5 and 15 minutes. Not on Windows.",
        read_only: true,
        body: unix_only!(Blocking(machine::loadavg)),
    },
    Function {
        name: "status.meminfo",
        signature: &[],
        summary: "Returns the system's figures of memory.",
        read_only: true,
        body: Some(Blocking(machine::meminfo)),
    },
    Function {
        name: "status.uptime",
        signature: &[],
        summary: "Returns how long the machine has been up.",
        read_only: true,
        body: Some(Blocking(machine::uptime)),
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
        name: "system.reboot",
        signature: &["at_time=None * timeout=None in_seconds=False"],
        summary: "Reboots the machine in so many minutes: by default at once, or on Windows in 5.",
        read_only: false,
        body: Some(Blocking(machine::reboot)),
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
        body: Some(Now(|_| Ok(Value::from(crate::stamp::version()).into()))),
    },
    Function {
        name: "user.info",
        signature: &["name"],
        summary: "Returns an account with its groups, or an empty map.",
        read_only: true,
        body: Some(Blocking(machine::user_info)),
    },
];

pub(super) fn find(name: &str) -> Option<&'static Function> {
    FUNCTIONS.iter().find(|function| function.name == name)
}

/// Whether the settings allow a function or a state of this name.
pub(crate) fn is_allowed(settings: &MinionSettings, full_name: &str) -> bool {
    let module = full_name.split('.').next().unwrap_or_default();
    // Salt's settings also know a module by its file, `cmdmod` for `cmd` and `sysmod` for `sys`.
    let is_named = |list: &[String]| {
        list.iter().any(|name| {
            name == full_name || name == module || name.strip_suffix("mod") == Some(module)
        })
    };
    let whitelist = &settings.whitelist_modules;
    !is_named(&settings.disable_modules) && (whitelist.is_empty() || is_named(whitelist))
}

impl Function {
    #[cfg(test)]
    pub(super) fn module(&self) -> &'static str {
        self.name.split('.').next().unwrap_or_default()
    }

    pub(super) fn parameters(&self) -> impl Iterator<Item = Parameter> {
        self.signature.iter().flat_map(|piece| piece.split(' ')).map(Parameter::parse)
    }

    /// Whether this system has it and the settings allow it.
    pub(super) fn is_offered(&self, settings: &MinionSettings) -> bool {
        self.body.is_some() && is_allowed(settings, self.name)
    }

    /// The summary, and how to call it.
    pub(super) fn help(&self) -> String {
        let words = self.signature.iter().flat_map(|piece| piece.split(' '));
        let words: Vec<_> = words.filter(|word| !word.starts_with('!')).collect();
        format!("\n    {}\n\n    {}({})\n    ", self.summary, self.name, words.join(", "))
    }
}
