//! `skosh-remote shell`.

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use async_signal::{Signal, Signals};
use skosh_api::{
    remote::{HAS_TERMINAL, KEYS, SHELL, Size},
    stream::{self, Stream},
};
use skosh_data::{args::Arguments, text::printable_keeping, value::Map};
use smol::{
    Unblock,
    future::{FutureExt, pending},
    io::AsyncReadExt,
    stream::StreamExt,
};

use super::{
    FAILED, Flags,
    terminal::{self, Escape, Raw},
};
use crate::cli::Error;

const READ_SIZE: usize = 16 << 10;

pub(super) fn run(flags: &Flags, id: &str) -> Result<ExitCode, Error> {
    let mut named = Map::new();
    if let Some(Size { rows, columns }) = terminal::size() {
        named.insert("term", std::env::var("TERM").unwrap_or_else(|_| "dumb".into()));
        named.insert("rows", u32::from(rows));
        named.insert("columns", u32::from(columns));
    }
    let asks_for_terminal = !named.is_empty();
    let session = flags.begin(id, SHELL, &Arguments { positional: Vec::new(), named })?;
    session.run(async {
        let opened = session.next_stream().await?;
        let has_terminal = asks_for_terminal && opened.body.get(HAS_TERMINAL) == Some(&true.into());
        // A signal that ended this process would leave the terminal raw.
        let signals = [Signal::Winch, Signal::Hup, Signal::Int, Signal::Quit, Signal::Term];
        let signals = Signals::new(signals.into_iter().filter(|_| has_terminal))?;
        let mut raw = has_terminal.then(Raw::enter).transpose()?;
        let stream = &opened.stream;
        let left = async {
            type_keys(stream, has_terminal).or(obey(signals, stream)).await;
            Ok(None)
        };
        let shown = async { show(stream, has_terminal).await.map(Some) }.or(left).await;
        if matches!(shown, Ok(Some(Ok(())))) {
            raw.iter_mut().for_each(Raw::leave_screen);
        }
        drop(raw);
        match shown? {
            None => Err(Error::Refused("you have left, which ends the shell".into())),
            Some(Err(error)) => Err(session.failure(error).await),
            Some(Ok(())) => Ok(exit_code(session.answer().await?.retcode())),
        }
    })
}

/// A shell that a signal ended has a negative return code, for which shells give 128 and the signal.
fn exit_code(retcode: i32) -> ExitCode {
    let code = if retcode < 0 { 128_i32.saturating_sub(retcode) } else { retcode };
    u8::try_from(code).unwrap_or(FAILED).into()
}

/// Ends only if the operator leaves by the escape.
async fn type_keys(stream: &Stream, has_terminal: bool) {
    let mut input = Unblock::with_capacity(READ_SIZE, io::stdin());
    let (mut keys, mut escape) = ([0; READ_SIZE], Escape::default());
    while let Ok(len @ 1..) = input.read(&mut keys).await {
        let passed =
            if has_terminal { escape.filter(&keys[..len]) } else { Some(keys[..len].into()) };
        let Some(passed) = passed else { return };
        // The output finds why a stream has failed.
        drop(stream.room().await);
        stream.write_record(KEYS, &passed);
    }
    stream.end();
    pending().await
}

/// Passes on each change of the terminal's size, and ends at any other signal.
async fn obey(mut signals: Signals, stream: &Stream) {
    while let Some(Ok(Signal::Winch)) = signals.next().await {
        terminal::size().into_iter().for_each(|it| stream.write_record(Size::KIND, &it.to_bytes()));
    }
}

/// Prints the shell's output to its end. The inner error is the stream's.
async fn show(stream: &Stream, has_terminal: bool) -> Result<Result<(), stream::Error>, Error> {
    // A minion may drive the operator's terminal only if they asked for that.
    let is_escaped = !has_terminal && io::stdout().is_terminal();
    loop {
        let mut bytes = match stream.read().await {
            Ok(Some(bytes)) => bytes,
            ended => return Ok(ended.map(drop)),
        };
        if is_escaped {
            let text = String::from_utf8_lossy(&bytes).replace('\r', "");
            bytes = printable_keeping(&text, &['\n', '\t']).into_owned().into();
        }
        // A reader that is slow must not keep this task from the keys, or from the master.
        let print = move || {
            let mut out = io::stdout().lock();
            io::Write::write_all(&mut out, &bytes).and_then(|()| io::Write::flush(&mut out))
        };
        match smol::unblock(print).await {
            // `head` has read enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(1),
            printed => printed?,
        }
    }
}
