//! `sys`: what the table says about itself.

use skosh_data::{
    glob,
    value::{Map, Value},
};
use skosh_host::settings::MinionSettings;

use crate::{
    job::{FunctionResult, Invocation, arguments},
    modules::function_table::FUNCTIONS,
};

pub(crate) fn doc(request: &Invocation<'_>) -> FunctionResult {
    Ok(Value::Map(selection(request)).into())
}

pub(crate) fn list_functions(request: &Invocation<'_>) -> FunctionResult {
    Ok(selection(request).0.into_iter().map(|(name, _)| name).collect::<Value>().into())
}

/// The help of each function on offer whose name is `wanted`.
pub(crate) fn help(settings: &MinionSettings, wanted: &dyn Fn(&str) -> bool) -> Map {
    let offered = FUNCTIONS.iter().filter(|function| function.is_offered(settings));
    let chosen = offered.filter(|function| wanted(function.name));
    Map(chosen.map(|function| (function.name.into(), function.help().into())).collect())
}

fn selection(request: &Invocation<'_>) -> Map {
    let patterns: Vec<_> = request.arguments.rest.iter().map(arguments::text).collect();
    help(&request.shared.settings(), &|name| {
        let module = name.split('.').next();
        let selects = |pattern: &String| {
            Some(pattern.trim_end_matches('.')) == module || glob::matches(pattern, name)
        };
        patterns.is_empty() || patterns.iter().any(selects)
    })
}
