//! The filter `json_query`, which is JMESPath.
//!
//! The `jmespath` crate reads a query, but does not run it: it would sort the keys of dicts, turn
//! whole numbers into floats, and work without a bound.

use jmespath::ast::{Ast, Comparator};

use super::{
    Filter::{self, Plain},
    load_json,
};
use crate::{
    MAX_QUERY_LEN,
    jinja::{
        budget,
        dump::json::Json,
        error::{Error, Result, fail},
        python::{
            Arguments, Value, access,
            compare::{self, Comparison},
            number,
            operators::Operator,
            text,
        },
    },
};

pub(super) fn find(name: &str) -> Option<Filter> {
    (name == "json_query").then_some(Plain(query))
}

fn query(data: &Value, arguments: Arguments) -> Result<Value> {
    let expression = arguments.one("expr")?;
    let expression = expression.expect_str()?;
    if expression.len() > MAX_QUERY_LEN {
        return fail!("the query is longer than {MAX_QUERY_LEN} bytes");
    }
    search(&jmespath::parse(expression).map_err(|error| Error::new(error.reason))?, data.defined()?)
}

fn search(query: &Ast, data: &Value) -> Result<Value> {
    let _level = budget::descend(1)?;
    Ok(match query {
        Ast::Identity { .. } => data.clone(),
        Ast::Literal { value, .. } => load_json(&value.to_string().into())?,
        Ast::Field { name, .. } => match data {
            Value::Dict(dict) => dict.get(&name.as_str().into())?.into(),
            _ => Value::None,
        },
        Ast::Subexpr { lhs, rhs, .. } => search(rhs, &search(lhs, data)?)?,
        Ast::Not { node, .. } => (!is_true(&search(node, data)?)?).into(),
        Ast::And { lhs, rhs, .. } | Ast::Or { lhs, rhs, .. } => {
            let left = search(lhs, data)?;
            let decides = is_true(&left)? == matches!(query, Ast::Or { .. });
            if decides { left } else { search(rhs, data)? }
        }
        Ast::Condition { predicate, then, .. } => match is_true(&search(predicate, data)?)? {
            true => search(then, data)?,
            false => Value::None,
        },
        Ast::Comparison { comparator, lhs, rhs, .. } => {
            comparison(comparator, &search(lhs, data)?, &search(rhs, data)?)?
        }
        Ast::Function { name, args, .. } => call(name, args, data)?,
        Ast::Expref { .. } => return fail!("only a function can take an expression with &"),
        collection => collect(collection, data)?.into(),
    })
}

/// Runs a query that takes or makes a list or a dict. Data of another kind gives `None`.
fn collect(query: &Ast, data: &Value) -> Result<Option<Value>> {
    let list = |value: Value| matches!(value, Value::List(_)).then_some(value);
    match query {
        Ast::Index { idx, .. } => match list(data.clone()) {
            Some(list) => access::item(&list, &Value::Int((*idx).into())),
            None => Ok(None),
        },
        Ast::Slice { start, stop, step, .. } => {
            let bounds = [*start, *stop, Some(*step)].map(|it| it.map(i128::from));
            list(data.clone()).map(|list| access::slice(&list, bounds)).transpose()
        }
        Ast::Flatten { node, .. } => list(search(node, data)?).map(flatten).transpose(),
        Ast::Projection { lhs, rhs, .. } => {
            let Some(list) = list(search(lhs, data)?) else { return Ok(None) };
            let found = each(rhs, &list)?.into_iter().filter(|it| !it.is_none());
            Value::list(found.collect::<Vec<_>>()).map(Some)
        }
        Ast::ObjectValues { node, .. } => match search(node, data)? {
            dict @ Value::Dict(_) => values(&dict).map(Some),
            _ => Ok(None),
        },
        Ast::MultiList { elements, .. } if !data.is_none() => {
            let items = elements.iter().map(|it| search(it, data));
            Value::list(items.collect::<Result<Vec<_>>>()?).map(Some)
        }
        Ast::MultiHash { elements, .. } if !data.is_none() => {
            let pairs = elements.iter().map(|it| Ok((it.key.as_str(), search(&it.value, data)?)));
            Value::dict(pairs.collect::<Result<Vec<_>>>()?).map(Some)
        }
        _ => Ok(None),
    }
}

fn each(query: &Ast, list: &Value) -> Result<Vec<Value>> {
    list.items()?.iter().map(|item| search(query, item)).collect()
}

fn flatten(list: Value) -> Result<Value> {
    let mut flat = Vec::new();
    for item in list.items()? {
        flat.extend(if matches!(item, Value::List(_)) { item.items()? } else { vec![item] });
        budget::check_list(flat.len())?;
    }
    Value::list(flat)
}

fn values(dict: &Value) -> Result<Value> {
    Value::list(dict.pairs()?.into_iter().map(|(_, value)| value))
}

/// Unlike in Python, 0 is true.
fn is_true(value: &Value) -> Result<bool> {
    Ok(kind(value) == "number" || value.is_true()?)
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::None => "null",
        Value::Bool(_) => "boolean",
        Value::Int(_) | Value::Float(_) => "number",
        Value::Str(_) | Value::Markup(_) => "string",
        Value::List(_) => "array",
        Value::Dict(_) => "object",
        _ => "value that JSON lacks",
    }
}

