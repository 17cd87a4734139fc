//! `timezone.system`.

use super::zone;
use crate::{
    apply::{Done, State, Verdict, Would},
    modules::registry::StateBodies,
};

pub(super) const BODIES: StateBodies = &[("timezone.system", system)];

fn system(state: &mut State<'_>) -> Verdict {
    // As in Salt, `utc: False` leaves the hardware clock as it is.
    let (name, wants_utc) = (state.name, cfg!(unix) && state.allows("utc"));
    let is_set = zone::is(state.job, name).map_err(|problem| {
        format!("Unable to compare desired timezone '{name}' to system timezone: {problem}")
    })?;
    let (lacks_utc, mut comments) = (wants_utc && !zone::clock_is_utc(), Vec::new());
    if is_set && !lacks_utc {
        comments.push(format!("Timezone {name} already set"));
        comments.extend(wants_utc.then(|| format!("UTC already set to {name}")));
        return Ok(Done(comments.join(", ")));
    } else if state.test {
        comments.extend((!is_set).then(|| format!("Timezone {name} needs to be set")));
        comments.extend(lacks_utc.then(|| "UTC needs to be set to True".into()));
        return Ok(Would(comments.join(", ")));
    }
    if !is_set {
        zone::set(state.job, name)?;
        state.change("timezone", name);
        comments.push(format!("Set timezone {name}"));
    }
    if lacks_utc {
        zone::set_clock(state.job, true)?;
        state.change("utc", true);
        comments.push("Set UTC to True".into());
    }
    Ok(Done(comments.join(", ")))
}
