//! Python's `textwrap`, for one paragraph.

use crate::jinja::{
    budget,
    error::{Result, fail},
    python::text::{is_space, is_word},
};

pub(crate) struct Wrapper {
    pub(crate) width: usize,
    pub(crate) breaks_long_words: bool,
    pub(crate) breaks_on_hyphens: bool,
}

fn is_gap(c: char) -> bool {
    c.is_ascii() && c.is_whitespace()
}

fn is_blank(chunk: &[char]) -> bool {
    chunk.iter().copied().all(is_space)
}

impl Wrapper {
    pub(crate) fn wrap(&self, text: &str) -> Result<Vec<String>> {
        if self.width == 0 {
            return fail!("invalid width (must be > 0)");
        }
        let characters: Vec<char> = text.chars().collect();
        budget::spend(characters.len())?;
        // The next chunk is the last.
        let mut chunks = self.chunks(&characters);
        chunks.reverse();
        let mut lines = Vec::new();
        while !chunks.is_empty() {
            chunks.pop_if(|chunk| !lines.is_empty() && is_blank(chunk));
            let (mut line, mut room) = (Vec::new(), self.width);
            while let Some(chunk) = chunks.pop_if(|chunk| chunk.len() <= room) {
                room -= chunk.len();
                line.push(chunk);
            }
            let may_take = self.breaks_long_words || line.is_empty();
            if let Some(long) = chunks.pop_if(|chunk| chunk.len() > self.width && may_take) {
                let (taken, left) = long.split_at(self.cut(long, room));
                line.push(taken);
                chunks.extend(Some(left).filter(|left| !left.is_empty()));
            }
            line.pop_if(|chunk| is_blank(chunk));
            if !line.is_empty() {
                lines.push(String::from_iter(line.concat()));
            }
        }
        Ok(lines)
    }

    /// How much of a word that fits on no line goes on one with this much room.
    fn cut(&self, word: &[char], room: usize) -> usize {
        if !self.breaks_long_words {
            return word.len();
        }
        let hyphen = word[..room].iter().rposition(|c| *c == '-');
        let is_usable =
            |at: &usize| self.breaks_on_hyphens && word[..*at].iter().any(|c| *c != '-');
        hyphen.filter(is_usable).map_or(room, |at| at + 1)
    }

    /// The words and the gaps between them.
    fn chunks<'a>(&self, text: &'a [char]) -> Vec<&'a [char]> {
        let (mut chunks, mut start) = (Vec::new(), 0);
        for at in 1..=text.len() {
            let is_edge = text.get(at).is_none_or(|next| is_gap(*next) != is_gap(text[at - 1]));
            if is_edge || self.breaks_on_hyphens && is_at_hyphen(&text[..at], &text[at..]) {
                chunks.push(&text[start..at]);
                start = at;
            }
        }
        chunks
    }
}

/// Whether a line may break here: after the hyphen in a word, or on either side of a dash.
fn is_at_hyphen(before: &[char], after: &[char]) -> bool {
    let is_letter = |c: &char| is_word(*c) && !c.is_numeric();
    let ends_part =
        matches!(before, [.., a, b, '-'] | [.., a, '-', b, '-'] if is_letter(a) && is_letter(b));
    let begins_part = matches!(after, [a, b, ..] | [a, '-', b, ..] if is_letter(a) && is_letter(b));
    if ends_part && begins_part {
        return true;
    }
    let hyphens_before = || before.iter().rev().take_while(|c| **c == '-').count();
    let hyphens_after = || after.iter().take_while(|c| **c == '-').count();
    let (before, after) = match (before, after) {
        ([.., last], ['-', '-', ..]) if *last != '-' => (before, &after[hyphens_after()..]),
        ([.., '-', '-'], [next, ..]) if *next != '-' => {
            (&before[..before.len() - hyphens_before()], after)
        }
        _ => return false,
    };
    before.last().is_some_and(|c| is_word(*c) || "!\"'&.,?".contains(*c))
        && after.first().is_some_and(|c| is_word(*c))
}
