//! `pkg.held` and `pkg.unheld`. As in Salt, their dry runs succeed, and only tell what would change.

use super::{Request, has_empty_list};
use crate::{
    apply::{Done, State, Verdict},
    modules::pkg::{arguments, holds},
    system::{Result, packages::Wanted},
};

pub(super) fn held(state: &mut State<'_>) -> Verdict {
    let replaces = state.flag("replace");
    if has_empty_list(state) && !replaces {
        return Ok(Done("No packages to be held provided".into()));
    }
    let (request, mut lines) = (read(state)?, Vec::new());
    for Wanted { name, .. } in
        request.wanted.iter().filter(|it| !request.before.held.contains(&it.name))
    {
        lines.push(set(state, &request, name, true)?.trim_end_matches('.').to_owned());
    }
    if replaces {
        release(
            state,
            &request,
            &|name| !request.wanted.iter().any(|it| it.name == name),
            &mut lines,
        )?;
    }
    Ok(Done(comment(&lines)))
}

pub(super) fn unheld(state: &mut State<'_>) -> Verdict {
    let is_all = state.flag("all");
    if has_empty_list(state) && !is_all {
        return Ok(Done("No packages to be unheld provided".into()));
    }
    let (request, mut lines) = (read(state)?, Vec::new());
    release(
        state,
        &request,
        &|name| is_all || request.wanted.iter().any(|it| it.name == name),
        &mut lines,
    )?;
    Ok(Done(comment(&lines)))
}

fn read(state: &State<'_>) -> Result<Request> {
    let mut request = Request::read(state)?;
    if has_empty_list(state) {
        request.wanted.clear();
    }
    arguments::refuse_held_versions(&*request.manager, &request.wanted)?;
    Ok(request)
}

fn release(
    state: &mut State<'_>,
    request: &Request,
    is_meant: &dyn Fn(&str) -> bool,
    lines: &mut Vec<String>,
) -> Result<()> {
    for name in request.before.held.iter().filter(|name| is_meant(name)) {
        lines.push(set(state, request, name, false)?);
    }
    Ok(())
}

/// Gives the line for the comment.
fn set(state: &mut State<'_>, request: &Request, name: &str, is_held: bool) -> Result<String> {
    let outcome =
        holds::set(state.job, &*request.manager, &request.before, name, is_held, state.test)?;
    if state.test {
        return Ok(format!(
            "The following package would be {}held: {name}",
            if is_held { "" } else { "un" }
        ));
    }
    let line = outcome.comment.clone();
    state.change(name, outcome.into_entry(name));
    Ok(line)
}

fn comment(lines: &[String]) -> String {
    if lines.is_empty() { "No changes made".into() } else { lines.join("\n") }
}
