//! The functions that read pillar, grains and the settings. What they return is shared with those,
//! so a template that changes it changes what later ones see.

use skosh_data::glob;

use super::{Context, Function, nested};
use crate::jinja::{
    error::{Result, fail},
    python::{Argument, Arguments, Class, Dict, Value, compare, convert, print},
};

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "pillar.get" => pillar_get,
        "pillar.item" => |context, mut arguments| {
            own_pillar_only(&mut arguments)?;
            let default = arguments.take("default").given().cloned();
            item(&context.globals.pillar, default, arguments)
        },
        "pillar.items" | "pillar.data" => pillar_items,
        "pillar.ls" => |context, arguments| Value::list(pillar_items(context, arguments)?.items()?),
        "pillar.raw" => |context, arguments| {
            let [key, _] = arguments.bind(["key", "unmask"])?;
            let pillar = context.globals.pillar.expect_dict()?;
            match key.flag(false)? {
                true => {
                    Ok(pillar.get(key.value()?)?.unwrap_or_else(|| Dict::new(Class::Plain).into()))
                }
                false => Value::dict(pillar.pairs()?),
            }
        },
        "pillar.keys" => |context, arguments| {
            let [key, delimiter, _] = arguments.bind(["key", "delimiter", "unmask"])?;
            match look_up(&context.globals.pillar, &key, &delimiter)? {
                Some(dict @ Value::Dict(_)) => Value::list(dict.items()?),
                Some(_) => fail!("Pillar value in key {} is not a dict", print::str(key.value()?)?),
                None => fail!("Pillar key not found: {}", print::str(key.value()?)?),
            }
        },
        "pillar.filter_by" => {
            |context, arguments| filter_by(&context.globals.pillar, "pillar", arguments)
        }
        "grains.get" => |context, arguments| {
            let [key, default, delimiter, _] =
                arguments.bind(["key", "default", "delimiter", "ordered"])?;
            Ok(look_up(&context.globals.grains, &key, &delimiter)?
                .unwrap_or_else(|| default.or("")))
        },
        "grains.item" => |context, mut arguments| {
            arguments.take("sanitize").refuse()?;
            item(&context.globals.grains, arguments.remove("default"), arguments)
        },
        "grains.items" => |context, arguments| {
            arguments.bind(["sanitize"])?[0].refuse()?;
            Value::dict(context.globals.grains.pairs()?)
        },
        "grains.ls" => |context, arguments| {
            arguments.none()?;
            Value::list(compare::sorted(context.globals.grains.items()?, false, |key| {
                Ok(key.clone())
            })?)
        },
        "grains.has_value" => |context, key| {
            Ok(nested::traverse(&context.globals.grains, &key.one("key")?, ":")?.is_some().into())
        },
        "grains.equals" => |context, arguments| {
            let [key, wanted] = arguments.bind(["key", "value"])?;
            let found = nested::traverse(&context.globals.grains, key.value()?, ":")?;
            Ok((print::str(wanted.value()?)? == print::str(&found.unwrap_or("".into()))?).into())
        },
        "grains.filter_by" => {
            |context, arguments| filter_by(&context.globals.grains, "grain", arguments)
        }
        "config.get" => config_get,
        "config.option" => config_option,
        "config.merge" => config_merge,
        "config.items" => |context, it| it.none().map(|()| context.globals.opts.clone()),
        "config.manage_mode" => |_, mode| match mode.one("mode")? {
            Value::None => Ok(Value::None),
            mode => {
                let mode = print::str(&mode)?.replace("0o", "0");
                Ok(format!("{:0>4}", mode.trim_matches(['"', '\'']).trim_start_matches('0')).into())
            }
        },
        _ => return None,
    })
}

fn look_up(root: &Value, key: &Argument, delimiter: &Argument) -> Result<Option<Value>> {
    nested::traverse(root, key.value()?, delimiter.optional_text()?.unwrap_or(":"))
}

/// Refuses the arguments that would have another pillar compiled. Nothing is masked in a template.
fn own_pillar_only(arguments: &mut Arguments) -> Result<()> {
    arguments.remove("unmask");
    ["pillarenv", "saltenv", "pillar", "pillar_enc"]
        .into_iter()
        .try_for_each(|name| arguments.take(name).refuse())
}

