//! `skosh-minion call`: running one function here and now, as `salt-call` does.

use std::{
    future::pending,
    io::{self, Write},
    process::ExitCode,
};

use skosh_api::{
    call::Call,
    catalogue::{CATALOGUE, GrainsNeeded},
};
use skosh_data::{
    args, map, output,
    output::{StateView, Style},
    text,
    value::Map,
};
use skosh_host::settings::MinionSettings;
use skosh_os::Signal;
use smol::{future::FutureExt, stream::StreamExt};

use crate::{
    daemon::one_shot,
    job::{Failure, FailureKind, Job, Return, Shared},
    modules,
    system::grains,
};

/// Salt's exit code for a function that does not exist.
const UNAVAILABLE: u8 = 255;

#[derive(Clone, Default)]
pub struct Options {
    /// Whether to exit with the function's own return code.
    pub retcode_passthrough: bool,
    /// Whether to fail every request, and reach no master.
    pub is_local: bool,
    /// The named arguments that stay text, with commas between.
    pub untyped: String,
    pub view: StateView,
}

/// Blocks until the function has run, and prints its result under the key `local`.
pub fn run(
    settings: MinionSettings,
    id: String,
    fun: &str,
    words: &[String],
    style: &Style,
    options: &Options,
) -> ExitCode {
    let outcome = smol::block_on(call(settings, &id, fun, words, options));
    let report = Report::new(fun, outcome, style, options);
    report.deliver(&mut io::stdout(), &mut io::stderr()).into()
}

async fn call(
    settings: MinionSettings,
    id: &str,
    fun: &str,
    words: &[String],
    options: &Options,
) -> Result<Return, Failure> {
    // Only a function that shows the host's full name is worth a wait for the resolver.
    let grains = if CATALOGUE.function_or_default(fun).grains == GrainsNeeded::All {
        grains::gather(id, &settings).await
    } else {
        grains::gather_quick(id, &settings).await
    };
    let shared = Shared::new(settings.clone());
    shared.set_id(id);
    shared.set_grains(grains);

    let mut call =
        Call { arguments: args::parse_except(words, &options.untyped), context: Map::new() };
    call.context.insert("tgt", "salt-call");
    let jid = skosh_host::clock::wall().jid();
    let job = Job { jid: jid.clone(), fun: fun.into(), call, master: None };
    let interrupts = async {
        // Such a function has no command to pass a signal to, so a signal just ends the program.
        if !modules::is_read_only(fun) {
            forward_interrupts(&shared, &jid).await;
        }
        pending().await
    };
    let calls = async {
        match options.is_local {
            true => shared.requests.refuse_all().await,
            false => one_shot::serve_requests(&settings, id, &shared.requests).await,
        }
    };
    interrupts.or(modules::attempt(shared.clone(), job)).or(async { match calls.await {} }).await
}

/// A command has a session of its own, so Ctrl-C reaches it only this way. A second one kills it.
async fn forward_interrupts(shared: &Shared, jid: &str) {
    let Ok(mut interrupts) = skosh_os::controls(false) else { return };
    let mut signal = Signal::Terminate;
    while interrupts.next().await.is_some() {
        shared.signal(jid, std::mem::replace(&mut signal, Signal::Kill));
    }
}

/// What `salt-call` would print on each stream, and exit with.
#[derive(Debug, PartialEq)]
struct Report {
    stdout: String,
    stderr: String,
    code: u8,
}

impl Report {
    fn new(fun: &str, outcome: Result<Return, Failure>, style: &Style, options: &Options) -> Self {
        let complaint = |stderr, code| Self { stdout: String::new(), stderr, code };
        let name = text::printable(fun);
        let Return { value, retcode } = match outcome.map_err(Failure::into_kind) {
            Ok(result) => result,
            Err(FailureKind::Unavailable(similar)) if similar.is_empty() => {
                let failure = Failure::from(FailureKind::Unavailable(similar));
                return complaint(failure.sentence(&name) + "\n", UNAVAILABLE);
            }
            Err(similar @ FailureKind::Unavailable(_)) => Failure::from(similar).into_return(fun),
            Err(FailureKind::Usage { problem, help }) => {
                let stderr = format!("\nPassed invalid arguments: {problem}.\n\nUsage:\n");
                return Self { stdout: format!("{help}\n"), stderr, code: 1 };
            }
            Err(FailureKind::Invocation(problem)) => return complaint(format!("{problem}\n"), 1),
            Err(FailureKind::Execution(problem)) => {
                return complaint(format!("Error running '{name}': {problem}\n"), 1);
            }
        };
        let code = match retcode {
            0 => 0,
            // Only the low byte fits, and a failure must not come out as a success.
            _ if options.retcode_passthrough => (retcode as u8).max(1),
            _ => 1,
        };
        let stdout =
            output::render_return(&map! { "local" => value }, style, &options.view, retcode != 0);
        Self { stdout, stderr: String::new(), code }
    }

    /// A reader that has left, as `head` does, is no failure. A full disk is.
    fn deliver(self, stdout: &mut dyn Write, stderr: &mut dyn Write) -> u8 {
        let _ = stderr.write_all(self.stderr.as_bytes());
        match stdout.write_all(self.stdout.as_bytes()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                let _ =
                    writeln!(stderr, "The function ran, but its result was not printed: {error}");
                self.code.max(1)
            }
            _ => self.code,
        }
    }
}

#[cfg(test)]
mod tests;
