//! The functions of `shadow`.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use self::unix::{info, set_expire, set_password};
#[cfg(windows)]
use self::windows::{info, set_expire, set_password};
use crate::modules::registry::{FunctionBodies, FunctionBody::Blocking};

pub(super) const BODIES: FunctionBodies = &[
    #[cfg(unix)]
    ("shadow.default_hash", Blocking(|_| crate::job::ok("!"))),
    #[cfg(unix)]
    ("shadow.del_password", Blocking(unix::del_password)),
    #[cfg(unix)]
    ("shadow.gen_password", Blocking(unix::gen_password)),
    ("shadow.info", Blocking(info)),
    #[cfg(unix)]
    ("shadow.list_users", Blocking(unix::list_users)),
    #[cfg(unix)]
    ("shadow.lock_password", Blocking(|job| unix::set_lock(job, true))),
    #[cfg(windows)]
    ("shadow.require_password_change", Blocking(windows::require_password_change)),
    #[cfg(unix)]
    ("shadow.set_date", Blocking(|job| unix::set_days(job, "date", 0))),
    ("shadow.set_expire", Blocking(set_expire)),
    #[cfg(unix)]
    ("shadow.set_inactdays", Blocking(|job| unix::set_days(job, "inactdays", 4))),
    #[cfg(unix)]
    ("shadow.set_maxdays", Blocking(|job| unix::set_days(job, "maxdays", 2))),
    #[cfg(unix)]
    ("shadow.set_mindays", Blocking(|job| unix::set_days(job, "mindays", 1))),
    ("shadow.set_password", Blocking(set_password)),
    #[cfg(unix)]
    ("shadow.set_warndays", Blocking(|job| unix::set_days(job, "warndays", 3))),
    #[cfg(windows)]
    ("shadow.unlock_account", Blocking(windows::unlock_account)),
    #[cfg(unix)]
    ("shadow.unlock_password", Blocking(|job| unix::set_lock(job, false))),
];
