//! Cuts a source into text and tags, and writes an outline of it for the parser.
//!
//! The outline has the usual delimiters, and every tag on its own line's number. Each text and each
//! string is only a number in it, so that Jinja's rules for them hold and not minijinja's.

use std::{borrow::Cow, fmt::Write, sync::Arc};

use minijinja::machinery::{Token, tokenize};

use super::{
    respell::{Tag, Word},
    syntax_error,
};
use crate::jinja::{
    JinjaOptions,
    error::{Error, Result, error, fail},
    python::{print, text::is_space},
};

#[derive(Default)]
pub(super) struct Outline {
    pub(super) source: String,
    /// The texts and strings that the numbers stand for.
    pub(super) literals: Vec<Literal>,
    /// The names of the blocks that are `scoped`, which the parser passes over.
    pub(super) scoped_blocks: Vec<String>,
    /// How many line breaks `source` has.
    breaks: usize,
}

pub(super) struct Literal {
    pub(super) line: usize,
    pub(super) text: String,
}

pub(super) fn outline(
    path: &Arc<str>,
    source: &str,
    first_line: usize,
    options: &JinjaOptions,
) -> Result<Outline> {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let plain = with_plain_spaces(&source);
    let syntax = options.syntax().map_err(|error| Error::new(error).at(path, 1))?;
    let (mut outline, mut tag) = (Outline::default(), None);
    // The end of the last token, and whether that closed a line statement.
    let (mut done, mut follows_line) = (0, false);
    for token in tokenize(&plain, false, syntax) {
        let (token, span) = token.map_err(|error| syntax_error(path, &error, first_line))?;
        let line = usize::from(span.start_line) + first_line - 1;
        let (start, end) = (span.start_offset as usize, span.end_offset as usize);
        if tag.is_none() {
            let is_tag = matches!(token, Token::BlockStart | Token::VariableStart);
            let (skipped, strips) = (&source[done..start], is_tag && plain[..end].ends_with('-'));
            outline.restore(if strips { skipped.trim_end() } else { skipped }, line, options);
        }
        match (&token, &mut tag) {
            (Token::TemplateData(_), _) => {
                let text = &source[start..end];
                let is_last = matches!(&source[end..], "" | "\n");
                outline.text(
                    if follows_line { without_blank_lines(text, is_last) } else { text },
                    line,
                    options,
                );
            }
            (Token::BlockStart, _) => tag = Some(Tag::new(true)),
            (Token::VariableStart, _) => tag = Some(Tag::new(false)),
            (Token::BlockEnd | Token::VariableEnd, _) => outline.tag(tag.take(), true),
            (Token::Str(_) | Token::String(_), Some(tag)) => {
                let quoted = source[start + 1..end - 1].replace('\n', options.newline);
                outline.string(tag, unescape(&quoted).map_err(|error| error.at(path, line))?, line);
            }
            // The lexer does not know that a line statement may begin with a mark for white space.
            (Token::Minus | Token::Plus, Some(tag))
                if tag.is_statement && tag.words.is_empty() && start == done =>
            {
                let strips = matches!(token, Token::Minus);
                outline.trim_text(|c| strips && is_space(c));
            }
            (_, Some(tag)) => tag.words.push(Word { text: plain[start..end].into(), line }),
            (_, None) => {}
        }
        follows_line =
            matches!(token, Token::BlockEnd) && !plain[..end].ends_with(&options.block.end);
        done = end;
    }
    if tag.is_none() {
        let rest = &source[done..];
        let kept = rest.strip_suffix('\n').filter(|_| !options.keep_trailing_newline);
        outline.restore(kept.unwrap_or(rest), outline.breaks + 1, options);
    }
    outline.tag(tag, false);
    Ok(outline)
}

/// The lexer knows only ASCII's spaces in a tag, so it reads a copy that has no others. Every
/// offset stays the same.
fn with_plain_spaces(source: &str) -> Cow<'_, str> {
    let is_unusual = |c: char| is_space(c) && !c.is_ascii_whitespace();
    if !source.contains(is_unusual) {
        return source.into();
    }
    let plain = |c: char| match is_unusual(c) {
        true => std::iter::repeat_n(' ', c.len_utf8()),
        false => std::iter::repeat_n(c, 1),
    };
    source.chars().flat_map(plain).collect::<String>().into()
}

/// A line statement takes the blank lines after it.
fn without_blank_lines(text: &str, ends_source: bool) -> &str {
    let blank = &text[..text.len() - text.trim_start_matches(is_space).len()];
    if ends_source && blank == text {
        return "";
    }
    &text[blank.rfind('\n').map_or(0, |at| at + 1)..]
}

impl Outline {
    fn text(&mut self, text: &str, line: usize, options: &JinjaOptions) {
        let _ = write!(self.source, "{} ", self.literals.len());
        self.literals.push(Literal { line, text: text.replace('\n', options.newline) });
    }

