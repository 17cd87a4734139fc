//! What `user`, `group` and `shadow` share.

#[cfg(feature = "state")]
use skosh_data::value::Map;

#[cfg(feature = "state")]
use crate::{apply::State, job::arguments::text, system::accounts::valid};
use crate::{
    job::{FunctionResult, JobContext, Return, arguments::invalid, ok},
    system::{Error, Result, accounts::Accounts},
};

/// The accounts that a function is about, and the name that it was given.
pub(super) fn subject(job: &JobContext) -> Result<(Accounts<'_>, String)> {
    let (root, is_local) = (job.arguments.text("root"), job.arguments.flag("local")?);
    Ok((Accounts::new(job, root, is_local)?, job.arguments.text("name").unwrap_or_default()))
}

/// Reads a user's or a group's number.
pub(super) fn id(job: &JobContext, argument: &str) -> Result<Option<u32>> {
    let id = job.arguments.text(argument).map(|id| id.parse());
    id.transpose().map_err(|_| invalid(argument, "must be a whole number, 0 or more").into())
}

/// As in Salt, a change that fails returns `False`, and its cause goes to the log.
pub(super) fn succeeded(job: &JobContext, outcome: Result<()>) -> FunctionResult {
    match outcome {
        Ok(()) => ok(true),
        Err(error) if error.is_unsupported() => Err(error.into()),
        Err(error) => {
            log::warn!("{} failed: {error}", job.fun);
            Ok(Return { value: false.into(), retcode: 1 })
        }
    }
}

/// The refusal of an argument that only Unix has.
#[cfg(windows)]
pub(super) fn not_on_windows(argument: &'static str) -> Error {
    Error::unsupported(skosh_os::Error::NotOnWindows(argument).to_string())
}

#[cfg(feature = "state")]
pub(super) fn accounts_of<'a>(state: &State<'a>) -> Result<Accounts<'a>> {
    Accounts::new(state.job, None, state.flag("local"))
}

/// The names in an argument, in the order given.
#[cfg(feature = "state")]
pub(super) fn names(state: &State<'_>, argument: &str, what: &str) -> Result<Vec<String>> {
    state.texts(argument).iter().map(|name| Ok(valid(what, name)?.into())).collect()
}

/// The failures of a state's steps. As in Salt, one that fails does not keep the others from running.
#[cfg(feature = "state")]
#[derive(Default)]
pub(super) struct Failures(Vec<Error>);

#[cfg(feature = "state")]
impl Failures {
    pub(super) fn note(&mut self, outcome: Result<()>) {
        self.0.extend(outcome.err());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A comment, with a line for each failure below it.
    pub(super) fn below(self, comment: String) -> String {
        self.0.iter().fold(comment, |comment, failure| format!("{comment}\n{failure}"))
    }
}

#[cfg(feature = "state")]
pub(super) fn forecast(kind: &str, changes: &Map) -> String {
    let lines = changes.iter().map(|(key, value)| format!("{}: {}\n", text(key), text(value)));
    format!("The following {kind} attributes are set to be changed:\n{}", lines.collect::<String>())
}
