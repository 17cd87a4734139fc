//! Git's settings, of one repository or of one user.

use skosh_data::value::{Map, Value};

use super::repository::{Git, append};
use crate::{
    job::{arguments::text, plain_word},
    modules::program::Given,
    system::Result,
};

/// The exit code by which `git config` says that no key matches.
const NO_MATCH: i32 = 1;

pub(super) struct Config<'a> {
    git: Git<'a>,
    pub is_global: bool,
}

impl<'a> Config<'a> {
    pub(super) fn new(git: Git<'a>, given: Given<'_>) -> Result<Self> {
        let is_global = given.flag("global");
        if !is_global && git.runner.cwd.is_none() {
            return Err("'cwd' argument required unless global=True".into());
        }
        Ok(Self { git, is_global })
    }

    /// Git reads no option after the key, so a value may be any text.
    fn words<'w>(
        &self,
        verb: &'w str,
        key: &'w str,
        value: Option<&'w str>,
    ) -> Result<Vec<&'w str>> {
        let scope = if self.is_global { "--global" } else { "--local" };
        let mut words = vec!["config", scope, "--null", verb, plain_word("key", key)?];
        words.extend(value);
        Ok(words)
    }

    fn read(&self, verb: &str, key: &str, pattern: Option<&str>) -> Result<String> {
        let words = self.words(verb, key, pattern)?;
        match self.git.attempt(&words)? {
            printed if printed.code == NO_MATCH => Ok(String::new()),
            printed => Ok(self.git.checked(&words, printed)?.stdout),
        }
    }

    /// The list of a key's values, or `Nil` if it is not set.
    pub(super) fn values(&self, key: &str) -> Result<Value> {
        let listing = self.read("--get-all", key, None)?;
        Ok(if listing.is_empty() { Value::Nil } else { listing.split_terminator('\0').collect() })
    }

    /// The values that match `pattern`, of each key that matches `keys`.
    pub(super) fn matching(&self, keys: &str, pattern: Option<&str>) -> Result<Map> {
        let mut found = Map::new();
        for entry in self.read("--get-regexp", keys, pattern)?.split_terminator('\0') {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
            append(&mut found, key, value);
        }
        Ok(found)
    }

    pub(super) fn set(&self, key: &str, values: &[String], adds: bool) -> Result<()> {
        for (index, value) in values.iter().enumerate() {
            let verb = if adds || index > 0 { "--add" } else { "--replace-all" };
            self.git.run(&self.words(verb, key, Some(value))?)?;
        }
        Ok(())
    }

    pub(super) fn unset(&self, key: &str, pattern: Option<&str>, all: bool) -> Result<()> {
        let words = self.words(if all { "--unset-all" } else { "--unset" }, key, pattern)?;
        let printed = self.git.attempt(&words)?;
        Err(match printed.code {
            1 => "Section or key is invalid".into(),
            5 if self.values(key)? == Value::Nil => format!("Key '{key}' does not exist").into(),
            5 if pattern.is_none() => format!("Multiple values exist for key '{key}'").into(),
            5 => format!(
                "Multiple values exist for key '{key}' and value_regex matches multiple values"
            )
            .into(),
            6 => "The value_regex is invalid".into(),
            _ => return self.git.checked(&words, printed).map(drop),
        })
    }
}

/// The values that `value` or `multivar` asks for.
pub(super) fn wanted(given: Given<'_>) -> Result<Vec<String>> {
    let values = match (given.get("value"), given.get("multivar")) {
        (Value::Nil, Value::Nil) => Vec::new(),
        (value, Value::Nil) => vec![text(value)],
        (Value::Nil, Value::List(_)) => given.list("multivar"),
        (Value::Nil, joined) => text(joined).split(',').map(Into::into).collect(),
        _ => return Err("Only one of 'value' and 'multivar' is permitted".into()),
    };
    if values.is_empty() {
        Err("One of 'value' and 'multivar' is required".into())
    } else {
        Ok(values)
    }
}
