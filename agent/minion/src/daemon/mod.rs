//! The agent as a process: the core, driven with sockets, files and child processes on one thread.

mod agent;
pub mod dial;
mod error;
mod files;
mod handover;
mod link;
mod new_key;
pub(crate) mod one_shot;
mod reconfigure;
mod relay;
mod scheduled;
pub(crate) mod status;

use std::{process::ExitCode, rc::Rc, time::Duration};

use async_io::Timer;
use log::LevelFilter;
use skosh_core::cause::Cause;
use skosh_host::{
    clock, durable, instance, logger,
    settings::{Loaded, MinionSettings},
};
pub use skosh_os::Control;
use smol::{
    LocalExecutor, Task,
    future::FutureExt,
    stream::{Stream, StreamExt},
};

use self::agent::Agent;
pub use self::error::Error;
pub(crate) use self::files::{JOBS, open_ledger_to_read};
use crate::{daemon::relay::Relays, identity, job::workers::within};

/// How long connections have to say goodbye. A stop takes no longer, whatever else is going on.
const GOODBYE: Duration = Duration::from_secs(1);
const UPKEEP_INTERVAL: Duration = Duration::from_secs(60);
/// Upkeep is more frequent while the disk is failing, so that its recovery is soon noticed.
const DEGRADED_UPKEEP_INTERVAL: Duration = Duration::from_secs(10);
/// The first upkeep waits this long, so that the start is spent on connecting.
const FIRST_UPKEEP: Duration = Duration::from_millis(200);

/// Only relays `relay_ports`, with no key and no connection of its own, until SIGTERM or Ctrl-C.
pub fn run_relay(
    loaded: Loaded<MinionSettings>,
    level: Option<LevelFilter>,
) -> Result<ExitCode, Error> {
    identity::check(&loaded.settings)?;
    if loaded.settings.relay_ports.is_empty() {
        return Err(Error::NothingToRelay);
    }
    let mut controls = skosh_os::controls(false).map_err(Error::Signals)?;
    let dir = &loaded.settings.state_dir;
    // The lock keeps out an agent, which would write to the same log.
    let _lock = match durable::make_private_dir(dir).and_then(|()| instance::lock(dir)) {
        Ok(None) => return Err(Error::RelayBesideAgent(dir.clone())),
        lock => lock.ok(),
    };
    let mut relays = Relays::default();
    relays.apply(&apply_log(loaded, level));
    let tick = async {
        loop {
            Timer::after(UPKEEP_INTERVAL).await;
            logger::tick();
        }
    };
    smol::block_on(controls.next().or(tick));
    logger::flush();
    Ok(ExitCode::SUCCESS)
}

/// Runs until `controls` say to stop, or end. `level` overrides the settings' `log_level`.
pub fn run(
    loaded: Loaded<MinionSettings>,
    level: Option<LevelFilter>,
    controls: &mut (dyn Stream<Item = Control> + Unpin),
) -> Result<ExitCode, Error> {
    identity::check(&loaded.settings)?;
    let dir = &loaded.settings.state_dir;
    // A folder that cannot be made counts as a degraded disk, which is reported once the log is up.
    let mut lock = match durable::make_private_dir(dir).and_then(|()| instance::lock(dir)) {
        Ok(None) => return Err(Error::AlreadyRunning(dir.clone())),
        lock => lock.ok().flatten(),
    };
    let settings = apply_log(loaded, level);

    let executor = Rc::new(LocalExecutor::new());
    let outcome = smol::block_on(executor.run(async {
        let start = async { Some(Agent::start(settings, executor.clone()).await) };
        let stop = async {
            while controls.next().await == Some(Control::Reload) {}
            None
        };
        match start.or(stop).await {
            Some(Ok(agent)) => supervise(&agent, &mut lock, level, controls).await,
            Some(Err(why)) => return logger::fatal(why),
            None => {}
        }
        log::info!("stopped");
        Ok(ExitCode::SUCCESS)
    }));
    logger::flush();
    outcome
}

