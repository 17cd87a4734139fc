//! Chooses the files, folders and links of `file.recurse`.

use std::collections::{BTreeMap, BTreeSet};

use skosh_api::{
    listed,
    plan::{File, LowState},
};
use skosh_data::{
    output::{is_truthy, python_str},
    path_filter::PathFilter,
    value::{Map, Value},
};

use super::{
    Sources, Variables,
    contents::{SAMPLE_LEN, looks_binary},
    each, env_of, not_found,
};
use crate::{
    Link, MAX_FILES, MAX_TEXT, Stat,
    error::{Error, Limit, invalid},
    tree,
};

/// One entry of `source` that exists, with what it holds by the paths below it.
struct Directory {
    source: String,
    env: String,
    /// Its path on the file server, with a `/` at the end unless it is empty.
    prefix: String,
    files: Vec<String>,
    folders: BTreeSet<String>,
    links: Vec<Link>,
}

impl Sources<'_> {
    pub(super) fn directory(
        &mut self,
        low: &mut LowState,
        variables: &Variables,
    ) -> Result<(), Error> {
        if low.arguments.get("mode").is_some() {
            return Err(invalid!(
                "'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'."
            ));
        }
        let merges = low.arguments.remove("merge").is_some_and(|merge| is_truthy(&merge));
        let directories = self.directories(low, merges)?;
        let options = Options::of(&low.arguments, self.jinja.globals.is_windows())?;
        let mut choice = Choice::default();
        for directory in &directories {
            choice.add(directory, &options)?;
        }

        for (path, directory) in choice.files.iter().chain(&choice.empty_folders) {
            self.listed_files += 1;
            if self.listed_files > MAX_FILES {
                return Err(Limit::FilesInDirectories.into());
            }
            let (source, escaped) = (directory.source.clone(), listed::escape_backslashes(path));
            let file = match choice.files.contains_key(path) {
                true => File { source, ..self.listed_file(low, directory, escaped, variables)? },
                false => File { source, path: escaped + "/", ..File::default() },
            };
            low.files.push(file);
        }
        low.files.sort_by(|one, other| one.path.cmp(&other.path));
        low.arguments.insert("source", directories.first().map(|first| first.source.as_str()));
        if options.keeps_links {
            let link = |(path, target): (&str, &str)| {
                (listed::escape_backslashes(path).into(), target.into())
            };
            low.arguments
                .insert("keep_symlinks", Map(choice.links.into_iter().map(link).collect()));
        }
        Ok(())
    }

    /// Gives a deferred state its paths, unrendered. Another state's `clean` must keep them, even if
    /// this one is skipped.
    pub(super) fn list_ahead(&mut self, low: &mut LowState) {
        let mut listed = low.clone();
        if low.full_name() == "file.recurse" && self.directory(&mut listed, &None).is_ok() {
            low.files = listed.files;
            if let Some(links) = listed.arguments.remove("keep_symlinks") {
                low.arguments.insert("keep_symlinks", links);
            }
        }
    }

    /// The first entry of `source` that exists, or all of those if they are to be merged.
    fn directories(&mut self, low: &LowState, merges: bool) -> Result<Vec<Directory>, Error> {
        if low.arguments.get("source").is_none() {
            return Err(invalid!("Missing parameter source for state file.recurse"));
        }
        let mut found = Vec::new();
        for source in each(low.arguments.get("source")).iter().map(python_str) {
            let (env, root) = tree::parse_salt_url(&source, &env_of(low)).ok_or_else(|| {
                invalid!("Recurse failed: Invalid source '{source}' (must be a salt:// URI)")
            })??;
            if merges || found.is_empty() {
                found.extend(self.list_directory(source, env, &root)?);
            }
        }
        match found.is_empty() {
            true => Err(invalid!("Recurse failed: none of the specified sources were found")),
            false => Ok(found),
        }
    }

    fn list_directory(
        &mut self,
        source: String,
        env: String,
        root: &str,
    ) -> Result<Option<Directory>, Error> {
        let prefix = if root.is_empty() { String::new() } else { format!("{root}/") };
        let listing = self.tree.list(&env)?;
        let from_prefix = &listing[listing.partition_point(|path| *path < prefix)..];
        let paths: Vec<&str> =
            from_prefix.iter().map_while(|it| it.strip_prefix(&prefix)).collect();
        if paths.is_empty() {
            return Ok(None);
        }
        let folders = paths.iter().flat_map(|path| folders_above(path)).map(String::from).collect();
        let files = paths.into_iter().filter(|path| !path.is_empty() && !path.ends_with('/'));
        let files = files.map(String::from).collect();
        let mut links = self.tree.files.links(&env, root).map_err(Error::Callback)?;
        links.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(Some(Directory { source, env, prefix, files, folders, links }))
    }

    fn listed_file(
        &mut self,
        low: &LowState,
        Directory { env, prefix, .. }: &Directory,
        path: String,
        variables: &Variables,
    ) -> Result<File, Error> {
        let url = format!("salt://{prefix}{path}");
        let mut variables = variables.clone();
        if let Some(variables) = &mut variables {
            let folder = low.name.trim_end_matches('/');
            let name = format!("{folder}/{}", listed::shown(&path));
            self.add_accumulator(variables, &name);
            variables.insert("name", name);
            variables.insert("source", format!("{}?saltenv={env}", listed::shown(&url)));
            if variables.get("mode").and_then(Value::as_str) == Some("keep") {
                variables.insert("mode", Value::Nil);
            }
        }
        let file = match self.file(&url, env, &variables) {
            Err(_)
                if variables.is_some() && self.is_large_binary(env, &[prefix, &*path].concat()) =>
            {
                self.file(&url, env, &None)?
            }
            file => file?,
        };
        Ok(File { path, ..file.ok_or_else(|| not_found(&listed::shown(&url), env))? })
    }

    /// Whether a file is too long to be read as a template, and is not one either.
    fn is_large_binary(&self, env: &str, path: &str) -> bool {
        let is_large = |stat: Stat| stat.size > MAX_TEXT as u64;
        self.tree.hash(env, path).is_ok_and(|stat| stat.is_some_and(is_large))
            && self.tree.files.read_start(env, path, SAMPLE_LEN).is_ok_and(|it| looks_binary(&it))
    }
}

