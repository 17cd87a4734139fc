//! Jinja's filters for sequences, dicts and values in general.

use super::{
    Environment,
    Filter::{self, Aware, Bare, Plain},
};
use crate::{
    MAX_DEPTH,
    jinja::{
        budget,
        error::{Result, error, fail},
        python::{
            Argument, Arguments, Class, Generator, Items, List, Value, View, access, compare,
            number, operators::Operator, print, text,
        },
    },
};

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "default" | "d" => Plain(|value, arguments| {
            let [default, boolean] = arguments.bind(["default_value", "boolean"])?;
            let is_kept = value.exists()? && (!boolean.flag(false)? || value.is_true()?);
            Ok(if is_kept { value.clone() } else { default.or("") })
        }),
        "length" | "count" => Bare(|value| value.len().map(Value::from)),
        "list" => Bare(|value| Value::list(value.items()?)),
        "first" => Aware(|environment, value, arguments| {
            arguments.none()?;
            or_undefined(environment, value.iter()?.next().transpose()?, "first")
        }),
        "last" => Aware(last),
        "reverse" => Bare(reverse),
        "items" => Bare(|value| match value {
            Value::Undefined(_) => Generator::of([]),
            Value::Dict(dict) => Generator::of(Value::View(View::Items, dict.clone()).iter()?),
            _ => Generator::of([fail!("Can only get item pairs from a mapping.")]),
        }),
        "attr" => Aware(|environment, value, name| {
            let name = name.one("name")?;
            let found = access::attribute(value, &name.expect_str()?.into())?;
            Ok(found.unwrap_or_else(|| environment.missing(value, &name)))
        }),
        "join" => Aware(join),
        "sum" => Aware(sum),
        "sort" => Aware(sort),
        "dictsort" => Plain(dictsort),
        "groupby" => Aware(group_by),
        "batch" => Plain(batch),
        "slice" => Plain(slice),
        "map" => Aware(map),
        "select" => Aware(|environment, value, test| select(environment, value, None, test, true)),
        "reject" => Aware(|environment, value, test| select(environment, value, None, test, false)),
        "selectattr" => Aware(|environment, value, test| select_by(environment, value, test, true)),
        "rejectattr" => {
            Aware(|environment, value, test| select_by(environment, value, test, false))
        }
        _ => return None,
    })
}

pub(super) fn or_undefined(
    environment: &Environment,
    item: Option<Value>,
    which: &str,
) -> Result<Value> {
    Ok(item
        .unwrap_or_else(|| environment.undefined(format!("No {which} item, sequence was empty."))))
}

fn last(environment: &Environment, value: &Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let item = match value {
        Value::Set(_) | Value::Generator(_) => return Err(value.is_not("reversible")),
        _ if access::is_indexed(value) => access::item(value, &(-1).into())?,
        _ => value.items()?.pop(),
    };
    or_undefined(environment, item, "last")
}

fn reverse(value: &Value) -> Result<Value> {
    match value {
        Value::Str(_) | Value::Markup(_) => access::slice(value, [None, None, Some(-1)]),
        Value::Set(_) | Value::Generator(_) => Value::list(value.items()?.into_iter().rev()),
        _ => Generator::of(value.items()?.into_iter().rev().map(Ok)),
    }
}

/// An `attribute` argument, such as `address.city` or `ports.0`.
struct Path<'a> {
    environment: &'a Environment,
    steps: Vec<Value>,
    /// What stands in for a step that is undefined.
    default: Option<Value>,
}

impl<'a> Path<'a> {
    fn new(environment: &'a Environment, attribute: Option<&Value>) -> Self {
        let step = |name: &str| match name.parse::<usize>() {
            Ok(index) if !name.starts_with('+') => index.into(),
            _ => Value::from(name),
        };
        let steps = match attribute.and_then(Value::as_str) {
            Some(path) => path.split('.').map(step).collect(),
            None => attribute.filter(|it| !it.is_none()).into_iter().cloned().collect(),
        };
        Self { environment, steps, default: None }
    }