    /// Trims the end of the last text, unless a tag has come since.
    fn trim_text(&mut self, is_trimmed: impl Fn(char) -> bool) {
        let follows_text = self.source.ends_with(' ');
        if let Some(Literal { text, .. }) = self.literals.last_mut().filter(|_| follows_text) {
            text.truncate(text.trim_end_matches(is_trimmed).len());
        }
    }

    /// Strings that follow one another are one string.
    fn string(&mut self, tag: &mut Tag, text: String, line: usize) {
        let follows = tag.words.last().is_some_and(|word| word.text.starts_with('\''));
        if let Some(earlier) = self.literals.last_mut().filter(|_| follows) {
            return earlier.text.push_str(&text);
        }
        tag.words.push(Word { text: format!("'{}'", self.literals.len()).into(), line });
        self.literals.push(Literal { line, text });
    }

    /// A tag that the source leaves open stays open, for the parser to report.
    fn tag(&mut self, tag: Option<Tag>, is_closed: bool) {
        let Some(mut tag) = tag else { return };
        self.scoped_blocks.extend(tag.scoped_block().map(str::to_owned));
        tag.respell();
        let (open, close) = if tag.is_statement { ("{%", " %}") } else { ("{{", " }}") };
        self.source.push_str(open);
        for Word { text, line } in &tag.words {
            let missing = line.saturating_sub(self.breaks + 1);
            self.source.extend(std::iter::repeat_n('\n', missing));
            self.source.extend([" ", text]);
            self.breaks += missing;
        }
        self.source.push_str(if is_closed { close } else { "" });
    }

    /// Puts back the line breaks that the lexer has skipped and Jinja keeps: the one after `raw`
    /// under `trim_blocks`, and the one that ends a line comment.
    fn restore(&mut self, skipped: &str, line: usize, options: &JinjaOptions) {
        if let Some(prefix) = &options.line_comment_prefix {
            let mut rest = skipped;
            while let Some(next) = rest.chars().next() {
                rest = if let Some(comment) = rest.strip_prefix(&options.comment.start) {
                    comment.split_once(&options.comment.end).unwrap_or_default().1
                } else if rest.starts_with(prefix) {
                    self.end_line_comment(rest, line, options)
                } else {
                    &rest[next.len_utf8()..]
                };
            }
        }
        let closed =
            skipped.strip_suffix('\n').and_then(|tag| tag.strip_suffix(&options.block.end));
        let name = closed.unwrap_or_default().trim_end();
        if name.ends_with("raw") && !name.ends_with("endraw") {
            self.text("\n", line, options);
        }
    }

    /// Takes off the spaces before a line comment, and returns what follows its line.
    fn end_line_comment<'a>(
        &mut self,
        comment: &'a str,
        line: usize,
        options: &JinjaOptions,
    ) -> &'a str {
        self.trim_text(|c| c == ' ' || c == '\t');
        let Some((_, rest)) = comment.split_once('\n') else { return "" };
        self.text("\n", line, options);
        rest
    }
}

/// Reads the escapes of a Python string. An unknown one keeps its backslash.
fn unescape(quoted: &str) -> Result<String> {
    let (mut out, mut rest) = (String::new(), quoted);
    while let Some((before, escape)) = rest.split_once('\\') {
        out.push_str(before);
        let mut after = escape.chars();
        let Some(name) = after.next() else { return Ok(out + "\\") };
        rest = after.as_str();
        match name {
            '\n' => {}
            '\\' | '\'' | '"' => out.push(name),
            'a' => out.push('\x07'),
            'b' => out.push('\x08'),
            'f' => out.push('\x0c'),
            'n' => out.push('\n'),
            'r' => out.push('\r'),
            't' => out.push('\t'),
            'v' => out.push('\x0b'),
            'x' => out.push(take_code(&mut rest, 2, 16)?),
            'u' => out.push(take_code(&mut rest, 4, 16)?),
            'U' => out.push(take_code(&mut rest, 8, 16)?),
            '0'..='7' => {
                let len = escape.chars().take(3).take_while(|c| c.is_digit(8)).count();
                rest = escape;
                out.push(take_code(&mut rest, len, 8)?);
            }
            'N' => return fail!("the escape \\N is not supported"),
            _ if name.is_ascii() => out.extend(['\\', name]),
            // Jinja spells such a character with a backslash first, which this one then escapes.
            _ => out.push_str(&print::hex_escape(name)),
        }
    }
    Ok(out + rest)
}

/// Takes the digits of a character's code from the start of `rest`.
fn take_code(rest: &mut &str, len: usize, radix: u32) -> Result<char> {
    let bad = || error!("syntax error: a string has a bad escape");
    let (digits, after) = rest.split_at_checked(len).ok_or_else(bad)?;
    *rest = after;
    u32::from_str_radix(digits, radix).ok().and_then(char::from_u32).ok_or_else(bad)
}
