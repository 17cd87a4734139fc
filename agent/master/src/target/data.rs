//! Matching grains and pillar against text such as `ip_interfaces:eth0:10.*`.
//!
//! Any delimiter may be the one that separates the path from the pattern, so all are tried. Paths
//! are compared exactly; values and patterns are both put in lower case first.

use skosh_data::{
    glob,
    output::python_str,
    text::quoted,
    traverse,
    value::{Map, Value},
};

use super::{Fault, MAX_DELIMITERS, pattern::Regex};

/// Inside a map Salt goes back to this delimiter, whichever was chosen.
pub(super) const COLON: &str = ":";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Comparison {
    Glob,
    Regex,
    Exact,
}

#[derive(Clone, Debug)]
pub(super) struct Query {
    text: String,
    delimiter: String,
    comparison: Comparison,
    /// Every tail of `text` that could be the pattern and is a valid expression, by its length.
    regexes: Vec<(usize, Regex)>,
}

impl Query {
    pub(super) fn new(text: &str, delimiter: &str, comparison: Comparison) -> Result<Self, Fault> {
        if delimiter.is_empty() {
            return Err(Fault::Syntax("the delimiter is empty".into()));
        }
        if !text.contains(delimiter) {
            let (text, delimiter) = (quoted(text), quoted(delimiter));
            return Err(Fault::Syntax(format!(
                "{text} needs a name and a value with {delimiter} between them"
            )));
        }
        let mut tails: Vec<_> = splits(text, delimiter).map(|(_, tail)| tail).collect();
        if delimiter != COLON {
            tails.extend(splits(text, COLON).map(|(_, tail)| tail));
        }
        if tails.len() > MAX_DELIMITERS {
            return Err(Fault::TooManyDelimiters);
        }
        let mut regexes = Vec::new();
        if comparison == Comparison::Regex {
            let mut fault = None;
            for tail in tails {
                match Regex::new(&tail.to_lowercase()) {
                    Ok(regex) => regexes.push((tail.len(), regex)),
                    Err(why) => fault = fault.or(Some(why)),
                }
            }
            // The colon of `(?:a|b)` leaves a broken tail, which is harmless beside a whole one.
            // A lone `*` is no expression, but it does match any map.
            let may_match = !regexes.is_empty() || text.ends_with(&format!("{delimiter}*"));
            if let Some(why) = fault.filter(|_| !may_match) {
                return Err(why);
            }
        }
        Ok(Self { text: text.into(), delimiter: delimiter.into(), comparison, regexes })
    }

    pub(super) fn make_exact(&mut self) {
        self.comparison = Comparison::Exact;
    }

    pub(super) fn matches(&self, data: &Value) -> bool {
        self.search(data, &self.text, &self.delimiter)
    }

    fn search(&self, data: &Value, text: &str, delimiter: &str) -> bool {
        splits(text, delimiter).any(|(path, pattern)| {
            let (found, pattern) = match path {
                "*" => (Some(data), text),
                _ => (traverse::get(data, path, delimiter), pattern),
            };
            match found {
                None => false,
                Some(found @ Value::Map(map)) => !map.is_empty() && self.in_map(found, pattern),
                Some(Value::List(items)) => {
                    items.iter().any(|item| self.in_map(item, pattern) || self.fits(item, pattern))
                }
                Some(found) => self.fits(found, pattern),
            }
        })
    }

    /// A map matches by a key, or by what lies under one. A step of `*` stands for every key.
    fn in_map(&self, value: &Value, pattern: &str) -> bool {
        let Value::Map(Map(pairs)) = value else { return false };
        let under_any_key = pattern.strip_prefix("*:");
        let pattern = under_any_key.unwrap_or(pattern);
        let holds = |child: &Value| match child {
            Value::Map(_) => self.in_map(child, pattern),
            Value::List(items) => items.iter().any(|item| self.fits(item, pattern)),
            _ => self.fits(child, pattern),
        };
        pattern == "*"
            || pairs.iter().any(|(key, _)| key.as_str() == Some(pattern) || self.fits(key, pattern))
            || self.search(value, pattern, COLON)
            || (under_any_key.is_some() && pairs.iter().any(|(_, child)| holds(child)))
    }

    /// `pattern` is always a tail of the query's text.
    fn fits(&self, value: &Value, pattern: &str) -> bool {
        let text = python_str(value).to_lowercase();
        match self.comparison {
            Comparison::Glob => glob::matches(&pattern.to_lowercase(), &text),
            Comparison::Exact => pattern.to_lowercase() == text,
            Comparison::Regex => self
                .regexes
                .iter()
                .any(|(len, regex)| *len == pattern.len() && regex.matches(&text)),
        }
    }
}

/// What lies before and after each delimiter.
fn splits<'a>(text: &'a str, delimiter: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    text.match_indices(delimiter).map(|(at, _)| (&text[..at], &text[at + delimiter.len()..]))
}
