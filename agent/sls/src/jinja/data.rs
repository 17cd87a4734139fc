//! Lists and dicts that can be changed in place and shared, as Python's can.
//!
//! Each records how deeply it is nested in others. That bounds the nesting and rules out cycles, so
//! any recursion over a value is safe.

use std::{
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use indexmap::IndexMap;
use minijinja::{
    Value,
    value::{Enumerator, Object, ObjectRepr, ValueKind},
};
use skosh_data::value::{Map, Value as Plain};

use super::{Result, fail, serialize};
use crate::{MAX_DEPTH, MAX_TEXT};

#[derive(Debug, Default)]
pub(super) struct Shared<T> {
    items: Mutex<T>,
    level: AtomicUsize,
}

pub(super) type List = Shared<Vec<Value>>;
pub(super) type Dict = Shared<IndexMap<Value, Value>>;

impl<T> Shared<T> {
    /// Do not hold the lock while looking into another value, since that might be this one.
    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        self.items.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Prepares a value to be stored in this one, and checks that it adds no cycle and not too much
    /// depth.
    pub(super) fn adopt(&self, value: Value) -> Result<Value> {
        let value = own(value)?;
        record_depth(&value, self.level.load(Relaxed) + 1, &self.level)?;
        Ok(value)
    }
}

impl List {
    pub(super) fn push(&self, value: Value) -> Result<()> {
        let value = self.adopt(value)?;
        self.lock().push(value);
        Ok(())
    }
}

impl Dict {
    pub(super) fn get(&self, key: &Value) -> Option<Value> {
        self.lock().get(key).cloned()
    }

    pub(super) fn set(&self, key: Value, value: Value) -> Result<()> {
        if key.is_undefined() || key.as_object().is_some() && !key.is_tuple() {
            return fail(format!("a key cannot be of the kind {}", key.kind()));
        }
        let value = self.adopt(value)?;
        self.lock().insert(key, value);
        Ok(())
    }
}

/// Records that `value` lies at least `level` deep, below the container that `parent` belongs to.
fn record_depth(value: &Value, level: usize, parent: &AtomicUsize) -> Result<()> {
    let list = value.downcast_object_ref::<List>().map(|list| &list.level);
    let known = list.or(value.downcast_object_ref::<Dict>().map(|dict| &dict.level));
    if known.is_some_and(|known| std::ptr::eq(known, parent)) {
        return fail("a list or dict cannot hold itself");
    }
    if !known.map_or(value.is_tuple(), |known| known.fetch_max(level, Relaxed) < level) {
        return Ok(());
    }
    if level >= MAX_DEPTH {
        return too_deep();
    }
    let children = match value.kind() {
        ValueKind::Map => pairs(value)?.into_iter().map(|(_, child)| child).collect(),
        _ => items(value)?,
    };
    children.iter().try_for_each(|child| record_depth(child, level + 1, parent))
}

fn too_deep<T>() -> Result<T> {
    fail(format!("lists and dicts nest deeper than {MAX_DEPTH} levels"))
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.lock().get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.lock().len())
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        serialize::display(&Value::from_dyn_object(self.clone()), f)
    }
}

impl Object for Dict {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.lock().keys().cloned().collect())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.lock().len())
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        serialize::display(&Value::from_dyn_object(self.clone()), f)
    }
}

pub(super) fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Result<Value> {
    let list = List::default();
    items.into_iter().try_for_each(|item| list.push(item.into()))?;
    Ok(Value::from_object(list))
}

pub(super) fn dict(pairs: impl IntoIterator<Item = (Value, Value)>) -> Result<Value> {
    let dict = Dict::default();
    pairs.into_iter().try_for_each(|(key, value)| dict.set(key, value))?;
    Ok(Value::from_object(dict))
}

pub(super) fn tuple(items: Vec<Value>) -> Value {
    minijinja::value::Tuple::from(items).into()
}

/// Turns the engine's own frozen sequences, such as sums and slices, into lists.
pub(super) fn own(value: Value) -> Result<Value> {
    let frozen = is_sequence(&value) && value.downcast_object_ref::<List>().is_none();
    if frozen && !value.is_tuple() { list(items(&value)?) } else { Ok(value) }
}

