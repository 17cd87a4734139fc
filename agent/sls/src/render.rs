//! Turns the text of an SLS file into data, through the renderers that its first line names.

use skosh_data::{
    json,
    value::{Map, Value},
    yaml,
};

use crate::{
    error::Error,
    gpg,
    jinja::{Jinja, Rendered},
    rules::Pipeline,
    tree,
};

/// Renders one file. A template sees `variables`, and those that name the file, such as `slspath`.
/// An error names the file and the line.
pub(crate) fn data(
    jinja: &mut Jinja,
    env: &str,
    sls: &str,
    file: &(String, String),
    variables: Map,
) -> Result<Value, Error> {
    let file = &(file.0.clone(), tree::with_universal_newlines(&file.1));
    let (path, text) = file;
    let pipeline = jinja.globals.site.rules.renderer.unless_named_in(text);
    let pipeline = pipeline.map_err(|error| error.at_line(path, 1))?;
    through(jinja, pipeline, (env, sls), file, variables)
}

/// Does the work of `slsutil.renderer`, for which Jinja alone is a renderer too.
pub(crate) fn for_template(
    jinja: &mut Jinja,
    usual: &str,
    env: &str,
    file @ (path, text): &(String, String),
    variables: Map,
) -> Result<Value, Error> {
    let renderers = Pipeline::named_in(text).unwrap_or(usual);
    if renderers.trim() != "jinja" {
        return through(jinja, Pipeline::parse(renderers)?, (env, ""), file, variables);
    }
    let body = text.strip_prefix("#!jinja\n").unwrap_or(text);
    Ok(jinja.render(env, path, body, &variables)?.text.into())
}

fn through(
    jinja: &mut Jinja,
    pipeline: Pipeline,
    (env, sls): (&str, &str),
    file @ (path, _): &(String, String),
    variables: Map,
) -> Result<Value, Error> {
    let mut data = parse(jinja, pipeline, (env, sls), file, variables)?;
    if pipeline.gpg {
        let keyring = jinja.globals.site.keyring.as_deref();
        gpg::decrypt(&mut data, keyring).map_err(|error| error.context(path.clone()))?;
    }
    Ok(data)
}

fn parse(
    jinja: &mut Jinja,
    pipeline: Pipeline,
    (env, sls): (&str, &str),
    (path, text): &(String, String),
    mut variables: Map,
) -> Result<Value, Error> {
    let files = jinja.globals.site.files.clone();
    let _work = tree::begin(&*files, path)?;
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
    // The `#!` line is blanked and not removed, so that the other lines keep their numbers.
    let text = &*rendered.text;
    let text = if text.starts_with("#!") { text.trim_start_matches(|c| c != '\n') } else { text };
    if pipeline.json {
        return json::parse(text).map_err(|error| Error::Json(error).context(path.clone()));
    }
    yaml::load(text).map_err(|error| {
        let (path, line) = rendered.origin(error.line).unwrap_or((path, error.line));
        Error::Invalid(error.message).at_line(path, line)
    })
}

/// Whether Salt takes a file with this value to be empty.
pub(crate) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Nil | Value::Bool(false) | Value::Int(0) => true,
        Value::List(items) => items.is_empty(),
        Value::Map(map) => map.is_empty(),
        _ => value.as_str() == Some(""),
    }
}

/// The key and value of a list item such as `- name: x`.
pub(crate) fn entry(item: &Value) -> Option<(&str, &Value)> {
    let (key, value) = item.as_map()?.iter().next()?;
    Some((key.as_str()?, value))
}
