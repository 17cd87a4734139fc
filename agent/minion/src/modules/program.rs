//! What the modules share that drive one program for a user: `git`, `pip` and `virtualenv`.

use skosh_data::{
    output::is_truthy,
    value::{Map, Value},
};
use skosh_os::{Launch, Line};

use crate::{
    job::{JobContext, arguments::text, context::ToolOutput, plain_word},
    system::{
        Result, files,
        files::{Attributes, Content, Temporary},
    },
};

/// The arguments of a function or of a state, which mean the same in both.
#[derive(Clone, Copy)]
pub(super) struct Given<'a>(pub &'a Map);

impl<'a> Given<'a> {
    pub(super) fn get(self, name: &str) -> &'a Value {
        self.0.get(name).unwrap_or(&Value::Nil)
    }

    /// Returns `None` for Python's `None`, for `False` and for empty text.
    pub(super) fn text(self, name: &str) -> Option<String> {
        let value =
            Some(self.get(name)).filter(|it| !matches!(it, Value::Nil | Value::Bool(false)));
        value.map(text).filter(|text| !text.is_empty())
    }

    /// As [`text`](Self::text), for a word that the program must not take for an option.
    pub(super) fn word(self, name: &str) -> Result<Option<String>> {
        let word = self.text(name);
        word.iter().try_for_each(|word| plain_word(name, word).map(drop))?;
        Ok(word)
    }

    /// A quoted `'False'` counts as false.
    pub(super) fn flag(self, name: &str) -> bool {
        is_truthy(self.get(name)) && !text(self.get(name)).eq_ignore_ascii_case("false")
    }

    /// The items of a list, or of comma-separated text.
    pub(super) fn list(self, name: &str) -> Vec<String> {
        match (self.get(name), self.text(name)) {
            (Value::List(items), _) => items.iter().map(text).collect(),
            (_, Some(joined)) => joined.split(',').map(|item| item.trim().into()).collect(),
            (_, None) => Vec::new(),
        }
    }
}

/// Who runs a program, and where.
#[derive(Clone)]
pub(super) struct Runner<'a> {
    pub job: &'a JobContext,
    pub user: Option<String>,
    pub cwd: Option<String>,
    pub env: Vec<(String, String)>,
    /// The environment of `salt://` files.
    pub saltenv: String,
}

impl<'a> Runner<'a> {
    pub(super) fn new(job: &'a JobContext, given: Given<'_>) -> Self {
        let saltenv = given.text("saltenv").unwrap_or_else(|| "base".into());
        Self { job, user: given.text("user"), cwd: None, env: Vec::new(), saltenv }
    }

    /// As in Salt, the output loses the white space at its end.
    pub(super) fn run(&self, words: &[String]) -> Result<ToolOutput> {
        let Self { user, cwd, env, .. } = self.clone();
        let launch =
            Launch { line: Line::Words(words.into()), user, cwd, env, ..Launch::default() };
        let mut printed = self.job.launch_as(launch, &[])?;
        for stream in [&mut printed.stdout, &mut printed.stderr] {
            stream.truncate(stream.trim_end().len());
        }
        Ok(printed)
    }

    /// A copy of a file that only the user can read, or `None` if there is no such file.
    pub(super) fn private_copy(&self, url: &str) -> Result<Option<Temporary>> {
        let Some(content) = Content::find(self.job, url, &self.saltenv)? else { return Ok(None) };
        let owner = Attributes::new(&self.user.clone().into(), &Value::Nil, false)?;
        let copy = Temporary::new(None, "")?;
        content.save(self.job, &copy.place.path, None, &owner.with_mode(Some(0o600)))?;
        Ok(Some(copy))
    }
}

pub(super) fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.into()).collect()
}

/// A program's output without the password of any URL in it.
pub(super) fn redacted(output: &str) -> String {
    output.split_inclusive([' ', '\n', '\'', '=']).map(files::redacted).collect()
}
