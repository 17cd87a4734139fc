//! Checks the filters, tests, functions, grains and imports that a template's tags name.

use minijinja::machinery::Token::{
    self, Assign, BracketClose, BracketOpen, Dot, Ident, ParenClose, ParenOpen, Pipe,
};
use skosh_api::{
    bind::Support,
    catalogue::{CATALOGUE, Systems, lacking_grain},
};
use skosh_data::regex::{Flags, Regex};

use super::{Checker, Kind, conditions::nesting};
use crate::{
    jinja::{LACKING_FUNCTIONS, runs_on_master},
    tree,
};

const IMPORTS: [&str; 7] =
    ["import", "from", "include", "extends", "import_yaml", "import_json", "import_text"];
const PATTERN_FILTERS: [&str; 3] = ["regex_search", "regex_match", "regex_replace"];

pub(super) fn literal<'a>(token: &'a Token<'_>) -> Option<&'a str> {
    match token {
        Token::Str(text) => Some(text),
        Token::String(text) => Some(text),
        _ => None,
    }
}

/// The name in `salt['a.b']` or `salt.a.b`, and the tokens that follow it.
fn function_named<'a>(tokens: &'a [Token<'a>]) -> Option<(String, &'a [Token<'a>])> {
    match tokens {
        [Ident("salt"), BracketOpen, name, BracketClose, rest @ ..] => {
            Some((literal(name)?.to_owned(), rest))
        }
        [Ident("salt"), Dot, Ident(module), Dot, Ident(name), rest @ ..] => {
            Some((format!("{module}.{name}"), rest))
        }
        _ => None,
    }
}

/// The name in `'a.b' in salt` or `salt['a.b'] is defined`, and the tokens that follow.
pub(super) fn function_tested<'a>(tokens: &'a [Token<'a>]) -> Option<(String, &'a [Token<'a>])> {
    if let [name, Ident("in"), Ident("salt"), rest @ ..] = tokens
        && !matches!(rest, [Dot | BracketOpen, ..])
    {
        return Some((literal(name)?.to_owned(), rest));
    }
    match function_named(tokens)? {
        (name, [Ident("is"), Ident("defined"), rest @ ..]) => Some((name, rest)),
        _ => None,
    }
}

/// The names of a call's arguments that ask for something. `call` starts at its bracket.
fn arguments_named<'a>(call: &'a [Token<'a>]) -> Vec<&'a str> {
    let (mut depth, mut names) = (0, Vec::new());
    for start in 0..call.len() {
        depth += nesting(&call[start]);
        match (depth, &call[start..]) {
            (..=0, _) => break,
            (1, [_, Assign, Ident("False" | "false" | "None" | "none"), ..]) => {}
            (1, [Ident(name), Assign, ..]) => names.push(*name),
            _ => {}
        }
    }
    names
}

pub(super) struct GrainRead<'a> {
    /// This may be a path, such as `dns:search`.
    pub(super) name: &'a str,
    /// Whether a missing grain gives a default, and no error.
    has_default: bool,
    /// How many tokens it takes.
    pub(super) length: usize,
}

/// The reading of a grain that these tokens start with, in any of its spellings.
pub(super) fn grain_read<'a>(tokens: &'a [Token<'a>]) -> Option<GrainRead<'a>> {
    let read = |name, has_default, rest: &[Token<'_>]| {
        Some(GrainRead { name, has_default, length: tokens.len() - rest.len() })
    };
    let call = match tokens {
        [Ident("grains"), Dot, Ident("get"), call @ ..] => call,
        [Ident("grains"), Dot, Ident(name), rest @ ..] => return read(name, false, rest),
        [Ident("grains"), BracketOpen, name, BracketClose, rest @ ..] => {
            return read(literal(name)?, false, rest);
        }
        _ => function_named(tokens).filter(|(name, _)| name == "grains.get")?.1,
    };
    let [ParenOpen, name, ..] = call else { return None };
    let end = call.iter().position(|token| matches!(token, ParenClose))?;
    read(literal(name)?, true, &call[end + 1..])
}

impl Checker<'_> {
    /// `line_of` gives the line of the token at an index.
    pub(super) fn tag(&mut self, tag: &[Token<'_>], line_of: impl Fn(usize) -> usize) {
        match tag {
            [Ident("filter"), Ident(name), ..] => self.builtin("filter", name, line_of(0)),
            [Ident(keyword), path, rest @ ..] if IMPORTS.contains(keyword) => {
                literal(path).inspect(|path| self.import(path, rest, line_of(0)));
            }
            _ => {}
        }
        for index in 0..tag.len() {
            // What follows a dot is some object's own attribute.
            if !matches!(tag[..index], [.., Dot]) {
                self.expression(&tag[index..], line_of(index));
            }
        }
    }

    /// `rest` is what follows the path in its tag.
    fn import(&mut self, written: &str, rest: &[Token<'_>], line: usize) {
        let is_relative = written.starts_with("./") || written.starts_with("../");
        let folder = if is_relative { tree::directory_of(&self.path) } else { "" };
        let Some(path) = tree::normalise(&format!("{folder}/{written}")) else { return };
        let is_needed = matches!(rest, [] | [Ident("as" | "import" | "with" | "without"), ..]);
        if is_needed && !self.paths.contains(&path) {
            self.warn(line, format!("there is no template '{path}' in this tree"));
        }
        self.templates.insert(path);
    }

    /// Checks whatever starts at the first of these tokens.
    fn expression(&mut self, tokens: &[Token<'_>], line: usize) {
        match tokens {
            [Pipe, Ident(name), ParenOpen, pattern, ..] if PATTERN_FILTERS.contains(name) => {
                literal(pattern).into_iter().for_each(|pattern| self.pattern(pattern, line));
            }
            [Pipe, Ident(name), ..] => self.builtin("filter", name, line),
            [Ident("is"), Ident("not"), Ident(name), ..] | [Ident("is"), Ident(name), ..] => {
                self.builtin("test", name, line);
            }
            [Ident(name), ParenOpen, ..] if LACKING_FUNCTIONS.contains(name) => {
                self.error(line, format!("the function '{name}' is not supported"));
            }
            // This is the argument of `grains.filter_by`.
            [Ident("grain"), Assign, name, ..] => {
                literal(name).into_iter().for_each(|name| self.grain(name, true, line));
            }
            _ => {}
        }
        if let Some(read) = grain_read(tokens) {
            self.grain(read.name, read.has_default, line);
        }
        if let Some((name, _)) = function_tested(tokens)
            && self.subject.lacks_function(&name)
        {
            self.warn(line, format!("the function '{name}' is not supported, so it is not found"));
        }
        match function_named(tokens) {
            Some((_, [Ident("is"), ..])) | None => {}
            Some((name, call)) if name == "saltutil.runner" => {
                if call.iter().find_map(literal) != Some("mine.get") {
                    self.error(line, "a runner other than mine.get is not supported in a template");
                }
            }
            Some((name, _)) if runs_on_master(&name) => {}
            Some((name, _)) if self.kind == Kind::Pillar => {
                self.error(line, format!("the function '{name}' is not supported in pillar"));
            }
            Some((name, call)) => self.function(&name, &arguments_named(call), line),
        }
    }

    fn builtin(&mut self, kind: &str, name: &str, line: usize) {
        if !self.grammar.has(kind, name) {
            self.error(line, format!("the {kind} '{name}' is not supported"));
        }
    }

    /// Checks a function that the minion would be asked to run, with arguments of these names.
    pub(super) fn function(&mut self, name: &str, arguments: &[&str], line: usize) {
        let subject = format!("the function '{name}'");
        let Some(entry) = CATALOGUE.function(name) else {
            let advice = CATALOGUE.advice_for_function(name);
            return self.lacks(line, &subject, advice);
        };
        self.is_on_system(entry.systems, &subject, line);
        let refused = entry.parameters().filter(|it| it.support == Support::Refused);
        for argument in refused.map(|it| it.name).filter(|it| arguments.contains(it)) {
            self.error(line, format!("the argument '{argument}' of {name} is not supported"));
        }
    }

    /// Reports `subject` if it exists only on other systems than the chosen one.
    pub(super) fn is_on_system(&mut self, systems: Systems, subject: &str, line: usize) -> bool {
        let lacking = self.subject.system.filter(|system| !system.is_among(systems));
        if let Some(system) = lacking {
            self.error(line, format!("{subject} is not supported on {system}"));
        }
        lacking.is_none()
    }

    pub(super) fn grain(&mut self, path: &str, has_default: bool, line: usize) {
        let name = path.split(':').next().unwrap_or_default();
        let is_lacked = lacking_grain(name).is_some_and(|systems| match self.subject.system {
            Some(system) => system.is_among(systems),
            None => systems != Systems::Windows,
        });
        let message = format!("the grain '{name}' is not supported");
        match (is_lacked, has_default) {
            (true, true) => self.warn(line, format!("{message}, so it has no value")),
            (true, false) => self.error(line, message),
            (false, _) => {}
        }
    }

    pub(super) fn pattern(&mut self, pattern: &str, line: usize) {
        // Whether a pattern is in the verbose syntax is said elsewhere, so it must fail in both.
        let [plain, verbose] = ["", "(?x)"]
            .map(|flag| Regex::<str>::new(&format!("{flag}{pattern}"), Flags::default()).map(drop));
        if let (Err(error), Err(_)) = (plain, verbose) {
            self.error(line, error.to_string());
        }
    }
}
