//! The times of a change of settings on trial, which the agent and firmware share.
//!
//! The change begins once the job's own answer is stored by the master that asked for it. It is
//! kept when any master accepts the minion, and undone at the timeout or by any other ending.

use crate::time::Duration;

pub const DEFAULT_TIMEOUT_SECS: u32 = 600;
pub const MAX_TIMEOUT_SECS: u32 = 86_400;
/// How long the master has to store the job's answer. After that the change is not made.
pub const ANSWER_PATIENCE: Duration = Duration::from_secs(60);
