//! A daemon's settings files, read in order and merged as Salt merges them.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use skosh_data::{
    glob,
    merge::{self, Strategy},
    text::quoted,
    yaml,
    yaml::{Kind, Node},
};

use super::{Error, Note, default_dir, file};
use crate::address::{Host, MasterAddress};

/// The most files that one daemon's settings may be spread over.
pub(super) const MAX_FILES: usize = 64;
/// The most keys at the top of one file. Salt has fewer than 700 in all.
pub(super) const MAX_KEYS: usize = 1024;

/// A key and its value.
pub type Entry = (Node, Node);

/// The merged settings. Line numbers run on from one file to the next, so each part of a value that
/// was merged from several files can be traced to its own file and line.
#[derive(Debug, Default)]
pub struct Document {
    pub entries: Vec<Entry>,
    pub notes: Vec<Note>,
    /// Each file, and the number of its first line.
    files: Vec<(PathBuf, usize)>,
    lines: usize,
    /// Whether a file that cannot be read counts as empty.
    lenient: bool,
    /// Whether these are a minion's last good settings, which have their id in them.
    pub(super) skips_id_file: bool,
    /// Whether every file counts as empty, because their folder does not answer.
    pub(super) skips_files: bool,
}

impl Document {
    /// Reads `dir/name`, then `dir/name.d/*.conf`, then what `include` names. Any may be missing.
    pub fn read(dir: &Path, name: &str) -> Result<Self, Error> {
        Self::default().fill(dir, name)
    }

    /// Only the settings that say where a daemon's files are, from the files that can be read.
    pub(super) fn read_paths(dir: &Path, name: &str) -> Result<Self, Error> {
        let mut document = Self { lenient: true, ..Self::default() }.fill(dir, name)?;
        document
            .entries
            .retain(|(key, _)| matches!(key.text(), Some("root_dir" | "state_dir" | "log_file")));
        Ok(document)
    }

    fn fill(self, dir: &Path, name: &str) -> Result<Self, Error> {
        if !dir.is_dir() && (dir.exists() || dir != default_dir()) {
            let what =
                if dir.exists() { "this is not a folder" } else { "there is no such folder" };
            let message = format!("{what}; name the folder that holds the file '{name}'");
            return Err(Error::new(dir, None, message));
        }
        let mut document = self;
        let mut entries = document.file(&dir.join(name))?;
        let drop_ins = match remove(&mut entries, "default_include") {
            Some(patterns) => document.include(dir, &patterns)?,
            None => document.merged(expand(&dir.join(format!("{name}.d")).join("*.conf"))?)?,
        };
        let included = document.includes_of(dir, &mut entries)?;
        merge::entries(&mut entries, drop_ins, Strategy::Overwrite);
        merge::entries(&mut entries, included, Strategy::Overwrite);
        // Notepad adds an extension and Explorer hides it, so a misnamed file draws a warning.
        for ending in ["txt", "conf", "yaml", "yml"] {
            let path = dir.join(format!("{name}.{ending}"));
            if path.is_file() && !document.files.iter().any(|(read, _)| *read == path) {
                let message = format!("this file is not read; its name must be just '{name}'");
                document.notes.push(Note::warning(Error::new(&path, None, message)));
            }
        }
        document.entries = entries;
        Ok(document)
    }

    /// Settings that are not on disk yet. Messages name `path`.
    pub fn from_text(path: &Path, text: &str) -> Result<Self, Error> {
        let mut document = Self::default();
        document.entries = document.parse(path, text)?;
        Ok(document)
    }

