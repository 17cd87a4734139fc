//! The methods of text.

use super::{Body, scalar};
use crate::jinja::{
    budget,
    error::{Result, error, fail},
    python::{
        Argument, Arguments, Value, access, compare, number, print,
        text::{self, Side, is_space},
    },
};

pub(super) fn method(name: &str) -> Option<Body<str>> {
    Some(match name {
        "lower" => |text, none| given(none, text.to_lowercase()),
        "upper" => |text, none| given(none, text.to_uppercase()),
        "casefold" => {
            |text, none| given(none, text.to_uppercase().to_lowercase().replace('ς', "σ"))
        }
        "capitalize" => |text, none| given(none, text::capitalize(text)),
        "title" => |text, none| given(none, text::title(text)),
        "swapcase" => |text, none| given(none, String::from_iter(text.chars().map(swap_case))),
        "islower" => |text, none| given(none, text::is_lower(text)),
        "isupper" => |text, none| given(none, text::is_upper(text)),
        "istitle" => |text, none| given(none, text::is_title(text)),
        "isascii" => |text, none| given(none, text.is_ascii()),
        "isspace" => |text, none| given(none, is_all(text, is_space)),
        "isalpha" => {
            |text, none| given(none, is_all(text, |c| c.is_alphabetic() && !c.is_numeric()))
        }
        "isalnum" => |text, none| given(none, is_all(text, char::is_alphanumeric)),
        "isnumeric" => |text, none| given(none, is_all(text, char::is_numeric)),
        "isdecimal" => |text, none| given(none, is_all(text, is_decimal)),
        "isdigit" => |text, none| given(none, is_all(text, is_digit)),
        "isprintable" => |text, none| given(none, is_printable(text)),
        "isidentifier" => |text, none| {
            given(none, is_all(text, text::is_word) && !text.starts_with(char::is_numeric))
        },
        "strip" => |text, arguments| strip(text, arguments, Side::Both),
        "lstrip" => |text, arguments| strip(text, arguments, Side::Left),
        "rstrip" => |text, arguments| strip(text, arguments, Side::Right),
        "removeprefix" => |text, prefix| {
            Ok(text.strip_prefix(prefix.one("prefix")?.expect_str()?).unwrap_or(text).into())
        },
        "removesuffix" => |text, suffix| {
            Ok(text.strip_suffix(suffix.one("suffix")?.expect_str()?).unwrap_or(text).into())
        },
        "center" => |text, arguments| pad(text, arguments, Side::Both),
        "ljust" => |text, arguments| pad(text, arguments, Side::Right),
        "rjust" => |text, arguments| pad(text, arguments, Side::Left),
        "zfill" => |text, width| {
            let (sign, digits) = text.split_at(text.starts_with(['+', '-']).into());
            let width = number::count(width.one("width")?.expect_int()?).saturating_sub(sign.len());
            Ok(format!("{sign}{}", text::pad(digits, width, '0', Side::Left)?).into())
        },
        "expandtabs" => expand_tabs,
        "startswith" => |text, arguments| has_affix(text, arguments, |a, b| a.starts_with(b)),
        "endswith" => |text, arguments| has_affix(text, arguments, |a, b| a.ends_with(b)),
        "find" => |text, wanted| Ok(find(text, wanted, |a, b| a.find(b))?.unwrap_or((-1).into())),
        "rfind" => |text, wanted| Ok(find(text, wanted, |a, b| a.rfind(b))?.unwrap_or((-1).into())),
        "index" => |text, wanted| found(find(text, wanted, |a, b| a.find(b))?),
        "rindex" => |text, wanted| found(find(text, wanted, |a, b| a.rfind(b))?),
        "count" => |text, arguments| {
            let [wanted, start, end] = arguments.bind(["sub", "start", "end"])?;
            let (wanted, part) = (wanted.text()?, window(text, &start, &end)?);
            Ok(part.map_or(0, |(_, part)| part.matches(wanted).count()).into())
        },
        "replace" => |text, arguments| {
            let [old, new, count] = arguments.bind(["old", "new", "count"])?;
            Ok(text::replace(text, old.text()?, new.text()?, count.int_or(-1)?)?.into())
        },
        "split" => |text, arguments| Value::list(split(text, arguments, Side::Left)?),
        "rsplit" => {
            |text, arguments| Value::list(split(text, arguments, Side::Right)?.into_iter().rev())
        }
        "splitlines" => |text, arguments| {
            let keeps_ends = arguments.bind(["keepends"])?[0].int_or(0)? != 0;
            let line = |(line, end)| [line, if keeps_ends { end } else { "" }].concat();
            Value::list(text::lines(text).map(line))
        },
        "partition" => |text, arguments| {
            let by = arguments.one("sep")?;
            let by = separator(&by)?;
            Value::tuple(text.split_once(by).map_or([text, "", ""], |(a, b)| [a, by, b]))
        },
        "rpartition" => |text, arguments| {
            let by = arguments.one("sep")?;
            let by = separator(&by)?;
            Value::tuple(text.rsplit_once(by).map_or(["", "", text], |(a, b)| [a, by, b]))
        },
        "encode" => scalar::encode,
        "maketrans" => make_table,
        "translate" => translate,
        _ => return None,
    })
}

