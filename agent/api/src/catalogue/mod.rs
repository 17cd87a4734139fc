//! The one place that knows each function and state: its name, summary and arguments, whether it
//! only reads, whether it is urgent, its outputter and its systems.
//!
//! The minion dispatches and binds by it, `sys.doc` and the manual are made from it, and the master
//! reads it to schedule jobs, print results and run `state.check`. The bodies are in the minion.
//!
//! `modules/` has a file for each of Salt's modules. To add a function or a state, give it an entry
//! there, in the order of the names, and write its body in the minion's folder of the same name.

mod fixed;
mod function;
mod grains;
mod modules;
mod packed;
mod state;
#[cfg(test)]
mod tests;

use skosh_data::{output::Format, text::nearest};

pub use self::{
    fixed::{is_fixed_function, is_fixed_state},
    function::{Function, GrainsNeeded},
    grains::{SALT_VERSION, lacking_grain, sets_grains},
    state::{Arguments, COMMON_ARGUMENTS, State, TEMPLATE_ARGUMENTS},
};

/// Everything that a minion of this version can have. A build may leave modules out.
pub static CATALOGUE: Catalogue = Catalogue { modules: &packed::MODULES };

/// The entries as they are written, with their parameters in groups. Only the manual needs that, and
/// a program that uses this grows by 200 kB.
pub const MODULES: &[Module] = modules::ALL;

#[derive(Clone, Copy, Debug)]
pub struct Catalogue {
    /// These are in the order of their names.
    modules: &'static [packed::Packed],
}

/// The execution module and the state module that Salt knows by one name.
#[derive(Clone, Copy, Debug)]
pub struct Module {
    pub name: &'static str,
    pub functions: &'static [Function],
    pub states: &'static [State],
}

/// The operating systems on which a function or a state exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Systems {
    All,
    Unix,
    Windows,
}

impl Systems {
    /// Whether they include the system that this program was built for.
    pub fn include_this_one(self) -> bool {
        match self {
            Self::All => true,
            Self::Unix => cfg!(unix),
            Self::Windows => cfg!(windows),
        }
    }
}

impl Catalogue {
    pub fn functions(&self) -> impl Iterator<Item = Function> + use<> {
        self.modules.iter().flat_map(|it| packed::records(it.functions)).map(packed::function)
    }

    pub fn states(&self) -> impl Iterator<Item = &'static State> + use<> {
        self.modules.iter().flat_map(|module| module.states)
    }

    pub fn function(&self, name: &str) -> Option<Function> {
        let mut records = packed::records(self.module_of(name)?.functions);
        records.find(|record| packed::is_named(record, name)).map(packed::function)
    }

    pub fn state(&self, name: &str) -> Option<&'static State> {
        self.module_of(name)?.states.iter().find(|state| state.name == name)
    }

    /// The entry of a function, or the defaults for one that a program in `modules.d` may serve.
    pub fn function_or_default(&self, name: &str) -> Function {
        self.function(name).unwrap_or(Function::DEFAULT)
    }

    /// See [`Function::urgent`].
    pub fn is_urgent(&self, function: &str) -> bool {
        self.function(function).is_some_and(|function| function.urgent)
    }

    /// Whether the function's first argument is the id of another job.
    pub fn takes_jid(&self, function: &str) -> bool {
        let first = self.function(function).and_then(|function| function.parameters().next());
        first.is_some_and(|parameter| parameter.name == "jid")
    }

    /// How the result of a function is printed when no `--out` is given. Any name has an answer.
    pub fn outputter(&self, function: &str) -> Format {
        self.function_or_default(function).outputter
    }

    /// What someone can do about a function that is not here, in sentences.
    pub fn advice_for_function(&self, name: &str) -> String {
        advice(nearest(name, &mut self.functions().map(|function| function.name)))
    }

    pub fn advice_for_state(&self, name: &str) -> String {
        advice(nearest(name, &mut self.states().map(|state| state.name)))
    }

    /// See [`State::templated`].
    pub fn is_templated(&self, state: &str) -> bool {
        self.state(state).is_some_and(|state| state.templated)
    }

    fn module_of(&self, name: &str) -> Option<&'static packed::Packed> {
        let (prefix, _) = name.split_once('.')?;
        self.modules.iter().find(|module| module.name == prefix)
    }
}

fn advice(nearest: Option<&str>) -> String {
    let nearest = nearest.map(|name| format!("The nearest name is {name}. ")).unwrap_or_default();
    nearest + "Use cmd.run, or a program in modules.d, for what Skosh lacks."
}
