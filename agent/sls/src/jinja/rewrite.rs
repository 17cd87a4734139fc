//! Rewrites a template so that minijinja runs it as Salt's Jinja would. Line numbers are preserved.
//!
//! | Written | Becomes |
//! |---|---|
//! | `[a]`, `set x = a + b` | `__own([a])`, `set x = __own((a + b))`: a list that can change |
//! | `{a: b}` | `__dict({a: b})` |
//! | `a % b` | `__mod(a, b)`, which also formats text |
//! | `import_yaml f as x` | `import f as x`, then `set x = x\|load_yaml` |
//! | `load_yaml as x` … `endload` | `set x \| load_yaml` … `endset` |
//! | `include f` | the same inside `with`, so that its variables stay its own |
//! | `import f` without context | `import NO_CONTEXT ~ (f)`, for which `tpldir` is that of `f` |

use minijinja::{
    machinery::{Span, Token, tokenize},
    syntax::SyntaxConfig,
};

use super::{NO_CONTEXT, Result};

pub(crate) type Tokens<'a> = [(Token<'a>, Span)];

/// Text to put in place of `start..end`.
struct Edit {
    start: u32,
    end: u32,
    /// Orders the edits at one position: closings go first, inner before outer, and then openings,
    /// outer before inner.
    rank: i64,
    text: String,
}

pub(super) fn rewrite(source: &str, syntax: &SyntaxConfig) -> String {
    // The engine reports a bad token itself, with its line.
    let tokens = tokenize(source, false, syntax.clone()).map_while(Result::ok).collect::<Vec<_>>();
    let (mut edits, mut start) = (Vec::new(), 0);
    for (index, (token, _)) in tokens.iter().enumerate() {
        match token {
            Token::BlockStart | Token::VariableStart => start = index,
            Token::BlockEnd | Token::VariableEnd if index > start + 1 => {
                Tag { tokens: &tokens[start..=index], edits: &mut edits }.rewrite();
            }
            _ => {}
        }
    }
    edits.sort_by_key(|edit| (edit.start, edit.rank));
    let (mut out, mut done) = (String::with_capacity(source.len()), 0);
    for edit in edits {
        out.push_str(source.get(done..edit.start as usize).unwrap_or_default());
        out.push_str(&edit.text);
        done = done.max(edit.end as usize);
    }
    out + source.get(done..).unwrap_or_default()
}

/// One `{{ }}` or `{% %}`, with its delimiters.
struct Tag<'a> {
    tokens: &'a Tokens<'a>,
    edits: &'a mut Vec<Edit>,
}

fn nesting(token: &Token) -> i32 {
    match token {
        Token::BracketOpen | Token::ParenOpen | Token::BraceOpen => 1,
        Token::BracketClose | Token::ParenClose | Token::BraceClose => -1,
        _ => 0,
    }
}

impl<'a> Tag<'a> {
    fn rewrite(&mut self) {
        if matches!(self.tokens[0].0, Token::BlockStart) {
            self.statement();
        }
        for index in 1..self.last() + 1 {
            match self.tokens[index].0 {
                Token::BracketOpen if !self.ends_value(index - 1) => self.literal(index, "__own("),
                Token::BraceOpen => self.literal(index, "__dict("),
                Token::Mod => self.modulo(index),
                _ => {}
            }
        }
    }

    fn statement(&mut self) {
        let last = self.last();
        match self.word(1) {
            Some("set") => {
                let assign = self
                    .tokens
                    .iter()
                    .position(|(token, _)| matches!(token, Token::Assign | Token::Pipe));
                if let Some(at) = assign.filter(|at| matches!(self.tokens[*at].0, Token::Assign)) {
                    self.wrap(at + 1, last, "__own((", "))");
                }
            }
            Some("do") => self.replace(1, "set __done ="),
            Some("include") => self.wrap(1, last, "with %}{% ", " %}{% endwith "),
            Some("endload") => self.replace(1, "endset"),
            Some(filter @ ("load_yaml" | "load_json" | "load_text"))
                if self.word(2) == Some("as") =>
            {
                self.replace(1, "set");
                self.replace(2, "");
                self.wrap(3, last, "", &format!(" | {filter} "));
            }
            Some("from") => self.import("import", None),
            Some("import") => self.import("as", None),
            Some(tag @ ("import_yaml" | "import_json" | "import_text")) => {
                self.import("as", Some(&tag.replace("import", "load")));
            }
            _ => {}
        }
    }

