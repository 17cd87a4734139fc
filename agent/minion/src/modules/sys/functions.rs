//! The functions of `sys`.

use skosh_api::{
    bind::Kind,
    catalogue::{CATALOGUE, Function},
};
use skosh_data::{
    glob, map,
    value::{Map, Value},
};
use skosh_host::settings::MinionSettings;

use crate::{
    job::{FunctionResult, Invocation, JobContext, arguments::text, ok},
    modules::{
        custom, registry,
        registry::{
            FunctionBodies,
            FunctionBody::{Blocking, Now},
        },
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("sys.argspec", Now(argspec)),
    ("sys.doc", Now(doc)),
    ("sys.list_functions", Blocking(|job| list(job, functions(job), false))),
    ("sys.list_modules", Blocking(|job| list(job, functions(job), true))),
    ("sys.list_state_functions", Blocking(|job| list(job, states(job), false))),
    ("sys.list_state_modules", Blocking(|job| list(job, states(job), true))),
    ("sys.reload_modules", Now(|_| ok(Value::Nil))),
    ("sys.state_doc", Blocking(|job| ok(states(job)))),
];

fn module_of(name: &str) -> &str {
    name.split('.').next().unwrap_or_default()
}

/// Whether one of the patterns is the name's module or a glob for it. No patterns select all.
fn is_selected(patterns: &[Value], name: &str) -> bool {
    let selects = |pattern: String| {
        let is_for_program = name.ends_with('*') && glob::matches(name, &pattern);
        pattern.trim_end_matches('.') == module_of(name)
            || glob::matches(&pattern, name)
            || is_for_program
    };
    patterns.is_empty() || patterns.iter().map(text).any(selects)
}

fn doc(invocation: &Invocation<'_>) -> FunctionResult {
    ok(help(&invocation.shared.settings(), &|name| is_selected(&invocation.arguments.rest, name)))
}

/// The help of each available function whose name is `wanted`.
pub(in crate::modules) fn help(settings: &MinionSettings, wanted: &dyn Fn(&str) -> bool) -> Map {
    describe(settings, wanted, |function| function.help().into())
}

fn describe(
    settings: &MinionSettings,
    wanted: &dyn Fn(&str) -> bool,
    about: fn(&Function) -> Value,
) -> Map {
    let chosen = CATALOGUE.functions().filter(|function| wanted(function.name));
    let chosen = chosen.filter(|function| registry::offered(settings, function.name).is_some());
    Map(chosen.map(|function| (function.name.into(), about(&function))).collect())
}

fn functions(job: &JobContext) -> Map {
    describe(&job.settings, &|name| is_selected(&job.arguments.rest, name), |_| Value::Nil)
}

/// The help of each available state that the job selects.
fn states(job: &JobContext) -> Map {
    let chosen = CATALOGUE.states().filter(|state| is_selected(&job.arguments.rest, state.name));
    let chosen = chosen.filter(|state| registry::has_state(&job.settings, state.name));
    Map(chosen.map(|state| (state.name.into(), state.help().into())).collect())
}

/// The keys of `built_in` and the programs in `modules.d`, in order, or only their modules.
fn list(job: &JobContext, built_in: Map, only_modules: bool) -> FunctionResult {
    let mut all = custom::functions::programs(&job.settings);
    all.retain(|name| is_selected(&job.arguments.rest, name));
    all.extend(built_in.iter().map(|(name, _)| text(name)));
    let mut names: Vec<&str> = Vec::new();
    for name in all.iter().map(|name| if only_modules { module_of(name) } else { name }) {
        if let Err(at) = names.binary_search(&name) {
            names.insert(at, name);
        }
    }
    ok(Value::from_iter(names))
}

fn argspec(invocation: &Invocation<'_>) -> FunctionResult {
    let patterns: Vec<Value> =
        invocation.arguments.text("module").into_iter().map(Value::from).collect();
    ok(describe(&invocation.shared.settings(), &|name| is_selected(&patterns, name), signature))
}

/// As in Python's `getargspec`, the parameters that can only be given by name are left out.
fn signature(function: &Function) -> Value {
    let (mut names, mut defaults) = (Vec::new(), Vec::new());
    for parameter in function.parameters().take_while(|parameter| parameter.takes_value()) {
        names.push(parameter.name.into());
        defaults.extend(parameter.default());
    }
    let takes = |kind| function.parameters().any(|it| it.kind == kind).then_some(true);
    let listed = |items: Vec<Value>| (!items.is_empty()).then_some(items);
    map! {
        "args" => listed(names), "defaults" => listed(defaults),
        "varargs" => takes(Kind::Rest), "kwargs" => takes(Kind::Extra),
    }
}
