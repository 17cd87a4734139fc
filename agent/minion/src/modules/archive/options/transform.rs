//! Tar's `--transform`, which renames entries by sed's `s` command.

use skosh_data::regex::{self, Flags, Regex};

use crate::modules::archive::error::{Error, Result};

pub(super) struct Transform {
    regex: Regex<[u8]>,
    /// The replacement, in Python's syntax.
    template: String,
    is_global: bool,
    pub scope: Scope,
}

/// What a transform applies to: entries' own names, and the targets of each kind of link.
pub(super) struct Scope {
    pub names: bool,
    pub links: bool,
    pub hard_links: bool,
}

impl Transform {
    /// Reads commands such as `s/old/new/g`, with semicolons between them.
    pub(super) fn parse(script: &str) -> Result<Vec<Self>> {
        let unsupported = || Error::Unsupported(format!("The transform '{script}'"));
        let (mut transforms, mut rest) = (Vec::new(), script);
        while !rest.is_empty() {
            let mut letters = rest.strip_prefix('s').ok_or_else(unsupported)?.chars();
            let delimiter = letters.next().ok_or_else(unsupported)?;
            let pattern = field(&mut letters, delimiter).ok_or_else(unsupported)?;
            let replacement = field(&mut letters, delimiter).ok_or_else(unsupported)?;
            let flags;
            (flags, rest) = letters.as_str().split_once(';').unwrap_or((letters.as_str(), ""));
            if !flags.chars().all(|flag| "gixrRsShH".contains(flag)) {
                return Err(unsupported());
            }
            let has = |flag| flags.contains(flag);
            let pattern = python_pattern(&pattern, has('x')).ok_or_else(unsupported)?;
            transforms.push(Self {
                regex: Regex::for_bytes(&pattern, Flags::IGNORECASE.when(has('i')))?,
                template: python_template(&replacement).ok_or_else(unsupported)?,
                is_global: has('g'),
                scope: Scope { names: !has('R'), links: !has('S'), hard_links: !has('H') },
            });
        }
        Ok(transforms)
    }

    pub(super) fn apply(&self, name: &[u8]) -> Result<Vec<u8>> {
        Ok(self.regex.sub(&self.template, name, if self.is_global { 0 } else { 1 })?)
    }
}

impl From<regex::Error> for Error {
    fn from(error: regex::Error) -> Self {
        Self::BadOptions(error.to_string())
    }
}

/// Takes the text up to a delimiter that has no backslash before it.
fn field(letters: &mut std::str::Chars<'_>, delimiter: char) -> Option<String> {
    let mut text = String::new();
    loop {
        match letters.next()? {
            letter if letter == delimiter => return Some(text),
            '\\' => text.extend(['\\', letters.next()?]),
            letter => text.push(letter),
        }
    }
}

/// Rewrites a basic or an extended POSIX pattern. Returns `None` for what has no simple equal.
fn python_pattern(posix: &str, is_extended: bool) -> Option<String> {
    // In a basic pattern these are operators only after a backslash.
    let is_reversed = |letter| !is_extended && "(){}+?|".contains(letter);
    let (mut python, mut letters) = (String::new(), posix.chars().peekable());
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => match letters.next()? {
                escaped if is_reversed(escaped) => python.push(escaped),
                '<' | '>' | '`' | '\'' => return None,
                escaped if escaped.is_alphabetic() && !"bBsSwW".contains(escaped) => return None,
                escaped => python.extend(['\\', escaped]),
            },
            '[' => {
                python.push('[');
                python.extend(letters.next_if_eq(&'^'));
                python.extend(letters.next_if_eq(&']'));
                while let Some(member) = letters.next_if(|member| *member != ']') {
                    match member {
                        '[' if letters.peek().is_some_and(|next| ":.=".contains(*next)) => {
                            return None;
                        }
                        '\\' | '[' => python.extend(['\\', member]),
                        _ => python.push(member),
                    }
                }
            }
            '*' if ["", "^"].contains(&python.as_str()) => python += r"\*",
            _ if is_reversed(letter) => python.extend(['\\', letter]),
            _ => python.push(letter),
        }
    }
    Some(python)
}

/// Returns `None` for a replacement that changes case, or has any other escaped letter.
fn python_template(sed: &str) -> Option<String> {
    let (mut python, mut letters) = (String::new(), sed.chars());
    while let Some(letter) = letters.next() {
        match letter {
            '&' => python += r"\g<0>",
            '\\' => match letters.next()? {
                group @ '0'..='9' => python += &format!(r"\g<{group}>"),
                '\\' => python += r"\\",
                escaped if escaped.is_alphabetic() => return None,
                escaped => python.push(escaped),
            },
            _ => python.push(letter),
        }
    }
    Some(python)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_and_replacements_are_seds() {
        let cases = [
            (r"s,^[^/]*,new,", "new/a+b.txt"),
            (r"s/\([a-z]\)+\(.\)/\2\1/", "app-1/ba.txt"),
            (r"s/(P+)-/<&\&>/xi", "a<pp-&>1/a+b.txt"),
            (r"s/a/\//g;s|\.txt$||", "/pp-1//+b"),
        ];
        for (script, wanted) in cases {
            let transforms = Transform::parse(script).unwrap();
            let apply = |name: Vec<u8>, transform: &Transform| transform.apply(&name).unwrap();
            let renamed = transforms.iter().fold(b"app-1/a+b.txt".into(), apply);
            assert_eq!(renamed, wanted.as_bytes(), "{script}");
        }
        for script in ["y/a/b/", "s/a/b", "s/a/b/2", r"s/a/\U&/", "s/[[:digit:]]//"] {
            assert!(matches!(Transform::parse(script), Err(Error::Unsupported(_))), "{script}");
        }
    }
}
