//! Jinja's filters and tests, and Salt's. Where both have a name, Salt's wins, as it does in Salt.

mod dates;
mod dicts;
mod digests;
mod html;
mod lists;
mod machine;
mod network;
mod numbers;
mod patterns;
mod predicates;
mod query;
mod random;
mod sequences;
mod serialize;
mod text;
mod wrap;

pub(crate) use digests::{digest, hex_digest};
pub(crate) use lists::zip;
pub(crate) use random::Random;
pub(crate) use serialize::{load_json, load_yaml};
pub(crate) use text::join_paths;
pub(crate) use wrap::Wrapper;

use super::{
    budget,
    error::{Result, error, fail},
    modules::Salt,
    python::{Arguments, Text, Value, access},
};

/// What a filter may depend on, beside its arguments.
pub(crate) struct Environment {
    pub(crate) salt: Salt,
    /// Using an undefined value is an error.
    pub(crate) is_strict: bool,
    /// The filter stands inside `autoescape`.
    pub(crate) escapes: bool,
    pub(crate) newline: &'static str,
    patterns: patterns::Cache,
}

impl Environment {
    pub(crate) fn new(salt: Salt, is_strict: bool, newline: &'static str) -> Self {
        Self { salt, is_strict, escapes: false, newline, patterns: patterns::Cache::default() }
    }

    pub(crate) fn undefined(&self, reason: impl Into<Text>) -> Value {
        Value::undefined(reason, self.is_strict)
    }

    /// What `owner[key]` gives if there is no such item.
    pub(crate) fn missing(&self, owner: &Value, key: &Value) -> Value {
        self.undefined(access::missing(owner, key))
    }

    /// Text that has been escaped already, if it needed to be.
    pub(crate) fn safe(&self, text: String) -> Value {
        if self.escapes { Value::Markup(text.into()) } else { text.into() }
    }
}

/// A filter, or a test, which is a filter that gives a truth.
#[derive(Clone, Copy)]
pub(crate) enum Filter {
    /// It takes only the filtered value.
    Bare(fn(&Value) -> Result<Value>),
    Plain(fn(&Value, Arguments) -> Result<Value>),
    Aware(fn(&Environment, &Value, Arguments) -> Result<Value>),
}

impl Filter {
    pub(crate) fn apply(
        self,
        environment: &Environment,
        value: &Value,
        arguments: Arguments,
    ) -> Result<Value> {
        match self {
            Self::Aware(run) => scan(value).and_then(|()| run(environment, value, arguments)),
            _ => self.apply_alone(value, arguments),
        }
    }

    /// Applies a filter that depends on nothing but its arguments.
    pub(crate) fn apply_alone(self, value: &Value, arguments: Arguments) -> Result<Value> {
        scan(value)?;
        match self {
            Self::Bare(run) => arguments.none().and_then(|()| run(value)),
            Self::Plain(run) => run(value, arguments),
            Self::Aware(_) => fail!("this filter works only in a template"),
        }
    }
}

fn scan(value: &Value) -> Result<()> {
    budget::scan(value.as_str().map_or(0, str::len))
}

pub(crate) fn filter(name: &str) -> Result<Filter> {
    let tables = [
        sequences::find,
        text::find,
        serialize::find,
        numbers::find,
        lists::find,
        dicts::find,
        patterns::find,
        digests::find,
        network::find,
        html::find,
        dates::find,
        query::find,
        random::find,
        machine::find,
    ];
    tables.iter().find_map(|find| find(name)).ok_or_else(|| error!("unknown filter '{name}'"))
}

pub(crate) fn test(name: &str) -> Result<Filter> {
    predicates::find(name).ok_or_else(|| error!("unknown test '{name}'"))
}
