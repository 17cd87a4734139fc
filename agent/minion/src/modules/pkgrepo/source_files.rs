//! The files that list apt's sources.

use std::{
    cmp::Ordering,
    fs,
    path::{Path, PathBuf},
};

use super::source::Source;
use crate::system::{Error, Result, files};

pub(super) const MAIN_FILE: &str = "/etc/apt/sources.list";
const FOLDER: &str = "/etc/apt/sources.list.d";

pub(super) struct SourceFiles(Vec<File>);

struct File {
    path: PathBuf,
    lines: Vec<Line>,
    is_edited: bool,
    /// This is false for a `.sources` file that has more in it than would be written back.
    is_editable: bool,
}

enum Line {
    /// A source, and the line that it was read from.
    Source(Source, String),
    /// These stay bytes, since a comment may be in any encoding.
    Other(Vec<u8>),
}

/// A source that was found, and where.
pub(super) struct Entry {
    pub source: Source,
    pub text: String,
    pub path: PathBuf,
    index: usize,
}

fn has_paragraphs(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "sources")
}

impl Line {
    fn of(source: Source) -> Self {
        let text = source.to_string();
        Self::Source(source, text)
    }

    fn parse(bytes: &[u8]) -> Self {
        let bytes = bytes.trim_ascii();
        let source = str::from_utf8(bytes).ok().and_then(|text| Some((Source::parse(text)?, text)));
        source.map_or_else(|| Self::Other(bytes.into()), |(it, text)| Self::Source(it, text.into()))
    }

    /// Whether apt reads it.
    fn is_active(&self) -> bool {
        match self {
            Self::Source(source, _) => !source.is_disabled,
            Self::Other(bytes) => bytes.first().is_some_and(|first| *first != b'#'),
        }
    }
}

impl File {
    fn read(path: PathBuf) -> Result<Self> {
        let bytes = if path.exists() { files::read(&path)? } else { Vec::new() };
        let lines = match has_paragraphs(&path) {
            true => Source::parse_paragraphs(&String::from_utf8_lossy(&bytes))
                .into_iter()
                .map(Line::of)
                .collect(),
            false => bytes.split_inclusive(|byte| *byte == b'\n').map(Line::parse).collect(),
        };
        let mut file = Self { path, lines, is_edited: false, is_editable: true };
        if has_paragraphs(&file.path) {
            let lines = |bytes: &[u8]| {
                let text = String::from_utf8_lossy(bytes);
                let mut lines: Vec<String> =
                    text.lines().map(|line| line.trim_end().into()).collect();
                lines.retain(|line| !line.is_empty());
                lines.sort_unstable();
                lines
            };
            file.is_editable = lines(&bytes) == lines(&file.bytes());
        }
        Ok(file)
    }

    /// As in Salt, every source in the file gets the standard spacing.
    fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for line in &self.lines {
            match line {
                Line::Source(source, _) if has_paragraphs(&self.path) => {
                    bytes.extend(source.paragraph().unwrap_or_default().as_bytes());
                }
                Line::Source(source, _) => bytes.extend(source.to_string().as_bytes()),
                Line::Other(other) => bytes.extend(other),
            }
            bytes.push(b'\n');
        }
        // The last paragraph has no empty line after it.
        bytes.pop_if(|_| has_paragraphs(&self.path));
        bytes
    }
}

impl SourceFiles {
    /// Reads the files that apt reads, and `own`, which may be elsewhere or not yet exist.
    pub(super) fn read(own: &Path) -> Result<Self> {
        let listed = fs::read_dir(FOLDER).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_read = |path: &PathBuf| {
            path.is_file()
                && (has_paragraphs(path) || path.extension().is_some_and(|it| it == "list"))
        };
        let mut paths: Vec<_> = listed.filter(is_read).collect();
        paths.sort_unstable();
        paths.insert(0, MAIN_FILE.into());
        if !paths.iter().any(|path| path == own) {
            paths.push(own.into());
        }
        Ok(Self(paths.into_iter().map(File::read).collect::<Result<_>>()?))
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = Entry> {
        self.0.iter().flat_map(|File { path, lines, .. }| {
            lines.iter().enumerate().filter_map(|(index, line)| match line {
                Line::Source(source, text) => Some(Entry {
                    source: source.clone(),
                    text: text.clone(),
                    path: path.clone(),
                    index,
                }),
                Line::Other(_) => None,
            })
        })
    }

    /// The first source that passes the test.
    pub(super) fn find(&self, is_it: &dyn Fn(&Source) -> bool) -> Option<Entry> {
        self.entries().find(|entry| is_it(&entry.source))
    }

    /// Whether apt reads any line of this file but that of `entry`.
    pub(super) fn has_others(&self, path: &Path, entry: &Entry) -> bool {
        let lines = self.0.iter().filter(|file| file.path == path).flat_map(|file| &file.lines);
        let is_other = |index| entry.path != path || entry.index != index;
        lines.enumerate().any(|(index, line)| line.is_active() && is_other(index))
    }

    fn edit(&mut self, path: &Path) -> Result<&mut Vec<Line>> {
        match self.0.iter_mut().find(|file| file.path == path && file.is_editable) {
            Some(file) => {
                file.is_edited = true;
                Ok(&mut file.lines)
            }
            None => Err(Error::unsupported(format!(
                "Editing {} is not supported by Skosh: use file.managed for a .sources file that has comments, lists or other fields",
                path.display()
            ))),
        }
    }

    pub(super) fn clear(&mut self, path: &Path) -> Result<()> {
        self.edit(path).map(Vec::clear)
    }

    pub(super) fn remove(&mut self, entry: &Entry) -> Result<()> {
        self.edit(&entry.path).map(|lines| drop(lines.remove(entry.index)))
    }

    /// Puts `source` in the file at `path`, in place of `old`.
    pub(super) fn set(&mut self, old: Option<&Entry>, source: Source, path: &Path) -> Result<()> {
        if has_paragraphs(path) && (source.paragraph().is_none() || !source.comment.is_empty()) {
            let problem = "A comment, or an option besides arch, signed-by and trusted, is not \
                           supported by Skosh in a .sources file";
            return Err(Error::unsupported(problem.into()));
        }
        let mut index = self.edit(path)?.len();
        if let Some(old) = old {
            self.remove(old)?;
            let place = |path: &Path| self.0.iter().position(|file| file.path == path);
            // A source that moves to another file keeps its place in the order of all sources.
            match place(&old.path).cmp(&place(path)) {
                Ordering::Less => index = 0,
                Ordering::Equal => index = old.index,
                Ordering::Greater => {}
            }
        }
        self.edit(path)?.insert(index, Line::of(source));
        Ok(())
    }

    /// Writes the edited files. `first` is the one that gains a source, so that a failure loses none.
    pub(super) fn save(&self, first: &Path) -> Result<()> {
        let mut edited: Vec<_> = self.0.iter().filter(|file| file.is_edited).collect();
        edited.sort_by_key(|file| file.path != first);
        edited.iter().try_for_each(|file| files::write(&file.path, &file.bytes()))
    }
}
