//! The `salt` variable. A function that needs only the master's data runs here, and any other is
//! sent to the minion.

mod digests;
mod files;
mod lookups;
mod matching;
mod mine;
pub(crate) mod nested;
mod network;
mod random;
mod releases;
mod renderer;
mod utilities;
mod versions;

use std::sync::{Arc, Weak, atomic::Ordering::Relaxed};

use skosh_api::catalogue::{CATALOGUE, Systems};
use skosh_data::value::Map;

use super::{
    Globals,
    error::{Error, Result, error, fail},
    filters,
    python::{Arguments, Object, Text, Value, convert},
};
use crate::MAX_MACHINE_CALLS;

/// Stands for `salt`, `salt.pillar` or `salt.pillar.get`.
#[derive(Clone)]
pub(crate) struct Salt {
    /// The link is weak because a template may store this value in its pillar.
    globals: Weak<Globals>,
    env: Text,
    /// The part after `salt`.
    name: Text,
}

/// What a function on the master is given, beside its arguments.
struct Context<'a> {
    globals: &'a Arc<Globals>,
    /// The environment of the template that calls it.
    env: &'a str,
    name: &'a str,
}

type Function = fn(&Context, Arguments) -> Result<Value>;

fn local(name: &str) -> Option<Function> {
    let tables = [
        lookups::find,
        utilities::find,
        files::find,
        matching::find,
        mine::find,
        network::find,
        digests::find,
        random::find,
        releases::find,
        renderer::find,
        versions::find,
    ];
    tables.iter().find_map(|find| find(name))
}

pub(crate) fn runs_on_master(name: &str) -> bool {
    local(name).is_some()
}

/// The modules that only the master has.
const LOCAL_MODULES: [&str; 6] =
    ["defaults", "hashutil", "match", "random", "salt_version", "slsutil"];

impl Salt {
    pub(crate) fn new(globals: &Arc<Globals>, env: &str) -> Self {
        Self { globals: Arc::downgrade(globals), env: env.into(), name: "".into() }
    }

    pub(crate) fn named(&self, name: &str) -> Value {
        Value::object(Self { name: name.into(), ..self.clone() })
    }

    pub(crate) fn globals(&self) -> Result<Arc<Globals>> {
        self.globals.upgrade().ok_or_else(|| error!("the compilation has ended"))
    }

    pub(crate) fn run(&self, name: &str, arguments: Arguments) -> Result<Value> {
        let context = Context { globals: &self.globals()?, env: &self.env, name };
        let result = local(name).unwrap_or(ask_machine)(&context, arguments);
        result.map_err(|error| error.prefixed(&format!("{name}: ")))
    }

    /// Whether there is a function, or a module, of this name.
    fn has(&self, name: &str) -> Result<bool> {
        let globals = self.globals()?;
        let is_named = |function: &str| {
            function.strip_prefix(name).is_some_and(|it| it.is_empty() || it.starts_with('.'))
        };
        let other = if globals.is_windows() { Systems::Unix } else { Systems::Windows };
        let is_built_in = runs_on_master(name)
            || LOCAL_MODULES.contains(&name)
            || CATALOGUE
                .functions()
                .any(|function| function.systems != other && is_named(function.name));
        if is_built_in || globals.machine.is_none() {
            return Ok(is_built_in);
        }
        // The minion may have it in `modules.d`.
        let listed = match globals.minion_functions.get() {
            Some(listed) => listed.clone(),
            None => self.run("sys.list_functions", Arguments::default())?,
        };
        let listed = globals.minion_functions.get_or_init(|| listed);
        // A program is listed as `NAME.*`, since it is given every call to that module.
        let serves =
            |program: &str| program.strip_suffix('*').is_some_and(|it| name.starts_with(it));
        Ok(listed.items()?.iter().filter_map(Value::as_str).any(|it| is_named(it) || serves(it)))
    }
}

impl Object for Salt {
    fn type_name(&self) -> &'static str {
        "function"
    }

    fn attribute(&self, name: &Text) -> Result<Option<Value>> {
        Ok(match &*self.name {
            "" => Some(self.named(name)),
            function if function.contains('.') => None,
            module => Some(self.named(&format!("{module}.{name}"))),
        })
    }

    fn contains(&self, item: &Value) -> Result<bool> {
        match item.usable()?.as_str() {
            Some(name) if !self.name.is_empty() => self.has(&format!("{}.{name}", self.name)),
            Some(name) if name.contains('.') => self.has(name),
            _ => Ok(false),
        }
    }

    fn is_callable(&self) -> bool {
        self.name.contains('.')
    }

    fn call(&self, arguments: Arguments) -> Result<Value> {
        if &*self.name != "get" {
            return self.run(&self.name, arguments);
        }
        let [key, default] = arguments.bind(["key", "default"])?;
        Ok(if self.has(key.text()?)? { self.named(key.text()?) } else { default.or(Value::None) })
    }

    fn exists(&self) -> Result<bool> {
        Ok(self.name.is_empty() || self.has(&self.name)?)
    }
}

/// Runs a function that Salt also has as a filter. `first` is its name for the filtered value.
fn as_filter(filter: &str, first: &'static str, mut arguments: Arguments) -> Result<Value> {
    let value = arguments.required(first)?;
    filters::filter(filter)?.apply_alone(&value, arguments)
}

fn export_named(named: &[(Text, Value)]) -> Result<Map> {
    let named = named.iter().map(|(name, value)| Ok(((**name).into(), convert::export(value)?)));
    named.collect::<Result<_>>().map(Map)
}

fn ask_machine(context: &Context, Arguments { positional, named }: Arguments) -> Result<Value> {
    let Some(machine) = &context.globals.machine else {
        let what = if context.globals.is_reaction { "a reaction" } else { "pillar" };
        return fail!("only a minion can answer this, and {what} is rendered on the master");
    };
    if context.globals.machine_calls.fetch_add(1, Relaxed) >= MAX_MACHINE_CALLS {
        return fail!("templates asked the minion more than {MAX_MACHINE_CALLS} times");
    }
    let arguments = skosh_data::args::Arguments {
        positional: positional.iter().map(convert::export).collect::<Result<_>>()?,
        named: export_named(&named)?,
    };
    let answer = convert::import(&machine.call(context.name, &arguments).map_err(Error::new)?);
    // As in Salt, the rest of the run sees a grain that a template sets.
    let set = match (context.name, &answer) {
        ("grains.set" | "grains.delkey" | "grains.delval", Value::Dict(report)) => {
            report.get(&"changes".into())?
        }
        (name, _) => skosh_api::catalogue::sets_grains(name).then(|| answer.clone()),
    };
    if let (Some(Value::Dict(set)), Value::Dict(grains)) = (&set, &context.globals.grains) {
        for (name, value) in set.pairs()?.iter() {
            grains.insert(name.clone(), value.clone())?;
        }
    }
    Ok(answer)
}
