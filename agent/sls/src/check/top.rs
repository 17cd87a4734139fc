//! Checks a top file's targets, and the names under them.

use skosh_data::{output::python_str, value::Value};

use super::{
    Checker,
    lines::{Group, Line, groups},
    outline::COMPUTED,
};
use crate::Minion;

struct Target {
    line: usize,
    expression: String,
    /// The value of `match`.
    kind: Option<String>,
    /// The SLS files that it names, each with the number of its line.
    names: Vec<(usize, String)>,
}

impl Target {
    fn of(group: Group<'_>) -> Self {
        let Line { number, key, value, .. } = *group.head;
        if value.is_some_and(|value| value.starts_with('[')) {
            return Self::in_flow(number, key.into(), &group.value().unwrap_or_default());
        }
        let kind = group.children().into_iter().rfind(|item| item.head.key == "match");
        let kind = kind.and_then(|item| item.head.value).map(Into::into);
        Self { line: number, expression: key.into(), kind, names: group.words() }
    }

    /// Reads one whose list is written in brackets.
    fn in_flow(line: usize, expression: String, items: &Value) -> Self {
        let items = items.as_list().unwrap_or_default();
        let kind = items.iter().rev().find_map(|item| item.get("match")).map(python_str);
        let names = items.iter().filter_map(|item| Some((line, item.as_str()?.into()))).collect();
        Self { line, expression, kind, names }
    }
}

impl Checker<'_> {
    pub(super) fn top(&mut self, lines: &[Line<'_>]) {
        for section in groups(lines).into_iter().filter(|it| it.head.key != "include") {
            // A section for another environment names the files of another tree.
            let is_own =
                section.head.key == self.subject.env && self.path == self.subject.rules.state_top();
            let targets: Vec<_> = match section.head.value {
                Some(flow) if flow.starts_with('{') => {
                    let (line, targets) =
                        (section.head.number, section.value().unwrap_or_default());
                    let targets = targets.as_map().into_iter().flat_map(|map| map.iter());
                    targets
                        .map(|(key, items)| Target::in_flow(line, python_str(key), items))
                        .collect()
                }
                _ => section.children().into_iter().map(Target::of).collect(),
            };
            targets.iter().for_each(|target| self.target(target, is_own));
        }
    }

    fn target(&mut self, target: &Target, is_own: bool) {
        let (line, expression) = (target.line, &*target.expression);
        let kind = target.kind.as_deref().unwrap_or("compound");
        if ![kind, expression].iter().any(|text| text.contains(COMPUTED)) {
            let (minion, pillar) = (Minion::default(), Value::Nil);
            if let Err(error) = self.subject.matcher.matches(kind, expression, &minion, &pillar) {
                self.error(line, format!("the target '{expression}' matches nothing: {error}"));
            }
        }
        let words = expression.split_whitespace();
        let mut grains: Vec<_> =
            words.filter_map(|word| word.strip_prefix("G@").or(word.strip_prefix("P@"))).collect();
        grains.extend(kind.starts_with("grain").then_some(expression));
        grains.into_iter().for_each(|grain| self.grain(grain, true, line));
        target
            .names
            .iter()
            .filter(|_| is_own)
            .for_each(|(line, name)| self.expect_sls(*line, name));
    }
}
