//! The context of a function that blocks. Such a function is plain code on a worker thread. It makes
//! a [`HostCall`] for what only the agent's thread can do: commands, other functions, and requests.

use std::{
    cell::Cell,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use async_io::Timer;
use skosh_api::{
    requests::JOB,
    stream::{Stream, Unopened},
};
use skosh_data::{
    args::Arguments,
    value::{Map, Value},
};
use skosh_host::settings::MinionSettings;
use skosh_os::{Launch, Line, Output};
use smol::{
    channel::{Receiver, Sender},
    future,
};

use super::{
    Failure, FunctionResult, Invocation, Return,
    arguments::{self, Bound},
};

/// The most that a tool such as `dpkg-query` may print. Its output is never used in part.
pub(crate) const MAX_TOOL_OUTPUT: usize = 4 << 20;

pub(crate) type BlockingFn = fn(&JobContext) -> FunctionResult;

/// All that a blocking function is given.
pub(crate) struct JobContext {
    pub arguments: Bound,
    /// The settings as they were when the function began.
    pub settings: Arc<MinionSettings>,
    pub jid: String,
    pub fun: String,
    pub calls: Sender<HostCall>,
    pub answers: Receiver<FunctionResult>,
    /// This thread's copy of the job's deadline.
    pub deadline: Cell<Option<Instant>>,
    pub is_watched: bool,
    pub warnings: Warnings,
}

/// How many warnings a job keeps for the result of its present state.
const MAX_WARNINGS: usize = 16;

/// What the code below a state has to add to its result. All of a job's threads share it.
#[derive(Clone, Default)]
pub(crate) struct Warnings(Arc<Mutex<Vec<Value>>>);

impl Warnings {
    pub(crate) fn add(&self, warning: Value) {
        let mut warnings = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if warnings.len() < MAX_WARNINGS && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    #[cfg(feature = "state")]
    pub(crate) fn take(&self) -> Vec<Value> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

pub(crate) enum HostCall {
    Call(String, Arguments),
    Ask(&'static str, Value),
    Open(Unopened),
    Run(Box<Launch>, Vec<u8>),
    RunAfterwards(Line),
    Sleep(Duration),
    Hold(Box<dyn Send>),
    OnAgentThread(fn(&Invocation<'_>, Value) -> Value, Value),
    Finish(FunctionResult),
}

/// The exit code and the output of a tool.
pub(crate) struct ToolOutput {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub(crate) fn ok(value: impl Into<Value>) -> FunctionResult {
    Ok(value.into().into())
}

const ENDED: &str = "The job was ended";
pub(crate) const TIMED_OUT: &str = "The state's timeout ran out";

impl JobContext {
    fn send(&self, call: HostCall) -> FunctionResult {
        drop(self.calls.send_blocking(call));
        self.answers.recv_blocking().unwrap_or_else(|_| Err(ENDED.into()))
    }

    /// Fails once the job has been ended, or its time is up. Long work calls this between its steps.
    pub(crate) fn check_running(&self) -> Result<(), Failure> {
        // The two close one after the other, and either may be what woke this thread.
        if self.calls.is_closed() || self.answers.is_closed() {
            return Err(ENDED.into());
        }
        match self.deadline.get().is_some_and(|deadline| deadline <= Instant::now()) {
            true => Err(TIMED_OUT.into()),
            false => Ok(()),
        }
    }

    /// Limits the time of all that the job does from now on, its commands too. `None` lifts that.
    pub(crate) fn set_timeout(&self, timeout: Option<Duration>) -> Result<(), Failure> {
        fn after(millis: Option<i64>) -> Option<Instant> {
            Instant::now().checked_add(Duration::from_millis(millis? as u64))
        }
        let millis = timeout.and_then(|timeout| i64::try_from(timeout.as_millis()).ok());
        self.deadline.set(after(millis));
        let set = |invocation: &Invocation<'_>, millis: Value| {
            invocation.job.deadline().set(after(millis.as_int()));
            Value::Nil
        };
        self.on_agent_thread(set, millis.into()).map(drop)
    }

    /// Sets the job's [patience](super::running::RunningJob::patience), and returns whether it had
    /// run out.
    pub(crate) fn set_patience(&self, seconds: Option<u32>) -> Result<bool, Failure> {
        let set = |invocation: &Invocation<'_>, seconds: Value| {
            let patience = seconds.as_int().map(|seconds| Duration::from_secs(seconds as u64));
            (invocation.job.patience().replace(patience) == Some(Duration::ZERO)).into()
        };
        Ok(self.on_agent_thread(set, seconds.into())? == true.into())
    }

    /// Has the agent keep `lock` until this function returns or is abandoned.
    pub(crate) fn hold(&self, lock: Box<dyn Send>) -> Result<(), Failure> {
        self.send(HostCall::Hold(lock)).map(drop)
    }

    /// Fails at once if the agent has found that the folder hangs.
    pub(crate) fn state_dir(&self) -> Result<&std::path::Path, Failure> {
        let dir = &self.settings.state_dir;
        skosh_host::disk::check(dir).map_err(|hung| hung.to_string())?;
        Ok(dir)
    }

    /// Calls another function as a part of this job.
    pub(crate) fn call(&self, name: &str, positional: Vec<Value>, named: Map) -> FunctionResult {
        self.send(HostCall::Call(name.into(), Arguments { positional, named }))
    }

    pub(crate) fn ask_master(&self, name: &'static str, body: Value) -> Result<Value, Failure> {
        Ok(self.send(HostCall::Ask(name, body))?.value)
    }

    /// Opens a stream to the job's master. Unlike a request, it does not outlast its connection.
    pub(crate) fn open_stream(&self, name: &str, mut body: Value) -> Result<Stream, Failure> {
        if let Value::Map(fields) = &mut body {
            fields.insert(JOB, &*self.jid);
        }
        let (stream, unopened) = Stream::new(name, body);
        self.send(HostCall::Open(unopened)).map(|_| stream)
    }

    /// Blocks until `work` is done, the job is ended or its time is up.
    pub(crate) fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        self.check_running()?;
        future::block_on(future::or(async { Ok(work.await) }, async { Err(self.ended().await) }))
    }

    async fn ended(&self) -> Failure {
        // No call is outstanding, so only the channel's closing can end this wait.
        let ended = async { self.answers.recv().await.map_or(ENDED, |_| ENDED) };
        let overdue = async {
            self.deadline.get().map_or_else(Timer::never, Timer::at).await;
            TIMED_OUT
        };
        future::or(ended, overdue).await.into()
    }

    pub(crate) fn sleep(&self, span: Duration) -> Result<(), Failure> {
        self.send(HostCall::Sleep(span)).map(drop)
    }

    /// Runs `look`, which must not block, on the agent's thread.
    pub(crate) fn on_agent_thread(
        &self,
        look: fn(&Invocation<'_>, Value) -> Value,
        value: Value,
    ) -> Result<Value, Failure> {
        Ok(self.send(HostCall::OnAgentThread(look, value))?.value)
    }

    /// Starts a command in the background once this work is done.
    pub(crate) fn run_afterwards(&self, line: Line) -> Result<(), Failure> {
        self.send(HostCall::RunAfterwards(line)).map(drop)
    }

    /// Runs a tool with no shell between, whatever its exit code.
    pub(crate) fn launch(
        &self,
        line: Line,
        env: &[(&str, &str)],
        input: &[u8],
    ) -> Result<ToolOutput, Failure> {
        let env = env.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        self.launch_as(Launch { line, env, ..Launch::default() }, input)
    }

    /// As [`launch`](Self::launch), for a tool that needs a user or a folder of its own.
    pub(crate) fn launch_as(&self, launch: Launch, input: &[u8]) -> Result<ToolOutput, Failure> {
        self.check_running()?;
        let has_input = !input.is_empty();
        let launch = Launch { reset_locale: true, has_input, output: Output::Apart, ..launch };
        let name = launch.name().to_owned();
        let Return { value, .. } = self.send(HostCall::Run(launch.into(), input.into()))?;
        let text = |key| value.get(key).map(arguments::text).unwrap_or_default();
        let code = value.get("retcode").and_then(Value::as_int).unwrap_or(1) as i32;
        let printed = ToolOutput { code, stdout: text("stdout"), stderr: text("stderr") };
        if printed.stdout.len() > MAX_TOOL_OUTPUT {
            return Err(format!("{name} printed more than {MAX_TOOL_OUTPUT} bytes").into());
        }
        Ok(printed)
    }

    pub(crate) fn try_tool(&self, words: &[&str]) -> Result<ToolOutput, Failure> {
        self.launch(Line::of(words), &[], &[])
    }

    /// The output of a tool that must succeed.
    pub(crate) fn tool(&self, words: &[&str]) -> Result<String, Failure> {
        self.try_tool(words)?.success(words.first().unwrap_or(&""))
    }
}

impl ToolOutput {
    pub(crate) fn success(self, tool: &str) -> Result<String, Failure> {
        if self.code == 0 {
            return Ok(self.stdout);
        }
        let said = if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr };
        Err(format!("{tool} failed with code {}: {}", self.code, said.trim()).into())
    }
}

/// A user's name for something, checked so that a tool cannot take it for an option or a list.
pub(crate) fn plain_word<'a>(what: &str, word: &'a str) -> Result<&'a str, Failure> {
    if word.is_empty() || word.starts_with('-') || word.contains(char::is_control) {
        return Err(format!("{} is not a valid {what}", skosh_data::text::quoted(word)).into());
    }
    Ok(word)
}

/// A host's name or address, checked so that a tool can take it for nothing else.
pub(crate) fn host_word(host: &str) -> Result<&str, Failure> {
    if !host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:%".contains(&byte)) {
        return Err(format!("{} is not a valid host", skosh_data::text::quoted(host)).into());
    }
    plain_word("host", host)
}
