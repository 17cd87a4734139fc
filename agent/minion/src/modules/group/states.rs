//! The states of `group`.

use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_os::machine::Group;

use crate::{
    apply::{Done, State, Verdict, Would},
    modules::{
        accounts::{add, forecast, names, run, valid},
        registry::StateBodies,
    },
};

pub(super) const BODIES: StateBodies = &[("group.present", present)];

fn present(state: &mut State<'_>) -> Verdict {
    let (name, gid) = (valid("group name", state.name)?, state.count("gid")?);
    let [members, joining, leaving] =
        ["members", "addusers", "delusers"].map(|it| names(state, it, "user name"));
    let (members, joining, leaving) = (members?, joining?, leaving?);
    if state.has("members") && (state.has("addusers") || state.has("delusers"))
        || joining.iter().any(|it| leaving.contains(it))
    {
        return Err("Conflicting options: \"members\" goes with neither \"addusers\" nor \"delusers\", and no user can be in both of those".into());
    }
    let old = Group::named(name);
    let mut now = Vec::new();
    old.iter().flat_map(|old| &old.members).for_each(|member| add(&mut now, member));
    let mut wanted = if state.has("members") { members } else { now.clone() };
    joining.iter().for_each(|member| add(&mut wanted, member));
    wanted.retain(|member| !leaving.contains(member));
    let gid = gid.filter(|gid| old.as_ref().is_none_or(|old| old.gid != *gid));

    let mut changes = Map::new();
    changes.0.extend(gid.map(|gid| ("gid".into(), gid.into())));
    if wanted != now && state.has("members") {
        changes.insert("members", state.get("members").clone());
    }
    for (key, list, is_member) in [("addusers", joining, false), ("delusers", leaving, true)] {
        let list: Vec<_> =
            list.into_iter().filter(|it| now.contains(it) == is_member).map(Value::from).collect();
        changes.0.extend((!list.is_empty()).then(|| (key.into(), list.into())));
    }
    match old {
        Some(_) if changes.is_empty() => {
            return Ok(Done(format!("Group {name} is present and up to date")));
        }
        Some(_) if state.test => return Ok(Would(forecast("group", &changes))),
        None if state.test => return Ok(Would(format!("Group {name} set to be added"))),
        _ => {}
    }

    let mut options = gid.map(|gid| vec!["-g".into(), gid.to_string()]).unwrap_or_default();
    options.extend((gid.is_some() && state.flag("non_unique")).then(|| "-o".into()));
    if old.is_none() {
        options.extend(state.flag("system").then(|| "-r".into()));
        run(state, "groupadd", options)?;
    } else if gid.is_some() {
        run(state, "groupmod", options)?;
    }
    if wanted != now {
        run(state, "gpasswd", vec!["--members".into(), wanted.join(",")])?;
    }
    if old.is_some() {
        state.change("Final", "All changes applied successfully");
        return Ok(Done(forecast("group", &changes)));
    }
    let new = Group::named(name).ok_or_else(|| format!("Failed to create new group {name}"))?;
    let about = map! { "name" => name, "passwd" => "x", "gid" => new.gid, "members" => Value::from_iter(new.members) };
    state.changes = about.as_map().cloned().unwrap_or_default();
    Ok(Done(format!("New group {name} created")))
}
