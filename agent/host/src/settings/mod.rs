//! The daemons' settings: Salt's files and names, read as people really save them.
//!
//! To add a setting, give it a field and one line in `minion.rs` or `master.rs`. `names.rs`
//! classifies the keys that no such line reads, and `support.rs` those of them that bear on jobs.

mod configured;
mod document;
mod file;
mod files;
mod last_good;
mod loader;
mod master;
mod minion;
mod names;
mod reactor;
mod read;
mod runs;
mod salt;
mod schedule;
mod support;
mod templates;
#[cfg(test)]
mod tests;

use std::{
    env, fmt, io,
    path::{Path, PathBuf},
};

use log::Level;
use skosh_data::text::printable;

pub use self::{
    configured::Configured,
    document::{Document, Entry, items},
    files::{AllowLocal, FileSettings},
    last_good::LastGood,
    master::MasterSettings,
    minion::{
        MAX_MASTER_FINGERS, MAX_MASTERS, MAX_PROCESS_COUNT, MAX_RELAY_PORTS, MinionSettings,
        RelayPort,
    },
    names::{KeyKind, classify_key},
    reactor::{ReactorEntry, ReactorFile},
    runs::RunSettings,
    salt::{MAX_SALT_MASTERS, SaltSettings},
    support::{Daemon, Support, Unsupported},
    templates::TemplateLimits,
};
use crate::disk::Hung;

/// The one port of a master.
pub const DEFAULT_PORT: u16 = 4507;

/// Why settings cannot be used: the file, the line if there is one, the fault and its remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub message: String,
}

impl Error {
    fn new(file: &Path, line: Option<usize>, message: String) -> Self {
        Self { file: file.into(), line, message }
    }

    fn unreadable(path: &Path, error: &io::Error) -> Self {
        let remedy = match error.kind() {
            io::ErrorKind::PermissionDenied => "run as a user who may read it",
            _ => "mend or remove it",
        };
        Self::new(path, None, format!("cannot read it: {error}; {remedy}"))
    }
}

impl From<Hung> for Error {
    fn from(Hung(path): Hung) -> Self {
        Self::new(&path, None, "it does not answer; check its disk or mount".into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.file.to_string_lossy()))?;
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        write!(f, ": {}", self.message)
    }
}

impl std::error::Error for Error {}

/// A warning or a remark about settings that did load.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub level: Level,
    text: String,
}

impl Note {
    fn warning(about: Error) -> Self {
        Self { level: Level::Warn, text: about.to_string() }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[derive(Clone, Debug)]
pub struct Loaded<T> {
    pub settings: T,
    pub notes: Vec<Note>,
}

/// The folder that `-c` names, or else `SKOSH_CONFIG_DIR`, or else the system's usual one.
pub fn config_dir(flag: Option<PathBuf>) -> PathBuf {
    let variable = || env::var_os("SKOSH_CONFIG_DIR").filter(|dir| !dir.is_empty());
    flag.or_else(|| variable().map(PathBuf::from)).unwrap_or_else(default_dir)
}

/// A running daemon survives a bad edit of its settings, so the commands that talk to it must too.
/// If the settings do not load, this says why on standard error and returns the defaults, with any
/// paths that can still be read.
fn load_or_paths<T>(
    dir: &Path,
    name: &str,
    load: fn(&Path, Document) -> Result<Loaded<T>, Error>,
) -> Result<T, Error> {
    let loaded =
        Document::read(dir, name).and_then(|document| load(dir, document)).or_else(|fault| {
            let paths = Document::read_paths(dir, name).and_then(|document| load(dir, document))?;
            warn_of(&fault);
            Ok(paths)
        });
    loaded.map(|loaded| loaded.settings)
}

fn warn_of(fault: &Error) {
    let _ = io::Write::write_all(&mut io::stderr(), format!("warning: {fault}\n").as_bytes());
}

fn default_dir() -> PathBuf {
    if cfg!(windows) {
        PathBuf::from(env::var_os("ProgramData").unwrap_or(r"C:\ProgramData".into())).join("skosh")
    } else {
        "/etc/skosh".into()
    }
}

/// Reads a text file that may have been saved by any editor, as settings files are read.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let text = file::read(path, &mut Vec::new())?;
    text.ok_or_else(|| Error::new(path, None, "there is no such file".into()))
}