    /// `keyword` is the word that follows the name of the file.
    fn import(&mut self, keyword: &str, filter: Option<&str>) {
        let last = self.last();
        let Some(at) = (3..last).find(|index| self.word(*index) == Some(keyword)) else { return };
        let shares = (self.word(last - 1), self.word(last)) == (Some("with"), Some("context"));
        let mark = if shares { String::new() } else { format!(" '{NO_CONTEXT}' ~") };
        let (Some(filter), Some(name)) = (filter, self.word(at + 1)) else {
            return self.wrap(2, at - 1, &format!("{mark} ("), ")");
        };
        self.replace(1, "set __file =");
        self.replace(at, &format!(" %}}{{% import {mark} __file as"));
        self.wrap(at + 1, last, "", &format!(" %}}{{% set {name} = {name}|{filter}(__file) "));
    }

    fn literal(&mut self, open: usize, call: &str) {
        let mut depth = 0;
        let close = (open..=self.last()).find(|index| {
            depth += nesting(&self.tokens[*index].0);
            depth == 0
        });
        if let Some(close) = close {
            self.wrap(open, close, &format!(" {call}"), ")");
        }
    }

    fn modulo(&mut self, at: usize) {
        let mut depth = 0;
        let before = (0..at).rev().find(|index| {
            depth -= nesting(&self.tokens[*index].0);
            depth < 0 || depth == 0 && self.binds_loosely(*index)
        });
        let mut depth = 0;
        let after = (at + 1..self.tokens.len()).find(|index| {
            let token = &self.tokens[*index].0;
            let equal = matches!(token, Token::Mul | Token::Div | Token::FloorDiv | Token::Mod);
            depth += nesting(token);
            depth < 0 || depth == 0 && (equal || self.binds_loosely(*index))
        });
        if let (Some(before), Some(after)) = (before, after) {
            self.wrap(before + 1, after - 1, " __mod(", ")");
            self.replace(at, ",");
        }
    }

    /// Whether this token ends an operand of `%`.
    fn binds_loosely(&self, index: usize) -> bool {
        use Token::*;
        match self.tokens[index].0 {
            Minus | Plus => self.ends_value(index - 1),
            Tilde | Comma | Colon | Assign | Eq | Ne | Gt | Gte | Lt | Lte => true,
            BlockStart | BlockEnd | VariableStart | VariableEnd => true,
            _ => self.is_keyword(index),
        }
    }

    fn is_keyword(&self, index: usize) -> bool {
        let Some(word) = self.word(index) else { return false };
        match self.tokens[index - 1].0 {
            Token::BlockStart => true,
            Token::Dot | Token::Pipe => false,
            _ => ["and", "or", "not", "in", "is", "if", "else"].contains(&word),
        }
    }

    /// Whether a `[` after this token is a subscript, and a `-` a subtraction.
    fn ends_value(&self, index: usize) -> bool {
        match self.tokens[index].0 {
            Token::Ident(_) => !self.is_keyword(index) && self.word(index - 1) != Some("is"),
            Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Float(_) => true,
            ref token => nesting(token) < 0,
        }
    }

    /// The index of the last token before the closing delimiter.
    fn last(&self) -> usize {
        self.tokens.len() - 2
    }

    fn word(&self, index: usize) -> Option<&'a str> {
        if let (Token::Ident(word), _) = self.tokens.get(index)? { Some(word) } else { None }
    }

    fn replace(&mut self, index: usize, text: &str) {
        let Span { start_offset: start, end_offset: end, .. } = self.tokens[index].1;
        self.edits.push(Edit { start, end, rank: i64::MAX, text: text.to_owned() });
    }

    /// Surrounds tokens with text. If the same tokens are wrapped twice, the earlier call is the
    /// outer one.
    fn wrap(&mut self, first: usize, last: usize, open: &str, close: &str) {
        if first > last {
            return;
        }
        let (start, end) = (self.tokens[first].1.start_offset, self.tokens[last].1.end_offset);
        let inner = (i64::from(u32::MAX - (end - start)) << 24) + self.edits.len() as i64;
        self.edits.push(Edit { start, end: start, rank: inner, text: open.to_owned() });
        self.edits.push(Edit { start: end, end, rank: -inner, text: close.to_owned() });
    }
}
