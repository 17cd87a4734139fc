//! A call's arguments, bound to names as Python binds them.

use minijinja::Value;
use skosh_api::bind::{self, Error, Given, Literal, Repeats};

use super::{Result, data, fail};

type Named = Vec<(Value, Value)>;

/// Separates the positional arguments from the named ones.
pub(super) fn split(args: &[Value]) -> Result<(&[Value], Named)> {
    match args.split_last() {
        Some((named, positional)) if named.is_kwargs() => Ok((positional, data::pairs(named)?)),
        _ => Ok((args, Vec::new())),
    }
}

/// One parameter, and what was passed for it.
pub(super) struct Argument {
    name: &'static str,
    pub(super) passed: Option<Value>,
}

pub(super) fn bind<const N: usize>(
    args: &[Value],
    names: [&'static str; N],
) -> Result<[Argument; N]> {
    let (positional, named) = split(args)?;
    let positional = positional.iter().cloned().map(Given::Positional);
    let given = positional.chain(named.into_iter().map(|(name, value)| Given::Named(name, value)));
    // A missing argument is an error only once the function asks for its value.
    let parameters = names.map(|name| bind::optional(name, Literal::Nil));
    let is_named = |key: &Value, name: &str| key.as_str() == Some(name);
    match bind::bind(parameters, given, is_named, Repeats::LastWins).checked() {
        Ok(binding) => {
            let mut values = binding.slots.into_iter().map(|slot| slot.value);
            Ok(names.map(|name| Argument { name, passed: values.next().flatten() }))
        }
        Err(Error::TooMany(_)) => Err(minijinja::ErrorKind::TooManyArguments.into()),
        Err(Error::Unknown(name, _)) => fail(format!("the argument '{name}' is not supported")),
        Err(other) => fail(other.to_string()),
    }
}

impl Argument {
    pub(super) fn value(&self) -> Result<&Value> {
        match &self.passed {
            Some(value) => data::defined(value),
            None => fail(format!("the argument '{}' is missing", self.name)),
        }
    }

    /// What was passed, unless that was `None`.
    pub(super) fn given(&self) -> Option<&Value> {
        self.passed.as_ref().filter(|value| !value.is_none())
    }

    pub(super) fn or(&self, default: impl Into<Value>) -> Value {
        self.passed.clone().unwrap_or_else(|| default.into())
    }

    pub(super) fn flag(&self, default: bool) -> bool {
        self.passed.as_ref().map_or(default, Value::is_true)
    }

    pub(super) fn text(&self) -> Result<&str> {
        let value = self.value()?;
        let wrong = || fail(format!("'{}' must be text, not {}", self.name, value.kind()));
        value.as_str().map_or_else(wrong, Ok)
    }

    pub(super) fn text_or<'a>(&'a self, default: &'a str) -> Result<&'a str> {
        if self.given().is_some() { self.text() } else { Ok(default) }
    }

    pub(super) fn int_or(&self, default: i64) -> Result<i64> {
        self.given().map_or(Ok(default), |value| value.clone().try_into())
    }

    /// The value as Python's `str()` prints it.
    pub(super) fn shown(&self) -> Result<String> {
        super::serialize::text(self.value()?)
    }

    pub(super) fn items(&self) -> Result<Vec<Value>> {
        data::items(self.value()?)
    }
}
