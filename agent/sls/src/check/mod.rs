//! `state.check`: finds what in a state tree would not work in Skosh.
//!
//! Nothing is rendered. So no minion, grains or pillar are needed, no command runs, and every
//! branch of every `if` is read; but a name that a template computes is not seen.

mod states;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use minijinja::machinery::{Token, tokenize};
use skosh_api::catalogue::Catalogue;
use skosh_data::{map, text::printable, value::Value, yaml};

use crate::{
    Error, Files,
    jinja::{Grammar, Tokens, runs_on_master},
    rules::Pipeline,
    tree,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// A state or a whole file would fail.
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub path: String,
    pub line: usize,
    pub severity: Severity,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// These are sorted by file and line.
    pub findings: Vec<Finding>,
    /// How many SLS files and templates were read.
    pub files: usize,
    pub states: usize,
    /// How many states have no error in their own lines.
    pub working_states: usize,
}

impl Report {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    /// The cause of each error with how often it occurs, the commonest first.
    pub fn causes(&self) -> Vec<(&str, usize)> {
        let mut counts = BTreeMap::new();
        for finding in self.findings.iter().filter(|finding| finding.severity == Severity::Error) {
            *counts.entry(&*finding.message).or_insert(0) += 1;
        }
        let mut causes: Vec<_> = counts.into_iter().collect();
        causes.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        causes
    }

    pub fn to_value(&self) -> Value {
        let number = |count: usize| Value::Int(count as i64);
        let findings = self.findings.iter().map(|Finding { path, line, severity, message }| {
            map! { "file" => &**path, "line" => number(*line), "severity" => severity.to_string(), "message" => &**message }
        });
        map! {
            "findings" => findings.collect::<Value>(),
            "files" => number(self.files),
            "states" => number(self.states),
            "working_states" => number(self.working_states),
            "errors" => number(self.count(Severity::Error)),
            "warnings" => number(self.count(Severity::Warning)),
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Error { "error" } else { "warning" })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Finding { path, line, severity, message } in &self.findings {
            writeln!(f, "{}:{line}: {severity}: {}", printable(path), printable(message))?;
        }
        if !self.findings.is_empty() {
            writeln!(f)?;
        }
        for (cause, count) in self.causes().into_iter().filter(|(_, count)| *count > 1) {
            writeln!(f, "{count:>5} times: {}", printable(cause))?;
        }
        let (errors, warnings) = (self.count(Severity::Error), self.count(Severity::Warning));
        let Self { files, states, working_states, .. } = self;
        writeln!(
            f,
            "Files: {files}. States that can run: {working_states} of {states}. Errors: {errors}. Warnings: {warnings}."
        )
    }
}

/// Checks every SLS file and template of one environment. It fails only if the tree cannot be
/// listed.
pub fn check(files: &dyn Files, env: &str, catalogue: &Catalogue) -> Result<Report, Error> {
    let mut checker = Checker {
        catalogue,
        grammar: Grammar::new(),
        report: Report::default(),
        path: String::new(),
        templates: BTreeSet::new(),
    };
    let paths = files.list(env).map_err(Error::Callback)?;
    let is_visible = |path: &&String| !path.split('/').any(|part| part.starts_with('.'));
    for path in paths.iter().filter(is_visible) {
        checker.path.clone_from(path);
        let is_module = |part: &str| part.starts_with('_') && !part.ends_with(".py");
        match path.rsplit('.').next() {
            Some("sls") => checker.read(files, env, Checker::sls),
            Some("jinja" | "j2") => drop(checker.templates.insert(path.clone())),
            Some("py") if path.split('/').any(is_module) => {
                checker
                    .error(1, "Python modules do not run: put a program in modules.d".to_owned());
            }
            _ => {}
        }
    }
    for path in std::mem::take(&mut checker.templates) {
        checker.path = path;
        checker.read(files, env, |checker, text| drop(checker.template(text)));
    }
    checker.report.findings.sort();
    checker.report.findings.dedup();
    Ok(checker.report)
}

