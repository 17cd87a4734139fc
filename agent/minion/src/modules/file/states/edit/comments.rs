//! `file.comment` and `file.uncomment`.

use skosh_data::regex::{Flags, Regex};

use crate::{
    apply::{Done, State, Verdict, Would},
    modules::file::{edit::comment::Comments, given::Given},
    system::Result,
};

pub(crate) fn comment(state: &mut State<'_>) -> Verdict {
    let given = Given::to_state(state);
    let comments = Comments::of(&given)?;
    let (mark, body) = (comments.mark_pattern(), &comments.target.old.body);
    let bare = comments.pattern.strip_prefix('^').unwrap_or(&comments.pattern);
    let bare = bare.strip_suffix('$').unwrap_or(bare);
    let commented = [&mark, bare].concat();
    if has(body, &format!(r"^(?!\s*{mark})\s*{bare}"))? {
        change(state, &comments, true, &commented)
    } else if has(body, &commented)? {
        Ok(Done("Pattern already commented".into()))
    } else if state.flag("ignore_missing") {
        Ok(Done("Pattern not found and ignore_missing set to True".into()))
    } else {
        Err(format!("{bare}: Pattern not found").into())
    }
}

pub(crate) fn uncomment(state: &mut State<'_>) -> Verdict {
    let given = Given::to_state(state);
    let comments = Comments::of(&given)?;
    let (bare, body) = (comments.pattern.trim_start_matches('^'), &comments.target.old.body);
    let uncommented = format!("^[ \t]*{bare}");
    if has(body, &format!("{}[ \t]*{bare}", comments.mark_pattern()))? {
        change(state, &comments, false, &uncommented)
    } else if has(body, &uncommented)? {
        Ok(Done("Pattern already uncommented".into()))
    } else {
        Err(format!("{}: Pattern not found", comments.pattern).into())
    }
}

fn has(body: &str, pattern: &str) -> Result<bool> {
    Ok(Regex::for_bytes(pattern, Flags::MULTILINE)?.search(body.as_bytes())?.is_some())
}

/// Edits the lines, if the text that this gives has the `expected` pattern.
fn change(state: &mut State<'_>, comments: &Comments<'_>, adds: bool, expected: &str) -> Verdict {
    if state.test {
        state.change(state.name, "updated");
        return Ok(Would(format!("File {} is set to be updated", state.name)));
    }
    let (new, _) = comments.apply(adds)?;
    let done = if adds { "Commented" } else { "Uncommented" };
    if !has(&new, expected)? {
        return Err(format!("Expected {} lines not found", done.to_ascii_lowercase()).into());
    } else if new != comments.target.old.body {
        state.change("diff", comments.save(&new)?);
    }
    Ok(Done(format!("{done} lines successfully")))
}
