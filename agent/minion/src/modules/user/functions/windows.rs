//! The functions that change a user on Windows.

use skosh_data::{
    calendar::{Civil, WallTime},
    value::Map,
};
use skosh_os::accounts::{self as os, Flag, TextField, Update};

use super::no_such_user;
use crate::{
    job::{FunctionResult, JobContext, arguments::text, ok},
    modules::accounts::{not_on_windows, subject, succeeded},
    system::{
        Result,
        accounts::{Accounts, valid},
    },
};

const TEXTS: [(&str, TextField); 7] = [
    ("password", TextField::Password),
    ("fullname", TextField::FullName),
    ("description", TextField::Description),
    ("home", TextField::Home),
    ("homedrive", TextField::HomeDrive),
    ("logonscript", TextField::LogonScript),
    ("profile", TextField::Profile),
];

const FLAGS: [(&str, Flag); 3] = [
    ("account_disabled", Flag::Disabled),
    ("password_never_expires", Flag::PasswordNeverExpires),
    ("disallow_change_password", Flag::CannotChangePassword),
];

/// Reads `Never`, or a date such as `2030-01-31` that may have a time after it.
pub(in crate::modules) fn expiry(text: &str) -> Result<Option<Civil>> {
    if text == "Never" {
        return Ok(None);
    }
    let numbers = text.split(['-', '/', ' ', 'T', ':']).map(|part| part.parse().ok());
    let numbers = numbers.collect::<Option<Vec<u32>>>().unwrap_or_default();
    let [year, month, day, hour, minute, second] =
        std::array::from_fn(|index| numbers.get(index).copied().unwrap_or(0));
    let time = Civil { year, month, day, hour, minute, second, micros: 0 };
    match WallTime::from_utc(time) {
        Some(_) => Ok(Some(time)),
        None => {
            Err(format!("The date '{text}' is not supported by Skosh: write it as 2030-01-31")
                .into())
        }
    }
}

fn updates(job: &JobContext) -> Result<Vec<Update>> {
    let given = &job.arguments;
    let texts = TEXTS.into_iter().filter_map(|(key, it)| Some(Update::Text(it, given.text(key)?)));
    let mut updates = Vec::from_iter(texts);
    for (argument, flag) in FLAGS {
        updates.extend(given.choice(argument)?.map(|is_set| Update::Flag(flag, is_set)));
    }
    updates.extend(given.flag("unlock_account")?.then_some(Update::Flag(Flag::Locked, false)));
    updates.extend(given.choice("expired")?.map(Update::MustChangePassword));
    if let Some(date) = given.text("expiration_date") {
        updates.push(Update::Expiry(expiry(&date)?));
    }
    Ok(updates)
}

pub(in crate::modules) fn apply(name: &str, updates: &[Update]) -> Result<()> {
    Ok(updates.iter().try_for_each(|update| os::update_user(name, update))?)
}

pub(in crate::modules) fn update(job: &JobContext) -> FunctionResult {
    apply(&subject(job)?.1, &updates(job)?)?;
    ok(true)
}

pub(super) use self::{update as chfullname, update as chhome};

/// The groups to join and those to leave. Windows does not tell names apart by their case.
pub(in crate::modules::user) fn group_changes(
    user: &Map,
    wanted: &[String],
    appends: bool,
) -> Vec<(String, bool)> {
    let current = user.get("groups").and_then(|groups| groups.as_list()).unwrap_or_default();
    let current = Vec::from_iter(current.iter().map(text));
    let lacks = |names: &[String], name: &str| {
        names.iter().all(|it| it.to_lowercase() != name.to_lowercase())
    };
    let joining = wanted.iter().filter(|group| lacks(&current, group)).map(|it| (it.clone(), true));
    let leaving = current.iter().filter(|group| !appends && lacks(wanted, group));
    joining.chain(leaving.map(|group| (group.clone(), false))).collect()
}

pub(in crate::modules::user) fn set_groups(
    name: &str,
    wanted: &[String],
    appends: bool,
) -> Result<()> {
    let user = os::user(name)?.ok_or_else(|| no_such_user(name))?;
    for (group, is_member) in group_changes(&user, wanted, appends) {
        os::set_member(&group, name, is_member).map_err(|refusal| format!("{group}: {refusal}"))?;
    }
    Ok(())
}