fn apply_log(loaded: Loaded<MinionSettings>, level: Option<LevelFilter>) -> MinionSettings {
    let Loaded { mut settings, notes } = loaded;
    settings.log.level = level.unwrap_or(settings.log.level);
    logger::start(&settings.log);
    notes.iter().for_each(|note| log::log!(note.level, "{note}"));
    settings
}

/// Starts each dial when it is due, and acts on each request to reload or stop.
async fn supervise(
    agent: &Rc<Agent>,
    lock: &mut Option<instance::Lock>,
    level: Option<LevelFilter>,
    controls: &mut (dyn Stream<Item = Control> + Unpin),
) {
    let mut links: Vec<Task<()>> = Vec::new();
    let mut relays = Relays::default();
    relays.apply(&agent.shared.settings());
    let mut upkeep = Timer::after(FIRST_UPKEEP);
    loop {
        if agent.advance(&mut links).await {
            relays.apply(&agent.shared.settings());
        }
        links.retain(|link| !link.is_finished());
        while let Some(slot) = agent.poll_dial() {
            links.push(agent.executor.spawn(link::run(agent.clone(), slot)));
        }
        agent.save_status();

        let (changed, deadline) = (agent.changed.listen(), agent.core.borrow().dial_deadline());
        let deadline = deadline.into_iter().chain(agent.reconfigure_deadline()).min();
        let woken = async {
            let due =
                deadline.map_or_else(Timer::never, |deadline| Timer::at(clock::to_std(deadline)));
            changed.or(async { _ = due.await }).await;
            None
        };
        let tended = async {
            upkeep.next().await;
            agent.upkeep();
            instance::renew(lock, &agent.shared.settings().state_dir);
            let degraded = agent.core.borrow().health() == Cause::DISK_DEGRADED;
            upkeep.set_after(if degraded { DEGRADED_UPKEEP_INTERVAL } else { UPKEEP_INTERVAL });
            #[cfg(target_os = "linux")]
            skosh_os::release_program_pages();
            None
        };
        match async { Some(controls.next().await) }.or(tended).or(woken).await {
            None => {}
            Some(Some(Control::Reload)) => {
                reload(agent, level, &mut links).await;
                relays.apply(&agent.shared.settings());
            }
            Some(Some(Control::Stop) | None) => {
                let is_restart = crate::update::running::is_restarting();
                let cause = if is_restart { Cause::RESTARTING } else { Cause::STOPPED };
                hang_up(agent, cause, &mut links).await;
                return agent.note_clean_stop();
            }
        }
    }
}

async fn hang_up(agent: &Agent, cause: Cause, links: &mut Vec<Task<()>>) {
    agent.closing.set(Some(cause));
    agent.notify();
    let goodbyes = async {
        while let Some(link) = links.pop() {
            link.await;
        }
    };
    within(GOODBYE, goodbyes).await;
    links.clear();
    agent.closing.set(None);
}

async fn reload(agent: &Rc<Agent>, level: Option<LevelFilter>, links: &mut Vec<Task<()>>) {
    let old = agent.shared.settings();
    let load = || -> Result<_, Error> {
        let loaded = MinionSettings::load(&old.config_dir)?;
        identity::check(&loaded.settings)?;
        Ok(loaded)
    };
    let mut new = match load() {
        Ok(loaded) => apply_log(loaded, level),
        Err(why) => return log::error!("kept the old settings: {why}"),
    };
    if (&new.state_dir, new.outbox_size) != (&old.state_dir, old.outbox_size) {
        log::warn!("`state_dir` and `outbox_size` change only at a restart");
        (new.state_dir, new.outbox_size) = (old.state_dir.clone(), old.outbox_size);
    }
    agent.keep_trying(&mut new);
    let of_links = |settings: &MinionSettings| {
        let MinionSettings {
            masters,
            master_fingers,
            id,
            failover,
            failback,
            random_master,
            alive_interval,
            ..
        } = settings.clone();
        (masters, master_fingers, id, failover, failback, random_master, alive_interval)
    };
    let reconnect = of_links(&new) != of_links(&old);
    if reconnect {
        hang_up(agent, Cause::RELOADED, links).await;
    }
    agent.apply(new, reconnect);
    log::info!("reloaded the settings");
}
