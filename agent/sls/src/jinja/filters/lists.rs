//! Salt's filters for lists, and those that it takes from Python's `itertools`.

use super::Filter::{self, Bare, Plain};
use crate::jinja::{
    budget,
    error::{Result, error},
    python::{
        Arguments, Class, Dict, Generator, Key, Value,
        compare::{self, Comparison, contains, retained},
        methods::set,
        number,
        operators::Operator,
    },
};

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "is_list" => Bare(|value| Ok(matches!(value, Value::List(_)).into())),
        "is_iter" => Bare(|value| is_nested(value).map(Value::Bool)),
        "sequence" => Bare(|value| match value {
            Value::List(_) | Value::Tuple(_) | Value::Set(_) | Value::Dict(_) => Ok(value.clone()),
            _ => Value::list([value.clone()]),
        }),
        "min" => Bare(|value| extreme(value, Comparison::Less)),
        "max" => Bare(|value| extreme(value, Comparison::Greater)),
        "avg" => Bare(average),
        "unique" => Bare(unique),
        "union" => Plain(|first, second| combine(first, second, set::union, union)),
        "intersect" => Plain(|first, second| combine(first, second, set::intersection, intersect)),
        "difference" => Plain(|first, second| combine(first, second, set::difference, difference)),
        "symmetric_difference" => Plain(|first, second| {
            combine(first, second, set::symmetric_difference, |first, second| {
                difference(&union(first, second)?, &intersect(first, second)?)
            })
        }),
        "flatten" => Plain(|value, arguments| {
            let [levels, nulls] = arguments.bind(["levels", "preserve_nulls"])?;
            let levels = levels.given().map_or(Ok(i128::MAX), number::int)?;
            Value::list(flatten(value, levels, nulls.flag(false)?)?)
        }),
        "compare_lists" => Plain(compare_lists),
        "exactly_one_true" => Bare(|value| has_true(value, 1)),
        "exactly_n_true" => {
            Plain(|value, amount| has_true(value, amount.bind(["amount"])?[0].int_or(1)?))
        }
        "substring_in_list" => Plain(|part, arguments| {
            let items = arguments.one("list_to_search")?.items()?;
            compare::any(&items, |item| contains(item, part)).map(Value::Bool)
        }),
        "sorted_ignorecase" => Bare(|value| {
            let key = |item: &Value| Ok(item.expect_str()?.to_lowercase().into());
            Value::list(compare::sorted(value.items()?, false, key)?)
        }),
        "zip" => Plain(|first, others| {
            Generator::of(zip(&with_first(first, others)?)?.into_iter().map(Ok))
        }),
        "zip_longest" => Plain(zip_longest),
        "compress" => Plain(|value, selectors| {
            let pairs = value.items()?.into_iter().zip(selectors.one("selectors")?.items()?);
            let chosen = |(item, selector): (Value, Value)| Ok(selector.is_true()?.then_some(item));
            Generator::of(pairs.map(chosen).filter_map(Result::transpose))
        }),
        "product" => Plain(product),
        "permutations" => Plain(|value, arguments| {
            let (items, [size]) = (value.items()?, arguments.bind(["r"])?);
            let size = size.optional_int()?.unwrap_or(items.len() as i128);
            choose(&items, size, |chosen, next| !chosen.contains(&next))
        }),
        "combinations" => Plain(|value, size| {
            choose(&value.items()?, size.one("r")?.expect_int()?, |chosen, next| {
                chosen.last() < Some(&next)
            })
        }),
        "combinations_with_replacement" => Plain(|value, size| {
            choose(&value.items()?, size.one("r")?.expect_int()?, |chosen, next| {
                chosen.last() <= Some(&next)
            })
        }),
        _ => return None,
    })
}

fn is_nested(value: &Value) -> Result<bool> {
    Ok(value.usable()?.is_iterable() && value.as_str().is_none())
}

fn extreme(value: &Value, beats: Comparison) -> Result<Value> {
    let mut items = value.items()?.into_iter();
    let first = items.next().ok_or_else(|| error!("the sequence is empty"))?;
    items.try_fold(first, |best, item| Ok(if beats.holds(&item, &best)? { item } else { best }))
}

fn average(value: &Value) -> Result<Value> {
    if Key::takes_type_of(value) {
        return number::float(value).map(Value::Float);
    }
    let total =
        value.items()?.iter().try_fold(0.into(), |sum, item| Operator::Add.apply(&sum, item))?;
    Operator::Divide.apply(&total, &value.len()?.into())
}

/// Python's `in` for one sequence and many items, without a search for each where that is possible.
struct Members {
    hashed: Dict,
    others: Vec<Value>,
}

impl Members {
    fn new() -> Self {
        Self { hashed: Dict::new(Class::Plain), others: Vec::new() }
    }

    fn has(&self, item: &Value) -> Result<bool> {
        match self.hashed.get(item.usable()?) {
            Ok(found) => Ok(found.is_some()),
            Err(_) => Ok(compare::position(&self.others, item)?.is_some()),
        }
    }

    /// Returns whether the item is new.
    fn add(&mut self, item: &Value) -> Result<bool> {
        let is_new = !self.has(item)?;
        if is_new && self.hashed.insert(item.clone(), Value::None).is_err() {
            self.others.push(item.clone());
        }
        Ok(is_new)
    }
}