pub(super) fn is_sequence(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

pub(super) fn is_dict(value: &Value) -> bool {
    value.kind() == ValueKind::Map
}

pub(super) fn defined(value: &Value) -> Result<&Value> {
    if value.is_undefined() { Err(minijinja::ErrorKind::UndefinedError.into()) } else { Ok(value) }
}

pub(super) fn items(value: &Value) -> Result<Vec<Value>> {
    if defined(value)?.is_none() {
        return fail("None is not iterable");
    }
    let items: Vec<Value> = value.try_iter()?.take(MAX_TEXT + 1).collect();
    if items.len() > MAX_TEXT {
        return fail(format!("a list is longer than {MAX_TEXT} items"));
    }
    Ok(items)
}

/// The entries of a dict, or of a list of pairs.
pub(super) fn pairs(value: &Value) -> Result<Vec<(Value, Value)>> {
    let pair = |item: Value| match is_dict(value) {
        true => Ok((item.clone(), value.get_item(&item)?)),
        false if is_sequence(&item) && item.len() == Some(2) => {
            Ok((item.get_item_by_index(0)?, item.get_item_by_index(1)?))
        }
        false => fail(format!("expected a dict, not a {}", value.kind())),
    };
    items(value)?.into_iter().map(pair).collect()
}

pub(super) fn import(plain: &Plain) -> Value {
    import_at(plain, 0)
}

fn import_at(plain: &Plain, level: usize) -> Value {
    let child = |plain| import_at(plain, level + 1);
    match plain {
        Plain::Nil => ().into(),
        Plain::Bool(truth) => (*truth).into(),
        Plain::Int(number) => (*number).into(),
        Plain::Float(number) => (*number).into(),
        Plain::Str(text) => text.as_str().into(),
        Plain::Bytes(bytes) => Value::from_bytes(bytes.clone()),
        Plain::List(items) => {
            let items = Mutex::new(items.iter().map(child).collect());
            Value::from_object(List { items, level: level.into() })
        }
        Plain::Map(map) => {
            let items = Mutex::new(map.iter().map(|(k, v)| (child(k), child(v))).collect());
            Value::from_object(Dict { items, level: level.into() })
        }
    }
}

pub(super) fn export(value: &Value) -> Result<Plain> {
    export_at(value, 0, &mut { 4 * MAX_TEXT })
}

/// `budget` bounds the size, because a list that holds another twice doubles at each level.
fn export_at(value: &Value, level: usize, budget: &mut usize) -> Result<Plain> {
    let weight = 16 + value.as_bytes().map_or(0, <[u8]>::len);
    let Some(left) = budget.checked_sub(weight) else { return fail("a value is too large") };
    *budget = left;
    if level > MAX_DEPTH {
        return too_deep();
    }
    let mut child = |value: &Value| export_at(value, level + 1, budget);
    Ok(match defined(value)?.kind() {
        ValueKind::None => Plain::Nil,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number if value.is_integer() => {
            value.as_i64().map_or_else(|| value.to_string().into(), Plain::Int)
        }
        ValueKind::Number => f64::try_from(value.clone())?.into(),
        ValueKind::Bytes => Plain::Bytes(value.as_bytes().unwrap_or_default().to_vec()),
        ValueKind::Seq | ValueKind::Iterable => {
            Plain::List(items(value)?.iter().map(child).collect::<Result<_>>()?)
        }
        ValueKind::Map => {
            let pairs = pairs(value)?;
            Map(pairs.iter().map(|(k, v)| Ok((child(k)?, child(v)?))).collect::<Result<_>>()?)
                .into()
        }
        _ => value.to_string().into(),
    })
}

pub(super) fn deep_copy(value: &Value) -> Result<Value> {
    Ok(if value.as_object().is_some() { import(&export(value)?) } else { value.clone() })
}

/// Salt's `dictupdate.update`: dicts merge at every depth, and anything else is replaced. This
/// cannot be `skosh_data::merge`, because a template's dicts are shared and must change in place.
pub(super) fn update(target: &Value, source: &Value, merge_lists: bool) -> Result<()> {
    let (Some(dict), true) = (target.downcast_object_ref::<Dict>(), is_dict(source)) else {
        return fail(format!("cannot merge a {} into a {}", source.kind(), target.kind()));
    };
    for (key, new) in pairs(source)? {
        match dict.get(&key) {
            Some(old) if is_dict(&old) && is_dict(&new) => update(&old, &new, merge_lists)?,
            Some(old) if merge_lists && is_sequence(&old) && is_sequence(&new) => {
                dict.set(key, joined(&old, &new)?)?;
            }
            _ => dict.set(key, new)?,
        }
    }
    Ok(())
}

/// The first list, then what only the second has.
pub(super) fn joined(first: &Value, second: &Value) -> Result<Value> {
    let first = items(first)?;
    let more = items(second)?.into_iter().filter(|item| !first.contains(item));
    list(first.iter().cloned().chain(more))
}

/// Finds what `skosh_data::traverse::get` would, but returns the shared value and not a copy.
pub(super) fn traverse(value: &Value, path: &Value, delimiter: &str) -> Result<Option<Value>> {
    let steps = match path.as_str() {
        Some(path) => path.split(delimiter).map(Value::from).collect(),
        None if is_sequence(path) => items(path)?,
        None => vec![defined(path)?.clone()],
    };
    Ok(steps.iter().try_fold(defined(value)?.clone(), |value, name| step(&value, name)))
}

fn step(value: &Value, name: &Value) -> Option<Value> {
    let at = |value: &Value, key: &Value| value.get_item(key).ok().filter(|v| !v.is_undefined());
    let typed =
        || name.as_str().map_or(name.clone(), |name| import(&skosh_data::args::typed(name)));
    if is_dict(value) {
        return at(value, name).or_else(|| at(value, &typed()));
    }
    let index = Some(typed()).filter(Value::is_integer);
    let within = items(value).ok().filter(|_| is_sequence(value))?;
    let mut dicts = within.iter().filter(|item| is_dict(item));
    dicts.find_map(|item| at(item, index.as_ref().unwrap_or(name))).or_else(|| at(value, &index?))
}
