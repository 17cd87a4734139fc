//! Runs a command, from its start to the end of its whole process tree.
//!
//! Each command has a thread that starts it and waits for it, since either can block for good on a
//! dead disk. That thread outlives the job if it must, so no child is ever left a zombie.

mod capture;
mod live;
pub(crate) mod stream;

use std::{
    future::pending,
    sync::Arc,
    time::{Duration, Instant},
};

use async_io::Timer;
use skosh_data::{map, value::Value};
use skosh_os::{Launch, Line, Signal, Started, Tree};
use smol::{
    channel::{self, Receiver},
    future::{FutureExt, zip},
};

use self::{live::Live, stream::Stream};
use crate::job::{
    Failure, arguments, environment, running,
    running::RunningJob,
    workers::{Workers, within},
};

/// The limit is twice the highest `process_count_max`, which leaves room for commands that cannot
/// be killed.
static FOREGROUND: Workers = Workers::new("commands", 128);
/// The most commands started with `bg=True` that may still be running.
static BACKGROUND: Workers = Workers::new("background commands", 128);
static SIGNALLERS: Workers = Workers::new("searches for processes", 64);

/// How long output is awaited from what a command left behind, such as a `tee` that it wrote to.
const LINGER: Duration = Duration::from_millis(250);
/// How long a command that must end is awaited. One that is asleep in the kernel may never answer.
const KILL_PATIENCE: Duration = Duration::from_secs(5);

/// A reason to end a command early.
#[derive(Clone, Copy, PartialEq)]
enum Stop {
    Timeout,
    Signal(Signal),
}

struct Watch<'a> {
    /// This is `None` for a command that is no job's.
    job: Option<&'a RunningJob>,
    timeout: Timer,
    /// A timeout or signal that came while the command was starting.
    early: Option<Stop>,
}

impl<'a> Watch<'a> {
    fn new(job: Option<&'a RunningJob>, timeout: Option<Duration>) -> Self {
        let own = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let deadline = own.into_iter().chain(job.and_then(|job| job.deadline().get())).min();
        Self { job, timeout: deadline.map_or_else(Timer::never, Timer::at), early: None }
    }

    async fn stop(&mut self) -> Stop {
        if let Some(stop) = self.early.take() {
            return stop;
        }
        let expiry = async {
            (&mut self.timeout).await;
            Stop::Timeout
        };
        match self.job {
            Some(job) => async { Stop::Signal(job.signalled().await) }.or(expiry).await,
            None => expiry.await,
        }
    }
}

/// The pid, exit code and output of a command.
#[derive(Default)]
pub(crate) struct CommandOutput {
    pub pid: u32,
    /// This is `None` for a command that was left to run in the background.
    pub retcode: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub timed_out: bool,
}

impl CommandOutput {
    pub(crate) fn into_map(self) -> Value {
        let Self { pid, retcode, stdout, stderr, .. } = self;
        map! { "pid" => pid, "retcode" => retcode, "stdout" => stdout, "stderr" => stderr }
    }
}

/// A path as one word of a shell's line. On Windows no path has a quote in it.
pub(crate) fn quoted(path: &str) -> String {
    if cfg!(windows) { format!("\"{path}\"") } else { format!("'{}'", path.replace('\'', r"'\''")) }
}

/// The endings of the programs that a site adds, in `modules.d` or `grains.d`.
pub(crate) const PROGRAM_ENDINGS: &[&str] =
    if cfg!(windows) { &[".exe", ".cmd", ".bat", ".ps1"] } else { &[""] };

/// The line that runs such a program.
pub(crate) fn program_line(program: &str, arguments: &[&str]) -> Line {
    let mut words = Vec::from_iter([program].iter().chain(arguments).map(|&word| word.into()));
    if cfg!(windows) && program.to_lowercase().ends_with(".ps1") {
        words = [vec!["powershell".into()], skosh_os::powershell::script(&words)].concat();
    }
    Line::Words(words)
}

pub(crate) async fn background(launch: Launch, job: &RunningJob) -> Result<CommandOutput, Failure> {
    let mut watch = Watch::new(Some(job), None);
    let (started, _) = start(&BACKGROUND, launch, &mut watch).await?;
    if let Some(Stop::Signal(early)) = watch.early {
        signal(&Arc::new(started.tree), early).await;
        return Err(running::ended(early, ""));
    }
    Ok(CommandOutput { pid: started.pid, ..CommandOutput::default() })
}

pub(crate) async fn foreground(
    launch: Launch,
    job: Option<&RunningJob>,
    timeout: Option<Duration>,
    input: &[u8],
    max_output: usize,
) -> Result<CommandOutput, Failure> {
    foreground_shown(launch, job, timeout, input, max_output, false).await
}

