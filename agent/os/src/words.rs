//! Splitting a line into words, so that a program gets them with no shell between.

use crate::Error;

/// Splits by this system's rules, as Salt does with a script's arguments.
pub fn split_native(line: &str) -> Result<Vec<String>, Error> {
    if cfg!(windows) { Ok(split_windows(line)) } else { split(line) }
}

/// Honours quotes and backslashes as Python's `shlex.split` does, and expands nothing.
pub fn split(line: &str) -> Result<Vec<String>, Error> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut letters = line.chars();
    while let Some(letter) = letters.next() {
        if quote.is_none() && matches!(letter, ' ' | '\t' | '\r' | '\n') {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (quote, letter) {
            (None, '\'' | '"') => quote = Some(letter),
            (Some(open), _) if letter == open => quote = None,
            (None | Some('"'), '\\') => {
                let escaped = letters.next().ok_or(Error::TrailingBackslash)?;
                if quote.is_some() && !matches!(escaped, '"' | '\\') {
                    word.push('\\');
                }
                word.push(escaped);
            }
            _ => word.push(letter),
        }
    }
    words.extend(word);
    if quote.is_some() { Err(Error::UnclosedQuote) } else { Ok(words) }
}

/// Salt's rules for Windows. Only double quotes group, a backslash is special only near one of
/// them, and each of cmd.exe's operators is a word of its own.
fn split_windows(mut line: &str) -> Vec<String> {
    let is_break = |letter: char| letter.is_whitespace() || "\"&|<>".contains(letter);
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    while let Some(first) = line.chars().next() {
        let escapes = line.starts_with("\\\"")
            || line.starts_with(r"\\") && line.trim_start_matches('\\').starts_with('"');
        let operator = match line.as_bytes() {
            [b'&', b'&', ..] | [b'|', b'|', ..] | [b'0'..=b'9', b'>', ..] => line.get(..2),
            [b'&' | b'|' | b'<' | b'>', ..] => line.get(..1),
            _ => None,
        };
        if operator.is_some() || first.is_whitespace() {
            words.extend(word.take().into_iter().chain(operator.map(Into::into)));
            line = &line[operator.map_or(first.len_utf8(), str::len)..];
        } else if let Some(inside) = line.strip_prefix('"') {
            let (quoted, rest) = inside.split_at(quoted_length(inside));
            *word.get_or_insert_default() += &quoted.replace("\\\"", "\"").replace(r"\\", "\\");
            line = rest.strip_prefix('"').unwrap_or(rest);
        } else {
            let (start, end) =
                if escapes { (1, 2) } else { (0, line.find(is_break).unwrap_or(line.len())) };
            *word.get_or_insert_default() += &line[start..end];
            line = &line[end..];
        }
    }
    words.extend(word);
    words
}

/// How many bytes come before the quote that closes a word, or before the end of the line.
fn quoted_length(text: &str) -> usize {
    let mut length = 0;
    loop {
        length += match text.as_bytes()[length..] {
            [b'"' | b'\\', b'"', ..] | [b'\\', b'\\', ..] => 2,
            [] | [b'"', ..] => return length,
            _ => 1,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_windows_only_double_quotes_group_and_paths_keep_their_backslashes() {
        let words = split_windows(r#"C:\a\b "c d\"é" 'e f' "" \"g 2>h&&%i% "open"#);
        let wanted = [r"C:\a\b", "c d\"é", "'e", "f'", "", "\"g", "2>", "h", "&&", "%i%", "open"];
        assert_eq!(words, wanted);
    }

    #[test]
    fn quotes_and_backslashes_group_words() {
        let words = split(r#" a  'b "c\' d\ e"f\"\g" '' $h;"#).unwrap();
        assert_eq!(words, ["a", r#"b "c\"#, r#"d ef"\g"#, "", "$h;"]);
    }

    #[test]
    fn an_unfinished_line_is_refused() {
        assert_eq!(split("a 'b").unwrap_err().to_string(), "The command has no closing quotation");
        assert_eq!(split("a\\").unwrap_err().to_string(), "The command ends in a backslash");
    }
}
