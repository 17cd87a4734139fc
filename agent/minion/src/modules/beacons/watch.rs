//! One beacon's life: its polls, and the events that they make.

use std::{rc::Rc, time::Instant};

use async_io::Timer;
use skosh_api::event::{BEACON, BEACON_PREFIX, MAX_TAG};
use skosh_data::{
    map,
    text::{printable, quoted},
    value::Value,
};

use super::entry::{Entry, Findings, Probe, TICK, complain};
use crate::{
    job::{Failure, Shared, workers::Workers},
    spool::Item,
};

/// Each beacon has one poll at a time. The other half is for those that hung and were removed.
pub(super) static POLLERS: Workers = Workers::new("polls of beacons", 2 * super::MAX_BEACONS);

/// Polls the beacon until this is dropped, and gives `send` each event.
pub(crate) async fn watch(shared: &Rc<Shared>, name: &str, options: &Value, send: &dyn Fn(Item)) {
    let mut entry = match Entry::read(name, options) {
        Ok(entry) if entry.is_enabled => entry,
        Ok(_) => return,
        Err(why) => return complain(name, &why),
    };
    // These two tell what has happened since their last poll, so they need a first one at once.
    let mut is_priming = ["inotify", "log"].contains(&entry.kind);
    let (mut due, mut runs) = (Instant::now() + entry.interval, shared.ended_runs.get());
    let mut last_fault = None;
    loop {
        if !is_priming {
            // Looking each second means that a run costs only the changes up to just after its end.
            Timer::at(if entry.pauses_for_states { Instant::now() + TICK } else { due }).await;
        }
        let is_disturbed = |since| {
            entry.pauses_for_states
                && (shared.jobs.has_state_run() || shared.ended_runs.get() != since)
        };
        let (is_due, ended) = (Instant::now() >= due, shared.ended_runs.get());
        let must_drain = entry.kind == "inotify" && is_disturbed(runs);
        if !is_priming && !must_drain && (!is_due || is_disturbed(ended)) {
            continue;
        }
        let (mut found, outcome) = poll(&mut entry.probe, shared).await;
        if entry.kind == "inotify" && is_disturbed(runs) {
            found.clear();
        }
        found.into_iter().for_each(|(end, data)| send(event(&shared.id(), name, &end, data)));
        let fault = outcome.err().map(|why| printable(&why.to_string()).into_owned());
        match &fault {
            _ if last_fault.as_ref() == Some(&fault) => {}
            Some(why) => log::warn!("the beacon {} fails: {why}", quoted(name)),
            None => log::info!("the beacon {} is watching", quoted(name)),
        }
        if entry.runs_once && is_due && fault.is_none() {
            return;
        } else if is_due {
            due = Instant::now() + entry.interval;
        }
        (last_fault, runs, is_priming) = (Some(fault), ended, false);
    }
}

/// What was found before a failure is returned too.
pub(super) async fn poll(
    probe: &mut Probe,
    shared: &Rc<Shared>,
) -> (Findings, Result<(), Failure>) {
    let (mut found, mut outcome) = (Findings::new(), Ok(()));
    match probe {
        Probe::Services(services) => {
            for service in services {
                outcome = outcome.and(service.poll(shared, &mut found).await);
            }
            (found, outcome)
        }
        Probe::Blocking(poll) => {
            let poll = poll.clone();
            let work = move || {
                let outcome = skosh_host::disk::lock(&poll)(&mut found);
                (found, outcome)
            };
            POLLERS.run(Box::new(work)).await.unwrap_or_else(|why| (Vec::new(), Err(why.into())))
        }
    }
}

fn event(id: &str, name: &str, end: &str, data: Value) -> Item {
    let tag = [BEACON_PREFIX, id, "/", name, "/", &printable(end)].concat();
    let tag = &tag[..tag.floor_char_boundary(MAX_TAG)];
    // A disk that is 91% full, and then 92%, is one alert with its latest figure.
    let mut subject = data.as_map().cloned().unwrap_or_default();
    subject.0.retain(|(_, value)| !matches!(value, Value::Float(_)));
    let subject = map! { tag => subject };
    Item::new(&map! { "tag" => tag, "data" => data, BEACON => true }, &subject)
}
