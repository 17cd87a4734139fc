//! Finds the body of a state, and checks the state's arguments against the catalogue.

use skosh_api::{
    catalogue,
    catalogue::CATALOGUE,
    plan::{LowState, slots},
};
use skosh_data::value::Value;
use skosh_host::settings::MinionSettings;

use super::{State, StateError, Verdict};
use crate::job::{arguments::text, is_allowed};

pub(crate) type StateFn = fn(&mut State<'_>) -> Verdict;

/// What a run needs from the modules, which are a layer above this one.
pub(crate) struct Lookup {
    /// The body of a state by its full name, if this build has one. It also finds `MODULE.mod_watch`.
    pub built_in: fn(&str) -> Option<StateFn>,
    /// The body and the `mod_watch` of a state that a program in `modules.d` provides.
    pub custom: fn(&MinionSettings, &str) -> Option<(StateFn, StateFn)>,
    /// The `name` in a state's result, where that is not the state's own name.
    pub reported_name: fn(&LowState) -> Option<Value>,
}

impl Lookup {
    pub(super) fn mod_watch(&self, low: &LowState) -> Option<StateFn> {
        (self.built_in)(&format!("{}.mod_watch", low.state))
    }

    /// The body of the state, or its `mod_watch` if it `reacts`, once its arguments have passed.
    pub(super) fn body(&self, state: &mut State<'_>, reacts: bool) -> Result<StateFn, StateError> {
        let (low, settings, name) = (state.low, &state.job.settings, state.low.full_name());
        if !is_allowed(settings, &name) {
            return Err(format!("State '{name}' is not allowed by this minion's settings").into());
        }
        if let Some((body, mod_watch)) = (self.custom)(settings, &name) {
            return Ok(if reacts { mod_watch } else { body });
        }
        let Some(entry) = CATALOGUE.state(&name) else {
            return match &low.error {
                Some(error) => Err(error.as_str().into()),
                None => Err(StateError::unsupported(format!(
                    "State '{name}' was not found in SLS '{}'\nReason: '{name}' is not supported \
                     by Skosh, and modules.d has no program for it.\n{}\n",
                    low.sls,
                    CATALOGUE.advice_for_state(&name)
                ))),
            };
        };
        check_arguments(state, entry)?;
        let body = (self.built_in)(&name).ok_or_else(|| {
            let reason = match entry.systems.include_this_one() {
                true => format!("in this build, which leaves out the module '{}'", low.state),
                false => "on this system".into(),
            };
            StateError::unsupported(format!("State '{name}' is not supported by Skosh {reason}"))
        })?;
        if !reacts {
            return Ok(body);
        }
        self.mod_watch(low).ok_or_else(|| {
            format!("State '{}.mod_watch' was not found in SLS '{}'\n", low.state, low.sls).into()
        })
    }
}

/// Fails on an argument that is refused, and warns of one that is unknown.
fn check_arguments(state: &mut State<'_>, entry: &catalogue::State) -> Result<(), StateError> {
    let name = entry.name;
    let refuse =
        |what: String| Err(StateError::unsupported(format!("{what} is not supported by Skosh")));
    for (key, value) in state.low.arguments.iter() {
        let key = text(key);
        // A master of the first release does not say which text was written as a slot.
        if !state.low.has_slots && value.as_str().is_some_and(|it| it.starts_with(slots::PREFIX)) {
            return refuse(format!("The slot in the argument '{key}'"));
        }
        match entry.argument(&key) {
            Some(group) if group.refuses(&key, value) => {
                return refuse(format!("The argument '{key}' of {name}"));
            }
            Some(_) => {}
            None if entry.templated && key == "template" => {}
            None => state
                .warnings
                .push(format!("{name} has no argument '{key}': it was ignored").into()),
        }
    }
    Ok(())
}
