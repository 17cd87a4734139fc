//! The agent as a process: the core, driven with sockets, files and child processes on one thread.

mod agent;
mod beacons;
mod checkup;
pub mod dial;
mod error;
mod files;
mod handover;
mod health;
mod ledger_file;
mod link;
mod new_key;
pub(crate) mod one_shot;
mod reconfigure;
mod relay;
#[cfg(feature = "state")]
mod run_on_trial;
mod scheduled;
pub(crate) mod settings;
mod spooled;
pub(crate) mod status;
pub(crate) mod tunnel;

use std::{
    process::ExitCode,
    rc::Rc,
    time::{Duration, Instant},
};

use async_io::Timer;
use log::LevelFilter;
use skosh_core::cause::Cause;
use skosh_host::{
    clock, disk, durable, instance, logger,
    settings::{Loaded, MinionSettings},
};
pub use skosh_os::Control;
use smol::{
    LocalExecutor, Task,
    future::FutureExt,
    stream::{Stream, StreamExt},
};

pub use self::error::Error;
pub(crate) use self::files::{JOBS, open_ledger_to_read};
use self::{agent::Agent, files::Files, health::UPKEEP_INTERVAL, settings::Source};
use crate::{
    daemon::relay::Relays,
    identity,
    job::workers::{Workers, within},
};

/// How long connections have to say goodbye. A stop takes no longer, whatever else is going on.
const GOODBYE: Duration = Duration::from_secs(1);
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
pub(crate) fn run(
    (mut loaded, source): (Loaded<MinionSettings>, Source),
    level: Option<LevelFilter>,
    controls: &mut (dyn Stream<Item = Control> + Unpin),
) -> Result<ExitCode, Error> {
    loaded.settings.log.level = level.unwrap_or(loaded.settings.log.level);
    let executor = Rc::new(LocalExecutor::new());
    let outcome = smol::block_on(executor.run(async {
        let start = async { start(loaded, source, executor.clone()).await };
        let stop = async {
            while controls.next().await == Some(Control::Reload) {}
            Ok(None)
        };
        match start.or(stop).await {
            Ok(Some(agent)) => supervise(&agent, level, controls).await,
            Ok(None) => {}
            Err(why) => return logger::fatal(why),
        }
        log::info!("stopped");
        Ok(ExitCode::SUCCESS)
    }));
    logger::flush();
    outcome
}

/// `None` means that the launcher must first choose the build again.
async fn start(
    loaded: Loaded<MinionSettings>,
    source: Source,
    executor: Rc<LocalExecutor<'static>>,
) -> Result<Option<Rc<Agent>>, Error> {
    let dir = loaded.settings.state_dir.clone();
    let is_guess = crate::update::running::origin().is_some_and(|origin| origin.is_guess);
    let mut has_waited = is_guess || disk::check(&dir).is_err();
    // A folder that cannot be made counts as a degraded disk, which is reported once the log is up.
    let take_lock =
        move || match durable::make_private_dir(&dir).and_then(|()| instance::lock(&dir)) {
            Ok(None) => Err(Error::AlreadyRunning(dir)),
            lock => Ok(lock.ok().flatten()),
        };
    let lock = await_disk(&loaded.settings, &mut has_waited, Box::new(take_lock)).await??;
    let settings = apply_log(loaded, None);
    if let Source::Older(fault) = &source {
        log::error!("starts on the last good settings, until this is mended: {fault}");
    }
    if has_waited && crate::update::restart_if_passed_over(&settings.state_dir) {
        return Ok(None);
    }
    let own = settings.clone();
    let open = Box::new(move || Files::open(&own, lock));
    let files = await_disk(&settings, &mut has_waited, open).await??;
    let agent = Agent::start(settings, files, executor).await?;
    agent.note_source(source);
    Ok(Some(agent))
}

/// Does `work` in `state_dir`, however long that takes: without its key the agent can do nothing
/// but say what it waits for.
async fn await_disk<T: Send + 'static>(
    settings: &MinionSettings,
    has_waited: &mut bool,
    work: Box<dyn FnOnce() -> T + Send>,
) -> Result<T, Error> {
    static OPENERS: Workers = Workers::new("openings of the minion's files", 2);
    let complain = async {
        Timer::after(disk::MAX_WAIT).await;
        *has_waited = true;
        logger::start(&settings.log);
        let hung = disk::Hung(settings.state_dir.clone());
        log::error!("{hung}; the minion waits for it, since its key is there");
        std::future::pending().await
    };
    OPENERS.run(Box::new(|| disk::blocking(work))).or(complain).await.map_err(Error::Thread)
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
    level: Option<LevelFilter>,
    controls: &mut (dyn Stream<Item = Control> + Unpin),
) {
    let mut links: Vec<Task<()>> = Vec::new();
    let mut relays = Relays::default();
    relays.apply(&agent.shared.settings());
    #[cfg(target_os = "linux")]
    let _shrinking = agent.executor.spawn(shrink_when_idle(agent.clone()));
    let (first_upkeep, mut last_upkeep) = (Instant::now() + FIRST_UPKEEP, None);
    loop {
        if agent.advance(&mut links).await {
            relays.apply(&agent.shared.settings());
        }
        links.retain(|link| !link.is_finished());
        while let Some(slot) = agent.poll_dial() {
            links.push(agent.executor.spawn(link::run(agent.clone(), slot)));
        }
        agent.save_status();
        agent.stirred.notify(1);

        let (changed, deadline) = (agent.changed.listen(), agent.core.borrow().dial_deadline());
        let deadline = deadline.into_iter().chain(agent.reconfigure_deadline()).min();
        let woken = async {
            let due =
                deadline.map_or_else(Timer::never, |deadline| Timer::at(clock::to_std(deadline)));
            changed.or(async { _ = due.await }).await;
            None
        };
        let tended = async {
            Timer::at(last_upkeep.map_or(first_upkeep, |last| last + agent.upkeep_interval()))
                .await;
            agent.upkeep();
            last_upkeep = Some(Instant::now());
            let is_mended = agent.files.borrow().settings_fault().is_some()
                && settings::read(&agent.shared.settings().config_dir).is_ok();
            is_mended.then_some(Some(Control::Reload))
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
                #[cfg(feature = "state")]
                crate::modules::note_interrupted_run(&agent.shared);
                agent.save_events();
                return agent.note_clean_stop();
            }
        }
    }
}

/// Lets go of the code that the latest work has mapped, once all has been quiet for a moment.
#[cfg(target_os = "linux")]
async fn shrink_when_idle(agent: Rc<Agent>) {
    const QUIET: Duration = Duration::from_millis(500);
    loop {
        agent.stirred.listen().await;
        // This only looks now and then, so that a busy link does not wake it for each frame.
        let mut is_busy = true;
        while is_busy {
            let stirred = agent.stirred.listen();
            Timer::after(QUIET).await;
            is_busy = smol::future::poll_once(stirred).await.is_some();
        }
        skosh_os::release_program_pages();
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
    let (mut new, copy) = match settings::read(&old.config_dir) {
        Ok((loaded, copy)) => (apply_log(loaded, level), copy),
        Err(why) => {
            log::error!("kept the old settings: {why}");
            return agent.note_source(Source::Older(why.to_string()));
        }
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
    let reconnect = of_links(&new) != of_links(&old) || new.proxy != old.proxy;
    if reconnect {
        hang_up(agent, Cause::RELOADED, links).await;
    }
    agent.apply(new, reconnect);
    agent.note_source(Source::Files(copy));
    log::info!("reloaded the settings");
}
