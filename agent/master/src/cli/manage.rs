//! The `manage.*` runners: which minions are there, and why the others are not.

use std::cmp::Ordering;

use skosh_core::{cause::Cause, job::Status};
use skosh_data::{
    calendar::WallTime,
    map,
    value::{Map, Value},
};

use super::{print, runner::Invocation};
use crate::control::{Answer, KeyRow, KeyState, SaltRow, Targeting};

type Outcome = Result<Option<Value>, String>;

fn target(call: &Invocation<'_>) -> Targeting {
    Targeting::new(call.text("tgt_type").unwrap_or("glob"), &call.text("tgt").unwrap_or("*").into())
}

/// By a real ping, as in Salt: an open connection is not yet an answer.
fn up_and_down(call: &mut Invocation<'_>) -> Result<[Value; 2], String> {
    let timeout = call.text("timeout").map_or(Ok(call.timeout), super::duration)?;
    let answers = call.client.survey(target(call), "test.ping", timeout)?;
    let is_up = |answer: &Answer| matches!(answer, Answer::Ended { status: Status::RETURNED, .. });
    Ok([true, false].map(|up| {
        answers.iter().filter(|(_, answer)| is_up(answer) == up).map(|(id, _)| &id[..]).collect()
    }))
}

pub(super) fn status(call: &mut Invocation<'_>) -> Outcome {
    up_and_down(call).map(|[up, down]| Some(map! { "up" => up, "down" => down }))
}

pub(super) fn up(call: &mut Invocation<'_>) -> Outcome {
    up_and_down(call).map(|[up, _]| Some(up))
}

pub(super) fn down(call: &mut Invocation<'_>) -> Outcome {
    up_and_down(call).map(|[_, down]| Some(down))
}

pub(super) fn versions(call: &mut Invocation<'_>) -> Outcome {
    const MASTER: &str = env!("CARGO_PKG_VERSION");
    let numbers = |version: &str| {
        version.split(['.', '-', '+']).map_while(|part| part.parse().ok()).collect::<Vec<u64>>()
    };
    let keys = call.client.keys(None)?;
    let mut report = Map::new();
    let groups = [
        ("Minion offline", None),
        ("Minion requires update", Some(Ordering::Less)),
        ("Up to date", Some(Ordering::Equal)),
        ("Minion newer than master", Some(Ordering::Greater)),
    ];
    for (label, order) in groups {
        let accepted = keys.iter().filter(|key| key.state == KeyState::Accepted);
        let members = accepted.filter(|key| {
            key.connected.then(|| numbers(&key.version).cmp(&numbers(MASTER))) == order
        });
        let version =
            |key: &KeyRow| if key.connected { key.version[..].into() } else { false.into() };
        let members = Map(members.map(|key| (key.id[..].into(), version(key))).collect());
        if !members.is_empty() {
            report.insert(label, members);
        }
    }
    report.insert("Master", MASTER);
    Ok(Some(report.into()))
}

fn state(key: &KeyRow) -> &'static str {
    match key.state {
        KeyState::Accepted if key.connected => "up",
        KeyState::Accepted => "down",
        KeyState::Pending => "pending",
        KeyState::Rejected => "rejected",
        KeyState::Denied => "denied",
    }
}

fn salt_state(row: &SaltRow) -> &'static str {
    match row {
        _ if row.trouble.is_some() => row.trouble.cause.name(),
        SaltRow { ready: true, .. } => "up",
        SaltRow { accepted: true, .. } => "accepted",
        _ => "not asked yet",
    }
}

