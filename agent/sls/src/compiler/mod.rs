//! The master's part of the `state.*` functions: compiling a plan, or showing a step on the way.

mod given;
mod low_data;
mod one_id;

use std::sync::Arc;

use skosh_api::{
    plan::{LowState, Plan},
    winrepo::{Reply, Subject},
};
use skosh_data::{
    merge::{self, Strategy},
    value::{Map, Value},
};

use crate::{
    Compiled, Errors, Machine, Minion, Site,
    error::Error,
    high::{self, Declaration, High},
    jinja::{Jinja, JinjaSettings},
    low,
    machine::Gate,
    order, render,
    sources::Sources,
    top::{self, Matches},
    tree::Tree,
    winrepo,
};

/// The arguments of a `state.*` job that bear on compiling.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    /// This is merged over the minion's pillar.
    pub pillar: Map,
    /// How the minion's own settings have that done, if they say.
    pub pillar_strategy: Option<Strategy>,
    /// The SLS names to leave out, separated by commas or as a list. A list may also hold `{id:
    /// NAME}`.
    pub exclude: Value,
    /// This only sets `opts.test` for templates. The plan of a dry run is otherwise like any other.
    pub test: bool,
    pub jinja: JinjaSettings,
    /// The top file of states to read in place of the settings' one.
    pub state_top: Option<String>,
    /// From a Salt master's `master_tops`: more SLS names for each environment.
    pub master_tops: Map,
    /// Whether those come before the names in the top files.
    pub master_tops_first: bool,
    /// Whether the minion reads version 2 of a plan. If not, every template is rendered ahead and
    /// `prereq` fails.
    pub reads_version_2: bool,
}

impl Options {
    /// What templates see as `opts`.
    pub fn opts(&self, minion: &Minion) -> Map {
        let mut opts = skosh_api::config::opts(&minion.config);
        opts.insert("id", minion.id.as_str());
        opts.insert("saltenv", self.saltenv.clone());
        opts.insert("pillarenv", self.pillarenv.clone());
        opts.insert("test", self.test);
        // Formulas read this to tell a minion from salt-ssh, where they do less.
        opts.insert("__cli", "salt-minion");
        opts
    }
}

/// Compiles one job for one minion.
pub struct Compiler {
    tree: Tree,
    jinja: Jinja,
    gate: Arc<Gate>,
    options: Options,
}

/// Splits names that are separated by commas, or given as a list.
fn split(names: &Value) -> Vec<Value> {
    match names {
        Value::Str(text) => text
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map(Value::from)
            .collect(),
        Value::List(names) => names.clone(),
        Value::Nil => Vec::new(),
        number => vec![number.clone()],
    }
}

/// Salt's one failing state, which stands for a highstate with nothing in it.
fn no_states(comment: &str) -> Compiled {
    let [state, id, name, function] = skosh_api::plan::NO_STATES.map(str::to_owned);
    let error = Some(comment.to_owned());
    let states = vec![LowState { state, id, name, function, error, ..LowState::default() }];
    Compiled { plan: Plan { states }, ..Compiled::default() }
}

fn sentences(errors: Vec<Error>) -> Errors {
    errors.iter().map(Error::to_string).collect()
}

impl Compiler {
    /// `pillar` comes from [`crate::render_pillar`], or from a Salt master. Like a Salt minion,
    /// this merges the override over it once more.
    pub fn new(site: Site, pillar: Value, machine: Arc<dyn Machine>, options: Options) -> Self {
        let mut pillar = if let Value::Map(map) = pillar { map } else { Map::new() };
        let strategy = options.pillar_strategy.unwrap_or(Strategy::Recurse);
        merge::entries(&mut pillar.0, options.pillar.0.clone(), strategy);
        let (tree, opts) = (Tree::new(site.files.clone()), options.opts(&site.minion));
        let gate = Gate::new(machine);
        let jinja = Jinja::new(
            site,
            pillar.into(),
            opts,
            Some(gate.clone()),
            options.jinja.clone(),
            render::for_template,
        );
        Self { tree, jinja, gate, options }
    }

    pub fn show_top(mut self) -> Result<Value, Errors> {
        let matches =
            self.top()?.into_iter().map(|(env, names)| (env.into(), Value::from_iter(names)));
        Ok(Map(matches.collect()).into())
    }

    pub fn show_highstate(mut self) -> Result<Value, Errors> {
        let matches = self.top()?;
        Ok(self.high(&matches)?.to_value())
    }

    /// `mods` holds SLS names, separated by commas or as a list.
    pub fn show_sls(mut self, mods: &Value) -> Result<Value, Errors> {
        Ok(self.high(&self.named(mods))?.to_value())
    }

    /// If the top file has nothing for this minion, the plan is Salt's one failing "No States".
    pub fn highstate(mut self) -> Result<Compiled, Errors> {
        self.check_enabled(&["highstate".into()])?;
        let matches = self.top()?;
        if matches.is_empty() {
            return Ok(no_states(
                "No Top file or master_tops data matches found. Please see master log for details.",
            ));
        }
        let high = self.high(&matches)?;
        if high.ids.is_empty() && high.exclude.is_empty() && high.extend.is_empty() {
            return Ok(no_states("No states found for this minion"));
        }
        self.plan(high)
    }

