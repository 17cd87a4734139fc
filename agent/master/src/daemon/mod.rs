//! The master as a process: its start, its signals and its stop.

mod error;
mod listen;
mod serve;
pub(crate) mod state;

use std::{process::ExitCode, rc::Rc};

use async_signal::{Signal, Signals};
use log::LevelFilter;
use skosh_host::{
    logger,
    settings::{Loaded, MasterSettings},
};
use smol::{LocalExecutor, Task, stream::StreamExt};

pub(crate) use self::error::Error;
use self::serve::Server;
use crate::{
    bridge::Bridge,
    driver::{self, Driver},
    front::socket::Socket,
    hub::{Hub, Policy},
    services::Services,
};

/// Serves until told to stop. `level` overrides the settings' `log_level`.
pub(crate) fn run(
    loaded: Loaded<MasterSettings>,
    level: Option<LevelFilter>,
) -> Result<ExitCode, Error> {
    // Signals are caught first, so that a SIGHUP during a slow start does not end the master.
    let mut signals =
        Signals::new([Signal::Hup, Signal::Int, Signal::Term]).map_err(Error::Signals)?;
    state::check_user(&loaded.settings)?;
    let _lock = state::lock(&loaded.settings)?;
    let mut settings = apply_log(loaded, level);
    let (server, tasks) = match start(&settings) {
        Ok(started) => started,
        Err(why) => return logger::fatal(why),
    };
    smol::block_on(server.executor.run(async {
        while let Some(Ok(Signal::Hup)) = signals.next().await {
            reload(&mut settings, level, &server);
        }
        drop(tasks);
        server.stop().await;
    }));
    // A socket that is left behind does no harm: commands still say "not running".
    let _ = std::fs::remove_file(crate::socket_path::of(&settings.state_dir));
    log::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

/// Opens the state and the listeners, and spawns the tasks that run until the master stops.
fn start(settings: &MasterSettings) -> Result<(Server, Vec<Task<()>>), Error> {
    let (identity, store) = state::open(settings)?;
    let minions = listen::for_minions(settings)?;
    let fingerprint = identity.key.public().fingerprint();
    let mut hub = Hub::new(identity.key.clone(), store, policy(settings), driver::now())
        .map_err(|error| state::store_fault(settings, error))?;
    hub.set_keys(identity, Rc::new(state::key_files(settings)));
    if !settings.salt.is_on() {
        hub.enable_pillar_reviews();
    }
    let operators = listen::for_operators(settings)?;
    log::info!(
        "skosh-master {} listens on port {}; its key is {fingerprint}",
        env!("CARGO_PKG_VERSION"),
        settings.ret_port
    );

    let (driver, executor) = (Rc::new(Driver::new(hub)), Rc::new(LocalExecutor::new()));
    let bridge = settings.salt.is_on().then(|| Bridge::start(&settings.salt, &driver, &executor));
    let services = Rc::new(Services::new(settings, driver.clone(), bridge.transpose()?));
    let server = Server {
        socket: Rc::new(Socket::new(driver.clone(), services.clone())),
        services,
        driver,
        executor: executor.clone(),
    };
    let mut tasks = vec![
        executor.spawn(server.clone().flush_for_ever()),
        executor.spawn(server.services.clone().tend()),
        executor.spawn(server.socket.clone().accept(operators, executor.clone())),
    ];
    tasks.extend(minions.into_iter().map(|it| executor.spawn(server.clone().accept_minions(it))));
    Ok((server, tasks))
}

fn apply_log(loaded: Loaded<MasterSettings>, level: Option<LevelFilter>) -> MasterSettings {
    let Loaded { mut settings, notes } = loaded;
    settings.log.level = level.unwrap_or(settings.log.level);
    logger::start(&settings.log);
    notes.iter().for_each(|note| log::log!(note.level, "{note}"));
    settings
}

fn policy(settings: &MasterSettings) -> Policy {
    Policy {
        auto_accept: settings.auto_accept,
        nodegroups: settings.nodegroups.clone(),
        keep_jobs: settings.keep_jobs,
        job_cache_size: settings.job_cache_size,
    }
}

fn reload(settings: &mut MasterSettings, level: Option<LevelFilter>, server: &Server) {
    let loaded = MasterSettings::load(&settings.config_dir).map_err(Error::from);
    let fresh = match loaded.and_then(|loaded| state::check_user(&loaded.settings).map(|()| loaded))
    {
        Ok(loaded) => apply_log(loaded, level),
        Err(why) => return log::error!("kept the old settings: {why}"),
    };
    let MasterSettings { interface, ret_port, state_dir, master_key_file, salt, .. } =
        settings.clone();
    let auto_accept = fresh.auto_accept && !salt.is_on();
    *settings = MasterSettings {
        interface,
        ret_port,
        state_dir,
        master_key_file,
        salt,
        auto_accept,
        ..fresh.clone()
    };
    if *settings != fresh {
        log::warn!(
            "`interface`, `ret_port`, `state_dir`, `master_key_file` and the `salt_` settings change only at a restart"
        );
    }
    server.driver.with_hub(|hub, now| hub.set_policy(policy(settings), now));
    if let Err(why) = server.driver.with_hub(|hub, _| hub.reload_keys()) {
        log::error!("kept the master's keys: {why}");
    }
    server.services.reload(settings);
    log::info!("reloaded the settings");
}
