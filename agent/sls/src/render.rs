//! From the text of an SLS file to its data, through the renderers that its first line names.

use skosh_data::{
    value::{Map, Value},
    yaml,
};

use crate::{
    jinja::{Jinja, Rendered, parse_json},
    tree,
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Pipeline {
    pub(crate) jinja: bool,
    pub(crate) json: bool,
}

impl Pipeline {
    pub(crate) fn of(text: &str) -> Result<Self, String> {
        let line = text.lines().next().and_then(|line| line.strip_prefix("#!"));
        // `#!/usr/bin/env ...` is only a comment to Salt.
        let line = line.filter(|line| !line.starts_with('/')).unwrap_or("jinja|yaml");
        let names: Vec<&str> = line.split('|').map(str::trim).collect();
        match names[..] {
            ["jinja", "yaml"] | ["yaml_jinja"] => Ok(Self { jinja: true, json: false }),
            ["jinja", "json"] | ["json_jinja"] => Ok(Self { jinja: true, json: true }),
            [format @ ("yaml" | "json")] => Ok(Self { jinja: false, json: format == "json" }),
            _ => Err(format!("the renderer '{}' is not supported", line.trim())),
        }
    }
}

/// `variables` are beside those that name the file. An error names the file and the line.
pub(crate) fn data(
    jinja: &mut Jinja,
    env: &str,
    sls: &str,
    (path, text): &(String, String),
    mut variables: Map,
) -> Result<Value, String> {
    let pipeline = Pipeline::of(text).map_err(|error| format!("{path}, line 1: {error}"))?;
    // Blanked and not cut, so that lines keep their numbers.
    let text = if text.starts_with("#!") { text.trim_start_matches(|c| c != '\n') } else { text };
    let rendered = if pipeline.jinja {
        variables.insert("sls", sls);
        variables.insert("tplpath", path.as_str());
        let spellings =
            [("slspath", "/"), ("slsdotpath", "."), ("slscolonpath", ":"), ("sls_path", "_")];
        for (name, separator) in spellings {
            variables.insert(name, tree::directory_of(path).replace('/', separator));
        }
        jinja.render(env, path, text, &variables)?
    } else {
        Rendered::as_is(text.to_owned())
    };
    if pipeline.json {
        return parse_json(&rendered.text).map_err(|error| format!("{path}: {error}"));
    }
    yaml::load(&rendered.text).map_err(|error| {
        let (path, line) = rendered.origin(error.line).unwrap_or((path, error.line));
        format!("{path}, line {line}: {}", error.message)
    })
}

/// Python's falsehood, by which Salt takes a file to be empty.
pub(crate) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Nil | Value::Bool(false) | Value::Int(0) => true,
        Value::List(items) => items.is_empty(),
        Value::Map(map) => map.is_empty(),
        _ => value.as_str() == Some(""),
    }
}

/// Salt's `dictupdate.update`, as pillar is merged.
pub(crate) fn merge(target: &mut Map, source: Map) {
    for (key, new) in source.0 {
        match (target.0.iter_mut().find(|(name, _)| *name == key), new) {
            (Some((_, Value::Map(old))), Value::Map(new)) => merge(old, new),
            (Some((_, old)), new) => *old = new,
            (None, new) => target.0.push((key, new)),
        }
    }
}

/// The key and value of a list item such as `- name: x`.
pub(crate) fn entry(item: &Value) -> Option<(&str, &Value)> {
    let (key, value) = item.as_map()?.iter().next()?;
    Some((key.as_str()?, value))
}
