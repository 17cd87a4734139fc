//! Turns the words of a command line into arguments, typed as `salt` types them.

use crate::{
    value::{Map, Value},
    yaml,
};

/// A function's arguments, already converted from words to values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub named: Map,
}

/// The key that marks the map of named arguments in Salt's single list.
const NAMED_MARK: &str = "__kwarg__";

impl Arguments {
    /// Converts to Salt's form, as in a job's `arg`: one list, with the named arguments in a marked
    /// map at its end.
    pub fn to_salt(&self) -> Value {
        let mut list = self.positional.clone();
        if !self.named.is_empty() {
            let mut named = self.named.clone();
            named.insert(NAMED_MARK, true);
            list.push(named.into());
        }
        list.into()
    }

    pub fn from_salt(list: Vec<Value>) -> Self {
        let mut arguments = Self::default();
        for item in list {
            match item {
                Value::Map(mut named) if named.get(NAMED_MARK) == Some(&Value::Bool(true)) => {
                    named.remove(NAMED_MARK);
                    arguments.named.0.extend(named.0);
                }
                item => arguments.positional.push(item),
            }
        }
        arguments
    }
}

/// A word of the form `name=value` is a named argument; the last of one name wins.
pub fn parse(words: &[String]) -> Arguments {
    parse_except(words, "")
}

/// As [`parse`], but the arguments that `untyped` names, with commas between, stay text.
pub fn parse_except(words: &[String], untyped: &str) -> Arguments {
    let mut arguments = Arguments::default();
    for word in words {
        match split_named(word) {
            Some((name, value)) if untyped.split(',').any(|other| other.trim() == name) => {
                arguments.named.insert(name, value);
            }
            Some((name, value)) => arguments.named.insert(name, typed(value)),
            None => arguments.positional.push(typed(word)),
        }
    }
    arguments
}

/// The name and the untyped value of a word such as `cwd=/tmp`.
pub fn split_named(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    // One trailing line end is dropped. Any other means that the word is a script that begins with
    // `x=1`.
    let value = value.strip_suffix('\n').unwrap_or(value);
    let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.' | '-'));
    (is_name && !value.starts_with('=') && !value.contains('\n')).then_some((name, value))
}

/// Reads a word as YAML, unless that would lose part of what was typed: `echo a: b` is no map, and
/// `echo # b` has no comment.
pub fn typed(word: &str) -> Value {
    let bare = word.trim();
    let grouped_digits =
        word.contains('_') && bare.bytes().all(|b| b.is_ascii_digit() || b == b'_');
    let only_syntax = matches!(bare, "" | "---" | "...") || matches!(word, "|" | "!");
    if grouped_digits || only_syntax || word.contains(['\t', '\r', '\n']) {
        return word.into();
    }
    if word == "None" {
        return Value::Nil;
    }
    match yaml::load(word) {
        Ok(Value::Str(_) | Value::Nil) if word.contains('#') => word.into(),
        Ok(Value::Map(_)) if !word.starts_with('{') => word.into(),
        Ok(Value::List(_)) if !word.starts_with('[') => word.into(),
        Ok(Value::Bytes(_)) | Err(_) => word.into(),
        Ok(value) => value,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn numbers_truths_lists_and_maps_are_typed() {
        let cases = [
            ("12", 12.into()),
            ("0644", 644.into()),
            ("1.50", 1.5.into()),
            ("yes", true.into()),
            ("None", Value::Nil),
            ("'12'", "12".into()),
            (" padded ", "padded".into()),
            ("[a, 1]", vec!["a".into(), 1.into()].into()),
            (r#"{"a": {"b":"x#y"}}"#, map! { "a" => map! { "b" => "x#y" } }),
        ];
        for (word, value) in cases {
            assert_eq!(typed(word), value, "{word}");
        }
    }

    #[test]
    fn commands_stay_as_typed() {
        #[rustfmt::skip]
        let words = [
            "", " ", "---", "|", "!", "*", "1_000", "1e3", "2026-01-02", "echo a: b", "- a", "a\nb",
            "echo a # b", "echo a: b # c", "#!/bin/sh", "[ -f x ] && y", "{ a; } > b", "'a' b",
            r#""C:\Program Files\x.exe" /s"#, "%PATH%", "@echo off", "99999999999999999999",
        ];
        for word in words {
            assert_eq!(typed(word), word.into());
        }
    }

    #[test]
    fn only_a_name_before_one_equals_sign_makes_a_named_argument() {
        let words = ["a=1", "b.c-d=", "x==1", "1a=2", "echo a=b", "=v", "x=1\necho", "a=k=v"];
        let arguments = parse(&words.map(String::from));
        assert_eq!(Value::Map(arguments.named), map! { "a" => "k=v", "b.c-d" => "" });
        assert_eq!(Value::List(arguments.positional), words[2..7].iter().copied().collect());
    }

    #[test]
    fn named_arguments_take_salts_form_and_back() {
        let arguments = || Arguments {
            positional: vec!["ls".into()],
            named: Map(vec![("cwd".into(), "/".into())]),
        };
        let salt = vec!["ls".into(), crate::map! { "cwd" => "/", "__kwarg__" => true }];
        assert_eq!(arguments().to_salt(), Value::List(salt.clone()));
        assert_eq!(Arguments::from_salt(salt), arguments());
    }
}
