//! Python's `==`, `<`, `in` and `is`, and sorting by them.

use std::{cmp::Ordering, sync::Arc};

use super::{Dict, Value, View};
use crate::jinja::{
    budget,
    error::{Result, fail},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
}

impl Comparison {
    pub(crate) fn holds(self, left: &Value, right: &Value) -> Result<bool> {
        let ordered = |symbol, wanted: fn(Ordering) -> bool| {
            Ok(order(left, right, symbol)?.is_some_and(wanted))
        };
        match self {
            Self::Equal => equal(left, right),
            Self::NotEqual => Ok(!equal(left, right)?),
            Self::Less => ordered("<", Ordering::is_lt),
            Self::LessOrEqual => ordered("<=", Ordering::is_le),
            Self::Greater => ordered(">", Ordering::is_gt),
            Self::GreaterOrEqual => ordered(">=", Ordering::is_ge),
            Self::In => contains(right, left),
            Self::NotIn => Ok(!contains(right, left)?),
        }
    }
}

pub(crate) fn equal(left: &Value, right: &Value) -> Result<bool> {
    use Value::*;
    budget::spend(1)?;
    Ok(match (left.usable()?, right.usable()?) {
        (Str(a) | Markup(a), Str(b) | Markup(b)) => {
            budget::scan(if a.len() == b.len() { a.len() } else { 0 })?;
            a == b
        }
        (Int(a), Int(b)) => a == b,
        (Undefined(_), Undefined(_)) => true,
        (Bytes(a), Bytes(b)) => a == b,
        (List(a), List(b)) | (Tuple(a), Tuple(b)) => {
            a.len() == b.len() && first_difference(&a.read(), &b.read())?.is_none()
        }
        (Dict(a), Dict(b)) => same_entries(a, b)?,
        (Range(a), Range(b)) => {
            a.len() == b.len() && first_difference(&left.items()?, &right.items()?)?.is_none()
        }
        _ if is_set_like(left) && is_set_like(right) => {
            left.len()? == right.len()? && is_subset(left, right)?
        }
        _ if left.as_float().is_some() => order_numbers(left, right) == Some(Ordering::Equal),
        _ => is_identical(left, right),
    })
}

/// How containers compare their items: one that is the same object is not looked into.
pub(crate) fn same(left: &Value, right: &Value) -> Result<bool> {
    Ok(left.as_str().is_none() && is_identical(left, right) || equal(left, right)?)
}

/// Python's `is`. Equal numbers and texts count as one object, as constants are.
pub(crate) fn is_identical(left: &Value, right: &Value) -> bool {
    use Value::*;
    match (left, right) {
        (None, None) => true,
        (Bool(a), Bool(b)) => a == b,
        (Int(a), Int(b)) => a == b,
        (Float(a), Float(b)) => a.to_bits() == b.to_bits(),
        (Str(a), Str(b)) => a == b,
        (List(a), List(b)) | (Tuple(a), Tuple(b)) => a.identity() == b.identity(),
        (Dict(a), Dict(b)) | (Set(a), Set(b)) | (Namespace(a), Namespace(b)) => {
            a.identity() == b.identity()
        }
        (Range(a), Range(b)) => Arc::ptr_eq(a, b),
        (Generator(a), Generator(b)) => Arc::ptr_eq(a, b),
        (Object(a), Object(b)) => Arc::ptr_eq(a, b),
        _ => false,
    }
}