    /// Merges the file at `path`, or `text` if it is given, over all that has been read.
    pub(super) fn overlaid(mut self, path: &Path, text: Option<&str>) -> Result<Self, Error> {
        let later = match text {
            Some(text) => self.parse(path, text)?,
            None => self.file(path)?,
        };
        for (key, value) in &self.entries {
            let differs = |(name, new): &Entry| {
                name.text() == key.text() && !value.is_nil() && new.to_value() != value.to_value()
            };
            if later.iter().any(differs) {
                let name = key.text().unwrap_or_default();
                let message = format!("{name}: the one in {} wins over this", path.display());
                let text = self.error(key.line, message).to_string();
                self.notes.push(Note { level: log::Level::Info, text });
            }
        }
        merge::entries(&mut self.entries, later, Strategy::Overwrite);
        Ok(self)
    }

    /// The entries of one file, and none if it is missing.
    pub(super) fn file(&mut self, path: &Path) -> Result<Vec<Entry>, Error> {
        if self.skips_files {
            let message = "it does not answer, and is left out".into();
            self.notes.push(Note::warning(Error::new(path, None, message)));
            return Ok(Vec::new());
        }
        let text = file::read(path, &mut self.notes);
        let entries =
            text.and_then(|text| text.map_or(Ok(Vec::new()), |text| self.parse(path, &text)));
        if self.lenient { entries.or(Ok(Vec::new())) } else { entries }
    }

    fn parse(&mut self, path: &Path, text: &str) -> Result<Vec<Entry>, Error> {
        let refuse = |line, message: &str| Err(Error::new(path, line, message.into()));
        if self.files.len() == MAX_FILES {
            let remedy = "join some, or remove an include that leads back to itself";
            return refuse(None, &format!("settings span more than {MAX_FILES} files; {remedy}"));
        }
        if text.starts_with('\0') {
            return refuse(None, "it is filled with NUL bytes, as after a power cut; restore it");
        }
        // YAML would take such a space for part of a key, and quietly change the nesting.
        let is_odd_space = |c: char| !c.is_ascii() && c.is_whitespace() || c == '\u{200b}';
        let is_misspaced = |line: &str| {
            let line = line.trim_start_matches([' ', '-']);
            let after_key = line.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
            line.starts_with(is_odd_space)
                || after_key.strip_prefix(':').unwrap_or_default().starts_with(is_odd_space)
        };
        if let Some(index) = text.lines().position(is_misspaced) {
            return refuse(Some(index + 1), "it has a no-break or other special space; retype it");
        }
        let first_line = self.lines + 1;
        self.files.push((path.into(), first_line));
        self.lines += text.lines().count() + 2;
        let root = yaml::parse(&quote_ipv6_masters(text), first_line)
            .map_err(|error| self.error(error.line, error.message))?;
        match root.kind {
            Kind::Map(entries) if entries.len() <= MAX_KEYS => Ok(entries),
            Kind::Map(_) => refuse(None, &format!("it has more than {MAX_KEYS} keys; nest them")),
            _ if root.is_nil() => Ok(Vec::new()),
            _ => {
                let message = "expected lines like 'name: value', with a space after the ':'";
                Err(self.error(root.line, message.into()))
            }
        }
    }

    fn includes_of(&mut self, dir: &Path, entries: &mut Vec<Entry>) -> Result<Vec<Entry>, Error> {
        remove(entries, "include").map_or(Ok(Vec::new()), |patterns| self.include(dir, &patterns))
    }

    fn include(&mut self, dir: &Path, patterns: &Node) -> Result<Vec<Entry>, Error> {
        let mut paths = Vec::new();
        for node in items(patterns) {
            let Some(pattern) = node.text() else {
                return Err(self.error(node.line, "include: expected a path or a list".into()));
            };
            if Path::new(pattern).parent().and_then(Path::to_str).is_some_and(glob::has_wildcard) {
                let message = "include: only the last part of a path can have wildcards";
                return Err(self.error(node.line, message.into()));
            }
            let found = expand(&dir.join(pattern))?;
            if found.is_empty() && !glob::has_wildcard(pattern) {
                self.warn(node.line, format!("include: there is no file {}", quoted(pattern)));
            }
            paths.extend(found);
        }
        self.merged(paths)
    }