fn pillar_get(context: &Context, mut arguments: Arguments) -> Result<Value> {
    own_pillar_only(&mut arguments)?;
    let [key, default, merging, lists, delimiter] =
        arguments.bind(["key", "default", "merge", "merge_nested_lists", "delimiter"])?;
    let found = look_up(&context.globals.pillar, &key, &delimiter)?;
    let (default, is_merged) = (default.or(""), merging.flag(false)?);
    match (&default, found) {
        (Value::Dict(_), Some(found @ Value::Dict(_))) if is_merged => {
            let lists = lists.given().cloned().or(context.setting("pillar_merge_lists")?);
            nested::updated(&default, &found, Value::from(lists).is_true()?)
        }
        (Value::List(_), Some(found @ Value::List(_))) if is_merged => {
            nested::joined(&default, &found)
        }
        (_, Some(found)) => Ok(found),
        (_, None) if is_merged => convert::deep_copy(&default),
        (_, None) => Ok(default),
    }
}

/// Salt compiles the pillar anew for this, so it has none of the changes that templates have made.
fn pillar_items(context: &Context, mut arguments: Arguments) -> Result<Value> {
    own_pillar_only(&mut arguments)?;
    if arguments.positional.is_empty() {
        return arguments.none().map(|()| convert::import(&context.globals.plain_pillar));
    }
    item(&context.globals.pillar, None, arguments)
}

fn item(root: &Value, default: Option<Value>, mut arguments: Arguments) -> Result<Value> {
    let (default, delimiter) = (default.unwrap_or("".into()), arguments.take("delimiter"));
    let delimiter = delimiter.optional_text()?.unwrap_or(":");
    let entry = |key: Value| {
        Ok((key.clone(), nested::traverse(root, &key, delimiter)?.unwrap_or(default.clone())))
    };
    Value::dict(arguments.rest()?.into_iter().map(entry).collect::<Result<Vec<_>>>()?)
}

fn filter_by(root: &Value, key_name: &'static str, arguments: Arguments) -> Result<Value> {
    let [table, key, extra, default, base] =
        arguments.bind(["lookup_dict", key_name, "merge", "default", "base"])?;
    let table = table.value()?.expect_dict()?;
    let wanted = match nested::traverse(root, &key.or("os_family"), ":")? {
        Some(several @ Value::List(_)) => several.items()?,
        one => one.into_iter().collect(),
    };
    let mut chosen = None;
    for value in &wanted {
        chosen = chosen.or(matching_row(table, &print::str(value)?)?);
    }
    if chosen.is_none() {
        chosen = table.get(&default.or("default"))?.filter(|row| !row.is_none());
    }
    let base = if base.flag(false)? { table.get(base.value()?)? } else { None };
    let chosen = match (base, chosen) {
        (Some(base @ Value::Dict(_)), Some(chosen)) => nested::updated(&base, &chosen, false)?,
        (base, chosen) => chosen.or(base).into(),
    };
    with_extra(chosen, &extra, false)
}

/// The first row whose glob matches, unless it is `None`.
fn matching_row(table: &Dict, text: &str) -> Result<Option<Value>> {
    for (pattern, row) in table.pairs()? {
        if glob::matches(&print::str(&pattern)?, text) {
            return Ok(Some(row).filter(|row| !row.is_none()));
        }
    }
    Ok(None)
}

/// Applies the `merge` argument of a `filter_by` to the row that was chosen, in place.
pub(super) fn with_extra(row: Value, extra: &Argument, merges_lists: bool) -> Result<Value> {
    if !extra.flag(false)? {
        return Ok(row);
    }
    let extra @ Value::Dict(_) = extra.value()? else {
        return fail!("filter_by merge argument must be a dictionary.");
    };
    if row.is_none() {
        return Ok(extra.clone());
    }
    nested::update(&row, &convert::deep_copy(extra)?, merges_lists).map(|()| row)
}

impl Context<'_> {
    fn setting(&self, name: &str) -> Result<Option<Value>> {
        self.globals.opts.expect_dict()?.get(&name.into())
    }

    /// Where `config.get` looks, in order, without the places that it is told to omit.
    fn config_sources(&self, omitted: [&Argument; 4]) -> Result<Vec<Value>> {
        let globals = self.globals;
        let master = globals.pillar.expect_dict()?.get(&"master".into())?;
        let sources =
            [Some(&globals.opts), Some(&globals.grains), Some(&globals.pillar), master.as_ref()];
        let mut kept = Vec::new();
        for (source, omits) in sources.into_iter().zip(omitted) {
            if !omits.flag(false)? {
                kept.extend(source.cloned());
            }
        }
        kept.push(convert::import(&skosh_api::config::fallbacks().into()));
        Ok(kept)
    }
}

