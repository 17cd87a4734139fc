//! `agent`: updating and restarting the minion itself. The result of either comes from the next run.

use std::{fmt::Display, time::Duration};

use async_io::Timer;
use skosh_api::{release, release::Offer};
use skosh_data::map;
use smol::future::{self, FutureExt};

use crate::{
    build_info,
    job::{Failure, FunctionResult, Invocation, Pending, running, workers::within},
    update,
    update::{Download, RestartLock},
};

/// How long a restart waits for other jobs to end. Those that outlast it are reported as interrupted.
const MAX_WAIT_FOR_JOBS: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_millis(100);

pub(crate) fn restart<'a>(request: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async { hand_over(request, take_turn(request)?, None).await })
}

pub(crate) fn update<'a>(request: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async {
        let arguments = &request.arguments;
        let (downgrade, force) = (arguments.flag("downgrade")?, arguments.flag("force")?);
        let turn = take_turn(request)?;
        let running = build_info::version();
        let wish = map! {
            "target" => build_info::target(),
            "running" => running,
            "version" => arguments.text("version"),
        };
        let reply = request.ask_master(release::OFFER, &wish).await.map_err(unchanged)?;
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
        let download = Download::new(&turn, &offer);
        download.fetch(request, &offer).await.map_err(unchanged)?;
        hand_over(request, turn, Some(download)).await
    })
}

fn take_turn(request: &Invocation<'_>) -> Result<RestartLock, Failure> {
    RestartLock::take(&request.shared.settings()).map_err(unchanged)
}

pub(crate) fn unchanged(why: impl Display) -> Failure {
    Failure::Execution(format!("Nothing was changed: {why}"))
}

async fn hand_over(
    request: &Invocation<'_>,
    mut turn: RestartLock,
    download: Option<Download>,
) -> FunctionResult {
    let quiet = async {
        while !request.job.describe_others(None).is_empty() {
            Timer::after(LOOK_EVERY).await;
        }
        Ok(())
    };
    let ended = async { Err(running::ended(request.job.signalled().await, " before the restart")) };
    within(MAX_WAIT_FOR_JOBS, quiet.or(ended)).await.transpose()?;
    turn.restart(&request.job.jid, download).map_err(unchanged)?;
    future::pending().await
}
