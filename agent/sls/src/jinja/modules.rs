//! The `salt` variable. A function that needs only the master's data runs here, and any other is
//! sent to the minion.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use minijinja::{State, Value, value::Object};
use skosh_data::{args::Arguments, glob, value::Map};

use super::{
    Globals, Result,
    arguments::{Argument, bind, split},
    data::{self, deep_copy, export, import, is_dict, is_sequence},
    fail, serialize,
};
use crate::{MAX_MACHINE_CALLS, tree};

/// Stands for `salt`, `salt.pillar` or `salt.pillar.get`. `name` is the part after `salt`.
pub(super) struct Salt {
    pub(super) globals: Arc<Globals>,
    pub(super) name: String,
}

impl std::fmt::Debug for Salt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "salt['{}']", self.name)
    }
}

impl Object for Salt {
    fn is_true(self: &Arc<Self>) -> bool {
        true
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let name = match &*self.name {
            "" => key.as_str()?.to_owned(),
            name => format!("{name}.{}", key.as_str()?),
        };
        Some(Value::from_object(Self { globals: self.globals.clone(), name }))
    }

    /// Without this, `salt.pillar.get(...)` would be taken for the `get` of a dict.
    fn call_method(
        self: &Arc<Self>,
        state: &mut State<'_, '_>,
        name: &str,
        args: &[Value],
    ) -> Result<Value> {
        self.get_value(&name.into()).unwrap_or_default().call(state, args)
    }

    fn call(self: &Arc<Self>, state: &mut State<'_, '_>, args: &[Value]) -> Result<Value> {
        let env = state.lookup("saltenv").unwrap_or_default();
        let call = Call {
            globals: &self.globals,
            name: &self.name,
            env: env.as_str().unwrap_or("base"),
            args,
        };
        let result = local(&self.name).map_or_else(|| ask_machine(&call), |run| run(&call));
        result.map_err(|error| {
            let detail = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
            minijinja::Error::new(error.kind(), format!("{}: {detail}", self.name))
        })
    }
}

struct Call<'a> {
    globals: &'a Globals,
    name: &'a str,
    env: &'a str,
    args: &'a [Value],
}

pub(crate) fn runs_on_master(name: &str) -> bool {
    local(name).is_some()
}

fn local(name: &str) -> Option<fn(&Call) -> Result<Value>> {
    Some(match name {
        "pillar.get" => pillar_get,
        "grains.get" => |call| {
            let [key, default, delimiter, _] =
                bind(call.args, ["key", "default", "delimiter", "ordered"])?;
            look_up(&[&call.globals.grains], &key, &default, &delimiter)
        },
        "config.get" | "config.option" => config_get,
        "pillar.items" | "pillar.raw" | "pillar.data" => |call| deep_copy(&call.globals.pillar),
        "grains.items" => |call| deep_copy(&call.globals.grains),
        "pillar.item" => |call| item(&call.globals.pillar, call.args),
        "grains.item" => |call| item(&call.globals.grains, call.args),
        "pillar.ls" => |call| data::list(data::items(&call.globals.pillar)?),
        "grains.ls" => |call| data::list(data::items(&call.globals.grains)?),
        "grains.has_value" => |call| {
            let [key] = bind(call.args, ["key"])?;
            Ok(data::traverse(&call.globals.grains, key.value()?, ":")?.is_some().into())
        },
        "grains.filter_by" => |call| filter_by(&call.globals.grains, "grain", call.args),
        "pillar.filter_by" => |call| filter_by(&call.globals.pillar, "pillar", call.args),
        "defaults.merge" => defaults_merge,
        "defaults.deepcopy" => |call| deep_copy(bind(call.args, ["source"])?[0].value()?),
        "slsutil.update" => slsutil_update,
        "slsutil.merge" => |call| {
            let [first, second, strategy, _, lists] =
                bind(call.args, ["obj_a", "obj_b", "strategy", "renderer", "merge_lists"])?;
            merge(first.value()?, second.value()?, strategy.text_or("smart")?, lists.flag(false))
        },
        "slsutil.merge_all" => |call| {
            let [all, strategy, _, lists] =
                bind(call.args, ["lst", "strategy", "renderer", "merge_lists"])?;
            let (strategy, lists) = (strategy.text_or("smart")?, lists.flag(false));
            all.items()?
                .iter()
                .try_fold(data::dict([])?, |sum, next| merge(&sum, next, strategy, lists))
        },
        "slsutil.serialize" => slsutil_serialize,
        "slsutil.deserialize" => |call| {
            let [format, text] = bind(call.args, ["serializer", "stream_or_string"])?;
            match format.text()? {
                "yaml" => serialize::load_yaml(text.text()?),
                "json" => serialize::load_json(text.text()?),
                other => fail(format!("the serializer '{other}' is not supported")),
            }
        },
        "slsutil.boolstr" => |call| {
            let [value, yes, no] = bind(call.args, ["value", "true", "false"])?;
            Ok(if value.flag(false) { yes.or("true") } else { no.or("false") })
        },
        "slsutil.file_exists" | "slsutil.dir_exists" => exists_on_server,
        "cp.list_master" => |call| {
            let [env, prefix] = bind(call.args, ["saltenv", "prefix"])?;
            let (mut paths, prefix) = (listing(call, &env)?, prefix.text_or("")?);
            paths.retain(|path| path.starts_with(prefix) && !path.ends_with('/'));
            data::list(paths)
        },
        "cp.get_file_str" => get_file_str,
        "file.basename" => |call| Ok(path_parts(call)?.1.into()),
        "file.dirname" => |call| Ok(path_parts(call)?.0.into()),
        "file.join" => |call| {
            let parts = call.args.iter().map(serialize::text).collect::<Result<Vec<_>>>()?;
            let separator = if call.globals.is_windows() { '\\' } else { '/' };
            let join = |path: String, part: String| match () {
                () if part.starts_with(separator) => part,
                () if path.is_empty() || path.ends_with(['/', separator]) => path + &part,
                () => format!("{path}{separator}{part}"),
            };
            Ok(parts.into_iter().fold(String::new(), join).into())
        },
        "match.glob" | "match.list" | "match.pcre" | "match.grain" | "match.grain_pcre"
        | "match.pillar" | "match.pillar_pcre" | "match.ipcidr" | "match.compound" => |call| {
            let [target] = bind(call.args, ["tgt"])?;
            let kind = call.name.trim_start_matches("match.");
            call.globals.matches(kind, target.text()?).map(Value::from).or_else(fail)
        },
        // All of these log at the debug level, so that a template cannot flood the master's log.
        "log.debug" | "log.info" | "log.warning" | "log.error" | "log.critical" => |call| {
            let message = bind(call.args, ["message"])?[0].shown()?;
            log::debug!("a template for {} says: {message}", call.globals.site.minion.id);
            Ok(true.into())
        },
        "test.raise_exception" => {
            |call| fail(call.args.iter().map(Value::to_string).collect::<Vec<_>>().join(": "))
        }
        _ => return None,
    })
}

