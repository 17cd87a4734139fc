//! The functions of `saltutil` that reactors call when a minion starts or something changes.

use skosh_api::requests::REFRESH;
use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_host::settings::MinionSettings;

use crate::{
    job::{Failure, FunctionResult, Invocation, Pending, workers::Workers},
    system::grains,
};

/// The kinds of Python module that Salt's `sync_all` reports on.
const MODULE_KINDS: &str = "beacons clouds engines executors grains log_handlers matchers modules \
    output proxymodules renderers resources returners sdb serializers states thorium utils";

static READERS: Workers = Workers::new("readings of the settings", 4);

pub(super) fn grains<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async {
        let shared = invocation.shared;
        let dir = shared.settings().config_dir.clone();
        let loaded = match READERS.run(Box::new(move || MinionSettings::load(&dir))).await {
            Ok(loaded) => loaded.map_err(|error| error.to_string()),
            Err(error) => Err(error.to_string()),
        };
        let grains = loaded.map_err(Failure::Execution)?.settings.grains;
        shared.set_settings(MinionSettings { grains, ..(*shared.settings()).clone() });
        let (id, settings) = (shared.id(), shared.settings());
        shared.announce_grains(grains::gather(&id, &settings).await);
        then_pillar(invocation, "refresh_pillar", true.into()).await
    })
}

pub(super) fn pillar<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async {
        invocation.shared.take_policy(invocation.ask_master(REFRESH, &map! {}).await?);
        Ok(Value::from(true).into())
    })
}

pub(super) fn sync_all<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    let nothing = |kind: &str| (kind.into(), Value::List(Vec::new()));
    let synced = Map(MODULE_KINDS.split(' ').map(nothing).collect());
    Box::pin(then_pillar(invocation, "refresh", synced.into()))
}

/// Returns `value`, once the pillar has been refreshed if the argument `flag` asks for that.
async fn then_pillar(invocation: &Invocation<'_>, flag: &str, value: Value) -> FunctionResult {
    if invocation.arguments.flag(flag)? {
        pillar(invocation).await?;
    }
    Ok(value.into())
}