/// The result of a method that takes no arguments.
fn given(arguments: Arguments, result: impl Into<Value>) -> Result<Value> {
    arguments.none().map(|()| result.into())
}

fn swap_case(c: char) -> String {
    if c.is_uppercase() { c.to_lowercase().collect() } else { c.to_uppercase().collect() }
}

fn is_all(text: &str, test: fn(char) -> bool) -> bool {
    !text.is_empty() && text.chars().all(test)
}

/// Rust knows only whether a character is numeric. This leaves out the blocks of fractions, raised
/// digits, Roman numerals and enclosed numbers.
fn is_decimal(c: char) -> bool {
    c.is_numeric() && !matches!(c, '\u{80}'..='\u{ff}' | '\u{2000}'..='\u{33ff}')
}

fn is_digit(c: char) -> bool {
    is_decimal(c) || matches!(c, '¹' | '²' | '³' | '⁰' | '⁴'..='⁹' | '₀'..='₉' | '①'..='⑨')
}

/// A character is printable if `repr` leaves it as it is.
fn is_printable(text: &str) -> bool {
    !print::quote(&text.replace(['\\', '\''], "")).contains('\\')
}

fn strip(text: &str, arguments: Arguments, side: Side) -> Result<Value> {
    let [characters] = arguments.bind(["chars"])?;
    Ok(text::strip(text, characters.optional_text()?, side).into())
}

fn pad(text: &str, arguments: Arguments, side: Side) -> Result<Value> {
    let [width, fill] = arguments.bind(["width", "fillchar"])?;
    let Ok(fill) = fill.text_or(" ")?.parse() else {
        return fail!("The fill character must be exactly one character long");
    };
    Ok(text::pad(text, number::count(width.int()?), fill, side)?.into())
}

fn expand_tabs(text: &str, arguments: Arguments) -> Result<Value> {
    let size = number::count(arguments.bind(["tabsize"])?[0].int_or(8)?);
    let (mut out, mut column) = (String::new(), 0usize);
    for c in text.chars() {
        if c == '\t' {
            let gap = column.checked_rem(size).map_or(0, |used| size - used);
            budget::check_text(out.len().saturating_add(gap))?;
            out.extend(std::iter::repeat_n(' ', gap));
            column += gap;
        } else {
            out.push(c);
            column = if c == '\n' || c == '\r' { 0 } else { column + 1 };
        }
    }
    Ok(out.into())
}

/// The part between two indices, and how many characters come before it. It is `None` if they cross.
fn window<'a>(text: &'a str, start: &Argument, end: &Argument) -> Result<Option<(usize, &'a str)>> {
    let (start, end) = (start.optional_int()?, end.optional_int()?);
    if start.is_none() && end.is_none() {
        return Ok(Some((0, text)));
    }
    let len = text.chars().count();
    if start.is_some_and(|start| start > len as i128) {
        return Ok(None);
    }
    let start = start.map_or(0, |start| access::bound(start, len));
    let end = end.map_or(len, |end| access::bound(end, len));
    let offset = |index| text.char_indices().nth(index).map_or(text.len(), |(at, _)| at);
    Ok(text.get(offset(start)..offset(end)).map(|part| (start, part)))
}

