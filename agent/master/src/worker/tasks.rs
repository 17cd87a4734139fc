//! What a worker does for the master: states, pillar and Windows' packages.

use std::sync::Arc;

use skosh_api::{plan, requests::Compile, winrepo};
use skosh_data::{
    output::is_truthy,
    text::{printable, quoted},
    value::{Map, Value},
};
use skosh_sls::{
    BadSetting, CallbackError, Compiled, Compiler, Errors, JinjaSettings, Matcher, Minion, Options,
    Rules, Site,
};

use super::{Deferred, Output, Pillar, Plan, States, Step, Subject, Task, child::Parent};
use crate::{
    control::Packed,
    target::{Kind, Target},
};

const UNREADABLE: &str = "the worker cannot read its task";

pub(super) fn perform(task: Task, parent: Arc<Parent>) -> Output {
    let output = match task {
        Task::States(subject, task) => states(&subject, task, parent),
        Task::Pillar(subject, task) => pillar(&subject, task, parent),
        Task::React(subject, task) => map(&subject.settings).and_then(|settings| {
            task.perform(site(&subject, &settings, Map::new(), &parent)?, settings)
        }),
        Task::Check(task) => task.perform(&parent),
    };
    output.unwrap_or_else(|error| Output::Errors(vec![error.to_string()]))
}

pub(super) fn map(packed: &Packed) -> Result<Map, CallbackError> {
    if let Value::Map(map) = Value::decode(&packed.0)? { Ok(map) } else { Err(UNREADABLE.into()) }
}

/// `config` is what templates see as `opts`.
fn site(
    subject: &Subject,
    settings: &Map,
    config: Map,
    parent: &Arc<Parent>,
) -> Result<Site, CallbackError> {
    let minion =
        Minion { id: subject.id.clone(), grains: Value::decode(&subject.grains.0)?, config };
    let site = Site::new(parent.clone(), Arc::new(Targets(map(&subject.nodegroups)?)), minion);
    Ok(Site { rules: Rules::read(settings)?.into(), mine: Some(parent.clone()), ..site })
}

/// As in Salt, the `opts` of pillar's templates are the master's settings.
fn pillar(subject: &Subject, task: Pillar, parent: Arc<Parent>) -> Result<Output, CallbackError> {
    let Pillar { saltenv, pillarenv, overrides, test, only_top } = task;
    let settings = map(&subject.settings)?;
    let site = site(subject, &settings, settings.clone(), &parent)?;
    let site = Site { keyring: Some(parent), ..site };
    let (pillar, jinja) = (map(&overrides)?, JinjaSettings::read(&settings)?);
    let options = Options { saltenv, pillarenv, pillar, test, jinja, ..Options::default() };
    if only_top {
        return Ok(shown(skosh_sls::pillar_top(&site, &options)?));
    }
    let redacted = |error: &skosh_sls::Error| {
        let whole = error.to_string();
        log::error!("the pillar of {} does not render: {}", subject.id, printable(&whole));
        error.redacted()
    };
    Ok(skosh_sls::render_pillar(&site, &options)
        .map_or_else(|errors| Output::Errors(errors.iter().map(redacted).collect()), shown))
}

/// What a minion's request says of how to compile. It fails for one of the minion's own settings.
pub(crate) fn options(request: &Compile) -> Result<Options, BadSetting> {
    // Salt settles the environment of named files before it asks for the pillar.
    let names_files = request.function.contains("sls") || request.function == "id_exists";
    let strategy = (!request.pillar.is_empty()).then(|| Rules::pillar_strategy(&request.config));
    Ok(Options {
        saltenv: request.saltenv.clone().or(names_files.then(|| "base".into())),
        pillarenv: request.pillarenv.clone(),
        pillar: request.pillar.clone(),
        pillar_strategy: strategy.transpose()?,
        exclude: request.exclude.clone(),
        test: request.test,
        state_top: (request.function == "top").then(|| request.name.clone()),
        master_tops_first: request.config.get("master_tops_first").is_some_and(is_truthy),
        reads_version_2: request.reads_version_2,
        ..Options::default()
    })
}

