//! How work in a pool reaches what belongs to the master's one thread: minions, and Salt.

use std::{
    future::pending,
    pin::Pin,
    rc::Rc,
    time::{Duration, Instant},
};

use async_io::Timer;
use skosh_api::call::TEMPLATE_USER;
use skosh_core::job::Status;
use skosh_data::{args::Arguments, output::python_str, value::Value};
use skosh_sls::{CallbackError, Machine};
use smol::{
    channel::{self, Sender},
    future::FutureExt,
};

use super::{Error, Services, pool::Pool};
use crate::{
    control::{Answer, Packed, Publication, Reply, Request, Targeting},
    driver::Client,
    hub::Hub,
};

/// How long after a request its work may still wait for others. The minion gives up a minute later.
pub(super) const PATIENCE: Duration = Duration::from_secs(540);
/// How long a template's call waits for an agent that is not connected, in milliseconds.
const ABSENCE_MS: u64 = 10_000;
/// How long it waits for a sign of life from one that is.
const SILENCE_MS: u64 = 60_000;

/// Work that a pool's thread needs done on the master's thread.
type HostCall = Box<dyn FnOnce(Rc<Services>) -> Pin<Box<dyn Future<Output = ()>>> + Send>;

/// A pool thread's way to the master's thread, for one minion's request.
#[derive(Clone)]
pub(super) struct MainThread {
    host_calls: Sender<HostCall>,
    deadline: Instant,
    pub minion: String,
}

impl MainThread {
    /// Does `work` for a minion in a pool, and meanwhile runs its calls to this thread.
    pub(super) async fn work<T: Send + 'static>(
        services: &Rc<Services>,
        pool: &Pool,
        minion: &str,
        work: impl FnOnce(Self) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (host_calls, sent) = channel::bounded::<HostCall>(1);
        let main_thread =
            Self { host_calls, deadline: Instant::now() + PATIENCE, minion: minion.into() };
        let host_calls = async {
            while let Ok(host_call) = sent.recv().await {
                host_call(services.clone()).await;
            }
            pending().await
        };
        let in_time = move || {
            if Instant::now() < main_thread.deadline {
                work(main_thread)
            } else {
                Err(Error::TimedOut)
            }
        };
        pool.run(minion, in_time).or(host_calls).await
    }

    /// Blocks until the master's thread has run `host_call`.
    pub(super) fn run<T: Send + 'static>(
        &self,
        host_call: impl AsyncFnOnce(Rc<Services>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (deadline, (finish, finished)) = (self.deadline, channel::bounded(1));
        let host_call: HostCall = Box::new(move |services| {
            let timeout = async move {
                Timer::at(deadline).await;
                Err(Error::TimedOut)
            };
            Box::pin(async move { drop(finish.try_send(timeout.or(host_call(services)).await)) })
        });
        let done = self
            .host_calls
            .send_blocking(host_call)
            .ok()
            .and_then(|()| finished.recv_blocking().ok());
        done.ok_or(Error::Stopping)?
    }
}

impl Machine for MainThread {
    fn call(&self, function: &str, arguments: &Arguments) -> Result<Value, CallbackError> {
        Ok(self.call_minion(function, arguments)?)
    }
}

impl MainThread {
    /// Runs a function on the minion as a job, and blocks until it has returned.
    fn call_minion(&self, function: &str, arguments: &Arguments) -> Result<Value, Error> {
        let publication = Publication {
            target: Targeting::new("list", &Value::from_iter([&self.minion[..]])),
            function: function.into(),
            arguments: Packed::new(&arguments.to_salt()),
            user: TEMPLATE_USER.into(),
            jid: None,
            lifetime_ms: ABSENCE_MS,
            timeout_ms: Some(SILENCE_MS),
            metadata: None,
            is_from_template: true,
        };
        let answer = self.run(async move |services| {
            let mut client = Client::new(&services.driver, Hub::add_operator);
            let mut reply = client.ask(Request::Publish(publication)).await?;
            if matches!(&reply, Reply::Published { minions, .. } if !minions.is_empty()) {
                reply = client.receive().await?;
            }
            let Reply::Answer { answer, .. } = reply else { return Err(Error::NotAccepted) };
            Ok(answer)
        })?;
        match (&answer, answer.value()) {
            (Answer::Silent { sent: false, .. }, _) => Err(Error::AgentAbsent(function.into())),
            (Answer::Ended { status: Status::RETURNED, retcode, .. }, value)
                if !is_exception(function, *retcode, &value) =>
            {
                Ok(value)
            }
            (_, value) => Err(Error::CallFailed(python_str(value.get(function).unwrap_or(&value)))),
        }
    }
}

/// Whether a return encodes an exception, which in Salt ends the rendering. Any other return, such
/// as the output of a command that failed, is a value.
///
/// The released wire has no field for this. As in Salt, a minion encodes an exception as a non-zero
/// return code and a text with one of four fixed openings, so those openings are part of the
/// protocol.
fn is_exception(function: &str, retcode: i32, value: &Value) -> bool {
    let openings = [
        "ERROR: ".to_owned(),
        format!("ERROR executing '{function}': "),
        format!("Passed invalid arguments to {function}: "),
        format!("'{function}' is not available."),
    ];
    let text = value.get(function).unwrap_or(value).as_str().unwrap_or_default();
    retcode != 0 && openings.iter().any(|opening| text.starts_with(opening))
}
