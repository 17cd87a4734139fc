//! `skosh-run`: has the master run one of its runners, and prints what that returns.

use std::process::ExitCode;

use clap::Parser;
use skosh_api::bind::Given;
use skosh_core::time::Duration;
use skosh_data::{
    args,
    output::{self, Format, Style},
    text::nearest,
    units::parse_duration,
    value::Map,
};

use super::{
    ConfigFlag, Error, LogFlag, OutputFlags, Printer, VersionsFlag, check,
    client::{self, Client},
    remark, why,
};
use crate::{
    control::{EventView, Reply, Request, RunnerCall, pieces::Assembly},
    runners::{self, Arguments, RUNNERS, Runner, STATE_CHECK},
};

/// Run a function on the master, as `salt-run` does.
#[derive(Parser)]
#[command(name = "skosh-run", version, allow_negative_numbers = true, after_help = format!("Functions:{}", list_runners("")), arg_required_else_help = true)]
struct Flags {
    #[arg(required_unless_present_any = ["doc", "versions_report"])]
    function: Option<String>,
    /// VALUE or NAME=VALUE
    arguments: Vec<String>,
    #[command(flatten)]
    config: ConfigFlag,
    /// Seconds to wait for a minion that shows no sign of life [default: 5]
    #[arg(short, long, value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Print the help of FUNCTION, of a module or of all
    #[arg(short, long, alias = "documentation")]
    doc: bool,
    #[command(flatten)]
    log: LogFlag,
    #[command(flatten)]
    _versions: VersionsFlag,
    #[command(flatten)]
    output: OutputFlags,
}

/// The help of the runners whose names start with `prefix`.
fn list_runners(prefix: &str) -> String {
    let line = |runner: &Runner| format!("\n  {}\n          {}", runner.usage(), runner.help);
    RUNNERS.iter().filter(|runner| runner.name.starts_with(prefix)).map(line).collect()
}

pub fn main() -> ExitCode {
    crate::worker::main_if_asked().unwrap_or_else(|| super::salt_flags::main(run))
}

fn run(flags: &Flags) -> Result<ExitCode, Error> {
    flags.log.apply();
    let function = flags.function.as_deref().unwrap_or_default();
    if let Some(help) = flags.doc.then(|| list_runners(function)).filter(|it| !it.is_empty()) {
        super::print(&format!("{}\n", help.trim_start_matches('\n')));
        return Ok(ExitCode::SUCCESS);
    }
    let arguments = bind(function, &flags.arguments)?;
    if function == STATE_CHECK {
        return check::run(&arguments, &flags.config, &flags.output.printer(&Map::new())?);
    }
    let settings = flags.config.locate()?;
    let (mut client, printer) =
        (Client::connect(&settings)?, flags.output.printer(&settings.written)?);
    client.ask(&Request::Run(RunnerCall {
        function: function.into(),
        arguments,
        user: client::user(),
        timeout_ms: flags.timeout.unwrap_or(settings.timeout).as_millis(),
    }))?;
    print_output(&mut client, function, &printer).map(|()| ExitCode::SUCCESS)
}

/// The master binds the arguments too. Doing it here first reports a slip even with no master.
fn bind(function: &str, words: &[String]) -> Result<Arguments, Error> {
    let runner = Runner::named(function).map_err(|error| {
        Error::Usage(match nearest(function, &mut RUNNERS.iter().map(|runner| runner.name)) {
            Some(name) => format!("{error}. Did you mean {name}?"),
            None => format!("{error}. `skosh-run --help` lists the functions"),
        })
    })?;
    let given = words.iter().map(|word| match args::split_named(word).and(word.split_once('=')) {
        Some((name, text)) => Given::Named(name, text),
        None => Given::Positional(&word[..]),
    });
    let with_usage = |error| Error::Usage(format!("{error}. Usage: skosh-run {}", runner.usage()));
    runner.bind(given).map_err(with_usage)
}

fn print_output(client: &mut Client, function: &str, printer: &Printer) -> Result<(), Error> {
    let mut assembly = Assembly::default();
    let last = loop {
        match client.receive()? {
            Reply::Pieces(batch) => batch.into_iter().for_each(|piece| assembly.add(piece)),
            Reply::Working => {}
            last => break last,
        }
    };
    match last {
        Reply::Returned { returned_by, notes } => {
            notes.iter().for_each(|note| remark(note));
            let value = assembly.finish();
            if function == runners::SURVEY_DIFF && !printer.is_structured() {
                printer.write(&super::survey::report(value.as_list().unwrap_or_default()));
            }
            match printer.is_grid().then(|| runners::by_minion(function, &value)).flatten() {
                Some(rows) => printer.print_rows(rows),
                None if runners::TABULAR.contains(&function) => printer.print_rows(value),
                None => printer.print_return(&returned_by.unwrap_or_default(), &value, false),
            }
        }
        Reply::Keys(keys) if printer.outputter.is_some() => {
            printer.print(&runners::describe_keys(&keys))
        }
        Reply::Keys(mut keys) => printer.write(&why::table(&mut keys, skosh_host::clock::wall())),
        Reply::Subscribed(view) => print_events(client, view, printer)?,
        _ => return Err(Error::UnexpectedReply),
    }
    Ok(())
}

fn print_events(client: &mut Client, view: EventView, printer: &Printer) -> Result<(), Error> {
    let indent = Some(if view.pretty { 4 } else { -1 });
    let (style, mut left) = (Style { format: Format::Json, colour: false, indent }, view.count);
    // The first reply only acknowledges the subscription.
    client.receive()?;
    while left != 0 {
        let Reply::Event { tag, data } = client.wait()? else { return Err(Error::UnexpectedReply) };
        if !view.quiet {
            printer.write(&format!("{tag}\t{}", output::render(&data.value(), &style)));
        }
        left = left.saturating_sub(1);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::{io::Write, os::unix::net::UnixStream, thread, time};

    use super::*;
    use crate::control;

    #[test]
    fn a_runner_is_waited_for_only_while_the_master_shows_signs_of_life() {
        const PATIENCE: time::Duration = time::Duration::from_secs(1);
        let (ours, mut master) = UnixStream::pair().unwrap();
        let start = time::Instant::now();
        let command = thread::spawn(move || {
            let flags = Flags::parse_from(["skosh-run", "manage.up"]);
            let printer = flags.output.printer(&Map::new()).unwrap();
            let printed =
                print_output(&mut Client::over(ours, PATIENCE).unwrap(), "manage.up", &printer);
            assert!(matches!(printed, Err(Error::NoAnswer)));
        });
        let mut working = Vec::new();
        control::encode(&Reply::Working, &mut working);
        while start.elapsed() < 2 * PATIENCE {
            master.write_all(&working).unwrap();
            thread::sleep(PATIENCE / 20);
        }
        assert!(!command.is_finished());
        while !command.is_finished() {
            assert!(start.elapsed() < 20 * PATIENCE, "the command waits for ever");
            thread::sleep(PATIENCE / 20);
        }
        command.join().unwrap();
    }
}
