//! A template without its Jinja: every branch's text, with each line at its own number.

use minijinja::machinery::{Span, Token, tokenize};

use super::{Checker, conditions::Conditions};
use crate::tree;

/// The character that replaces each `{{ }}` in an outline.
pub(super) const COMPUTED: char = '\u{fffc}';

/// The blocks whose text becomes a variable's value, and so is not a part of the file.
const CAPTURING: [&str; 4] = ["set", "load_yaml", "load_json", "load_text"];

/// A block that has been opened and not yet closed.
enum Block {
    /// `was_taken` says whether one of its branches so far is certain to be taken.
    If {
        is_possible: bool,
        was_taken: bool,
    },
    /// A `for`, which may have an `else` of its own.
    Loop,
    Capture,
}

#[derive(Default)]
struct Blocks(Vec<Block>);

impl Blocks {
    fn is_reached(&self) -> bool {
        !self.0.iter().any(|block| matches!(block, Block::If { is_possible: false, .. }))
    }

    fn is_shown(&self) -> bool {
        self.is_reached() && !self.0.iter().any(|block| matches!(block, Block::Capture))
    }

    /// Takes in the tokens between a `{%` and its `%}`.
    fn follow(&mut self, tag: &[Token<'_>], conditions: &mut Conditions<'_>) {
        let [Token::Ident(keyword), rest @ ..] = tag else { return };
        conditions.follow(tag, self.0.is_empty());
        let holds = || if *keyword == "else" { Some(true) } else { conditions.decide(rest) };
        match (*keyword, self.0.last_mut()) {
            ("if", _) => {
                let holds = holds();
                let (is_possible, was_taken) = (holds != Some(false), holds == Some(true));
                self.0.push(Block::If { is_possible, was_taken });
            }
            ("elif" | "else", Some(Block::If { is_possible, was_taken })) => {
                let holds = holds();
                *is_possible = !*was_taken && holds != Some(false);
                *was_taken |= holds == Some(true);
            }
            ("for", _) => self.0.push(Block::Loop),
            ("endif" | "endfor" | "endset" | "endload", _) => drop(self.0.pop()),
            _ if CAPTURING.contains(keyword) && !assigns(rest) => self.0.push(Block::Capture),
            _ => {}
        }
    }
}

/// Tells `set a = 1` from `set a | indent(width=2)`, which opens a block.
fn assigns(tokens: &[Token<'_>]) -> bool {
    let first = tokens.iter().find(|token| matches!(token, Token::Assign | Token::Pipe));
    matches!(first, Some(Token::Assign))
}

impl Checker<'_> {
    /// Checks a template's Jinja, and returns its outline.
    pub(super) fn outline(&mut self, text: &str) -> String {
        if let Some((line, reason)) = self.grammar.syntax_error(text) {
            self.error(line, reason);
        }
        // Jinja takes any of Unicode's spaces in a tag, and this lexer only those of ASCII.
        let text = &text.replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ");
        let lexed = tokenize(text, false, Default::default()).map_while(Result::ok);
        let (tokens, spans): (Vec<Token<'_>>, Vec<Span>) = lexed.unzip();
        let (mut outline, mut blocks) = (Outline::of(text), Blocks::default());
        let (mut conditions, mut index) = (Conditions::new(self.subject), 0);
        while let Some((token, span)) = tokens.get(index).zip(spans.get(index)) {
            outline.pass_space(span.start_offset as usize);
            let is_end = |it: &Token<'_>| matches!(it, Token::BlockEnd | Token::VariableEnd);
            let length = match token {
                Token::TemplateData(_) => 0,
                _ => tokens[index..].iter().position(is_end).unwrap_or(tokens.len() - index - 1),
            };
            let tag = tokens.get(index + 1..index + length).unwrap_or_default();
            let was_reached = blocks.is_reached();
            if let Token::BlockStart = token {
                blocks.follow(tag, &mut conditions);
            }
            if was_reached || blocks.is_reached() {
                self.tag(tag, |at| spans[index + 1 + at].start_line.into());
            }
            let end = spans[index + length].end_offset as usize;
            match token {
                Token::TemplateData(_) if blocks.is_shown() => outline.keep(end),
                Token::VariableStart if blocks.is_shown() => {
                    outline.replace(end, &self.printed(tag).unwrap_or(COMPUTED.into()));
                }
                _ => outline.replace(end, ""),
            }
            index += length + 1;
        }
        outline.text
    }

    /// What a `{{ }}` prints, if that follows from the path of its SLS file.
    fn printed(&self, tag: &[Token<'_>]) -> Option<String> {
        let (sls, folder) = (tree::sls_name(&self.path)?, tree::directory_of(&self.path));
        match tag {
            [Token::Ident("sls")] => Some(sls),
            [Token::Ident("tpldir")] if folder.is_empty() => Some(".".into()),
            [Token::Ident("tpldir" | "slspath")] => Some(folder.into()),
            // Formulas set this themselves, and all in the same way.
            [Token::Ident("tplroot")] => folder.split('/').next().map(Into::into),
            _ => None,
        }
    }
}

struct Outline<'a> {
    source: &'a str,
    /// How much of the source has been dealt with.
    done: usize,
    text: String,
}

impl<'a> Outline<'a> {
    fn of(source: &'a str) -> Self {
        Self { source, done: 0, text: String::new() }
    }

    fn take(&mut self, end: usize) -> &'a str {
        let taken = self.source.get(self.done..end).unwrap_or_default();
        self.done += taken.len();
        taken
    }

    fn keep(&mut self, end: usize) {
        let taken = self.take(end);
        self.text += taken;
    }

    /// Keeps only the line ends, after `with`.
    fn replace(&mut self, end: usize, with: &str) {
        let taken = self.take(end);
        self.text.extend(with.chars().chain(taken.chars().filter(|c| *c == '\n')));
    }

    /// Deals with what lies between two tokens: comments, and the space that a `-` trims. That
    /// space is put back, since it is the indentation of some branch.
    fn pass_space(&mut self, end: usize) {
        let between = self.source.get(self.done..end).unwrap_or_default();
        self.replace(self.done + between.trim_end().len(), "");
        self.keep(end);
    }
}
