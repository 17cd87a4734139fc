//! The states of `locale`.

use super::locales;
use crate::{
    apply::{Done, State, Verdict, Would},
    modules::registry::StateBodies,
};

pub(super) const BODIES: StateBodies = &[("locale.present", present), ("locale.system", system)];

fn present(state: &mut State<'_>) -> Verdict {
    let name = locales::valid(state.name)?;
    if locales::is_available(state.job, name)? {
        return Ok(Done(format!("Locale {name} is already present")));
    } else if state.test {
        return Ok(Would(format!("Locale {name} needs to be generated")));
    }
    locales::generate(state.job, name)
        .map_err(|problem| format!("Failed to generate locale {name}\n{problem}"))?;
    state.change("locale", name);
    Ok(Done(format!("Generated locale {name}")))
}

fn system(state: &mut State<'_>) -> Verdict {
    let name = locales::valid(state.name)?;
    if locales::current()? == name {
        return Ok(Done(format!("System locale {name} already set")));
    } else if state.test {
        return Ok(Would(format!("System locale {name} needs to be set")));
    }
    locales::set(state.job, name)
        .map_err(|problem| format!("Failed to set system locale: {problem}"))?;
    state.change("locale", name);
    Ok(Done(format!("Set system locale {name}")))
}
