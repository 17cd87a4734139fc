//! Finding things on a file server: by SLS name, by pattern and by `salt://` URL.

use std::{collections::HashMap, sync::Arc};

use skosh_data::glob;

use crate::Files;

/// The path without `.` and `..`, or nothing if it climbs above where it starts.
pub(crate) fn normalise(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

pub(crate) fn directory_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

pub(crate) fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// The environment and path of a `salt://` URL. Nothing for a URL of another kind.
pub fn salt_url(url: &str, env: &str) -> Option<Result<(String, String), String>> {
    let rest = url.strip_prefix("salt://")?;
    let (path, env) = rest.split_once("?saltenv=").unwrap_or((rest, env));
    let path = normalise(path).ok_or_else(|| format!("{url} leads out of the file roots"));
    Some(path.map(|path| (env.to_owned(), path)))
}

/// A file's text, whichever way an editor saved it, with `\n` line ends.
pub(crate) fn decode(path: &str, bytes: &[u8]) -> Result<String, String> {
    let wide = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map_err(|_| format!("{path} is not valid UTF-16"))
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes)?,
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => {
            String::from_utf8(rest.to_vec()).map_err(|error| {
                let before = rest.iter().take(error.utf8_error().valid_up_to());
                let line = 1 + before.filter(|byte| **byte == b'\n').count();
                format!("{path}, line {line}: the text is not UTF-8")
            })?
        }
    };
    Ok(text.replace("\r\n", "\n"))
}

pub(crate) fn read_text(
    files: &dyn Files,
    env: &str,
    path: &str,
) -> Result<Option<String>, String> {
    files.read(env, path)?.map(|bytes| decode(path, &bytes)).transpose()
}

/// A file server whose listings are asked for once, and only if needed.
pub(crate) struct Tree {
    pub(crate) files: Arc<dyn Files>,
    listings: HashMap<String, Arc<[String]>>,
}

impl Tree {
    pub(crate) fn new(files: Arc<dyn Files>) -> Self {
        Self { files, listings: HashMap::new() }
    }

    /// With `base` first, as in Salt.
    pub(crate) fn environments(&self) -> Result<Vec<String>, String> {
        let mut environments = self.files.environments()?;
        environments.sort_by_key(|env| env != "base");
        Ok(environments)
    }

    /// Sorted, so that a plan does not depend on the order of a directory.
    pub(crate) fn list(&mut self, env: &str) -> Result<Arc<[String]>, String> {
        if let Some(listing) = self.listings.get(env) {
            return Ok(listing.clone());
        }
        let mut paths = self.files.list(env)?;
        paths.sort();
        Ok(self.listings.entry(env.to_owned()).or_insert(paths.into()).clone())
    }

    /// The SLS names that a pattern stands for. One that matches none stands for itself.
    pub(crate) fn expand(&mut self, env: &str, pattern: &str) -> Result<Vec<String>, String> {
        let mut names = Vec::new();
        if is_pattern(pattern) {
            let listing = self.list(env)?;
            let all = listing.iter().filter_map(|path| sls_name(path));
            names.extend(all.filter(|name| glob::matches(pattern, name)));
            names.sort();
            names.dedup();
        }
        if names.is_empty() {
            names.push(pattern.to_owned());
        }
        Ok(names)
    }

    /// The path and the text of an SLS.
    pub(crate) fn sls(&self, env: &str, name: &str) -> Result<Option<(String, String)>, String> {
        let Some(stem) = normalise(&name.replace('.', "/")) else { return Ok(None) };
        let paths = [format!("{stem}.sls"), format!("{stem}/init.sls")];
        for path in paths.into_iter().skip(name.ends_with('.').into()) {
            if let Some(text) = read_text(&*self.files, env, &path)? {
                return Ok(Some((path, text)));
            }
        }
        Ok(None)
    }
}

pub(crate) fn sls_name(path: &str) -> Option<String> {
    Some(path.strip_suffix("/init.sls").or(path.strip_suffix(".sls"))?.replace('/', "."))
}

/// The full name of an include such as `.sibling` or `..uncle` in the file at `path`.
pub(crate) fn resolve_include(name: &str, path: &str) -> Option<String> {
    let rest = name.trim_start_matches('.');
    if rest.len() == name.len() {
        return Some(name.to_owned());
    }
    let mut parts: Vec<&str> = path.split('/').collect();
    parts.truncate(parts.len().checked_sub(name.len() - rest.len())?);
    // A lone `.` leaves a dot at the end of the name, in Salt too.
    parts.push(rest);
    Some(parts.join("."))
}
