//! The states of `event`.

use crate::{
    apply::{Done, State, Verdict, Would},
    modules::{cmd::states::wait, registry::StateBodies},
};

pub(super) const BODIES: StateBodies = &[
    ("event.fire_master", send),
    ("event.mod_watch", send),
    ("event.send", send),
    ("event.wait", wait),
];

fn send(state: &mut State<'_>) -> Verdict {
    if state.allows("show_changed") {
        state.change("tag", state.name);
        state.change("data", state.get("data").clone());
    }
    if state.test {
        return Ok(Would("Event would have been fired".into()));
    }
    // Any other argument of the state becomes a part of the event's data.
    let mut arguments = state.own_arguments();
    arguments.remove("show_changed");
    let options = state.pick(&["with_env", "with_grains", "with_pillar"]);
    options.0.into_iter().for_each(|(name, value)| arguments.insert(name, value));
    state.call("event.send", vec![state.name.into()], arguments)?;
    Ok(Done("Event fired".into()))
}
