//! The functions that every template has.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

use crate::jinja::{
    error::{Result, fail},
    filters,
    python::{Arguments, Class, Dict, List, Object, Range, Text, Value, print},
};

/// The sandbox in which Salt renders has this bound.
const MAX_RANGE: usize = 100_000;

struct Function(fn(Arguments) -> Result<Value>);

impl Object for Function {
    fn type_name(&self) -> &'static str {
        "function"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, arguments: Arguments) -> Result<Value> {
        self.0(arguments)
    }
}

pub(super) fn find(name: &str) -> Option<Value> {
    Some(Value::object(Function(match name {
        "range" => range,
        "dict" => |arguments| Value::dict(arguments.entries()?),
        "odict" => |arguments| {
            let dict = Dict::new(Class::Ordered);
            dict.extend(arguments.entries()?).map(|()| dict.into())
        },
        "namespace" => |arguments| Dict::of(arguments.entries()?).map(Value::Namespace),
        "joiner" => |arguments| {
            let separator = arguments.bind(["sep"])?[0].or(", ");
            Ok(Value::object(Joiner { separator, is_used: false.into() }))
        },
        "cycler" => |arguments| match List::of(arguments.rest()?)? {
            items if items.len() == 0 => fail!("at least one item has to be provided"),
            items => Ok(Value::object(Cycler { items, position: Arc::default() })),
        },
        "zip" => |arguments| Value::list(filters::zip(&arguments.rest()?)?),
        "raise" => |message| fail!("{}", print::str(&message.one("msg")?)?),
        // These are the `LACKING_FUNCTIONS`.
        "lipsum" => |_| fail!("the function 'lipsum' is not supported"),
        "show_full_context" => |_| fail!("the function 'show_full_context' is not supported"),
        _ => return None,
    })))
}

fn range(arguments: Arguments) -> Result<Value> {
    let numbers = arguments.rest()?.iter().map(Value::expect_int).collect::<Result<Vec<_>>>()?;
    let range = match numbers[..] {
        [stop] => Range { start: 0, stop, step: 1 },
        [start, stop] => Range { start, stop, step: 1 },
        [_, _, 0] => return fail!("range() arg 3 must not be zero"),
        [start, stop, step] => Range { start, stop, step },
        _ => return fail!("range expected 1 to 3 arguments, got {}", numbers.len()),
    };
    if range.len() > MAX_RANGE {
        return fail!("a range has more than {MAX_RANGE} numbers");
    }
    Ok(Value::Range(Arc::new(range)))
}

/// Gives nothing when it is first called, and its separator after that.
struct Joiner {
    separator: Value,
    is_used: AtomicBool,
}

impl Object for Joiner {
    fn type_name(&self) -> &'static str {
        "Joiner"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, arguments: Arguments) -> Result<Value> {
        arguments.none()?;
        Ok(if self.is_used.swap(true, Relaxed) { self.separator.clone() } else { "".into() })
    }

    fn held(&self) -> Option<Value> {
        Some(self.separator.clone())
    }
}

#[derive(Clone)]
struct Cycler {
    /// There is at least one.
    items: List,
    position: Arc<AtomicUsize>,
}

impl Cycler {
    fn current(&self) -> Value {
        self.items.get(self.position.load(Relaxed)).into()
    }

    fn next(&self) -> Value {
        let current = self.current();
        self.position.store((self.position.load(Relaxed) + 1) % self.items.len(), Relaxed);
        current
    }

    fn reset(&self) -> Value {
        self.position.store(0, Relaxed);
        Value::None
    }
}

impl Object for Cycler {
    fn type_name(&self) -> &'static str {
        "Cycler"
    }

    fn attribute(&self, name: &Text) -> Result<Option<Value>> {
        Ok(Some(match &**name {
            "current" => self.current(),
            "items" => Value::Tuple(self.items.clone()),
            "pos" => self.position.load(Relaxed).into(),
            "next" => Value::object(CyclerMethod(self.clone(), Self::next)),
            "reset" => Value::object(CyclerMethod(self.clone(), Self::reset)),
            _ => return Ok(None),
        }))
    }

    fn held(&self) -> Option<Value> {
        Some(Value::Tuple(self.items.clone()))
    }
}

struct CyclerMethod(Cycler, fn(&Cycler) -> Value);

impl Object for CyclerMethod {
    fn type_name(&self) -> &'static str {
        "method"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, arguments: Arguments) -> Result<Value> {
        arguments.none().map(|()| self.1(&self.0))
    }

    fn held(&self) -> Option<Value> {
        self.0.held()
    }
}
