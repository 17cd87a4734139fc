//! Runs a function that blocks on a worker thread, and serves its calls on the agent's thread.

use skosh_data::value::Value;
use skosh_os::Launch;
use smol::{channel, future::FutureExt};

use crate::{
    job::{
        Invocation, JobContext, Pending,
        context::{BlockingFn, HostCall, MAX_TOOL_OUTPUT},
        ok, running,
        workers::{Workers, within},
    },
    system::process,
};

/// The bound is twice the highest `process_count_max`. That leaves room for read-only jobs, which
/// do not wait for a turn.
static WORKERS: Workers = Workers::new("functions", 128);

pub(super) fn perform<'a>(
    invocation: &'a Invocation<'a>,
    fun: &'a str,
    body: BlockingFn,
) -> Pending<'a> {
    Box::pin(async move {
        let (calls, from_worker) = channel::bounded(1);
        let (to_worker, answers) = channel::bounded(1);
        let context = JobContext {
            arguments: invocation.arguments.clone(),
            settings: invocation.shared.settings(),
            jid: invocation.job.jid.clone(),
            fun: fun.into(),
            calls,
            answers,
        };
        let thread = move || {
            #[cfg(windows)]
            let _native = skosh_os::NativeView::enter();
            drop(context.calls.send_blocking(HostCall::Finish(body(&context))));
        };
        WORKERS.start(Box::new(thread)).map_err(|error| format!("It was not run: {error}"))?;

        let mut afterwards = None;
        loop {
            let signal = async { Err(running::ended(invocation.job.signalled().await, "")) };
            let next = async { from_worker.recv().await.map_err(|error| error.to_string().into()) };
            let answer = match signal.or(next).await? {
                HostCall::Call(name, arguments) => {
                    Box::pin(super::dispatch::dispatch(invocation.job, &name, &arguments, false))
                        .await
                }
                HostCall::Ask(name, body) => {
                    invocation.ask_master(name, &body).await.map(Into::into).map_err(Into::into)
                }
                HostCall::Run(launch, input) => {
                    // Twice the limit is captured, so that truncated output is sure to be over the
                    // limit.
                    let room = 2 * MAX_TOOL_OUTPUT;
                    let ran =
                        process::foreground(*launch, Some(invocation.job), None, &input, room)
                            .await;
                    ran.map(|ran| ran.into_map().into())
                }
                HostCall::RunAfterwards(line) => {
                    afterwards = Some(line);
                    ok(Value::Nil)
                }
                HostCall::Sleep(span) => {
                    within(span, invocation.job.signalled()).await;
                    ok(Value::Nil)
                }
                HostCall::OnAgentThread(look, value) => ok(look(invocation, value)),
                HostCall::Finish(outcome) => {
                    if let Some(line) = afterwards {
                        let launch =
                            Launch { line, through_shell: cfg!(windows), ..Launch::default() };
                        process::background(launch, invocation.job).await?;
                    }
                    return outcome;
                }
            };
            // A signal ends the whole job, even if the command that received it kept running.
            if let Some(signal) = invocation.job.last_signal() {
                return Err(running::ended(signal, ""));
            }
            drop(to_worker.try_send(answer));
        }
    })
}