struct Checker<'a> {
    catalogue: &'a Catalogue,
    grammar: Grammar,
    report: Report,
    /// The path of the file that is being checked.
    path: String,
    /// The templates that are still to be read.
    templates: BTreeSet<String>,
}

/// The character that replaces each `{{ }}` in an outline.
const COMPUTED: char = '\u{fffc}';

impl Checker<'_> {
    fn note(&mut self, severity: Severity, line: usize, message: String) {
        self.report.findings.push(Finding { path: self.path.clone(), line, severity, message });
    }

    fn error(&mut self, line: usize, message: String) {
        self.note(Severity::Error, line, message);
    }

    fn read(&mut self, files: &dyn Files, env: &str, then: fn(&mut Self, &str)) {
        let text = tree::read_decoded(files, env, &self.path);
        self.report.files += usize::from(!matches!(text, Ok(None)));
        match text {
            Ok(text) => text.iter().for_each(|text| then(self, text)),
            Err(error) => self.error(1, error.to_string()),
        }
    }

    fn sls(&mut self, text: &str) {
        let pipeline = match Pipeline::from_header(text) {
            Ok(pipeline) => pipeline,
            Err(error) => return self.error(1, error.to_string()),
        };
        let outline = if pipeline.jinja { self.template(text) } else { text.to_owned() };
        let is_plain = outline.trim_end() == text.trim_end() && !pipeline.json;
        if let Some(Err(error)) = is_plain.then(|| yaml::load(text)) {
            self.error(error.line, error.message);
        }
        if tree::base_name(&self.path) != "top.sls" {
            self.states(&outline);
        }
    }

    /// Checks the Jinja, and returns an outline: the text around the Jinja, with every line at its
    /// own number.
    fn template(&mut self, text: &str) -> String {
        if let Some((line, reason)) = self.grammar.syntax_error(text) {
            self.error(line, reason);
        }
        let tokens: Vec<_> =
            tokenize(text, false, Default::default()).map_while(Result::ok).collect();
        let (mut outline, mut done, mut line) = (String::new(), 0, 1);
        for (index, (token, span)) in tokens.iter().enumerate() {
            let start = (span.start_offset as usize).max(done);
            let between = text.get(done..start).unwrap_or_default();
            line += between.matches('\n').count();
            // Whitespace that a `-` trims is put back, since it is the indentation of some branch.
            let trimmed = matches!(token, Token::TemplateData(_) | Token::VariableStart);
            outline.extend(
                between.chars().filter(|c| *c == '\n' || trimmed && between.trim().is_empty()),
            );
            done = start;
            match token {
                Token::TemplateData(data) => {
                    outline.push_str(data);
                    line += data.matches('\n').count();
                    done = span.end_offset as usize;
                }
                Token::VariableStart => outline.push(COMPUTED),
                _ => self.expression(&tokens[index..], line),
            }
        }
        outline
    }

    /// Checks the filter, test or function call that starts at the first of these tokens, if one
    /// does.
    fn expression(&mut self, tokens: &Tokens, line: usize) {
        use Token::*;
        let next: Vec<&Token> = tokens.iter().take(6).map(|(token, _)| token).collect();
        match next[..] {
            [Pipe, Ident(name), ..] | [BlockStart, Ident("filter"), Ident(name), ..] => {
                self.builtin("filter", name, line)
            }
            [Ident("is"), Ident("not"), Ident(name), ..] | [Ident("is"), Ident(name), ..] => {
                self.builtin("test", name, line)
            }
            [Ident("salt"), BracketOpen, Str(name), BracketClose, ..] => self.function(name, line),
            [Ident("salt"), Dot, Ident(module), Dot, Ident(name), ParenOpen] => {
                self.function(&format!("{module}.{name}"), line);
            }
            _ => {}
        }
    }

    fn builtin(&mut self, kind: &str, name: &str, line: usize) {
        if !self.grammar.has(kind, name) {
            self.error(line, format!("the {kind} '{name}' is not supported"));
        }
    }

    fn function(&mut self, name: &str, line: usize) {
        if !runs_on_master(name) && self.catalogue.function(name).is_none() {
            self.error(line, format!("the function '{name}' is not supported"));
        }
    }
}
