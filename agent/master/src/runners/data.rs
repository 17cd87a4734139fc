//! The runners that show what the master holds for minions: `cache`, `pillar`, `mine` and
//! `fileserver`.

use skosh_api::mine::Query;
use skosh_data::{
    args, traverse,
    value::{Map, Value},
};
use skosh_sls::{Minion, Options};

use super::{Context, Error, Output, context::entry};

pub(super) async fn grains(call: &mut Context) -> Result<Output, Error> {
    for id in call.targeted().await? {
        let Some(mut grains) = call.services.grains_of(&id) else { continue };
        if let Some(names) = call.list("grains") {
            let pick =
                |name: &str| (name.into(), traverse::get(&grains, name, ":").cloned().into());
            grains = Map(names.into_iter().map(pick).collect()).into();
        }
        call.put(entry(&[], 0, &id), grains).await?;
    }
    Ok(Output::VALUE)
}

pub(super) async fn pillars(call: &mut Context) -> Result<Output, Error> {
    for id in call.targeted().await? {
        if let Some(pillar) = call.services.pillar_of(&id).await? {
            call.put(entry(&[], 0, &id), pillar).await?;
        }
    }
    Ok(Output::VALUE)
}

pub(super) async fn mines(call: &mut Context) -> Result<Output, Error> {
    call.services.check_own("mine")?;
    for id in call.targeted().await? {
        call.put(entry(&[], 0, &id), call.services.mine_of(&id)?).await?;
    }
    Ok(Output::VALUE)
}

pub(super) async fn mine_get(call: &mut Context) -> Result<Output, Error> {
    let query = Query {
        tgt: call.target("glob").expression.value(),
        fun: args::typed(call.text("fun").unwrap_or_default()),
        tgt_type: call.text("tgt_type").unwrap_or("glob").into(),
        exclude_minion: false,
    };
    let found = call.services.read_mine(&query).await?;
    call.put(Vec::new(), found).await?;
    Ok(Output::VALUE)
}

/// The minion that the call names, with any other named arguments among its grains. As in Salt, one
/// that is not known has only its name.
fn subject(call: &Context) -> (Minion, Options) {
    let id = call.text("minion").unwrap_or("*");
    let mut grains = match call.services.grains_of(id) {
        Some(Value::Map(grains)) => grains,
        _ => Map(vec![("id".into(), id.into()), ("fqdn".into(), id.into())]),
    };
    call.others().named.0.into_iter().for_each(|(name, value)| grains.insert(name, value));
    let saltenv = Some(call.text("saltenv").unwrap_or("base").into());
    let options = Options {
        saltenv,
        pillarenv: call.text("pillarenv").map(Into::into),
        ..Options::default()
    };
    (Minion { id: id.into(), grains: grains.into(), config: Map::new() }, options)
}

pub(super) async fn show_pillar(call: &mut Context) -> Result<Output, Error> {
    let (minion, options) = subject(call);
    let pillar = call.services.show_pillar(minion, options).await?;
    call.put(Vec::new(), pillar).await?;
    Ok(Output::VALUE)
}

pub(super) async fn show_top(call: &mut Context) -> Result<Output, Error> {
    let (minion, options) = subject(call);
    let top = call.services.pillar_top(minion, options).await?;
    call.put(Vec::new(), top).await?;
    Ok(Output::VALUE)
}

pub(super) async fn envs(call: &mut Context) -> Result<Output, Error> {
    list(call, None).await
}

pub(super) async fn file_list(call: &mut Context) -> Result<Output, Error> {
    list(call, Some(call.text("saltenv").unwrap_or("base").into())).await
}

async fn list(call: &mut Context, env: Option<String>) -> Result<Output, Error> {
    let names = call.services.list_file_server(env).await?;
    call.put(Vec::new(), Value::List(Vec::new())).await?;
    for name in names.into_iter().filter(|name| !name.ends_with('/')) {
        call.put(super::context::item(&[], &name, 0), name).await?;
    }
    Ok(Output::VALUE)
}
