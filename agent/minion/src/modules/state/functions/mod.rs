//! The functions of `state`.

pub(in crate::modules) mod interrupted;
mod lock;
mod others;

use std::sync::Mutex;

use skosh_api::{
    catalogue::CATALOGUE,
    plan::{NO_STATES, Plan},
    requests::{Compile, Compiled, MAX_HELD, only_shows},
};
use skosh_data::{
    output::is_truthy,
    value::{Map, Value},
};

use super::{kept_plan, settings, trial::Trial};
use crate::{
    apply::Around,
    job::{
        Failure, FunctionResult, JobContext, Return,
        arguments::{JOB_FACT_PREFIX, invalid, text},
    },
    modules::{
        registry,
        registry::{FunctionBodies, FunctionBody::Blocking},
    },
    system::files::hash,
};

pub(super) const BODIES: FunctionBodies = &[
    ("state.apply", Blocking(apply)),
    ("state.disable", Blocking(|job| others::switch(job, true))),
    ("state.enable", Blocking(|job| others::switch(job, false))),
    ("state.high", Blocking(others::high)),
    ("state.highstate", Blocking(|job| run(job, "highstate"))),
    (
        "state.id_exists",
        Blocking(|job| run_named(job, "id_exists", job.arguments.list("ids").join(","))),
    ),
    ("state.list_disabled", Blocking(others::list_disabled)),
    ("state.low", Blocking(others::low)),
    ("state.running", Blocking(others::running)),
    ("state.show_highstate", Blocking(|job| run(job, "show_highstate"))),
    ("state.show_low_sls", Blocking(|job| run(job, "show_low_sls"))),
    ("state.show_lowstate", Blocking(|job| run(job, "show_lowstate"))),
    ("state.show_sls", Blocking(|job| run(job, "show_sls"))),
    ("state.show_states", Blocking(|job| run(job, "show_states"))),
    ("state.show_top", Blocking(|job| run(job, "show_top"))),
    ("state.single", Blocking(|job| run(job, "single"))),
    ("state.sls", Blocking(|job| run(job, "sls"))),
    ("state.sls_exists", Blocking(|job| run(job, "sls_exists"))),
    ("state.sls_id", Blocking(|job| run_named(job, "sls_id", text(job.arguments.get("id_"))))),
    ("state.template", Blocking(others::template)),
    (
        "state.template_str",
        Blocking(|job| run_named(job, "template_str", text(job.arguments.get("tem")))),
    ),
    ("state.test", Blocking(others::test)),
    ("state.top", Blocking(|job| run_named(job, "top", text(job.arguments.get("topfn"))))),
];

/// The grain that `state.disable` sets.
pub(super) const DISABLED: &str = "state_runs_disabled";

static HELD: Mutex<Vec<u8>> = Mutex::new(Vec::new());

fn apply(job: &JobContext) -> FunctionResult {
    run(job, if is_truthy(job.arguments.get("mods")) { "sls" } else { "highstate" })
}

/// Runs one of the functions that [`Compile`] names.
fn run(job: &JobContext, function: &str) -> FunctionResult {
    perform(job, request(job, function)?)
}

fn run_named(job: &JobContext, function: &str, name: String) -> FunctionResult {
    perform(job, Compile { name, ..request(job, function)? })
}

fn request(job: &JobContext, function: &str) -> Result<Compile, Failure> {
    let given = &job.arguments;
    let is_own = |(key, _): &&(Value, Value)| !text(key).starts_with(JOB_FACT_PREFIX);
    let mut compile = Compile {
        function: function.into(),
        mods: given.get("mods").clone(),
        state: given.text("fun").unwrap_or_default(),
        name: given.text("name").unwrap_or_default(),
        arguments: Map(given.extra.iter().filter(is_own).cloned().collect()),
        saltenv: given.text("saltenv"),
        pillarenv: given.text("pillarenv"),
        pillar: match given.get("pillar") {
            Value::Nil => Map::new(),
            pillar => pillar.as_map().cloned().ok_or_else(|| invalid("pillar", "must be a map"))?,
        },
        exclude: given.get("exclude").clone(),
        test: given.flag("test")?,
        grains: job.settings.grains.clone(),
        reads_version_2: true,
        fetches_urls: true,
        ..Compile::default()
    };
    settings::complete(&mut compile, job)?;
    Ok(compile)
}

fn perform(job: &JobContext, mut compile: Compile) -> FunctionResult {
    let given = &job.arguments;
    let refusal =
        |sentences: Vec<String>| Ok(Return { value: Value::from_iter(sentences), retcode: 1 });
    let trial = Trial::asked_for(job)?;
    if !only_shows(&compile.function)
        && !given.flag("concurrent")?
        && let Err(conflict) = lock::take(job)?
    {
        return refusal(vec![conflict.to_string()]);
    }

    let held = HELD.lock().map(|held| held.clone()).unwrap_or_default();
    compile.held = (!held.is_empty()).then(|| hash::sha256(&held));
    let (is_mock, was_test) = (given.flag("mock")?, compile.test);
    let keeps = kept_plan::concerns(job, &compile);
    let compiled = match keeps {
        true => kept_plan::compile(&mut compile, job)?,
        false => Some(settings::compile(&mut compile, job)?),
    };
    let Some(compiled) = compiled else { return kept_plan::apply_kept(job, &compile, is_mock) };
    let bytes = match compiled {
        Compiled::Plan(bytes) => bytes,
        Compiled::Held => held,
        Compiled::Shown(value) => return Ok(Return { value, retcode: 0 }),
        Compiled::Errors(sentences) => return refusal(sentences),
        Compiled::DryRunOnly => return Err("The master's answer is malformed".into()),
    };
    let mut plan = Plan::decode(&bytes).map_err(|error| error.to_string())?;
    let is_real = !compile.test && !is_mock;
    // One mistake in the top file must not take every minion's kept plan away.
    let has_states = plan.states.iter().any(|low| low.state != NO_STATES[0]);
    let staged =
        (keeps && is_real && has_states).then(|| kept_plan::stage(job, &compile, &bytes, &plan));
    let trial = trial.filter(|_| is_real);
    if keeps && compile.test && !was_test {
        // The pillar now asks for dry runs, so no kept plan may be applied in earnest.
        kept_plan::discard(&job.settings);
        kept_plan::commit(&job.settings);
    } else if staged.is_some() && trial.is_none() {
        kept_plan::commit(&job.settings);
    }
    settings::adjust(&mut plan, &job.settings);
    if let Ok(mut held) = HELD.lock() {
        *held = Some(bytes).filter(|bytes| bytes.len() <= MAX_HELD).unwrap_or_default();
    }
    let run = |around: Around<'_>| {
        let mut returned =
            crate::apply::apply(job, &plan, &compile, is_mock, &registry::STATES, around)?;
        if let Some(Err(why)) = &staged {
            kept_plan::note_unkept(&mut returned, why);
        }
        Ok(returned)
    };
    match trial {
        Some(trial) => trial.hold(job, staged.is_some(), &run),
        None => run(&|state, body| body(state)),
    }
}

/// Whether a function applies states.
fn is_run(fun: &str) -> bool {
    let applies = fun.strip_prefix("state.").is_some_and(|function| !only_shows(function));
    applies && CATALOGUE.function_or_default(fun).needs_master
}

fn running(fun: &str, jid: &str) -> String {
    format!("The function \"{fun}\" is running as PID {} with jid {jid}", std::process::id())
}
