//! `service.masked` and `service.unmasked`.

use skosh_data::map;

use crate::{
    apply::{Done, State, Verdict, Would},
    system::services::Service,
};

pub(super) fn keep(state: &mut State<'_>, masks: bool) -> Verdict {
    set(state, masks, state.flag("runtime"))
}

/// Lifts a mask for `service.running`, and gives a line for its comment. As in Salt, this is not
/// among the changes, which would keep `watch` from restarting the service.
pub(super) fn lift(state: &mut State<'_>) -> String {
    let outcome = set(state, false, state.flag("unmask_runtime"));
    state.changes.0.clear();
    outcome.map_or_else(|error| error.to_string(), |(Done(line) | Would(line))| line)
}

fn set(state: &mut State<'_>, masks: bool, is_runtime: bool) -> Verdict {
    let name = state.name;
    let service = Service::new(state.job, name)?;
    let scope = if is_runtime { "runtime " } else { "" };
    let verb = if masks { "mask" } else { "unmask" };
    if !crate::system::files::has_program("systemctl") {
        return Err("Service masking not available on this minion".into());
    } else if service.is_masked(is_runtime) == masks {
        let tense = if masks { "is" } else { "was" };
        return Ok(Done(format!("Service {name} {tense} already {scope}{verb}ed")));
    } else if !state.test {
        service.set_masked(masks, is_runtime)?;
        if service.is_masked(is_runtime) != masks {
            return Err(format!("Failed to {verb} service {name}").into());
        }
    }
    state.change(&format!("{scope}masked"), map! { "old" => !masks, "new" => masks });
    Ok(match state.test {
        true => Would(format!("Service {name} would be {scope}{verb}ed")),
        false => Done(format!("Service {name} was {scope}{verb}ed")),
    })
}