/// As in Salt, `state.single` goes by the minion's settings for Jinja and any other run by the
/// master's, but `allow_undefined` is always the minion's.
pub(crate) fn jinja_settings(request: &Compile, master: &Map) -> Result<JinjaSettings, BadSetting> {
    if request.function == "single" {
        return JinjaSettings::read(&request.config);
    }
    let allow_undefined = request.config.get("allow_undefined").is_some_and(is_truthy);
    Ok(JinjaSettings { allow_undefined, ..JinjaSettings::read(master)? })
}

fn states(subject: &Subject, task: States, parent: Arc<Parent>) -> Result<Output, CallbackError> {
    let request = Compile::from_value(&Value::decode(&task.request.0)?).ok_or(UNREADABLE)?;
    let settings = map(&subject.settings)?;
    let (jinja, master_tops) = (jinja_settings(&request, &settings)?, map(&task.master_tops)?);
    let options = Options { jinja, master_tops, ..options(&request)? };
    let site = site(subject, &settings, request.config.clone(), &parent)?;
    let compiler = Compiler::new(site, Value::decode(&task.pillar.0)?, parent, options);
    let output = match task.step {
        Step::Compile => compile(compiler, request),
        Step::Finish { state, files } => {
            let low = plan::Plan::decode(&state)?.states.pop().ok_or(UNREADABLE)?;
            Ok(planned(compiler.finish(low, map(&files)?)))
        }
        Step::Winrepo(asked) => {
            let asked =
                winrepo::Request::from_value(&Value::decode(&asked.0)?).ok_or(UNREADABLE)?;
            compiler.winrepo(&asked.subject).map(|reply| shown(reply.into_value()))
        }
    };
    Ok(output.unwrap_or_else(Output::Errors))
}

fn compile(compiler: Compiler, request: Compile) -> Result<Output, Errors> {
    let Compile { function, mods, state, name, arguments, .. } = request;
    match &function[..] {
        "highstate" | "top" => compiler.highstate().map(planned),
        "sls_id" => compiler.sls_id(&name, &mods).map(planned),
        "high" => compiler.given_data(arguments).map(planned),
        "template" => compiler.template(&name).map(planned),
        "template_str" => compiler.template_str(&name).map(planned),
        "show_low_sls" => compiler.show_low(Some(&mods)).map(shown),
        "show_lowstate" => compiler.show_low(None).map(shown),
        "show_states" => compiler.show_states().map(shown),
        "sls_exists" => Ok(shown(compiler.show_sls(&mods).is_ok())),
        "id_exists" => compiler.has_ids(&name, &mods).map(shown),
        "sls" => compiler.sls(&mods).map(planned),
        "single" => compiler.single(&state, &name, arguments).map(planned),
        "show_sls" => compiler.show_sls(&mods).map(shown),
        "show_highstate" => compiler.show_highstate().map(shown),
        "show_top" => compiler.show_top().map(shown),
        _ => Err(vec![format!("This master cannot compile for {}; upgrade it", quoted(&function))]),
    }
}

fn shown(value: impl Into<Value>) -> Output {
    Output::Value(Packed::new(&value.into()))
}

fn planned(Compiled { plan, contents, deferred }: Compiled) -> Output {
    let alone = |(hash, low)| (hash, plan::Plan { states: vec![low] }.encode().into());
    let deferred = deferred.map(|deferred| Deferred {
        states: deferred.states.into_iter().map(alone).collect(),
        grains: Packed::new(&deferred.grains),
        pillar: Packed::new(&deferred.pillar),
    });
    let contents = contents.into_iter().collect();
    Output::Plan(Plan { encoded: plan.encode().into(), contents, deferred })
}

/// Matches the targets of top files, with the master's nodegroups.
struct Targets(Map);

impl Matcher for Targets {
    fn matches(
        &self,
        kind: &str,
        expression: &str,
        minion: &Minion,
        pillar: &Value,
    ) -> Result<bool, CallbackError> {
        let (target, mistakes) =
            Target::parse_leniently(kind.parse::<Kind>()?, expression, &self.0)?;
        for mistake in mistakes {
            log::warn!("in a top file or a template, {mistake}, so that matches no minion");
        }
        Ok(target.matches(&minion.id, &minion.grains, pillar))
    }
}