fn config_get(context: &Context, arguments: Arguments) -> Result<Value> {
    let [key, default, delimiter, strategy, opts, pillar, master, grains] = arguments.bind([
        "key",
        "default",
        "delimiter",
        "merge",
        "omit_opts",
        "omit_pillar",
        "omit_master",
        "omit_grains",
    ])?;
    let mut sources = context.config_sources([&opts, &grains, &pillar, &master])?;
    if let Some(strategy) = strategy.given() {
        let strategy = strategy.as_str().filter(|it| *it == "overwrite").unwrap_or("recurse");
        // Only one key of each source can matter, so the rest is not copied.
        let first = key.text()?.split(delimiter.text_or(":")?).next().map(Value::from).into();
        let mut merged = Value::Dict(Dict::new(Class::Plain));
        for source in sources.iter().rev() {
            let entry = source.expect_dict()?.get(&first)?.map(|value| (first.clone(), value));
            merged = nested::merge(&merged, &Value::dict(entry)?, strategy, false)?;
        }
        sources = vec![merged];
    }
    for source in &sources {
        match look_up(source, &key, &delimiter)? {
            Some(found) if found.as_str().is_some_and(|text| text.starts_with("sdb://")) => {
                return fail!("a value from sdb is not supported");
            }
            Some(found) => return Ok(found),
            None => {}
        }
    }
    Ok(default.or(""))
}

fn config_option(context: &Context, arguments: Arguments) -> Result<Value> {
    let [key, default, opts, grains, pillar, master, all, wildcard] = arguments.bind([
        "value",
        "default",
        "omit_opts",
        "omit_grains",
        "omit_pillar",
        "omit_master",
        "omit_all",
        "wildcard",
    ])?;
    let sources = if all.flag(false)? {
        Vec::new()
    } else {
        context.config_sources([&opts, &grains, &pillar, &master])?
    };
    if wildcard.flag(false)? {
        let (found, pattern) = (Dict::new(Class::Plain), key.text()?);
        for source in sources.iter().rev() {
            let is_wanted = |(name, _): &(Value, Value)| {
                name.as_str().is_some_and(|it| glob::matches(pattern, it))
            };
            found.extend(source.pairs()?.into_iter().filter(is_wanted))?;
        }
        return Ok(default.given().filter(|_| found.len() == 0).cloned().unwrap_or(found.into()));
    }
    for source in &sources {
        if let Some(found) = source.expect_dict()?.get(key.value()?)? {
            return Ok(found);
        }
    }
    Ok(default.given().cloned().unwrap_or("".into()))
}

/// Joins a key's values in the settings and in pillar, if they are all dicts or all lists. Where
/// they differ, the settings win.
fn config_merge(context: &Context, arguments: Arguments) -> Result<Value> {
    let [key, default, opts, master, pillar] =
        arguments.bind(["value", "default", "omit_opts", "omit_master", "omit_pillar"])?;
    let globals = context.globals;
    let of_master = globals.pillar.expect_dict()?.get(&"master".into())?;
    let sources = [
        (Some(&globals.opts), opts),
        (of_master.as_ref(), master),
        (Some(&globals.pillar), pillar),
    ];
    let mut merged = Value::None;
    for (source, omits) in sources {
        let (Some(source), false) = (source, omits.flag(false)?) else { continue };
        merged = match (&merged, source.expect_dict()?.get(key.value()?)?) {
            (Value::None, found) => found.into(),
            (Value::Dict(first), Some(Value::Dict(next))) => {
                next.extend(first.pairs()?).map(|()| next.into())?
            }
            (Value::List(_), Some(next @ Value::List(_))) => {
                Value::list([merged.items()?, next.items()?].concat())?
            }
            _ => merged,
        };
    }
    let fallback = convert::import(&skosh_api::config::fallbacks().into());
    let fallback = fallback.expect_dict()?.get(key.value()?)?;
    Ok(if merged.is_none() { fallback.unwrap_or_else(|| default.or("")) } else { merged })
}
