//! The states of `pkgrepo`.

use skosh_api::catalogue::{Arguments, CATALOGUE};
use skosh_data::value::Map;

use super::Request;
use crate::{
    apply::{Done, State, StateError, Verdict, Would},
    job::arguments::text,
    modules::{program::Given, registry::StateBodies},
    system::{Error, packages::Kind},
};

pub(super) const BODIES: StateBodies = &[("pkgrepo.absent", absent), ("pkgrepo.managed", managed)];

const CAVEAT: &str = "This may cause pkg states to behave differently than stated if this action is \
                      repeated without test=True, due to the differences in the configured \
                      repositories.";

fn request<'a>(state: &State<'a>, arguments: &'a Map) -> Request<'a> {
    Request {
        job: state.job,
        name: state.name,
        given: Given(arguments),
        env: state.env(),
        is_test: state.test,
    }
}

fn failed(name: &str, problem: Error) -> StateError {
    if problem.is_unsupported() {
        problem.into()
    } else {
        format!("Failed to configure repo '{name}': {problem}").into()
    }
}

/// The arguments as the functions take them: with dnf and zypper, a repository has a `name` for
/// people beside the one that identifies it.
fn arguments(state: &State<'_>, kind: Kind) -> Result<Map, Error> {
    if state.has("enabled") && state.has("disabled") {
        return Err("Only one of enabled/disabled is allowed".into());
    }
    let mut arguments = state.own_arguments();
    for name in ["humanname", "enabled", "disabled"] {
        arguments.remove(name);
    }
    arguments.0.retain(|(name, _)| text(name) != "aptkey");
    if kind != Kind::Apt {
        arguments.remove("ppa");
        arguments.remove("allow_insecure_key");
        arguments.insert("name", state.text("humanname").unwrap_or_else(|| state.name.into()));
    }
    arguments.insert("enabled", state.choice("enabled").unwrap_or(!state.flag("disabled")));
    Ok(arguments)
}

/// Only the files of dnf take any option.
fn warn_of_unknown_arguments(state: &mut State<'_>) {
    let entry = CATALOGUE.state("pkgrepo.managed");
    for key in state.low.arguments.iter().map(|(key, _)| text(key)) {
        if entry.and_then(|entry| entry.argument(&key)) == Some(Arguments::AnyOther) {
            state
                .warnings
                .push(format!("pkgrepo.managed has no argument '{key}': it was ignored").into());
        }
    }
}

fn managed(state: &mut State<'_>) -> Verdict {
    let (name, (kind, repositories)) = (state.name, super::repositories()?);
    if kind != Kind::Dnf {
        warn_of_unknown_arguments(state);
    }
    let arguments = arguments(state, kind)?;
    let request = request(state, &arguments);
    let Some(changes) = (repositories.keep)(&request).map_err(|problem| failed(name, problem))?
    else {
        return Ok(Done(format!("Package repo '{name}' already configured")));
    };
    state.changes = changes;
    if state.test {
        return Ok(Would(format!("Package repo '{name}' would be configured. {CAVEAT}")));
    } else if kind == Kind::Apt && super::apt::refresh(&request).map_err(|it| failed(name, it))? {
        state.run.is_refreshed.set(true);
    }
    Ok(Done(format!("Configured package repo '{name}'")))
}

fn absent(state: &mut State<'_>) -> Verdict {
    let (name, (kind, repositories)) = (state.name, super::repositories()?);
    let removed = (repositories.remove)(&request(state, &state.low.arguments));
    if removed.map_err(|problem| failed(name, problem))?.is_none() {
        return Ok(Done(format!("Package repo {name} is absent")));
    } else if state.test {
        return Ok(Would(format!("Package repo '{name}' will be removed. {CAVEAT}")));
    }
    state.change("repo", name);
    if kind == Kind::Apt && super::apt::refresh(&request(state, &state.low.arguments))? {
        state.run.is_refreshed.set(true);
    }
    Ok(Done(format!("Removed repo {name}")))
}
