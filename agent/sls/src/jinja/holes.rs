//! Rendering in which nothing that a template prints can become part of the document's structure.
//!
//! A reaction's variables come from a device. So each `{{ }}` writes only a marker, the document is
//! parsed with the markers in it, and the printed values are put into the scalars afterwards.

use std::collections::HashSet;

use skosh_data::{
    value::{Map, Value},
    yaml::{Kind, Node},
};

/// How a marker begins. Its number follows. It is all digits, so that the parser tells one that
/// stands alone from one in quotes, and a nested one cannot upset it.
const MARKER: &str = "9047135862";
/// Enough for all the markers that fit in a rendered file.
const DIGITS: usize = 7;

/// What one tag has printed.
pub(crate) struct Hole {
    pub(crate) text: String,
    /// What it stands for where it is a whole scalar without quotes.
    pub(crate) value: Value,
}

#[derive(Default)]
pub(crate) struct Holes {
    holes: Vec<Hole>,
    bytes: usize,
    /// The texts in quotes that the template has evaluated. Its author wrote them.
    constants: HashSet<String>,
}

impl Holes {
    /// Returns the marker to write, unless the holes would then pass `limit` bytes.
    pub(super) fn add(&mut self, hole: Hole, limit: usize) -> Option<String> {
        self.bytes += hole.text.len();
        self.holes.push(hole);
        (self.bytes <= limit).then(|| format!("{MARKER}{:0DIGITS$}", self.holes.len() - 1))
    }

    pub(super) fn note_constant(&mut self, text: &str) {
        if !self.is_constant(text) {
            self.constants.insert(text.into());
        }
    }

    pub(crate) fn is_constant(&self, text: &str) -> bool {
        self.constants.contains(text)
    }

    /// The text before the first marker, its hole, and the text after it.
    fn split<'t>(&self, text: &'t str) -> Option<(&'t str, &Hole, &'t str)> {
        text.match_indices(MARKER).find_map(|(at, _)| {
            let (number, rest) = text[at + MARKER.len()..].split_at_checked(DIGITS)?;
            Some((&text[..at], self.holes.get(number.parse::<usize>().ok()?)?, rest))
        })
    }

    /// The text, if no part of it was printed.
    pub(crate) fn written<'t>(&self, text: &'t str) -> Option<&'t str> {
        self.split(text).is_none().then_some(text)
    }

    /// The hole that is the whole of this text.
    pub(crate) fn only(&self, text: &str) -> Option<&Hole> {
        self.split(text).and_then(|(before, hole, after)| {
            (before.is_empty() && after.is_empty()).then_some(hole)
        })
    }

    /// Every hole in the node, or below it.
    pub(crate) fn within(&self, node: &Node) -> Vec<&Hole> {
        match &node.kind {
            Kind::Scalar { text, .. } => {
                let pieces =
                    std::iter::successors(self.split(text), |(_, _, rest)| self.split(rest));
                pieces.map(|(_, hole, _)| hole).collect()
            }
            Kind::List(items) => items.iter().flat_map(|item| self.within(item)).collect(),
            Kind::Map(pairs) => pairs
                .iter()
                .flat_map(|(key, value)| [key, value])
                .flat_map(|it| self.within(it))
                .collect(),
        }
    }

    /// What a hole holds is never searched for markers.
    pub(crate) fn fill_text(&self, mut text: &str) -> String {
        let mut filled = String::new();
        while let Some((before, hole, after)) = self.split(text) {
            filled.extend([before, &hole.text]);
            text = after;
        }
        filled + text
    }

    pub(crate) fn fill(&self, node: &Node) -> Value {
        match &node.kind {
            Kind::Scalar { value, text } => match (self.only(text), value) {
                (Some(hole), Value::Int(_)) => hole.value.clone(),
                _ if self.written(text).is_some() => value.clone(),
                _ => self.fill_text(text).into(),
            },
            Kind::List(items) => items.iter().map(|item| self.fill(item)).collect(),
            Kind::Map(pairs) => {
                Map(pairs.iter().map(|(key, value)| (self.fill(key), self.fill(value))).collect())
                    .into()
            }
        }
    }
}
