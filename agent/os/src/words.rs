//! Splitting a command into words, for running it without a shell.

use crate::Error;

/// Honours quotes and backslashes as Python's `shlex.split` does, and expands nothing.
pub(super) fn split(line: &str) -> Result<Vec<String>, Error> {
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

#[cfg(test)]
mod tests {
    use super::split;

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