fn has_affix(text: &str, arguments: Arguments, has: fn(&str, &str) -> bool) -> Result<Value> {
    let [affix, start, end] = arguments.bind(["affix", "start", "end"])?;
    let part = window(text, &start, &end)?;
    let affixes = match affix.value()? {
        Value::Tuple(several) => several.read().to_vec(),
        one => vec![one.clone()],
    };
    let fits =
        |affix: &Value| affix.expect_str().map(|it| part.is_some_and(|(_, part)| has(part, it)));
    compare::any(&affixes, fits).map(Value::from)
}

fn find(
    text: &str,
    arguments: Arguments,
    search: fn(&str, &str) -> Option<usize>,
) -> Result<Option<Value>> {
    let [wanted, start, end] = arguments.bind(["sub", "start", "end"])?;
    let wanted = wanted.text()?;
    let Some((before, part)) = window(text, &start, &end)? else { return Ok(None) };
    Ok(search(part, wanted).map(|at| (before + part[..at].chars().count()).into()))
}

fn found(index: Option<Value>) -> Result<Value> {
    index.ok_or_else(|| error!("substring not found"))
}

fn separator(value: &Value) -> Result<&str> {
    Some(value.expect_str()?).filter(|it| !it.is_empty()).ok_or_else(|| error!("empty separator"))
}

/// The parts, in the order in which they are cut off from this side.
fn split(text: &str, arguments: Arguments, from: Side) -> Result<Vec<&str>> {
    let [by, most] = arguments.bind(["sep", "maxsplit"])?;
    let most = usize::try_from(most.int_or(-1)?).unwrap_or(usize::MAX).saturating_add(1);
    match (by.given().map(separator).transpose()?, from) {
        (Some(by), Side::Right) => return Ok(text.rsplitn(most, by).collect()),
        (Some(by), _) => return Ok(text.splitn(most, by).collect()),
        (None, _) => {}
    }
    let (mut parts, mut rest) = (Vec::new(), text::strip(text, None, from));
    while !rest.is_empty() {
        let cut = match from {
            _ if parts.len() + 1 == most => None,
            Side::Right => rest.rsplit_once(is_space).map(|(others, word)| (word, others)),
            _ => rest.split_once(is_space),
        };
        let (word, others) = cut.unwrap_or((rest, ""));
        parts.push(word);
        rest = text::strip(others, None, from);
    }
    Ok(parts)
}

pub(super) fn join(separator: &Value, arguments: Arguments) -> Result<Value> {
    let part = |item: &Value| match separator {
        Value::Markup(_) => print::escape(item),
        _ => item.expect_str().and_then(|_| print::str(item)),
    };
    let items = arguments.one("iterable")?.items()?;
    Ok(separator.with_text(text::join(items.iter().map(part), separator.expect_str()?)?))
}

fn code_point(c: char) -> Value {
    Value::Int(u32::from(c).into())
}

fn make_table(_: &str, arguments: Arguments) -> Result<Value> {
    let [from, to, deleted] = arguments.bind(["x", "y", "z"])?;
    if to.passed.is_none() {
        let entry = |(key, value): (Value, Value)| match key.as_str().map(str::parse) {
            Some(Ok(c)) => Ok((code_point(c), value)),
            _ => Ok((Value::Int(key.expect_int()?), value)),
        };
        let entries = from.value()?.expect_dict()?.pairs()?.into_iter().map(entry);
        return Value::dict(entries.collect::<Result<Vec<_>>>()?);
    }
    let (from, to) = (from.text()?.chars().map(code_point), to.text()?.chars().map(code_point));
    if from.clone().count() != to.clone().count() {
        return fail!("the first two maketrans arguments must have equal length");
    }
    let deleted = deleted.text_or("")?.chars().map(|c| (code_point(c), Value::None));
    Value::dict(from.zip(to).chain(deleted))
}

fn translate(text: &str, arguments: Arguments) -> Result<Value> {
    let table = arguments.one("table")?;
    let translated = |c: char| match table.expect_dict()?.get(&code_point(c))? {
        None => Ok(c.to_string()),
        Some(Value::None) => Ok(String::new()),
        Some(Value::Int(code)) => match u32::try_from(code).ok().and_then(char::from_u32) {
            Some(c) => Ok(c.to_string()),
            None => fail!("character mapping must be in range(0x110000)"),
        },
        Some(other) => other.expect_str().map(str::to_owned),
    };
    Ok(text::join(text.chars().map(translated), "")?.into())
}