fn ask_machine(call: &Call) -> Result<Value> {
    let Some(machine) = &call.globals.machine else {
        return fail("only a minion can answer this, and pillar is rendered on the master");
    };
    if call.globals.machine_calls.fetch_add(1, Relaxed) >= MAX_MACHINE_CALLS {
        return fail(format!("templates asked the minion more than {MAX_MACHINE_CALLS} times"));
    }
    let (positional, named) = split(call.args)?;
    let named = named.iter().map(|(name, value)| Ok((export(name)?, export(value)?)));
    let arguments = Arguments {
        positional: positional.iter().map(export).collect::<Result<_>>()?,
        named: Map(named.collect::<Result<_>>()?),
    };
    machine.call(call.name, &arguments).map(|answer| import(&answer)).or_else(fail)
}

/// A copy of the key's value in the first of `sources` that has it.
fn look_up(sources: &[&Value], key: &Argument, default: &Argument, by: &Argument) -> Result<Value> {
    for source in sources {
        if let Some(found) = data::traverse(source, key.value()?, by.text_or(":")?)? {
            return deep_copy(&found);
        }
    }
    Ok(default.or(""))
}

fn pillar_get(call: &Call) -> Result<Value> {
    let [key, default, merging, lists, delimiter, _] =
        bind(call.args, ["key", "default", "merge", "merge_nested_lists", "delimiter", "unmask"])?;
    let found = look_up(&[&call.globals.pillar], &key, &default, &delimiter)?;
    match default.given().filter(|_| merging.flag(false)) {
        Some(base) if is_dict(base) && is_dict(&found) => {
            merge(base, &found, "recurse", lists.flag(false))
        }
        Some(base) if is_sequence(base) && is_sequence(&found) => data::joined(base, &found),
        _ => Ok(found),
    }
}

fn config_get(call: &Call) -> Result<Value> {
    let [key, default, delimiter, strategy] =
        bind(call.args, ["key", "default", "delimiter", "merge"])?;
    let Globals { opts, grains, pillar, .. } = call.globals;
    if strategy.given().is_none() {
        return look_up(&[opts, grains, pillar], &key, &default, &delimiter);
    }
    let merged = merge(pillar, &deep_copy(grains)?, strategy.text()?, false)?;
    let merged = merge(&merged, &deep_copy(opts)?, strategy.text()?, false)?;
    look_up(&[&merged], &key, &default, &delimiter)
}

fn item(source: &Value, keys: &[Value]) -> Result<Value> {
    let entry = |key: &Value| {
        Ok((key.clone(), deep_copy(&data::traverse(source, key, ":")?.unwrap_or("".into()))?))
    };
    data::dict(keys.iter().map(entry).collect::<Result<Vec<_>>>()?)
}

