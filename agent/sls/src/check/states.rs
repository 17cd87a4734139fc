//! Finds the declarations of states in an outline.

use std::collections::HashMap;

use skosh_api::catalogue::CATALOGUE;
use skosh_data::{output::python_str, value::Value};

use super::{
    Checker,
    lines::{Group, Line, groups},
    outline::COMPUTED,
};
use crate::{render::entry, tree};

pub(super) struct Declaration {
    pub(super) line: usize,
    pub(super) id: String,
    /// The state's full name, such as `file.managed`. Under `extend` it may be only `file`.
    pub(super) state: String,
    pub(super) arguments: Vec<Argument>,
}

/// What is kept until the whole tree is read, since an `extend` need not repeat a state's function.
#[derive(Default)]
pub(super) struct Declared {
    /// Each state's full name, by its ID and its module.
    states: HashMap<(String, String), String>,
    /// Each extension that names only a module, with the path of its file.
    extensions: Vec<(String, Declaration)>,
}

pub(super) struct Argument {
    pub(super) line: usize,
    pub(super) name: String,
    /// This is `None` if a template decides it.
    pub(super) value: Option<Value>,
}

impl Declaration {
    /// `key` is `file.managed`, or else `file` with the function among the bare `words`.
    fn new(
        at: &Line<'_>,
        id: &str,
        key: &str,
        words: &[&str],
        mut arguments: Vec<Argument>,
    ) -> Option<Self> {
        let state = match words.first() {
            Some(function) if !key.contains('.') => format!("{key}.{function}"),
            _ => key.to_owned(),
        };
        let is_name = |text: &str| {
            text.starts_with(char::is_alphabetic)
                && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        // An entry of `names` may have arguments of its own.
        let names = arguments.iter().filter(|it| it.name == "names");
        let own = names.flat_map(|names| {
            let entries = names.each().iter().filter_map(|it| entry(it)?.1.as_list());
            entries.flatten().filter_map(entry).map(|(name, value)| Argument {
                line: names.line,
                name: name.to_owned(),
                value: Some(value.clone()),
            })
        });
        arguments.extend(own.collect::<Vec<_>>());
        let is_state = state.splitn(2, '.').all(is_name);
        is_state.then(|| Self { line: at.number, id: id.to_owned(), state, arguments })
    }

    /// Reads one that is written with an argument on each line.
    fn in_block(id: &str, group: Group<'_>) -> Option<Self> {
        let (pairs, words): (Vec<_>, Vec<_>) =
            group.children().into_iter().partition(|item| item.head.value.is_some());
        let words = words.iter().filter(|word| word.head.is_item).map(|word| word.head.key);
        let argument = |item: Group<'_>| Argument::new(item.head, item.head.key, item.value());
        let arguments = pairs.into_iter().map(argument).collect();
        Self::new(group.head, id, group.head.key, &words.collect::<Vec<_>>(), arguments)
    }

    /// Reads one that is written in brackets.
    fn in_flow(at: &Line<'_>, id: &str, key: &str, items: &Value) -> Option<Self> {
        let items = items.as_list()?;
        let words: Vec<_> = items.iter().filter_map(Value::as_str).collect();
        let argument = |(name, value): (&str, &Value)| Argument::new(at, name, Some(value.clone()));
        Self::new(at, id, key, &words, items.iter().filter_map(entry).map(argument).collect())
    }

    pub(super) fn argument(&self, name: &str) -> Option<&Argument> {
        self.arguments.iter().find(|argument| argument.name == name)
    }
}

impl Argument {
    fn new(at: &Line<'_>, name: &str, value: Option<Value>) -> Self {
        let value = value.filter(|it| !it.as_str().is_some_and(|text| text.contains(COMPUTED)));
        Self { line: at.number, name: name.to_owned(), value }
    }

    pub(super) fn text(&self) -> Option<&str> {
        self.value.as_ref()?.as_str()
    }

    /// Its one value or its list of them, as far as it is known.
    pub(super) fn each(&self) -> &[Value] {
        match &self.value {
            Some(Value::List(items)) => items,
            other => other.as_slice(),
        }
    }
}

/// The declarations under one ID.
fn declarations(group: Group<'_>) -> Vec<Declaration> {
    let (head, id) = (group.head, group.head.key);
    match head.value {
        Some(flow) if flow.starts_with('{') => {
            let states = group.value().and_then(|it| it.as_map().cloned()).unwrap_or_default();
            let read = |(key, items): &_| Declaration::in_flow(head, id, &python_str(key), items);
            states.iter().filter_map(read).collect()
        }
        Some(key) if key.contains('.') => {
            Vec::from_iter(Declaration::new(head, id, key, &[], Vec::new()))
        }
        _ => {
            let read = |state: Group<'_>| match state.head.value {
                _ if state.head.is_item => None,
                Some(flow) if flow.starts_with('[') => {
                    let items = state.value().unwrap_or(Value::List(Vec::new()));
                    Declaration::in_flow(state.head, id, state.head.key, &items)
                }
                None | Some("") => Declaration::in_block(id, state),
                Some(_) => None,
            };
            group.children().into_iter().filter_map(read).collect()
        }
    }
}

impl Checker<'_> {
    pub(super) fn states(&mut self, lines: &[Line<'_>]) {
        for group in groups(lines) {
            let ids = match group.head.key {
                "include" => {
                    self.includes(group);
                    continue;
                }
                "exclude" => continue,
                "extend" => group.children(),
                _ => vec![group],
            };
            for declaration in ids.into_iter().flat_map(declarations) {
                if let Some((module, _)) = declaration.state.split_once('.') {
                    self.declaration(&declaration);
                    let key = (declaration.id, module.to_owned());
                    self.declared.states.insert(key, declaration.state);
                } else if group.head.key == "extend" {
                    self.declared.extensions.push((self.path.clone(), declaration));
                }
            }
        }
    }

    /// Checks the arguments that `extend` gives to a state whose function is named elsewhere.
    pub(super) fn extensions(&mut self) {
        let Declared { states, extensions } = std::mem::take(&mut self.declared);
        for (path, extension) in extensions {
            let state = states.get(&(extension.id.clone(), extension.state.clone()));
            if let Some(entry) = state.and_then(|it| CATALOGUE.state(it)) {
                self.path = path;
                self.arguments(&extension, entry);
            }
        }
    }

    pub(super) fn includes(&mut self, group: Group<'_>) {
        for (line, written) in group.words() {
            if let Some(name) = tree::resolve_include(&written, &self.path) {
                self.expect_sls(line, name.trim_end_matches('.'));
            }
        }
    }
}
