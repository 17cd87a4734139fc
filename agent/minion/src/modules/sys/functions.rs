//! The functions of `sys`.

use skosh_api::catalogue::CATALOGUE;
use skosh_data::{
    glob,
    value::{Map, Value},
};
use skosh_host::settings::MinionSettings;

use crate::{
    job::{FunctionResult, Invocation, arguments},
    modules::{
        registry,
        registry::{FunctionBodies, FunctionBody::Now},
    },
};

pub(super) const BODIES: FunctionBodies =
    &[("sys.doc", Now(doc)), ("sys.list_functions", Now(list_functions))];

fn doc(invocation: &Invocation<'_>) -> FunctionResult {
    Ok(Value::Map(selection(invocation)).into())
}

fn list_functions(invocation: &Invocation<'_>) -> FunctionResult {
    Ok(selection(invocation).0.into_iter().map(|(name, _)| name).collect::<Value>().into())
}

/// The help of each available function whose name is `wanted`.
pub(in crate::modules) fn help(settings: &MinionSettings, wanted: &dyn Fn(&str) -> bool) -> Map {
    let chosen = CATALOGUE.functions().filter(|function| wanted(function.name));
    let chosen = chosen.filter(|function| registry::offered(settings, function.name).is_some());
    Map(chosen.map(|function| (function.name.into(), function.help().into())).collect())
}

fn selection(invocation: &Invocation<'_>) -> Map {
    let patterns: Vec<_> = invocation.arguments.rest.iter().map(arguments::text).collect();
    help(&invocation.shared.settings(), &|name| {
        let module = name.split('.').next();
        let selects = |pattern: &String| {
            Some(pattern.trim_end_matches('.')) == module || glob::matches(pattern, name)
        };
        patterns.is_empty() || patterns.iter().any(selects)
    })
}
