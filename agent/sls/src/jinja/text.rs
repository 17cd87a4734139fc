//! The filters that work on text, with Python's spelling of regular expressions.

use fancy_regex::{Captures, Regex};
use minijinja::Value;

use super::{
    Result,
    arguments::{Argument, bind},
    data, fail,
};
use crate::{MAX_TEXT, error::invalid};

/// Call this before building a text, since the engine counts its size only afterwards.
pub(super) fn check_size(len: usize) -> Result<()> {
    if len > MAX_TEXT { fail(format!("a text is longer than {MAX_TEXT} bytes")) } else { Ok(()) }
}

fn width(argument: &Argument, default: i64) -> Result<usize> {
    Ok(argument.int_or(default)?.clamp(0, MAX_TEXT as i64) as usize)
}

pub(super) fn indent(args: &[Value]) -> Result<Value> {
    let [text, by, first, blank, old_first] =
        bind(args, ["s", "width", "first", "blank", "indentfirst"])?;
    let text = text.text()?;
    let pad = by.text().map(str::to_owned).or_else(|_| width(&by, 4).map(|by| " ".repeat(by)))?;
    let mut out = String::new();
    for (number, line) in text.split('\n').enumerate() {
        let padded = match number {
            0 => old_first.flag(first.flag(false)),
            _ => blank.flag(false) || !line.is_empty(),
        };
        out.extend([if number > 0 { "\n" } else { "" }, if padded { &pad } else { "" }, line]);
        check_size(out.len())?;
    }
    Ok(out.into())
}

pub(super) fn truncate(args: &[Value]) -> Result<Value> {
    let [text, len, cut_words, end, leeway] =
        bind(args, ["s", "length", "killwords", "end", "leeway"])?;
    let (text, len, end) = (text.text()?, width(&len, 255)?, end.text_or("...")?);
    if text.chars().count() <= len + width(&leeway, 5)? {
        return Ok(text.into());
    }
    let kept: String = text.chars().take(len.saturating_sub(end.chars().count())).collect();
    let words = kept.rsplit_once(' ').filter(|_| !cut_words.flag(false));
    Ok(format!("{}{end}", words.map_or(&*kept, |(words, _)| words)).into())
}

pub(super) fn center(args: &[Value]) -> Result<Value> {
    let [text, to] = bind(args, ["value", "width"])?;
    Ok(justify(&text.shown()?, "center", width(&to, 80)?, ' ').into())
}

/// Python's `ljust`, `rjust`, `center` or `zfill`.
pub(super) fn justify(text: &str, how: &str, width: usize, fill: char) -> String {
    let gap = width.saturating_sub(text.chars().count());
    let left = match how {
        "ljust" => 0,
        "center" => gap / 2 + (gap & width & 1),
        _ => gap,
    };
    let (sign, text) = text.split_at((how == "zfill" && text.starts_with(['+', '-'])).into());
    let fill = |count| fill.to_string().repeat(count);
    format!("{sign}{}{text}{}", fill(left), fill(gap - left))
}

pub(super) fn replace(args: &[Value]) -> Result<Value> {
    let [text, old, new, count] = bind(args, ["s", "old", "new", "count"])?;
    let (text, old, new) = (text.shown()?, old.shown()?, new.shown()?);
    let count = usize::try_from(count.int_or(-1)?).unwrap_or(usize::MAX);
    check_size(text.matches(&old).take(count).count().saturating_mul(new.len()))?;
    Ok(text.replacen(&old, &new, count).into())
}

pub(super) fn shell_quote(text: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c);
    if !text.is_empty() && text.chars().all(plain) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', "'\"'\"'"))
}

/// Joins paths. As in Salt, no later part can climb out of those before it.
pub(super) fn path_join(args: &[Value]) -> Result<Value> {
    let parts = args.iter().map(super::serialize::text).collect::<Result<Vec<_>>>()?;
    let root = if parts.first().is_some_and(|first| first.starts_with('/')) { "/" } else { "" };
    let mut path = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let mut kept = Vec::new();
        for name in part.split('/').filter(|name| !["", "."].contains(name)) {
            let climbs = name == "..";
            let undone = climbs && kept.pop_if(|last| *last != "..").is_some();
            if !climbs || !undone && index == 0 && root.is_empty() {
                kept.push(name);
            }
        }
        path.extend(kept);
    }
    Ok(format!("{root}{}", path.join("/")).into())
}