fn comparison(comparator: &Comparator, left: &Value, right: &Value) -> Result<Value> {
    let is_equal = || Ok::<_, Error>(kind(left) == kind(right) && compare::equal(left, right)?);
    let order = match comparator {
        Comparator::Equal => return Ok(is_equal()?.into()),
        Comparator::NotEqual => return Ok((!is_equal()?).into()),
        Comparator::LessThan => Comparison::Less,
        Comparator::LessThanEqual => Comparison::LessOrEqual,
        Comparator::GreaterThan => Comparison::Greater,
        Comparator::GreaterThanEqual => Comparison::GreaterOrEqual,
    };
    let has_order = [left, right].iter().all(|it| matches!(kind(it), "number" | "string"));
    Ok(has_order.then(|| order.holds(left, right)).transpose()?.into())
}

fn call(name: &str, arguments: &[Ast], data: &Value) -> Result<Value> {
    match (name, arguments) {
        ("map", [Ast::Expref { ast, .. }, list]) => Value::list(each(ast, &array(list, data)?)?),
        ("sort_by" | "min_by" | "max_by", [list, Ast::Expref { ast, .. }]) => {
            ordered(name, &array(list, data)?, ast)
        }
        _ => {
            let given = arguments.iter().map(|it| search(it, data)).collect::<Result<Vec<_>>>()?;
            function(name, &given)
        }
    }
}

fn array(query: &Ast, data: &Value) -> Result<Value> {
    match search(query, data)? {
        list @ Value::List(_) => Ok(list),
        other => Err(other.is_not("a list")),
    }
}

/// Does `sort`, `min` or `max`, or one of them with `_by`.
fn ordered(name: &str, list: &Value, key: &Ast) -> Result<Value> {
    let sorted = compare::sorted(list.items()?, name.starts_with("max"), |it| search(key, it))?;
    if name.starts_with("sort") { Value::list(sorted) } else { Ok(sorted.first().cloned().into()) }
}

fn function(name: &str, given: &[Value]) -> Result<Value> {
    let kinds: Vec<_> = given.iter().map(kind).collect();
    let sum = |list: &Value| {
        list.items()?.iter().try_fold(0.into(), |sum: Value, it| Operator::Add.apply(&sum, it))
    };
    Ok(match (name, &kinds[..], given) {
        ("type", [kind], _) => (*kind).into(),
        ("not_null", [_, ..], _) => given.iter().find(|it| !it.is_none()).cloned().into(),
        ("length", ["string" | "array" | "object"], [it]) => Value::Int(it.len()? as i128),
        ("keys", ["object"], [dict]) => Value::list(dict.items()?)?,
        ("values", ["object"], [dict]) => values(dict)?,
        ("merge", ["object", ..], _) if kinds.iter().all(|it| *it == "object") => {
            Value::dict(given.iter().map(Value::pairs).collect::<Result<Vec<_>>>()?.concat())?
        }
        ("contains", ["string" | "array", _], [all, one]) => compare::contains(all, one)?.into(),
        ("starts_with", ["string", "string"], [text, start]) => {
            text.expect_str()?.starts_with(start.expect_str()?).into()
        }
        ("ends_with", ["string", "string"], [text, end]) => {
            text.expect_str()?.ends_with(end.expect_str()?).into()
        }
        ("join", ["string", "array"], [glue, list]) => {
            text::join(list.items()?.iter().map(Value::expect_str), glue.expect_str()?)?.into()
        }
        ("reverse", ["string" | "array"], [it]) => access::slice(it, [None, None, Some(-1)])?,
        ("sort" | "min" | "max", ["array"], [it]) => {
            ordered(name, it, &Ast::Identity { offset: 0 })?
        }
        ("sum", ["array"], [list]) => sum(list)?,
        ("avg", ["array"], [list]) => match list.len()? {
            0 => Value::None,
            count => Value::Float(number::float(&sum(list)?)? / count as f64),
        },
        ("abs", ["number"], [it]) => super::filter("abs")?.apply_alone(it, Arguments::default())?,
        ("ceil", ["number"], [it]) => Value::Int(number::truncate(number::float(it)?.ceil())?),
        ("floor", ["number"], [it]) => Value::Int(number::truncate(number::float(it)?.floor())?),
        ("to_array", ["array"], [it]) | ("to_string", ["string"], [it]) => it.clone(),
        ("to_array", _, [it]) => Value::list([it.clone()])?,
        ("to_string", _, [it]) => Json::compact().dump(it)?.into(),
        ("to_number", ["number"], [it]) => it.clone(),
        ("to_number", ["string"], [it]) => match number::parse_int(it.expect_str()?, 10)? {
            Some(whole) => Value::Int(whole),
            None => number::parse_float(it.expect_str()?).map(Value::Float).into(),
        },
        ("to_number", [_], _) => Value::None,
        _ => return fail!("JMESPath has no function {name}({})", kinds.join(", ")),
    })
}
