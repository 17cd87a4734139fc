//! `skosh-cp`: copies files from this machine to minions.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::ExitCode,
};

use base64ct::{Base64, Encoding};
use clap::Parser;
use skosh_core::time::Duration;
use skosh_data::{
    args::Arguments,
    units::parse_duration,
    value::{Map, Value},
};

use super::{
    ConfigFlag, Error, LogFlag, OutputFlags, VersionsFlag,
    client::{self, Client},
    remark,
    targets::{self, NO_MINIONS, TargetFlags},
};
use crate::control::{Answer, Publication, Targeting};

/// The most bytes of files that go in one job, without `--chunked`.
const MAX_AT_ONCE: u64 = 4 << 20;
/// How much of a file each job of `--chunked` carries.
const CHUNK: u64 = 512 << 10;

/// Copy files to minions, as `salt-cp` does.
#[derive(Parser)]
#[command(name = "skosh-cp", version)]
#[command(
    after_help = "Examples:\n  skosh-cp '*' motd /etc/motd\n  skosh-cp -C 'till-*' site/ /srv/"
)]
struct Flags {
    /// Which minions: a glob over ids, unless a flag says otherwise
    #[arg(required_unless_present = "versions_report")]
    target: Option<String>,
    /// The files here, and then the file or the folder on the minions
    #[arg(value_name = "SOURCE... DEST", required_unless_present = "versions_report")]
    paths: Vec<String>,
    #[command(flatten)]
    config: ConfigFlag,
    /// Seconds to wait for a minion that shows no sign of life [default: 5]
    #[arg(short, long, value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Send in pieces, which allows folders and large files, keeps modes and makes missing folders
    #[arg(short = 'C', long)]
    chunked: bool,
    /// Do not compress those pieces
    #[arg(short, long)]
    no_compression: bool,
    #[command(flatten)]
    log: LogFlag,
    #[command(flatten)]
    _versions: VersionsFlag,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    kind: TargetFlags,
    /// Such as 'till-* and not G@os:Windows'
    #[arg(long, conflicts_with = "kind", help_heading = "Targets")]
    compound: bool,
}

pub fn main() -> ExitCode {
    super::salt_flags::main(run)
}

fn run(flags: &Flags) -> Result<ExitCode, Error> {
    flags.log.apply();
    let (Some(written), [sources @ .., dest]) = (&flags.target, &flags.paths[..]) else {
        return Err(Error::Usage("give a target, the files and their destination".into()));
    };
    if sources.is_empty() {
        return Err(Error::Usage("give the destination after the files".into()));
    }
    let settings = flags.config.locate()?;
    let (client, printer) = (Client::connect(&settings)?, flags.output.printer(&settings.written)?);
    let target = flags.kind.read(written, flags.compound);
    let timeout = flags.timeout.unwrap_or(settings.timeout);
    let mut copy = Copy { client, target, timeout, results: BTreeMap::new(), has_failed: false };
    match flags.chunked {
        true => copy.in_pieces(&items(sources, dest)?, !flags.no_compression)?,
        false => copy.at_once(sources, dest)?,
    }
    if copy.results.is_empty() {
        remark(NO_MINIONS);
        return targets::explain_no_match(&mut copy.client, &copy.target, written);
    }
    printer.print(&Map(copy.results.into_iter().map(|(id, it)| (id.into(), it)).collect()).into());
    if copy.has_failed {
        remark("ERROR: Some files were not copied");
    }
    Ok(if copy.has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::Unreadable(path.into(), error)
}

/// A file, or with no source an empty folder, and its path on the minions.
struct Item {
    source: Option<PathBuf>,
    dest: String,
}

/// As in Salt, a folder goes into `dest` under its own name, unless it is written with a slash at
/// its end. So do files, if there are several or `dest` ends in a slash.
fn items(sources: &[String], dest: &str) -> Result<Vec<Item>, Error> {
    let mut items = Vec::new();
    for source in sources {
        let is_renamed =
            sources.len() == 1 && !dest.ends_with(['/', '\\']) && !Path::new(source).is_dir();
        let name = source.rsplit('/').next().filter(|name| !matches!(*name, "" | "." | ".."));
        let dest = name.filter(|_| !is_renamed).map_or(dest.into(), |name| joined(dest, name));
        add(source.into(), dest, &mut items)?;
    }
    refuse_namesakes(
        items.iter().filter_map(|it| Some((it.dest.as_ref(), it.source.as_deref()?))),
    )?;
    Ok(items)
}

/// Takes each file's name on the minions, and its source. Of two with one name, one would be lost.
fn refuse_namesakes<'a>(files: impl Iterator<Item = (&'a OsStr, &'a Path)>) -> Result<(), Error> {
    let mut seen = BTreeMap::new();
    for (name, source) in files {
        if let Some(other) = seen.insert(name, source).filter(|other| *other != source) {
            let (other, source) = (other.display(), source.display());
            return Err(Error::Usage(format!("{other} and {source} would be copied to one file")));
        }
    }
    Ok(())
}

fn joined(folder: &str, name: &str) -> String {
    [folder, if folder.ends_with(['/', '\\']) { "" } else { "/" }, name].concat()
}

/// Links are followed. The system ends a loop of them with an error.
fn add(source: PathBuf, dest: String, items: &mut Vec<Item>) -> Result<(), Error> {
    let about = source.metadata().map_err(unreadable(&source))?;
    if about.is_file() {
        // A file that cannot be read is found before any is sent.
        File::open(&source).map_err(unreadable(&source))?;
        items.push(Item { source: Some(source), dest });
        return Ok(());
    }
    let names =
        fs::read_dir(&source).and_then(|it| it.map(|entry| Ok(entry?.file_name())).collect());
    let mut names: Vec<_> = names.map_err(unreadable(&source))?;
    names.sort();
    if names.is_empty() {
        items.push(Item { source: None, dest: dest.clone() });
    }
    for name in names {
        let path = source.join(&name);
        let name = name
            .to_str()
            .ok_or_else(|| unreadable(&path)(io::Error::other("its name is not UTF-8")))?;
        add(path.clone(), joined(&dest, name), items)?;
    }
    Ok(())
}

