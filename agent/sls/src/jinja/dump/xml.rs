//! Salt's `xml` filter: a dict is an element, its plain entries are attributes, and a list repeats
//! its element.

use crate::jinja::{
    error::{Result, fail},
    python::{Value, print},
};

pub(crate) fn dump(value: &Value) -> Result<String> {
    // Salt keeps only the last of several roots.
    let Some((name, root)) = value.expect_dict()?.pairs()?.pop() else {
        return fail!("an empty dict cannot be rendered as XML");
    };
    if let Value::List(_) = root {
        return fail!("a list as the root of XML is not supported");
    }
    let mut out = String::from("<?xml version=\"1.0\" ?>\n");
    element(&mut out, &name, &root, 0).map(|()| out)
}

fn escape(value: &Value) -> Result<String> {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
    let text = print::str(value)?.to_string();
    Ok(entities.into_iter().fold(text, |text, (c, entity)| text.replace(c, entity)))
}

fn checked_name(name: &Value) -> Result<&str> {
    let name = name.expect_str()?;
    let is_valid = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    if is_valid { Ok(name) } else { fail!("'{name}' is not supported as a name in XML") }
}

fn element(out: &mut String, name: &Value, value: &Value, depth: usize) -> Result<()> {
    print::check_size(out)?;
    let (tag, indent) = (checked_name(name)?, " ".repeat(depth));
    let entries = match value.defined()? {
        Value::List(items) => {
            return items.read().iter().try_for_each(|item| element(out, name, item, depth));
        }
        Value::Dict(dict) => dict.pairs()?,
        _ if value.as_str() == Some("") => Vec::new(),
        _ if value.as_str().is_some() || value.as_float().is_some() => {
            out.push_str(&format!("{indent}<{tag}>{}</{tag}>\n", escape(value)?));
            return Ok(());
        }
        _ => return fail!("Value is not a dict or list. Cannot render as XML"),
    };
    let is_child = |(_, value): &(Value, Value)| matches!(value, Value::List(_) | Value::Dict(_));
    let (children, attributes): (Vec<_>, Vec<_>) = entries.into_iter().partition(is_child);
    out.push_str(&format!("{indent}<{tag}"));
    for (name, value) in &attributes {
        out.push_str(&format!(" {}=\"{}\"", checked_name(name)?, escape(value)?));
    }
    if children.is_empty() {
        out.push_str("/>\n");
        return Ok(());
    }
    out.push_str(">\n");
    children.iter().try_for_each(|(name, child)| element(out, name, child, depth + 1))?;
    out.push_str(&format!("{indent}</{tag}>\n"));
    Ok(())
}