/// For `a/b/c` these are `a` and `a/b`.
fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// The arguments that say what is taken from a directory.
struct Options {
    filter: PathFilter,
    max_depth: Option<i64>,
    takes_empty_folders: bool,
    keeps_links: bool,
}

impl Options {
    fn of(arguments: &Map, for_windows: bool) -> Result<Self, Error> {
        let get = |name| arguments.get(name).unwrap_or(&Value::Nil);
        let filter = PathFilter::new(get("include_pat"), get("exclude_pat"), for_windows);
        Ok(Self {
            filter: filter.map_err(|error| invalid!("{error}"))?,
            max_depth: match get("maxdepth") {
                Value::Nil => None,
                Value::Int(depth) => Some(*depth),
                _ => return Err(invalid!("The argument 'maxdepth' must be a whole number")),
            },
            takes_empty_folders: is_truthy(get("include_empty")),
            keeps_links: is_truthy(get("keep_symlinks")),
        })
    }

    fn takes(&self, path: &str) -> Result<bool, Error> {
        let is_near = self.max_depth.is_none_or(|most| folders_above(path).count() as i64 <= most);
        Ok(is_near && self.filter.takes(&listed::shown(path)).map_err(|it| invalid!("{it}"))?)
    }
}

/// What will be at each path below the state's folder. The first directory to claim a path has it.
#[derive(Default)]
struct Choice<'a> {
    files: BTreeMap<&'a str, &'a Directory>,
    /// The folders that `include_empty` adds, since no file that was chosen is below them.
    empty_folders: BTreeMap<&'a str, &'a Directory>,
    links: BTreeMap<&'a str, &'a str>,
    /// Every folder that will exist.
    folders: BTreeSet<&'a str>,
    /// The folders that directly hold a file.
    parents: BTreeSet<&'a str>,
    /// Links to a folder that were left out, since an earlier directory has a file in its place.
    dropped_links: BTreeSet<&'a str>,
}

