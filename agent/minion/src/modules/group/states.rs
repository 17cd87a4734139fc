//! The states of `group`.

use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_os::machine::Group;

use crate::{
    apply::{Done, State, Verdict, Would},
    modules::{
        accounts::{Failures, forecast, names, run, valid},
        registry::StateBodies,
    },
    system::Error,
};

pub(super) const BODIES: StateBodies = &[("group.absent", absent), ("group.present", present)];

/// What is asked of a group, or the part of that which it lacks.
struct Wanted {
    gid: Option<u32>,
    members: Option<Vec<String>>,
    joining: Vec<String>,
    leaving: Vec<String>,
}

impl Wanted {
    fn read(state: &State<'_>) -> Result<Self, Error> {
        let users = |argument| names(state, argument, "user name");
        let wanted = Self {
            gid: state.count("gid")?,
            members: state.has("members").then(|| users("members")).transpose()?,
            joining: users("addusers")?,
            leaving: users("delusers")?,
        };
        if wanted.members.is_some() && (state.has("addusers") || state.has("delusers")) {
            return Err("Error: Conflicting options \"members\" with \"addusers\" and/or \
                        \"delusers\" can not be used together."
                .into());
        } else if wanted.joining.iter().any(|user| wanted.leaving.contains(user)) {
            return Err("Error. Same user(s) can not be added and deleted simultaneously".into());
        }
        Ok(wanted)
    }

    fn lacking_in(&self, group: &Group) -> Self {
        let is_member = |user: &&String| group.members.contains(user);
        let differ = |members: &Vec<String>| {
            !members.iter().all(|user| is_member(&user))
                || !group.members.iter().all(|user| members.contains(user))
        };
        Self {
            gid: self.gid.filter(|gid| *gid != group.gid),
            members: self.members.clone().filter(differ),
            joining: self.joining.iter().filter(|user| !is_member(user)).cloned().collect(),
            leaving: self.leaving.iter().filter(is_member).cloned().collect(),
        }
    }

    fn described(&self) -> Map {
        let list = |users: &Vec<String>| Value::from_iter(users.iter().map(String::as_str));
        let some = |users: &Vec<String>| (!users.is_empty()).then(|| list(users));
        let entries = [
            ("gid", self.gid.map(Value::from)),
            ("members", self.members.as_ref().map(list)),
            ("addusers", some(&self.joining)),
            ("delusers", some(&self.leaving)),
        ];
        Map(entries.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect())
    }
}

fn absent(state: &mut State<'_>) -> Verdict {
    let name = valid("group name", state.name)?;
    if Group::named(name).is_none() {
        return Ok(Done("Group not present".into()));
    } else if state.test {
        return Ok(Would(format!("Group {name} is set for removal")));
    }
    run(state, &["groupdel"])
        .map_err(|problem| format!("Failed to remove group {name}\n{problem}"))?;
    state.change(name, "");
    Ok(Done(format!("Removed group {name}")))
}

fn present(state: &mut State<'_>) -> Verdict {
    let (name, wanted) = (valid("group name", state.name)?, Wanted::read(state)?);
    let Some(group) = Group::named(name) else { return create(state, &wanted) };
    let lacking = wanted.lacking_in(&group);
    let described = lacking.described();
    let comment = forecast("group", &described);
    if described.is_empty() {
        return Ok(Done(format!("Group {name} is present and up to date")));
    } else if state.test {
        return Ok(Would(comment));
    }

    let mut failures = Failures::default();
    if let Some(gid) = lacking.gid {
        let option = if state.flag("non_unique") { "-og" } else { "-g" };
        failures.note(run(state, &["groupmod", option, &gid.to_string()]));
    }
    if let Some(members) = &lacking.members {
        failures.note(run(state, &["gpasswd", "--members", &members.join(",")]));
    }
    for (option, users) in [("--add", &lacking.joining), ("--delete", &lacking.leaving)] {
        users.iter().for_each(|user| failures.note(run(state, &["gpasswd", option, user])));
    }
    if verified(state, &wanted).is_none() {
        return Err(failures.below(comment + "Some changes could not be applied").into());
    }
    state.change("Final", "All changes applied successfully");
    Ok(Done(comment))
}

fn create(state: &mut State<'_>, wanted: &Wanted) -> Verdict {
    let (name, may_share_gid) = (state.name, state.flag("non_unique"));
    if state.test {
        return Ok(Would(format!("Group {name} set to be added")));
    } else if let Some(owner) = wanted.gid.filter(|_| !may_share_gid).and_then(Group::numbered) {
        let Group { name: owner, gid, .. } = owner;
        return Err(format!(
            "Group {name} is not present but gid {gid} is already taken by group {owner}"
        )
        .into());
    }
    let gid = wanted.gid.map(|gid| gid.to_string());
    let mut words = vec!["groupadd"];
    if let Some(gid) = &gid {
        words.extend([if may_share_gid { "-og" } else { "-g" }, gid]);
    }
    words.extend(state.flag("system").then_some("-r"));
    run(state, &words)
        .map_err(|problem| format!("Failed to create new group {name}\n{problem}"))?;

    let mut failures = Failures::default();
    let members = wanted.members.as_ref().unwrap_or(&wanted.joining);
    if !members.is_empty() {
        failures.note(run(state, &["gpasswd", "--members", &members.join(",")]));
    }
    let Some(Group { gid, members, .. }) = verified(state, wanted).filter(|_| failures.is_empty())
    else {
        let comment =
            format!("Group {name} has been created but, some changes could not be applied");
        return Err(failures.below(comment).into());
    };
    let members = Value::from_iter(members);
    let about = map! { "name" => name, "passwd" => "x", "gid" => gid, "members" => members };
    state.changes = about.as_map().cloned().unwrap_or_default();
    Ok(Done(format!("New group {name} created")))
}

/// The group, if it is now as wanted. Otherwise what it still lacks is reported.
fn verified(state: &mut State<'_>, wanted: &Wanted) -> Option<Group> {
    let group = Group::named(state.name)?;
    let lacking = wanted.lacking_in(&group).described();
    if lacking.is_empty() {
        return Some(group);
    }
    state.change("Failed", lacking);
    None
}
