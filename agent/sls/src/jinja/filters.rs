//! Salt's filters and tests, and those of Jinja that minijinja lacks or implements differently.

use std::{collections::HashSet, net::IpAddr};

use base64ct::{Base64, Encoding};
use minijinja::{
    Environment, State, Value,
    value::{Kwargs, Rest, ValueKind, ValueOrKwargs},
};

use super::{
    Result,
    arguments::{Argument, bind},
    data::{self, export, is_dict, is_sequence, list},
    fail, methods,
    serialize::{self, sorted},
    text,
};

type Filter = fn(&[Value]) -> Result<Value>;

/// Each filter is given the filtered value, and then its arguments.
const FILTERS: &[(&str, Filter)] = &[
    ("yaml", yaml),
    ("json", json),
    ("tojson", tojson),
    ("load_yaml", |args| load(args, serialize::load_yaml)),
    ("load_json", |args| load(args, serialize::load_json)),
    ("load_text", |args| load(args, |text| Ok(text.into()))),
    ("string", |args| Ok(only(args)?.shown()?.into())),
    ("yaml_dquote", |args| Ok(serialize::quoted(&only(args)?.shown()?).into())),
    ("yaml_squote", |args| Ok(format!("'{}'", only(args)?.shown()?.replace('\'', "''")).into())),
    ("yaml_encode", yaml_encode),
    ("default", default),
    ("d", default),
    ("join", join),
    ("round", round),
    ("int", int),
    ("float", float),
    ("to_num", to_num),
    ("to_bool", to_bool),
    ("indent", text::indent),
    ("truncate", text::truncate),
    ("center", text::center),
    ("replace", text::replace),
    ("wordcount", |args| Ok(only(args)?.text()?.split_whitespace().count().into())),
    ("quote", |args| Ok(text::shell_quote(only(args)?.text()?).into())),
    ("regex_escape", |args| Ok(text::regex_escape(only(args)?.text()?).into())),
    ("regex_search", |args| text::regex_find(args, false)),
    ("regex_match", |args| text::regex_find(args, true)),
    ("regex_replace", text::regex_replace),
    ("path_join", text::path_join),
    ("base64_encode", |args| Ok(Base64::encode_string(bytes(&only(args)?)?).into())),
    ("base64_decode", base64_decode),
    ("md5", digest::<md5::Md5>),
    ("sha1", digest::<sha1::Sha1>),
    ("sha256", digest::<sha2::Sha256>),
    ("sha512", digest::<sha2::Sha512>),
    ("is_ip", |args| Ok(address(args)?.is_some().into())),
    ("is_ipv4", |args| Ok(address(args)?.is_some_and(|ip| ip.is_ipv4()).into())),
    ("is_ipv6", |args| Ok(address(args)?.is_some_and(|ip| ip.is_ipv6()).into())),
    ("is_list", |args| Ok(is_list(only(args)?.value()?).into())),
    ("is_iter", |args| Ok(only(args)?.value()?.as_object().is_some().into())),
    ("list", |args| list(only(args)?.items()?)),
    ("sequence", sequence),
    ("traverse", traverse),
    ("unique", |args| unique(only(args)?.items()?)),
    ("union", |args| combine(args, |_, _| true)),
    ("intersect", |args| combine(args, |first, second| first && second)),
    ("difference", |args| combine(args, |first, second| first && !second)),
    ("symmetric_difference", |args| combine(args, |first, second| first != second)),
    ("flatten", flatten),
    ("set_dict_key_value", |args| at_key(args, |_, new| Ok(new.clone()))),
    ("update_dict_key_value", |args| at_key(args, updated)),
    ("append_dict_key_value", |args| at_key(args, |old, new| extended(old, vec![new.clone()]))),
    ("extend_dict_key_value", |args| at_key(args, |old, new| extended(old, data::items(new)?))),
];

