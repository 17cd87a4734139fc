//! One job, as the code that runs it sees it. This is the lowest layer of the minion.
//!
//! A function that never blocks runs on the agent's thread and is given an [`Invocation`]. One that
//! may block runs on a thread from [`workers`] and is given a [`JobContext`]. Through either it
//! reaches the [`Shared`] state, the list of [`running`] jobs and its master's [`requests`].

pub(crate) mod arguments;
mod change;
pub(crate) mod context;
pub(crate) mod environment;
mod failure;
#[cfg(any(feature = "pillar", feature = "state"))]
pub(crate) mod mask;
pub(crate) mod requests;
pub(crate) mod results;
pub(crate) mod running;
mod shared;
pub(crate) mod streams;
pub(crate) mod stuck;
#[cfg(windows)]
pub(crate) mod view;
mod watcher;
pub(crate) mod workers;

use std::{pin::Pin, time::Duration};

use skosh_api::call::Call;
use skosh_core::job::StoreId;
use skosh_data::value::Value;

pub use self::shared::Shared;
use self::{arguments::Bound, requests::RequestError, running::RunningJob};
pub(crate) use self::{
    change::{Change, Route},
    context::{JobContext, ok, plain_word},
    failure::{Failure, FailureKind},
    shared::{Daemon, is_allowed},
};

#[derive(Clone, Debug)]
pub struct Job {
    pub jid: String,
    pub fun: String,
    pub call: Call,
    /// The master that sent it, which is the one to ask. `None` if any will do.
    pub master: Option<StoreId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Return {
    pub value: Value,
    pub retcode: i32,
}

/// As in Salt, a map that denies its own `result` or `success` is a failure.
impl From<Value> for Return {
    fn from(value: Value) -> Self {
        let denies =
            |key| value.get(key).is_some_and(|verdict| !skosh_data::output::is_truthy(verdict));
        Self { retcode: i32::from(denies("result") || denies("success")), value }
    }
}

pub(crate) type FunctionResult = Result<Return, Failure>;

/// The result of a function that has to wait for something.
pub(crate) type Pending<'a> = Pin<Box<dyn Future<Output = FunctionResult> + 'a>>;

/// All that a function on the agent's thread is given.
pub(crate) struct Invocation<'a> {
    pub shared: &'a Shared,
    pub job: &'a RunningJob,
    pub arguments: Bound,
}

impl Invocation<'_> {
    /// Asks the job's master for something by name. The request is sent again after a reconnect.
    pub(crate) async fn ask_master(
        &self,
        name: &'static str,
        body: &Value,
    ) -> Result<Value, RequestError> {
        self.unless_signalled(self.shared.requests.ask(&self.job.jid, self.job.master, name, body))
            .await
    }

    /// Waits for something from the master, but no longer than the job lasts.
    pub(crate) async fn unless_signalled<T>(
        &self,
        answer: impl Future<Output = Result<T, RequestError>>,
    ) -> Result<T, RequestError> {
        let ended = async { Err(RequestError::JobEnded(self.job.signalled().await as i32)) };
        let answer = std::pin::pin!(smol::future::or(answer, ended));
        let Some(patience) = self.job.patience().get() else { return answer.await };
        let answer =
            if patience.is_zero() { None } else { workers::within(patience, answer).await };
        match answer {
            None
            | Some(Err(
                RequestError::Unanswered | RequestError::NoMaster(_) | RequestError::Local,
            )) => {
                self.job.patience().set(Some(Duration::ZERO));
                Err(RequestError::NoMaster("this needs a master, and none is there".into()))
            }
            Some(answer) => answer,
        }
    }
}
