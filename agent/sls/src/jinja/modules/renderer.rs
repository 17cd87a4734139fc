//! The functions that make data of another file: `slsutil.renderer` and `defaults.get`.

use super::{Context, Function, export_named, nested};
use crate::{
    jinja::{
        Jinja, budget,
        error::{Error, Result, error, fail},
        filters,
        python::{Argument, Arguments, Class, Dict, Value, convert},
    },
    tree,
};

/// A rendering takes as much of the stack as this many levels of a template do.
const RENDERING_LEVELS: usize = 10;

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "slsutil.renderer" => renderer,
        "defaults.get" => defaults,
        _ => return None,
    })
}

fn renderer(context: &Context, mut arguments: Arguments) -> Result<Value> {
    let names = ["path", "string", "default_renderer"];
    let (own, variables): (_, Vec<_>) =
        arguments.named.into_iter().partition(|(it, _)| names.contains(&&**it));
    arguments.named = own;
    let [path, string, renderers] = arguments.bind(names)?;
    let variables = export_named(&variables)?;
    let env = variables.get("saltenv").and_then(|it| it.as_str()).unwrap_or("base").to_owned();
    let file = source(context, &env, &path, &string)?;

    let _levels = budget::descend(RENDERING_LEVELS)?;
    let mut jinja = Jinja::sharing(context.globals.clone());
    let renderers = renderers.text_or("jinja|yaml")?;
    let rendered = (context.globals.renderers)(&mut jinja, renderers, &env, &file, variables);
    Ok(convert::import(&rendered.map_err(Error::new)?))
}

/// The path and the text of what is to be rendered.
fn source(
    context: &Context,
    env: &str,
    path: &Argument,
    string: &Argument,
) -> Result<(String, String)> {
    let url = match (path.flag(false)?, string.flag(false)?) {
        (false, false) => return fail!("Must pass path or string."),
        (true, true) => return fail!("Must not pass both path and string."),
        (false, true) if context.globals.is_reaction => {
            return fail!(
                "`string` is not supported in a reaction, where it could run an event's text"
            );
        }
        (false, true) => return Ok(("the string".into(), string.text()?.into())),
        (true, false) => path.text()?,
    };
    let location = tree::parse_salt_url(url, env);
    let location = location.ok_or_else(|| error!("a path outside salt:// is not supported"))?;
    let (env, path) = location.map_err(Error::new)?;
    let text = read(context, &env, &path)?.ok_or_else(|| error!("{url} was not found"))?;
    Ok((path, tree::with_universal_newlines(&text)))
}

fn read(context: &Context, env: &str, path: &str) -> Result<Option<String>> {
    let Some(path) = tree::normalise(path) else { return Ok(None) };
    tree::read_decoded(&*context.globals.site.files, env, &path).map_err(Error::new)
}

/// Looks up `FORMULA:KEY` in that formula's `defaults.yaml` or `defaults.json`, which are in `base`.
fn defaults(context: &Context, arguments: Arguments) -> Result<Value> {
    let [key, default] = arguments.bind(["key", "default"])?;
    let (formula, key) = key.text()?.split_once(':').unwrap_or((key.text()?, ""));
    let text = |ending| read(context, "base", &format!("{formula}/defaults.{ending}"));
    let all = match (text("yaml")?, text("json")?) {
        (Some(yaml), _) => filters::load_yaml(&yaml.into())?,
        (None, Some(json)) => filters::load_json(&json.into())?,
        (None, None) if key.is_empty() => return Ok(Value::None),
        (None, None) => return Ok(default.or("")),
    };
    let all = if all.is_true()? { all } else { Dict::new(Class::Plain).into() };
    if key.is_empty() {
        return Ok(all);
    }
    Ok(nested::traverse(&all, &key.into(), ":")?.unwrap_or_else(|| default.or("")))
}
