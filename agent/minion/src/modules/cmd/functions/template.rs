//! The argument `template` of `cmd`. The master renders templates only for states, so one is run.

use skosh_data::value::{Map, Value};

use crate::{
    job::{Failure, FunctionResult, Invocation, JobContext, arguments::text},
    system::files::{self, Temporary, shown},
};

/// Renders `contents` or a `source` into a file.
pub(super) fn render(job: &JobContext, key: &str, value: Value) -> Result<Temporary, Failure> {
    let file = Temporary::new(None, "")?;
    let mut named =
        job.on_agent_thread(run_options, Value::Nil)?.as_map().cloned().unwrap_or_default();
    named.insert(key, value);
    named.insert("template", job.arguments.get("template").clone());
    named.insert("mode", cfg!(unix).then_some("600"));
    if let Some(env) = job.arguments.text("saltenv") {
        named.insert("saltenv", env);
    }
    for (option, is_on) in
        [("skip_verify", true), ("concurrent", true), ("test", false), ("show_changes", false)]
    {
        named.insert(option, is_on);
    }
    let state = vec!["file.managed".into(), shown(&file.place.path).into()];
    let run = job.call("state.single", state, named)?;
    if run.retcode == 0 {
        return Ok(file);
    }
    let comment = run.value.as_map().and_then(|results| results.iter().next()?.1.get("comment"));
    Err(format!("Failed to execute cmd with error: {}", text(comment.unwrap_or(&run.value))).into())
}

/// The options by which the job chooses its pillar and files, if it is a state run.
fn run_options(invocation: &Invocation<'_>, _: Value) -> Value {
    let mut named = invocation.job.call.arguments.named.clone();
    named.0.retain(|(key, _)| matches!(key.as_str(), Some("pillar" | "pillarenv" | "saltenv")));
    invocation.job.fun.starts_with("state.").then_some(named).into()
}

fn render_text(job: &JobContext, value: Value) -> Result<Value, Failure> {
    match value {
        Value::List(words) => words.into_iter().map(|word| render_text(job, word)).collect(),
        Value::Str(line) if line.contains('{') => {
            let has_end = line.ends_with('\n');
            let rendered = files::read(&render(job, "contents", line.into())?.place.path)?;
            let rendered = String::from_utf8_lossy(&rendered);
            Ok(if has_end { &rendered } else { rendered.trim_end_matches(['\r', '\n']) }.into())
        }
        other => Ok(other),
    }
}

/// Calls the job's function again, with its command and its folder rendered.
pub(super) fn call_rendered(job: &JobContext) -> FunctionResult {
    let mut named: Map = job.arguments.by_name();
    named.remove("template");
    for key in ["cmd", "cwd"] {
        let rendered = render_text(job, named.remove(key).unwrap_or_default())?;
        named.insert(key, rendered);
    }
    job.call(&job.fun, Vec::new(), named)
}
