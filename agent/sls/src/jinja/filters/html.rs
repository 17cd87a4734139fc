//! Jinja's filters for HTML and URLs.

use skosh_data::regex::Flags;

use super::{
    Environment,
    Filter::{self, Aware, Bare},
};
use crate::jinja::{
    error::{Error, Result, fail},
    python::{Arguments, Value, number, print, text},
};

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "escape" | "e" => Bare(|value| print::escape(value).map(Value::Markup)),
        "forceescape" => {
            Bare(|value| Ok(Value::Markup(print::escape_text(&print::str(value)?).into())))
        }
        "safe" => Bare(|value| print::str(value).map(Value::Markup)),
        "striptags" => Bare(strip_tags),
        "xmlattr" => Aware(attributes),
        "urlencode" => Bare(url_encode),
        "urlize" => Aware(make_links),
        _ => return None,
    })
}

/// The text without what lies between these marks. One that is not closed stays.
fn without(text: &str, open: &str, close: &str) -> String {
    let (mut out, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(open)
        && let Some((_, after)) = rest[start..].split_once(close)
    {
        out.push_str(&rest[..start]);
        rest = after;
    }
    out + rest
}

fn strip_tags(value: &Value) -> Result<Value> {
    let bare = without(&without(&print::str(value)?, "<!--", "-->"), "<", ">");
    let words: Vec<&str> = bare.split(text::is_space).filter(|word| !word.is_empty()).collect();
    let joined = words.join(" ");
    let mut parts = joined.split('&');
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_once(';').unwrap_or((part, ""));
        let code = |digits, radix| u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
        let meant = match (name, name.strip_prefix('#')) {
            (_, Some(hex)) if hex.starts_with(['x', 'X']) => code(&hex[1..], 16),
            (_, Some(decimal)) => code(decimal, 10),
            ("amp", _) => Some('&'),
            ("lt", _) => Some('<'),
            ("gt", _) => Some('>'),
            ("quot", _) => Some('"'),
            ("apos", _) => Some('\''),
            ("nbsp", _) => Some('\u{a0}'),
            _ if name.chars().take(2).filter(char::is_ascii_alphabetic).count() == 2 => None,
            _ => {
                out.extend(["&", part]);
                continue;
            }
        };
        let Some(meant) = meant.filter(|c| !c.is_control() || c.is_ascii_whitespace()) else {
            return fail!("the entity '&{name}' is not supported");
        };
        out.push(meant);
        out.push_str(rest);
    }
    Ok(out.into())
}

fn attributes(environment: &Environment, dict: &Value, arguments: Arguments) -> Result<Value> {
    let begins_with_space = arguments.bind(["autospace"])?[0].flag(true)?;
    let is_given =
        |(_, value): &(Value, Value)| !matches!(value, Value::None | Value::Undefined(_));
    let attribute = |(name, value): (Value, Value)| {
        if name
            .expect_str()?
            .contains(|c: char| c.is_ascii() && c.is_whitespace() || "/>=".contains(c))
        {
            return fail!("Invalid character in attribute name: {}", print::repr(&name)?);
        }
        Ok(format!(" {}=\"{}\"", print::escape(&name)?, print::escape(&value)?))
    };
    let all =
        text::join(dict.expect_dict()?.pairs()?.into_iter().filter(is_given).map(attribute), "")?;
    Ok(environment.safe(if begins_with_space { all } else { all.trim_start().to_owned() }))
}

fn url_encode(value: &Value) -> Result<Value> {
    let quote = |value: &Value, is_query: bool| {
        let text =
            if let Value::Bytes(_) = value { value.clone() } else { print::str(value)?.into() };
        let spelt = |byte: &u8| match char::from(*byte) {
            ' ' if is_query => "+".into(),
            c if c.is_ascii_alphanumeric() || "_.-~".contains(c) || c == '/' && !is_query => {
                c.into()
            }
            _ => format!("%{byte:02X}"),
        };
        Ok(text.expect_bytes()?.iter().map(spelt).collect::<String>())
    };
    if value.as_str().is_some() || !value.is_iterable() {
        return quote(value, false).map(Value::from);
    }
    let pair = |(key, value)| Ok(format!("{}={}", quote(&key, true)?, quote(&value, true)?));
    text::join(value.pairs()?.into_iter().map(pair), "&").map(Value::from)
}