pub(super) fn add(job: &JobContext) -> FunctionResult {
    let only_unix = ["uid", "gid", "shell", "roomnumber", "workphone", "homephone", "other"];
    if let Some(argument) = only_unix.into_iter().find(|it| job.arguments.text(it).is_some()) {
        return Err(not_on_windows(argument).into());
    }
    let ((_, name), mut updates) = (subject(job)?, updates(job)?);
    let password = job.arguments.text("password");
    updates.retain(|update| !matches!(update, Update::Text(TextField::Password, _)));
    os::add_user(valid("user name", &name)?, password.as_deref()).map_err(|it| it.to_string())?;
    apply(&name, &updates)?;
    succeeded(job, set_groups(&name, &job.arguments.list("groups"), true))
}

pub(in crate::modules::user) fn remove(name: &str, purges: bool, is_forced: bool) -> Result<()> {
    let user = os::user(name)?.ok_or_else(|| no_such_user(name))?;
    let sessions = os::sessions_of(name)?;
    if !sessions.is_empty() && !is_forced {
        return Err(format!("{name} is logged on. Set force to True to end the session").into());
    }
    sessions.into_iter().try_for_each(os::log_off)?;
    if let Some(sid) = user.get("uid").filter(|_| purges) {
        os::remove_profile(&text(sid))?;
    }
    Ok(os::remove_user(name)?)
}

pub(super) fn delete(job: &JobContext) -> FunctionResult {
    let ((_, name), given) = (subject(job)?, &job.arguments);
    succeeded(
        job,
        remove(&name, given.flag("remove")? || given.flag("purge")?, given.flag("force")?),
    )
}

pub(super) fn chgroups(job: &JobContext) -> FunctionResult {
    let appends = job.arguments.choice("append")?.unwrap_or(true);
    succeeded(job, set_groups(&subject(job)?.1, &job.arguments.list("groups"), appends))
}

pub(super) fn set_group(job: &JobContext, is_member: bool) -> FunctionResult {
    let ((accounts, name), group) =
        (subject(job)?, job.arguments.text("group").unwrap_or_default());
    let Some(user) = accounts.user(&name)? else {
        return succeeded(job, Err(no_such_user(&name).into()));
    };
    if group_changes(&user, std::slice::from_ref(&group), true).is_empty() == is_member {
        return ok(true);
    }
    succeeded(job, os::set_member(&group, &name, is_member).map_err(Into::into))
}

pub(super) fn set_name(_: &Accounts<'_>, name: &str, new: String) -> Result<()> {
    apply(name, &[Update::Text(TextField::Name, new)])
}

pub(super) fn current(job: &JobContext) -> FunctionResult {
    let name = skosh_os::user_name().ok_or("Failed to get current user")?;
    ok(if job.arguments.flag("sam")? { os::full_name(&name).unwrap_or(name) } else { name })
}

pub(super) fn get_user_sid(job: &JobContext) -> FunctionResult {
    let name = job.arguments.text("username").unwrap_or_default();
    ok(os::user(&name)
        .map_err(|it| it.to_string())?
        .and_then(|mut user| user.remove("uid"))
        .ok_or_else(|| no_such_user(&name))?)
}

#[cfg(test)]
mod tests {
    use skosh_data::{map, value::Value};

    use super::*;

    #[test]
    fn groups_are_compared_without_case_and_left_only_when_replacing() {
        let user = map! { "groups" => Value::from_iter(["Users", "Guests"]) };
        let wanted = ["users".to_owned(), "Tills".to_owned()];
        let changes = |appends| group_changes(user.as_map().unwrap(), &wanted, appends);
        assert_eq!(changes(true), [("Tills".into(), true)]);
        assert_eq!(changes(false), [("Tills".into(), true), ("Guests".into(), false)]);
    }

    #[test]
    fn an_expiry_is_a_real_date_or_never() {
        assert_eq!(
            expiry("2030-01-31 08:15").unwrap().map(|it| (it.day, it.minute)),
            Some((31, 15))
        );
        assert!(expiry("Never").unwrap().is_none());
        assert!(["2030-02-30", "31/1/2030", "20000", ""].iter().all(|text| expiry(text).is_err()));
    }
}
