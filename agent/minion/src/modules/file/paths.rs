//! What the paths in the arguments of `file` stand for.

use std::path::{Path, PathBuf};

use skosh_os::folder::Folder;

use crate::{
    job::JobContext,
    system::{
        Result, files,
        files::{Walk, shown},
    },
};

/// The absolute path in a function's argument.
pub(super) fn argument(job: &JobContext, name: &str) -> Result<PathBuf> {
    files::absolute(&job.arguments.text(name).unwrap_or_default())
}

/// The paths that exist and fit a pattern. As in a shell, a wildcard passes over hidden names.
pub(super) fn glob(pattern: &Path) -> Result<Vec<PathBuf>> {
    let (mut found, mut walk) = (vec![PathBuf::new()], Walk::new(pattern));
    let folded = |name: &Path| if cfg!(windows) { shown(name).to_lowercase() } else { shown(name) };
    for part in pattern.components() {
        let wanted = folded(part.as_ref());
        if !skosh_data::glob::has_wildcard(&wanted) {
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        }
        for path in std::mem::take(&mut found) {
            let Ok(folder) = Folder::open(&path) else { continue };
            for (name, _) in walk.list(&folder, 0)? {
                let text = folded(name.as_ref());
                let is_hidden = text.starts_with('.') && !wanted.starts_with('.');
                if !is_hidden && skosh_data::glob::matches(&wanted, &text) {
                    found.push(path.join(name));
                }
            }
        }
    }
    found.retain(|path| files::is_taken(path));
    Ok(found)
}

/// The path with the links above it resolved, as far as those folders exist.
pub(super) fn real_place(path: &Path) -> PathBuf {
    let resolve =
        |folder: &Path| Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?));
    files::normalised(&path.ancestors().skip(1).find_map(resolve).unwrap_or_else(|| path.into()))
}

/// Fails if one path is the other or is inside it, so that a copy or a move would destroy its source.
pub(super) fn check_apart(source: &Path, destination: &Path) -> Result<()> {
    let (from, to) = (real_place(source), real_place(destination));
    let (source, destination) = (source.display(), destination.display());
    if from == to {
        Err(format!("\"{source}\" and \"{destination}\" are the same file").into())
    } else if from.starts_with(&to) || to.starts_with(&from) {
        Err(format!("One of \"{source}\" and \"{destination}\" is inside the other").into())
    } else {
        Ok(())
    }
}

/// Fills in `$NAME` and `${NAME}`, and `%NAME%` on Windows, from the agent's environment. One that
/// is not set stays as it is.
pub(super) fn with_variables(mut text: &str) -> String {
    let mut filled = String::new();
    while let Some(start) = text.find(|letter| letter == '$' || cfg!(windows) && letter == '%') {
        filled += &text[..start];
        text = &text[start..];
        let (name, length) = variable_at(text).unwrap_or(("", 1));
        let value = Some(name).filter(|name| !name.is_empty()).and_then(std::env::var_os);
        filled += &value.map_or_else(|| text[..length].into(), |value| shown(value.as_ref()));
        text = &text[length..];
    }
    filled + text
}

/// The name of the variable that the text starts with, and its length there.
fn variable_at(text: &str) -> Option<(&str, usize)> {
    for (opening, closing) in [("${", '}'), ("%", '%')] {
        if let Some(rest) = text.strip_prefix(opening) {
            let (name, _) = rest.split_once(closing)?;
            return Some((name, opening.len() + name.len() + 1));
        }
    }
    let ends_name = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
    let name = text.strip_prefix('$')?.split(ends_name).next()?;
    Some((name, name.len() + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_that_are_set_are_filled_in() {
        let path = std::env::var("PATH").unwrap();
        assert_eq!(with_variables("/$PATH/${PATH}x"), format!("/{path}/{path}x"));
        for kept in ["$PATHx_", "${PATH", "a$", "$$", "${}", "$é", "${a=b}"] {
            assert_eq!(with_variables(kept), kept);
        }
    }
}