/// Salt's filters give a set for anything that can be hashed, such as a tuple or a generator.
fn unique(value: &Value) -> Result<Value> {
    if Key::takes_type_of(value) {
        return Value::set(value.items()?);
    }
    let mut seen = Members::new();
    Value::list(retained(value.items()?, |item| seen.add(item))?)
}

type Operation = fn(&Value, &Value) -> Result<Value>;

fn combine(
    first: &Value,
    second: Arguments,
    on_sets: Operation,
    on_lists: Operation,
) -> Result<Value> {
    let second = second.one("lst2")?;
    let are_hashable = Key::takes_type_of(first) && Key::takes_type_of(&second);
    if are_hashable { on_sets(first, &second) } else { on_lists(first, &second) }
}

fn union(first: &Value, second: &Value) -> Result<Value> {
    unique(&Operator::Add.apply(first, second)?)
}

fn intersect(first: &Value, second: &Value) -> Result<Value> {
    those_in(first, second, true)
}

fn difference(first: &Value, second: &Value) -> Result<Value> {
    those_in(first, second, false)
}

/// The items of `first` that are in `second`, or those that are not.
fn those_in(first: &Value, second: &Value, wanted: bool) -> Result<Value> {
    let kept = if let Value::List(list) = second {
        let mut members = Members::new();
        list.read().iter().try_for_each(|item| members.add(item).map(drop))?;
        retained(first.items()?, |item| Ok(members.has(item)? == wanted))
    } else {
        retained(first.items()?, |item| Ok(contains(second, item)? == wanted))
    };
    unique(&Value::list(kept?)?)
}

fn flatten(value: &Value, levels: i128, keeps_nulls: bool) -> Result<Vec<Value>> {
    let mut flat = Vec::new();
    for item in value.items()? {
        if is_nested(&item)? && levels > 0 {
            flat.extend(flatten(&item, levels - 1, keeps_nulls)?);
        } else if keeps_nulls || !item.is_none() && !matches!(item.as_str(), Some("None" | "null"))
        {
            flat.push(item);
        }
        budget::check_list(flat.len())?;
    }
    Ok(flat)
}

fn compare_lists(old: &Value, arguments: Arguments) -> Result<Value> {
    let new = arguments.one("new")?;
    let mut changes = Vec::new();
    for (name, own, other) in [("new", &new, old), ("old", old, &new)] {
        let only = retained(own.items()?, |item| Ok(!contains(other, item)?))?;
        if !only.is_empty() {
            changes.push((name, Value::list(only)?));
        }
    }
    Value::dict(changes)
}

fn has_true(value: &Value, amount: i128) -> Result<Value> {
    Ok((retained(value.items()?, Value::is_true)?.len() == number::count(amount)).into())
}

fn with_first(first: &Value, others: Arguments) -> Result<Vec<Value>> {
    Ok([vec![first.clone()], others.rest()?].concat())
}

fn columns(sequences: &[Value]) -> Result<Vec<Vec<Value>>> {
    sequences.iter().map(Value::items).collect()
}

pub(crate) fn zip(sequences: &[Value]) -> Result<Vec<Value>> {
    let columns = columns(sequences)?;
    let rows = 0..columns.iter().map(Vec::len).min().unwrap_or(0);
    rows.map(|row| Value::tuple(columns.iter().map(|column| column[row].clone()))).collect()
}

fn zip_longest(first: &Value, mut others: Arguments) -> Result<Value> {
    let fill = others.take("fillvalue").or(Value::None);
    let columns = columns(&with_first(first, others)?)?;
    let rows = 0..columns.iter().map(Vec::len).max().unwrap_or(0);
    Generator::of(
        rows.map(|row| Value::tuple(columns.iter().map(|it| it.get(row).unwrap_or(&fill).clone()))),
    )
}

fn product(first: &Value, mut others: Arguments) -> Result<Value> {
    let repeat = checked_size(others.take("repeat").int_or(1)?)?;
    let columns = columns(&with_first(first, others)?)?;
    let column = |place: usize| &columns[place % columns.len()][..];
    tuples(columns.len().saturating_mul(repeat), column, |_, _| true)
}

fn choose(items: &[Value], size: i128, may_follow: fn(&[usize], usize) -> bool) -> Result<Value> {
    tuples(checked_size(size)?, |_| items, may_follow)
}

fn checked_size(size: i128) -> Result<usize> {
    usize::try_from(size).map_err(|_| error!("the size must be non-negative"))
}

/// Every tuple of `size` items in order, where `choices` gives those for each place, and
/// `may_follow` says whether an index may follow those before it.
fn tuples<'a>(
    size: usize,
    choices: impl Fn(usize) -> &'a [Value],
    may_follow: fn(&[usize], usize) -> bool,
) -> Result<Value> {
    let (mut found, mut chosen, mut next) = (Vec::new(), Vec::<usize>::new(), 0);
    loop {
        budget::scan(size_of_val(&*chosen))?;
        if chosen.len() == size {
            let items =
                chosen.iter().enumerate().map(|(place, index)| choices(place)[*index].clone());
            found.push(Value::tuple(items)?);
        } else if next < choices(chosen.len()).len() {
            if may_follow(&chosen, next) {
                chosen.push(std::mem::take(&mut next));
            } else {
                next += 1;
            }
            continue;
        }
        let Some(last) = chosen.pop() else { return Generator::of(found.into_iter().map(Ok)) };
        next = last + 1;
    }
}
