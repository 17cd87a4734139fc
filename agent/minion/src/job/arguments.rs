//! Binding a call's arguments to a function's signature, as Python does.
//!
//! A signature is words with spaces between them:
//!
//! | Word | Means |
//! |---|---|
//! | `name` | required |
//! | `name=default` | optional; the default is `None`, `True`, `False`, a number or `'text'` |
//! | `!name=default` | one of Salt's that is not honoured, and so refused unless it has that value |
//! | `*` | what follows can only be given by name |
//! | `*args`, `**kwargs` | any further arguments are kept, as `rest` and `extra` |

use std::time::Duration;

use skosh_data::{
    args::Arguments,
    output::python_str,
    value::{Map, Value},
};

use super::Failure;
use crate::modules::function::Function;

/// Salt adds facts about the job under names that start so.
pub(crate) const JOB_FACT_PREFIX: &str = "__pub_";

/// One word of a signature.
pub(crate) struct Parameter {
    pub name: &'static str,
    pub default: Option<&'static str>,
    pub honoured: bool,
}

impl Parameter {
    pub(crate) fn parse(word: &'static str) -> Self {
        let bare = word.trim_start_matches('!');
        let (name, default) = bare.split_once('=').map_or((bare, None), |(n, d)| (n, Some(d)));
        Self { name, default, honoured: bare.len() == word.len() }
    }
}

fn literal(text: &str) -> Value {
    match text {
        "None" => Value::Nil,
        "True" | "False" => Value::Bool(text == "True"),
        _ => text.parse().map_or_else(|_| text.trim_matches('\'').into(), Value::Int),
    }
}

/// A call's arguments by name, with the defaults filled in.
#[derive(Clone, Default)]
pub(crate) struct Bound {
    named: Vec<(&'static str, Value)>,
    pub rest: Vec<Value>,
    pub extra: Map,
}

pub(crate) fn bind(function: &Function, given: &Arguments) -> Result<Bound, Failure> {
    let short_name = function.name.rsplit('.').next().unwrap_or_default();
    let usage = |problem: String| Failure::Usage {
        problem: format!("{short_name}() {problem}"),
        help: function.help(),
    };
    let mut bound = Bound::default();
    let mut positional = given.positional.iter().cloned();
    let mut named = given.named.clone();
    let (mut places, mut by_place, mut missing) = (0, true, None);
    for Parameter { name, default, honoured } in function.parameters() {
        match name {
            "*" => by_place = false,
            "*args" => bound.rest.extend(&mut positional),
            "**kwargs" => bound.extra = std::mem::take(&mut named),
            _ => {
                places += usize::from(by_place);
                let placed = if by_place { positional.next() } else { None };
                let (keyed, default) = (named.remove(name), default.map(literal));
                if placed.is_some() && keyed.is_some() {
                    return Err(usage(format!("got multiple values for argument '{name}'")));
                }
                match placed.or(keyed).or(default.clone()) {
                    Some(value)
                        if honoured || value == Value::Nil || Some(&value) == default.as_ref() =>
                    {
                        bound.named.push((name, value));
                    }
                    Some(_) => return Err(invalid(name, "is not supported by Skosh")),
                    None => missing = missing.or(Some(name)),
                }
            }
        }
    }

    let unknown = named.iter().map(|(name, value)| format!("{}={}", text(name), text(value)));
    let unknown: Vec<_> = unknown.filter(|pair| !pair.starts_with(JOB_FACT_PREFIX)).collect();
    if !unknown.is_empty() {
        let problem = "The following keyword arguments are not valid";
        return Err(Failure::Invocation(format!("{problem}: {}", unknown.join(", "))));
    }
    if positional.next().is_some() {
        let count = given.positional.len();
        let plural = if places == 1 { "" } else { "s" };
        let verb = if count == 1 { "was" } else { "were" };
        return Err(usage(format!(
            "takes {places} positional argument{plural} but {count} {verb} given"
        )));
    }
    match missing {
        Some(name) => Err(usage(format!("missing 1 required positional argument: '{name}'"))),
        None => Ok(bound),
    }
}

impl Bound {
    /// For a function that has no signature here.
    pub(crate) fn unchecked(given: &Arguments) -> Self {
        Self { named: Vec::new(), rest: given.positional.clone(), extra: given.named.clone() }
    }

    /// Those of the signature, to be handed on.
    pub(crate) fn by_name(&self) -> Map {
        Map(self.named.iter().map(|(name, value)| ((*name).into(), value.clone())).collect())
    }

    /// `Nil` for a name that this function does not have, so that kindred functions can share code.
    pub(crate) fn get(&self, name: &str) -> &Value {
        let found = self.named.iter().find(|(other, _)| *other == name);
        found.map_or(&Value::Nil, |(_, value)| value)
    }

    /// None for `None` and for empty text. Anything else is text as Python prints it, since a
    /// command line turns whatever looks like a number into one.
    pub(crate) fn text(&self, name: &str) -> Option<String> {
        Some(self.get(name))
            .filter(|value| **value != Value::Nil)
            .map(text)
            .filter(|t| !t.is_empty())
    }

    /// None for `None`.
    pub(crate) fn choice(&self, name: &str) -> Result<Option<bool>, Failure> {
        match self.get(name) {
            Value::Nil => Ok(None),
            value @ (Value::Bool(_) | Value::Int(_)) => Ok(Some(is_true(value))),
            _ => Err(invalid(name, "must be True or False")),
        }
    }

    pub(crate) fn flag(&self, name: &str) -> Result<bool, Failure> {
        Ok(self.choice(name)?.unwrap_or(false))
    }

    /// None for `None`.
    pub(crate) fn seconds(&self, name: &str) -> Result<Option<Duration>, Failure> {
        let seconds = match self.get(name) {
            Value::Nil => return Ok(None),
            Value::Float(seconds) => Some(*seconds),
            other => integer(other).map(|seconds| seconds as f64),
        };
        // A century stands for anything longer, which the clock's own type might not hold.
        let seconds = seconds.filter(|seconds| *seconds >= 0.0).map(|seconds| seconds.min(3e9));
        let span = seconds.map(|seconds| Duration::from_millis((seconds * 1e3).ceil() as u64));
        span.map(Some).ok_or_else(|| invalid(name, "must be a number of seconds, 0 or more"))
    }

    /// The items of a list, or of text with commas.
    pub(crate) fn list(&self, name: &str) -> Vec<String> {
        match self.get(name) {
            Value::Nil => Vec::new(),
            Value::List(items) => items.iter().map(text).collect(),
            other => text(other).split(',').map(|item| item.trim().into()).collect(),
        }
    }
}

pub(crate) fn invalid(name: &str, problem: &str) -> Failure {
    Failure::Invocation(format!("The argument '{name}' {problem}"))
}

/// Python's `str`, except that bytes count as text, which is how older Salt masters send it.
pub(crate) fn text(value: &Value) -> String {
    match value.as_bytes() {
        Some(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        None => python_str(value),
    }
}

/// A whole number, or its digits.
pub(crate) fn integer(value: &Value) -> Option<i64> {
    value.as_int().or_else(|| value.as_str()?.trim().parse().ok())
}

/// Python's idea of truth.
pub(crate) fn is_true(value: &Value) -> bool {
    match value {
        Value::Nil => false,
        Value::Bool(truth) => *truth,
        Value::Int(number) => *number != 0,
        Value::Float(number) => *number != 0.0,
        Value::Str(text) => !text.is_empty(),
        Value::Bytes(bytes) => !bytes.is_empty(),
        Value::List(items) => !items.is_empty(),
        Value::Map(map) => !map.is_empty(),
    }
}
