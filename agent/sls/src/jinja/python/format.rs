//! Python's `str.format`, and the layout of numbers that it shares with `%`.

use std::{iter::Peekable, str::Chars};

use super::{Dict, Value, access, print};
use crate::jinja::{
    budget,
    error::{Error, Result, error, fail},
};

/// Rust cannot print more digits than this, and a float has none that far from its point.
pub(crate) const MAX_PRECISION: usize = 1100;

/// What follows the colon in `{:>8.2f}`.
#[derive(Default)]
pub(super) struct Spec {
    pub(super) fill: Option<char>,
    /// One of `<`, `>`, `^`, and `=`, which pads after the sign.
    pub(super) align: Option<char>,
    pub(super) sign: Option<char>,
    pub(super) is_alternate: bool,
    pub(super) width: usize,
    pub(super) grouping: Option<char>,
    pub(super) precision: Option<usize>,
    pub(super) kind: Option<char>,
}

/// Reads the digits that come next, if any do.
pub(super) fn read_count(rest: &mut Peekable<Chars>) -> Option<usize> {
    let digits = std::iter::from_fn(|| rest.next_if(char::is_ascii_digit)?.to_digit(10));
    digits.map(|digit| digit as usize).reduce(|sum, it| sum.saturating_mul(10).saturating_add(it))
}

impl Spec {
    fn parse(text: &str, is_number: bool) -> Result<Self> {
        let is_align = |c: &char| "<>^=".contains(*c);
        let (mut rest, mut spec) = (text.chars().peekable(), Self::default());
        spec.fill = rest.next_if(|_| text.chars().nth(1).as_ref().is_some_and(is_align));
        spec.align = rest.next_if(is_align);
        spec.sign = rest.next_if(|c| "+- ".contains(*c));
        spec.is_alternate = rest.next_if_eq(&'#').is_some();
        if spec.fill.is_none() && rest.next_if_eq(&'0').is_some() {
            spec.fill = Some('0');
            spec.align = spec.align.or(is_number.then_some('='));
        }
        spec.width = read_count(&mut rest).unwrap_or(0);
        spec.grouping = rest.next_if(|c| ",_".contains(*c));
        if rest.next_if_eq(&'.').is_some() {
            let missing = || error!("Format specifier missing precision");
            spec.precision = Some(read_count(&mut rest).ok_or_else(missing)?);
        }
        spec.kind = rest.next();
        if rest.next().is_some() { fail!("Invalid format specifier '{text}'") } else { Ok(spec) }
    }

    pub(super) fn text(&self, text: &str) -> Result<String> {
        let cut: String = text.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
        self.pad("", &cut, '<')
    }

    fn pad(&self, prefix: &str, body: &str, usual: char) -> Result<String> {
        budget::check_text(self.width)?;
        let gap = self.width.saturating_sub(prefix.len() + body.chars().count());
        let (before, between) = match self.align.unwrap_or(usual) {
            '<' => (0, 0),
            '^' => (gap / 2, 0),
            '=' => (0, gap),
            _ => (gap, 0),
        };
        let fill = |count| self.fill.unwrap_or(' ').to_string().repeat(count);
        Ok([&fill(before), prefix, &fill(between), body, &fill(gap - before - between)].concat())
    }

    /// Lays out a number from its parts. `whole` is the digits that may be put in groups.
    fn number(&self, is_negative: bool, base: &str, whole: &str, rest: &str) -> Result<String> {
        let sign = if is_negative { Some('-') } else { self.sign.filter(|sign| *sign != '-') };
        let prefix = String::from_iter(sign) + base;
        let Some(separator) = self.grouping.filter(|_| !whole.is_empty()) else {
            return self.pad(&prefix, &[whole, rest].concat(), '>');
        };
        budget::check_text(self.width)?;
        let size = if matches!(self.kind, Some('b' | 'o' | 'x' | 'X')) { 4 } else { 3 };
        // Zeros that fill the width are put in groups too.
        let is_zero_filled = (self.fill, self.align) == (Some('0'), Some('='));
        let width = if is_zero_filled { self.width } else { 0 };
        let room = width.saturating_sub(prefix.len() + rest.len());
        let (mut reversed, mut digits) = (String::new(), whole.chars().rev().peekable());
        while digits.peek().is_some() || reversed.len() < room {
            if reversed.len() % (size + 1) == size {
                reversed.push(separator);
            }
            reversed.push(digits.next().unwrap_or('0'));
        }
        self.pad(&prefix, &(String::from_iter(reversed.chars().rev()) + rest), '>')
    }

