//! The states of `group`.

use skosh_data::value::{Map, Value};

use crate::{
    apply::{Done, State, Verdict, Would},
    modules::{
        accounts::{Failures, accounts_of, forecast, names},
        registry::StateBodies,
    },
    system::{
        Error,
        accounts::{Group, GroupChange, valid},
    },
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
        let accounts = accounts_of(state)?;
        let users = |argument| -> Result<Vec<_>, Error> {
            Ok(names(state, argument, "user name")?
                .iter()
                .map(|it| accounts.member_name(it))
                .collect())
        };
        #[cfg(windows)]
        if state.flag("gid") {
            return Err(crate::modules::accounts::not_on_windows("gid"));
        }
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
            gid: self.gid.filter(|gid| group.gid.is_some_and(|old| old != *gid)),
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

fn find(state: &State<'_>) -> Result<Option<Group>, Error> {
    accounts_of(state)?.group(state.name)
}

fn change(state: &State<'_>, change: GroupChange) -> Result<(), Error> {
    accounts_of(state)?.change_group(state.name, &change)
}

fn absent(state: &mut State<'_>) -> Verdict {
    let name = valid("group name", state.name)?;
    if find(state)?.is_none() {
        return Ok(Done("Group not present".into()));
    } else if state.test {
        return Ok(Would(format!("Group {name} is set for removal")));
    }
    change(state, GroupChange::Remove)
        .map_err(|problem| format!("Failed to remove group {name}\n{problem}"))?;
    state.change(name, "");
    Ok(Done(format!("Removed group {name}")))
}

fn present(state: &mut State<'_>) -> Verdict {
    let (name, wanted) = (valid("group name", state.name)?, Wanted::read(state)?);
    let Some(group) = find(state)? else { return create(state, &wanted) };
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
        failures.note(change(state, GroupChange::Gid { gid, may_share: state.flag("non_unique") }));
    }
    let joining = lacking.joining.into_iter().map(GroupChange::Join);
    let leaving = lacking.leaving.into_iter().map(GroupChange::Leave);
    for step in lacking.members.map(GroupChange::Members).into_iter().chain(joining).chain(leaving)
    {
        failures.note(change(state, step));
    }
    if verified(state, &wanted)?.is_none() {
        return Err(failures.below(comment + "Some changes could not be applied").into());
    }
    state.change("Final", "All changes applied successfully");
    Ok(Done(comment))
}

fn create(state: &mut State<'_>, wanted: &Wanted) -> Verdict {
    let (name, may_share, is_system) = (state.name, state.flag("non_unique"), state.flag("system"));
    if state.test {
        return Ok(Would(format!("Group {name} set to be added")));
    } else if let Some(gid) = wanted.gid.filter(|_| !may_share)
        && let Some(owner) = accounts_of(state)?.owner_of_gid(gid)
    {
        return Err(format!(
            "Group {name} is not present but gid {gid} is already taken by group {owner}"
        )
        .into());
    }
    change(state, GroupChange::Add { gid: wanted.gid, may_share, is_system })
        .map_err(|problem| format!("Failed to create new group {name}\n{problem}"))?;

    let mut failures = Failures::default();
    let members = wanted.members.as_ref().unwrap_or(&wanted.joining);
    if !members.is_empty() {
        failures.note(change(state, GroupChange::Members(members.clone())));
    }
    let Some(group) = verified(state, wanted)?.filter(|_| failures.is_empty()) else {
        let comment =
            format!("Group {name} has been created but, some changes could not be applied");
        return Err(failures.below(comment).into());
    };
    state.changes = group.into_map();
    Ok(Done(format!("New group {name} created")))
}

/// The group, if it is now as wanted. Otherwise what it still lacks is reported.
fn verified(state: &mut State<'_>, wanted: &Wanted) -> Result<Option<Group>, Error> {
    let Some(group) = find(state)? else { return Ok(None) };
    let lacking = wanted.lacking_in(&group).described();
    if lacking.is_empty() {
        return Ok(Some(group));
    }
    state.change("Failed", lacking);
    Ok(None)
}
