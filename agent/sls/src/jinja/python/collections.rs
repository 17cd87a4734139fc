//! Lists and dicts that are shared and change in place, as Python's do.
//!
//! Each records how deeply it is nested in others. That bounds the nesting and rules out cycles, so
//! any recursion over a value is safe, and no value leaks.

use std::{
    hash::{Hash, Hasher},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use indexmap::IndexMap;

use super::{Items, Value, compare};
use crate::{
    MAX_DEPTH,
    jinja::{
        budget,
        error::{Error, Result, fail},
    },
};

pub(crate) type List = Shared<Vec<Value>>;
pub(crate) type Dict = Shared<IndexMap<Key, Value>>;

/// The subclasses that behave differently in a template.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Class {
    Plain,
    /// An `OrderedDict`, whose keys the `yaml` filter does not sort.
    Ordered,
    /// A pair from `groupby`, which has the attributes `grouper` and `list`.
    Group,
}

pub(crate) trait Contents: Clone + Default {
    /// About how much memory it takes, without the values that it points to.
    fn bytes(&self) -> usize;
}

/// What a container takes when it is empty, with the allocator's own records.
const EMPTY_BYTES: usize = 160;

impl Contents for Vec<Value> {
    fn bytes(&self) -> usize {
        EMPTY_BYTES + self.len() * size_of::<Value>()
    }
}

impl Contents for IndexMap<Key, Value> {
    fn bytes(&self) -> usize {
        EMPTY_BYTES + self.len() * 3 * size_of::<Value>()
    }
}

#[derive(Clone)]
pub(crate) struct Shared<T: Contents>(Arc<Container<T>>);

struct Container<T: Contents> {
    /// Readers take the inner `Arc`, so no lock is held while they look into other values.
    contents: Mutex<Arc<T>>,
    level: AtomicUsize,
    class: Class,
}

impl<T: Contents> Drop for Container<T> {
    fn drop(&mut self) {
        budget::release(self.contents.get_mut().map_or(0, |contents| contents.bytes()));
    }
}

impl<T: Contents> Shared<T> {
    pub(crate) fn new(class: Class) -> Self {
        Self::at_level(T::default(), class, 0)
    }

    /// The contents must have been made for one level deeper.
    pub(super) fn at_level(contents: T, class: Class, level: usize) -> Self {
        budget::hold(contents.bytes());
        let contents = Mutex::new(Arc::new(contents));
        Self(Arc::new(Container { contents, level: level.into(), class }))
    }

    fn lock(&self) -> MutexGuard<'_, Arc<T>> {
        self.0.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The contents as they are now.
    pub(crate) fn read(&self) -> Arc<T> {
        self.lock().clone()
    }

    /// Any value that `change` adds must first have been through [`Self::adopt`].
    pub(crate) fn edit<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let mut contents = self.lock();
        let before = contents.bytes();
        let result = change(Arc::make_mut(&mut contents));
        budget::hold(contents.bytes().saturating_sub(before));
        budget::release(before.saturating_sub(contents.bytes()));
        result
    }

    /// Checks that storing `value` here adds no cycle, and not too much depth.
    pub(crate) fn adopt(&self, value: &Value) -> Result<()> {
        budget::spend(1)?;
        record_level(value, self.0.level.load(Relaxed) + 1, &self.0.level)
    }

    pub(crate) fn class(&self) -> Class {
        self.0.class
    }

    /// Python's `id()`.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

/// Records that `value` lies at least `level` deep, below the container that has `parent`.
fn record_level(value: &Value, level: usize, parent: &AtomicUsize) -> Result<()> {
    let check_level = || match level {
        ..=MAX_DEPTH => Ok(()),
        _ => fail!("lists and dicts nest deeper than {MAX_DEPTH} levels"),
    };
    let is_deeper = |known: &AtomicUsize| {
        if std::ptr::eq(known, parent) {
            return fail!("a list, dict or namespace cannot hold itself");
        }
        check_level().map(|()| known.fetch_max(level, Relaxed) < level)
    };
    let below = |child: &Value| record_level(child, level + 1, parent);
    match value {
        Value::List(list) | Value::Tuple(list) if is_deeper(&list.0.level)? => {
            list.read().iter().try_for_each(below)
        }
        Value::Dict(dict) | Value::Set(dict) | Value::View(_, dict) | Value::Namespace(dict)
            if is_deeper(&dict.0.level)? =>
        {
            dict.read().iter().try_for_each(|(key, value)| below(&key.0).and(below(value)))
        }
        Value::Generator(generator) => {
            record_level(&Value::List(generator.items.clone()), level, parent)
        }
        Value::Object(object) => check_level().and(object.held().as_ref().map_or(Ok(()), below)),
        _ => Ok(()),
    }
}

impl List {
    pub(crate) fn of(items: impl IntoIterator<Item = Value>) -> Result<Self> {
        let list = Self::new(Class::Plain);
        list.extend(items).map(|()| list)
    }

    pub(crate) fn extend(&self, items: impl IntoIterator<Item = Value>) -> Result<()> {
        let adopted = items.into_iter().map(|item| self.adopt(&item).map(|()| item));
        let mut adopted = adopted.collect::<Result<Vec<_>>>()?;
        budget::check_list(self.len() + adopted.len())?;
        self.edit(|items| items.append(&mut adopted));
        Ok(())
    }

    pub(crate) fn len(&self) -> usize {
        self.lock().len()
    }

    pub(crate) fn get(&self, index: usize) -> Option<Value> {
        self.lock().get(index).cloned()
    }
}

