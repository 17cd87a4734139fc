//! The states of `cron`.

use skosh_data::value::Value;

use super::{
    crontab::{Crontab, Owner},
    jobs::{FIELDS, Outcome, Request, remove_job, set_job},
};
use crate::{
    apply::{Done, State, Verdict, Would},
    modules::registry::StateBodies,
    system::{Error, files, files::diff},
};

pub(super) const BODIES: StateBodies = &[
    ("cron.absent", absent),
    ("cron.env_absent", env_absent),
    ("cron.env_present", env_present),
    ("cron.file", file),
    ("cron.present", present),
];

fn user(state: &State<'_>) -> String {
    state.text("user").unwrap_or_else(|| "root".into())
}

/// The crontab's text. In a dry run an earlier state may be about to add the user.
fn current(state: &State<'_>, is_removal: bool) -> Result<String, Error> {
    let user = user(state);
    let has_none = (state.test || is_removal) && skosh_os::files::user_id(&user).is_none();
    if has_none { Ok(String::new()) } else { Owner(&user).text(state.job) }
}

/// Saves an edit, and words the result. `kind` is `Cron` or `Cron env`.
fn finish(state: &mut State<'_>, kind: &str, crontab: &Crontab, outcome: Outcome) -> Verdict {
    let (name, user) = (state.name.trim(), user(state));
    let (verb, place) = match outcome {
        Outcome::Present => return Ok(Done(format!("{kind} {name} already present"))),
        Outcome::Absent if state.test => return Ok(Done(format!("{kind} {name} is absent"))),
        Outcome::Absent => return Ok(Done(format!("{kind} {name} already absent"))),
        Outcome::Added => ("added", format!(" to {user}'s crontab")),
        Outcome::Updated => ("updated", String::new()),
        Outcome::Removed => ("removed", format!(" from {user}'s crontab")),
    };
    if state.test {
        return Ok(Would(format!("{kind} {name} is set to be {verb}")));
    }
    Owner(&user).write(state.job, &crontab.to_string()).map_err(|problem| {
        format!("{kind} {name} for user {user} failed to commit with error \n{problem}")
    })?;
    state.change(&user, name);
    Ok(Done(format!("{kind} {name} {verb}{place}")))
}

/// A job is known by its command, unless it is given another identifier or none.
fn identifier(state: &State<'_>) -> Option<String> {
    match state.low.arguments.get("identifier") {
        None | Some(Value::Bool(false)) => Some(state.name.trim().into()),
        Some(_) => state.text("identifier").filter(|identifier| !identifier.is_empty()),
    }
}

fn present(state: &mut State<'_>) -> Verdict {
    for (field, _) in FIELDS.iter().filter(|_| !state.has("special")) {
        state.refuse_empty(field)?;
    }
    let request = Request {
        command: state.name,
        identifier: identifier(state),
        given: &|key| state.text(key),
    };
    let wanted = request.job(state.flag("commented"))?;
    let mut crontab = Crontab::parse(&current(state, false)?);
    let outcome =
        set_job(&mut crontab, wanted, request.identifier.as_deref().or(Some(state.name.trim())))?;
    finish(state, "Cron", &crontab, outcome)
}

fn absent(state: &mut State<'_>) -> Verdict {
    let mut crontab = Crontab::parse(&current(state, true)?);
    // As in Salt, the five times do not say which job is meant.
    let given = |key: &str| state.text("special").filter(|_| key == "special");
    let request = Request { command: state.name, identifier: identifier(state), given: &given };
    let outcome = remove_job(&mut crontab, &request, state.has("special"));
    finish(state, "Cron", &crontab, outcome)
}

fn env_present(state: &mut State<'_>) -> Verdict {
    let mut crontab = Crontab::parse(&current(state, false)?);
    let outcome = crontab.set_variable(state.name, &state.text("value").unwrap_or_default())?;
    finish(state, "Cron env", &crontab, outcome)
}

fn env_absent(state: &mut State<'_>) -> Verdict {
    let mut crontab = Crontab::parse(&current(state, true)?);
    let outcome = crontab.remove_variable(state.name.trim());
    finish(state, "Cron env", &crontab, outcome)
}

fn file(state: &mut State<'_>) -> Verdict {
    let (user, mut old) = (user(state), current(state, false)?);
    if !state.allows("replace") && !old.is_empty() {
        return Ok(Done(format!("User {user} already has a crontab. No changes made")));
    }
    // The master makes the name the source, and renders it.
    let (url, checksum) =
        state.source()?.ok_or("cron.file is not supported by this master's version")?;
    let bytes = state.content(&url)?.read(state.job)?;
    if let Some(checksum) = checksum {
        checksum.verify_bytes(&bytes, &url)?;
    }
    // Cron would take a carriage return for a part of the command, and needs the last line ended.
    let mut new = files::Text::decode(&bytes, None, files::redacted(&url).as_ref())?.body;
    for text in [&mut old, &mut new].into_iter().filter(|text| !text.ends_with('\n')) {
        text.push('\n');
    }
    if old == new {
        return Ok(Done(format!("Crontab for user {user} is in the correct state")));
    }
    let diff = diff::of_texts(&old, &new);
    if state.test {
        return Ok(Would(format!("The following values are set to be changed:\ndiff: {diff}\n")));
    }
    Owner(&user)
        .write(state.job, &new)
        .map_err(|problem| format!("Unable to update user {user} crontab. Error: {problem}"))?;
    state.change("diff", diff);
    Ok(Done(format!("Crontab for user {user} was updated")))
}
