//! `remote.shell`: a login shell in a terminal on Unix, and cmd.exe behind pipes on Windows.

use std::{io::ErrorKind, time::Duration};

use skosh_api::{
    remote::{HAS_TERMINAL, KEYS, SHELL, Size},
    stream::{Error, Stream},
};
use skosh_data::value::{Map, Value};
use skosh_os::{Launch, Line, Output, Pipe, Signal, Tree};
use smol::future::{FutureExt, pending, yield_now};

use super::{Ending, Session};
use crate::{
    job::{FunctionResult, Invocation, arguments::integer, is_allowed, workers::within},
    system::process,
};

const READ_SIZE: usize = 16 << 10;
/// Once the shell has exited, its output is read until it pauses this long, or this much has come.
const LINGER: Duration = Duration::from_millis(250);
const LAST_OUTPUT: u64 = 1 << 20;

/// A shell's processes, which end with this, even when the agent itself is stopping.
struct Processes(Tree);

impl Drop for Processes {
    fn drop(&mut self) {
        self.0.signal(Signal::Kill);
    }
}

pub(super) async fn shell(invocation: &Invocation<'_>) -> FunctionResult {
    let (given, settings) = (&invocation.arguments, invocation.shared.settings());
    if !["cmd.run", "cmd.shell"].iter().all(|name| is_allowed(&settings, name)) {
        return Err("This minion's settings forbid `cmd`, so it gives no shell".into());
    }
    let session = Session::begin(invocation)?;
    let term = given.text("term").filter(|_| cfg!(unix));
    let body = Map(vec![(HAS_TERMINAL.into(), Value::Bool(term.is_some()))]);
    let (started, exit) = process::unattended(launch(term), invocation.job).await?;
    let mut processes = Processes(started.tree);
    let (input, output) = started.stdin.zip(started.stdout).ok_or("The shell has no streams")?;
    let [rows, columns] = ["rows", "columns"].map(|it| integer(given.get(it)).unwrap_or(0) as u16);
    resize(&input, Size { rows, columns });
    invocation.job.set_pid(started.pid);

    let stream = session.open(SHELL, body);
    let traffic = async {
        let keys = async {
            type_keys(&session, &stream, input).await?;
            pending().await
        };
        let screen = async {
            while show(&session, &stream, &output).await? {}
            pending().await
        };
        let closed = async { Err::<(), _>(stream.closed().await) };
        Ending::Stream(keys.or(screen).or(closed).await.err().unwrap_or(Error::Closed))
    };
    let exited = async { Ending::Exited(exit.recv().await.unwrap_or(1)) };
    let ending = exited.or(traffic).or(session.signalled()).await;
    let has_exited = matches!(ending, Ending::Exited(_));
    // A service that the operator has restarted must survive their `exit`.
    if has_exited {
        processes.0.spare_daemons();
    }
    drop(processes);
    if has_exited {
        let signalled = async { drop(session.signalled().await) };
        async { drop(show_the_rest(&session, &stream, &output).await) }.or(signalled).await;
    }
    Ok(session.into_return(ending, Map::new()))
}

#[cfg(unix)]
fn launch(term: Option<String>) -> Launch {
    let shell = skosh_os::login_shell();
    let (line, has_terminal) = (Line::of(&[&shell, "-l"]), term.is_some());
    let mut env = vec![("SHELL".into(), shell)];
    env.extend(term.map(|term| ("TERM".into(), term)));
    // A service has no `HOME`, and a login shell looks there for its profile.
    env.extend(std::env::home_dir().map(|home| ("HOME".into(), home.to_string_lossy().into())));
    let output = Output::Together;
    Launch { line, env, has_terminal, has_input: true, output, ..Launch::default() }
}

#[cfg(windows)]
fn launch(_: Option<String>) -> Launch {
    let line = Line::of(&["cmd.exe", "/d", "/q"]);
    Launch { line, has_input: true, output: Output::Together, ..Launch::default() }
}

/// Pipes have no size, so a failure means nothing.
#[cfg_attr(windows, expect(unused_variables, reason = "Windows 7 has no terminals"))]
fn resize(input: &Pipe, size: Size) {
    #[cfg(unix)]
    drop(input.resize(size.rows, size.columns));
}

/// Passes on what the operator types. At its end a pipe is closed, as that of a script would be.
async fn type_keys(session: &Session<'_>, stream: &Stream, input: Pipe) -> Result<(), Error> {
    while let Some(record) = stream.read_record().await? {
        Size::from_record(&record).into_iter().for_each(|size| resize(&input, size));
        if record.kind == KEYS {
            session.traffic.from_stream.update(|count| count + record.bytes.len() as u64);
            let keys = cfg_select! {
                windows => skosh_os::encode_input(&String::from_utf8_lossy(&record.bytes)),
                _ => record.bytes,
            };
            process::stream::write_all(&input, &keys).await;
        }
    }
    Ok(())
}

/// Passes on the next output, and returns whether more may follow. It is safe to cancel.
async fn show(session: &Session<'_>, stream: &Stream, output: &Pipe) -> Result<bool, Error> {
    stream.room().await?;
    let mut buffer = [0; READ_SIZE];
    let len = match output.try_read(&mut buffer) {
        Ok(len @ 1..) => len,
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            return Ok(output.readable().await.is_ok());
        }
        Ok(0) | Err(_) => return Ok(false),
    };
    match cfg!(windows) {
        true => stream.write(skosh_os::decode_output(&buffer[..len]).as_bytes()),
        false => stream.write(&buffer[..len]),
    }
    session.traffic.to_stream.update(|count| count + len as u64);
    yield_now().await;
    Ok(true)
}

/// A daemon may keep the output open, so the shell's last words can have no end.
async fn show_the_rest(session: &Session<'_>, stream: &Stream, output: &Pipe) -> Result<(), Error> {
    let limit = session.traffic.to_stream.get() + LAST_OUTPUT;
    while session.traffic.to_stream.get() < limit {
        stream.room().await?;
        if within(LINGER, show(session, stream, output)).await != Some(Ok(true)) {
            break;
        }
    }
    stream.finish().await
}
