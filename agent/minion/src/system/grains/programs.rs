//! The grains of a site: each program in `grains.d` prints a JSON map of them.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use skosh_data::{
    json, text,
    value::{Map, Value},
};
use skosh_os::{Launch, Output};

use crate::{
    job::workers,
    system::{Error, files::shown, process},
};

pub(super) const FOLDER: &str = "grains.d";
/// How long one program may run.
pub(super) const DEADLINE: Duration = Duration::from_secs(10);
pub(super) const MAX_PROGRAMS: usize = 32;
/// The most bytes that the programs may print together. The rest of the room is the machine's.
pub(super) const MAX_PRINTED: usize = 32 << 10;

/// Editors and package managers leave these beside a program.
const LEFTOVERS: [&str; 9] =
    ["~", ".bak", ".orig", ".swp", ".dpkg-dist", ".dpkg-new", ".dpkg-old", ".rpmnew", ".rpmsave"];

pub(super) fn grains(config_dir: &Path, grains: &mut Map) -> io::Result<()> {
    run_all(&std::path::absolute(config_dir.join(FOLDER))?, DEADLINE, grains)
}

/// Runs the programs at once. Of two that give one grain, the later by name wins. One that fails
/// costs only its own grains.
pub(super) fn run_all(folder: &Path, deadline: Duration, grains: &mut Map) -> io::Result<()> {
    let running: Vec<_> = list(folder)?.into_iter().map(|path| start(path, deadline)).collect();
    let (mut room, mut problems) = (MAX_PRINTED, Vec::new());
    for (path, answer) in running {
        let printed = answer.recv_blocking().unwrap_or_else(|_| Err("was not started".into()));
        match printed.and_then(|printed| parse(&printed, &mut room)) {
            Ok(own) => own.0.into_iter().for_each(|(name, value)| grains.insert(name, value)),
            Err(why) => {
                problems.push(format!("{} {why}", path.file_name().unwrap_or_default().display()));
            }
        }
    }
    if problems.is_empty() { Ok(()) } else { Err(io::Error::other(problems.join("; "))) }
}

fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut programs = Vec::new();
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(programs),
        entries => entries?,
    };
    for entry in entries {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.') || LEFTOVERS.iter().any(|it| name.ends_with(it)) || path.is_dir() {
            continue;
        } else if programs.len() == MAX_PROGRAMS {
            return Err(io::Error::other(format!("it has more than {MAX_PROGRAMS} programs")));
        }
        programs.insert(programs.partition_point(|other| *other < path), path);
    }
    Ok(programs)
}

/// What a program printed, or how it failed.
type Printed = Result<String, Error>;

fn start(path: PathBuf, deadline: Duration) -> (PathBuf, smol::channel::Receiver<Printed>) {
    let (program, (sender, answer)) = (shown(&path), smol::channel::bounded(1));
    // Without a thread the channel closes, which says so.
    drop(workers::spawn(Box::new(move || drop(sender.try_send(run(&program, deadline))))));
    (path, answer)
}

fn run(program: &str, deadline: Duration) -> Printed {
    if !process::PROGRAM_ENDINGS.iter().any(|it| program.to_lowercase().ends_with(it)) {
        return Err("is not a program".into());
    }
    let line = process::program_line(program, &[]);
    let launch = Launch { line, output: Output::Apart, ..Launch::default() };
    let command = process::foreground(launch, None, Some(deadline), &[], MAX_PRINTED);
    let output = smol::block_on(command).map_err(|failure| format!("did not run: {failure}"))?;
    match output.retcode.unwrap_or_default() {
        _ if output.timed_out => Err(format!("took more than {deadline:?}").into()),
        0 => Ok(output.stdout),
        code => {
            Err(format!("failed with code {code}: {}", text::quoted(output.stderr.trim())).into())
        }
    }
}

/// A program that prints nothing has no grains to give.
fn parse(printed: &str, room: &mut usize) -> Result<Map, Error> {
    let left = room.checked_sub(printed.len());
    *room = left.ok_or_else(|| format!("passed the {MAX_PRINTED} bytes that all may print"))?;
    match json::parse_output(printed) {
        Ok(Value::Map(grains)) => Ok(grains),
        _ if printed.trim().is_empty() => Ok(Map::new()),
        _ => {
            Err(format!("printed {}, which is not a JSON map", text::quoted(printed.trim())).into())
        }
    }
}
