//! The master as a process: its start, its signals and its stop.

mod client;
mod listen;
mod requests;
mod serve;
pub(crate) mod state;

use std::{process::ExitCode, rc::Rc};

use async_signal::{Signal, Signals};
use log::LevelFilter;
use skosh_host::{
    logger,
    settings::{Loaded, MasterSettings},
};
use smol::{LocalExecutor, stream::StreamExt};

pub(crate) use self::serve::now;
pub use self::{client::Client, serve::Server};
use crate::{
    bridge::Bridge,
    hub::{Hub, Policy},
};

/// Serves until told to stop. `level` overrides the settings' `log_level`.
pub fn run(loaded: Loaded<MasterSettings>, level: Option<LevelFilter>) -> Result<ExitCode, String> {
    // First, so that a SIGHUP during a slow start is not the end of the master.
    let mut signals = Signals::new([Signal::Hup, Signal::Int, Signal::Term])
        .map_err(|error| format!("cannot handle signals: {error}"))?;
    state::check_user(&loaded.settings)?;
    let _lock = state::lock(&loaded.settings)?;
    let mut settings = apply_log(loaded, level);

    let start = || {
        let (identity, store) = state::open(&settings)?;
        let minions = listen::for_minions(&settings)?;
        let fingerprint = identity.key.public().fingerprint();
        let mut hub = Hub::new(identity.key.clone(), store, policy(&settings), serve::now())
            .map_err(|error| state::store_fault(&settings, &error))?;
        hub.set_keys(identity, state::key_files(&settings));
        let operators = listen::for_operators(&settings)?;
        log::info!(
            "skosh-master {} listens on port {}; its key is {fingerprint}",
            env!("CARGO_PKG_VERSION"),
            settings.ret_port
        );
        Ok((hub, minions, operators))
    };
    let (hub, minions, operators) = match start() {
        Ok(started) => started,
        Err(why) => return logger::fatal(why),
    };

    let (server, executor) = (Rc::new(Server::new(hub, &settings)), Rc::new(LocalExecutor::new()));
    if settings.salt.is_on() {
        match Bridge::start(&settings.salt, &server, &executor) {
            Ok(bridge) => server.set_bridge(bridge),
            Err(why) => return logger::fatal(why),
        }
    }
    if !settings.salt.is_on() {
        server.with_hub(|hub, _| hub.review_pillars());
    }
    server.updates.dir.replace(settings.update_dir.clone());
    let mut tasks = vec![executor.spawn(server.clone().flush_for_ever(executor.clone()))];
    tasks.push(executor.spawn(server.clone().accept_operators(operators, executor.clone())));
    tasks.extend(
        minions.into_iter().map(|listener| {
            executor.spawn(server.clone().accept_minions(listener, executor.clone()))
        }),
    );
    smol::block_on(executor.run(async {
        while let Some(Ok(Signal::Hup)) = signals.next().await {
            reload(&mut settings, level, &server);
        }
        drop(tasks);
        server.stop().await;
    }));
    // Left behind, it would only make commands say "not running" a little later.
    let _ = std::fs::remove_file(crate::socket_path::of(&settings.state_dir));
    log::info!("stopped");
    Ok(ExitCode::SUCCESS)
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
    let loaded = MasterSettings::load(&settings.config_dir).map_err(|error| error.to_string());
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
    server.with_hub(|hub, now| hub.set_policy(policy(settings), now));
    if let Err(why) = server.with_hub(|hub, _| hub.reload_keys()) {
        log::error!("kept the master's keys: {why}");
    }
    server.states.reload(settings);
    server.updates.dir.replace(settings.update_dir.clone());
    log::info!("reloaded the settings");
}
