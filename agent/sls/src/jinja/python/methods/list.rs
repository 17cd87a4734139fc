//! The methods of lists, and the two that tuples have as well.

use super::Body;
use crate::jinja::{
    budget,
    error::{Result, error, fail},
    python::{Arguments, List, Value, access, compare, print},
};

pub(super) fn method(name: &str) -> Option<Body<List>> {
    Some(match name {
        "append" => |list, arguments| list.extend([arguments.one("object")?]).map(|()| Value::None),
        "extend" => {
            |list, arguments| list.extend(arguments.one("iterable")?.items()?).map(|()| Value::None)
        }
        "insert" => |list, arguments| {
            let [index, item] = arguments.bind(["index", "object"])?;
            let (at, item) = (access::bound(index.int()?, list.len()), item.value()?.clone());
            list.adopt(&item)?;
            rearrange(list, |items| items.insert(at, item))
        },
        "pop" => |list, arguments| {
            let [index] = arguments.bind(["index"])?;
            let at = access::offset(index.int_or(-1)?, list.len());
            let at = at.ok_or_else(|| error!("pop index out of range"))?;
            budget::scan((list.len() - at) * size_of::<Value>())?;
            Ok(list.edit(|items| items.remove(at)))
        },
        "remove" => |list, arguments| {
            let at = compare::position(&list.read(), &arguments.one("value")?)?;
            let at = at.ok_or_else(|| error!("list.remove(x): x not in list"))?;
            rearrange(list, |items| drop(items.remove(at)))
        },
        "clear" => |list, arguments| arguments.none().and_then(|()| rearrange(list, Vec::clear)),
        "reverse" => |list, arguments| {
            arguments.none()?;
            rearrange(list, |items| items.reverse())
        },
        "copy" => {
            |list, arguments| arguments.none().and_then(|()| Value::list(list.read().to_vec()))
        }
        "sort" => sort,
        _ => return None,
    })
}

/// Makes a change that may move every item.
fn rearrange(list: &List, change: impl FnOnce(&mut Vec<Value>)) -> Result<Value> {
    budget::scan(list.len() * size_of::<Value>())?;
    list.edit(change);
    Ok(Value::None)
}

fn sort(list: &List, mut arguments: Arguments) -> Result<Value> {
    let (key, reverse) = (arguments.take("key"), arguments.take("reverse"));
    arguments.none()?;
    let key_of = |item: &Value| match key.given() {
        None => Ok(item.clone()),
        Some(Value::Object(function)) => {
            function.call(Arguments { positional: vec![item.clone()], named: Vec::new() })
        }
        Some(other) => Err(other.is_not("callable")),
    };
    let sorted = compare::sorted(list.read().to_vec(), reverse.flag(false)?, key_of)?;
    rearrange(list, |items| *items = sorted)
}

pub(super) fn count(sequence: &Value, arguments: Arguments) -> Result<Value> {
    let wanted = arguments.one("value")?;
    Ok(compare::retained(sequence.items()?, |item| compare::same(item, &wanted))?.len().into())
}

pub(super) fn index(sequence: &Value, arguments: Arguments) -> Result<Value> {
    let [wanted, start, stop] = arguments.bind(["value", "start", "stop"])?;
    let (items, wanted) = (sequence.items()?, wanted.value()?);
    let start = access::bound(start.int_or(0)?, items.len());
    let stop = access::bound(stop.int_or(i128::MAX)?, items.len());
    match compare::position(&items[start..stop.max(start)], wanted)? {
        Some(offset) => Ok((start + offset).into()),
        None => fail!("{} is not in {}", print::repr(wanted)?, sequence.type_name()),
    }
}
