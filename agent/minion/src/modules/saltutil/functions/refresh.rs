//! The functions of `saltutil` that reactors call when a minion starts or something changes.

use skosh_api::requests::REFRESH;
use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_host::settings::MinionSettings;

use crate::{
    job::{Failure, FunctionResult, Invocation, Pending, Shared, workers::Workers},
    system::grains,
};

/// The kinds of Python module that Salt's `sync_all` reports on.
const MODULE_KINDS: &str = "beacons clouds engines executors grains log_handlers matchers modules \
    output proxymodules renderers resources returners sdb serializers states thorium utils";

static READERS: Workers = Workers::new("readings of the settings", 4);

const NOT_RENDERED: &str = "Pillar failed to render, so its last schedule and blackout stay in \
    force. `pillar.items` gives the cause";

pub(super) fn grains<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async {
        let shared = invocation.shared;
        announce(shared, static_grains(shared).await?).await;
        then_pillar(invocation, "refresh_pillar", true.into()).await
    })
}

/// As in Salt, this takes up an edit of the static grains too. It is the one job that runs in a
/// blackout, so nothing else could lift one that a grain asks for.
pub(super) fn pillar<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async {
        let shared = invocation.shared;
        match static_grains(shared).await {
            Ok(grains) if grains != shared.settings().grains => announce(shared, grains).await,
            Ok(_) => {}
            Err(why) => log::warn!("kept the old grains: {why}"),
        }
        match refresh(invocation).await? {
            true => Ok(Value::from(true).into()),
            false => Err(NOT_RENDERED.into()),
        }
    })
}

async fn static_grains(shared: &Shared) -> Result<Map, Failure> {
    let dir = shared.settings().config_dir.clone();
    let loaded = READERS.run(Box::new(move || MinionSettings::load_in_time(&dir))).await;
    let loaded = loaded.map_err(|error| error.to_string())?.map_err(|error| error.to_string())?;
    Ok(loaded.settings.grains)
}

/// Gathers all the grains again, with these static ones, and sends them to the masters.
async fn announce(shared: &Shared, grains: Map) {
    shared.set_settings(MinionSettings { grains, ..(*shared.settings()).clone() });
    let (id, settings) = (shared.id(), shared.settings());
    shared.announce_grains(grains::gather(&id, &settings).await);
}

/// Has the pillar compiled anew, and returns whether it rendered.
async fn refresh(invocation: &Invocation<'_>) -> Result<bool, Failure> {
    let policy = invocation.ask_master(REFRESH, &map! {}).await?;
    let has_rendered = policy != Value::Nil;
    invocation.shared.take_policy(policy);
    Ok(has_rendered)
}

pub(super) fn sync_all<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    let nothing = |kind: &str| (kind.into(), Value::List(Vec::new()));
    let synced = Map(MODULE_KINDS.split(' ').map(nothing).collect());
    Box::pin(then_pillar(invocation, "refresh", synced.into()))
}

/// People run this after a change to their own grains, so those are gathered again.
pub(super) fn sync_grains<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async {
        if invocation.arguments.flag("refresh")? {
            announce(invocation.shared, static_grains(invocation.shared).await?).await;
        }
        then_pillar(invocation, "refresh", Vec::new().into()).await
    })
}

/// Returns `value`, once the pillar has been refreshed if the argument `flag` asks for that.
async fn then_pillar(invocation: &Invocation<'_>, flag: &str, value: Value) -> FunctionResult {
    if invocation.arguments.flag(flag)? {
        refresh(invocation).await?;
    }
    Ok(value.into())
}
