//! Chooses entries by their names, as the members and exclusions of tar and unzip do.

use skosh_data::glob;

use crate::modules::archive::error::{Error, Result};

#[derive(Default)]
pub(in crate::modules::archive) struct Filter {
    /// If there are any, only what one of them matches is admitted.
    pub members: Vec<Pattern>,
    pub(super) exclusions: Vec<Pattern>,
}

impl Filter {
    pub(in crate::modules::archive) fn admits(&self, name: &str) -> bool {
        let any_matches = |patterns: &[Pattern]| patterns.iter().any(|it| it.matches(name));
        (self.members.is_empty() || any_matches(&self.members)) && !any_matches(&self.exclusions)
    }
}

/// How a pattern is compared with a name.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub has_wildcards: bool,
    pub wildcards_match_slash: bool,
    /// Whether it must match from the name's start, and not only from after some slash.
    pub is_anchored: bool,
    /// Whether matching a folder matches all that is in it.
    pub recurses: bool,
    pub ignores_case: bool,
}

impl Rules {
    /// The pattern must match the whole name.
    pub(super) const WHOLE: Self = Self {
        has_wildcards: true,
        wildcards_match_slash: true,
        is_anchored: true,
        recurses: false,
        ignores_case: false,
    };
}

pub(in crate::modules::archive) struct Pattern {
    /// The pattern as it was given.
    pub text: String,
    /// The same in the syntax of [`glob`].
    glob: String,
    rules: Rules,
}

impl Pattern {
    pub(super) fn new(text: &str, rules: Rules) -> Result<Self> {
        if rules.has_wildcards && text.contains("[:") {
            return Err(Error::Unsupported(format!("The named class in the pattern '{text}'")));
        }
        let literal = |letter| match letter {
            '*' | '?' | '[' => format!("[{letter}]"),
            _ => letter.into(),
        };
        let (mut glob, mut letters) = (String::new(), text.chars().peekable());
        while let Some(letter) = letters.next() {
            match letter {
                '\\' => glob += &literal(letters.next().unwrap_or(letter)),
                _ if !rules.has_wildcards => glob += &literal(letter),
                '[' if letters.next_if_eq(&'^').is_some() => glob += "[!",
                _ => glob.push(letter),
            }
        }
        if rules.ignores_case {
            glob.make_ascii_lowercase();
        }
        Ok(Self { text: text.into(), glob, rules })
    }

    pub(in crate::modules::archive) fn matches(&self, name: &str) -> bool {
        let Rules { is_anchored, recurses, ignores_case, .. } = self.rules;
        let name = if ignores_case { &name.to_ascii_lowercase() } else { name };
        let after_slashes = name.match_indices('/').map(|(at, _)| &name[at + 1..]);
        let mut tails = [name].into_iter().chain(after_slashes.take_while(|_| !is_anchored));
        tails.any(|tail| {
            let folders = tail.match_indices('/').map(|(at, _)| &tail[..at]);
            folders.take_while(|_| recurses).chain([tail]).any(|part| self.matches_all_of(part))
        })
    }

    fn matches_all_of(&self, name: &str) -> bool {
        // Where the two have as many slashes, no wildcard can have matched one.
        let slashes = |text: &str| text.matches('/').count();
        (self.rules.wildcards_match_slash || slashes(name) == slashes(&self.glob))
            && glob::matches(&self.glob, name)
    }
}
