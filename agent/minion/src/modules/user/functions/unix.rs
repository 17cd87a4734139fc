//! The functions that change a user on Unix.

use skosh_data::value::{Map, Value};
use skosh_os::machine::{Account, COMMENT_FIELDS, Group};

use super::no_such_user;
use crate::{
    job::{
        FunctionResult, JobContext,
        arguments::{invalid, text},
        ok,
    },
    modules::accounts::{id, subject, succeeded},
    system::{
        Result,
        accounts::{Accounts, NewUser, UserChange},
    },
};

/// The whole comment, with the parts that are not given as `user` has them.
pub(in crate::modules::user) fn comment(
    given: &dyn Fn(&str) -> Option<String>,
    user: &Map,
) -> Result<String> {
    let parts = COMMENT_FIELDS.map(|key| given(key).or_else(|| user.get(key).map(text)));
    let parts = parts.map(Option::unwrap_or_default);
    // Only the last part may have a comma, since the others would run into the next.
    match parts.iter().rev().skip(1).find(|part| part.contains(',')) {
        Some(part) => Err(format!("Unsupported char ',' in {part}").into()),
        None => Ok(parts.join(",").trim_end_matches(',').into()),
    }
}

fn groups(job: &JobContext) -> Vec<String> {
    job.arguments.list("groups").into_iter().filter(|name| !name.is_empty()).collect()
}

pub(super) fn add(job: &JobContext) -> FunctionResult {
    let ((accounts, name), given) = (subject(job)?, &job.arguments);
    let only_windows = ["password", "description", "homedrive", "profile", "logonscript"];
    if let Some(argument) = only_windows.into_iter().find(|it| given.text(it).is_some()) {
        return Err(invalid(argument, "is not supported by Skosh on this system").unsupported());
    }
    let (names, has_own_group) = (groups(job), given.choice("usergroup")?);
    // `useradd` would fail to make a group that exists, so such a group becomes the primary one.
    let joins_own =
        has_own_group != Some(true) && names.contains(&name) && accounts.makes_user_groups();
    let comment = comment(&|key| given.text(key), &Map::new())?;
    let user = NewUser {
        uid: id(job, "uid")?,
        may_share_uid: !given.flag("unique")?,
        gid: given.text("gid").or_else(|| joins_own.then(|| name.clone())),
        has_own_group,
        home: given.text("home"),
        makes_home: given.flag("createhome")?,
        shell: given.text("shell"),
        comment: Some(comment).filter(|comment| !comment.is_empty()),
        is_system: given.flag("system")?,
        skips_lastlog: given.flag("nologinit")?,
    };
    let mut outcome = accounts.change_user(&name, &UserChange::Add(user));
    if outcome.is_ok() && names.iter().any(|group| !joins_own || *group != name) {
        outcome = accounts.change_user(&name, &UserChange::Groups { names, appends: false });
    }
    succeeded(job, outcome)
}

pub(super) fn delete(job: &JobContext) -> FunctionResult {
    let ((accounts, name), given) = (subject(job)?, &job.arguments);
    let (with_home, is_forced) =
        (given.flag("remove")? || given.flag("purge")?, given.flag("force")?);
    succeeded(job, accounts.change_user(&name, &UserChange::Remove { with_home, is_forced }))
}

/// Makes a change, unless the user already has the value that the argument `key` gives.
fn change(
    job: &JobContext,
    key: &str,
    change: &dyn Fn(String, &Map) -> Result<UserChange>,
) -> FunctionResult {
    let (accounts, name) = subject(job)?;
    let user = accounts.user(&name)?.ok_or_else(|| no_such_user(&name))?;
    let value = job.arguments.text(key).unwrap_or_default();
    if user.get(key).is_some_and(|old| text(old) == value) {
        return ok(true);
    }
    succeeded(job, accounts.change_user(&name, &change(value, &user)?))
}

pub(super) fn chuid(job: &JobContext) -> FunctionResult {
    let uid = id(job, "uid")?.ok_or_else(|| invalid("uid", "must be given"))?;
    change(job, "uid", &|_, _| Ok(UserChange::Uid { uid, may_share: false }))
}

pub(super) fn chgid(job: &JobContext) -> FunctionResult {
    change(job, "gid", &|group, _| Ok(UserChange::Gid(group)))
}

pub(super) fn chshell(job: &JobContext) -> FunctionResult {
    change(job, "shell", &|shell, _| Ok(UserChange::Shell(shell)))
}

pub(super) fn chhome(job: &JobContext) -> FunctionResult {
    let moves = job.arguments.flag("persist")?;
    change(job, "home", &|path, _| Ok(UserChange::Home { path, moves }))
}

pub(super) fn chfullname(job: &JobContext) -> FunctionResult {
    set_comment(job, "fullname")
}

pub(super) fn set_comment(job: &JobContext, key: &str) -> FunctionResult {
    change(job, key, &|part, user| {
        comment(&|other| (other == key).then(|| part.clone()), user).map(UserChange::Comment)
    })
}

pub(super) fn chgroups(job: &JobContext) -> FunctionResult {
    let ((accounts, name), names) = (subject(job)?, groups(job));
    let mut sorted = names.clone();
    sorted.sort_unstable();
    if accounts.user(&name)?.and_then(|mut it| it.remove("groups"))
        == Some(Value::from_iter(sorted))
    {
        return ok(true);
    }
    let appends = job.arguments.flag("append")?;
    succeeded(job, accounts.change_user(&name, &UserChange::Groups { names, appends }))
}

pub(super) fn set_name(accounts: &Accounts<'_>, name: &str, new: String) -> Result<()> {
    accounts.change_user(name, &UserChange::Name(new))
}

pub(super) fn primary_group(job: &JobContext) -> FunctionResult {
    let name = job.arguments.text("name").unwrap_or_default();
    let gid = Account::named(&name).ok_or_else(|| no_such_user(&name))?.gid;
    ok(Group::numbered(gid).map_or_else(|| gid.to_string(), |group| group.name))
}