impl<'a> Choice<'a> {
    fn add(&mut self, directory: &'a Directory, options: &Options) -> Result<(), Error> {
        let kept = directory.links.iter().filter(|link| options.keeps_links && !link.leads_outside);
        let kept: BTreeMap<&str, &str> = kept.map(|link| (&*link.path, &*link.target)).collect();
        let is_behind_link = |path: &str| {
            kept.contains_key(path) || folders_above(path).any(|folder| kept.contains_key(folder))
        };
        let filled: BTreeSet<&str> =
            directory.files.iter().flat_map(|it| folders_above(it)).collect();
        for (&path, &target) in &kept {
            if options.takes(path)? && !self.is_taken(path) {
                self.add_link(path, target, filled.contains(path));
            }
        }
        for link in directory.links.iter().filter(|link| !is_behind_link(&link.path)) {
            directory.check_served(link, options)?;
        }
        for path in directory.files.iter().filter(|path| !is_behind_link(path)) {
            if options.takes(path)? && !self.is_taken(path) {
                self.files.insert(path, directory);
                self.folders.extend(folders_above(path));
                self.parents.insert(tree::directory_of(path));
            }
        }
        if options.takes_empty_folders {
            for path in directory.folders.iter().map(String::as_str) {
                if options.takes(path)?
                    && !self.is_taken(path)
                    && !self.dropped_links.contains(path)
                {
                    self.empty_folders.insert(path, directory);
                    self.folders.insert(path);
                }
            }
        } else {
            self.drop_links_to_empty_folders(directory);
        }
        Ok(())
    }

    fn is_taken(&self, path: &str) -> bool {
        let is_leaf = |path: &str| self.files.contains_key(path) || self.links.contains_key(path);
        self.folders.contains(path) || is_leaf(path) || folders_above(path).any(is_leaf)
    }

    /// Adds a link, unless an earlier directory has changed the kind of its target.
    fn add_link(&mut self, path: &'a str, target: &'a str, is_to_folder: bool) {
        let end = tree::normalise(&format!("{}/{target}", tree::directory_of(path)));
        let end = end.as_deref().filter(|_| !target.starts_with('/'));
        let is_managed_folder =
            |end: &str| self.parents.contains(end) || self.empty_folders.contains_key(end);
        if is_to_folder && end.is_some_and(|end| self.files.contains_key(end)) {
            self.dropped_links.insert(path);
        } else if is_to_folder || !end.is_some_and(is_managed_folder) {
            self.links.insert(path, target);
        }
    }

    /// Drops the links that would dangle because their folder is not copied. As in Salt, a target
    /// is read from the top of the directory, wherever its link is.
    fn drop_links_to_empty_folders(&mut self, directory: &Directory) {
        loop {
            let dangles = |target: &str| {
                tree::normalise(target).filter(|_| !target.starts_with('/')).is_some_and(|end| {
                    directory.folders.contains(&end)
                        && !self.folders.contains(&*end)
                        && !self.files.contains_key(&*end)
                        && !self.links.contains_key(&*end)
                })
            };
            let dangling = self.links.iter().filter(|(_, target)| dangles(target));
            let dangling: BTreeSet<&str> = dangling.map(|(path, _)| *path).collect();
            if dangling.is_empty() {
                return;
            }
            self.links.retain(|path, _| !dangling.contains(path));
        }
    }
}

impl Directory {
    /// Fails for a link that is to be copied as its target, if the file server has nothing there.
    fn check_served(&self, link: &Link, options: &Options) -> Result<(), Error> {
        let path = &link.path;
        if self.files.binary_search(path).is_ok()
            || self.folders.contains(path)
            || !options.takes(path)?
        {
            return Ok(());
        }
        Err(invalid!(
            "salt://{}{} is a link that dangles, loops or leads out of file_roots, which is not \
             supported by Skosh. Remove it, or leave it out with exclude_pat",
            self.prefix,
            listed::shown(path)
        ))
    }
}
