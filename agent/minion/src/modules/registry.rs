//! Joins the catalogue's entries to the bodies that each module registers.

use skosh_api::catalogue::{CATALOGUE, Function};
use skosh_host::settings::MinionSettings;

use super::MODULES;
#[cfg(feature = "state")]
use crate::apply::{Lookup, StateFn};
use crate::job::{FunctionResult, Invocation, Pending, context::BlockingFn, is_allowed};

#[derive(Clone, Copy)]
pub(super) enum FunctionBody {
    /// It returns at once. It must not block, since it runs on the agent's only thread.
    Now(fn(&Invocation<'_>) -> FunctionResult),
    /// It is a future on the agent's thread.
    Later(for<'a> fn(&'a Invocation<'a>) -> Pending<'a>),
    /// It runs on a worker thread.
    Blocking(BlockingFn),
}

/// A module's functions, by their full names.
pub(super) type FunctionBodies = &'static [(&'static str, FunctionBody)];

/// A module's states, by their full names. As in Salt, `MODULE.mod_watch` is what they do when
/// something that they watch has changed. It has no entry in the catalogue.
#[cfg(feature = "state")]
pub(super) type StateBodies = &'static [(&'static str, StateFn)];

/// The bodies of one of Salt's modules.
pub(super) struct Module {
    pub name: &'static str,
    pub functions: FunctionBodies,
    #[cfg(feature = "state")]
    pub states: StateBodies,
}

impl Module {
    /// A module with no bodies, for the fields that a registration leaves out.
    pub(super) const fn named(name: &'static str) -> Self {
        Self {
            name,
            functions: &[],
            #[cfg(feature = "state")]
            states: &[],
        }
    }
}

fn body<T: Copy>(name: &str, bodies: fn(&Module) -> &'static [(&'static str, T)]) -> Option<T> {
    let (prefix, _) = name.split_once('.')?;
    let module = MODULES.iter().find(|module| module.name == prefix)?;
    bodies(module).iter().find(|(other, _)| *other == name).map(|(_, body)| *body)
}

/// A built-in function, if this build has it for this system and the settings allow it.
pub(super) fn offered(settings: &MinionSettings, name: &str) -> Option<(Function, FunctionBody)> {
    let found = CATALOGUE.function(name).zip(body(name, |module| module.functions));
    found.filter(|_| is_allowed(settings, name))
}

/// Whether a job could call the function. It may look in `modules.d`, and so it blocks.
#[cfg(any(feature = "mine", feature = "module"))]
pub(super) fn exists(settings: &MinionSettings, name: &str) -> bool {
    offered(settings, name).is_some()
        || !skosh_api::catalogue::is_fixed_function(name)
            && super::custom::functions::find(settings, name).is_some()
}

/// Whether this build has a built-in state for this system, and the settings allow it.
pub(super) fn has_state(settings: &MinionSettings, name: &str) -> bool {
    let is_built = cfg_select! {
        feature = "state" => (STATES.built_in)(name).is_some(),
        _ => false,
    };
    is_built && is_allowed(settings, name)
}

/// How `apply` finds the bodies of states.
#[cfg(feature = "state")]
pub(super) const STATES: Lookup = Lookup {
    built_in: |name| body(name, |module| module.states),
    custom: |settings, name| {
        use super::custom::{functions, states};
        let program =
            (!skosh_api::catalogue::is_fixed_state(name)).then(|| functions::find(settings, name));
        program.flatten().and(Some((states::call, states::mod_watch)))
    },
    reported_name: cfg_select! {
        feature = "module" => super::module::states::reported_name,
        _ => |_| None,
    },
};
