//! Salt's `include_pat` and `exclude_pat`, which choose among the paths below a folder.

use crate::{
    glob,
    output::{is_truthy, python_str},
    regex::{Error, Flags, Regex},
    value::Value,
};

pub struct PathFilter {
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
    for_windows: bool,
}

enum Pattern {
    Glob(String),
    /// It is written with `E@` before it, and may match any part of a path.
    Regex(Box<Regex>),
}

impl PathFilter {
    /// Each argument is one pattern, a list of them, or empty. For Windows, globs heed neither case
    /// nor the kind of slash.
    pub fn new(include: &Value, exclude: &Value, for_windows: bool) -> Result<Self, Error> {
        let compile = |pattern: &Value| {
            let pattern = python_str(pattern);
            Ok(match pattern.strip_prefix("E@") {
                Some(regex) => Pattern::Regex(Regex::new(regex, Flags::default())?.into()),
                None if for_windows => Pattern::Glob(folded(&pattern)),
                None => Pattern::Glob(pattern),
            })
        };
        let patterns = |given: &Value| match given {
            Value::List(patterns) => patterns.iter().map(compile).collect(),
            pattern if is_truthy(pattern) => Ok(vec![compile(pattern)?]),
            _ => Ok(Vec::new()),
        };
        Ok(Self { include: patterns(include)?, exclude: patterns(exclude)?, for_windows })
    }

    /// Whether a relative path is included, as all are by default, and is not excluded.
    pub fn takes(&self, path: &str) -> Result<bool, Error> {
        let is_included = self.include.is_empty() || self.any_matches(&self.include, path)?;
        Ok(is_included && !self.any_matches(&self.exclude, path)?)
    }

    fn any_matches(&self, patterns: &[Pattern], path: &str) -> Result<bool, Error> {
        for pattern in patterns {
            let matches = match pattern {
                Pattern::Regex(regex) => regex.search(path)?.is_some(),
                Pattern::Glob(glob) if self.for_windows => glob::matches(glob, &folded(path)),
                Pattern::Glob(glob) => glob::matches(glob, path),
            };
            if matches {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn folded(text: &str) -> String {
    text.to_lowercase().replace('\\', "/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_must_be_included_and_not_excluded() {
        let include = Value::from_iter(["*.conf", "E@^bin/(?!old)"]);
        let filter = PathFilter::new(&include, &"test/*".into(), false).unwrap();
        let paths = ["a/b.conf", "bin/new", "bin/old", "test/a.conf", "A.CONF"];
        assert_eq!(
            paths.map(|path| filter.takes(path).unwrap()),
            [true, true, false, false, false]
        );
    }

    #[test]
    fn an_empty_pattern_is_none_and_windows_heeds_no_case() {
        let filter = PathFilter::new(&"".into(), &"Logs/*".into(), true).unwrap();
        assert_eq!(["a", r"LOGS\a"].map(|path| filter.takes(path).unwrap()), [true, false]);
    }
}
