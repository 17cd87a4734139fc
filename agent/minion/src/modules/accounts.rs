//! What `user.present` and `group.present` share. Both work through `useradd` and related tools.

use skosh_data::value::Map;
use skosh_os::Line;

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

pub(super) fn names(state: &State<'_>, argument: &str, what: &str) -> Result<Vec<String>, Error> {
    let mut sorted = Vec::new();
    for name in state.texts(argument) {
        add(&mut sorted, valid(what, &name)?);
    }
    Ok(sorted)
}

pub(super) fn add(sorted: &mut Vec<String>, name: &str) {
    if let Err(index) = sorted.binary_search(&name.to_owned()) {
        sorted.insert(index, name.into());
    }
}

/// Runs `program options... name`.
pub(super) fn run(state: &State<'_>, program: &str, options: Vec<String>) -> Result<(), Error> {
    let words = [program.to_owned()].into_iter().chain(options).chain([state.name.into()]);
    Ok(state.job.launch(Line::Words(words.collect()), &[], &[])?.success(program).map(drop)?)
}

pub(super) fn forecast(kind: &str, changes: &Map) -> String {
    let lines = changes.iter().map(|(key, value)| format!("{}: {}\n", text(key), text(value)));
    format!("The following {kind} attributes are set to be changed:\n{}", lines.collect::<String>())
}
