//! The methods of sets. The operations take any sequences, and give a set.

use super::Body;
use crate::jinja::{
    error::{Result, error, fail},
    python::{
        Arguments, Dict, Value,
        compare::{contains, is_subset, retained},
        print,
    },
};

type Operation = fn(&Value, &Value) -> Result<Value>;

pub(crate) fn union(first: &Value, second: &Value) -> Result<Value> {
    Value::set([first.items()?, second.items()?].concat())
}

pub(crate) fn intersection(first: &Value, second: &Value) -> Result<Value> {
    let (first, second) = (as_set(first)?, as_set(second)?);
    Value::set(retained(first.items()?, |member| contains(&second, member))?)
}

pub(crate) fn difference(first: &Value, second: &Value) -> Result<Value> {
    let (first, second) = (as_set(first)?, as_set(second)?);
    Value::set(retained(first.items()?, |member| Ok(!contains(&second, member)?))?)
}

pub(crate) fn symmetric_difference(first: &Value, second: &Value) -> Result<Value> {
    let (first, second) = (as_set(first)?, as_set(second)?);
    union(&difference(&first, &second)?, &difference(&second, &first)?)
}

fn as_set(value: &Value) -> Result<Value> {
    if let Value::Set(_) = value { Ok(value.clone()) } else { Value::set(value.items()?) }
}

pub(super) fn method(name: &str) -> Option<Body<Value>> {
    Some(match name {
        "copy" => |set, arguments| arguments.none().and_then(|()| Value::set(set.items()?)),
        "union" => |set, others| combine(set, others, union),
        "intersection" => |set, others| combine(set, others, intersection),
        "difference" => |set, others| combine(set, others, difference),
        "symmetric_difference" => |set, other| symmetric_difference(set, &other.one("other")?),
        "update" => |set, others| assign(set, &combine(set, others, union)?),
        "intersection_update" => |set, others| assign(set, &combine(set, others, intersection)?),
        "difference_update" => |set, others| assign(set, &combine(set, others, difference)?),
        "symmetric_difference_update" => {
            |set, other| assign(set, &symmetric_difference(set, &other.one("other")?)?)
        }
        "issubset" => |set, other| Ok(is_subset(set, &as_set(&other.one("other")?)?)?.into()),
        "issuperset" => |set, other| Ok(is_subset(&other.one("other")?, set)?.into()),
        "isdisjoint" => {
            |set, other| Ok((intersection(set, &other.one("other")?)?.len()? == 0).into())
        }
        "add" => |set, member| {
            members(set)?.insert(member.one("element")?, Value::None).map(|()| Value::None)
        },
        "discard" => |set, member| members(set)?.remove(&member.one("element")?).map(Value::from),
        "remove" => |set, member| {
            let member = member.one("element")?;
            match members(set)?.remove(&member)? {
                Some(_) => Ok(Value::None),
                None => fail!("the set has no member {}", print::repr(&member)?),
            }
        },
        "pop" => |set, arguments| {
            arguments.none()?;
            let first = set.items()?.into_iter().next();
            let first = first.ok_or_else(|| error!("pop from an empty set"))?;
            members(set)?.remove(&first).map(|_| first)
        },
        "clear" => |set, arguments| arguments.none().and_then(|()| assign(set, &Value::set([])?)),
        _ => return None,
    })
}

fn members(set: &Value) -> Result<&Dict> {
    if let Value::Set(members) = set { Ok(members) } else { Err(set.is_not("a set")) }
}

fn combine(set: &Value, others: Arguments, operation: Operation) -> Result<Value> {
    others.rest()?.iter().try_fold(Value::set(set.items()?)?, |sum, other| operation(&sum, other))
}

/// Gives a set the members of another.
fn assign(set: &Value, result: &Value) -> Result<Value> {
    members(set)?.edit(|entries| entries.clear());
    members(set)?.extend(members(result)?.pairs()?).map(|()| Value::None)
}
