//! From a reset to the main loop: it logs why the last boot ended, and opens what is in flash.
//!
//! The steps are kept out of line, so that the stack which each needs is free again for the
//! handshake.

use core::cell::RefCell;

use embedded_storage::nor_flash::NorFlash;
use skosh_core::{
    cause::Cause,
    id::MAX_ID_LEN,
    key::SecretKey,
    ledger::{Condition, Ledger},
    log::Level,
    minion::{Config, Minion, Pins, Policy, trial::Trial},
    ring::Error,
    time::Duration,
    wire::{Capabilities, Role},
};
use skosh_record::{Fault, Kind, LEDGER, LOG, Record};

use crate::{
    board::{Board, ResetCause, Wait},
    builtin::Builtin,
    configure::DEFAULT_HEARTBEAT_SECS,
    crash::{Ending, LastBoot},
    device::{Buffers, Device, JOBS, Memory},
    entropy::Entropy,
    flash::Area,
    function::{Extras, Functions},
    grains::Grains,
    identity,
    link::Link,
    logger::{JobLog, Logger},
};

/// How often a board that cannot run says so, for a console that was attached late.
const COMPLAIN_EVERY: Duration = Duration::from_secs(5);

/// What a boot takes from the identity record.
struct Provisions<'a> {
    id: heapless::String<MAX_ID_LEN>,
    key: SecretKey,
    entropy: Entropy,
    pins: Pins,
    heartbeat_secs: u16,
    grains: Grains<'a>,
    boot_seed: u32,
    trial: Option<Trial>,
    undid_a_change: bool,
}

pub(crate) fn run<B: Board, L: Link>(
    board: &mut B,
    flash: &RefCell<impl NorFlash>,
    link: &mut L,
    buffers: Buffers<'_>,
    extras: &Extras<B>,
) -> ! {
    const { assert!(B::NAME.len() <= 32, "a master refuses a longer name") };
    let reset = board.reset_cause();
    let mut logger = open_log(board, flash, reset);
    let last_stop = log_start(board, &mut logger, reset);
    let mut provisions = identity::with_record(|record| {
        provision(board, flash, link, &mut logger, record, buffers.grains, extras, last_stop)
    });
    let limits = (buffers.input.len() as u16, buffers.call.len() as u32);
    let mut minion = start(board, flash, &mut logger, &provisions, limits, last_stop);
    let functions = Functions { own: extras.functions, builtin: Builtin::<B>::FUNCTIONS };
    Device {
        board,
        link,
        flash,
        minion: &mut minion,
        logger: &mut logger,
        key: &provisions.key,
        entropy: &mut provisions.entropy,
        input: buffers.input,
        output: buffers.output,
        call: buffers.call,
        memory: Memory { functions, grains: provisions.grains, result: buffers.result, held: None },
        upkeep_due: Default::default(),
        restart: None,
        trial: provisions.trial,
        undid_a_change: provisions.undid_a_change,
    }
    .serve()
}

#[inline(never)]
fn open_log<'f, F: NorFlash>(
    board: &mut impl Board,
    flash: &'f RefCell<F>,
    reset: ResetCause,
) -> Logger<'f, F> {
    let pause = LastBoot::read(reset).pause();
    if pause > Duration::ZERO {
        board.console("crashed again: pausing to spare the flash");
        idle(board, pause);
    }
    Logger::open(Area::new(flash, &LOG))
}

/// Returns what the masters are told of the last boot's end.
#[inline(never)]
fn log_start<B: Board>(
    board: &mut B,
    logger: &mut Logger<'_, impl NorFlash>,
    reset: ResetCause,
) -> Cause {
    let last = LastBoot::read(reset);
    let (level, why) = match (last.ending, reset) {
        (_, ResetCause::Watchdog) => (Level::Error, "a watchdog reset"),
        (Ending::Panicked, _) => (Level::Error, "a panic"),
        (Ending::Rebooted, _) => (Level::Info, "system.reboot"),
        (Ending::Configured, _) => (Level::Info, "agent.configure"),
        (Ending::TrialTimedOut, _) => (Level::Info, "trial_timeout"),
        (_, ResetCause::PowerOn) => (Level::Info, "power-on"),
        (_, ResetCause::Pin) => (Level::Info, "the reset pin"),
        (_, ResetCause::Software) => (Level::Info, "a software reset"),
    };
    logger.write(board, level, format_args!("Skosh {} started after {why}", skosh_core::VERSION));
    if last.ending == Ending::Panicked {
        logger.write(board, Level::Panic, format_args!("{}", last.message()));
    }
    last.acknowledge();
    match last.ending {
        Ending::Rebooted | Ending::TrialTimedOut => Cause::STOPPED,
        Ending::Configured => Cause::RECONFIGURED,
        _ if logger.0.boot() == 1 => Cause::NONE,
        _ => Cause::CRASHED,
    }
}