pub(super) fn why(call: &mut Invocation<'_>) -> Outcome {
    let mut keys = call.client.keys(Some(target(call)))?;
    if call.output.out.is_none() {
        print(&table(&mut keys, skosh_host::clock::wall()));
        return Ok(None);
    }
    // A list, since an id has a row for each key that claims it.
    let row = |key: &KeyRow| {
        let cause = Some(key.cause).filter(|&cause| cause != Cause::NONE);
        map! {
            "id" => &key.id[..], "state" => state(key), "connected" => key.connected,
            "last_seen" => WallTime(key.last_seen).to_string(),
            "address" => key.address.map(|address| address.to_string()), "version" => &key.version[..],
            "cause" => cause.map(|cause| cause.to_string()), "detail" => cause.map(Cause::sentence),
            "remedy" => cause.map(Cause::remedy), "note" => Some(&key.note[..]).filter(|note| !note.is_empty()),
            "salt" => Map(key.salt.iter().map(|row| (row.master[..].into(), salt_state(row).into())).collect()),
        }
    };
    Ok(Some(keys.iter().map(row).collect()))
}

/// One line a minion, with the trouble last so that it is what stays on the screen. Each cause is
/// explained once below, however many minions have it.
fn table(keys: &mut [KeyRow], now: WallTime) -> String {
    if keys.is_empty() {
        return "No key matches.\n".into();
    }
    keys.sort_by_key(|key| (key.cause != Cause::NONE, state(key), key.cause.0));
    let cells = |key: &KeyRow| {
        let cause = if key.cause == Cause::NONE { "-".into() } else { key.cause.to_string() };
        let address = key.address.map_or("-".into(), |address| address.to_string());
        let seen = ago(now.0.saturating_sub(key.last_seen) / 1_000_000);
        [
            key.id.clone(),
            state(key).into(),
            seen,
            address,
            key.version.clone(),
            cause,
            key.note.clone(),
        ]
    };
    let heading =
        ["MINION", "STATE", "LAST SEEN", "ADDRESS", "VERSION", "CAUSE", "NOTE"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(keys.iter().map(cells)).collect();
    let widths: [usize; 7] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let mut text = String::new();
    for row in &rows {
        let line: String =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        text += &format!("{}\n", line.trim_end());
    }

    let counts = ["up", "down", "pending", "denied", "rejected"]
        .map(|name| (keys.iter().filter(|key| state(key) == name).count(), name));
    let counts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, name)| format!("{count} {name}"))
        .collect();
    text += &format!("\n{}\n", counts.join(", "));
    for cause in (1..=u8::MAX).map(Cause) {
        if let count @ 1.. = keys.iter().filter(|key| key.cause == cause).count() {
            text += &format!("\n{cause} ({count}): {}\n  {}\n", cause.sentence(), cause.remedy());
        }
    }
    text
}

fn ago(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds} s ago"),
        120..7200 => format!("{} min ago", seconds / 60),
        7200..172_800 => format!("{} h ago", seconds / 3600),
        _ => format!("{} days ago", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trouble_comes_last_and_each_cause_is_explained_once() {
        let now = WallTime(1_000_000 * 1_000_000);
        let row = |id: &str, connected, seconds_ago: u64, cause, note: &str| KeyRow {
            id: id.into(),
            key: [0; 32],
            state: KeyState::Accepted,
            connected,
            last_seen: now.0 - seconds_ago * 1_000_000,
            address: Some([10, 0, 0, 7].into()),
            version: "0.1.0".into(),
            cause,
            note: note.into(),
            salt: Vec::new(),
        };
        let mut keys = [
            row("till-1", false, 600, Cause::STOPPED, ""),
            row("till-2", true, 4, Cause::NONE, "Was away: crashed."),
            row("till-300", false, 259_200, Cause::STOPPED, ""),
        ];
        let expected = "\
MINION    STATE  LAST SEEN   ADDRESS   VERSION  CAUSE            NOTE
till-2    up     4 s ago     10.0.0.7  0.1.0    -                Was away: crashed.
till-1    down   10 min ago  10.0.0.7  0.1.0    stopped cleanly
till-300  down   3 days ago  10.0.0.7  0.1.0    stopped cleanly

1 up, 2 down

stopped cleanly (2): The minion was told to stop.
  Start skosh-minion, or its service.
";
        assert_eq!(table(&mut keys, now), expected);
    }
}
