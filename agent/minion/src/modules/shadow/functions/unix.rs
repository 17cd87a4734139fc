//! The functions of `shadow` on Unix.

use skosh_data::{
    calendar::WallTime,
    value::{Map, Value},
};

use crate::{
    job::{
        FunctionResult, JobContext,
        arguments::{integer, invalid, text},
        ok,
    },
    modules::accounts::{subject, succeeded},
    system::accounts::{AGEING, NOT_SET, Shadow, UserChange, crypt},
};

pub(super) fn info(job: &JobContext) -> FunctionResult {
    let ((accounts, name), mut info) = (subject(job)?, Map::new());
    // As in Salt, each field is empty for an unknown user, or if the file may not be read.
    let shadow = accounts.shadow(&name).ok().flatten();
    info.insert("name", if shadow.is_some() { &name } else { "" });
    info.insert("passwd", shadow.as_ref().map_or("", |shadow| &shadow.hash));
    for (index, (key, _)) in AGEING.into_iter().enumerate() {
        info.insert(key, shadow.as_ref().map_or("".into(), |it| Value::from(it.days[index])));
    }
    ok(info)
}

pub(super) fn list_users(job: &JobContext) -> FunctionResult {
    let mut names = subject(job)?.0.names_in("shadow")?;
    names.sort_unstable();
    ok(Value::from_iter(names))
}

pub(super) fn gen_password(job: &JobContext) -> FunctionResult {
    let given = |argument| job.arguments.text(argument);
    let (password, algorithm) = (text(job.arguments.get("password")), given("algorithm"));
    ok(crypt::hash(
        &password,
        given("crypt_salt").as_deref(),
        algorithm.as_deref().unwrap_or("sha512"),
    )?)
}

/// Makes a change, unless the account is already so.
fn change(job: &JobContext, change: UserChange, is_so: &dyn Fn(&Shadow) -> bool) -> FunctionResult {
    let (accounts, name) = subject(job)?;
    if accounts.shadow(&name)?.is_some_and(|shadow| is_so(&shadow)) {
        return ok(true);
    }
    succeeded(job, accounts.change_user(&name, &change))
}

pub(super) fn set_password(job: &JobContext) -> FunctionResult {
    change(job, UserChange::Hash(job.arguments.text("password").unwrap_or_default()), &|_| false)
}

pub(super) fn del_password(job: &JobContext) -> FunctionResult {
    change(job, UserChange::Hash(String::new()), &|shadow| shadow.hash.is_empty())
}

pub(super) fn set_lock(job: &JobContext, locks: bool) -> FunctionResult {
    change(job, UserChange::Lock(locks), &|shadow| shadow.hash.starts_with('!') == locks)
}

pub(super) fn set_expire(job: &JobContext) -> FunctionResult {
    set_days(job, "expire", 5)
}

/// `index` is that of the field in [`AGEING`].
pub(super) fn set_days(job: &JobContext, argument: &str, index: usize) -> FunctionResult {
    let given = job.arguments.get(argument);
    let date = || WallTime::from_jid(&format!("{:0<20}", given.as_str()?.replace('-', "")));
    let days = integer(given).or_else(|| Some((date()?.0 / 86_400_000_000) as i64));
    let days = days.filter(|days| *days >= NOT_SET).ok_or_else(|| {
        invalid(argument, "must be a number of days, a date such as 2030-01-31, or -1 for none")
    })?;
    change(job, UserChange::Days(index, days), &|shadow| shadow.days[index] == days)
}
