//! Hands out settings by name, and accounts for every key that nobody asked for.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

use log::{Level, LevelFilter};
use skosh_data::{text, text::quoted, value::Map, yaml::Node};

use super::{
    Document, Error, Note, default_dir,
    document::items,
    names::{self, KeyKind},
    read,
    read::Invalid,
    support::{Daemon, Support, Unsupported},
};
use crate::logger;

const MIN_LOG_SIZE: u64 = 16 << 10;
const MAX_LOG_SIZE: u64 = 1 << 30;

type Read<'a, T> = &'a dyn Fn(&Node) -> Result<T, Invalid>;

pub(super) struct Loader {
    pub(super) document: Document,
    pub(super) config_dir: PathBuf,
    /// `root_dir`, if set.
    pub(super) root: Option<PathBuf>,
    /// Every key that has a value, as it was written.
    pub(super) written: Map,
    /// The names that this daemon knows, for suggestions.
    asked: Vec<&'static str>,
}

impl Loader {
    pub(super) fn new(dir: &Path, document: Document) -> Result<Self, Error> {
        // The path is made absolute so that a service and a command started elsewhere agree on
        // every path.
        let config_dir =
            std::path::absolute(dir).map_err(|error| Error::unreadable(dir, &error))?;
        let written = document.entries.iter().filter(|(_, value)| !value.is_nil());
        let written = Map(written.map(|(key, value)| (key.to_value(), value.to_value())).collect());
        let mut loader = Self { document, config_dir, root: None, written, asked: vec!["include"] };
        loader.root = loader.one("root_dir", &read::name)?.map(|root| loader.config_dir.join(root));
        Ok(loader)
    }

    pub(super) fn take(&mut self, key: &'static str) -> Option<Node> {
        self.asked.push(key);
        self.document.remove(key)
    }

    fn refuse(&self, key: &str, node: &Node, why: &dyn Display) -> Error {
        self.document.error(node.line, format!("{key}: {why}"))
    }

    pub(super) fn one<T>(&mut self, key: &'static str, read: Read<T>) -> Result<Option<T>, Error> {
        self.take(key)
            .map(|node| read(&node).map_err(|why| self.refuse(key, &node, &why)))
            .transpose()
    }

    /// Calls `read` for the one value of a setting, or for each in its list. `read` may return a
    /// warning about that value.
    pub(super) fn each(
        &mut self,
        key: &'static str,
        read: &mut dyn FnMut(&Node) -> Result<Option<String>, Invalid>,
    ) -> Result<(), Error> {
        for node in self.take(key).iter().flat_map(items) {
            if let Some(warning) = read(node).map_err(|why| self.refuse(key, node, &why))? {
                self.document.warn(node.line, format!("{key}: {warning}"));
            }
        }
        Ok(())
    }

    /// Reads a path. A relative one lies under `root_dir`, as every default does.
    pub(super) fn path(&mut self, key: &'static str, default: &Path) -> Result<PathBuf, Error> {
        let path = self.one(key, &|node| match read::name(node)? {
            path if path.contains("://") => Err("expected a path, not a URL".into()),
            // In double quotes, the `\t` of `C:\temp` is a tab.
            path if path.contains(char::is_control) => {
                Err("put a path with backslashes in single quotes".into())
            }
            path => Ok(PathBuf::from(path)),
        })?;
        let system = || if cfg!(windows) { default_dir() } else { "/".into() };
        let root = self.root.clone().unwrap_or_else(system);
        Ok(root.join(path.as_deref().unwrap_or(default)).components().collect())
    }

    pub(super) fn log(&mut self, daemon: &str, size: u64) -> Result<logger::Settings, Error> {
        let level = self.one("log_level", &read::level)?.unwrap_or(LevelFilter::Info);
        let sizes = |node: &Node| read::size(node, MIN_LOG_SIZE..=MAX_LOG_SIZE);
        Ok(logger::Settings {
            file: self.path("log_file", &Path::new("var/log/skosh").join(daemon))?,
            size: self.one("log_size", &sizes)?.unwrap_or(size),
            level: self.one("log_level_logfile", &read::level)?.unwrap_or(level),
        })
    }

    /// Refuses or reports the keys that nothing has read.
    pub(super) fn finish(mut self, daemon: Daemon) -> Result<Leftovers, Error> {
        let (mut meaningless, mut from_master, mut unsupported) = (vec![], vec![], vec![]);
        for (key, value) in std::mem::take(&mut self.document.entries) {
            let name = key.text().unwrap_or_default();
            match names::classify_key(daemon, name, &value) {
                KeyKind::Restriction(why) => return Err(self.refuse(name, &key, &why)),
                KeyKind::ForJobs(Support::Honoured) => {}
                KeyKind::ForJobs(Support::MasterDecides) => from_master.push(name.to_owned()),
                KeyKind::ForJobs(Support::Unsupported(setting)) => {
                    self.document.warn(key.line, setting.to_string());
                    unsupported.push(setting);
                }
                KeyKind::ForJobs(Support::Idle) | KeyKind::Meaningless => {
                    meaningless.push(text::printable(name).into_owned());
                }
                KeyKind::Unknown => self.warn_of_unknown(name, key.line),
            }
        }
        for (names, remark) in [
            (meaningless, "These Salt settings have no meaning here, and can go"),
            (from_master, "As in Salt, these settings count only on the master"),
        ] {
            if !names.is_empty() {
                let text = format!("{remark}: {}", names.join(", "));
                self.document.notes.push(Note { level: Level::Info, text });
            }
        }
        Ok(Leftovers { notes: self.document.notes, unsupported })
    }

    fn warn_of_unknown(&mut self, name: &str, line: usize) {
        let known: Vec<&str> = self.asked.iter().copied().chain(names::all()).collect();
        let remedy = match text::nearest(name, &mut known.into_iter()) {
            Some(near) => format!("did you mean '{near}'?"),
            None => "only `config.get` reads it".into(),
        };
        self.document.warn(line, format!("there is no setting {}; {remedy}", quoted(name)));
    }
}

pub(super) struct Leftovers {
    pub(super) notes: Vec<Note>,
    pub(super) unsupported: Vec<Unsupported>,
}
