//! `agent`: updating and restarting the minion itself. The result of either comes from the next run.

use std::{io, time::Duration};

use async_io::Timer;
use skosh_api::{release, release::Offer};
use skosh_data::{map, value::Value};
use smol::future::{self, FutureExt};

use crate::{
    build_info,
    job::{
        Failure, Outcome, Pending, Request, running,
        workers::{Workers, within},
    },
    update,
    update::{Download, Turn},
};

/// How long a restart waits for other jobs to end. Those that outlast it are reported as interrupted.
const MAX_WAIT_FOR_JOBS: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_millis(100);

static WRITERS: Workers = Workers::new("writes of an update", 4);

pub(crate) fn restart<'a>(request: &'a Request<'a>) -> Pending<'a> {
    Box::pin(async { hand_over(request, take_turn(request)?, None).await })
}

pub(crate) fn update<'a>(request: &'a Request<'a>) -> Pending<'a> {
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
            .ok_or_else(|| unchanged("the master's offer cannot be read".into()))?;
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
        fetch(request, &offer, &download).await.map_err(unchanged)?;
        hand_over(request, turn, Some(download)).await
    })
}

fn take_turn(request: &Request<'_>) -> Result<Turn, Failure> {
    Turn::take(&request.context.settings.borrow()).map_err(unchanged)
}

pub(crate) fn unchanged(why: String) -> Failure {
    Failure::Execution(format!("Nothing was changed: {why}"))
}

async fn fetch(request: &Request<'_>, offer: &Offer, download: &Download) -> Result<(), String> {
    loop {
        let held = on_disk(download, Box::new(Download::begin)).await?;
        if held > 0 {
            log::info!("the download of {} goes on from byte {held}", offer.version);
        }
        let mut offset = held;
        while offset < offer.size {
            let wish = map! {
                "target" => build_info::target(),
                "version" => &offer.version[..],
                "sha256" => &offer.sha256[..],
                "offset" => offset as i64,
            };
            let piece = match request.ask_master(release::READ, &wish).await? {
                Value::Bytes(piece) if !piece.is_empty() => piece,
                _ => return Err("the master sent less than it offered".into()),
            };
            offset += piece.len() as u64;
            on_disk(download, Box::new(move |it| it.append(&piece).map(|()| 0))).await?;
        }
        if on_disk(download, Box::new(|it| it.finish().map(u64::from))).await? == 1 {
            return Ok(());
        }
        download.discard();
        // A power cut can spoil the part that an earlier job left, so that case gets a fresh start.
        if held == 0 || download.folder().exists() {
            return Err("the program that arrived does not have the hash that was offered".into());
        }
    }
}

type Step = Box<dyn FnOnce(&Download) -> io::Result<u64> + Send>;

/// A failure gives back the room that the download took.
async fn on_disk(download: &Download, step: Step) -> Result<u64, String> {
    let its_own = download.clone();
    let work = move || step(&its_own).inspect_err(|_| its_own.discard());
    WRITERS.run(Box::new(work)).await.flatten().map_err(|error| {
        format!("cannot store the update in {}: {error}", download.folder().display())
    })
}

async fn hand_over(request: &Request<'_>, mut turn: Turn, download: Option<Download>) -> Outcome {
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
