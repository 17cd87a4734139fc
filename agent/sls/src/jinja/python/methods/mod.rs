//! The methods of Python's own types.

mod dict;
mod list;
mod scalar;
pub(crate) mod set;
mod string;

pub(crate) use scalar::encode;

use super::{Arguments, Dict, List, Object, Text, Value, format::Formatter, print};
use crate::jinja::{budget, error::Result};

type Body<T> = fn(&T, Arguments) -> Result<Value>;

/// A method, with the value that it was taken from.
pub(crate) enum Method {
    Text(Text, Body<str>),
    /// A method of markup, which escapes the argument at this position, if there is one.
    Markup(Text, Body<str>, Option<usize>),
    List(List, Body<List>),
    Dict(Dict, Body<Dict>),
    Any(Value, Body<Value>),
}

impl Method {
    pub(crate) fn find(value: &Value, name: &str) -> Option<Self> {
        let any = |body: Body<Value>| Self::Any(value.clone(), body);
        Some(match (value, name) {
            (Value::Str(_) | Value::Markup(_), "format") => any(format),
            (Value::Str(_) | Value::Markup(_), "format_map") => any(|template, arguments| {
                Formatter::format(template, &[], arguments.one("mapping")?.expect_dict()?)
            }),
            (Value::Str(_) | Value::Markup(_), "join") => any(string::join),
            (Value::Str(text), _) => Self::Text(text.clone(), string::method(name)?),
            (Value::Markup(text), _) => {
                let escapes = matches!(name, "replace" | "ljust" | "rjust" | "center");
                Self::Markup(text.clone(), string::method(name)?, escapes.then_some(1))
            }
            (Value::List(_) | Value::Tuple(_) | Value::Range(_), "count") => any(list::count),
            (Value::List(_) | Value::Tuple(_) | Value::Range(_), "index") => any(list::index),
            (Value::List(list), _) => Self::List(list.clone(), list::method(name)?),
            (Value::Dict(dict), _) => Self::Dict(dict.clone(), dict::method(name)?),
            (Value::Set(_), _) | (Value::View(..), "isdisjoint") => any(set::method(name)?),
            _ => any(scalar::method(value, name)?),
        })
    }
}

fn format(template: &Value, arguments: Arguments) -> Result<Value> {
    let named = Dict::of(arguments.named.into_iter().map(|(name, value)| (name.into(), value)))?;
    Formatter::format(template, &arguments.positional, &named)
}

/// What a method of text returned, with each text in it as markup.
fn as_markup(result: Value) -> Result<Value> {
    let each = |list: &List| list.read().iter().cloned().map(as_markup).collect::<Result<Vec<_>>>();
    match result {
        Value::Str(text) => Ok(Value::Markup(text)),
        Value::List(parts) => Value::list(each(&parts)?),
        Value::Tuple(parts) => Value::tuple(each(&parts)?),
        other => Ok(other),
    }
}

impl Object for Method {
    fn type_name(&self) -> &'static str {
        "builtin_function_or_method"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, mut arguments: Arguments) -> Result<Value> {
        match self {
            Self::Text(text, body) => budget::scan(text.len()).and_then(|()| body(text, arguments)),
            Self::Markup(text, body, escaped) => {
                budget::scan(text.len())?;
                if let Some(argument) = escaped.and_then(|at| arguments.positional.get_mut(at)) {
                    *argument = print::escape(argument)?.into();
                }
                as_markup(body(text, arguments)?)
            }
            Self::List(list, body) => body(list, arguments),
            Self::Dict(dict, body) => body(dict, arguments),
            Self::Any(value, body) => body(value, arguments),
        }
    }

    fn held(&self) -> Option<Value> {
        match self {
            Self::Text(..) | Self::Markup(..) => None,
            Self::List(list, _) => Some(Value::List(list.clone())),
            Self::Dict(dict, _) => Some(Value::Dict(dict.clone())),
            Self::Any(value, _) => Some(value.clone()),
        }
    }
}
