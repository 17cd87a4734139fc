//! The filters that work on plain text.

use super::{
    Environment,
    Filter::{self, Aware, Bare, Plain},
    Wrapper,
};
use crate::jinja::{
    error::{Result, error, fail},
    python::{
        Arguments, Value, methods, number,
        operators::{self, Operator},
        percent, print,
        text::{self, Side, is_space},
    },
};

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "string" => Bare(|value| changed(value, str::to_owned)),
        "lower" => Bare(|value| changed(value, str::to_lowercase)),
        "upper" => Bare(|value| changed(value, str::to_uppercase)),
        "capitalize" => Bare(|value| changed(value, text::capitalize)),
        "title" => Bare(|value| Ok(title(&print::str(value)?).into())),
        "trim" => Plain(|value, arguments| {
            let [characters] = arguments.bind(["chars"])?;
            Ok(value.with_text(text::strip(
                &print::str(value)?,
                characters.optional_text()?,
                Side::Both,
            )))
        }),
        "center" => Plain(|value, arguments| {
            let width = number::count(arguments.bind(["width"])?[0].int_or(80)?);
            Ok(value.with_text(text::pad(&print::str(value)?, width, ' ', Side::Both)?))
        }),
        "replace" => Aware(replace),
        "format" => Plain(format),
        "indent" => Plain(indent),
        "truncate" => Plain(truncate),
        "wordwrap" => Aware(wrap_words),
        "wordcount" => Bare(|value| {
            Ok(print::str(value)?
                .split(|c| !text::is_word(c))
                .filter(|it| !it.is_empty())
                .count()
                .into())
        }),
        "skip" => Bare(|_| Ok("".into())),
        "quote" => Bare(shell_quote),
        "contains_whitespace" => Bare(|value| Ok(value.expect_str()?.contains(is_space).into())),
        "to_bytes" => Plain(|value, arguments| match value {
            Value::Bytes(_) => Ok(value.clone()),
            _ => methods::encode(value.expect_str()?, arguments),
        }),
        "to_snake_case" => Bare(snake_case),
        "to_camelcase" => Plain(|value, arguments| {
            let is_upper = arguments.bind(["uppercamel"])?[0].flag(false)?;
            let word = |(index, word): (usize, &str)| match index > 0 || is_upper {
                true => text::capitalize(word),
                false => word.to_owned(),
            };
            Ok(value.expect_str()?.split('_').enumerate().map(word).collect::<String>().into())
        }),
        "path_join" => Aware(|environment, first, mut others| {
            let is_posix = others.take("use_posixpath").flag(false)?;
            let parts = [vec![first.clone()], others.rest()?].concat();
            let parts = parts.iter().map(Value::expect_str).collect::<Result<Vec<_>>>()?;
            if is_posix || !environment.salt.globals()?.is_windows() {
                return Ok(join_paths(&parts).into());
            }
            let parts: Vec<String> = parts.iter().map(|part| part.replace('\\', "/")).collect();
            Ok(join_paths(&parts).replace('/', "\\").into())
        }),
        _ => return None,
    })
}

/// The value as text, after a change. Markup stays markup.
fn changed(value: &Value, change: fn(&str) -> String) -> Result<Value> {
    Ok(value.with_text(change(&print::str(value)?)))
}

/// Unlike Python's method, this begins a word only after a space, a hyphen or a bracket.
fn title(text: &str) -> String {
    let word = |word: &str| {
        let (first, rest) = word.split_at(word.chars().next().map_or(0, char::len_utf8));
        first.to_uppercase() + &rest.to_lowercase()
    };
    text.split_inclusive(|c| is_space(c) || "-({[<".contains(c)).map(word).collect()
}

fn replace(environment: &Environment, value: &Value, arguments: Arguments) -> Result<Value> {
    let [old, new, count] = arguments.bind(["old", "new", "count"])?;
    let (old, new, count) = (old.value()?, new.value()?, count.optional_int()?.unwrap_or(-1));
    let is_markup = environment.escapes && [value, old, new].into_iter().any(print::is_markup);
    let spell = if is_markup { print::escape } else { print::str };
    let replaced = text::replace(&spell(value)?, &print::str(old)?, &spell(new)?, count)?;
    Ok(if is_markup { Value::Markup(replaced.into()) } else { replaced.into() })
}

