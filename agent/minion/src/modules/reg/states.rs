//! The states of `reg`.

use std::io::{self, ErrorKind};

use skosh_data::{map, value::Value};
use skosh_os::registry::{Data, KeyPath};

use crate::{
    apply::{Done, State, Verdict, Would},
    job::arguments::text,
    modules::registry::StateBodies,
    system::Error,
};

pub(super) const BODIES: StateBodies = &[("reg.absent", absent), ("reg.present", present)];

/// Returns the key, the value's name, and the value's data if it exists.
fn look_up(state: &State<'_>) -> Result<(KeyPath, String, Option<Data>), Error> {
    let (hive, path) = state.name.split_once('\\').unwrap_or((state.name, ""));
    let place = KeyPath {
        hive: hive.into(),
        path: path.into(),
        view_32bit: state.flag("use_32bit_registry"),
    };
    let name = state.text("vname").unwrap_or_default();
    match place.read().and_then(|key| key.get(&name)) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(problem(state, &error).into()),
        found => Ok((place, name, found.ok())),
    }
}

fn problem(state: &State<'_>, error: &io::Error) -> String {
    format!("{error} ({})", state.name)
}

fn title(name: &str) -> &str {
    if name.is_empty() { "(Default)" } else { name }
}

fn present(state: &mut State<'_>) -> Verdict {
    let (key, (place, name, old)) = (state.name, look_up(state)?);
    let kind = state.text("vtype").unwrap_or_else(|| "REG_SZ".into());
    let data = || {
        Data::new(&kind, state.get("vdata"), text)
            .map_err(|problem| format!("The vtype '{kind}' {problem}"))
    };
    let (value, entry) = (data()?.into_value(), title(&name));
    if old.is_some_and(|old| old.type_name() == Some(&kind) && old.into_value() == value) {
        return Ok(Done(format!("{entry} in {key} is already present")));
    } else if !state.test {
        let data = data()?;
        place
            .create(false)
            .and_then(|key| key.set(&name, &data))
            .map_err(|error| problem(state, &error))?;
    }
    let change = map! {
        "Key" => key, "Entry" => entry, "Value" => value, "Owner" => Value::Nil,
        "Perms" => map! { "Grant" => Value::Nil, "Deny" => Value::Nil }, "Inheritance" => true,
    };
    let done = if state.test { "Will add" } else { "Added" };
    state.change("reg", map! { done => change });
    Ok(if state.test { Would } else { Done }(format!("{done} {entry} to {key}")))
}

fn absent(state: &mut State<'_>) -> Verdict {
    let (key, (place, name, old)) = (state.name, look_up(state)?);
    let change = map! { "Key" => key, "Entry" => title(&name) };
    if old.is_none() {
        Ok(Done(format!("{key} is already absent")))
    } else if state.test {
        state.change("reg", map! { "Will remove" => change });
        Ok(Would(format!("Will remove {} from {key}", title(&name))))
    } else {
        place.change().and_then(|key| key.delete(&name)).map_err(|error| problem(state, &error))?;
        state.change("reg", map! { "Removed" => change });
        Ok(Done(format!("Removed {} from {}", place.path, place.hive)))
    }
}
