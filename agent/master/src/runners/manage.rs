//! The `manage.*` runners: which minions are there, and why the others are not.

use std::{cmp::Ordering, collections::BTreeSet};

use skosh_core::{cause::Cause, job::Status};
use skosh_data::{
    args::Arguments,
    calendar::WallTime,
    map,
    units::parse_duration,
    value::{Map, Value},
};

use super::{
    Context, Error, Output,
    context::{entry, item},
};
use crate::control::{Answer, KeyChange, KeyRow, KeyState, PING, Request, SaltRow, pieces::Step};

/// Lists the minions that answer at the path `up`, and the others at `down`. It sends a real ping,
/// as Salt does, since an open connection does not show that a minion answers. Returns those that
/// gave no sign of life, which a minion that is only too busy for the ping is not among.
async fn ping(
    call: &mut Context,
    up: Option<Vec<Step>>,
    down: Option<Vec<Step>>,
) -> Result<BTreeSet<String>, Error> {
    let mut silent = BTreeSet::new();
    let timeout = call.text("timeout").map_or(Ok(call.timeout()), parse_duration)?;
    let mut survey = call.survey(call.target("glob"), PING, &Arguments::default(), timeout).await?;
    for list in up.iter().chain(&down) {
        call.put(list.clone(), Value::List(Vec::new())).await?;
    }
    while let Some((id, answer)) = survey.next().await? {
        let is_up = matches!(answer, Answer::Ended { status: Status::RETURNED, .. });
        if answer.is_silent() {
            silent.insert(id.clone());
        }
        if let Some(list) = if is_up { &up } else { &down } {
            call.put(item(list, &id, 0), id).await?;
        }
    }
    Ok(silent)
}

pub(super) async fn status(call: &mut Context) -> Result<Output, Error> {
    ping(call, Some(entry(&[], 0, "up")), Some(entry(&[], 1, "down"))).await.map(|_| Output::VALUE)
}

pub(super) async fn up(call: &mut Context) -> Result<Output, Error> {
    ping(call, Some(Vec::new()), None).await.map(|_| Output::VALUE)
}

pub(super) async fn down(call: &mut Context) -> Result<Output, Error> {
    let removes_keys = call.flag("removekeys", false)?;
    if removes_keys {
        call.services.check_own("list of keys")?;
    }
    // The keys are listed first, so that one which is accepted during the wait is not deleted.
    let mut keys = if removes_keys { call.keys(None).await? } else { Vec::new() };
    let silent = ping(call, None, Some(Vec::new())).await?;
    keys.retain(|key| key.state == KeyState::Accepted && silent.contains(&key.id));
    if !keys.is_empty() {
        let keys = keys.into_iter().map(|key| (key.id, key.key)).collect();
        call.client.ask(Request::ChangeKeys { change: KeyChange::Delete, keys }).await?;
    }
    Ok(Output::VALUE)
}

/// Lists the accepted minions that are connected, or those that are not. Nothing is sent to them.
pub(super) async fn presence(call: &mut Context, is_connected: bool) -> Result<Output, Error> {
    let shows_address = call.flag("show_ip", false)? && is_connected;
    let mut keys = call.keys(None).await?;
    let subset = call.list("subset").map(BTreeSet::from_iter);
    keys.retain(|key| {
        let is_asked = subset.as_ref().is_none_or(|ids| ids.contains(&key.id[..]));
        key.state == KeyState::Accepted && key.connected == is_connected && is_asked
    });
    let address = |key: &KeyRow| (key.id[..].into(), key.address.map(|it| it.to_string()).into());
    let value: Value = match shows_address {
        true => Map(keys.iter().map(address).collect()).into(),
        false => keys.into_iter().map(|key| key.id).collect(),
    };
    call.put(Vec::new(), value).await?;
    Ok(Output::VALUE)
}

pub(super) async fn versions(call: &mut Context) -> Result<Output, Error> {
    let keys = call.keys(None).await?;
    call.put(Vec::new(), smol::unblock(move || group_by_version(&keys)).await).await?;
    Ok(Output::VALUE)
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

pub(super) async fn why(call: &mut Context) -> Result<Output, Error> {
    call.keys(Some(call.target("glob"))).await.map(Output::Keys)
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
