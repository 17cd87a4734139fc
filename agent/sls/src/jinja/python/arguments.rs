//! A call's arguments, bound to names as Python binds them.

use skosh_api::bind::{self, Given, Literal, Repeats};

use super::{Text, Value};
use crate::jinja::error::{Error, Result, fail};

#[derive(Clone, Default)]
pub(crate) struct Arguments {
    pub(crate) positional: Vec<Value>,
    pub(crate) named: Vec<(Text, Value)>,
}

/// One parameter, and what was passed for it.
pub(crate) struct Argument {
    name: &'static str,
    pub(crate) passed: Option<Value>,
}

impl Arguments {
    /// A missing argument is an error only once the function asks for its value.
    pub(crate) fn bind<const N: usize>(self, names: [&'static str; N]) -> Result<[Argument; N]> {
        if self.named.is_empty() && self.positional.len() <= N {
            let mut values = self.positional.into_iter();
            return Ok(names.map(|name| Argument { name, passed: values.next() }));
        }
        let positional = self.positional.into_iter().map(Given::Positional);
        let named = self.named.into_iter().map(|(name, value)| Given::Named(name, value));
        let parameters = names.map(|name| bind::optional(name, Literal::Nil));
        let is_named = |key: &Text, name: &str| **key == *name;
        match bind::bind(parameters, positional.chain(named), is_named, Repeats::Refuse).checked() {
            Ok(binding) => {
                let mut values = binding.slots.into_iter().map(|slot| slot.value);
                Ok(names.map(|name| Argument { name, passed: values.next().flatten() }))
            }
            Err(bind::Error::Unknown(name, _)) => fail!("the argument '{name}' is not supported"),
            Err(other) => Err(Error::new(other)),
        }
    }

    /// Fails if there are any.
    pub(crate) fn none(self) -> Result<()> {
        self.bind([]).map(|[]| ())
    }

    /// The value of a function's only argument.
    pub(crate) fn one(self, name: &'static str) -> Result<Value> {
        let [only] = self.bind([name])?;
        only.value().cloned()
    }

    /// Python's `*args`. Whatever named arguments have not been taken are an error.
    pub(crate) fn rest(self) -> Result<Vec<Value>> {
        Self { positional: Vec::new(), named: self.named }.none().map(|()| self.positional)
    }

    /// Takes out an argument that can only be given by name.
    pub(crate) fn take(&mut self, name: &'static str) -> Argument {
        Argument { name, passed: self.remove(name) }
    }

    pub(crate) fn remove(&mut self, name: &str) -> Option<Value> {
        let index = self.named.iter().position(|(key, _)| **key == *name)?;
        Some(self.named.remove(index).1)
    }

    /// Takes out the first positional argument.
    pub(crate) fn shift(&mut self) -> Option<Value> {
        (!self.positional.is_empty()).then(|| self.positional.remove(0))
    }

    /// Takes out the first argument, whether it was given by its position or by its name.
    pub(crate) fn required(&mut self, name: &'static str) -> Result<Value> {
        Argument { name, passed: self.shift().or_else(|| self.remove(name)) }.value().cloned()
    }

    /// The entries that `dict(...)` would have, given these arguments.
    pub(crate) fn entries(mut self) -> Result<Vec<(Value, Value)>> {
        let named = std::mem::take(&mut self.named);
        let [first] = self.bind(["iterable"])?;
        let mut entries = first.passed.as_ref().map_or(Ok(Vec::new()), Value::pairs)?;
        entries.extend(named.into_iter().map(|(name, value)| (name.into(), value)));
        Ok(entries)
    }
}

impl Argument {
    pub(crate) fn value(&self) -> Result<&Value> {
        match &self.passed {
            Some(value) => Ok(value),
            None => fail!("the argument '{}' is missing", self.name),
        }
    }

    /// What was passed, unless that was `None`.
    pub(crate) fn given(&self) -> Option<&Value> {
        self.passed.as_ref().filter(|value| !value.is_none())
    }

    pub(crate) fn or(&self, default: impl Into<Value>) -> Value {
        self.passed.clone().unwrap_or_else(|| default.into())
    }

    pub(crate) fn flag(&self, default: bool) -> Result<bool> {
        self.passed.as_ref().map_or(Ok(default), Value::is_true)
    }

    pub(crate) fn text(&self) -> Result<&str> {
        self.value()?.expect_str()
    }

    pub(crate) fn text_or<'a>(&'a self, default: &'a str) -> Result<&'a str> {
        self.passed.as_ref().map_or(Ok(default), Value::expect_str)
    }

    pub(crate) fn optional_text(&self) -> Result<Option<&str>> {
        self.given().map(Value::expect_str).transpose()
    }

    pub(crate) fn int(&self) -> Result<i128> {
        self.value()?.expect_int()
    }

    pub(crate) fn int_or(&self, default: i128) -> Result<i128> {
        self.passed.as_ref().map_or(Ok(default), Value::expect_int)
    }

    pub(crate) fn optional_int(&self) -> Result<Option<i128>> {
        self.given().map(Value::expect_int).transpose()
    }

    /// Fails if an argument that Skosh does not implement asks for something.
    pub(crate) fn refuse(&self) -> Result<()> {
        match self.flag(false)? {
            true => fail!("the argument '{}' is not supported", self.name),
            false => Ok(()),
        }
    }
}
