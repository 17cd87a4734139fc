//! The functions of `agent`.

mod configure;

use std::{fmt::Display, time::Duration};

use async_io::Timer;
use skosh_api::{release, release::Offer};
use skosh_data::map;
use smol::future::{self, FutureExt};

use crate::{
    build_info,
    job::{Failure, FunctionResult, Invocation, Pending, running, workers::within},
    modules::registry::{
        FunctionBodies,
        FunctionBody::{Later, Now},
    },
    update,
    update::{Download, RestartLock},
};

pub(super) const BODIES: FunctionBodies = &[
    ("agent.configure", Now(configure::configure)),
    ("agent.restart", Later(restart)),
    ("agent.update", Later(update)),
];

/// How long a restart waits for other jobs to end and be delivered. Those that outlast it are
/// reported as interrupted.
const MAX_WAIT_FOR_JOBS: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

fn restart<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async { hand_over(invocation, take_lock(invocation)?, None).await })
}

fn update<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async {
        let arguments = &invocation.arguments;
        let (downgrade, force) = (arguments.flag("downgrade")?, arguments.flag("force")?);
        let lock = take_lock(invocation)?;
        let running = build_info::version();
        let wish = map! {
            "target" => build_info::target(),
            "running" => running,
            "version" => arguments.text("version"),
        };
        let reply = invocation.ask_master(release::OFFER, &wish).await.map_err(unchanged)?;
        let offer = Offer::from_value(&reply)
            .ok_or_else(|| unchanged("the master's offer cannot be read"))?;
        if offer.version == running && !force {
            return Ok(update::report(true, running, format!("Already at {running}.")).into());
        }
        if offer.is_older && !downgrade {
            let version = &offer.version;
            return Err(unchanged(format!(
                "{version} is older than {running}, which runs now; add downgrade=True to go back"
            )));
        }
        let download = Download::new(&lock, &offer);
        // A write that is stuck must not keep the lock from a later restart.
        let ended = async { Err(running::ended(invocation.job.signalled().await, "")) };
        async { download.fetch(invocation, &offer).await.map_err(unchanged) }.or(ended).await?;
        hand_over(invocation, lock, Some(download)).await
    })
}

fn take_lock(invocation: &Invocation<'_>) -> Result<RestartLock, Failure> {
    RestartLock::take(&invocation.shared.settings()).map_err(unchanged)
}

fn unchanged(why: impl Display) -> Failure {
    Failure::from(format!("Nothing was changed: {why}"))
}

async fn hand_over(
    invocation: &Invocation<'_>,
    mut lock: RestartLock,
    download: Option<Download>,
) -> FunctionResult {
    let quiet = async {
        // A result that is too long for the ledger would not outlive the restart.
        let is_delivering =
            || invocation.shared.results.borrow().waiting_for(invocation.job.master) > 0;
        while !invocation.job.describe_others(None).is_empty() || is_delivering() {
            Timer::after(POLL_INTERVAL).await;
        }
        Ok(())
    };
    let ended =
        async { Err(running::ended(invocation.job.signalled().await, " before the restart")) };
    within(MAX_WAIT_FOR_JOBS, quiet.or(ended)).await.transpose()?;
    lock.restart(&invocation.job.jid, download).map_err(unchanged)?;
    invocation.shared.jobs.end_waiting();
    future::pending().await
}
