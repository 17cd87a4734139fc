//! What a check has found, as text and as data.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use skosh_data::{map, text::printable, value::Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Severity {
    /// A state or a whole file would fail.
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    /// A path in the tree of states, or `pillar:` and one in the tree of pillar.
    pub path: String,
    /// This is 0 for the master's settings, whose `path` is `settings`.
    pub line: usize,
    pub severity: Severity,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// These are sorted by file and line.
    pub findings: Vec<Finding>,
    /// What can be done about a message, for those that name an unknown function or state.
    pub advice: BTreeMap<String, String>,
    /// How many SLS files and templates were read.
    pub files: usize,
    pub states: usize,
    /// How many states have no error in their own lines.
    pub working_states: usize,
    /// The system that the tree was checked for, if one was chosen.
    pub system: Option<String>,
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
            map! {
                "file" => &**path, "line" => number(*line), "severity" => severity.to_string(),
                "message" => &**message, "advice" => self.advice.get(message).cloned(),
            }
        });
        map! {
            "findings" => findings.collect::<Value>(),
            "files" => number(self.files),
            "states" => number(self.states),
            "working_states" => number(self.working_states),
            "errors" => number(self.count(Severity::Error)),
            "warnings" => number(self.count(Severity::Warning)),
            "system" => self.system.clone(),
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
        let mut unsaid = self.advice.clone();
        for Finding { path, line, severity, message } in &self.findings {
            let line = if *line == 0 { String::new() } else { format!(":{line}") };
            writeln!(f, "{}{line}: {severity}: {}", printable(path), printable(message))?;
            unsaid
                .remove(message)
                .into_iter()
                .try_for_each(|advice| writeln!(f, "    {advice}"))?;
        }
        if !self.findings.is_empty() {
            writeln!(f)?;
        }
        for (cause, count) in self.causes().into_iter().filter(|(_, count)| *count > 1) {
            writeln!(f, "{count:>5} times: {}", printable(cause))?;
        }
        if self.system.is_none() {
            writeln!(f, "Give os= or os_family= to see also what one system lacks.")?;
        }
        let (errors, warnings) = (self.count(Severity::Error), self.count(Severity::Warning));
        let Self { files, states, working_states, .. } = self;
        writeln!(
            f,
            "Files: {files}. States that can run: {working_states} of {states}. Errors: {errors}. Warnings: {warnings}."
        )
    }
}
