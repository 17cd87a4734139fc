//! Runs a function that blocks on a worker thread, and serves its calls on the agent's thread.

use std::time::{Duration, Instant};

use async_io::Timer;
use skosh_data::value::Value;
use skosh_os::{Launch, halt};
use smol::{
    channel::{self, Receiver, Sender},
    future::FutureExt,
};

use crate::{
    job::{
        Failure, FunctionResult, Invocation, JobContext, Pending,
        context::{BlockingFn, HostCall, MAX_TOOL_OUTPUT, TIMED_OUT},
        ok, running,
        stuck::{ABANDONED, MAX_ABANDONED},
        workers::{Workers, within},
    },
    system::process,
};

/// The bound is twice the highest `process_count_max`. That leaves room for read-only jobs, which
/// do not wait for a turn.
static WORKERS: Workers = Workers::new("functions", 128);

/// How long a thread has to notice that it must end, before it counts as stuck.
const MAX_WIND_DOWN: Duration = Duration::from_secs(2);

/// The agent's side of a worker thread.
struct Worker {
    calls: Receiver<HostCall>,
    answers: Sender<FunctionResult>,
    /// This closes when the thread ends.
    alive: Receiver<()>,
    halt: halt::Flag,
    /// The locks that the function holds, which go with this even if its thread cannot end.
    held: Vec<Box<dyn Send>>,
}

pub(super) fn perform<'a>(
    invocation: &'a Invocation<'a>,
    fun: &'a str,
    body: BlockingFn,
) -> Pending<'a> {
    Box::pin(async move {
        let mut worker = Worker::start(invocation, fun, body)?;
        match worker.serve(invocation).await {
            Ok(outcome) => outcome,
            Err(why) if worker.wind_down(&invocation.job.jid).await => Err(why),
            Err(why) => Err(format!(
                "{why}. It was stuck in a call to the system, as on a dead mount, and was \
                 abandoned. That one call may yet complete"
            )
            .into()),
        }
    })
}

impl Worker {
    fn start(invocation: &Invocation<'_>, fun: &str, body: BlockingFn) -> Result<Self, Failure> {
        let (calls, from_worker) = channel::bounded(1);
        let (to_worker, answers) = channel::bounded(1);
        let ((life, alive), halt) = (channel::bounded(1), halt::Flag::default());
        let context = JobContext {
            arguments: invocation.arguments.clone(),
            settings: invocation.shared.settings(),
            jid: invocation.job.jid.clone(),
            fun: fun.into(),
            calls,
            answers,
            deadline: invocation.job.deadline().clone(),
            is_watched: invocation.job.is_watched(),
            warnings: invocation.job.warnings.clone(),
        };
        let flag = halt.clone();
        let thread = move || {
            #[cfg(windows)]
            let _view = crate::job::view::of_module(&context.fun);
            halt::obey(flag);
            drop(context.calls.send_blocking(HostCall::Finish(body(&context))));
            drop(life);
        };
        WORKERS.start(Box::new(thread)).map_err(|error| format!("It was not run: {error}"))?;
        Ok(Self { calls: from_worker, answers: to_worker, alive, halt, held: Vec::new() })
    }

    /// Answers the thread's calls until it finishes. The outer error says why it must end sooner.
    async fn serve(&mut self, invocation: &Invocation<'_>) -> Result<FunctionResult, Failure> {
        let (job, mut afterwards) = (invocation.job, None);
        loop {
            let left = job.deadline().get().map(|it| it.saturating_duration_since(Instant::now()));
            let signal = async { Err(running::ended(job.signalled().await, "")) };
            let next = async { self.calls.recv().await.map_err(|error| error.to_string().into()) };
            let overdue = async {
                left.map_or_else(Timer::never, |left| Timer::after(left + MAX_WIND_DOWN)).await;
                Err(TIMED_OUT.into())
            };
            let answer = match signal.or(next).or(overdue).await? {
                HostCall::Hold(lock) => {
                    self.held.push(lock);
                    ok(Value::Nil)
                }
                HostCall::Open(stream) => {
                    job.open(stream);
                    ok(Value::Nil)
                }
                HostCall::RunAfterwards(line) => {
                    afterwards = Some(line);
                    ok(Value::Nil)
                }
                HostCall::Finish(outcome) => {
                    let Some(line) = afterwards else { return Ok(outcome) };
                    let launch = Launch { line, through_shell: cfg!(windows), ..Launch::default() };
                    return Ok(process::background(launch, job).await.and(outcome));
                }
                HostCall::OnAgentThread(look, value) => ok(look(invocation, value)),
                HostCall::Call(name, arguments) => {
                    Box::pin(super::dispatch::dispatch(job, &name, &arguments, false)).await
                }
                HostCall::Ask(name, body) => {
                    let answer = async { Ok(invocation.ask_master(name, &body).await?.into()) };
                    answer.or(expiry(invocation)).await
                }
                HostCall::Run(launch, input) => run_tool(*launch, &input, invocation).await,
                HostCall::Sleep(span) => {
                    let sleep = async {
                        within(span, job.signalled()).await;
                        ok(Value::Nil)
                    };
                    sleep.or(expiry(invocation)).await
                }
            };
            // A signal ends the whole job, even if the command that received it kept running.
            if let Some(signal) = job.last_signal() {
                return Err(running::ended(signal, ""));
            }
            drop(self.answers.try_send(answer));
        }
    }

    /// Waits until the thread has ended, or has been abandoned. Returns whether it ended.
    async fn wind_down(&self, jid: &str) -> bool {
        self.calls.close();
        self.answers.close();
        while within(MAX_WIND_DOWN, self.alive.recv()).await.is_none() {
            if ABANDONED.add(&self.halt) {
                log::warn!("job {jid} is stuck in a call to the system, and is abandoned");
                return false;
            }
            log::error!(
                "job {jid} is stuck, and keeps its place: {MAX_ABANDONED} others have been \
                 abandoned; revive their disk or mount, or restart the minion"
            );
        }
        true
    }
}

async fn expiry(invocation: &Invocation<'_>) -> FunctionResult {
    invocation.job.deadline().get().map_or_else(Timer::never, Timer::at).await;
    Err(TIMED_OUT.into())
}

async fn run_tool(launch: Launch, input: &[u8], invocation: &Invocation<'_>) -> FunctionResult {
    // Twice the limit is captured, so that truncated output is sure to be over the limit.
    let room = 2 * MAX_TOOL_OUTPUT;
    let name = launch.name().to_owned();
    match process::foreground(launch, Some(invocation.job), None, input, room).await? {
        ran if ran.timed_out => Err(format!("{TIMED_OUT}, and {name} was killed").into()),
        ran => Ok(ran.into_map().into()),
    }
}
