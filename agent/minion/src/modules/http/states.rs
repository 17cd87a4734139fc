//! The states of `http`.

use std::time::{Duration, Instant};

use skosh_data::{
    output::python_str,
    regex::{Flags, Regex},
    value::{Map, Value},
};

use super::functions::DEFAULT_INTERVAL;
use crate::{
    apply::{Done, State, StateError, Verdict, Would},
    job::arguments::{seconds, text},
    modules::registry::StateBodies,
    system::Error,
};

pub(super) const BODIES: StateBodies =
    &[("http.query", query), ("http.wait_for_successful_query", wait_for_successful_query)];

/// The arguments that go to the function as they are.
const OPTIONS: &[&str] = &[
    "method",
    "params",
    "data",
    "data_file",
    "header_dict",
    "header_list",
    "username",
    "password",
    "agent",
    "decode",
    "decode_type",
    "decode_body",
    "headers",
    "text_out",
    "raise_error",
    "test_url",
    "timeout",
    "verify_ssl",
];

/// How long `wait_for_successful_query` tries if it is not told.
const DEFAULT_PATIENCE: Duration = Duration::from_secs(300);

fn query(state: &mut State<'_>) -> Verdict {
    let (function, options) = match state.flag("wait_for") {
        true => ("http.wait_for_successful_query", state.pick(&["wait_for", "request_interval"])),
        false => ("http.query", Map::new()),
    };
    let (passed, comment) = attempt(state, function, options)?;
    conclude(state, passed, comment)
}

fn wait_for_successful_query(state: &mut State<'_>) -> Verdict {
    let span = |name| seconds(name, state.get(name));
    let (started, patience) = (Instant::now(), span("wait_for")?.unwrap_or(DEFAULT_PATIENCE));
    let interval = span("request_interval")?.unwrap_or(DEFAULT_INTERVAL);
    loop {
        let (passed, comment) = attempt(state, "http.query", Map::new())?;
        if passed || state.test || started.elapsed() > patience {
            return conclude(state, passed, comment);
        }
        state.job.sleep(interval)?;
    }
}

fn conclude(state: &State<'_>, passed: bool, comment: String) -> Verdict {
    if state.test {
        let url = state.text("test_url").map(|url| format!(", TEST URL WAS: {url}"));
        return Ok(Would(format!("{comment} (TEST MODE{})", url.unwrap_or_default())));
    }
    if passed { Ok(Done(comment)) } else { Err(comment.into()) }
}

/// Sends the query once, and says whether the reply is as it should be.
fn attempt(
    state: &State<'_>,
    function: &str,
    mut options: Map,
) -> Result<(bool, String), StateError> {
    if !state.has("match") && !state.has("status") {
        return Err(" Either match text (match) or a status code (status) is required.".into());
    }
    // A wrong pattern or type must fail before anything is sent.
    judge(state, &Value::Nil)?;
    options.0.extend(state.pick(OPTIONS).0);
    options.insert("text", true);
    options.insert("status", true);
    options.insert("test", state.test);
    let reply = state.call(function, vec![state.name.into()], options)?.value;
    let (passed, mut comment) = judge(state, &reply)?;
    if let Some(error) = reply.get("error").filter(|_| !passed) {
        comment += &format!(" The query failed: {}", text(error));
    }
    Ok((passed, comment))
}

fn judge(state: &State<'_>, reply: &Value) -> Result<(bool, String), Error> {
    let mut findings = Vec::new();
    let part = |name| reply.get(name).map(text).unwrap_or_default();
    let kind = |name| state.text(name).unwrap_or("string".into());
    if let Some(wanted) = state.text("match") {
        findings.push(match &kind("match_type")[..] {
            "string" => (part("text").contains(&wanted), format!("Match text \"{wanted}\" was")),
            "pcre" => (fits(&wanted, &part("text"))?, format!("Match pattern \"{wanted}\" was")),
            _ => return Err("The argument 'match_type' must be string or pcre".into()),
        });
    }
    if let Some(wanted) = state.text("status") {
        let status = part("status");
        findings.push(match &kind("status_type")[..] {
            "string" => (status == wanted, format!("Status {wanted} was")),
            "pcre" => (fits(&wanted, &status)?, format!("Status pattern \"{wanted}\" was")),
            "list" if state.texts("status").contains(&status) => {
                (true, format!("Status {status} was"))
            }
            "list" => (false, format!("Statuses {} were", python_str(state.get("status")))),
            _ => return Err("The argument 'status_type' must be string, pcre or list".into()),
        });
    }
    let sentence = |(found, what): &(bool, String)| {
        format!("{what} {}found.", if *found { "" } else { "not " })
    };
    let comment = findings.iter().map(sentence).collect::<Vec<_>>().join(" ");
    Ok((findings.iter().all(|(found, _)| *found), comment))
}

fn fits(pattern: &str, text: &str) -> Result<bool, Error> {
    Ok(Regex::new(pattern, Flags::default())?.search(text)?.is_some())
}
