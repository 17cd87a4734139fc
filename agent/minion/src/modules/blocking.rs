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

/// Twice the highest `process_count_max`, which leaves room for readers, who wait for no turn.
static WORKERS: Workers = Workers::new("functions", 128);

pub(crate) fn perform<'a>(
    request: &'a Invocation<'a>,
    fun: &'a str,
    body: BlockingFn,
) -> Pending<'a> {
    Box::pin(async move {
        let (calls, inbox) = channel::bounded(1);
        let (outbox, answers) = channel::bounded(1);
        let work = JobContext {
            arguments: request.arguments.clone(),
            settings: request.shared.settings(),
            jid: request.job.jid.clone(),
            fun: fun.into(),
            calls,
            answers,
        };
        let thread = move || {
            #[cfg(windows)]
            let _native = skosh_os::NativeView::enter();
            drop(work.calls.send_blocking(HostCall::Finish(body(&work))));
        };
        WORKERS.start(Box::new(thread)).map_err(|error| format!("It was not run: {error}"))?;

        let mut afterwards = None;
        loop {
            let signal = async { Err(running::ended(request.job.signalled().await, "")) };
            let next = async { inbox.recv().await.map_err(|error| error.to_string().into()) };
            let answer = match signal.or(next).await? {
                HostCall::Call(name, arguments) => {
                    Box::pin(super::dispatch(request.job, &name, &arguments, false)).await
                }
                HostCall::Ask(name, body) => {
                    request.ask_master(name, &body).await.map(Into::into).map_err(Into::into)
                }
                HostCall::Run(launch, input) => {
                    // With twice the room, output that was cut is sure to be over the limit.
                    let room = 2 * MAX_TOOL_OUTPUT;
                    let ran = process::foreground(*launch, request.job, None, &input, room).await;
                    ran.map(|ran| ran.into_map().into())
                }
                HostCall::RunAfterwards(line) => {
                    afterwards = Some(line);
                    ok(Value::Nil)
                }
                HostCall::Sleep(span) => {
                    within(span, request.job.signalled()).await;
                    ok(Value::Nil)
                }
                HostCall::OnAgentThread(look, value) => ok(look(request, value)),
                HostCall::Finish(outcome) => {
                    if let Some(line) = afterwards {
                        let launch =
                            Launch { line, through_shell: cfg!(windows), ..Launch::default() };
                        process::background(launch, request.job).await?;
                    }
                    return outcome;
                }
            };
            // A signal ends the whole job, even if the command that it reached went on.
            if let Some(signal) = request.job.last_signal() {
                return Err(running::ended(signal, ""));
            }
            drop(outbox.try_send(answer));
        }
    })
}
