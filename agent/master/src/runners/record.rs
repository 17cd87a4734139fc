//! The runners that read the record, and so answer for minions that are away.

use skosh_core::{cause::Cause, time::Duration};
use skosh_data::{
    calendar::WallTime,
    map,
    units::parse_duration,
    value::{Map, Value},
};

use super::{Context, Error, Output, context::entry, times};
use crate::{
    control::Packed,
    driver,
    hub::{self, Drift, History},
    store::{Absence, Highstate},
};

const DEFAULT_PERIOD: Duration = Duration::from_secs(7 * 86_400);
/// How many of the minions that have lost absences a note names.
const NAMED_IN_NOTE: usize = 20;
/// The keys for [`Highstate::counts`]. The first that has any states is the minion's status.
const KINDS: [(&str, &str); 3] =
    [("failed", "failed"), ("changed", "changed"), ("would_change", "would change")];

pub(super) async fn history(call: &mut Context) -> Result<Output, Error> {
    let (now, is_summary) = (driver::now(), call.flag("summary", false)?);
    let ago = |period| now.before(period);
    let since = match call.text("since") {
        None => ago(DEFAULT_PERIOD),
        // `1M` would be read as a minute, where a month is meant.
        Some(text) => (parse_duration(text).ok().filter(|_| !text.ends_with('M')).map(ago))
            .or_else(|| times::parse(text, now.wall).filter(|&time| time <= now.wall))
            .ok_or_else(|| Error::NotAPeriod("since", text.into()))?,
    };
    let mut incomplete = Vec::new();
    for id in call.targeted().await? {
        let history = call.read_hub(|hub| hub.history(&id[..].into(), since, now))?;
        let value = if is_summary { summarise(&history, since) } else { list(&history) };
        call.put(entry(&[], 0, &id), value).await?;
        incomplete.extend((history.dropped > 0).then(|| format!("{id} ({})", history.dropped)));
    }
    let note = (!is_summary && !incomplete.is_empty()).then(|| {
        let more =
            if incomplete.len() > NAMED_IN_NOTE { ", and more; see summary=True" } else { "" };
        incomplete.truncate(NAMED_IN_NOTE);
        format!("The record had no room for the oldest absences of {}{more}", incomplete.join(", "))
    });
    Ok(Output::Value { returned_by: None, notes: note.into_iter().collect() })
}

fn seconds(from: WallTime, to: WallTime) -> i64 {
    (to.0.saturating_sub(from.0) / 1_000_000) as i64
}

fn list(History { past, present, .. }: &History) -> Value {
    let row = |absence: &Absence, is_over: bool| {
        let (cause, then) = causes(absence);
        map! {
            "start" => absence.began.to_string(), "end" => is_over.then(|| absence.ended.to_string()),
            "length" => seconds(absence.began, absence.ended), "cause" => cause.to_string(),
            "then" => Some(then.join(", ")).filter(|text| !text.is_empty()),
        }
    };
    past.iter().map(|it| row(it, true)).chain(present.iter().map(|it| row(it, false))).collect()
}

/// Why the absence began, and what else the minion said of it. The minion's account wins where the
/// master saw only that the connection was gone.
fn causes(
    &Absence { cause, account: (departure, obstacle), .. }: &Absence,
) -> (Cause, Vec<String>) {
    let says_little = |it| matches!(it, Cause::CLOSED | Cause::HEARTBEAT_LOST | Cause::REPLACED);
    let first = if says_little(cause) && departure != Cause::NONE { departure } else { cause };
    let departure = Some(departure).filter(|&it| !says_little(it) && it != obstacle);
    let others =
        departure.into_iter().chain([obstacle]).filter(|&it| it != first && it != Cause::NONE);
    (first, others.map(|it| it.to_string()).collect())
}

/// Only the part of an absence that lies within the period counts.
fn summarise(History { past, present, dropped }: &History, since: WallTime) -> Value {
    let lengths = || past.iter().chain(present).map(|it| seconds(it.began.max(since), it.ended));
    map! {
        "connected" => present.is_none(), "absences" => lengths().count() as i64,
        "away" => lengths().sum::<i64>(), "longest" => lengths().max().unwrap_or(0),
        "dropped" => *dropped,
    }
}

pub(super) async fn drift(call: &mut Context) -> Result<Output, Error> {
    let (now, with_details) = (driver::now(), call.flag("details", false)?);
    for id in call.targeted().await? {
        let (path, drift) = (entry(&[], 0, &id), call.read_hub(|hub| hub.drift(&id, now))?);
        call.put(path.clone(), describe(&drift)).await?;
        if with_details {
            let details = call.read_hub(|hub| hub.store().highstate_details(&id));
            let details = Some(details.map_err(hub::Error::from)?);
            let kept = details.filter(|bytes| drift.run.is_some() && !bytes.is_empty());
            let details = kept.map_or_else(|| Packed::new(&map! {}), Packed);
            call.put_packed(entry(&path, 0, "details"), details).await?;
        }
    }
    Ok(Output::VALUE)
}

/// Every minion has every key, so that the rows of a table agree.
fn describe(Drift { run, error }: &Drift) -> Map {
    let run = run.as_ref();
    let status_of = |run: &Highstate| {
        KINDS.iter().zip(run.counts).find(|(_, count)| *count > 0).map_or("in sync", |(it, _)| it.1)
    };
    let mut row = Map::new();
    row.insert("status", if error.is_some() { "error" } else { run.map_or("unknown", status_of) });
    row.insert("time", run.map(|run| run.time.to_string()));
    row.insert("jid", run.map(|run| &run.jid[..]));
    row.insert("test", run.map(|run| run.is_test));
    row.insert("states", run.map(|run| run.states));

    let names = run.and_then(|run| Value::decode(&run.names).ok()).unwrap_or_default();
    let mut omitted = run.map_or(0, |run| run.counts.iter().copied().map(i64::from).sum());
    for (index, (key, _)) in KINDS.into_iter().enumerate() {
        let list =
            names.as_list().and_then(|lists| lists.get(index)?.as_list()).unwrap_or_default();
        omitted -= list.len() as i64;
        row.insert(key, list.to_vec());
    }
    row.insert("omitted", omitted);
    row.insert(
        "error",
        error.as_ref().map(|it| format!("{}, job {}: {}", it.time, it.jid, it.error)),
    );
    row
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_that_knew_more_gives_the_cause() {
        use Cause as C;
        for (cause, account, expected) in [
            (C::CLOSED, (C::CRASHED, C::NONE), "crashed: "),
            (C::HEARTBEAT_LOST, (C::NONE, C::NONE), "heartbeat lost: "),
            (C::REPLACED, (C::HEARTBEAT_LOST, C::UNREACHABLE), "heartbeat lost: unreachable"),
            (C::STOPPED, (C::STOPPED, C::NONE), "stopped cleanly: "),
            (C::MASTER_STOPPED, (C::CLOSED, C::REFUSED), "master stopped: refused"),
            (C::MASTER_STOPPED, (C::CRASHED, C::REFUSED), "master stopped: crashed, refused"),
        ] {
            let (began, ended) = Default::default();
            let (first, then) = causes(&Absence { began, ended, cause, account });
            assert_eq!(format!("{first}: {}", then.join(", ")), expected);
        }
    }
}
