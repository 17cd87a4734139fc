//! Finds files on a file server by SLS name, by pattern and by `salt://` URL.

use std::{collections::HashMap, sync::Arc};

use skosh_data::{encoding, glob};

use crate::{
    Files, Stat,
    error::{Error, invalid},
};

/// The path without `.` and `..`, or `None` if it climbs above where it starts.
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

/// The environment and path of a `salt://` URL. `None` for a URL of another kind.
pub fn parse_salt_url(url: &str, env: &str) -> Option<Result<(String, String), Error>> {
    let rest = url.strip_prefix("salt://")?;
    let (path, env) = rest.split_once("?saltenv=").unwrap_or((rest, env));
    // A `|` at the start is Salt's mark for a name with odd characters, and no part of the name.
    let path =
        normalise(path.trim_start_matches('|')).ok_or_else(|| Error::OutsideRoots(url.into()));
    Some(path.map(|path| (env.to_owned(), path)))
}

/// Decodes a file as UTF-8, or by its byte-order mark, and turns its line ends into `\n`.
pub(crate) fn decode(path: &str, bytes: &[u8]) -> Result<String, Error> {
    let text = encoding::decode(bytes).map_err(|error| match error {
        encoding::Error::NotUtf8 { .. } => invalid!("{path}, {error}"),
        _ => invalid!("{path} is not valid UTF-16"),
    })?;
    Ok(text.replace("\r\n", "\n"))
}

/// Salt reads an SLS file with Python's universal newlines, to which a lone CR ends a line.
pub(crate) fn with_universal_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

pub(crate) fn read_decoded(
    files: &dyn Files,
    env: &str,
    path: &str,
) -> Result<Option<String>, Error> {
    files.read(env, path).map_err(Error::Callback)?.map(|bytes| decode(path, &bytes)).transpose()
}

/// The work on one file, which ends when this is dropped.
pub(crate) struct Work<'a>(&'a dyn Files);

pub(crate) fn begin<'a>(files: &'a dyn Files, path: &str) -> Result<Work<'a>, Error> {
    files.begin(path).map(|()| Work(files)).map_err(Error::Callback)
}

impl Drop for Work<'_> {
    fn drop(&mut self) {
        self.0.end();
    }
}

/// A file server whose listings are fetched only when needed, and then cached.
pub(crate) struct Tree {
    pub(crate) files: Arc<dyn Files>,
    listings: HashMap<String, Arc<[String]>>,
}

impl Tree {
    pub(crate) fn new(files: Arc<dyn Files>) -> Self {
        Self { files, listings: HashMap::new() }
    }

    /// The environments, with `base` first as in Salt.
    pub(crate) fn environments(&self) -> Result<Vec<String>, Error> {
        let mut environments = self.files.environments().map_err(Error::Callback)?;
        environments.sort_by_key(|env| env != "base");
        Ok(environments)
    }

    /// The paths in an environment. They are sorted so that a plan does not depend on the order of
    /// a directory.
    pub(crate) fn list(&mut self, env: &str) -> Result<Arc<[String]>, Error> {
        if let Some(listing) = self.listings.get(env) {
            return Ok(listing.clone());
        }
        let mut paths = self.files.list(env).map_err(Error::Callback)?;
        paths.sort();
        Ok(self.listings.entry(env.to_owned()).or_insert(paths.into()).clone())
    }

    /// The SLS names that match a pattern. If none does, the pattern itself is returned as a name.
    pub(crate) fn expand(&mut self, env: &str, pattern: &str) -> Result<Vec<String>, Error> {
        let mut names = Vec::new();
        if glob::has_wildcard(pattern) {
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

    pub(crate) fn hash(&self, env: &str, path: &str) -> Result<Option<Stat>, Error> {
        self.files.hash(env, path).map_err(Error::Callback)
    }

    /// The path and the text of an SLS.
    pub(crate) fn sls(&self, env: &str, name: &str) -> Result<Option<(String, String)>, Error> {
        let Some(stem) = normalise(&name.replace('.', "/")) else { return Ok(None) };
        let paths = [format!("{stem}.sls"), format!("{stem}/init.sls")];
        for path in paths.into_iter().skip(name.ends_with('.').into()) {
            if let Some(text) = read_decoded(&*self.files, env, &path)? {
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
