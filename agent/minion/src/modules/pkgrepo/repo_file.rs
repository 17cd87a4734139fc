//! The `.repo` files of dnf and zypper, which have a section of options for each repository.

use std::{
    fs,
    path::{Path, PathBuf},
};

use skosh_data::value::{Map, Value};

use crate::{
    apply::each,
    job::arguments::text,
    system::{Result, files, files::Text},
};

/// The option under which a section's comments are listed.
pub(super) const COMMENTS: &str = "comments";

#[derive(Default)]
pub(super) struct RepoFile {
    pub path: PathBuf,
    /// The comments before the first section.
    header: String,
    pub sections: Vec<(String, Map)>,
}

/// A repository's id becomes the name of a section and of a file.
pub(super) fn check_id(id: &str) -> Result<()> {
    let is_plain = !id.contains(|c: char| c.is_control() || "/[]".contains(c));
    if id.is_empty() || id.starts_with(['-', '.']) || !is_plain {
        return Err(format!(
            "{} is not a valid name of a repository",
            skosh_data::text::quoted(id)
        )
        .into());
    }
    Ok(())
}

/// Whether an option's value turns it on.
pub(super) fn is_on(value: &Value) -> bool {
    let word = text(value).to_ascii_lowercase();
    matches!(&*word, "true" | "yes" | "on") || word.parse::<u32>().is_ok_and(|number| number > 0)
}

impl RepoFile {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        let bytes = if path.exists() { files::read(path)? } else { Vec::new() };
        // A comment in an old encoding must not keep every other repository from being managed.
        let body = Text::decode(&bytes, None, path)
            .map_or_else(|_| String::from_utf8_lossy(&bytes).into(), |it| it.body);
        let (mut file, mut last_key) = (Self::new(path.into()), String::new());
        for whole in body.lines() {
            let line = whole.trim();
            let id = line.strip_prefix('[').and_then(|rest| Some(rest.rsplit_once(']')?.0));
            let is_continued = whole.starts_with([' ', '\t']) && !last_key.is_empty();
            match (file.sections.last_mut(), line.strip_prefix(['#', ';']), id) {
                _ if line.is_empty() => {}
                (None, Some(_), _) => file.header.extend([line, "\n"]),
                (Some((_, options)), Some(comment), _) => {
                    let earlier = options.get(COMMENTS).map_or(&[][..], each);
                    options.insert(COMMENTS, [earlier, &[comment.trim_start().into()]].concat());
                }
                (Some((_, options)), ..) if is_continued => {
                    let earlier = options.get(&last_key).map(text).unwrap_or_default();
                    options.insert(last_key.as_str(), format!("{earlier}\n{line}"));
                }
                (.., Some(id)) => {
                    file.sections.push((id.into(), Map::new()));
                    last_key.clear();
                }
                (Some((_, options)), ..) => {
                    let (key, value) = line.split_once(['=', ':']).unwrap_or((line, ""));
                    last_key = key.trim().to_ascii_lowercase();
                    options.insert(last_key.as_str(), value.trim());
                }
                (None, ..) => {}
            }
        }
        Ok(file)
    }

    /// Every `.repo` file in these folders.
    pub(super) fn read_all(folders: &[String]) -> Result<Vec<Self>> {
        let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
        let is_read =
            |path: &PathBuf| path.is_file() && path.extension().is_some_and(|it| it == "repo");
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).filter(is_read).collect();
        paths.sort_unstable();
        paths.iter().map(|path| Self::read(path)).collect()
    }

    pub(super) fn section(&self, id: &str) -> Option<&Map> {
        self.sections.iter().find(|(other, _)| other == id).map(|(_, options)| options)
    }

    /// Writes it as Salt does, with each section's comments at its end and `gap` before it.
    pub(super) fn save(&self, gap: &str) -> Result<()> {
        let mut body = self.header.clone();
        for (id, options) in &self.sections {
            body += &format!("{gap}[{id}]\n");
            for (key, value) in options.iter().filter(|(key, _)| key.as_str() != Some(COMMENTS)) {
                body += &format!("{}={}\n", text(key), text(value).replace('\n', "\n "));
            }
            for comment in options.get(COMMENTS).map_or(&[][..], each) {
                body += &format!("# {}\n", text(comment).trim_start_matches('#').trim_start());
            }
            body.push('\n');
        }
        files::write(&self.path, body.as_bytes())
    }
}
