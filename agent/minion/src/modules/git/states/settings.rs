//! `git.config_set` and `git.config_unset`.

use skosh_data::{map, value::Value};

use crate::{
    apply::{Done, State, Verdict, Would, each},
    job::arguments::text,
    modules::{
        git::{config, config::Config},
        program::Given,
    },
    system::{Result, files},
};

fn config_for<'a>(state: &State<'a>) -> Result<Config<'a>> {
    let (given, mut git) = (Given(&state.low.arguments), super::git_for(state)?);
    if let Some(repo) = given.text("repo") {
        git = git.inside(&files::shown(&files::absolute(&repo)?));
    } else if !given.flag("global") {
        return Err("Non-global config options require the 'repo' argument to be set".into());
    }
    Config::new(git, given)
}

pub(super) fn config_set(state: &mut State<'_>) -> Verdict {
    let values = config::wanted(Given(&state.low.arguments))?;
    let (settings, key) = (config_for(state)?, state.name);
    let (old, new) = (settings.values(key)?, Value::from_iter(values.clone()));
    let shown = if state.has("value") { format!("'{}'", values.concat()) } else { text(&new) };
    let subject = format!("{}'{key}'", if settings.is_global { "Global key " } else { "" });
    let verb = if old == Value::Nil { "added as" } else { "set to" };
    if old == new {
        return Ok(Done(format!("{subject} is already set to {shown}")));
    }
    let change = map! { "old" => old, "new" => new };
    if state.test {
        state.changes = change.as_map().cloned().unwrap_or_default();
        return Ok(Would(format!("{subject} would be {verb} {shown}")));
    }
    let failed = |problem| format!("Failed to set '{key}' to {shown}: {problem}");
    settings.set(key, &values, false).map_err(failed)?;
    state.change(key, change);
    Ok(Done(format!("{subject} was {verb} {shown}")))
}

pub(super) fn config_unset(state: &mut State<'_>) -> Verdict {
    let (settings, pattern) = (config_for(state)?, state.text("value_regex"));
    let keys = format!("^{}$", state.name.trim_start_matches('^').trim_end_matches('$'));
    let found = settings.matching(&keys, pattern.as_deref())?;
    let mut several = Vec::new();
    for (key, values) in found.iter().filter(|(_, values)| each(values).len() > 1) {
        let values: Vec<_> = each(values).iter().map(text).collect();
        several.push(format!("{} ({})", text(key), values.join(", ")));
    }
    if found.is_empty() {
        return Ok(Done("No matching keys are set".into()));
    } else if !several.is_empty() && !state.flag("all") {
        let what = match pattern {
            Some(_) => "Multiple values are matched by value_regex for the following keys",
            None => "Multivar(s) matched by the key expression",
        };
        let several = several.join("; ");
        return Err(format!("{what} (set 'all' to True to force removal): {several}").into());
    } else if state.test {
        let comment = format!("{} key(s) would have value(s) unset", found.len());
        state.changes = found;
        return Ok(Would(comment));
    }
    for (key, values) in found.0 {
        settings.unset(&text(&key), pattern.as_deref(), true)?;
        state.changes.insert(key, values);
    }
    Ok(Done("Value(s) successfully unset".into()))
}
