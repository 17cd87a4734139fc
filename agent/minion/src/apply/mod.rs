//! Applies a plan of states, first to last, with Salt's results. Everything here blocks.
//!
//! `runner` walks the plan, and for each state `requisites` decides whether it runs. In `call`,
//! `lookup` finds its body and checks its arguments, `guards` tests its conditions, and `deferred`
//! and `slots` fill in what had to wait for its turn. The body is given a [`State`], and `result`
//! shapes what it returns, within the run's `room`.

mod accumulators;
mod call;
mod deferred;
mod error;
mod guards;
mod lookup;
mod progress;
pub(crate) mod requisites;
mod result;
mod retry;
mod room;
mod runner;
mod slots;

use std::path::PathBuf;

use skosh_api::{
    catalogue::{Arguments, CATALOGUE, COMMON_ARGUMENTS},
    plan::LowState,
};
use skosh_data::{
    output::is_truthy,
    value::{Map, Value},
};

#[cfg(test)]
#[cfg(unix)]
pub(crate) use self::retry::MAX_ATTEMPTS;
use self::runner::StateRun;
pub(crate) use self::{
    deferred::ask_master,
    error::StateError,
    lookup::{Lookup, StateFn},
    result::add_note,
    runner::apply,
};
use crate::{
    job::{JobContext, Return, arguments, arguments::integer},
    system::{
        Error, files,
        files::{Attributes, Content, hash::Checksum},
    },
};

/// What a state's body returns. Both a success and an error carry the comment for the result.
pub(crate) type Verdict = Result<Success, StateError>;

/// Calls a state's body, and may do something before and after.
pub(crate) type Around<'a> = &'a dyn Fn(&mut State<'_>, StateFn) -> Verdict;

pub(crate) enum Success {
    Done(String),
    /// This is a dry run, and a real run would change something.
    Would(String),
}

pub(crate) use Success::{Done, Would};

/// All that a state function is given, and what it reports beside its verdict.
pub(crate) struct State<'a> {
    pub(crate) job: &'a JobContext,
    pub(crate) run: &'a StateRun<'a>,
    pub(crate) low: &'a LowState,
    pub(crate) name: &'a str,
    /// Whether this is a dry run.
    pub(crate) test: bool,
    pub(crate) changes: Map,
    pub(crate) warnings: Vec<Value>,
}

/// One value or a list of them, as a list.
pub(crate) fn each(value: &Value) -> &[Value] {
    match value {
        Value::Nil => &[],
        Value::List(items) => items,
        one => std::slice::from_ref(one),
    }
}