fn filter_by(source: &Value, key_name: &'static str, args: &[Value]) -> Result<Value> {
    let [table, key, extra, default, base] =
        bind(args, ["lookup_dict", key_name, "merge", "default", "base"])?;
    let rows = data::pairs(table.value()?)?;
    let wanted = match data::traverse(source, &key.or("os_family"), ":")? {
        Some(many) if is_sequence(&many) => data::items(&many)?,
        one => one.into_iter().collect(),
    };
    let row = |fits: &dyn Fn(&Value) -> bool| {
        let found = rows.iter().find(|(name, _)| fits(name));
        found.map(|(_, row)| row.clone()).filter(|row| !row.is_none())
    };
    let matching = |each: &Value| row(&|name| glob::matches(&name.to_string(), &each.to_string()));
    let named = |wanted: Value| row(&|name| *name == wanted);
    let chosen = wanted.iter().find_map(matching).or_else(|| named(default.or("default")));
    let chosen = match (base.given().cloned().and_then(named), chosen) {
        (Some(base), Some(chosen)) if is_dict(&base) => {
            Some(merge(&base, &chosen, "recurse", false)?)
        }
        (base, chosen) => chosen.or(base),
    };
    Ok(match (chosen, extra.given().filter(|extra| extra.is_true())) {
        (Some(chosen), Some(extra)) => {
            data::update(&chosen, &deep_copy(extra)?, false).map(|()| chosen)?
        }
        (chosen, extra) => chosen.or(extra.cloned()).into(),
    })
}

fn merge(first: &Value, second: &Value, strategy: &str, lists: bool) -> Result<Value> {
    let merged = deep_copy(first)?;
    match strategy {
        "smart" | "recurse" | "none" => {}
        "overwrite" => return data::dict([data::pairs(&merged)?, data::pairs(second)?].concat()),
        other => return fail(format!("the merge strategy '{other}' is not supported")),
    }
    data::update(&merged, second, lists).map(|()| merged)
}

fn defaults_merge(call: &Call) -> Result<Value> {
    let [target, source, lists, in_place, _] =
        bind(call.args, ["dest", "src", "merge_lists", "in_place", "convert_none"])?;
    let target = match target.given() {
        _ if in_place.flag(true) => target.value()?.clone(),
        Some(target) => deep_copy(target)?,
        None => data::dict([])?,
    };
    source.given().map_or(Ok(()), |source| data::update(&target, source, lists.flag(false)))?;
    Ok(target)
}

fn slsutil_update(call: &Call) -> Result<Value> {
    let [target, source, deep, lists] =
        bind(call.args, ["dest", "upd", "recursive_update", "merge_lists"])?;
    match target.value()?.downcast_object_ref::<data::Dict>().filter(|_| !deep.flag(true)) {
        Some(dict) => {
            data::pairs(source.value()?)?.into_iter().try_for_each(|(k, v)| dict.set(k, v))?
        }
        None => data::update(target.value()?, source.value()?, lists.flag(false))?,
    }
    target.value().cloned()
}

fn slsutil_serialize(call: &Call) -> Result<Value> {
    let [format, value, flow, indent, sort, _] = bind(
        call.args,
        ["serializer", "obj", "default_flow_style", "indent", "sort_keys", "allow_unicode"],
    )?;
    let (format, plain) = (format.text()?, export(value.value()?)?);
    let plain = if sort.flag(format == "yaml") { serialize::sorted(plain) } else { plain };
    let indent = indent.int_or(-1)?.try_into().ok();
    Ok(Value::from(match format {
        "json" => serialize::dump_json(&plain, indent, false),
        "yaml" if flow.flag(false) => serialize::flow_yaml(&plain, false),
        "yaml" => serialize::block_yaml(&plain),
        other => return fail(format!("the serializer '{other}' is not supported")),
    }))
}

fn listing(call: &Call, env: &Argument) -> Result<Vec<String>> {
    let mut paths = call.globals.site.files.list(env.text_or(call.env)?).or_else(fail)?;
    paths.sort();
    Ok(paths)
}

fn exists_on_server(call: &Call) -> Result<Value> {
    let [path, env] = bind(call.args, ["path", "saltenv"])?;
    let (paths, path) = (listing(call, &env)?, path.text()?);
    let below = format!("{path}/");
    let is_file = call.name == "slsutil.file_exists";
    Ok(paths.iter().any(|it| if is_file { it == path } else { it.starts_with(&below) }).into())
}

fn get_file_str(call: &Call) -> Result<Value> {
    let [url, env] = bind(call.args, ["path", "saltenv"])?;
    let Some(location) = tree::parse_salt_url(url.text()?, env.text_or(call.env)?) else {
        return ask_machine(call);
    };
    let text =
        location.and_then(|(env, path)| tree::read_decoded(&*call.globals.site.files, &env, &path));
    Ok(text.or_else(fail)?.map_or(false.into(), Value::from))
}

/// The directory and the last name of a path on the minion.
fn path_parts(call: &Call) -> Result<(String, String)> {
    let [path] = bind(call.args, ["path"])?;
    let (path, windows) = (path.text()?, call.globals.is_windows());
    let is_separator = |c| c == '/' || windows && c == '\\';
    let (head, name) = path.split_at(path.rfind(is_separator).map_or(0, |at| at + 1));
    let trimmed = head.trim_end_matches(is_separator);
    let is_root = trimmed.is_empty() || windows && trimmed.ends_with(':');
    Ok((if is_root { head } else { trimmed }.to_owned(), name.to_owned()))
}
