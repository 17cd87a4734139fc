//! Reading the mine, which the master holds or asks Salt for.

use skosh_api::mine::Query;

use super::{Context, Function, ask_machine};
use crate::jinja::{
    error::{Error, Result, fail},
    python::{Arguments, Value, convert},
};

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "mine.get" => get,
        "saltutil.runner" => runner,
        _ => return None,
    })
}

fn get(context: &Context, arguments: Arguments) -> Result<Value> {
    let Some(mine) = &context.globals.site.mine else { return ask_machine(context, arguments) };
    let [tgt, fun, kind, excludes] =
        arguments.bind(["tgt", "fun", "tgt_type", "exclude_minion"])?;
    let query = Query {
        tgt: convert::export(tgt.value()?)?,
        fun: convert::export(fun.value()?)?,
        tgt_type: kind.text_or("glob")?.into(),
        exclude_minion: excludes.flag(false)?,
    };
    Ok(convert::import(&mine.get(query).map_err(Error::new)?))
}

/// Salt's pillar reads the mine through the runner, so trees that come from it do too.
fn runner(context: &Context, mut arguments: Arguments) -> Result<Value> {
    let name = match arguments.remove("name") {
        None if !arguments.positional.is_empty() => Some(arguments.positional.remove(0)),
        named => named,
    };
    if name.as_ref().and_then(Value::as_str) != Some("mine.get") {
        return fail!("a runner other than mine.get is not supported in a template");
    }
    let [tgt, fun, kind, listed, named] =
        arguments.bind(["tgt", "fun", "tgt_type", "arg", "kwarg"])?;
    let positional = listed.given().map(Value::items).transpose()?.unwrap_or_default();
    let mut inner = Arguments { positional, ..Arguments::default() };
    for (name, value) in named.given().map(Value::pairs).transpose()?.unwrap_or_default() {
        inner.named.push((name.as_str().unwrap_or_default().into(), value));
    }
    for (name, argument) in [("tgt", tgt), ("fun", fun), ("tgt_type", kind)] {
        inner.named.extend(argument.given().map(|value| (name.into(), value.clone())));
    }
    get(&Context { name: "mine.get", ..*context }, inner)
}
