//! Whether a file already has the text that `file.append` or `file.prepend` would add.

use skosh_data::{
    regex::{Flags, Regex},
    text::split_lines,
};

use crate::system::Error;

const SPACES: [char; 5] = [' ', '\t', '\r', '\x0b', '\x0c'];

/// Whether some whole lines of `body` are the words of `text`, with any white space or none between
/// them. White space inside a word makes it another word.
pub(super) fn has_words(body: &str, text: &str) -> bool {
    let words: Vec<&str> = split_lines(text).flat_map(words).collect();
    let mut starts = std::iter::once(0).chain(body.match_indices('\n').map(|(at, _)| at + 1));
    starts.any(|start| {
        let line = body[start..].trim_start_matches(SPACES);
        let after = words.split_first().map_or(Some(line), |(first, later)| {
            later.iter().try_fold(line.strip_prefix(first)?, |rest, word| {
                rest.trim_start_matches(|it| it == '\n' || SPACES.contains(&it)).strip_prefix(word)
            })
        });
        let after = after.map(|rest| rest.trim_start_matches(SPACES));
        after.is_some_and(|rest| rest.is_empty() || rest.starts_with('\n'))
    })
}

/// Splits a line as Salt does. Quotes hold a word together only if the line has both kinds of them.
fn words(line: &str) -> Vec<&str> {
    let has_quoting = line.contains('\'') && !line.contains("'\\\"");
    let (mut words, mut rest) = (Vec::new(), line.trim_start_matches(SPACES));
    while !rest.is_empty() {
        let quoted = rest.strip_prefix('"').filter(|_| has_quoting).and_then(|it| it.find('"'));
        let len = quoted.map(|inside| inside + 2).or(rest.find(SPACES)).unwrap_or(rest.len());
        words.push(&rest[..len]);
        rest = rest[len..].trim_start_matches(SPACES);
    }
    words
}

/// With `ignore_whitespace: False`, Salt searches for the text as a regular expression. Lines that
/// are just the text count too, or one such as `a+b` would be added at every run.
pub(super) fn has_exactly(body: &str, text: &str) -> Result<bool, Error> {
    let framed = |text| split_lines(text).fold("\n".to_owned(), |all, line| all + line + "\n");
    if framed(body).contains(&framed(text)) {
        return Ok(true);
    }
    let Ok(regex) = Regex::for_bytes(text, Flags::MULTILINE) else { return Ok(false) };
    Ok(regex.search(body.as_bytes())?.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn white_space_may_differ_between_words_but_not_inside_one() {
        for (body, text, is_there) in [
            ("x\n  a\t=1 \r\n", "a = 1", true),
            ("a = 1\n", "a=1", false),
            ("a\n\n b\n", "a b", true),
            ("ab", "a\nb\n", true),
            ("# a\na b\n", "a", false),
            ("x \"a  b\" y", "x \"a b\" y", true),
            ("x \"a  b\" 'y'", "x \"a b\" 'y'", false),
            ("a\n", "\n", true),
            ("a", "\n", false),
        ] {
            assert_eq!(has_words(body, text), is_there, "{body:?} {text:?}");
        }
    }

    #[test]
    fn exact_text_is_a_pattern_or_whole_lines() {
        let found =
            ["port", "a+b", "(", "a  b", "x("].map(|it| has_exactly("#port\na+b\n(", it).unwrap());
        assert_eq!(found, [true, true, true, false, false]);
    }
}
