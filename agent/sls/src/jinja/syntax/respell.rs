//! Writes what minijinja's parser lacks in a form that it reads, and that `lower` knows.
//!
//! | Written | Becomes |
//! |---|---|
//! | `for x in a, b` | `for x in (a, b)`, and so with any bare tuple |
//! | `+x` | `- - x` |
//! | `x \| f()(a)` | `x \| f() \| __call(a)` |
//! | `f(true=x)` | `f(__named_true=x)` |
//! | `do x`, `print x` | `do do((x))`, `do print(x)` |
//! | `include f with context` | `include (f, true)`, and so with `import` and `from` |
//! | `import_yaml f as x` | `import (f, false, load_yaml) as x` |
//! | `load_yaml as x` … `endload` | `set x \| load_yaml` … `endset` |
//! | `profile as x` … `endprofile` | `if true` … `endif` |

use std::{borrow::Cow, ops::Range};

/// The filter that stands for calling the result of the one before it.
pub(super) const CALL: &str = "__call";
/// This comes before the name of an argument that the parser would take for a constant.
pub(super) const NAMED: &str = "__named_";

pub(super) struct Word<'a> {
    pub(super) text: Cow<'a, str>,
    pub(super) line: usize,
}

/// The inside of one `{{ }}` or `{% %}`.
pub(super) struct Tag<'a> {
    pub(super) is_statement: bool,
    pub(super) words: Vec<Word<'a>>,
}

fn nesting(word: &str) -> i32 {
    i32::from(matches!(word, "(" | "[" | "{")) - i32::from(matches!(word, ")" | "]" | "}"))
}

impl<'a> Tag<'a> {
    pub(super) fn new(is_statement: bool) -> Self {
        Self { is_statement, words: Vec::new() }
    }

    pub(super) fn scoped_block(&self) -> Option<&str> {
        let is_block = self.is_statement && self.word(0) == "block";
        (is_block && self.word(2) == "scoped").then(|| self.word(1))
    }

    pub(super) fn respell(&mut self) {
        self.expressions();
        if self.is_statement {
            self.statement();
        } else {
            self.bracket_tuple(0..self.words.len());
        }
    }

    fn expressions(&mut self) {
        // For each open bracket, whether it holds the arguments of a filter.
        let mut brackets = Vec::new();
        let mut at = 0;
        while at < self.words.len() {
            let mut is_filter_closed = false;
            match nesting(self.word(at)) {
                1 => brackets.push(at >= 2 && self.word(at - 2) == "|"),
                -1 => is_filter_closed = brackets.pop() == Some(true),
                _ => {}
            }
            match (self.word(at), self.word(at + 1)) {
                (")", "(") if is_filter_closed => self.splice(at + 1..at + 1, ["|", CALL]),
                ("+", _) if !self.follows_value(at) => self.splice(at..at + 1, ["-", "-"]),
                (name @ ("true" | "false" | "none"), "=") if !brackets.is_empty() => {
                    self.words[at].text = format!("{NAMED}{name}").into();
                }
                _ => {}
            }
            at += 1;
        }
    }

    fn follows_value(&self, at: usize) -> bool {
        if at <= usize::from(self.is_statement) {
            return false;
        }
        let word = self.word(at - 1);
        let is_attribute = at >= 2 && self.word(at - 2) == ".";
        let is_keyword = matches!(word, "and" | "or" | "not" | "in" | "is" | "if" | "else");
        let is_operand = word.ends_with(|c: char| c.is_alphanumeric() || "_')]}".contains(c));
        is_operand && (is_attribute || !is_keyword)
    }

    fn statement(&mut self) {
        // Jinja allows Python's colon before a body.
        self.words.pop_if(|word| word.text == ":");
        let end = self.words.len();
        match self.word(0) {
            "if" | "elif" => self.bracket_tuple(1..end),
            "for" => {
                let Some(start) = self.find(1..end, "in").map(|at| at + 1) else { return };
                let is_recursive = end > start + 1 && self.word(end - 1) == "recursive";
                let stop = self.find(start..end, "if").unwrap_or(end - usize::from(is_recursive));
                self.bracket_tuple(start..stop);
            }
            "do" if end > 1 => self.wrap(1..end, &["do", "(", "("], &[")", ")"]),
            "print" => {
                self.wrap(1..end, &["("], &[")"]);
                self.splice(0..0, ["do"]);
            }
            "include" => self.source("ignore", "true", None),
            "import" => self.source("as", "false", None),
            "from" => self.source("import", "false", None),
            "import_yaml" => self.source("as", "false", Some("load_yaml")),
            "import_json" => self.source("as", "false", Some("load_json")),
            "import_text" => self.source("as", "false", Some("load_text")),
            "load_yaml" | "load_json" | "load_text" if self.word(1) == "as" => {
                self.splice(end..end, ["|"]);
                self.words.rotate_left(1);
                self.splice(0..1, ["set"]);
            }
            "endload" => self.splice(0..1, ["endset"]),
            "profile" if self.word(1) == "as" => self.splice(0..end, ["if", "true"]),
            "endprofile" => self.splice(0..1, ["endif"]),
            _ => {}
        }
    }

    /// `keyword` is the word that may follow the name of the template.
    fn source(
        &mut self,
        keyword: &str,
        mut has_context: &'static str,
        loader: Option<&'static str>,
    ) {
        if let [.., choice, context] = &self.words[..]
            && context.text == "context"
            && (choice.text == "with" || choice.text == "without")
        {
            has_context = if choice.text == "with" { "true" } else { "false" };
            self.words.truncate(self.words.len() - 2);
        }
        let end = self.words.len();
        let name = 1..self.find(2..end, keyword).unwrap_or(end);
        let Some(loader) = loader else { return self.wrap(name, &["("], &[",", has_context, ")"]) };
        self.wrap(name, &["("], &[",", has_context, ",", loader, ")"]);
        self.splice(0..1, ["import"]);
    }

    fn bracket_tuple(&mut self, range: Range<usize>) {
        if self.find(range.clone(), ",").is_some() {
            self.wrap(range, &["("], &[")"]);
        }
    }

    /// The first place of a word that is outside all brackets, and is no attribute.
    fn find(&self, mut range: Range<usize>, wanted: &str) -> Option<usize> {
        let mut depth = 0;
        range.find(|at| {
            depth += nesting(self.word(*at));
            depth == 0 && self.word(*at) == wanted && self.word(at.saturating_sub(1)) != "."
        })
    }

    fn word(&self, at: usize) -> &str {
        self.words.get(at).map_or("", |word| &word.text)
    }

    fn wrap(&mut self, range: Range<usize>, open: &[&'static str], close: &[&'static str]) {
        self.splice(range.end..range.end, close.iter().copied());
        self.splice(range.start..range.start, open.iter().copied());
    }

    /// The new words go on the line of the word before them, or of the first word.
    fn splice(&mut self, range: Range<usize>, texts: impl IntoIterator<Item = &'static str>) {
        let line = self.words.get(range.start.saturating_sub(1)).map_or(0, |word| word.line);
        self.words.splice(range, texts.into_iter().map(|text| Word { text: text.into(), line }));
    }
}
