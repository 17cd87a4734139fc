//! The master as a process: its start, its signals and its stop.

mod error;
mod listen;
mod reload;
mod serve;
pub(crate) mod state;
mod watchdog;

use std::{path::Path, process::ExitCode, rc::Rc};

use async_signal::{Signal, Signals};
use log::LevelFilter;
use skosh_host::{
    logger,
    settings::{Loaded, MasterSettings},
};
use smol::{LocalExecutor, Task, channel, future::FutureExt, stream::StreamExt};

pub(crate) use self::error::Error;
use self::serve::Server;
use crate::{
    bridge::Bridge,
    driver::{self, Driver},
    front::socket::Socket,
    hub::{Hub, Policy},
    reactor::Reactor,
    services::Services,
    waiting::Waiting,
};

/// Serves until told to stop. `level` overrides the settings' `log_level`.
pub(crate) fn run(config_dir: &Path, level: Option<LevelFilter>) -> Result<ExitCode, Error> {
    // Signals are caught first, so that a SIGHUP during a slow start does not end the master.
    let signals = Signals::new([Signal::Hup, Signal::Int, Signal::Term]).map_err(Error::Signals)?;
    watchdog::supervise(|| serve_until_stopped(config_dir, level, signals))?
}

fn serve_until_stopped(
    config_dir: &Path,
    level: Option<LevelFilter>,
    mut signals: Signals,
) -> Result<ExitCode, Error> {
    let loaded = {
        let _waiting = Waiting::on(config_dir);
        load(config_dir)?
    };
    let answering = watchdog::answer_commands(&loaded.settings.state_dir);
    let _lock = state::lock(&loaded.settings)?;
    let mut settings = apply_log(loaded, level);
    if let Err(error) = answering {
        log::warn!("commands will not be told if the store's disk hangs: {error}");
    }
    let (server, tasks) = match start(&settings) {
        Ok(started) => started,
        Err(why) => return logger::fatal(why),
    };
    smol::block_on(server.executor.run(async {
        let (ask, asked) = channel::bounded(1);
        let until_stopped = async {
            while let Some(Ok(Signal::Hup)) = signals.next().await {
                // This fails only if a reload is due already.
                let _ = ask.try_send(());
            }
        };
        let reloads = async {
            while asked.recv().await.is_ok() {
                reload::reload(&mut settings, level, &server).await;
            }
        };
        until_stopped.or(reloads).await;
        drop(tasks);
        server.stop().await;
    }));
    let socket = crate::socket_path::of(&settings.state_dir);
    let _waiting = Waiting::on(&*socket);
    // A socket that is left behind does no harm: commands still say "not running".
    let _ = std::fs::remove_file(socket);
    log::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

fn load(config_dir: &Path) -> Result<Loaded<MasterSettings>, Error> {
    let loaded = MasterSettings::load(config_dir)?;
    state::check_user(&loaded.settings).map(|()| loaded)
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
    let reactor = Reactor {
        driver: server.driver.clone(),
        services: server.services.clone(),
        budget: server.socket.budget.clone(),
    };
    let mut tasks = vec![
        executor.spawn(reactor.run_for_ever()),
        executor.spawn(server.clone().flush_for_ever()),
        executor.spawn(server.services.clone().tend()),
        executor.spawn(server.clone().watch_store()),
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
        keep_record: settings.keep_record,
        job_cache_size: settings.job_cache_size,
    }
}