    fn merged(&mut self, paths: Vec<PathBuf>) -> Result<Vec<Entry>, Error> {
        let mut all = Vec::new();
        for path in paths {
            let mut entries = self.file(&path)?;
            let included = self.includes_of(path.parent().unwrap_or(&path), &mut entries)?;
            merge::entries(&mut entries, included, Strategy::Overwrite);
            merge::entries(&mut all, entries, Strategy::RecurseAndJoinLists);
        }
        Ok(all)
    }

    /// An error at a line of this document, which names the file and the line in that file.
    pub fn error(&self, line: usize, message: String) -> Error {
        match self.files.iter().rfind(|(_, first)| *first <= line) {
            Some((path, first)) => Error::new(path, Some(line - first + 1), message),
            None => Error::new(Path::new("settings"), None, message),
        }
    }

    pub(super) fn warn(&mut self, line: usize, message: String) {
        self.notes.push(Note::warning(self.error(line, message)));
    }

    /// Removes a setting and returns its value. A key with no value counts as absent.
    pub fn remove(&mut self, key: &str) -> Option<Node> {
        remove(&mut self.entries, key)
    }
}

fn remove(entries: &mut Vec<Entry>, key: &str) -> Option<Node> {
    let index = entries.iter().position(|(name, _)| name.text() == Some(key))?;
    Some(entries.remove(index).1).filter(|value| !value.is_nil())
}

/// The values of a setting that takes one or a list. Inner lists are flattened, and nils are
/// skipped.
pub fn items(node: &Node) -> Vec<&Node> {
    match &node.kind {
        Kind::List(list) => list.iter().flat_map(items).collect(),
        _ if node.is_nil() => Vec::new(),
        _ => vec![node],
    }
}

/// The files that fit a path whose last part may have wildcards, in order of name.
fn expand(pattern: &Path) -> Result<Vec<PathBuf>, Error> {
    let (Some(dir), Some(name)) = (pattern.parent(), pattern.file_name()) else {
        return Ok(Vec::new());
    };
    let listing = match fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        listing => listing.map_err(|error| Error::unreadable(dir, &error))?,
    };
    let fold = |name: &std::ffi::OsStr| {
        let name = name.to_string_lossy();
        if cfg!(windows) { name.to_ascii_lowercase() } else { name.into_owned() }
    };
    let (wanted, mut paths) = (fold(name), Vec::new());
    for entry in listing {
        let entry = entry.map_err(|error| Error::unreadable(dir, &error))?;
        let (name, path) = (fold(&entry.file_name()), entry.path());
        // Editors and macOS leave hidden files with the same ending.
        let hidden = name.starts_with('.') && !wanted.starts_with('.');
        if !hidden && glob::matches(&wanted, &name) && path.is_file() {
            paths.insert(paths.partition_point(|earlier| *earlier < path), path);
            paths.truncate(MAX_FILES + 1);
        }
    }
    Ok(paths)
}

/// Puts quotes around each IPv6 address under `master`. People write `master: [::1]:4507` and
/// `master: 2001:db8::`, which are not YAML but can mean only one thing.
fn quote_ipv6_masters(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut under_master = false;
    for line in text.split_inclusive('\n') {
        if !line.starts_with([' ', '-', '#', '\n']) {
            under_master = line.starts_with("master:");
        }
        let value = line.strip_prefix("master: ").or_else(|| line.trim_start().strip_prefix("- "));
        let word = value.and_then(|value| value.split_whitespace().next()).unwrap_or_default();
        let is_ipv6 = |address: MasterAddress| matches!(address.host(), Host::V6(..));
        match line.split_once(word) {
            Some((before, after))
                if under_master && MasterAddress::from_text(word, 1).is_ok_and(is_ipv6) =>
            {
                out.extend([before, "'", word, "'", after]);
            }
            _ => out.push_str(line),
        }
    }
    out
}
