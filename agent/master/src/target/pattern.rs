//! Regular expressions as Python's `re.match` applies them: tied to the start, open at the end.

use fancy_regex::{Expr, RegexBuilder};
use skosh_data::text::{printable, quoted};

use super::Fault;

/// The most memory that a compiled expression may take.
const MAX_COMPILED_SIZE: usize = 2 << 20;
/// Look-around and back-references need backtracking. Past this many steps there is no match.
const MAX_BACKTRACKS: usize = 100_000;

#[derive(Clone, Debug)]
pub(super) struct Regex(Box<fancy_regex::Regex>);

impl Regex {
    pub(super) fn new(pattern: &str) -> Result<Self, Fault> {
        // The pattern is checked alone first, or `a)|(b` would break out of the group that anchors
        // it.
        Expr::parse_tree(pattern)
            .and_then(|_| {
                RegexBuilder::new(&format!(r"\A(?:{pattern})"))
                    .delegate_size_limit(MAX_COMPILED_SIZE)
                    .backtrack_limit(MAX_BACKTRACKS)
                    .build()
            })
            .map(|regex| Self(regex.into()))
            .map_err(|error| {
                let (pattern, error) = (quoted(pattern), error.to_string());
                let error = printable(&error);
                Fault::Syntax(format!("{pattern} is not a usable regular expression ({error})"))
            })
    }

    pub(super) fn matches(&self, text: &str) -> bool {
        self.0.is_match(text).unwrap_or(false)
    }
}
