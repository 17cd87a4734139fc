//! The `manage.*` runners: which minions are there, and why the others are not.

use std::cmp::Ordering;

use skosh_core::{cause::Cause, job::Status};
use skosh_data::{
    calendar::WallTime,
    map,
    units::parse_duration,
    value::{Map, Value},
};

use super::{Context, Error, Output};
use crate::control::{Answer, KeyRow, KeyState, PING, SaltRow, Targeting};

fn target(call: &Context) -> Targeting {
    Targeting::new(call.text("tgt_type").unwrap_or("glob"), &call.text("tgt").unwrap_or("*").into())
}

/// Sends a real ping, as Salt does, since an open connection does not show that a minion answers.
async fn up_and_down(mut call: Context) -> Result<[Value; 2], Error> {
    let timeout = call.text("timeout").map_or(Ok(call.timeout()), parse_duration)?;
    let answers = call.survey(target(&call), PING, timeout).await?;
    let is_up = |answer: &Answer| matches!(answer, Answer::Ended { status: Status::RETURNED, .. });
    Ok([true, false].map(|up| {
        answers.iter().filter(|(_, answer)| is_up(answer) == up).map(|(id, _)| &id[..]).collect()
    }))
}

pub(super) async fn status(call: Context) -> Result<Output, Error> {
    up_and_down(call).await.map(|[up, down]| map! { "up" => up, "down" => down }.into())
}

pub(super) async fn up(call: Context) -> Result<Output, Error> {
    up_and_down(call).await.map(|[up, _]| up.into())
}

pub(super) async fn down(call: Context) -> Result<Output, Error> {
    up_and_down(call).await.map(|[_, down]| down.into())
}

pub(super) async fn versions(mut call: Context) -> Result<Output, Error> {
    let keys = call.keys(None).await?;
    Ok(smol::unblock(move || group_by_version(&keys)).await.into())
}

fn group_by_version(keys: &[KeyRow]) -> Value {
    const MASTER: &str = env!("CARGO_PKG_VERSION");
    let numbers = |version: &str| {
        version.split(['.', '-', '+']).map_while(|part| part.parse().ok()).collect::<Vec<u64>>()
    };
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
    report.into()
}

pub(crate) fn key_state(key: &KeyRow) -> &'static str {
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

pub(super) async fn why(mut call: Context) -> Result<Output, Error> {
    call.keys(Some(target(&call))).await.map(Output::Keys)
}

/// The data of `manage.why`. It is a list, since an id has a row for each key that claims it.
pub(crate) fn describe_keys(keys: &[KeyRow]) -> Value {
    let row = |key: &KeyRow| {
        let cause = Some(key.cause).filter(|&cause| cause != Cause::NONE);
        map! {
            "id" => &key.id[..], "state" => key_state(key), "connected" => key.connected,
            "last_seen" => WallTime(key.last_seen).to_string(),
            "address" => key.address.map(|address| address.to_string()), "version" => &key.version[..],
            "cause" => cause.map(|cause| cause.to_string()), "detail" => cause.map(Cause::sentence),
            "remedy" => cause.map(Cause::remedy), "note" => Some(&key.note[..]).filter(|note| !note.is_empty()),
            "salt" => Map(key.salt.iter().map(|row| (row.master[..].into(), salt_state(row).into())).collect()),
        }
    };
    keys.iter().map(row).collect()
}