pub(super) fn install(env: &mut Environment<'static>) {
    for &(name, filter) in FILTERS {
        env.add_filter(name, move |args: Rest<ValueOrKwargs>| filter(&args.into_values()));
    }
    // minijinja takes the options of these filters only by name, while Jinja also takes them by
    // position.
    let sorts = [
        (
            Value::from_function(minijinja::filters::sort),
            "sort",
            ["value", "reverse", "case_sensitive", "attribute"],
        ),
        (
            Value::from_function(minijinja::filters::dictsort),
            "dictsort",
            ["value", "case_sensitive", "by", "reverse"],
        ),
    ];
    for (sort, name, parameters) in sorts {
        env.add_filter(name, move |state: &mut State, args: Rest<ValueOrKwargs>| {
            let [value, options @ ..] = bind(&args.into_values(), parameters)?;
            let named = parameters[1..]
                .iter()
                .zip(options)
                .filter_map(|(name, option)| Some((*name, option.passed?)));
            sort.call(state, &[value.value()?.clone(), named.collect::<Kwargs>().into()])
        });
    }
    // Python iterates text and dicts too, and map files tell values apart by these.
    let iterable = |value: &Value| {
        is_sequence(value) || matches!(value.kind(), ValueKind::String | ValueKind::Map)
    };
    env.add_test("sequence", iterable);
    env.add_test("iterable", iterable);
    env.add_test("list", is_list);
    env.add_test("number", |value: &Value| value.is_number() || value.kind() == ValueKind::Bool);
    env.add_test("match", |args: Rest<ValueOrKwargs>| {
        text::regex_find(&args.into_values(), true).map(|found| !found.is_none())
    });

    env.add_function("__own", data::own);
    env.add_function("__dict", |value: Value| data::dict(data::pairs(&value)?));
    env.add_function("__mod", methods::modulo);
    for name in ["dict", "odict"] {
        env.add_function(name, |args: Rest<ValueOrKwargs>| {
            data::dict(methods::entries(&args.into_values())?)
        });
    }
    env.add_function("raise", |message: String| fail::<Value>(message));
    env.add_function("zip", |state: &mut State, args: Rest<Value>| {
        state.apply_filter("zip", &args)
    });
}

fn only(args: &[Value]) -> Result<Argument> {
    bind(args, ["value"]).map(|[value]| value)
}

fn is_list(value: &Value) -> bool {
    is_sequence(value) && !value.is_tuple()
}

fn bytes(argument: &Argument) -> Result<&[u8]> {
    argument.value()?.as_bytes().map_or_else(|| argument.text().map(str::as_bytes), Ok)
}

/// `import_yaml` and the like also pass the name of the file, for use in an error.
fn load(args: &[Value], parse: fn(&str) -> Result<Value>) -> Result<Value> {
    let [text, file] = bind(args, ["value", "file"])?;
    let file = file.text_or("the text that is loaded")?;
    parse(&text.shown()?).or_else(|error| fail(format!("{file}, {}", super::reason(&error))))
}

fn yaml(args: &[Value]) -> Result<Value> {
    let [value, flow] = bind(args, ["value", "flow_style"])?;
    let plain = sorted(export(value.value()?)?);
    let flow = flow.flag(true) || value.value()?.as_object().is_none();
    Ok(if flow { serialize::flow_yaml(&plain, false) } else { serialize::block_yaml(&plain) }
        .into())
}

fn yaml_encode(args: &[Value]) -> Result<Value> {
    let value = only(args)?;
    match value.value()?.as_str() {
        Some(text) => Ok(serialize::quoted(text).into()),
        None => yaml(args),
    }
}

fn dump_json(value: &Argument, sort: bool, indent: &Argument, ascii: bool) -> Result<String> {
    let plain = export(value.value()?)?;
    let indent = usize::try_from(indent.int_or(-1)?).ok();
    Ok(serialize::dump_json(&if sort { sorted(plain) } else { plain }, indent, ascii))
}

fn json(args: &[Value]) -> Result<Value> {
    let [value, sort, indent] = bind(args, ["value", "sort_keys", "indent"])?;
    Ok(dump_json(&value, sort.flag(true), &indent, false)?.into())
}

fn tojson(args: &[Value]) -> Result<Value> {
    let [value, indent, sort, ascii] =
        bind(args, ["value", "indent", "sort_keys", "ensure_ascii"])?;
    let json = dump_json(&value, sort.flag(false), &indent, ascii.flag(true))?;
    let escape = |json: String, c: char| json.replace(c, &format!("\\u{:04x}", u32::from(c)));
    Ok(['<', '>', '&', '\''].into_iter().fold(json, escape).into())
}

