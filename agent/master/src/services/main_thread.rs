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
use skosh_sls::Machine;
use smol::{
    channel::{self, Sender},
    future::FutureExt,
};

use super::pool::Pool;
use crate::{
    control::{Answer, Packed, Publication, Reply, Request, Targeting},
    daemon::Server,
};

/// How long after a request its work may still wait for others. The minion gives up a minute later.
const PATIENCE: Duration = Duration::from_secs(540);
/// How long a template's call waits for an agent that is not connected, in milliseconds.
const ABSENCE_MS: u64 = 10_000;
/// How long it waits for a sign of life from one that is.
const SILENCE_MS: u64 = 60_000;

type HostCall = Box<dyn FnOnce(Rc<Server>) -> Pin<Box<dyn Future<Output = ()>>> + Send>;

#[derive(Clone)]
pub(super) struct MainThread {
    errands: Sender<HostCall>,
    deadline: Instant,
    pub minion: String,
}

impl MainThread {
    /// Does `work` for a minion in a pool, and meanwhile runs its errands here.
    pub(super) async fn work<T: Send + 'static>(
        server: &Rc<Server>,
        pool: &Pool,
        minion: &str,
        work: impl FnOnce(Self) -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let (errands, sent) = channel::bounded::<HostCall>(1);
        let home = Self { errands, deadline: Instant::now() + PATIENCE, minion: minion.into() };
        let errands = async {
            while let Ok(errand) = sent.recv().await {
                errand(server.clone()).await;
            }
            pending().await
        };
        let in_time = move || if Instant::now() < home.deadline { work(home) } else { Err(late()) };
        pool.run(minion, in_time).or(errands).await
    }

    /// Blocks until the master's thread has run `errand`.
    pub(super) fn run<T: Send + 'static>(
        &self,
        errand: impl AsyncFnOnce(Rc<Server>) -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let (deadline, (finish, finished)) = (self.deadline, channel::bounded(1));
        let errand: HostCall = Box::new(move |server| {
            let timeout = async move {
                Timer::at(deadline).await;
                Err(late())
            };
            Box::pin(async move { drop(finish.try_send(timeout.or(errand(server)).await)) })
        });
        let done =
            self.errands.send_blocking(errand).ok().and_then(|()| finished.recv_blocking().ok());
        done.ok_or("the master is stopping")?
    }
}

fn late() -> String {
    format!("the master gave up on this request after {} seconds", PATIENCE.as_secs())
}

impl Machine for MainThread {
    fn call(&self, function: &str, arguments: &Arguments) -> Result<Value, String> {
        let publication = Publication {
            target: Targeting::new("list", &Value::from_iter([&self.minion[..]])),
            function: function.into(),
            arguments: Packed::new(&arguments.to_salt()),
            user: TEMPLATE_USER.into(),
            jid: None,
            lifetime_ms: ABSENCE_MS,
            timeout_ms: Some(SILENCE_MS),
        };
        let answer = self.run(async move |server| {
            let mut client = server.client();
            client.send(&Request::Publish(publication));
            loop {
                match client.receive().await {
                    Reply::Published { minions, .. } if !minions.is_empty() => {}
                    Reply::Answer { answer, .. } => return Ok(answer),
                    Reply::Failed(why) => return Err(why),
                    _ => return Err("the minion's key is no longer accepted".into()),
                }
            }
        })?;
        match (&answer, answer.value()) {
            (Answer::Silent { sent: false, .. }, _) => Err(format!(
                "{function} runs on the minion, whose agent is not connected; start skosh-minion"
            )),
            (Answer::Ended { status: Status::RETURNED, retcode, .. }, value)
                if *retcode == 0 || !was_raised(function, &value) =>
            {
                Ok(value)
            }
            (_, value) => Err(python_str(value.get(function).unwrap_or(&value))),
        }
    }
}

/// Whether a failed job's return stands for an exception, which in Salt ends the rendering. Any
/// other, such as the output of a command that failed, is a value.
fn was_raised(function: &str, value: &Value) -> bool {
    let openings = [
        "ERROR: ".to_owned(),
        format!("ERROR executing '{function}': "),
        format!("Passed invalid arguments to {function}: "),
        format!("'{function}' is not available."),
    ];
    let text = value.get(function).unwrap_or(value).as_str().unwrap_or_default();
    openings.iter().any(|opening| text.starts_with(opening))
}
