//! `defaults`, `slsutil` and `log`: the functions that only work on their arguments.

use super::{Context, Function, nested};
use crate::jinja::{
    dump::{json::Json, yaml::Yaml},
    error::{Result, fail},
    filters::{self, Wrapper},
    python::{
        Argument, Arguments, Class, Dict, Value, convert, number, print,
        text::{self, Side},
    },
};

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "defaults.deepcopy" => |_, source| convert::deep_copy(&source.one("source")?),
        "defaults.merge" => defaults_merge,
        "defaults.update" => defaults_update,
        "slsutil.update" => |_, arguments| {
            let [target, source, deep, lists] =
                arguments.bind(["dest", "upd", "recursive_update", "merge_lists"])?;
            let (target, source) = (target.value()?, source.value()?);
            match deep.flag(true)? {
                true => nested::update(target, source, lists.flag(false)?)?,
                false => target.expect_dict()?.extend(source.expect_dict()?.pairs()?)?,
            }
            Ok(target.clone())
        },
        "slsutil.merge" => |_, arguments| {
            let [first, second, strategy, renderer, lists] =
                arguments.bind(["obj_a", "obj_b", "strategy", "renderer", "merge_lists"])?;
            nested::merge(
                first.value()?,
                second.value()?,
                chosen(&strategy, &renderer)?,
                lists.flag(false)?,
            )
        },
        "slsutil.merge_all" => |_, arguments| {
            let [all, strategy, renderer, lists] =
                arguments.bind(["lst", "strategy", "renderer", "merge_lists"])?;
            let (strategy, lists) = (chosen(&strategy, &renderer)?, lists.flag(false)?);
            all.value()?
                .items()?
                .iter()
                .try_fold(empty(), |sum, next| nested::merge(&sum, next, strategy, lists))
        },
        "slsutil.serialize" => serialize,
        "slsutil.deserialize" => |_, arguments| {
            let [format, text] = arguments.bind(["serializer", "stream_or_string"])?;
            match format.text()? {
                "yaml" => filters::load_yaml(text.value()?),
                "json" => filters::load_json(text.value()?),
                other => fail!("the serializer '{other}' is not supported"),
            }
        },
        "slsutil.boolstr" => |_, arguments| {
            let [value, yes, no] = arguments.bind(["value", "true", "false"])?;
            Ok(if value.value()?.is_true()? { yes.or("true") } else { no.or("false") })
        },
        "slsutil.banner" => banner,
        // All of these log at the debug level, so that a template cannot flood the master's log.
        "log.debug" | "log.info" | "log.warning" | "log.error" | "log.critical"
        | "log.exception" => |context, message| {
            let message = print::str(&message.one("message")?)?;
            log::debug!("a template for {} says: {message}", context.globals.site.minion.id);
            Ok(true.into())
        },
        "test.raise_exception" => |_, arguments| {
            fail!("{}", text::join(arguments.positional.iter().map(print::str), ": ")?)
        },
        _ => return None,
    })
}

fn empty() -> Value {
    Dict::new(Class::Plain).into()
}

/// The strategy of a merge. What `smart` means depends on the renderer.
fn chosen<'a>(strategy: &'a Argument, renderer: &Argument) -> Result<&'a str> {
    match strategy.text_or("smart")? {
        "smart" if renderer.text_or("yaml")?.contains("yamlex") => Ok("aggregate"),
        strategy => Ok(strategy),
    }
}

/// The value, or an empty dict for `None` if `convert_none` allows that.
fn or_empty(value: &Value, converts: &Argument) -> Result<Value> {
    Ok(if value.is_none() && converts.flag(true)? { empty() } else { value.clone() })
}

/// The dict that a function of `defaults` changes.
fn destination(target: &Argument, in_place: &Argument, converts: &Argument) -> Result<Value> {
    match in_place.flag(true)? {
        true => target.value().cloned(),
        false => convert::deep_copy(&or_empty(target.value()?, converts)?),
    }
}

fn defaults_merge(_: &Context, arguments: Arguments) -> Result<Value> {
    let [target, source, lists, in_place, converts] =
        arguments.bind(["dest", "src", "merge_lists", "in_place", "convert_none"])?;
    let target = destination(&target, &in_place, &converts)?;
    nested::update(&target, &or_empty(source.value()?, &converts)?, lists.flag(false)?)
        .map(|()| target)
}

/// Lays each value of a dict over the same defaults.
fn defaults_update(_: &Context, arguments: Arguments) -> Result<Value> {
    let [target, defaults, lists, in_place, converts] =
        arguments.bind(["dest", "defaults", "merge_lists", "in_place", "convert_none"])?;
    let (target, defaults) =
        (destination(&target, &in_place, &converts)?, or_empty(defaults.value()?, &converts)?);
    for (name, own) in target.expect_dict()?.pairs()? {
        let merged = nested::updated(&defaults, &or_empty(&own, &converts)?, lists.flag(true)?)?;
        target.expect_dict()?.insert(name, merged)?;
    }
    Ok(target)
}

fn serialize(_: &Context, mut options: Arguments) -> Result<Value> {
    let (format, value) = (options.required("serializer")?, options.required("obj")?);
    match format.expect_str()? {
        "json" => Json::with_options(options, false)?.dump(&value).map(Value::from),
        "yaml" => Yaml::with_options(options)?.dump(&value).map(Value::from),
        other => fail!("the serializer '{other}' is not supported"),
    }
}

/// These are Salt's words, so that a file that Salt wrote does not change.
const BANNER_TITLE: &str = "THIS FILE IS MANAGED BY SALT - DO NOT EDIT";
const BANNER_TEXT: &str = "The contents of this file are managed by Salt. Any changes to this file \
                           may be overwritten automatically and without warning.";

fn banner(_: &Context, arguments: Arguments) -> Result<Value> {
    let [width, comment, border, start, end, title, body, newline] = arguments.bind([
        "width",
        "commentchar",
        "borderchar",
        "blockstart",
        "blockend",
        "title",
        "text",
        "newline",
    ])?;
    let (width, comment) = (number::count(width.int_or(72)?), comment.text_or("#")?);
    let (left, right) = (comment.trim_end(), comment.trim());
    let between = width.saturating_sub(left.chars().count() + right.chars().count());
    let Some(room) = between.checked_sub(2).filter(|room| *room > 0) else {
        return fail!("Width is too small to render banner");
    };
    let border =
        border.text_or("#")?.chars().next().map(|c| text::pad("", between, c, Side::Right));
    let border = format!("{comment}{}{right}", border.transpose()?.unwrap_or_default());
    let gap = text::pad("", width.saturating_sub(2 * comment.chars().count()), ' ', Side::Right)?;
    let spacer = format!("{comment}{gap}{comment}");
    let mut lines = Vec::from_iter(start.optional_text()?.map(str::to_owned));
    lines.push(border.clone());
    for (words, usual, side) in
        [(&title, BANNER_TITLE, Side::Both), (&body, BANNER_TEXT, Side::Right)]
    {
        lines.push(spacer.clone());
        let words = words.optional_text()?.unwrap_or(usual).replace(['\n', '\r'], " ");
        for line in (Wrapper { width: room, breaks_long_words: true, breaks_on_hyphens: true })
            .wrap(&words)?
        {
            lines.push(format!("{left} {} {right}", text::pad(&line, room, ' ', side)?));
        }
    }
    lines.push(border);
    lines.extend(end.optional_text()?.map(str::to_owned));
    lines.extend(newline.flag(false)?.then(String::new));
    text::join(lines.into_iter().map(Ok), "\n").map(Value::from)
}