/// As [`foreground`]. If it `is_shown`, the job's watcher gets the output as it is written.
pub(crate) async fn foreground_shown(
    launch: Launch,
    job: Option<&RunningJob>,
    timeout: Option<Duration>,
    input: &[u8],
    max_output: usize,
    is_shown: bool,
) -> Result<CommandOutput, Failure> {
    let (mut watch, encoding) = (Watch::new(job, timeout), launch.encoding);
    let (started, exit) = start(&FOREGROUND, launch, &mut watch).await?;
    let Started { pid, tree, stdin, stdout, stderr } = started;
    job.inspect(|job| job.set_pid(pid));
    let live = || job.filter(|_| is_shown).map(|job| Live::new(job, encoding));
    let [mut stdout, mut stderr] =
        [stdout, stderr].map(|pipe| Stream::new(pipe, max_output, encoding, live()));

    // The command's exit ends the job, and not the end of its output: a child may hold that open.
    let traffic = async {
        zip(stream::feed(stdin, input), zip(stdout.follow(), stderr.follow())).await;
        pending().await
    };
    let (retcode, timed_out) = supervise(Arc::new(tree), &exit, &mut watch).or(traffic).await;
    within(LINGER, zip(stdout.follow(), stderr.follow())).await;
    let (stdout, stderr) = (stdout.finish(), stderr.finish());
    Ok(CommandOutput { pid, retcode: Some(retcode), stdout, stderr, timed_out })
}

/// Starts a command whose streams and whose end the caller sees to.
#[cfg(feature = "remote")]
pub(crate) async fn unattended(
    launch: Launch,
    job: &RunningJob,
) -> Result<(Started, Receiver<i32>), Failure> {
    start(&FOREGROUND, launch, &mut Watch::new(Some(job), None)).await
}

/// The command, and where its exit code will come.
async fn start(
    workers: &'static Workers,
    mut launch: Launch,
    watch: &mut Watch<'_>,
) -> Result<(Started, Receiver<i32>), Failure> {
    for (name, value) in watch.job.map(environment::changes).unwrap_or_default().iter() {
        launch.inherited.push((arguments::text(name), value.as_str().map(Into::into)));
    }
    let (report_start, start) = channel::bounded(1);
    let (report_exit, exit) = channel::bounded(1);
    let work = move || match launch.spawn() {
        Ok((mut child, started)) => {
            if let Err(Ok(unwanted)) =
                report_start.try_send(Ok(started)).map_err(|e| e.into_inner())
            {
                unwanted.tree.signal(Signal::Kill);
            }
            let _ = report_exit.try_send(child.wait().map_or(1, skosh_os::exit_code));
        }
        Err(problem) => drop(report_start.try_send(Err(problem))),
    };
    let refused = |error| Failure::from(format!("The command was not run: {error}"));
    workers.start(Box::new(work)).map_err(refused)?;

    let report = match async { Ok(start.recv().await) }.or(async { Err(watch.stop().await) }).await
    {
        Ok(report) => report.ok(),
        // The command may be running already, with the thread's report still to come.
        Err(stop) => {
            watch.early = Some(stop);
            within(KILL_PATIENCE, start.recv()).await.and_then(Result::ok).or_else(|| {
                // Once the channel is closed the thread kills what it starts. It may have reported
                // just before.
                start.close();
                start.try_recv().ok()
            })
        }
    };
    match (report, watch.early) {
        (Some(report), _) => Ok((report.map_err(not_started)?, exit)),
        (None, Some(Stop::Signal(signal))) => {
            Err(running::ended(signal, " before its command began"))
        }
        (None, _) => Err(Failure::from("Timed out before the command began")),
    }
}

fn not_started(error: skosh_os::Error) -> Failure {
    let failure = Failure::from(error.to_string());
    if matches!(error, skosh_os::Error::NotOnWindows(_)) { failure.unsupported() } else { failure }
}

/// The exit code, and whether the timeout caused it.
async fn supervise(tree: Arc<Tree>, exit: &Receiver<i32>, watch: &mut Watch<'_>) -> (i32, bool) {
    let exited = || async { exit.recv().await.unwrap_or(1) };
    loop {
        match async { Ok(exited().await) }.or(async { Err(watch.stop().await) }).await {
            Ok(code) => return (code, false),
            // A command may catch this one and go on, and so does its job.
            Err(Stop::Signal(Signal::Terminate)) => signal(&tree, Signal::Terminate).await,
            Err(stop) => {
                signal(&tree, Signal::Kill).await;
                let code = within(KILL_PATIENCE, exited()).await;
                return (code.unwrap_or(-(Signal::Kill as i32)), stop == Stop::Timeout);
            }
        }
    }
}

async fn signal(tree: &Arc<Tree>, signal: Signal) {
    let on_thread = tree.clone();
    let sent = SIGNALLERS.run(Box::new(move || on_thread.signal(signal)));
    // If no thread can be started, this very tree may have used them all, so it is signalled from
    // here.
    if let Some(Err(_)) = within(KILL_PATIENCE, sent).await {
        tree.signal(signal);
    }
}
