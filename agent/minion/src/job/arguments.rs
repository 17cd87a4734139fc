//! Binds a call's arguments to the function's entry in the catalogue, and reads their values.

use std::time::Duration;

use skosh_api::{
    bind::{self, Binding, Error, Given, Repeats, Slot, Support},
    catalogue::Function,
};
use skosh_data::{
    args::Arguments,
    output::{is_truthy, python_str},
    value::{Map, Value},
};

use super::{Failure, FailureKind};

/// Salt adds facts about the job as named arguments that start with this.
pub(crate) const JOB_FACT_PREFIX: &str = "__pub_";

/// A call's arguments by name, with the defaults filled in.
#[derive(Clone, Default)]
pub(crate) struct Bound {
    named: Vec<(&'static str, Value)>,
    pub rest: Vec<Value>,
    pub extra: Map,
}

fn binding<'a>(function: &Function, given: &'a Arguments) -> Binding<&'a Value, &'a Value> {
    let positional = given.positional.iter().map(Given::Positional);
    let given = positional.chain(given.named.iter().map(|(key, value)| Given::Named(key, value)));
    bind::bind(
        function.parameters(),
        given,
        |key, name| key.as_str() == Some(name),
        Repeats::Refuse,
    )
}

/// A refused parameter may still be given `None` or its default.
fn is_refused(Slot { parameter, value, .. }: &Slot<&Value>) -> bool {
    parameter.support == Support::Refused
        && value.is_some_and(|value| {
            *value != Value::Nil && Some(value) != parameter.default().as_ref()
        })
}

/// Of several mistakes it reports one, in Salt's words: first a repeated or a refused argument, then
/// unknown names, then too many arguments, then a missing one.
pub(crate) fn bind(function: &Function, given: &Arguments) -> Result<Bound, Failure> {
    let short_name = function.name.rsplit('.').next().unwrap_or_default();
    let usage = |problem: String| {
        let (problem, help) = (format!("{short_name}() {problem}"), function.help());
        Failure::from(FailureKind::Usage { problem, help })
    };
    let Binding { slots, rest, extra, positional, errors } = binding(function, given);
    let mut named = Vec::with_capacity(slots.len());
    for slot in &slots {
        let name = slot.parameter.name;
        if errors.contains(&Error::Repeated(name)) {
            return Err(usage(format!("got multiple values for argument '{name}'")));
        } else if is_refused(slot) {
            return Err(invalid(name, "is not supported by Skosh").unsupported());
        }
        named.extend(slot.value.cloned().or_else(|| slot.parameter.default()).map(|it| (name, it)));
    }

    let (mut unknown, mut has_too_many, mut missing) = (Vec::new(), false, None);
    for error in errors {
        match error {
            Error::Unknown(key, _) if text(key).starts_with(JOB_FACT_PREFIX) => {}
            Error::Unknown(key, value) => unknown.push(format!("{}={}", text(key), text(value))),
            Error::TooMany(_) => has_too_many = true,
            Error::Missing(name) => missing = missing.or(Some(name)),
            Error::Repeated(_) => {}
        }
    }
    if !unknown.is_empty() {
        let problem = "The following keyword arguments are not valid";
        return Err(Failure::invocation(format!("{problem}: {}", unknown.join(", "))));
    } else if has_too_many {
        let count = given.positional.len();
        let plural = if positional == 1 { "" } else { "s" };
        let verb = if count == 1 { "was" } else { "were" };
        return Err(usage(format!(
            "takes {positional} positional argument{plural} but {count} {verb} given"
        )));
    } else if let Some(name) = missing {
        return Err(usage(format!("missing 1 required positional argument: '{name}'")));
    }
    let extra = Map(extra.into_iter().map(|(key, value)| (key.clone(), value.clone())).collect());
    Ok(Bound { named, rest: rest.into_iter().cloned().collect(), extra })
}

impl Bound {
    /// Takes the arguments as they are, for a function that has no entry in the catalogue.
    pub(crate) fn unchecked(given: &Arguments) -> Self {
        Self { named: Vec::new(), rest: given.positional.clone(), extra: given.named.clone() }
    }

    /// The arguments that the signature names, as a map that can be passed to another function.
    pub(crate) fn by_name(&self) -> Map {
        Map(self.named.iter().map(|(name, value)| ((*name).into(), value.clone())).collect())
    }

    /// Returns `Nil` for a name that this function does not have, so that related functions can
    /// share code.
    pub(crate) fn get(&self, name: &str) -> &Value {
        let found = self.named.iter().find(|(other, _)| *other == name);
        found.map_or(&Value::Nil, |(_, value)| value)
    }

    /// Returns `None` for Python's `None` and for empty text. Any other value becomes text as
    /// Python prints it, since a command line turns whatever looks like a number into one.
    pub(crate) fn text(&self, name: &str) -> Option<String> {
        Some(self.get(name))
            .filter(|value| **value != Value::Nil)
            .map(text)
            .filter(|t| !t.is_empty())
    }

    /// Reads a boolean, or `None` for Python's `None`.
    pub(crate) fn choice(&self, name: &str) -> Result<Option<bool>, Failure> {
        match self.get(name) {
            Value::Nil => Ok(None),
            value @ (Value::Bool(_) | Value::Int(_)) => Ok(Some(is_truthy(value))),
            _ => Err(invalid(name, "must be True or False")),
        }
    }

    pub(crate) fn flag(&self, name: &str) -> Result<bool, Failure> {
        Ok(self.choice(name)?.unwrap_or(false))
    }

    /// Reads a duration in seconds, or `None` for Python's `None`.
    pub(crate) fn seconds(&self, name: &str) -> Result<Option<Duration>, Failure> {
        seconds(name, self.get(name))
    }

    /// Reads the items of a list, or of comma-separated text.
    pub(crate) fn list(&self, name: &str) -> Vec<String> {
        match self.get(name) {
            Value::Nil => Vec::new(),
            Value::List(items) => items.iter().map(text).collect(),
            other => text(other).split(',').map(|item| item.trim().into()).collect(),
        }
    }
}

/// Reads the argument `name` as a duration in seconds, or `None` for Python's `None`.
pub(crate) fn seconds(name: &str, value: &Value) -> Result<Option<Duration>, Failure> {
    let seconds = match value {
        Value::Nil => return Ok(None),
        Value::Float(seconds) => Some(*seconds),
        other => integer(other).map(|seconds| seconds as f64),
    };
    // Anything longer than a century is cut to that, since the clock's type might not hold it.
    let seconds = seconds.filter(|seconds| *seconds >= 0.0).map(|seconds| seconds.min(3e9));
    let span = seconds.map(|seconds| Duration::from_millis((seconds * 1e3).ceil() as u64));
    span.map(Some).ok_or_else(|| invalid(name, "must be a number of seconds, 0 or more"))
}

pub(crate) fn invalid(name: &str, problem: &str) -> Failure {
    Failure::invocation(format!("The argument '{name}' {problem}"))
}

/// Python's `str`, except that bytes count as text, which is how older Salt masters send it.
pub(crate) fn text(value: &Value) -> String {
    match value.as_bytes() {
        Some(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        None => python_str(value),
    }
}

/// Reads a whole number, which may also be given as text.
pub(crate) fn integer(value: &Value) -> Option<i64> {
    value.as_int().or_else(|| value.as_str()?.trim().parse().ok())
}
