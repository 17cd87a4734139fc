//! Which files a state may change, as far as a trial can put them back.

use std::path::PathBuf;

use skosh_host::durable;

use crate::{apply::State, system::files};

pub(super) struct Target {
    pub path: PathBuf,
    /// Whether anything in the folder at that path may change, and not only its owner and mode.
    pub is_whole: bool,
}

/// There are none for a state that no trial undoes, or whose paths are so wrong that it will fail.
pub(super) fn of(state: &State<'_>) -> Vec<Target> {
    let (low, source) = (state.low, state.text("source").and_then(|it| files::absolute(&it).ok()));
    let path = match &*low.state {
        "file" | "ini" => state.path(),
        #[cfg(feature = "host")]
        "host" => crate::modules::hosts::file::path(state.job),
        _ => return Vec::new(),
    };
    let Ok(mut path) = path else { return Vec::new() };
    let function = if low.state == "file" { &*low.function } else { "managed" };
    let (is_whole, follows_link) = match function {
        "accumulated" | "cached" | "exists" | "missing" | "not_cached" => return Vec::new(),
        // These work in folders of logs and the like, whose other files must never be put back.
        "pruned" | "tidied" => return Vec::new(),
        // A file's times are not put back.
        "touch" if path.exists() => return Vec::new(),
        "absent" | "hardlink" | "rename" | "symlink" => (true, false),
        "copy" | "patch" => (true, true),
        "directory" | "recurse" => (state.flag("clean") || state.has("recurse"), true),
        _ => (false, true),
    };
    if let (true, Some(name)) =
        (state.flag("subdir"), source.as_ref().and_then(|it| it.file_name()))
    {
        path.push(name);
    }
    let mut paths = Vec::from_iter(source.filter(|_| function == "rename"));
    if function == "recurse" {
        let links = low.arguments.get("keep_symlinks").and_then(|it| it.as_map()).into_iter();
        let links = links.flat_map(|links| links.iter().filter_map(|(link, _)| link.as_str()));
        for relative in low.files.iter().map(|file| &*file.path).chain(links) {
            let Ok(inner) = files::below(&path, relative) else { continue };
            paths.extend([files::parent(&inner).into(), inner]);
        }
    }
    paths.push(path);
    let mut targets = Vec::new();
    for (index, path) in paths.iter().enumerate() {
        // The root of a `file.recurse` comes last, and covers all below it if any does.
        let is_whole = is_whole && (function != "recurse" || index + 1 == paths.len());
        let behind = durable::behind_links(path).ok().filter(|it| follows_link && it != path);
        targets
            .extend(behind.into_iter().chain([path.clone()]).map(|path| Target { path, is_whole }));
    }
    targets
}