/// What Jinja takes for the address of a web page.
const WEB_ADDRESS: &str = r"(?ix)
    (?: (?:https?://|www\.) (?:[\w%-]+\.)* (?:[a-z]{2,63}|xn--[\w%]{2,59})
      | (?:[\w%-]{2,63}\.)+ (?:com|net|int|edu|gov|org|info|mil)
      | https?:// (?: \d{1,3}(?:\.\d{1,3}){3} | \[ (?:[\da-f]{0,4}:){2} (?:[\da-f]{0,4}:?){1,6} \] ) )
    (?::\d{1,5})? (?:[/?\#]\S*)?";
const MAIL_ADDRESS: &str = r"\S+@\w[\w.-]*\.\w+";

fn make_links(environment: &Environment, value: &Value, arguments: Arguments) -> Result<Value> {
    let [limit, no_follow, target, relation, schemes] =
        arguments.bind(["trim_url_limit", "nofollow", "target", "rel", "extra_schemes"])?;
    schemes.refuse()?;
    let mut relations: Vec<&str> =
        relation.optional_text()?.unwrap_or_default().split_whitespace().collect();
    relations.extend(no_follow.flag(false)?.then_some("nofollow").into_iter().chain(["noopener"]));
    relations.sort_unstable();
    relations.dedup();
    let mut extra = format!(" rel=\"{}\"", print::escape_text(&relations.join(" ")));
    if target.flag(false)? {
        extra += &format!(" target=\"{}\"", print::escape(target.value()?)?);
    }
    let limit = limit.optional_int()?.map_or(usize::MAX, number::count);
    let is = |pattern, text: &str| {
        let regex = environment.patterns.compile(pattern, Flags::NONE)?;
        regex.fullmatch(text).map(|found| found.is_some()).map_err(Error::new)
    };
    let link = |word: &str| {
        let (head, middle, tail) = split_punctuation(word);
        let mail = middle.strip_prefix("mailto:").or(Some(middle)
            .filter(|it| !it.contains(':') && !it.starts_with("www.") && !it.starts_with('@')));
        if is(WEB_ADDRESS, middle)? {
            let scheme = if middle.starts_with("http://") || middle.starts_with("https://") {
                ""
            } else {
                "https://"
            };
            let shown: String = middle.chars().take(limit).collect();
            let dots = if shown.len() < middle.len() { "..." } else { "" };
            return Ok(format!(
                "{head}<a href=\"{scheme}{middle}\"{extra}>{shown}{dots}</a>{tail}"
            ));
        }
        Ok(match mail {
            Some(mail) if is(MAIL_ADDRESS, mail)? => {
                format!("{head}<a href=\"mailto:{mail}\">{mail}</a>{tail}")
            }
            _ => word.to_owned(),
        })
    };
    let escaped = print::escape(value)?;
    Ok(environment.safe(text::join(escaped.split_inclusive(text::is_space).map(link), "")?))
}

/// Parts a word from the brackets and punctuation around it. A bracket that the word has opened
/// stays with it.
fn split_punctuation(word: &str) -> (&str, &str, &str) {
    let (mut start, mut end) = (0, word.trim_end_matches(text::is_space).len());
    while let Some(mark) =
        ["(", "<", "&lt;"].iter().find(|mark| word[start..end].starts_with(**mark))
    {
        start += mark.len();
    }
    while let Some(mark) =
        [")", ">", ".", ",", "&gt;"].iter().find(|mark| word[start..end].ends_with(**mark))
    {
        end -= mark.len();
    }
    for (open, close) in [("(", ")"), ("<", ">"), ("&lt;", "&gt;")] {
        let opened = word[start..end].matches(open).count();
        if opened > word[start..end].matches(close).count() {
            end += word[end..]
                .match_indices(close)
                .take(opened)
                .last()
                .map_or(0, |(at, _)| at + close.len());
        }
    }
    (&word[..start], &word[start..end], &word[end..])
}