    /// The precision, which only `%` allows, is the least number of digits.
    pub(super) fn integer(&self, number: i128) -> Result<String> {
        let size = number.unsigned_abs();
        let (base, digits) = match self.kind {
            Some('b') => ("0b", format!("{size:b}")),
            Some('o') => ("0o", format!("{size:o}")),
            Some('x') => ("0x", format!("{size:x}")),
            Some('X') => ("0X", format!("{size:X}")),
            _ => ("", size.to_string()),
        };
        let digits = format!("{digits:0>0$}", self.checked_precision(0)?);
        self.number(number < 0, if self.is_alternate { base } else { "" }, &digits, "")
    }

    pub(super) fn character(&self, code: i128) -> Result<String> {
        let character = u32::try_from(code).ok().and_then(char::from_u32);
        let character = character.ok_or_else(|| error!("%c arg not in range(0x110000)"))?;
        self.pad("", &character.to_string(), '>')
    }

    fn checked_precision(&self, default: usize) -> Result<usize> {
        match self.precision.unwrap_or(default) {
            precision @ ..=MAX_PRECISION => Ok(precision),
            _ => fail!("a precision is over {MAX_PRECISION} digits"),
        }
    }

    pub(super) fn float(&self, number: f64) -> Result<String> {
        let (size, precision) = (number.abs(), self.checked_precision(6)?);
        let mut text = match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            _ if !size.is_finite() => print::float(size),
            Some('f') => format!("{size:.precision$}"),
            Some('%') => format!("{:.precision$}", size * 100.0),
            Some('e') => {
                let (digits, exponent) = scientific(size, precision);
                format!("{digits}e{exponent:+03}")
            }
            None if self.precision.is_none() => print::float(size),
            _ => self.general(size, precision.max(1)),
        };
        if self.is_alternate && size.is_finite() && !text.contains('.') {
            text.insert(text.find('e').unwrap_or(text.len()), '.');
        }
        match self.kind {
            Some('%') => text.push('%'),
            Some('E' | 'F' | 'G') => text.make_ascii_uppercase(),
            _ => {}
        }
        let whole = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
        let is_negative = number.is_sign_negative() && !number.is_nan();
        self.number(is_negative, "", &text[..whole], &text[whole..])
    }

    /// The kind `g`. With no kind at all, a whole number keeps its `.0`.
    fn general(&self, size: f64, significant: usize) -> String {
        let trimmed = |digits: String| match digits.contains('.') && !self.is_alternate {
            true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => digits,
        };
        let (digits, exponent) = scientific(size, significant - 1);
        let limit = significant as i32 - i32::from(self.kind.is_none());
        if exponent < -4 || exponent >= limit {
            return format!("{}e{exponent:+03}", trimmed(digits));
        }
        let fixed = trimmed(format!("{size:.*}", (significant as i32 - 1 - exponent) as usize));
        if self.kind.is_none() && !fixed.contains('.') { fixed + ".0" } else { fixed }
    }
}