fn default(args: &[Value]) -> Result<Value> {
    let [value, default, boolean] = bind(args, ["value", "default_value", "boolean"])?;
    let value = value.value().ok().filter(|value| !boolean.flag(false) || value.is_true());
    Ok(value.cloned().unwrap_or_else(|| default.or("")))
}

fn join(args: &[Value]) -> Result<Value> {
    let [items, separator, attribute] = bind(args, ["value", "d", "attribute"])?;
    let (separator, mut out) = (separator.text_or("")?, String::new());
    for (index, item) in items.items()?.into_iter().enumerate() {
        let item = match attribute.given() {
            Some(path) => data::traverse(&item, path, ".")?.unwrap_or_default(),
            None => item,
        };
        out.extend([if index > 0 { separator } else { "" }, &serialize::text(&item)?]);
        text::check_size(out.len())?;
    }
    Ok(out.into())
}

fn round(args: &[Value]) -> Result<Value> {
    let [value, precision, method] = bind(args, ["value", "precision", "method"])?;
    let (value, digits) = (value.value()?, precision.int_or(0)?.clamp(-300, 300) as i32);
    let (number, scale) = (f64::try_from(value.clone())?, 10f64.powi(digits));
    Ok(match method.text_or("common")? {
        "common" if value.is_integer() && digits >= 0 => value.clone(),
        "common" => ((number * scale).round_ties_even() / scale).into(),
        "ceil" => ((number * scale).ceil() / scale).into(),
        "floor" => ((number * scale).floor() / scale).into(),
        other => return fail(format!("the method of rounding cannot be '{other}'")),
    })
}

fn number(value: &Value) -> Option<f64> {
    match value.kind() {
        ValueKind::Bool => Some(u8::from(value.is_true()).into()),
        ValueKind::Number => value.clone().try_into().ok(),
        _ => value.as_str()?.trim().parse().ok(),
    }
}

/// A value that is not a number gives the default, not an error.
fn int(args: &[Value]) -> Result<Value> {
    let [value, default, base] = bind(args, ["value", "default", "base"])?;
    let (value, base) = (value.value()?, base.int_or(10)?.clamp(2, 36) as u32);
    let prefix = [(2, "0b"), (8, "0o"), (16, "0x")].into_iter().find(|(its, _)| *its == base);
    let digits = value.as_str().map(|text| {
        prefix.and_then(|(_, prefix)| text.trim().strip_prefix(prefix)).unwrap_or(text.trim())
    });
    let whole = digits.map_or(value.as_i64(), |digits| i64::from_str_radix(digits, base).ok());
    let cut = || number(value).filter(|number| number.is_finite()).map(|number| number as i64);
    Ok(whole.or_else(cut).map_or(default.or(0), Value::from))
}

fn float(args: &[Value]) -> Result<Value> {
    let [value, default] = bind(args, ["value", "default"])?;
    Ok(number(value.value()?).map_or(default.or(0.0), Value::from))
}

fn to_num(args: &[Value]) -> Result<Value> {
    let value = only(args)?;
    let (whole, value) = (value.shown()?.trim().parse::<i64>().ok(), value.value()?);
    Ok(whole.map(Value::from).or(number(value).map(Value::from)).unwrap_or(value.clone()))
}

fn to_bool(args: &[Value]) -> Result<Value> {
    let value = only(args)?;
    let value = value.value()?;
    Ok(Value::from(match value.as_str() {
        Some(text) => ["yes", "1", "true"].contains(&&*text.to_lowercase()),
        None if value.is_number() => value.is_integer() && value.as_i64() > Some(0),
        None => value.is_true(),
    }))
}

fn base64_decode(args: &[Value]) -> Result<Value> {
    let text: String = only(args)?.text()?.split_whitespace().collect();
    let bytes = Base64::decode_vec(&text).or_else(|error| fail(format!("bad base64: {error}")))?;
    Ok(String::from_utf8(bytes).map_or_else(|bad| Value::from_bytes(bad.into_bytes()), Value::from))
}

pub(crate) fn hex_digest<D: sha2::Digest>(bytes: &[u8]) -> String {
    hex::encode(D::digest(bytes))
}