    fn or(self, default: &Argument) -> Self {
        Self { default: default.given().cloned(), ..self }
    }

    fn follow(&self, item: &Value) -> Result<Value> {
        self.steps.iter().try_fold(item.clone(), |owner, step| {
            let found = access::subscript(&owner, step)?.or_else(|| self.default.clone());
            Ok(found.unwrap_or_else(|| self.environment.missing(&owner, step)))
        })
    }

    fn follow_each(&self, items: &Value) -> Result<Vec<Value>> {
        items.items()?.iter().map(|item| self.follow(item)).collect()
    }
}

fn sort_key(value: Value, is_case_sensitive: bool) -> Value {
    value.as_str().filter(|_| !is_case_sensitive).map(str::to_lowercase).map_or(value, Value::from)
}

fn join(environment: &Environment, value: &Value, arguments: Arguments) -> Result<Value> {
    let [separator, attribute] = arguments.bind(["d", "attribute"])?;
    let (separator, items) =
        (separator.or(""), Path::new(environment, attribute.given()).follow_each(value)?);
    if environment.escapes && items.iter().chain([&separator]).any(print::is_markup) {
        let joined = text::join(items.iter().map(print::escape), &print::escape(&separator)?)?;
        return Ok(Value::Markup(joined.into()));
    }
    text::join(items.iter().map(print::str), &print::str(&separator)?).map(Value::from)
}

fn sum(environment: &Environment, value: &Value, arguments: Arguments) -> Result<Value> {
    let [attribute, start] = arguments.bind(["attribute", "start"])?;
    if start.or(0).expect_bytes().is_ok() {
        return fail!("sum() can't sum strings [use ''.join(seq) instead]");
    }
    let items = Path::new(environment, attribute.given()).follow_each(value)?;
    items.iter().try_fold(start.or(0), |total, item| Operator::Add.apply(&total, item))
}

fn sort(environment: &Environment, value: &Value, arguments: Arguments) -> Result<Value> {
    let [reverse, case, attribute] = arguments.bind(["reverse", "case_sensitive", "attribute"])?;
    let paths: Vec<Path> = match attribute.given().and_then(Value::as_str) {
        Some(several) => {
            several.split(',').map(|it| Path::new(environment, Some(&it.into()))).collect()
        }
        None => vec![Path::new(environment, attribute.given())],
    };
    let case = case.flag(false)?;
    let key = |item: &Value| {
        let parts = paths.iter().map(|path| Ok(sort_key(path.follow(item)?, case)));
        Value::list(parts.collect::<Result<Vec<_>>>()?)
    };
    Value::list(compare::sorted(value.items()?, reverse.int_or(0)? != 0, key)?)
}

fn dictsort(value: &Value, arguments: Arguments) -> Result<Value> {
    let [case, by, reverse] = arguments.bind(["case_sensitive", "by", "reverse"])?;
    let Some(place) =
        ["key", "value"].iter().position(|it| by.text_or("key").is_ok_and(|by| by == *it))
    else {
        return fail!("You can only sort by either \"key\" or \"value\"");
    };
    let (case, pairs) = (case.flag(false)?, Value::View(View::Items, value.expect_dict()?.clone()));
    let key = |pair: &Value| Ok(sort_key(access::item(pair, &place.into())?.into(), case));
    Value::list(compare::sorted(pairs.items()?, reverse.int_or(0)? != 0, key)?)
}

fn group_by(environment: &Environment, value: &Value, arguments: Arguments) -> Result<Value> {
    let [attribute, default, case] = arguments.bind(["attribute", "default", "case_sensitive"])?;
    let (path, case) =
        (Path::new(environment, Some(attribute.value()?)).or(&default), case.flag(false)?);
    let key = |item: &Value| Ok(sort_key(path.follow(item)?, case));
    let mut groups: Vec<Vec<Value>> = Vec::new();
    for item in compare::sorted(value.items()?, false, key)? {
        match groups.last_mut() {
            Some(group) if compare::same(&key(&group[0])?, &key(&item)?)? => group.push(item),
            _ => groups.push(vec![item]),
        }
    }
    let pair = |members: Vec<Value>| {
        let pair = List::new(Class::Group);
        pair.extend([path.follow(&members[0])?, Value::list(members)?]).map(|()| Value::Tuple(pair))
    };
    Value::list(groups.into_iter().map(pair).collect::<Result<Vec<_>>>()?)
}

