//! This Windows system, to install on.

use std::{
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
    time::{Duration, Instant},
};

use skosh_host::settings::MinionSettings;
use skosh_os::{
    own_service,
    own_service::ERROR_SERVICE_DATABASE_LOCKED,
    rights,
    services::{Handle, Phase},
};

use super::{AS_THE_SERVICE, Options, State, cannot, failed, remove, say};
use crate::cli::{Error, launcher::Launch};

/// How long the service manager gets to carry out a request.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct System {
    manager: Handle,
    to_change: bool,
    config_dir: PathBuf,
}

impl System {
    pub(super) fn open(options: &Options, dir: PathBuf, to_change: bool) -> Result<Self, Error> {
        if options.root.is_some() || options.init.is_some() {
            return Err("--root and --init are not for Windows; \
                        to prepare an image, install in it with --no-start"
                .into());
        }
        let manager = Handle::manager(to_change);
        let manager = manager.map_err(|error| cannot("open the service manager", error))?;
        // This drops a last backslash, which would escape the quote after it.
        Ok(Self { manager, to_change, config_dir: dir.components().collect() })
    }

    pub(super) fn serve(config_dir: PathBuf, launch: &'static Launch) -> Result<ExitCode, Error> {
        let (sender, controls) = smol::channel::bounded(1);
        let work = move || -> Result<(), Error> {
            check_folders(&config_dir)?;
            let arguments = ["-c".into(), config_dir.clone().into()];
            match launch.supervise(&config_dir, &arguments, &mut Box::pin(controls))? {
                Some(ExitCode::SUCCESS) => Ok(()),
                _ => Err("the minion failed; see `skosh-minion doctor` and `log`".into()),
            }
        };
        Ok(own_service::serve(sender, work).map(|()| ExitCode::SUCCESS).map_err(|error| {
            format!("{error}; only Windows runs this: use `skosh-minion service start`")
        })?)
    }

    pub(super) fn config_dir(&self) -> PathBuf {
        self.config_dir.clone()
    }

    /// The 32-bit and 64-bit builds go to the same place, so that one can be installed over the
    /// other.
    pub(super) fn program(&self) -> PathBuf {
        let programs = env::var_os("ProgramW6432").or(env::var_os("ProgramFiles"));
        PathBuf::from(programs.unwrap_or(r"C:\Program Files".into()))
            .join(r"Skosh\skosh-minion.exe")
    }

    pub(super) fn settings(&self) -> Result<MinionSettings, Error> {
        let loaded = MinionSettings::load(&self.config_dir);
        Ok(loaded.map(|loaded| loaded.settings).map_err(|error| error.to_string())?)
    }

    pub(super) fn make_private(&self, dir: &Path) -> Result<(), Error> {
        Ok(rights::secure_folder(dir)?)
    }

    fn service(&self) -> Result<Option<Handle>, Error> {
        self.manager.service(self.to_change).map_err(|error| cannot("open the service", error))
    }

    pub(super) fn state(&self) -> Result<State, Error> {
        let Some(service) = self.service()? else { return Ok(State::Absent) };
        Ok(if settle(&service)? == Phase::Stopped { State::Stopped } else { State::Running })
    }

    pub(super) fn register(&self) -> Result<(), Error> {
        let mut line = OsString::from("\"");
        line.push(self.program());
        line.push(format!("\" service {AS_THE_SERVICE} -c \""));
        line.push(&self.config_dir);
        line.push("\"");
        let registered = self.manager.register(&line);
        registered.map(drop).map_err(|error| cannot("register the service", error))
    }

    pub(super) fn unregister(&self) -> Result<(), Error> {
        let deleted = self.service()?.map_or(Ok(()), Handle::delete);
        deleted.map_err(|error| cannot("delete the service", error))?;
        let program = self.program();
        if remove(&program).is_err() {
            own_service::delete_at_boot(&program).map_err(failed("remove", &program))?;
            say(&format!("{} is in use, and goes at the next boot.", program.display()));
        }
        program.parent().map(fs::remove_dir);
        Ok(())
    }

    pub(super) fn start(&self) -> Result<(), Error> {
        // The service would refuse too, but could say why only in the event log.
        check_folders(&self.config_dir)?;
        let Some(service) = self.service()? else { return Ok(()) };
        let deadline = Instant::now() + PATIENCE;
        while let Err(error) = service.start() {
            // The manager starts one service at a time, and is busy just after a boot.
            let is_busy = error.raw_os_error() == Some(ERROR_SERVICE_DATABASE_LOCKED as i32);
            if !is_busy || deadline < Instant::now() {
                return Err(cannot("start the service", error));
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        match settle(&service)? {
            Phase::Running => Ok(()),
            _ => Err("the service stopped at once; `skosh-minion doctor` may say why".into()),
        }
    }

    pub(super) fn stop(&self) -> Result<(), Error> {
        let Some(service) = self.service()? else { return Ok(()) };
        if settle(&service)? == Phase::Running {
            service.stop().map_err(|error| cannot("stop the service", error))?;
        }
        settle(&service).map(drop)
    }
}

/// Waits until the service is neither starting nor stopping.
fn settle(service: &Handle) -> Result<Phase, Error> {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        match service.phase().map_err(|error| cannot("query the service", error))? {
            Phase::Changing => std::thread::sleep(POLL_INTERVAL),
            state => return Ok(state),
        }
    }
    Err("the service is stuck starting or stopping; end skosh-minion.exe in Task Manager".into())
}

/// Checks the folders' rights. The settings' folders come first, since the settings cannot be
/// trusted until those have passed.
fn check_folders(config_dir: &Path) -> Result<(), Error> {
    let if_there = |dir: &Path| if dir.exists() { rights::check_folder(dir) } else { Ok(()) };
    rights::check_folder(config_dir)?;
    if_there(&config_dir.join("minion.d"))?;
    let state_dir = MinionSettings::state_dir(config_dir)?;
    if !state_dir.exists() {
        rights::secure_folder(&state_dir)?;
    }
    rights::check_folder(&state_dir)?;
    Ok(if_there(&state_dir.join("update"))?)
}