#[inline(never)]
#[expect(clippy::too_many_arguments, reason = "they are the parts of the device to be")]
fn provision<'a, B: Board>(
    board: &mut B,
    flash: &RefCell<impl NorFlash>,
    link: &mut impl Link,
    logger: &mut Logger<'_, impl NorFlash>,
    record: &mut Record,
    grains: &'a mut [u8],
    extras: &Extras<B>,
    last_stop: Cause,
) -> Provisions<'a> {
    let loaded = identity::load(flash, record).unwrap_or_else(|fault| halt(board, fault));
    if !loaded.copies_match {
        let repaired = identity::repair(flash, record, loaded).is_ok();
        let sequel = if repaired { "wrote it again" } else { "it cannot be written" };
        logger.write(
            board,
            Level::Warning,
            format_args!("one copy of the identity was lost: {sequel}"),
        );
    }
    let timeout = record.trial_secs().map(|secs| Duration::from_secs(secs.into()));
    let resumed = timeout.map(|timeout| Trial::resume(last_stop, timeout));
    let (trial, undid_a_change) = (resumed.and_then(Result::ok), matches!(resumed, Some(Err(_))));
    // This changes only the copy in memory. The flash keeps both sets until the trial is decided.
    record.end_trial(trial.is_some());
    if undid_a_change {
        let _the_next_boot_tries_again = identity::save(flash, record, loaded);
        logger.write(board, Level::Error, format_args!("no master accepted the change: undone"));
    }
    let (Some(id), Some(key), Some(seed)) = (record.id(), record.key(), record.seed()) else {
        halt(board, Fault::Damaged)
    };
    let (entropy, mut noise) = (Entropy::new(seed), [0; 4]);
    board.noise(&mut noise);
    let boot_seed = entropy.boot_seed(logger.0.boot(), &noise);
    link.configure(record, boot_seed);
    let mut pins = Pins::new();
    record.pins().for_each(|pin| _ = pins.push(pin));
    let given = record.body(Kind::GRAINS).unwrap_or_default();
    Provisions {
        id: id.try_into().unwrap_or_else(|_| halt(board, Fault::Damaged)),
        key,
        entropy,
        pins,
        heartbeat_secs: record.heartbeat_secs().unwrap_or(DEFAULT_HEARTBEAT_SECS),
        grains: Grains::gather(grains, id, given, extras.grains, board),
        boot_seed,
        trial,
        undid_a_change,
    }
}

#[inline(never)]
fn start<'f, B: Board, F: NorFlash>(
    board: &mut B,
    flash: &'f RefCell<F>,
    logger: &mut Logger<'_, impl NorFlash>,
    provisions: &Provisions<'_>,
    (max_frame, max_call): (u16, u32),
    last_stop: Cause,
) -> Minion<Area<'f, F>, JOBS> {
    let (mut ledger, recovery) = Ledger::open(Area::new(flash, &LEDGER));
    // Other firmware may have left anything here.
    let is_foreign =
        matches!(recovery.condition, Condition::Unreadable(Error::Foreign | Error::Geometry));
    if is_foreign && ledger.storage().erase_all().is_ok() {
        ledger.checkpoint();
    }
    if is_foreign || recovery.condition == Condition::Damaged {
        logger.write(board, Level::Warning, format_args!("the job ledger was damaged"));
    }
    if recovery.interrupted > 0 {
        logger.write(board, Level::Warning, format_args!("a job was interrupted"));
    }
    let config = Config {
        id: provisions.id.clone(),
        role: Role::AGENT,
        version: skosh_core::VERSION,
        target: B::NAME,
        capabilities: Capabilities::NONE,
        max_frame,
        max_call,
        max_jobs: 1,
        heartbeat: Duration::from_secs(provisions.heartbeat_secs.into()),
        // The link knows how many there are.
        masters: 1,
        policy: Policy::Single,
    };
    Minion::new(config, provisions.pins.clone(), ledger, last_stop, provisions.boot_seed)
}

/// Reports the fault for ever. A board cannot run without its identity, since there is no default
/// key.
fn halt(board: &mut impl Board, fault: Fault) -> ! {
    loop {
        board.console(fault.sentence());
        board.console("stopped: write an identity with `cargo xtask flash`");
        idle(board, COMPLAIN_EVERY);
    }
}

fn idle(board: &mut impl Board, time: Duration) {
    let mut wait = Wait::up_to(time, board);
    while wait.more_unless(false) {}
}
