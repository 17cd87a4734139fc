//! What `user.present` and `group.present` share. Both work through `useradd` and related tools.

use skosh_data::value::Map;

use crate::{
    apply::State,
    job::{arguments::text, plain_word},
    system::Error,
};

/// Checks a name. A tool would read a colon or a comma in it as the start of another field or name.
pub(super) fn valid<'a>(what: &str, name: &'a str) -> Result<&'a str, Error> {
    match plain_word(what, name)?.contains([':', ',']) {
        true => Err(format!("'{name}' is not a valid {what}").into()),
        false => Ok(name),
    }
}

/// The names in an argument, in the order given.
pub(super) fn names(state: &State<'_>, argument: &str, what: &str) -> Result<Vec<String>, Error> {
    state.texts(argument).iter().map(|name| Ok(valid(what, name)?.into())).collect()
}

/// Runs `words... name`.
pub(super) fn run(state: &State<'_>, words: &[&str]) -> Result<(), Error> {
    state.job.tool(&[words, &[state.name]].concat())?;
    Ok(())
}

/// The failures of a state's steps. As in Salt, one that fails does not keep the others from running.
#[derive(Default)]
pub(super) struct Failures(Vec<String>);

impl Failures {
    pub(super) fn note(&mut self, outcome: Result<(), Error>) {
        self.0.extend(outcome.err().map(|error| error.to_string()));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A comment, with a line for each failure below it.
    pub(super) fn below(self, comment: String) -> String {
        self.0.iter().fold(comment, |comment, failure| format!("{comment}\n{failure}"))
    }
}

pub(super) fn forecast(kind: &str, changes: &Map) -> String {
    let lines = changes.iter().map(|(key, value)| format!("{}: {}\n", text(key), text(value)));
    format!("The following {kind} attributes are set to be changed:\n{}", lines.collect::<String>())
}