fn scientific(size: f64, precision: usize) -> (String, i32) {
    let text = format!("{size:.precision$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), exponent.parse().unwrap_or(0))
}

/// Python's `format(value, spec)`.
fn format_value(value: &Value, text: &str) -> Result<String> {
    if text.is_empty() {
        return Ok(print::str(value)?.to_string());
    }
    let spec = Spec::parse(text, value.defined()?.as_float().is_some())?;
    let is_bare = spec.sign.is_none() && !spec.is_alternate && spec.grouping.is_none();
    let is_decimal = !matches!(spec.kind, Some('b' | 'o' | 'x' | 'X'));
    let groups = spec.grouping.is_none_or(|it| spec.kind != Some('n') && (it == '_' || is_decimal));
    let is_whole = spec.precision.is_none();
    match (value.as_str(), value.as_int(), value.as_float(), spec.kind) {
        (Some(text), _, _, None | Some('s')) if is_bare && spec.align != Some('=') => {
            spec.text(text)
        }
        (_, Some(code), _, Some('c')) if is_bare && is_whole => spec.character(code),
        (_, Some(number), _, None | Some('d' | 'n' | 'b' | 'o' | 'x' | 'X'))
            if groups && is_whole =>
        {
            spec.integer(number)
        }
        (_, _, Some(number), Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%')) => spec.float(number),
        (_, None, Some(number), None | Some('n')) if groups => spec.float(number),
        _ => fail!("Invalid format specifier '{text}' for object of type '{}'", value.type_name()),
    }
}

/// One call of `str.format`.
pub(super) struct Formatter<'a> {
    positional: &'a [Value],
    named: &'a Dict,
    /// Markup escapes what is put into it.
    escapes: bool,
    numbering: Numbering,
}

enum Numbering {
    /// So many `{}` have been filled.
    Automatic(usize),
    Manual,
}

impl<'a> Formatter<'a> {
    pub(super) fn format(
        template: &Value,
        positional: &'a [Value],
        named: &'a Dict,
    ) -> Result<Value> {
        let escapes = print::is_markup(template);
        let mut formatter = Self { positional, named, escapes, numbering: Numbering::Automatic(0) };
        // A field's spec may hold fields, but theirs may not.
        Ok(template.with_text(formatter.expand(template.expect_str()?, 2)?))
    }

    fn expand(&mut self, mut rest: &str, levels: u8) -> Result<String> {
        let mut out = String::new();
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            out.push_str(&rest[..at]);
            if let Some(after) = after.strip_prefix(brace) {
                out.push_str(brace);
                rest = after;
                continue;
            }
            let mut depth = 1;
            let end = after.find(|c| {
                depth += i32::from(c == '{') - i32::from(c == '}');
                depth == 0
            });
            let Some(end) = end.filter(|_| brace == "{" && levels > 0) else {
                return fail!("Single '{brace}' encountered in format string");
            };
            out.push_str(&self.field(&after[..end], levels - 1)?);
            budget::check_text(out.len())?;
            rest = &after[end + 1..];
        }
        Ok(out + rest)
    }

    /// Fills in `name!conversion:spec`.
    fn field(&mut self, field: &str, levels: u8) -> Result<String> {
        let mut is_in_brackets = false;
        let end = field.find(|c| {
            is_in_brackets = c == '[' || is_in_brackets && c != ']';
            !is_in_brackets && (c == '!' || c == ':')
        });
        let (name, rest) = field.split_at(end.unwrap_or(field.len()));
        let (conversion, spec) = rest.split_once(':').unwrap_or((rest, ""));
        let value = self.look_up(name)?;
        let value = match conversion {
            "" => value,
            "!s" => print::str(&value)?.into(),
            "!r" => print::repr(&value)?.into(),
            "!a" => print::ascii(&value)?.into(),
            _ => return fail!("Unknown conversion specifier {conversion}"),
        };
        let text = format_value(&value, &self.expand(spec, levels)?)?;
        Ok(if self.escapes && !print::is_markup(&value) { print::escape_text(&text) } else { text })
    }

    /// Finds a name such as `0`, `host.name` or `hosts[0]`.
    fn look_up(&mut self, name: &str) -> Result<Value> {
        let split = |path: &'_ str| path.find(['.', '[']).unwrap_or(path.len());
        let (first, mut path) = name.split_at(split(name));
        let index = match (first.parse::<usize>(), &mut self.numbering) {
            (_, Numbering::Automatic(filled)) if name.is_empty() => {
                Some(std::mem::replace(filled, *filled + 1))
            }
            (Ok(index), _) if !path.is_empty() => Some(index),
            (Ok(index), Numbering::Automatic(0) | Numbering::Manual) => {
                self.numbering = Numbering::Manual;
                Some(index)
            }
            (Err(_), _) if !name.is_empty() => None,
            _ => return fail!("cannot switch between manual and automatic field numbering"),
        };
        let found = match index {
            Some(index) => self.positional.get(index).cloned(),
            None => self.named.get(&first.into())?,
        };
        let mut value = found.ok_or_else(|| error!("format() has no argument for {{{name}}}"))?;
        while !path.is_empty() {
            let (key, found);
            if let Some(after) = path.strip_prefix('.') {
                (key, path) = after.split_at(split(after));
                found = access::dot(&value, &key.into())?;
            } else {
                let bracketed = path.strip_prefix('[').and_then(|after| after.split_once(']'));
                (key, path) = bracketed.ok_or_else(|| error!("Missing ']' in format string"))?;
                found = access::subscript(
                    &value,
                    &key.parse::<usize>().map_or(key.into(), Value::from),
                )?;
            }
            value = found.ok_or_else(|| Error::new(access::missing(&value, &key.into())))?;
        }
        Ok(value)
    }
}
