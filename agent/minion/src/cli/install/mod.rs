//! `skosh-minion service`: installing the minion with the system's service manager, and driving it.

#[cfg(unix)]
mod init;
mod package;
mod settings;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::{
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use lexopt::ValueExt;
use skosh_host::{
    durable, instance,
    settings::{LastGood, MinionSettings},
};

#[cfg(unix)]
use self::unix::System;
#[cfg(windows)]
use self::windows::System;
use crate::{
    cli::{Error, launcher::Launch},
    identity, update,
};

pub(crate) const ACTIONS: [&str; 5] = ["install", "uninstall", "start", "stop", "status"];
/// What Windows' service manager is told to run.
pub(crate) const AS_THE_SERVICE: &str = "run";
/// What a package's script runs.
pub(crate) const AFTER_PACKAGE: &str = "packaged";

#[derive(Default)]
pub(crate) struct Options {
    masters: Vec<String>,
    id: Option<String>,
    fingers: Vec<String>,
    root: Option<PathBuf>,
    init: Option<String>,
    program: Option<PathBuf>,
    no_start: bool,
    purge: bool,
}

impl Options {
    /// Takes the flag `--name`, and its value.
    pub(crate) fn take(
        &mut self,
        name: &str,
        parser: &mut lexopt::Parser,
    ) -> Result<(), lexopt::Error> {
        match name {
            "master" => self.masters.push(parser.value()?.string()?),
            "id" => self.id = Some(parser.value()?.string()?),
            "master-finger" => self.fingers.push(parser.value()?.string()?),
            "root" => self.root = Some(parser.value()?.into()),
            "init" => self.init = Some(parser.value()?.string()?),
            "program" => self.program = Some(parser.value()?.into()),
            "no-start" => self.no_start = true,
            "purge" => self.purge = true,
            _ => return Err(lexopt::Arg::Long(name).unexpected()),
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Absent,
    Stopped,
    Running,
}

pub(crate) fn run(
    action: &str,
    options: &Options,
    config_dir: &Path,
    launch: &'static Launch,
) -> Result<ExitCode, Error> {
    let config_dir = std::path::absolute(config_dir).map_err(failed("find", config_dir))?;
    if action == AS_THE_SERVICE {
        return System::serve(config_dir, launch);
    } else if action == AFTER_PACKAGE {
        return package::settle(&config_dir);
    }
    if options.root.is_some() && !action.ends_with("install") {
        return Err("--root is for install and uninstall: nothing runs in an image".into());
    }
    let system = System::open(options, config_dir, action != "status")?;
    #[cfg(unix)]
    package::check(&system, action, options)?;
    match (action, system.state()?) {
        ("install", State::Running) => {
            return Err("the service is running; stop it first with `skosh-minion service stop`, \
                        or send it `agent.update` from the master"
                .into());
        }
        ("install", _) => install(&system, options)?,
        ("uninstall", state) => uninstall(&system, state, options.purge)?,
        ("status", state) => {
            say(["not installed", "stopped", "running"][state as usize]);
            // The code that init scripts give for "not running".
            return Ok(if state == State::Running { ExitCode::SUCCESS } else { 3.into() });
        }
        (_, State::Absent) => {
            return Err("the service is not installed; see `skosh-minion service install`".into());
        }
        ("start", State::Stopped) => {
            identity::check_master(&system.settings()?)?;
            system.start()?;
        }
        // The stop is sent even if the service seems stopped, since its manager may be about to
        // start it again.
        ("stop", _) => system.stop()?,
        _ => {}
    }
    Ok(ExitCode::SUCCESS)
}

fn install(system: &System, options: &Options) -> Result<(), Error> {
    // Everything that can be refused comes before the first change.
    let plan = settings::Plan::new(&system.config_dir(), options)?;
    let source = match &options.program {
        Some(program) => program.clone(),
        None => env::current_exe().map_err(|error| format!("cannot find this program: {error}"))?,
    };
    let program = fs::read(&source).map_err(failed("read", &source))?;
    if system.settings().is_ok_and(|settings| instance::is_held(&settings.state_dir)) {
        return Err("a skosh-minion is running on these settings; stop it first".into());
    }

    system.make_private(&system.config_dir())?;
    plan.carry_out()?;
    let settings = system.settings()?;
    system.make_private(&settings.state_dir)?;
    put(&system.program(), &program, 0o755)?;
    update::forget(&settings.state_dir).map_err(failed("clear", &settings.state_dir))?;
    system.register()?;
    let (program, dir) = (system.program(), system.config_dir());
    say(&format!("Installed {}, with its settings in {}.", program.display(), dir.display()));

    if options.root.is_none() && !options.no_start {
        system.start()?;
        say("Started. `skosh-minion status` shows its key; accept that with `skosh-key -a ID`.");
    } else if identity::files(&settings).0.iter().any(|file| file.exists()) {
        let dir = settings.state_dir.display();
        say(&format!("{dir} holds a key from before, so copies of this disk would be clones."));
    } else {
        say("It starts at the next boot, and makes its key then.");
    }
    Ok(())
}

fn uninstall(system: &System, state: State, purge: bool) -> Result<(), Error> {
    if state != State::Absent {
        system.stop()?;
        system.unregister()?;
    }
    say(if state == State::Absent { "The service was not installed." } else { "Uninstalled." });
    if !purge {
        if let Ok(settings) = system.settings() {
            update::forget(&settings.state_dir).map_err(failed("clear", &settings.state_dir))?;
        }
        say("Any key and settings are kept; --purge removes them too.");
        return Ok(());
    }
    let settings = system.settings()?;
    let MinionSettings { state_dir, log, .. } = &settings;
    // A folder that the user named may hold more than ours, and a master may share the settings'.
    let mut ours = identity::files(&settings).0.to_vec();
    ours.extend(LastGood::paths(&settings));
    ours.extend(
        [
            "ledger",
            "status",
            "lock",
            "update",
            "events",
            "reports",
            "spool.lock",
            "kept-plan",
            "trial",
        ]
        .map(|name| state_dir.join(name)),
    );
    if state_dir.ends_with("skosh/minion") || state_dir.ends_with("skosh/state") {
        ours.push(state_dir.clone());
    }
    ours.push(log.file.clone());
    let config_dir = system.config_dir();
    ours.extend(["minion", "minion.d", "minion_id", "grains"].map(|name| config_dir.join(name)));
    ours.iter().try_for_each(|path| remove(path))?;
    let _ = fs::remove_dir(config_dir);
    say("Removed the key, the log and the settings.");
    Ok(())
}

/// Writes a file in one step, unless it holds those bytes already.
fn put(path: &Path, bytes: &[u8], mode: u32) -> Result<(), Error> {
    let write = || {
        if !fs::read(path).is_ok_and(|held| held == bytes) {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            durable::write(path, bytes)?;
        }
        skosh_os::files::set_mode(path, mode)
    };
    write().map_err(failed("write", path))
}

fn remove(path: &Path) -> Result<(), Error> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        _ => fs::remove_file(path),
    }
    .map_err(failed("remove", path))
}

fn failed<'a>(verb: &'a str, path: &'a Path) -> impl Fn(io::Error) -> Error + 'a {
    move |error| cannot(&format!("{verb} {}", path.display()), error)
}

fn cannot(action: &str, error: io::Error) -> Error {
    Error::Service { action: action.into(), error }
}

fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}
