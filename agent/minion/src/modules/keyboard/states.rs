//! The states of `keyboard`.

use super::functions;
use crate::{
    apply::{Done, State, Verdict, Would},
    modules::registry::StateBodies,
};

pub(super) const BODIES: StateBodies = &[("keyboard.system", system)];

fn system(state: &mut State<'_>) -> Verdict {
    let name = state.name;
    functions::check(name)?;
    if functions::current()? == name {
        return Ok(Done(format!("System layout {name} already set")));
    } else if state.test {
        return Ok(Would(format!("System layout {name} needs to be set")));
    }
    functions::set(state.job, name)?;
    state.change("layout", name);
    Ok(Done(format!("Set system keyboard layout {name}")))
}
