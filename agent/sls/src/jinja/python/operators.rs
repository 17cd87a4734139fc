//! Python's arithmetic operators, on every kind of value.

use super::{Value, compare, methods::set, number, percent, print};
use crate::jinja::{
    budget,
    error::{Result, error, fail},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

impl Operator {
    pub(crate) fn apply(self, left: &Value, right: &Value) -> Result<Value> {
        use Value::{Bytes, List, Markup, Str, Tuple};
        if let (Some(a), Some(b)) = (left.as_int(), right.as_int()) {
            return self.on_integers(a, b);
        }
        if let (Some(a), Some(b)) = (left.as_float(), right.as_float()) {
            return self.on_floats(a, b).map(Value::Float);
        }
        match (self, left.defined()?, right) {
            (Self::Remainder, Str(_) | Markup(_), _) => percent::format(left, right),
            (Self::Add, Str(a), Str(b)) => Ok(joined(a, b)?.into()),
            (Self::Add, Str(_) | Markup(_), Str(_) | Markup(_)) => {
                Ok(Markup(joined(&print::escape(left)?, &print::escape(right)?)?.into()))
            }
            (Self::Add, Bytes(a), Bytes(b)) => Ok(Value::bytes(&[&**a, &**b].concat())),
            (Self::Add, List(a), List(b)) => Value::list([&a.read()[..], &b.read()].concat()),
            (Self::Add, Tuple(a), Tuple(b)) => Value::tuple([&a.read()[..], &b.read()].concat()),
            (Self::Multiply, Str(_) | Markup(_) | Bytes(_) | List(_) | Tuple(_), _) => {
                repeated(left, right.expect_int()?)
            }
            (Self::Multiply, _, Str(_) | Markup(_) | Bytes(_) | List(_) | Tuple(_)) => {
                repeated(right, left.expect_int()?)
            }
            (Self::Subtract, _, _) if has_difference(left, right) => set::difference(left, right),
            _ => {
                let (left, right) = (left.type_name(), right.defined()?.type_name());
                fail!("unsupported operand type(s) for {}: '{left}' and '{right}'", self.symbol())
            }
        }
    }

    fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::FloorDivide => "//",
            Self::Remainder => "%",
            Self::Power => "**",
        }
    }

    fn on_integers(self, a: i128, b: i128) -> Result<Value> {
        // Python rounds a quotient down, where Rust rounds it towards zero.
        let is_rounded_up = |remainder: i128| remainder != 0 && (remainder < 0) != (b < 0);
        let result = match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide | Self::FloorDivide | Self::Remainder if b == 0 => {
                return fail!("division by zero");
            }
            Self::FloorDivide => a.checked_rem(b).map(|it| a / b - i128::from(is_rounded_up(it))),
            Self::Remainder => {
                a.checked_rem(b).map(|it| if is_rounded_up(it) { it + b } else { it })
            }
            Self::Power if b >= 0 => u32::try_from(b).ok().and_then(|b| a.checked_pow(b)),
            Self::Divide | Self::Power => {
                return self.on_floats(a as f64, b as f64).map(Value::Float);
            }
        };
        result.map(Value::Int).ok_or_else(number::too_large)
    }

    fn on_floats(self, a: f64, b: f64) -> Result<f64> {
        Ok(match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide | Self::FloorDivide | Self::Remainder if b == 0.0 => {
                return fail!("float division by zero");
            }
            Self::Divide => a / b,
            Self::FloorDivide => divide_floats(a, b).0,
            Self::Remainder => divide_floats(a, b).1,
            Self::Power if a == 0.0 && b < 0.0 => {
                return fail!("0.0 cannot be raised to a negative power");
            }
            Self::Power if a.is_finite() && b.is_finite() => match a.powf(b) {
                power if power.is_nan() => return fail!("complex numbers are not supported"),
                power if power.is_infinite() => return fail!("Numerical result out of range"),
                power => power,
            },
            Self::Power => a.powf(b),
        })
    }
}

/// Python's `divmod`, in which the remainder has the sign of the divisor.
fn divide_floats(a: f64, b: f64) -> (f64, f64) {
    let mut remainder = a % b;
    let mut quotient = (a - remainder) / b;
    if remainder != 0.0 && (remainder < 0.0) != (b < 0.0) {
        remainder += b;
        quotient -= 1.0;
    }
    (quotient.round().copysign(a / b), remainder.copysign(b))
}

pub(crate) fn negate(value: &Value) -> Result<Value> {
    if let Value::Float(number) = value.defined()? {
        return Ok(Value::Float(-number));
    }
    let wrong = || error!("bad operand type for unary -: '{}'", value.type_name());
    Operator::Subtract.on_integers(0, value.as_int().ok_or_else(wrong)?)
}

pub(crate) fn joined(first: &str, second: &str) -> Result<String> {
    budget::check_text(first.len() + second.len())?;
    Ok([first, second].concat())
}

/// A set only subtracts another, while the keys or items of a dict subtract any sequence.
fn has_difference(left: &Value, right: &Value) -> bool {
    let is_view = |value| matches!(value, &Value::View(..)) && compare::is_set_like(value);
    is_view(left) || is_view(right) || matches!((left, right), (Value::Set(_), Value::Set(_)))
}

pub(crate) fn repeated(sequence: &Value, times: i128) -> Result<Value> {
    let times = number::count(times);
    if let Value::List(list) | Value::Tuple(list) = sequence {
        let (items, len) = (list.read(), list.len().saturating_mul(times));
        budget::check_list(len)?;
        let all = items.iter().cloned().cycle().take(len);
        return if let Value::List(_) = sequence { Value::list(all) } else { Value::tuple(all) };
    }
    let bytes = sequence.expect_bytes()?;
    budget::check_text(bytes.len().saturating_mul(times))?;
    Ok(match sequence.as_str() {
        Some(text) => sequence.with_text(text.repeat(times)),
        None => Value::bytes(&bytes.repeat(times)),
    })
}