struct Copy {
    client: Client,
    target: Targeting,
    timeout: Duration,
    /// What each minion returned: with `--chunked`, a map by path.
    results: BTreeMap<String, Value>,
    has_failed: bool,
}

impl Copy {
    fn ask(
        &mut self,
        target: Targeting,
        function: &str,
        positional: Vec<Value>,
    ) -> Result<Vec<(String, Answer)>, Error> {
        let arguments = Arguments { positional, named: Map::new() };
        let job = Publication::new(target, function, &arguments, client::user(), self.timeout);
        let answers = self.client.gather(job)?;
        self.has_failed |= answers.iter().any(|(_, answer)| answer.retcode() != 0);
        Ok(answers)
    }

    fn at_once(&mut self, sources: &[String], dest: &str) -> Result<(), Error> {
        refuse_namesakes(
            sources.iter().map(Path::new).filter_map(|it| Some((it.file_name()?, it))),
        )?;
        let (mut files, mut room) = (Map::new(), MAX_AT_ONCE);
        for source in sources.iter().map(Path::new) {
            if source.is_dir() {
                return Err(Error::Usage(format!(
                    "{} is a folder; add --chunked",
                    source.display()
                )));
            }
            let mut bytes = Vec::new();
            let read =
                File::open(source).and_then(|file| file.take(room + 1).read_to_end(&mut bytes));
            let too_large = || {
                Error::Usage(format!(
                    "the files take over {} MiB; add --chunked",
                    MAX_AT_ONCE >> 20
                ))
            };
            room =
                room.checked_sub(read.map_err(unreadable(source))? as u64).ok_or_else(too_large)?;
            files.insert(&*source.to_string_lossy(), Value::Bytes(bytes));
        }
        let answers = self.ask(self.target.clone(), "cp.recv", vec![files.into(), dest.into()])?;
        self.results = answers.into_iter().map(|(id, answer)| (id, answer.value())).collect();
        Ok(())
    }

    /// The first job settles who is copied to. A minion that did not answer is sent nothing more, so
    /// that it is waited for only once.
    fn in_pieces(&mut self, items: &[Item], compresses: bool) -> Result<(), Error> {
        let (mut target, mut absent) = (self.target.clone(), BTreeMap::new());
        for item in items {
            let mut outcomes = match &item.source {
                _ if target == targets::list_of([]) => BTreeMap::new(),
                Some(source) => self.send_file(target, source, &item.dest, compresses)?,
                None => self
                    .ask(target, "cp.recv_chunked", vec![item.dest[..].into(), Value::Nil])?
                    .into_iter()
                    .collect(),
            };
            outcomes.extend(absent.clone());
            for (id, answer) in &outcomes {
                if let Value::Map(paths) =
                    self.results.entry(id.clone()).or_insert(Map::new().into())
                {
                    paths.0.push((item.dest[..].into(), answer.value()));
                }
            }
            absent.extend(outcomes.extract_if(.., |_, answer| answer.is_silent()));
            target = targets::list_of(outcomes.keys());
        }
        Ok(())
    }

    /// Returns each minion's last answer. One that fails gets no more of the file, which would leave
    /// a gap in it.
    fn send_file(
        &mut self,
        mut target: Targeting,
        source: &Path,
        dest: &str,
        compresses: bool,
    ) -> Result<BTreeMap<String, Answer>, Error> {
        let file = File::open(source).map_err(unreadable(source))?;
        let mode = file.metadata().map_err(unreadable(source))?.permissions().mode() & 0o7777;
        let (mut outcomes, mut appends) = (BTreeMap::new(), false);
        loop {
            let (piece, is_last) = next_piece(&file, compresses).map_err(unreadable(source))?;
            let arguments =
                vec![dest.into(), piece.into(), appends.into(), compresses.into(), mode.into()];
            outcomes.extend(self.ask(target, "cp.recv_chunked", arguments)?);
            let going: Vec<_> =
                outcomes.iter().filter(|(_, it)| it.retcode() == 0).map(|(id, _)| id).collect();
            if is_last || going.is_empty() {
                return Ok(outcomes);
            }
            (target, appends) = (targets::list_of(going), true);
        }
    }
}

/// The next piece in Base64, and whether the file ends with it.
fn next_piece(file: &File, compresses: bool) -> io::Result<(String, bool)> {
    let (mut piece, mut bytes) = (file.take(CHUNK), Vec::new());
    match compresses {
        true => {
            flate2::read::GzEncoder::new(&mut piece, Default::default()).read_to_end(&mut bytes)?
        }
        false => piece.read_to_end(&mut bytes)?,
    };
    Ok((Base64::encode_string(&bytes), piece.limit() > 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_files_for_one_place_are_refused() {
        let dir = tempfile::tempdir().unwrap();
        let path = |name: &str| format!("{}/{name}", dir.path().display());
        for folder in ["a", "b"] {
            fs::create_dir(path(folder)).unwrap();
            fs::write(path(folder) + "/x", folder).unwrap();
        }
        let is_refused =
            |names: [&str; 2]| matches!(items(&names.map(path), "/srv"), Err(Error::Usage(_)));
        assert!(is_refused(["a/x", "b/x"]) && is_refused(["a/", "b/"]));
        assert!(!is_refused(["a", "b"]) && !is_refused(["a/x", "a/x"]));
    }
}