impl Dict {
    pub(crate) fn of(pairs: impl IntoIterator<Item = (Value, Value)>) -> Result<Self> {
        let dict = Self::new(Class::Plain);
        dict.extend(pairs).map(|()| dict)
    }

    pub(crate) fn extend(&self, pairs: impl IntoIterator<Item = (Value, Value)>) -> Result<()> {
        pairs.into_iter().try_for_each(|(key, value)| self.insert(key, value))
    }

    pub(crate) fn len(&self) -> usize {
        self.lock().len()
    }

    /// It is an error if `key` cannot be a key.
    pub(crate) fn get(&self, key: &Value) -> Result<Option<Value>> {
        let key = Key::new(key.clone())?;
        Ok(self.lock().get(&key).cloned())
    }

    pub(crate) fn insert(&self, key: Value, value: Value) -> Result<()> {
        let key = Key::new(key)?;
        self.adopt(&key.0)?;
        self.adopt(&value)?;
        self.edit(|entries| entries.insert(key, value));
        Ok(())
    }

    pub(crate) fn remove(&self, key: &Value) -> Result<Option<Value>> {
        let key = Key::new(key.clone())?;
        budget::scan(self.len() * size_of::<Value>())?;
        Ok(self.edit(|entries| entries.shift_remove(&key)))
    }

    pub(crate) fn pairs(&self) -> Result<Vec<(Value, Value)>> {
        budget::spend(self.len())?;
        Ok(self.lock().iter().map(|(key, value)| (key.0.clone(), value.clone())).collect())
    }

    /// The members of a set. Python's order changes from run to run, but for small integers it is
    /// theirs.
    pub(crate) fn members(&self) -> Vec<Value> {
        let mut members: Vec<Value> = self.lock().keys().map(|key| key.0.clone()).collect();
        if members.iter().all(|member| member.as_int().is_some()) {
            members.sort_by_key(Value::as_int);
        }
        members
    }

    pub(super) fn iter(self, view: View) -> Items {
        let len = self.len();
        Box::new((0..=len).map_while(move |index| {
            if self.len() != len {
                return Some(fail!("dictionary changed size during iteration"));
            }
            let entries = self.read();
            let (key, value) = entries.get_index(index)?;
            Some(match view {
                View::Keys => Ok(key.0.clone()),
                View::Values => Ok(value.clone()),
                View::Items => Value::tuple([key.0.clone(), value.clone()]),
            })
        }))
    }
}

/// What `keys()`, `values()` and `items()` show of a dict.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum View {
    Keys,
    Values,
    Items,
}

/// A value that cannot change, and so can be hashed. As in Python, 1, 1.0 and `True` are one key.
#[derive(Clone)]
pub(crate) struct Key(pub(super) Value);

impl Key {
    pub(crate) fn new(value: Value) -> Result<Self> {
        Self::check(&value).map(|()| Self(value))
    }

    fn check(value: &Value) -> Result<()> {
        budget::scan(value.as_str().map_or(0, str::len))?;
        match value.usable()? {
            Value::Tuple(items) => items.read().iter().try_for_each(Self::check),
            _ if Self::takes_type_of(value) => Ok(()),
            _ => fail!("unhashable type: '{}'", value.type_name()),
        }
    }

    /// Python's `isinstance(value, Hashable)`, which does not look into a tuple.
    pub(crate) fn takes_type_of(value: &Value) -> bool {
        use Value::{Dict, List, Set};
        !matches!(value, List(_) | Dict(_) | Set(_) | Value::View(View::Keys | View::Items, _))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        // Keys can only fail to compare for lack of fuel, which the next step reports.
        compare::same(&self.0, &other.0).unwrap_or(false)
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.0 {
            Value::Str(text) | Value::Markup(text) => text.hash(state),
            Value::Bytes(bytes) => bytes.hash(state),
            Value::Tuple(items) => items.read().iter().for_each(|it| Self(it.clone()).hash(state)),
            Value::Float(number) if number.fract() != 0.0 => number.to_bits().hash(state),
            Value::Float(number) => Some(*number as i128).hash(state),
            other => other.as_int().hash(state),
        }
    }
}

#[derive(PartialEq)]
pub(crate) struct Range {
    pub(crate) start: i128,
    pub(crate) stop: i128,
    /// This is never 0.
    pub(crate) step: i128,
}

impl Range {
    pub(crate) fn len(&self) -> usize {
        let is_empty =
            if self.step > 0 { self.start >= self.stop } else { self.start <= self.stop };
        let steps = self.start.abs_diff(self.stop).div_ceil(self.step.unsigned_abs());
        if is_empty { 0 } else { steps.try_into().unwrap_or(usize::MAX) }
    }

    pub(crate) fn at(&self, index: usize) -> Value {
        self.start.saturating_add(self.step.saturating_mul(index as i128)).into()
    }
}

/// The result of a filter such as `map`, which can be gone through once.
///
/// The items are worked out ahead. An error waits until it is reached, since Python would not have
/// met it before.
pub(crate) struct Generator {
    items: List,
    taken: AtomicUsize,
    error: Option<Error>,
}

impl Generator {
    pub(crate) fn of(source: impl IntoIterator<Item = Result<Value>>) -> Result<Value> {
        let mut error = None;
        let until_error = |item: Result<Value>| item.map_err(|cause| error = Some(cause)).ok();
        let items = List::of(source.into_iter().map_while(until_error))?;
        Ok(Value::Generator(Arc::new(Self { items, taken: 0.into(), error })))
    }

    pub(super) fn next(&self) -> Option<Result<Value>> {
        let index = self.taken.fetch_add(1, Relaxed);
        if index == self.items.len() {
            return self.error.clone().map(Err);
        }
        self.items.get(index).map(Ok)
    }
}
