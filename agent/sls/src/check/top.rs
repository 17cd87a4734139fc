//! Checks a top file's targets, and the names under them.

use skosh_data::value::Value;

use super::{
    Checker,
    lines::{Group, Line, groups},
    outline::COMPUTED,
};
use crate::Minion;

impl Checker<'_> {
    pub(super) fn top(&mut self, lines: &[Line<'_>]) {
        for section in groups(lines).into_iter().filter(|it| it.head.key != "include") {
            // A section for another environment names the files of another tree.
            let is_own =
                section.head.key == self.subject.env && self.path == self.subject.rules.state_top();
            section.children().into_iter().for_each(|target| self.target(target, is_own));
        }
    }

    fn target(&mut self, target: Group<'_>, is_own: bool) {
        let (Line { number, key: expression, .. }, items) = (target.head, target.children());
        let kind = items.iter().rfind(|item| item.head.key == "match");
        let kind = kind.and_then(|item| item.head.value).unwrap_or("compound");
        if ![kind, expression].iter().any(|text| text.contains(COMPUTED)) {
            let (minion, pillar) = (Minion::default(), Value::Nil);
            if let Err(error) = self.subject.matcher.matches(kind, expression, &minion, &pillar) {
                self.error(*number, format!("the target '{expression}' matches nothing: {error}"));
            }
        }
        let words = expression.split_whitespace();
        let mut grains: Vec<_> =
            words.filter_map(|word| word.strip_prefix("G@").or(word.strip_prefix("P@"))).collect();
        grains.extend(kind.starts_with("grain").then_some(*expression));
        grains.into_iter().for_each(|grain| self.grain(grain, true, *number));
        for item in items.iter().filter(|item| is_own && item.head.value.is_none()) {
            self.expect_sls(item.head.number, item.head.key);
        }
    }
}
