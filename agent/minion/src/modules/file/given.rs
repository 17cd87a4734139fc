//! The arguments of work that is both a state and a function.

use skosh_data::{
    output::is_truthy,
    value::{Map, Value},
};

use crate::{
    apply::State,
    job::{JobContext, arguments::text},
};

pub(super) struct Given<'a> {
    pub job: &'a JobContext,
    /// The path as it was written.
    pub name: String,
    pub is_dry_run: bool,
    arguments: Map,
}

impl<'a> Given<'a> {
    pub(super) fn to_state(state: &State<'a>) -> Self {
        let arguments = state.low.arguments.clone();
        Self { job: state.job, name: state.name.into(), is_dry_run: state.test, arguments }
    }

    pub(super) fn to_function(job: &'a JobContext) -> Self {
        let name = job.arguments.text("path").unwrap_or_default();
        let mut given = Self { job, name, is_dry_run: false, arguments: job.arguments.by_name() };
        given.is_dry_run = given.flag("dry_run");
        given
    }

    /// Returns `None` only if the argument was left out, and not for a `null` that is written out.
    pub(super) fn written(&self, name: &str) -> Option<&Value> {
        self.arguments.get(name)
    }

    pub(super) fn get(&self, name: &str) -> &Value {
        self.written(name).unwrap_or(&Value::Nil)
    }

    pub(super) fn text(&self, name: &str) -> Option<String> {
        Some(self.get(name)).filter(|value| **value != Value::Nil).map(text)
    }

    /// Reads text that asks for nothing if it is empty or false.
    pub(super) fn some_text(&self, name: &str) -> Option<String> {
        Some(self.get(name)).filter(|value| is_truthy(value)).map(text)
    }

    /// A quoted `'False'` counts as false.
    pub(super) fn flag(&self, name: &str) -> bool {
        self.some_text(name).is_some_and(|word| !word.eq_ignore_ascii_case("false"))
    }

    /// Reads a flag that is on by default.
    pub(super) fn allows(&self, name: &str) -> bool {
        self.written(name).is_none() || self.flag(name)
    }
}
