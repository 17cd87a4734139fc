//! Python's `text % values`.

use std::{iter::Peekable, str::Chars};

use super::{
    Value, access,
    format::{Spec, read_count},
    number, print,
};
use crate::jinja::{
    budget,
    error::{Result, error, fail},
};

pub(crate) fn format(template: &Value, values: &Value) -> Result<Value> {
    let mut unused = match values {
        Value::Tuple(items) => items.read().to_vec().into_iter(),
        _ => vec![values.clone()].into_iter(),
    };
    let (mut rest, mut out) = (template.expect_str()?.chars().peekable(), String::new());
    while let Some(c) = rest.next() {
        if c != '%' || rest.next_if_eq(&'%').is_some() {
            out.push(c);
            continue;
        }
        if rest.next_if_eq(&'(').is_some() {
            let key = read_key(&mut rest);
            let found = values.expect_dict()?.get(&key.as_str().into())?;
            unused =
                vec![found.ok_or_else(|| error!("the mapping has no key '{key}'"))?].into_iter();
        }
        let mut next =
            || unused.next().ok_or_else(|| error!("not enough arguments for format string"));
        let spec = read_spec(&mut rest, &mut next)?;
        out.push_str(&convert(spec, &next()?, print::is_markup(template))?);
        budget::check_text(out.len())?;
    }
    // Python does not mind if it leaves unused what it takes for a mapping: anything with items.
    let is_sequence = access::is_indexed(values) && !matches!(values, Value::Tuple(_));
    let is_mapping = values.as_str().is_none() && is_sequence || matches!(values, Value::Dict(_));
    if unused.len() > 0 && !is_mapping {
        return fail!("not all arguments converted during string formatting");
    }
    Ok(template.with_text(out))
}

fn read_key(rest: &mut Peekable<Chars>) -> String {
    let mut depth = 1;
    let is_inside = |c: &char| {
        depth += i32::from(*c == '(') - i32::from(*c == ')');
        depth > 0
    };
    rest.take_while(is_inside).collect()
}

/// `next` gives the value for a width or precision that is written as `*`.
fn read_spec(rest: &mut Peekable<Chars>, next: &mut impl FnMut() -> Result<Value>) -> Result<Spec> {
    let flags: String = std::iter::from_fn(|| rest.next_if(|c| "-+ #0".contains(*c))).collect();
    let mut count = |rest: &mut Peekable<Chars>| match rest.next_if_eq(&'*') {
        Some(_) => next()?.expect_int(),
        None => Ok(read_count(rest).unwrap_or(0) as i128),
    };
    let width = count(rest)?;
    let precision = rest.next_if_eq(&'.').map(|_| count(rest)).transpose()?.map(number::count);
    rest.next_if(|c| "hlL".contains(*c));
    let kind = rest.next().ok_or_else(|| error!("incomplete format"))?;
    let (fill, align) = if flags.contains('-') || width < 0 {
        (' ', '<')
    } else if flags.contains('0') && !"srac".contains(kind) {
        ('0', '=')
    } else {
        (' ', '>')
    };
    Ok(Spec {
        fill: Some(fill),
        align: Some(align),
        sign: ['+', ' '].into_iter().find(|sign| flags.contains(*sign)),
        is_alternate: flags.contains('#'),
        width: number::count(width.saturating_abs()),
        grouping: None,
        precision,
        kind: Some(kind),
    })
}

fn convert(spec: Spec, value: &Value, escapes: bool) -> Result<String> {
    let safe = |text: String| if escapes { print::escape_text(&text) } else { text };
    let real = || value.as_float().ok_or_else(|| value.is_not("a real number"));
    match spec.kind.unwrap_or_default() {
        's' if escapes => spec.text(&print::escape(value)?),
        's' => spec.text(&print::str(value)?),
        'r' => spec.text(&safe(print::repr(value)?)),
        'a' => spec.text(&safe(print::ascii(value)?)),
        'c' => match value.as_str() {
            Some(text) if text.chars().count() == 1 => Spec { precision: None, ..spec }.text(text),
            _ => spec.character(value.expect_int()?),
        },
        'd' | 'i' | 'u' => spec.integer(real().and_then(|_| number::int(value))?),
        'o' | 'x' | 'X' => spec.integer(value.expect_int()?),
        'e' | 'E' | 'f' | 'F' | 'g' | 'G' => spec.float(real()?),
        other => fail!("unsupported format character '{other}'"),
    }
}
