//! The functions of `shadow` on Windows.

use skosh_data::map;
use skosh_os::accounts::{Flag, TextField, Update, user};

use crate::{
    job::{FunctionResult, JobContext, ok},
    modules::{
        accounts::subject,
        user::functions::windows::{apply, expiry},
    },
};

pub(super) fn info(job: &JobContext) -> FunctionResult {
    let (_, name) = subject(job)?;
    let user = user(&name).map_err(|it| it.to_string())?.unwrap_or_default();
    let field = |key, default: &str| user.get(key).cloned().unwrap_or_else(|| default.into());
    ok(map! {
        "name" => field("name", &name), "passwd" => if user.is_empty() { "" } else { "Unavailable" },
        "lstchg" => field("password_changed", ""), "min" => "", "max" => "", "warn" => "",
        "inact" => "", "expire" => field("expiration_date", ""),
    })
}

fn change(job: &JobContext, update: Update) -> FunctionResult {
    apply(&subject(job)?.1, &[update])?;
    ok(true)
}

pub(super) fn set_password(job: &JobContext) -> FunctionResult {
    let password = job.arguments.text("password").ok_or("The password is empty")?;
    change(job, Update::Text(TextField::Password, password))
}

pub(super) fn set_expire(job: &JobContext) -> FunctionResult {
    change(job, Update::Expiry(expiry(&job.arguments.text("expire").unwrap_or_default())?))
}

pub(super) fn require_password_change(job: &JobContext) -> FunctionResult {
    change(job, Update::MustChangePassword(true))
}

pub(super) fn unlock_account(job: &JobContext) -> FunctionResult {
    change(job, Update::Flag(Flag::Locked, false))
}
