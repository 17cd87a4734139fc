//! Functions that block. Each runs as plain code on a worker thread, and sends the agent's thread on
//! an errand for what only that can do: commands, other functions, and requests to the master.

use std::time::Duration;

use skosh_host::call::Arguments;
use skosh_host::settings::MinionSettings;
use skosh_host::value::{Map, Value};
use smol::channel::{self, Receiver, Sender};
use smol::future::FutureExt;

use super::arguments::{self, Bound};
use super::{Failure, Outcome, Pending, Request, Return, cmd, jobs};
use crate::platform::{Launch, Line, Output};
use crate::workers::{Workers, within};

/// Twice the highest `process_count_max`, which leaves room for readers, who wait for no turn.
static WORKERS: Workers = Workers::new("functions", 128);

/// The most that a tool such as `dpkg-query` may print. Its output is never used in part.
pub(super) const MAX_TOOL_OUTPUT: usize = 4 << 20;

pub(super) type Body = fn(&Work) -> Outcome;

/// All that a blocking function is given.
pub(crate) struct Work {
    pub arguments: Bound,
    /// As they were when it began.
    pub settings: MinionSettings,
    pub jid: String,
    pub fun: String,
    errands: Sender<Errand>,
    answers: Receiver<Outcome>,
}

enum Errand {
    Call(String, Arguments),
    Ask(&'static str, Value),
    Run(Box<Launch>, Vec<u8>),
    RunAfterwards(Line),
    Sleep(Duration),
    Look(fn(&Request<'_>, Value) -> Value, Value),
    Finish(Outcome),
}

/// What came of a tool.
pub(crate) struct Printed {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub(super) fn perform<'a>(request: &'a Request<'a>, fun: &'a str, body: Body) -> Pending<'a> {
    Box::pin(async move {
        let (errands, inbox) = channel::bounded(1);
        let (outbox, answers) = channel::bounded(1);
        let work = Work {
            arguments: request.arguments.clone(),
            settings: request.context.settings.borrow().clone(),
            jid: request.job.jid.clone(),
            fun: fun.into(),
            errands,
            answers,
        };
        let thread = move || {
            #[cfg(windows)]
            let _native = crate::platform::NativeView::enter();
            drop(work.errands.send_blocking(Errand::Finish(body(&work))));
        };
        WORKERS.start(Box::new(thread)).map_err(|error| format!("It was not run: {error}"))?;

        let mut afterwards = None;
        loop {
            let signal = async { Err(jobs::ended(request.job.signalled().await, "")) };
            let next = async { inbox.recv().await.map_err(|error| error.to_string().into()) };
            let answer = match signal.or(next).await? {
                Errand::Call(name, arguments) => {
                    Box::pin(super::dispatch(request.job, &name, &arguments, false)).await
                }
                Errand::Ask(name, body) => {
                    request.ask_master(name, &body).await.map(Into::into).map_err(Into::into)
                }
                Errand::Run(launch, input) => {
                    // With twice the room, output that was cut is sure to be over the limit.
                    let room = 2 * MAX_TOOL_OUTPUT;
                    let ran = cmd::foreground(*launch, request.job, None, &input, room).await;
                    ran.map(|ran| ran.into_map().into())
                }
                Errand::RunAfterwards(line) => {
                    afterwards = Some(line);
                    ok(Value::Nil)
                }
                Errand::Sleep(span) => {
                    within(span, request.job.signalled()).await;
                    ok(Value::Nil)
                }
                Errand::Look(look, value) => ok(look(request, value)),
                Errand::Finish(outcome) => {
                    if let Some(line) = afterwards {
                        let launch =
                            Launch { line, through_shell: cfg!(windows), ..Launch::default() };
                        cmd::background(launch, request.job).await?;
                    }
                    return outcome;
                }
            };
            // A signal ends the whole job, even if the command that it reached went on.
            if let Some(signal) = request.job.last_signal() {
                return Err(jobs::ended(signal, ""));
            }
            drop(outbox.try_send(answer));
        }
    })
}

pub(crate) fn ok(value: impl Into<Value>) -> Outcome {
    Ok(value.into().into())
}

const ENDED: &str = "The job was ended";

impl Work {
    fn send(&self, errand: Errand) -> Outcome {
        drop(self.errands.send_blocking(errand));
        self.answers.recv_blocking().unwrap_or_else(|_| Err(ENDED.into()))
    }

    /// Fails once nobody waits for this work. Whatever may take long asks between its steps.
    pub(crate) fn go_on(&self) -> Result<(), String> {
        // The two close one after the other, and either may be what woke this thread.
        if self.errands.is_closed() || self.answers.is_closed() {
            Err(ENDED.into())
        } else {
            Ok(())
        }
    }

    /// Calls another function as a part of this job.
    pub(crate) fn call(&self, name: &str, positional: Vec<Value>, named: Map) -> Outcome {
        self.send(Errand::Call(name.into(), Arguments { positional, named }))
    }

    pub(crate) fn ask_master(&self, name: &'static str, body: Value) -> Result<Value, String> {
        self.ask_master_during(name, body, &mut || {})
    }

    /// As [`ask_master`](Self::ask_master), and does `meanwhile` while the answer is on its way.
    pub(crate) fn ask_master_during(
        &self,
        name: &'static str,
        body: Value,
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Value, String> {
        drop(self.errands.send_blocking(Errand::Ask(name, body)));
        meanwhile();
        Ok(self.answers.recv_blocking().unwrap_or_else(|_| Err(ENDED.into()))?.value)
    }

    pub(crate) fn sleep(&self, span: Duration) -> Result<(), String> {
        Ok(self.send(Errand::Sleep(span)).map(drop)?)
    }

    /// Runs `look`, which must not block, on the agent's thread.
    pub(super) fn look(
        &self,
        look: fn(&Request<'_>, Value) -> Value,
        value: Value,
    ) -> Result<Value, Failure> {
        Ok(self.send(Errand::Look(look, value))?.value)
    }

    /// Starts a command in the background once this work is done.
    pub(crate) fn run_afterwards(&self, line: Line) -> Result<(), String> {
        Ok(self.send(Errand::RunAfterwards(line)).map(drop)?)
    }

    /// Runs a tool with no shell between, whatever its exit code.
    pub(crate) fn launch(
        &self,
        line: Line,
        env: &[(&str, &str)],
        input: &[u8],
    ) -> Result<Printed, String> {
        let launch = Launch {
            line,
            env: env.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            reset_locale: true,
            has_input: !input.is_empty(),
            output: Output::Apart,
            ..Launch::default()
        };
        let name = launch.name().to_owned();
        let Return { value, .. } = self.send(Errand::Run(launch.into(), input.into()))?;
        let text = |key| value.get(key).map(arguments::text).unwrap_or_default();
        let code = value.get("retcode").and_then(Value::as_int).unwrap_or(1) as i32;
        let printed = Printed { code, stdout: text("stdout"), stderr: text("stderr") };
        if printed.stdout.len() > MAX_TOOL_OUTPUT {
            return Err(format!("{name} printed more than {MAX_TOOL_OUTPUT} bytes"));
        }
        Ok(printed)
    }

    pub(crate) fn try_tool(&self, words: &[&str]) -> Result<Printed, String> {
        self.launch(Line::of(words), &[], &[])
    }

    /// The output of a tool that must succeed.
    pub(crate) fn tool(&self, words: &[&str]) -> Result<String, String> {
        self.try_tool(words)?.success(words.first().unwrap_or(&""))
    }
}

impl Printed {
    pub(crate) fn success(self, tool: &str) -> Result<String, String> {
        if self.code == 0 {
            return Ok(self.stdout);
        }
        let said = if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr };
        Err(format!("{tool} failed with code {}: {}", self.code, said.trim()))
    }
}

/// A user's name for something, checked so that a tool cannot take it for an option or a list.
pub(crate) fn plain_word<'a>(what: &str, word: &'a str) -> Result<&'a str, String> {
    if word.is_empty() || word.starts_with('-') || word.contains(char::is_control) {
        return Err(format!("{} is not a valid {what}", skosh_host::text::quoted(word)));
    }
    Ok(word)
}
