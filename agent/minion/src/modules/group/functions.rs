//! The functions of `group`.

use skosh_data::value::Value;

use crate::{
    job::{FunctionResult, JobContext, ok},
    modules::{
        accounts::{id, subject, succeeded},
        registry::{FunctionBodies, FunctionBody::Blocking},
    },
    system::{
        Result,
        accounts::{Group, GroupChange, valid},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("group.add", Blocking(add)),
    ("group.adduser", Blocking(|job| change(job, &GroupChange::Join(member(job)?)))),
    #[cfg(unix)]
    ("group.chgid", Blocking(chgid)),
    ("group.delete", Blocking(|job| change(job, &GroupChange::Remove))),
    ("group.deluser", Blocking(deluser)),
    ("group.getent", Blocking(getent)),
    ("group.info", Blocking(|job| ok(find(job)?.map(Group::into_map).unwrap_or_default()))),
    #[cfg(windows)]
    ("group.list_groups", Blocking(list_groups)),
    ("group.members", Blocking(members)),
];

fn find(job: &JobContext) -> Result<Option<Group>> {
    let (accounts, name) = subject(job)?;
    accounts.group(&name)
}

fn change(job: &JobContext, change: &GroupChange) -> FunctionResult {
    let (accounts, name) = subject(job)?;
    succeeded(job, accounts.change_group(&name, change))
}

fn member(job: &JobContext) -> Result<String> {
    let user = job.arguments.text("username").unwrap_or_default();
    Ok(subject(job)?.0.member_name(valid("user name", &user)?))
}

fn add(job: &JobContext) -> FunctionResult {
    let (may_share, is_system) = (job.arguments.flag("non_unique")?, job.arguments.flag("system")?);
    change(job, &GroupChange::Add { gid: id(job, "gid")?, may_share, is_system })
}

#[cfg(unix)]
fn chgid(job: &JobContext) -> FunctionResult {
    let gid = id(job, "gid")?.ok_or("The argument 'gid' must be given")?;
    if find(job)?.is_some_and(|group| group.gid == Some(gid)) {
        return ok(true);
    }
    change(job, &GroupChange::Gid { gid, may_share: job.arguments.flag("non_unique")? })
}

fn deluser(job: &JobContext) -> FunctionResult {
    let user = member(job)?;
    match find(job)?.is_some_and(|group| group.members.contains(&user)) {
        true => change(job, &GroupChange::Leave(user)),
        false => ok(cfg!(unix)),
    }
}

fn members(job: &JobContext) -> FunctionResult {
    let mut users = job.arguments.list("members_list");
    users.retain(|user| !user.is_empty());
    users.iter().try_for_each(|user| valid("user name", user).map(drop))?;
    change(job, &GroupChange::Members(users))
}

fn getent(job: &JobContext) -> FunctionResult {
    ok(Value::from_iter(subject(job)?.0.groups()?.into_iter().map(Group::into_map)))
}

#[cfg(windows)]
fn list_groups(job: &JobContext) -> FunctionResult {
    ok(Value::from_iter(subject(job)?.0.groups()?.into_iter().map(|group| group.name)))
}
