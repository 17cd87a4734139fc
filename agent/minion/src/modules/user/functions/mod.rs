//! The functions of `user`. Those that change an account are in a file for each system.

#[cfg(unix)]
pub(super) mod unix;
#[cfg(windows)]
pub(in crate::modules) mod windows;

use skosh_data::value::Value;

#[cfg(unix)]
use self::unix::{add, chfullname, chgroups, chhome, delete, set_name};
#[cfg(windows)]
use self::windows::{add, chfullname, chgroups, chhome, delete, set_name};
use crate::{
    job::{FunctionResult, JobContext, ok},
    modules::{
        accounts::{subject, succeeded},
        registry::{FunctionBodies, FunctionBody::Blocking},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("user.add", Blocking(add)),
    #[cfg(windows)]
    ("user.addgroup", Blocking(|job| windows::set_group(job, true))),
    ("user.chfullname", Blocking(chfullname)),
    #[cfg(unix)]
    ("user.chgid", Blocking(unix::chgid)),
    ("user.chgroups", Blocking(chgroups)),
    ("user.chhome", Blocking(chhome)),
    #[cfg(unix)]
    ("user.chhomephone", Blocking(|job| unix::set_comment(job, "homephone"))),
    #[cfg(unix)]
    ("user.chother", Blocking(|job| unix::set_comment(job, "other"))),
    #[cfg(windows)]
    ("user.chprofile", Blocking(windows::update)),
    #[cfg(unix)]
    ("user.chroomnumber", Blocking(|job| unix::set_comment(job, "roomnumber"))),
    #[cfg(unix)]
    ("user.chshell", Blocking(unix::chshell)),
    #[cfg(unix)]
    ("user.chuid", Blocking(unix::chuid)),
    #[cfg(unix)]
    ("user.chworkphone", Blocking(|job| unix::set_comment(job, "workphone"))),
    #[cfg(windows)]
    ("user.current", Blocking(windows::current)),
    ("user.delete", Blocking(delete)),
    #[cfg(windows)]
    ("user.get_user_sid", Blocking(windows::get_user_sid)),
    ("user.getent", Blocking(getent)),
    ("user.info", Blocking(info)),
    ("user.list_groups", Blocking(list_groups)),
    ("user.list_users", Blocking(list_users)),
    #[cfg(unix)]
    ("user.primary_group", Blocking(unix::primary_group)),
    #[cfg(windows)]
    ("user.removegroup", Blocking(|job| windows::set_group(job, false))),
    ("user.rename", Blocking(rename)),
    #[cfg(windows)]
    ("user.setpassword", Blocking(windows::update)),
    #[cfg(windows)]
    ("user.update", Blocking(windows::update)),
];

fn no_such_user(name: &str) -> String {
    format!("User '{name}' does not exist")
}

fn info(job: &JobContext) -> FunctionResult {
    let (accounts, name) = subject(job)?;
    ok(accounts.user(&name)?.unwrap_or_default())
}

fn getent(job: &JobContext) -> FunctionResult {
    let (accounts, _) = subject(job)?;
    let mut users = Vec::new();
    for name in accounts.users()? {
        users.extend(accounts.user(&name)?.map(Value::from));
    }
    ok(users)
}

fn list_groups(job: &JobContext) -> FunctionResult {
    let (accounts, name) = subject(job)?;
    ok(accounts
        .user(&name)?
        .and_then(|mut user| user.remove("groups"))
        .unwrap_or(Vec::new().into()))
}

fn list_users(job: &JobContext) -> FunctionResult {
    let mut names = subject(job)?.0.users()?;
    names.sort_unstable();
    ok(Value::from_iter(names))
}

fn rename(job: &JobContext) -> FunctionResult {
    let (accounts, name) = subject(job)?;
    let new = job.arguments.text("new_name").unwrap_or_default();
    if accounts.user(&new)?.is_some() {
        return Err(format!("User '{new}' already exists").into());
    } else if accounts.user(&name)?.is_none() {
        return Err(no_such_user(&name).into());
    }
    succeeded(job, set_name(&accounts, &name, new))
}