pub(super) fn regex_escape(text: &str) -> String {
    let special = |c| "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(c);
    text.chars().flat_map(|c| special(c).then_some('\\').into_iter().chain([c])).collect()
}

/// Compiles one of Python's patterns. `flags` are letters such as `i` and `m`.
pub(crate) fn regex(pattern: &str, flags: &str) -> std::result::Result<Regex, crate::Error> {
    let mut out = if flags.is_empty() { String::new() } else { format!("(?{flags})") };
    let (mut chars, mut class_len) = (pattern.chars(), None);
    while let Some(c) = chars.next() {
        match (c, class_len) {
            ('\\', _) => match chars.next() {
                Some('Z') => out.push_str("\\z"),
                Some(plain @ ('<' | '>')) => out.push(plain),
                next => out.extend([c].into_iter().chain(next)),
            },
            // Python's `$` also matches before a last line break.
            ('$', None) => out.push_str("(?:$|(?=\\n\\z))"),
            ('[' | '&' | '~', Some(_)) | (']', Some(0)) => out.extend(['\\', c]),
            _ => out.push(c),
        }
        class_len = match (c, class_len) {
            ('[', None) => Some(0),
            ('^', Some(0)) => Some(0),
            (']', Some(1..)) => None,
            (_, len) => len.map(|len| len + 1),
        };
    }
    Regex::new(&out).map_err(|error| invalid!("bad regular expression '{pattern}': {error}"))
}

fn compile(pattern: &Argument, ignore_case: &Argument, multiline: &Argument) -> Result<Regex> {
    let flags = [(ignore_case, "i"), (multiline, "m")];
    let flags: String = flags.iter().filter(|(on, _)| on.flag(false)).map(|flag| flag.1).collect();
    regex(pattern.text()?, &flags).or_else(fail)
}

/// The groups of the first match, or the match itself if it has none.
pub(super) fn regex_find(args: &[Value], at_start: bool) -> Result<Value> {
    let [text, pattern, case, lines] = bind(args, ["txt", "rgx", "ignorecase", "multiline"])?;
    let found = compile(&pattern, &case, &lines)?.captures(text.text()?);
    let found = found.or_else(|error| fail(error.to_string()))?;
    let is_anchored =
        |groups: &Captures<str>| !at_start || groups.get(0).is_some_and(|all| all.start() == 0);
    let Some(groups) = found.filter(is_anchored) else { return Ok(().into()) };
    let wanted = groups.iter().skip(usize::from(groups.len() > 1));
    Ok(data::tuple(wanted.map(|group| group.map(|group| group.as_str()).into()).collect()))
}

pub(super) fn regex_replace(args: &[Value]) -> Result<Value> {
    let [text, pattern, new, case, lines] =
        bind(args, ["txt", "rgx", "val", "ignorecase", "multiline"])?;
    let (text, mut out, mut done) = (text.text()?, String::new(), 0);
    for groups in compile(&pattern, &case, &lines)?.captures_iter(text) {
        let groups = groups.or_else(|error| fail(error.to_string()))?;
        let Some(all) = groups.get(0) else { continue };
        out.push_str(&text[done..all.start()]);
        substitute(new.text()?, &groups, &mut out)?;
        done = all.end();
    }
    Ok((out + &text[done..]).into())
}

fn substitute(template: &str, groups: &Captures<str>, out: &mut String) -> Result<()> {
    let mut chars = template.chars();
    while let Some(c) = chars.next() {
        check_size(out.len())?;
        if c != '\\' {
            out.push(c);
            continue;
        }
        let name: String = match chars.next() {
            Some(digit @ '1'..='9') => digit.into(),
            Some('g') => chars.by_ref().skip(1).take_while(|c| *c != '>').collect(),
            escape => {
                let known = [('n', '\n'), ('t', '\t'), ('r', '\r'), ('\\', '\\')];
                match known.iter().find(|(name, _)| Some(*name) == escape) {
                    Some((_, meant)) => out.push(*meant),
                    None => out.extend([c].into_iter().chain(escape)),
                }
                continue;
            }
        };
        let group = name.parse().map_or_else(|_| groups.name(&name), |index| groups.get(index));
        out.extend(group.map(|group| group.as_str()));
    }
    Ok(())
}