fn digest<D: sha2::Digest>(args: &[Value]) -> Result<Value> {
    Ok(hex_digest::<D>(bytes(&only(args)?)?).into())
}

/// An address, with or without the length of its prefix.
fn address(args: &[Value]) -> Result<Option<IpAddr>> {
    let text = only(args)?.shown()?;
    let (address, prefix) = text.split_once('/').unwrap_or((&text, "0"));
    let fits =
        |ip: &IpAddr| prefix.parse::<u8>().is_ok_and(|n| n <= [128, 32][usize::from(ip.is_ipv4())]);
    Ok(address.parse().ok().filter(fits))
}

fn sequence(args: &[Value]) -> Result<Value> {
    let value = only(args)?.value()?.clone();
    if is_sequence(&value) || is_dict(&value) { Ok(value) } else { list([value]) }
}

fn traverse(args: &[Value]) -> Result<Value> {
    let [value, key, default, delimiter] = bind(args, ["data", "key", "default", "delimiter"])?;
    let found = data::traverse(value.value()?, key.value()?, delimiter.text_or(":")?)?;
    Ok(found.unwrap_or_else(|| default.or(())))
}

/// The text by which items are compared in sets. A list or dict can change, so it must not be
/// hashed itself.
fn identity(value: &Value) -> Result<String> {
    Ok(format!("{} {}", value.kind(), serialize::text(value)?))
}

fn unique(items: Vec<Value>) -> Result<Value> {
    let (mut seen, mut kept) = (HashSet::new(), Vec::new());
    for item in items {
        if seen.insert(identity(&item)?) {
            kept.push(item);
        }
    }
    list(kept)
}

/// The items for which `keep` holds, given whether each is in the first list and in the second.
fn combine(args: &[Value], keep: fn(bool, bool) -> bool) -> Result<Value> {
    let [first, second] = bind(args, ["lst1", "lst2"])?;
    let (first, second) = (first.items()?, second.items()?);
    let set = |items: &[Value]| items.iter().map(identity).collect::<Result<HashSet<_>>>();
    let sets = (set(&first)?, set(&second)?);
    let kept = |item: &Value| {
        identity(item).is_ok_and(|item| keep(sets.0.contains(&item), sets.1.contains(&item)))
    };
    unique(first.into_iter().chain(second).filter(kept).collect())
}

fn flatten(args: &[Value]) -> Result<Value> {
    let [value, levels, nulls] = bind(args, ["data", "levels", "preserve_nulls"])?;
    let mut flat = data::items(&data::deep_copy(value.value()?)?)?;
    for _ in 0..levels.int_or(i64::MAX)?.min(crate::MAX_DEPTH as i64) {
        let opened = |item| if is_sequence(&item) { data::items(&item) } else { Ok(vec![item]) };
        flat = flat.into_iter().map(opened).collect::<Result<Vec<_>>>()?.concat();
    }
    list(flat.into_iter().filter(|item| nulls.flag(false) || !item.is_none()))
}

/// Changes the entry at a path such as `a:b:c`, making the dicts on the way.
fn at_key(args: &[Value], change: fn(Option<Value>, &Value) -> Result<Value>) -> Result<Value> {
    let [root, keys, new, delimiter] = bind(args, ["in_dict", "keys", "value", "delimiter"])?;
    let mut keys = keys.text()?.split(delimiter.text_or(":")?).map(Value::from).peekable();
    let mut here = root.value()?.clone();
    while let Some(key) = keys.next() {
        let Some(dict) = here.downcast_object::<data::Dict>() else {
            return fail(format!("expected a dict, not a {}", here.kind()));
        };
        here = match keys.peek() {
            Some(_) => dict.get(&key).filter(is_dict).map_or_else(|| data::dict([]), Ok)?,
            None => change(dict.get(&key), new.value()?)?,
        };
        dict.set(key, here.clone())?;
    }
    root.value().cloned()
}

fn updated(old: Option<Value>, new: &Value) -> Result<Value> {
    let old = old.as_ref().map(data::pairs).transpose()?.unwrap_or_default();
    data::dict([old, data::pairs(new)?].concat())
}

fn extended(old: Option<Value>, new: Vec<Value>) -> Result<Value> {
    list([old.as_ref().map(data::items).transpose()?.unwrap_or_default(), new].concat())
}