fn first_difference(left: &[Value], right: &[Value]) -> Result<Option<usize>> {
    budget::spend(left.len().min(right.len()))?;
    for (index, (a, b)) in left.iter().zip(right).enumerate() {
        if !same(a, b)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

fn same_entries(left: &Dict, right: &Dict) -> Result<bool> {
    if left.len() != right.len() {
        return Ok(false);
    }
    all(&left.pairs()?, |(key, value)| right.get(key)?.map_or(Ok(false), |it| same(value, &it)))
}

pub(crate) fn is_set_like(value: &Value) -> bool {
    matches!(value, Value::Set(_) | Value::View(View::Keys | View::Items, _))
}

pub(crate) fn is_subset(part: &Value, whole: &Value) -> Result<bool> {
    all(&part.items()?, |item| contains(whole, item))
}

fn order_numbers(left: &Value, right: &Value) -> Option<Ordering> {
    let roughly = left.as_float()?.partial_cmp(&right.as_float()?)?;
    // A float cannot tell large integers apart, so a tie is settled among integers.
    let whole = |value: &Value| value.as_int().or(value.as_float().map(|number| number as i128));
    Some(roughly.then(whole(left).cmp(&whole(right))))
}

/// `None` means that neither comes first, although they differ. `symbol` is for the error.
fn order(left: &Value, right: &Value, symbol: &str) -> Result<Option<Ordering>> {
    use Value::{Bytes, List, Markup, Str, Tuple};
    budget::spend(1)?;
    Ok(match (left.defined()?, right.defined()?) {
        (Str(a) | Markup(a), Str(b) | Markup(b)) => Some(str::cmp(a, b)),
        (Bytes(a), Bytes(b)) => Some(<[u8]>::cmp(a, b)),
        (List(a), List(b)) | (Tuple(a), Tuple(b)) => {
            let (a, b) = (a.read(), b.read());
            match first_difference(&a, &b)? {
                Some(index) => order(&a[index], &b[index], symbol)?,
                None => Some(a.len().cmp(&b.len())),
            }
        }
        _ if left.as_float().is_some() && right.as_float().is_some() => order_numbers(left, right),
        _ if is_set_like(left) && is_set_like(right) => {
            let is_related = is_subset(left, right)? || is_subset(right, left)?;
            is_related.then_some(left.len()?.cmp(&right.len()?))
        }
        _ => {
            let (left, right) = (left.type_name(), right.type_name());
            return fail!("'{symbol}' not supported between instances of '{left}' and '{right}'");
        }
    })
}

pub(crate) fn contains(container: &Value, item: &Value) -> Result<bool> {
    match (container.usable()?, item) {
        (Value::Str(text) | Value::Markup(text), _) => {
            budget::scan(text.len())?;
            Ok(text.contains(item.expect_str()?))
        }
        (Value::Bytes(bytes), Value::Bytes(part)) => {
            budget::scan(bytes.len().saturating_mul(part.len()))?;
            Ok(part.is_empty() || bytes.windows(part.len()).any(|window| window == &**part))
        }
        (Value::Bytes(bytes), _) => match u8::try_from(item.expect_int()?) {
            Ok(byte) => Ok(bytes.contains(&byte)),
            Err(_) => fail!("byte must be in range(0, 256)"),
        },
        (Value::List(list) | Value::Tuple(list), _) => Ok(position(&list.read(), item)?.is_some()),
        // Python makes an exception for a set, which it looks for as if it were frozen.
        (Value::Set(_), Value::Set(_)) => Ok(false),
        (Value::Dict(dict) | Value::Set(dict) | Value::View(View::Keys, dict), _) => {
            Ok(dict.get(item)?.is_some())
        }
        (Value::View(View::Items, dict), Value::Tuple(pair)) if pair.len() == 2 => {
            let pair = pair.read();
            dict.get(&pair[0])?.map_or(Ok(false), |value| same(&value, &pair[1]))
        }
        (Value::View(View::Items, _), _) => Ok(false),
        (Value::Object(object), _) => object.contains(item),
        _ if container.is_iterable() => {
            for candidate in container.iter()? {
                if same(&candidate?, item)? {
                    return Ok(true);
                }
            }
            Ok(false)
        }
        _ => fail!("argument of type '{}' is not iterable", container.type_name()),
    }
}

pub(crate) fn position(items: &[Value], wanted: &Value) -> Result<Option<usize>> {
    for (index, item) in items.iter().enumerate() {
        if same(item, wanted)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// Whether a test that may fail holds for every item. It stops at the first for which it does not.
pub(crate) fn all<T>(items: &[T], mut test: impl FnMut(&T) -> Result<bool>) -> Result<bool> {
    for item in items {
        if !test(item)? {
            return Ok(false);
        }
    }
    Ok(true)
}

pub(crate) fn any<T>(items: &[T], mut test: impl FnMut(&T) -> Result<bool>) -> Result<bool> {
    Ok(!all(items, |item| Ok(!test(item)?))?)
}

/// The items for which a test that may fail holds.
pub(crate) fn retained(
    items: Vec<Value>,
    mut test: impl FnMut(&Value) -> Result<bool>,
) -> Result<Vec<Value>> {
    let kept = |item| test(&item).map(|holds| holds.then_some(item)).transpose();
    items.into_iter().filter_map(kept).collect()
}

/// Python's `sorted`: items with equal keys keep their order, also in reverse.
pub(crate) fn sorted<T: Clone>(
    items: Vec<T>,
    reverse: bool,
    key: impl Fn(&T) -> Result<Value>,
) -> Result<Vec<T>> {
    let keys = items.iter().map(key).collect::<Result<Vec<_>>>()?;
    let is_before = |a: usize, b: usize| match reverse {
        true => Comparison::Less.holds(&keys[b], &keys[a]),
        false => Comparison::Less.holds(&keys[a], &keys[b]),
    };
    let order = merge_sort(0..items.len(), &is_before)?;
    Ok(order.into_iter().map(|index| items[index].clone()).collect())
}

/// The standard library's sort may panic if the order is not total, and has no way to fail.
fn merge_sort(
    indices: std::ops::Range<usize>,
    is_before: &dyn Fn(usize, usize) -> Result<bool>,
) -> Result<Vec<usize>> {
    if indices.len() < 2 {
        return Ok(indices.collect());
    }
    let middle = indices.start.midpoint(indices.end);
    let mut first = merge_sort(indices.start..middle, is_before)?.into_iter().peekable();
    let mut second = merge_sort(middle..indices.end, is_before)?.into_iter().peekable();
    let mut merged = Vec::with_capacity(indices.len());
    while let (Some(a), Some(b)) = (first.peek(), second.peek()) {
        merged.extend(if is_before(*b, *a)? { second.next() } else { first.next() });
    }
    merged.extend(first.chain(second));
    Ok(merged)
}