impl<'a> State<'a> {
    /// Returns `Nil` for an argument that was not given.
    pub(crate) fn get(&self, name: &str) -> &'a Value {
        self.low.arguments.get(name).unwrap_or(&Value::Nil)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        *self.get(name) != Value::Nil
    }

    pub(crate) fn text(&self, name: &str) -> Option<String> {
        self.has(name).then(|| arguments::text(self.get(name)))
    }

    pub(crate) fn texts(&self, name: &str) -> Vec<String> {
        each(self.get(name)).iter().map(arguments::text).collect()
    }

    pub(crate) fn required(&self, name: &str) -> Result<String, Error> {
        let missing = || format!("Missing parameter {name} for state {}", self.low.full_name());
        self.text(name).ok_or_else(|| missing().into())
    }

    /// Fails if the argument is written out as `null` or `''`, or lists one of them. A missing pillar
    /// key renders to that, and the default is then seldom what was meant.
    pub(crate) fn refuse_empty(&self, name: &str) -> Result<(), Error> {
        let is_empty = |value: &Value| *value == Value::Nil || value.as_str() == Some("");
        match self.low.arguments.get(name) {
            Some(value) if is_empty(value) || each(value).iter().any(is_empty) => {
                Err(format!("The argument '{name}' is empty: give it a value, or leave it out")
                    .into())
            }
            _ => Ok(()),
        }
    }

    /// Reads a boolean, or `None` if it was not given. A quoted `'False'` counts as false.
    pub(crate) fn choice(&self, name: &str) -> Option<bool> {
        let value = self.get(name);
        let denies = value.as_str().is_some_and(|word| word.eq_ignore_ascii_case("false"));
        self.has(name).then(|| is_truthy(value) && !denies)
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        self.choice(name) == Some(true)
    }

    /// Reads a flag that is on by default. As in Python, a `null` that is written out turns it off.
    pub(crate) fn allows(&self, name: &str) -> bool {
        self.low.arguments.get(name).is_none() || self.flag(name)
    }

    pub(crate) fn count(&self, name: &str) -> Result<Option<u32>, Error> {
        let count = integer(self.get(name)).and_then(|count| count.try_into().ok());
        if self.has(name) && count.is_none() {
            return Err(format!("The argument '{name}' must be a whole number, 0 or more").into());
        }
        Ok(count)
    }

    /// Collects those of the named arguments that were given.
    pub(crate) fn pick(&self, names: &[&str]) -> Map {
        let given = names.iter().copied().filter(|name| self.has(name));
        Map(given.map(|name| (name.into(), self.get(name).clone())).collect())
    }

    /// The arguments that are for the state's body, as opposed to those that the run itself uses.
    /// The options of a command count as both.
    pub(crate) fn own_arguments(&self) -> Map {
        let is_own = |key: &str| {
            guards::COMMAND_OPTIONS.contains(&key)
                || !COMMON_ARGUMENTS.iter().any(|group| group.names().contains(&key))
        };
        Map(self
            .low
            .arguments
            .iter()
            .filter(|(key, _)| is_own(&arguments::text(key)))
            .cloned()
            .collect())
    }

    /// Calls an execution function as a part of this job.
    pub(crate) fn call(
        &self,
        fun: &str,
        positional: Vec<Value>,
        named: Map,
    ) -> Result<Return, StateError> {
        self.job.call(fun, positional, named).map_err(|failure| StateError::of_call(fun, failure))
    }

    pub(crate) fn change(&mut self, key: &str, value: impl Into<Value>) {
        self.changes.insert(key, value.into());
    }

    pub(crate) fn path(&self) -> Result<PathBuf, Error> {
        files::absolute(self.name)
    }

    pub(crate) fn mode(&self, name: &str) -> Result<Option<u32>, Error> {
        Attributes::parse_mode(self.get(name))
    }

    pub(crate) fn env(&self) -> String {
        self.text("saltenv").unwrap_or_else(|| self.low.env.clone())
    }

    /// The contents behind a path or URL, if it exists. Most are in the plan and need no request.
    pub(crate) fn find(&self, url: &str) -> Result<Option<Content>, Error> {
        match self.low.file(url) {
            Some(file) => Ok(Some(Content::Remote { file: file.clone(), env: self.env() })),
            None => {
                let checksum = self.text("source_hash").filter(|_| !self.flag("skip_verify"));
                // A state that has no such argument has warned that it ignores it.
                let entry = CATALOGUE.state(&self.low.full_name());
                let argument = entry.and_then(|entry| entry.argument("verify_ssl"));
                let is_honoured = matches!(argument, Some(Arguments::Honoured(_)));
                let verifies = self.choice("verify_ssl").filter(|_| is_honoured);
                let terms = files::terms(verifies, checksum);
                Content::find_on(self.job, url, &self.env(), &terms)
            }
        }
    }

    pub(crate) fn content(&self, url: &str) -> Result<Content, Error> {
        self.find(url)?.ok_or_else(|| Error::source_not_found(files::redacted(url)))
    }

    /// Picks the entry of `source` to use, with its checksum if it must be verified. From a list it
    /// picks the first entry that exists.
    pub(crate) fn source(&self) -> Result<Option<(String, Option<Checksum>)>, Error> {
        let offered = each(self.get("source"));
        for item in offered {
            let pair = item.as_map().and_then(|map| map.iter().next());
            let url = arguments::text(pair.map_or(item, |(url, _)| url));
            let hash = pair.map(|(_, hash)| hash).filter(|hash| is_truthy(hash));
            let hash = hash.unwrap_or(self.get("source_hash"));
            if offered.len() > 1 && !self.find(&url).is_ok_and(|found| found.is_some()) {
                continue;
            }
            // The master has already verified the files that come with the plan.
            let is_foreign = !url.starts_with("salt://") && self.low.file(&url).is_none();
            let is_checked = is_foreign || self.low.state == "archive";
            let checksum = match is_truthy(hash) {
                _ if !is_checked || self.flag("skip_verify") => None,
                true => Some(Checksum::parse(&arguments::text(hash))?),
                false if is_foreign && files::is_web(&url) && !self.flag("use_etag") => {
                    return Err(format!(
                        "Unable to verify upstream hash of source file {}, please set source_hash \
                         or set skip_verify to True",
                        files::redacted(&url)
                    )
                    .into());
                }
                false => None,
            };
            return Ok(Some((url, checksum)));
        }
        match offered {
            [] => Ok(None),
            _ => Err("Unable to manage file: none of the specified sources were found".into()),
        }
    }
}
