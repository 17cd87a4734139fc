//! Lists the files of a directory on the master, for `file.recurse`.

use skosh_api::plan::{File, LowState};
use skosh_data::{
    glob,
    output::python_str,
    value::{Map, Value},
};

use super::{Sources, Variables, each, env_of, not_found};
use crate::{
    MAX_FILES,
    error::{Error, Limit, invalid},
    jinja, tree,
};

impl Sources<'_> {
    pub(super) fn directory(
        &mut self,
        low: &mut LowState,
        variables: &Variables,
    ) -> Result<(), Error> {
        let mut missing = invalid!("Must provide a source to file.recurse");
        for source in each(low.arguments.get("source")).iter().map(python_str) {
            let location = tree::parse_salt_url(&source, &env_of(low));
            let (env, root) = location
                .ok_or_else(|| invalid!("Invalid source '{source}' (must be a salt:// URI)"))??;
            let prefix = if root.is_empty() { String::new() } else { format!("{root}/") };
            let listing = self.tree.list(&env)?;
            let paths: Vec<&str> =
                listing.iter().filter_map(|path| path.strip_prefix(&prefix)).collect();
            if paths.is_empty() {
                missing = invalid!(
                    "The directory '{root}' does not exist on the salt fileserver in saltenv '{env}'"
                );
                continue;
            }
            low.arguments.insert("source", source.as_str());
            let selection = Selection::of(&low.arguments)?;
            for path in paths.into_iter().filter(|path| selection.takes(path)) {
                self.listed_files += 1;
                if self.listed_files > MAX_FILES {
                    return Err(Limit::FilesInDirectories.into());
                }
                let mut variables = variables.clone();
                if let Some(variables) = &mut variables {
                    variables.insert("name", format!("{}/{path}", low.name.trim_end_matches('/')));
                }
                let url = format!("salt://{prefix}{path}");
                let file = if path.ends_with('/') {
                    Some(File::default())
                } else {
                    self.file(&url, &env, &variables)?
                };
                let file = file.ok_or_else(|| not_found(&url, &env))?;
                low.files.push(File { source: source.clone(), path: path.to_owned(), ..file });
            }
            return Ok(());
        }
        Err(missing)
    }
}

/// Which of a directory's files `file.recurse` takes.
struct Selection {
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
    max_depth: Option<i64>,
    empty_directories: bool,
}

type Pattern = Box<dyn Fn(&str) -> bool>;

impl Selection {
    fn of(arguments: &Map) -> Result<Self, Error> {
        let compile = |pattern: String| -> Result<Pattern, Error> {
            Ok(match pattern.strip_prefix("E@") {
                Some(regex) => {
                    let regex = jinja::regex(regex, "")?;
                    Box::new(move |path| regex.is_match(path).unwrap_or(false))
                }
                None => Box::new(move |path| glob::matches(&pattern, path)),
            })
        };
        let patterns = |key| {
            each(arguments.get(key)).iter().map(python_str).map(compile).collect::<Result<_, _>>()
        };
        Ok(Self {
            include: patterns("include_pat")?,
            exclude: patterns("exclude_pat")?,
            max_depth: arguments.get("maxdepth").and_then(Value::as_int),
            empty_directories: arguments.get("include_empty") == Some(&Value::Bool(true)),
        })
    }

    fn takes(&self, path: &str) -> bool {
        let name = path.trim_end_matches('/');
        let fits = |patterns: &[Pattern]| patterns.iter().any(|fits| fits(name));
        !name.is_empty()
            && (self.empty_directories || name == path)
            && self.max_depth.is_none_or(|most| name.matches('/').count() as i64 <= most)
            && (self.include.is_empty() || fits(&self.include))
            && !fits(&self.exclude)
    }
}
