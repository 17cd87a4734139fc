//! `state.sls_id`: the part of a plan that one id needs.

use skosh_api::plan::{LowState, RequisiteKind, Role};
use skosh_data::{output::python_str, value::Value};

use super::Compiler;
use crate::{Compiled, Errors};

impl Compiler {
    pub fn sls_id(mut self, id: &str, mods: &Value) -> Result<Compiled, Errors> {
        let high = self.high(&self.named(mods))?;
        let states = needed_by(id, self.ordered(high)?);
        if states.is_empty() {
            let (mods, env) = (python_str(mods), self.env());
            return Err(vec![format!(
                "No matches for ID '{id}' found in SLS '{mods}' within saltenv '{env}'"
            )]);
        }
        Ok(self.resolve(states))
    }
}

/// The states of `id` and all that they wait for. As in Salt, nothing listens in such a run.
fn needed_by(id: &str, mut states: Vec<LowState>) -> Vec<LowState> {
    let mut is_needed: Vec<_> = states.iter().map(|low| low.id == id).collect();
    // Every other requisite points backwards, so one pass finds them all.
    for (index, low) in states.iter_mut().enumerate().rev() {
        low.requisites.retain(|requisite| requisite.kind != RequisiteKind::Listen);
        if is_needed[index] {
            targets(low).for_each(|target| is_needed[*target] = true);
        }
    }
    let (mut kept, mut places) = (Vec::new(), Vec::new());
    for (mut low, is_needed) in states.into_iter().zip(is_needed) {
        places.push(kept.len());
        if is_needed {
            targets(&mut low).for_each(|target| *target = places[*target]);
            kept.push(low);
        }
    }
    kept
}

/// Every index by which a state refers to another.
fn targets(low: &mut LowState) -> impl Iterator<Item = &mut usize> {
    let check = if let Role::Checked(check) = &mut low.role { Some(check) } else { None };
    low.requisites.iter_mut().map(|requisite| &mut requisite.index).chain(check)
}