fn batch(value: &Value, arguments: Arguments) -> Result<Value> {
    let [size, fill] = arguments.bind(["linecount", "fill_with"])?;
    let (items, size) = (value.items()?, size.int()?);
    budget::check_list(if fill.given().is_some() { number::count(size) } else { 0 })?;
    let row = |items: &[Value]| {
        let filling =
            fill.given().into_iter().cycle().take(number::count(size).saturating_sub(items.len()));
        Value::list(items.iter().chain(filling).cloned())
    };
    // No row is ever full at a size below 1, except that the first is at once at a size of 0.
    let first = (size == 0 && !items.is_empty()).then(|| row(&[]));
    let rows = items.chunks(if size > 0 { number::count(size) } else { usize::MAX }).map(row);
    Generator::of(first.into_iter().chain(rows))
}

fn slice(value: &Value, arguments: Arguments) -> Result<Value> {
    let [count, fill] = arguments.bind(["slices", "fill_with"])?;
    if count.int()? == 0 {
        return fail!("division by zero");
    }
    let (mut items, count) = (value.items()?.into_iter(), number::count(count.int()?));
    budget::check_list(count)?;
    let len = items.len();
    Generator::of((0..count).map(|column| {
        let is_longer = column < len % count;
        let filling = fill.given().filter(|_| !is_longer).cloned();
        Value::list(items.by_ref().take(len / count + usize::from(is_longer)).chain(filling))
    }))
}

/// The items that `map` and `select` go over. Anything false has none.
fn source(value: &Value) -> Items {
    let items = value.is_true().and_then(|has_any| has_any.then(|| value.iter()).transpose());
    match items {
        Ok(Some(items)) => items,
        none_or_error => Box::new(none_or_error.err().map(Err).into_iter()),
    }
}

fn map(environment: &Environment, value: &Value, mut arguments: Arguments) -> Result<Value> {
    let Some(name) = arguments.shift() else {
        let [attribute, default] = arguments.bind(["attribute", "default"])?;
        let path = Path::new(environment, Some(attribute.value()?)).or(&default);
        return Generator::of(source(value).map(|item| path.follow(&item?)));
    };
    let filter = super::filter(name.expect_str()?);
    if name.as_str() == Some("map") && arguments.positional.len() > MAX_DEPTH {
        return fail!("`map` is nested more than {MAX_DEPTH} deep");
    }
    Generator::of(
        source(value).map(|item| filter.clone()?.apply(environment, &item?, arguments.clone())),
    )
}

fn select_by(
    environment: &Environment,
    value: &Value,
    mut test: Arguments,
    wanted: bool,
) -> Result<Value> {
    let attribute = test.shift().ok_or_else(|| error!("Missing parameter for attribute name"))?;
    select(environment, value, Some(&attribute), test, wanted)
}

fn select(
    environment: &Environment,
    value: &Value,
    attribute: Option<&Value>,
    mut arguments: Arguments,
    wanted: bool,
) -> Result<Value> {
    let path = Path::new(environment, attribute);
    let test = arguments.shift().map(|name| super::test(name.expect_str()?));
    let chosen = |item: Result<Value>| {
        let (item, test) = (item?, test.clone().transpose()?);
        let verdict = match (path.follow(&item)?, test) {
            (tested, Some(test)) => test.apply(environment, &tested, arguments.clone())?,
            (tested, None) => tested,
        };
        Ok((verdict.is_true()? == wanted).then_some(item))
    };
    Generator::of(source(value).map(chosen).filter_map(Result::transpose))
}
