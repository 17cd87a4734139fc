//! `reactor`: which files the master renders for which events. A wrong entry draws a warning, and
//! the others run.

use std::path::{Path, PathBuf};

use skosh_data::{glob, text::quoted, yaml::Node};

use super::{
    items,
    loader::Loader,
    read::{self, Invalid},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReactorEntry {
    /// A glob over events' tags.
    pub tag: String,
    pub files: Vec<ReactorFile>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReactorFile {
    /// A `salt://` URL.
    Served(String),
    /// The files in `folder` whose names fit the glob `name`.
    Local { folder: PathBuf, name: String },
}

pub(super) fn entries(from: &mut Loader, is_bridge: bool) -> Vec<ReactorEntry> {
    let (setting, root) = (from.take("reactor"), from.root.clone().unwrap_or_else(|| "/".into()));
    let mut entries = Vec::new();
    for item in setting.iter().flat_map(items) {
        let pairs = match read::map(item) {
            Ok(_) if is_bridge => {
                Err("on a bridge Salt's reactors get the events, so move it there")
            }
            pairs => pairs
                .map_err(|_| "expected entries like `- 'salt/minion/*/start': [salt://start.sls]`"),
        };
        let warn =
            |why| from.document.warn(item.line, format!("reactor: an entry will not run: {why}"));
        for (tag, files) in pairs.map_err(warn).unwrap_or_default() {
            let name = tag.text().unwrap_or_default();
            let files: Result<Vec<_>, _> =
                items(&files).into_iter().map(|it| file(it, &root)).collect();
            let why = match files {
                Ok(files) if files.is_empty() => "it names no file".into(),
                Ok(files) => {
                    entries.push(ReactorEntry { tag: name.into(), files });
                    continue;
                }
                Err(why) => why,
            };
            from.document.warn(tag.line, format!("reactor: {} will not run: {why}", quoted(name)));
        }
    }
    entries
}

fn file(node: &Node, root: &Path) -> Result<ReactorFile, Invalid> {
    let text = read::name(node)?;
    if text.starts_with("salt://") {
        return Ok(ReactorFile::Served(text));
    }
    let (folder, name) = text
        .rsplit_once('/')
        .map_or(("", &text[..]), |(_, name)| text.split_at(text.len() - name.len()));
    match text.contains("://") || name.is_empty() || glob::has_wildcard(folder) {
        true => Err(Invalid::expected(
            "a salt:// URL, or a path with wildcards only in its last part",
            &text,
        )),
        false => Ok(ReactorFile::Local { folder: root.join(folder), name: name.into() }),
    }
}
