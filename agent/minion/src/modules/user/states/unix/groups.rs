//! The groups that a user is in.

use skosh_data::value::{Map, Value};
use skosh_os::machine::{Account, Group};

use super::{Step, account::primary_group};
use crate::{
    apply::{State, each},
    job::arguments::text,
    modules::accounts::names,
    system::{Error, accounts::UserChange},
};

/// The groups that are asked for.
pub(super) struct Memberships {
    /// Those of `groups` that exist.
    required: Vec<String>,
    /// Those of `optional_groups` that exist.
    optional: Vec<String>,
    /// Those of `groups` that do not. In a dry run an earlier state may be about to add them.
    missing: Vec<String>,
}

fn gid_of(name: &str) -> Option<i64> {
    Some(Group::named(name)?.gid.into())
}

impl Memberships {
    pub(super) fn read(state: &State<'_>) -> Result<Self, Error> {
        let split = |argument| -> Result<(Vec<_>, Vec<_>), Error> {
            let all = names(state, argument, "group name")?;
            Ok(all.into_iter().partition(|name| Group::named(name).is_some()))
        };
        let ((required, missing), (optional, _)) = (split("groups")?, split("optional_groups")?);
        let memberships = Self { required, optional, missing };
        match memberships.pending().filter(|_| !state.test) {
            Some(names) => Err(format!("The following group(s) are not present: {names}").into()),
            None => Ok(memberships),
        }
    }

    pub(super) fn pending(&self) -> Option<String> {
        (!self.missing.is_empty()).then(|| self.missing.join(","))
    }

    pub(super) fn requires(&self, group: &str) -> bool {
        self.listed().iter().any(|it| it == group)
    }

    fn listed(&self) -> Vec<String> {
        [&self.required[..], &self.optional].concat()
    }

    /// The step for a user who has just been added. It takes none to be in the primary group alone.
    pub(super) fn first_step(&self, user: &str) -> Option<Step> {
        let primary = Account::named(user).and_then(|account| Group::numbered(account.gid));
        let is_primary = |name: &String| primary.as_ref().is_some_and(|group| group.name == *name);
        let listed = self.listed();
        (!listed.iter().all(is_primary)).then(|| setting(false, listed))
    }

    /// The step for an existing user. Groups are compared by their ids, since two names may share one.
    pub(super) fn step(&self, state: &State<'_>, user: &Map) -> Option<Step> {
        let removes = state.allows("remove_groups");
        let mut current: Vec<_> = each(user.get("groups")?).iter().map(text).collect();
        let mut wanted = self.listed();
        if !removes || !state.has("groups") && self.optional.is_empty() {
            wanted.extend_from_slice(&current);
        }
        // The old primary group stays among the wanted, so a user whose groups are left alone keeps it.
        let old_primary = user.get("gid")?.as_int();
        let primary = primary_group(state).map_or(old_primary, |group| group.as_int());
        wanted.retain(|name| gid_of(name) != primary);
        current.retain(|name| ![primary, old_primary].contains(&gid_of(name)));
        // Being in the group of one's own name is never a reason for a change.
        if !wanted.iter().any(|name| name == state.name) {
            current.retain(|name| name != state.name);
        }

        let [has, needs] =
            [&current, &wanted].map(|names| Vec::from_iter(names.iter().map(|it| gid_of(it))));
        let is_met = needs.iter().all(|gid| has.contains(gid))
            && (!removes || has.iter().all(|gid| needs.contains(gid)));
        (!is_met).then(|| setting(!removes, wanted))
    }
}

fn setting(appends: bool, mut names: Vec<String>) -> Step {
    names.sort();
    names.dedup();
    Step::new("groups", Value::from_iter(names.clone()), UserChange::Groups { names, appends })
}
