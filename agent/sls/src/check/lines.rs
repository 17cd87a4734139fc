//! The structure of an outline, by its indentation. It would be YAML if it did not hold every
//! branch of each `if`.

use skosh_data::{value::Value, yaml};

use super::outline::COMPUTED;

/// One `key: value`, `- key: value` or `- word`.
pub(super) struct Line<'a> {
    pub(super) number: usize,
    text: &'a str,
    indent: usize,
    pub(super) is_item: bool,
    pub(super) key: &'a str,
    /// This is `None` if the line has no colon.
    pub(super) value: Option<&'a str>,
}

/// A line, with those that are nested under it.
#[derive(Clone, Copy)]
pub(super) struct Group<'a> {
    pub(super) head: &'a Line<'a>,
    under: &'a [Line<'a>],
}

pub(super) fn parse(outline: &str) -> Vec<Line<'_>> {
    outline.lines().zip(1..).filter_map(|(text, number)| Line::parse(text, number)).collect()
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('\'')).unwrap_or(text)
}

impl<'a> Line<'a> {
    fn parse(text: &'a str, number: usize) -> Option<Self> {
        let content = text.trim_start();
        let indent = text.len() - content.len();
        let content = content.split(" #").next()?.trim_end();
        // A line that holds only a `{{ }}` may expand to anything at any depth, so it is skipped.
        if content.starts_with('#') || content.trim_matches([COMPUTED, ' ']).is_empty() {
            return None;
        }
        let item = content.strip_prefix("- ");
        let content = item.unwrap_or(content);
        let pair = content.strip_suffix(':').filter(|key| !key.contains(": ")).map(|key| (key, ""));
        let (key, value) = pair.or(content.split_once(": ")).unzip();
        let (key, value) = (unquoted(key.unwrap_or(content)), value.map(unquoted));
        Some(Self { number, text, indent, is_item: item.is_some(), key, value })
    }
}

/// Makes a group of each line at the level of the first.
pub(super) fn groups<'a>(lines: &'a [Line<'a>]) -> Vec<Group<'a>> {
    let (mut groups, mut rest) = (Vec::new(), lines);
    while let Some((head, tail)) = rest.split_first() {
        let is_under = |line: &&Line| {
            line.indent > head.indent || line.indent == head.indent && line.is_item && !head.is_item
        };
        let (under, after) = tail.split_at(tail.iter().take_while(is_under).count());
        groups.push(Group { head, under });
        rest = after;
    }
    groups
}

impl<'a> Group<'a> {
    pub(super) fn children(self) -> Vec<Self> {
        groups(self.under)
    }

    /// The head's list of plain words, in either style, each with the number of its line.
    pub(super) fn words(self) -> Vec<(usize, String)> {
        if self.head.value.is_some_and(|value| value.starts_with('[')) {
            let list = self.value().unwrap_or_default();
            let words = list.as_list().into_iter().flatten().filter_map(Value::as_str);
            return words.map(|word| (self.head.number, word.to_owned())).collect();
        }
        let items = self.children().into_iter().filter(|item| item.head.value.is_none());
        items.map(|item| (item.head.number, item.head.key.to_owned())).collect()
    }

    /// The value of the head's key, if these lines are YAML by themselves.
    pub(super) fn value(self) -> Option<Value> {
        let lines = std::iter::once(self.head).chain(self.under);
        let loaded =
            yaml::load(&lines.map(|line| line.text).collect::<Vec<_>>().join("\n")).ok()?;
        let pair = if self.head.is_item { loaded.as_list()?.first()? } else { &loaded };
        Some(pair.as_map()?.iter().next()?.1.clone())
    }
}
