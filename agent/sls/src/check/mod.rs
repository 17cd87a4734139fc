//! `state.check`: finds what in a tree of states and its pillar would not work in Skosh.
//!
//! Nothing is rendered. So no minion, grains or pillar are needed and no command runs, but a name
//! that a template computes is not seen. Each file goes through these steps:
//!
//! | Module | What it does |
//! |---|---|
//! | `outline` | Takes the Jinja out, and keeps every branch that `conditions` does not rule out |
//! | `expressions` | Checks the filters, tests, functions and grains in that Jinja |
//! | `lines` | Finds the outline's structure by its indentation |
//! | `top`, `states` | Check a top file's targets, or find the declarations of states |
//! | `arguments` | Checks one declaration against the catalogue |

mod arguments;
mod conditions;
mod expressions;
mod lines;
mod outline;
mod report;
mod states;
mod system;
mod top;

use std::collections::BTreeSet;

use skosh_api::catalogue::CATALOGUE;
use skosh_data::{glob, yaml};

pub use self::{
    report::{Finding, Report, Severity},
    system::System,
};
use crate::{
    Error, Files, Matcher, Rules,
    jinja::{Grammar, runs_on_master},
    tree,
};

/// What is to be checked, and against what.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub states: &'a dyn Files,
    pub pillar: &'a dyn Files,
    pub env: &'a str,
    pub rules: &'a Rules,
    pub matcher: &'a dyn Matcher,
    /// With none, only what would fail on every system is reported.
    pub system: Option<&'a System>,
}

impl Subject<'_> {
    fn lacks_function(&self, name: &str) -> bool {
        !runs_on_master(name) && CATALOGUE.function(name).is_none()
    }
}

/// Checks every SLS file and template of one environment. It fails only if a tree cannot be listed.
pub fn check(subject: Subject<'_>) -> Result<Report, Error> {
    let system = subject.system.map(ToString::to_string);
    let (grammar, mut report) = (Grammar::new(), Report { system, ..Report::default() });
    for (kind, files) in [(Kind::States, subject.states), (Kind::Pillar, subject.pillar)] {
        let mut paths = files.list(subject.env).map_err(Error::Callback)?;
        paths.retain(|path| !path.split('/').any(|part| part.starts_with('.')));
        let (grammar, report) = (&grammar, &mut report);
        let (paths, (path, templates, declared)) = (&paths, Default::default());
        let names = paths.iter().filter_map(|path| tree::sls_name(path)).collect();
        Checker { subject, kind, files, paths, names, grammar, report, path, templates, declared }
            .tree();
    }
    report.findings.sort();
    report.findings.dedup();
    Ok(report)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    States,
    Pillar,
}

/// Checks one tree.
struct Checker<'a> {
    subject: Subject<'a>,
    kind: Kind,
    files: &'a dyn Files,
    paths: &'a [String],
    /// The names of its SLS files.
    names: BTreeSet<String>,
    grammar: &'a Grammar,
    report: &'a mut Report,
    /// The path of the file that is being checked.
    path: String,
    /// The templates that files have named so far.
    templates: BTreeSet<String>,
    declared: states::Declared,
}

impl Checker<'_> {
    fn tree(mut self) {
        for path in self.paths {
            self.path.clone_from(path);
            let is_module = |part: &str| part.starts_with('_') && !part.ends_with(".py");
            match path.rsplit('.').next() {
                Some("sls") => self.read(Self::sls),
                Some("jinja" | "j2") => drop(self.templates.insert(path.clone())),
                Some("py") if path.split('/').any(is_module) => {
                    self.error(1, "Python modules do not run: put a program in modules.d");
                }
                _ => {}
            }
        }
        self.extensions();
        // A template may import further ones.
        let mut seen = BTreeSet::new();
        while let Some(path) = self.templates.pop_first() {
            if !path.ends_with(".sls") && seen.insert(path.clone()) {
                self.path = path;
                self.read(|checker, text| drop(checker.outline(text)));
            }
        }
    }

    fn note(&mut self, severity: Severity, line: usize, message: impl Into<String>) {
        let prefix = if self.kind == Kind::Pillar { "pillar:" } else { "" };
        let path = format!("{prefix}{}", self.path);
        self.report.findings.push(Finding { path, line, severity, message: message.into() });
    }

    fn error(&mut self, line: usize, message: impl Into<String>) {
        self.note(Severity::Error, line, message);
    }

    /// Reports a function or a state that is not in the catalogue.
    fn lacks(&mut self, line: usize, subject: &str, advice: String) {
        let message = format!("{subject} is not supported");
        self.report.advice.insert(message.clone(), advice);
        self.error(line, message);
    }

    fn warn(&mut self, line: usize, message: impl Into<String>) {
        self.note(Severity::Warning, line, message);
    }

    fn read(&mut self, then: fn(&mut Self, &str)) {
        let text = tree::read_decoded(self.files, self.subject.env, &self.path);
        self.report.files += usize::from(!matches!(text, Ok(None)));
        match text.and_then(|text| Ok((text, tree::begin(self.files, &self.path)?))) {
            Ok((text, _work)) => text.iter().for_each(|text| then(self, text)),
            Err(error) => self.error(1, error.to_string()),
        }
    }

    fn sls(&mut self, text: &str) {
        let text = &tree::with_universal_newlines(text);
        let pipeline = match self.subject.rules.renderer.unless_named_in(text) {
            Ok(pipeline) => pipeline,
            Err(error) => return self.error(1, error.to_string()),
        };
        let outline = if pipeline.jinja { self.outline(text) } else { text.to_owned() };
        let is_plain = outline.trim_end() == text.trim_end() && !pipeline.json;
        if let Some(Err(error)) = is_plain.then(|| yaml::load(text)) {
            self.error(error.line, error.message);
        }
        let lines = lines::parse(&outline);
        let top_name = tree::base_name(self.subject.rules.state_top());
        match self.kind {
            _ if tree::base_name(&self.path) == top_name => self.top(&lines),
            Kind::States => self.states(&lines),
            Kind::Pillar => {
                let includes =
                    lines::groups(&lines).into_iter().filter(|it| it.head.key == "include");
                includes.for_each(|group| self.includes(group));
            }
        }
    }

    /// Warns of an SLS that the tree lacks. Another of the master's folders may well have it.
    fn expect_sls(&mut self, line: usize, name: &str) {
        let is_there =
            self.names.contains(name) || self.names.iter().any(|it| glob::matches(name, it));
        if !is_there && !name.contains(outline::COMPUTED) {
            self.warn(line, format!("there is no SLS '{name}' in this tree"));
        }
    }
}