    pub fn sls(mut self, mods: &Value) -> Result<Compiled, Errors> {
        self.check_enabled(mods.as_list().unwrap_or(std::slice::from_ref(mods)))?;
        let high = self.high(&self.named(mods))?;
        self.plan(high)
    }

    /// Compiles `state.single`. `function` is a state's full name, such as `file.managed`.
    pub fn single(self, function: &str, name: &str, arguments: Map) -> Result<Compiled, Errors> {
        let Some((state, function)) = function.split_once('.') else {
            return Err(vec!["Invalid function passed".into()]);
        };
        let arguments = arguments.0.into_iter().map(|pair| Map(vec![pair]).into());
        let items: Vec<Value> = arguments.chain([function.into()]).collect();
        high::verify(&items, &format!("state '{name}'"), true)
            .map_err(|error| vec![error.to_string()])?;
        let declaration = Declaration {
            env: self.env(),
            states: [(state.to_owned(), items)].into(),
            ..Declaration::default()
        };
        self.plan(High { ids: [(name.to_owned(), declaration)].into(), ..High::default() })
    }

    /// The definitions of Windows' packages that a minion has asked about.
    pub fn winrepo(mut self, subject: &Subject) -> Result<Reply, Errors> {
        self.gate.close_to_packages();
        let env = self.env();
        winrepo::answer(&mut self.tree, &mut self.jinja, &env, subject)
            .map_err(|error| vec![error.to_string()])
    }

    /// Fails for each name that is in the grain `state_runs_disabled`, itself or as `FOLDER.*`.
    fn check_enabled(&self, names: &[Value]) -> Result<(), Errors> {
        let grain = self.jinja.globals.site.minion.grains.get("state_runs_disabled");
        let disabled = grain.and_then(Value::as_list).unwrap_or_default();
        let disables = |name: &&str| {
            disabled.iter().filter_map(Value::as_str).any(|entry| match entry.split_once('.') {
                Some((folder, _)) if entry.contains(".*") => {
                    name.starts_with(&format!("{folder}."))
                }
                _ => entry == *name,
            })
        };
        let refusal = |name| {
            format!(
                "The state file \"{name}\" is currently disabled by the grain state_runs_disabled."
            )
        };
        let errors: Errors =
            names.iter().filter_map(Value::as_str).filter(disables).map(refusal).collect();
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    fn env(&self) -> String {
        self.options.saltenv.as_deref().unwrap_or("base").to_owned()
    }

    fn named(&self, mods: &Value) -> Matches {
        [(self.env(), split(mods).iter().map(skosh_data::output::python_str).collect())].into()
    }

    fn top(&mut self) -> Result<Matches, Errors> {
        top::states(&mut self.tree, &mut self.jinja, &self.options)
            .map_err(|error| vec![error.to_string()])
    }

    fn high(&mut self, matches: &Matches) -> Result<High, Errors> {
        let order = &self.jinja.globals.site.rules.env_order;
        let is_left_out = |env: &String| !order.is_empty() && env != "base" && !order.contains(env);
        if let Some((env, _)) =
            matches.iter().find(|(env, names)| is_left_out(env) && !names.is_empty())
        {
            return Err(vec![format!(
                "No matching salt environment for environment '{env}' found, since `env_order` leaves it out"
            )]);
        }
        high::build(&mut self.tree, &mut self.jinja, matches).map_err(sentences)
    }

    fn lower(&self, mut high: High) -> Result<Vec<low::Unordered>, Errors> {
        high.exclude.extend(split(&self.options.exclude));
        low::lower(high, &self.jinja.globals.site.minion.grains).map_err(sentences)
    }

    fn ordered(&self, high: High) -> Result<Vec<LowState>, Errors> {
        order::order(self.lower(high)?, self.options.reads_version_2).map_err(sentences)
    }

    fn plan(self, high: High) -> Result<Compiled, Errors> {
        self.ordered(high).map(|states| self.resolve(states))
    }

    fn resolve(mut self, mut states: Vec<LowState>) -> Compiled {
        let mut sources = Sources::new(&mut self.tree, &mut self.jinja);
        let deferred = if self.options.reads_version_2 {
            self.gate.close();
            sources.resolve_ahead(&mut states)
        } else {
            states.iter_mut().for_each(|low| sources.resolve(low));
            None
        };
        let contents = sources.contents;
        let mut plan = Plan { states };
        if self.jinja.globals.site.rules.failhard {
            plan.fail_hard();
        }
        Compiled { plan, contents, deferred }
    }

    /// Resolves one of a plan's [deferred](crate::Deferred) states, and gives it as a plan of its own.
    /// `minion_files` has the bytes of its sources that are on the minion.
    pub fn finish(mut self, mut low: LowState, minion_files: Map) -> Compiled {
        let mut sources = Sources::new(&mut self.tree, &mut self.jinja);
        sources.minion_files = Some(minion_files);
        sources.resolve(&mut low);
        Compiled { plan: Plan { states: vec![low] }, contents: sources.contents, deferred: None }
    }
}
