//! The functions of `saltutil` that reactors call when a minion starts or something changes.

use skosh_api::requests::REFRESH;
use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_host::settings::MinionSettings;

use crate::{
    job::{Failure, Outcome, Pending, Request, workers::Workers},
    system::grains,
};

/// The kinds of Python module that Salt's `sync_all` reports on.
const MODULE_KINDS: &str = "beacons clouds engines executors grains log_handlers matchers modules \
    output proxymodules renderers resources returners sdb serializers states thorium utils";

static READERS: Workers = Workers::new("readings of the settings", 4);

pub(crate) fn grains<'a>(request: &'a Request<'a>) -> Pending<'a> {
    Box::pin(async {
        let context = request.context;
        let dir = context.settings.borrow().config_dir.clone();
        let loaded = match READERS.run(Box::new(move || MinionSettings::load(&dir))).await {
            Ok(loaded) => loaded.map_err(|error| error.to_string()),
            Err(error) => Err(error.to_string()),
        };
        context.settings.borrow_mut().grains = loaded.map_err(Failure::Execution)?.settings.grains;
        let (id, settings) = (context.id.borrow().clone(), context.settings.borrow().clone());
        context.announce_grains(grains::gather(&id, &settings).await);
        then_pillar(request, "refresh_pillar", true.into()).await
    })
}

pub(crate) fn pillar<'a>(request: &'a Request<'a>) -> Pending<'a> {
    Box::pin(async {
        request.context.take_orders(request.ask_master(REFRESH, &map! {}).await?);
        Ok(Value::from(true).into())
    })
}

pub(crate) fn sync_all<'a>(request: &'a Request<'a>) -> Pending<'a> {
    let nothing = |kind: &str| (kind.into(), Value::List(Vec::new()));
    let synced = Map(MODULE_KINDS.split(' ').map(nothing).collect());
    Box::pin(then_pillar(request, "refresh", synced.into()))
}

/// Returns `value`, once the pillar has been refreshed if the argument `flag` asks for that.
async fn then_pillar(request: &Request<'_>, flag: &str, value: Value) -> Outcome {
    if request.arguments.flag(flag)? {
        pillar(request).await?;
    }
    Ok(value.into())
}