fn format(value: &Value, Arguments { positional, named }: Arguments) -> Result<Value> {
    let values = match (positional.is_empty(), named.is_empty()) {
        (_, true) => Value::tuple(positional)?,
        (true, false) => Value::dict(named)?,
        (false, false) => {
            return fail!("can't handle positional and keyword arguments at the same time");
        }
    };
    percent::format(&value.with_text(print::str(value)?), &values)
}

fn indent(value: &Value, arguments: Arguments) -> Result<Value> {
    let [width, first, blank, old_first] =
        arguments.bind(["width", "first", "blank", "indentfirst"])?;
    let margin = match width.or(4) {
        width if width.as_str().is_some() => print::str(&width)?,
        width => print::str(&operators::repeated(&" ".into(), width.expect_int()?)?)?,
    };
    let (first, blank) = (old_first.flag(first.flag(false)?)?, blank.flag(false)?);
    let whole = format!("{}\n", value.expect_str()?);
    let lines = text::lines(&whole).enumerate().map(|(index, (line, _))| {
        let is_indented = if index == 0 { first } else { blank || !line.is_empty() };
        operators::joined(if is_indented { &margin } else { "" }, line)
    });
    Ok(value.with_text(text::join(lines, "\n")?))
}

fn truncate(value: &Value, arguments: Arguments) -> Result<Value> {
    let [length, cuts_words, end, leeway] =
        arguments.bind(["length", "killwords", "end", "leeway"])?;
    let (length, end, leeway) =
        (length.int_or(255)?, end.or("..."), leeway.optional_int()?.unwrap_or(5));
    let Some(room) =
        number::count(length).checked_sub(end.len()?).filter(|_| length >= 0 && leeway >= 0)
    else {
        return fail!("expected length >= {} and leeway >= 0", end.len()?);
    };
    if value.len()? <= number::count(length.saturating_add(leeway)) {
        return Ok(value.clone());
    }
    let kept: String = value.expect_str()?.chars().take(room).collect();
    let words = if cuts_words.flag(false)? { None } else { kept.rsplit_once(' ') };
    Operator::Add.apply(&value.with_text(words.map_or(&*kept, |(words, _)| words)), &end)
}

fn wrap_words(environment: &Environment, value: &Value, arguments: Arguments) -> Result<Value> {
    let [width, long_words, separator, hyphens] =
        arguments.bind(["width", "break_long_words", "wrapstring", "break_on_hyphens"])?;
    let wrapper = Wrapper {
        width: number::count(width.int_or(79)?),
        breaks_long_words: long_words.flag(true)?,
        breaks_on_hyphens: hyphens.flag(true)?,
    };
    let separator = separator.optional_text()?.unwrap_or(environment.newline);
    let paragraph = |(line, _)| text::join(wrapper.wrap(line)?.into_iter().map(Ok), separator);
    text::join(text::lines(value.expect_str()?).map(paragraph), separator).map(Value::from)
}

fn shell_quote(value: &Value) -> Result<Value> {
    let text = if value.is_true()? { value.expect_str()? } else { "" };
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return Ok(value.clone());
    }
    // Salt garbles markup here, by escaping the quotes as HTML.
    Ok(format!("'{}'", text.replace('\'', "'\"'\"'")).into())
}

fn snake_case(value: &Value) -> Result<Value> {
    let letters: Vec<char> = value.expect_str()?.chars().collect();
    let first = letters.first().ok_or_else(|| error!("string index out of range"))?;
    let mut out: String = first.to_lowercase().collect();
    for (index, letter) in letters.iter().enumerate().skip(1) {
        let is_lower = |index: usize| letters.get(index).is_some_and(|it| it.is_lowercase());
        let begins_word = letter.is_uppercase() && (is_lower(index - 1) || is_lower(index + 1));
        out.extend(begins_word.then_some('_').into_iter().chain(letter.to_lowercase()));
    }
    Ok(out.into())
}

/// Joins paths. As in Salt, no later part can climb out of those before it.
pub(crate) fn join_paths(parts: &[impl AsRef<str>]) -> String {
    let mut normal = parts.iter().map(|part| text::normal_path(part.as_ref()));
    let mut path = normal.next().unwrap_or_default();
    for part in normal.map(|part| part.trim_start_matches('/').replace('\\', "/")) {
        for name in part.split('/').skip_while(|name| *name == "..") {
            path.extend([if path.ends_with('/') { "" } else { "/" }, name]);
        }
    }
    text::normal_path(&path)
}
