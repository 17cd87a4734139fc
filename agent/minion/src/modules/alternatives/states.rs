//! The states of `alternatives`.

use super::group::{Group, valid_path};
use crate::{
    apply::{Done, State, Verdict, Would},
    modules::registry::StateBodies,
    system::Error,
};

pub(super) const BODIES: StateBodies = &[
    ("alternatives.auto", auto),
    ("alternatives.install", install),
    ("alternatives.remove", remove),
    ("alternatives.set", set),
];

fn subject<'a>(state: &State<'a>) -> Result<(&'a str, Group<'a>, String), Error> {
    Ok((state.name, Group::new(state.job, state.name)?, valid_path(state.required("path")?)?))
}

fn install(state: &mut State<'_>) -> Verdict {
    let (name, group, path) = subject(state)?;
    let (link, priority) = (valid_path(state.required("link")?)?, state.required("priority")?);
    if group.has(&path)? {
        return Ok(Done(format!("Alternative {path} for {name} is already registered")));
    } else if state.test {
        return Ok(Would(format!(
            "Alternative will be set for {name} to {path} with priority {priority}"
        )));
    }
    group
        .install(&link, &path, &priority)
        .map_err(|problem| format!("Alternative for {name} not installed: {problem}"))?;
    state.change("name", name);
    state.changes.0.extend(state.pick(&["link", "path", "priority"]).0);
    Ok(Done(match group.current().as_ref() == Some(&path) {
        true => format!("Alternative for {name} set to path {path} with priority {priority}"),
        false => format!(
            "Alternative {path} for {name} registered with priority {priority} and not set to default"
        ),
    }))
}

fn remove(state: &mut State<'_>) -> Verdict {
    let (name, group, path) = subject(state)?;
    if !group.has(&path)? {
        let current =
            group.current().ok_or_else(|| format!("Alternative for {name} doesn't exist"))?;
        return Ok(Done(format!("Alternative for {name} is set to it's default path {current}")));
    } else if state.test {
        return Ok(Would(format!("Alternative for {name} will be removed")));
    }
    group.run("--remove", Some(&path))?;
    let Some(current) = group.current() else {
        return Ok(Done(format!("Alternative for {name} removed")));
    };
    state.change("path", &*current);
    Ok(Done(format!("Alternative for {name} removed. Falling back to path {current}")))
}

fn auto(state: &mut State<'_>) -> Verdict {
    let (name, group) = (state.name, Group::new(state.job, state.name)?);
    let is_auto = |line: &str| line.ends_with(" auto mode") || line.ends_with(" status is auto.");
    if group.display()?.lines().next().is_some_and(is_auto) {
        return Ok(Done(format!("{name} already in auto mode")));
    } else if state.test {
        return Ok(Would(format!("{name} will be put in auto mode")));
    }
    state.change("result", group.run("--auto", None)?);
    Ok(Done(String::new()))
}

fn set(state: &mut State<'_>) -> Verdict {
    let (name, group, path) = subject(state)?;
    if group.current().as_ref() == Some(&path) {
        return Ok(Done(format!("Alternative for {name} already set to {path}")));
    } else if !group.has(&path)? {
        return Err(format!("Alternative {path} for {name} doesn't exist").into());
    } else if state.test {
        return Ok(Would(format!("Alternative for {name} will be set to path {path}")));
    }
    group.run("--set", Some(&path))?;
    state.change("path", &*path);
    Ok(Done(format!("Alternative for {name} set to path {path}")))
}
