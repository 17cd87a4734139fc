//! Fills in slots, such as `__slot__:salt:user.info(www).home ~ /site`.

use skosh_api::plan::{LowState, slots};
use skosh_data::{
    args::Arguments,
    text::quoted,
    traverse,
    value::{Map, Value},
};

use super::{State, StateError};
use crate::job::arguments::text;

/// The conditions have been tested by now, and fill in their own slots.
const CONDITIONS: [&str; 3] = ["onlyif", "unless", "creates"];

/// Gives the state back with the value of each slot in its name and arguments.
pub(super) fn fill(state: &State<'_>, mut low: LowState) -> Result<LowState, StateError> {
    let mut name = Value::from(low.name);
    fill_value(state, &mut name)?;
    for (key, value) in &mut low.arguments.0 {
        if !key.as_str().is_some_and(|key| CONDITIONS.contains(&key)) {
            fill_value(state, value)?;
        }
    }
    Ok(LowState { name: text(&name), ..low })
}

pub(super) fn fill_value(state: &State<'_>, value: &mut Value) -> Result<(), StateError> {
    slots::fill(value, &|slot| evaluate(state, slot))
}

/// Salt leaves a slot that it cannot evaluate in place, as text. Here that fails the state.
fn evaluate(state: &State<'_>, slot: &str) -> Result<Value, StateError> {
    let Some(Slot { function, arguments, path, suffix }) = Slot::parse(slot) else {
        let slot = quoted(&[slots::PREFIX, slot].concat());
        return Err(format!(
            "The slot {slot} is not of the form __slot__:salt:MODULE.FUNCTION(...)"
        )
        .into());
    };
    let mut value = state.call(function, arguments.positional, arguments.named)?.value;
    if let Some(path) = path {
        value = traverse::get(&value, path, ".").cloned().unwrap_or_default();
    }
    if let Value::Str(text) = &mut value {
        text.push_str(suffix);
    }
    Ok(value)
}

#[derive(Debug, PartialEq)]
struct Slot<'a> {
    function: &'a str,
    /// Every argument is text.
    arguments: Arguments,
    /// The part of the return to take.
    path: Option<&'a str>,
    suffix: &'a str,
}

impl<'a> Slot<'a> {
    fn parse(slot: &'a str) -> Option<Self> {
        let (function, rest) = slot.strip_prefix("salt:")?.split_once('(')?;
        let (arguments, rest) = parse_arguments(rest)?;
        let (path, suffix) = rest.split_once('~').unwrap_or((rest, ""));
        let suffix = suffix.trim();
        let unquoted = |quote| suffix.strip_prefix(quote)?.strip_suffix(quote);
        Some(Self {
            function: function.trim(),
            arguments,
            path: path.split_once('.').map(|(_, path)| path.trim()),
            suffix: unquoted('"').or(unquoted('\'')).unwrap_or(suffix),
        })
    }
}

/// Reads up to the closing bracket, and returns what follows it. As in Salt, space counts only
/// within quotes.
fn parse_arguments(text: &str) -> Option<(Arguments, &str)> {
    let (mut positional, mut named) = (Vec::new(), Map::new());
    let (mut key, mut word, mut depth) = (None, String::new(), 0_usize);
    let mut rest = text.chars();
    loop {
        match rest.next()? {
            end @ (',' | ')') if depth == 0 => {
                match (key.take(), std::mem::take(&mut word)) {
                    (Some(key), value) => named.insert(key, value),
                    (None, value) => positional.extend((!value.is_empty()).then(|| value.into())),
                }
                if end == ')' {
                    return Some((Arguments { positional, named }, rest.as_str()));
                }
            }
            '=' if depth == 0 => key = Some(std::mem::take(&mut word)),
            quote @ ('"' | '\'') => read_quoted(&mut rest, quote, &mut word)?,
            '\\' => word.push(rest.next()?),
            space if space.is_ascii_whitespace() => {}
            other => {
                depth += usize::from("([{".contains(other));
                depth = depth.checked_sub(usize::from(")]}".contains(other)))?;
                word.push(other);
            }
        }
    }
}

/// A backslash escapes only the quote and itself.
fn read_quoted(rest: &mut std::str::Chars<'_>, quote: char, word: &mut String) -> Option<()> {
    loop {
        match rest.next()? {
            '\\' if rest.as_str().starts_with([quote, '\\']) => word.extend(rest.next()),
            end if end == quote => return Some(()),
            other => word.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_is_read_as_salt_reads_it() {
        let slot =
            Slot::parse(r#"salt:cmd.run('echo \'a\' \n', b c, cwd = /tmp, env=[x, y]).a.b ~ " z""#);
        let positional = vec![r"echo 'a' \n".into(), "bc".into()];
        let named = Map(vec![("cwd".into(), "/tmp".into()), ("env".into(), "[x,y]".into())]);
        let arguments = Arguments { positional, named };
        assert_eq!(
            slot,
            Some(Slot { function: "cmd.run", arguments, path: Some("a.b"), suffix: " z" })
        );
        for malformed in ["salt:a.b", "other:a.b()", "salt:a.b(", "salt:a.b(')", "salt:a.b(])"] {
            assert_eq!(Slot::parse(malformed), None, "{malformed}");
        }
    }
}
