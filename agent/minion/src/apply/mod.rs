//! Applying a plan of states, first chunk to last, with Salt's results. Everything here blocks.
//!
//! `table` lists every state. To add one, write it in the file named for its module, give it a row
//! there, and list its arguments in `skosh_api::plan::SUPPORT`.

mod guards;
pub(crate) mod requisites;
pub(crate) mod runner;

use std::path::PathBuf;

use skosh_api::plan::LowState;
use skosh_data::value::{Map, Value};

use self::runner::Run;
pub(crate) use self::runner::apply;
use crate::{
    job::{
        JobContext, arguments,
        arguments::{integer, is_true},
    },
    system::{
        Error, files,
        files::{Attributes, Content, hash::Checksum},
    },
};

/// A state's verdict, with its comment. An error is the comment of one that failed.
pub(crate) type Verdict = Result<Said, Error>;

pub(crate) enum Said {
    Done(String),
    /// In a dry run: something would change.
    Would(String),
}

pub(crate) use Said::{Done, Would};

/// All that a state function is given, and what it reports beside its verdict.
pub(crate) struct State<'a> {
    pub(crate) work: &'a JobContext,
    pub(crate) run: &'a Run<'a>,
    pub(crate) chunk: &'a LowState,
    pub(crate) name: &'a str,
    /// A dry run.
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
    /// `Nil` for an argument that was not given.
    pub(crate) fn get(&self, name: &str) -> &'a Value {
        self.chunk.arguments.get(name).unwrap_or(&Value::Nil)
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
        let LowState { state, function, .. } = self.chunk;
        Ok(self
            .text(name)
            .ok_or_else(|| format!("Missing parameter {name} for state {state}.{function}"))?)
    }

    /// `None` if it was not given. A quoted `'False'` means what it says.
    pub(crate) fn choice(&self, name: &str) -> Option<bool> {
        let value = self.get(name);
        let denies = value.as_str().is_some_and(|word| word.eq_ignore_ascii_case("false"));
        self.has(name).then(|| is_true(value) && !denies)
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        self.choice(name) == Some(true)
    }

    /// For the flags that are on by default.
    pub(crate) fn allows(&self, name: &str) -> bool {
        self.choice(name) != Some(false)
    }

    pub(crate) fn count(&self, name: &str) -> Result<Option<u32>, Error> {
        let count = integer(self.get(name)).and_then(|count| count.try_into().ok());
        if self.has(name) && count.is_none() {
            return Err(format!("The argument '{name}' must be a whole number, 0 or more").into());
        }
        Ok(count)
    }

    /// Those of the arguments, named with spaces between, that were given.
    pub(crate) fn pick(&self, names: &str) -> Map {
        let given = names.split(' ').filter(|name| self.has(name));
        Map(given.map(|name| (name.into(), self.get(name).clone())).collect())
    }

    pub(crate) fn change(&mut self, key: &str, value: impl Into<Value>) {
        self.changes.insert(key, value.into());
    }

    pub(crate) fn path(&self) -> Result<PathBuf, Error> {
        files::absolute(self.name)
    }

    /// From `user` and `group`.
    pub(crate) fn owner(&self) -> Result<Attributes, Error> {
        Attributes::new(self.get("user"), self.get("group"), self.test)
    }

    pub(crate) fn mode(&self, name: &str) -> Result<Option<u32>, Error> {
        Attributes::parse_mode(self.get(name))
    }

    pub(crate) fn env(&self) -> String {
        self.text("saltenv").unwrap_or_else(|| self.chunk.env.clone())
    }

    /// What a path or URL stands for, if it exists. The plan knows most already.
    pub(crate) fn find(&self, url: &str) -> Result<Option<Content>, Error> {
        match self.chunk.file(url) {
            Some(file) => Ok(Some(Content::Remote { file: file.clone(), env: self.env() })),
            None => Content::find(self.work, url, &self.env()),
        }
    }

    pub(crate) fn content(&self, url: &str) -> Result<Content, Error> {
        Ok(self
            .find(url)?
            .ok_or_else(|| format!("Source file '{}' not found", files::redacted(url)))?)
    }

    /// The entry of `source` to use, and its checksum if it is to be checked. Of a list that is the
    /// first that exists.
    pub(crate) fn source(&self) -> Result<Option<(String, Option<Checksum>)>, Error> {
        let offered = each(self.get("source"));
        for item in offered {
            let pair = item.as_map().and_then(|map| map.iter().next());
            let (url, hash) =
                pair.map_or((item, self.get("source_hash")), |(url, hash)| (url, hash));
            let url = arguments::text(url);
            if offered.len() > 1 && !self.find(&url).is_ok_and(|found| found.is_some()) {
                continue;
            }
            // What comes with the plan has been checked by the master.
            let is_foreign = files::is_web(&url) && self.chunk.file(&url).is_none();
            let is_checked = is_foreign || self.chunk.state == "archive";
            let checksum = match is_true(hash) {
                _ if !is_checked || self.flag("skip_verify") => None,
                true => Some(Checksum::parse(&arguments::text(hash))?),
                false if is_foreign => {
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
