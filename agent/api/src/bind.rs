//! Matches the arguments of a call to a list of parameters, by Python's rules.
//!
//! Minion functions, runners and Jinja's filters all bind through [`bind`]. It is generic over the
//! type of their values, and each caller words an [`Error`] as Salt does in that place.

use std::fmt;

use skosh_data::value::Value;

/// One item of a signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    pub support: Support,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Required,
    /// It has this default.
    Optional(Literal),
    /// Python's `*`: the parameters after it can only be given by name.
    NamedOnly,
    /// Python's `*args`, which takes the remaining positional arguments.
    Rest,
    /// Python's `**kwargs`, which takes the remaining named arguments.
    Extra,
}

/// A default value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Literal {
    Nil,
    Bool(bool),
    Int(i32),
    Text(&'static str),
}

/// What Skosh does with one of Salt's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// It does what it does in Salt.
    Honoured,
    /// It is accepted and changes nothing, for this reason.
    NoEffect(&'static str),
    /// It would change the result and is not implemented, so a call that uses it fails.
    Refused,
}

pub const fn required(name: &'static str) -> Parameter {
    Parameter { name, kind: Kind::Required, support: Support::Honoured }
}

pub const fn optional(name: &'static str, default: Literal) -> Parameter {
    Parameter { kind: Kind::Optional(default), ..required(name) }
}

pub const NAMED_ONLY: Parameter = Parameter { kind: Kind::NamedOnly, ..required("*") };
pub const REST: Parameter = Parameter { kind: Kind::Rest, ..required("*args") };
pub const EXTRA: Parameter = Parameter { kind: Kind::Extra, ..required("**kwargs") };

impl Parameter {
    pub const fn no_effect(self, reason: &'static str) -> Self {
        Self { support: Support::NoEffect(reason), ..self }
    }

    /// A refused parameter may still be given `None` or its default, which ask for nothing.
    pub const fn refused(self) -> Self {
        Self { support: Support::Refused, ..self }
    }

    /// Whether it takes one value, unlike `*`, `*args` and `**kwargs`.
    pub fn takes_value(&self) -> bool {
        matches!(self.kind, Kind::Required | Kind::Optional(_))
    }

    pub fn default(&self) -> Option<Value> {
        let Kind::Optional(default) = self.kind else { return None };
        Some(match default {
            Literal::Nil => Value::Nil,
            Literal::Bool(truth) => truth.into(),
            Literal::Int(number) => Value::Int(number.into()),
            Literal::Text(text) => text.into(),
        })
    }
}

/// Prints the parameter as a Python signature has it.
impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        match self.kind {
            Kind::Optional(Literal::Nil) => f.write_str("=None"),
            Kind::Optional(Literal::Bool(true)) => f.write_str("=True"),
            Kind::Optional(Literal::Bool(false)) => f.write_str("=False"),
            Kind::Optional(Literal::Int(number)) => write!(f, "={number}"),
            Kind::Optional(Literal::Text(text)) => write!(f, "='{text}'"),
            _ => Ok(()),
        }
    }
}

/// One argument of a call. `K` is the type of its name and `V` the type of its value.
#[derive(Clone, Debug, PartialEq)]
pub enum Given<K, V> {
    Positional(V),
    Named(K, V),
}

/// What happens when a call gives one parameter two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeats {
    /// The first value stays. A second one is [`Error::Repeated`], unless both were given by name:
    /// then the second counts as a name that no parameter has.
    Refuse,
    LastWins,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error<K, V> {
    /// This positional argument has no parameter left to take it.
    #[error("there are too many positional arguments")]
    TooMany(V),
    /// No parameter has the name of this argument.
    #[error("an argument has an unknown name")]
    Unknown(K, V),
    #[error("the argument '{0}' was given twice")]
    Repeated(&'static str),
    #[error("the argument '{0}' is missing")]
    Missing(&'static str),
}

/// A parameter that takes a value, and what the call gave it.
#[derive(Clone, Debug, PartialEq)]
pub struct Slot<V> {
    pub parameter: Parameter,
    /// The default is not filled in.
    pub value: Option<V>,
    is_named: bool,
}

/// The result of [`bind`].
#[derive(Clone, Debug, PartialEq)]
pub struct Binding<K, V> {
    /// These are in the order of the signature.
    pub slots: Vec<Slot<V>>,
    /// What `*args` took.
    pub rest: Vec<V>,
    /// What `**kwargs` took.
    pub extra: Vec<(K, V)>,
    /// How many of the slots can be filled by position.
    pub positional: usize,
    /// Every mistake, in the order of the arguments, and then each missing parameter.
    pub errors: Vec<Error<K, V>>,
}

impl<K, V> Binding<K, V> {
    /// Fails with the first mistake, if there is one.
    pub fn checked(mut self) -> Result<Self, Error<K, V>> {
        if self.errors.is_empty() { Ok(self) } else { Err(self.errors.swap_remove(0)) }
    }
}

/// Gives each argument to its parameter. `is_named` tells whether an argument's name is the name
/// of a parameter.
///
/// ```
/// use skosh_api::bind::{Error, Given, Literal, Repeats, bind, optional, required};
///
/// let parameters = [required("jid"), optional("missing", Literal::Nil)];
/// let given = [Given::Named("missing", "yes")];
/// let binding = bind(parameters, given, |key, name| *key == name, Repeats::LastWins);
/// assert_eq!(binding.checked().err(), Some(Error::Missing("jid")));
/// ```
pub fn bind<K, V>(
    parameters: impl IntoIterator<Item = Parameter>,
    given: impl IntoIterator<Item = Given<K, V>>,
    is_named: impl Fn(&K, &str) -> bool,
    repeats: Repeats,
) -> Binding<K, V> {
    let (mut slots, mut positional) = (Vec::new(), 0);
    let (mut by_position, mut has_rest, mut has_extra) = (true, false, false);
    for parameter in parameters {
        match parameter.kind {
            Kind::NamedOnly => by_position = false,
            Kind::Rest => (by_position, has_rest) = (false, true),
            Kind::Extra => has_extra = true,
            Kind::Required | Kind::Optional(_) => {
                positional += usize::from(by_position);
                slots.push(Slot { parameter, value: None, is_named: false });
            }
        }
    }

    let (mut rest, mut extra, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    let mut positions = 0..positional;
    for argument in given {
        let (index, value, by_name) = match argument {
            Given::Positional(value) => match positions.next() {
                Some(index) => (index, value, false),
                None if has_rest => {
                    rest.push(value);
                    continue;
                }
                None => {
                    errors.push(Error::TooMany(value));
                    continue;
                }
            },
            Given::Named(key, value) => {
                let takes_it = |slot: &Slot<V>| {
                    is_named(&key, slot.parameter.name)
                        && (!slot.is_named || repeats == Repeats::LastWins)
                };
                match slots.iter().position(takes_it) {
                    Some(index) => (index, value, true),
                    None if has_extra => {
                        extra.push((key, value));
                        continue;
                    }
                    None => {
                        errors.push(Error::Unknown(key, value));
                        continue;
                    }
                }
            }
        };
        let slot = &mut slots[index];
        if slot.value.is_some() && repeats == Repeats::Refuse {
            errors.push(Error::Repeated(slot.parameter.name));
        } else {
            (slot.value, slot.is_named) = (Some(value), by_name);
        }
    }
    let missing =
        slots.iter().filter(|it| it.value.is_none() && it.parameter.kind == Kind::Required);
    errors.extend(missing.map(|slot| Error::Missing(slot.parameter.name)));
    Binding { slots, rest, extra, positional, errors }
}

#[cfg(test)]
mod tests {
    use super::{Given::*, Literal::*, *};

    type Call<'a> = &'a [Given<&'static str, u8>];

    fn bound(parameters: &[Parameter], call: Call, repeats: Repeats) -> Binding<&'static str, u8> {
        bind(parameters.to_vec(), call.to_vec(), |key, name| *key == name, repeats)
    }

    fn values(binding: &Binding<&str, u8>) -> Vec<Option<u8>> {
        binding.slots.iter().map(|slot| slot.value).collect()
    }

    #[test]
    fn arguments_go_by_position_or_name_and_the_stars_take_the_others() {
        let parameters = [required("a"), REST, optional("b", Nil), optional("c", Nil), EXTRA];
        let call = [Positional(1), Positional(2), Named("c", 3), Named("d", 4)];
        let binding = bound(&parameters, &call, Repeats::Refuse).checked().unwrap();
        assert_eq!(values(&binding), [Some(1), None, Some(3)]);
        assert_eq!((binding.rest, binding.extra), (vec![2], vec![("d", 4)]));
    }

    #[test]
    fn every_mistake_is_reported_in_the_order_of_the_call() {
        let parameters = [required("a"), NAMED_ONLY, required("b")];
        let call = [Named("x", 1), Positional(2), Positional(3), Named("a", 4)];
        let binding = bound(&parameters, &call, Repeats::Refuse);
        let errors =
            [Error::Unknown("x", 1), Error::TooMany(3), Error::Repeated("a"), Error::Missing("b")];
        assert_eq!((&binding.errors[..], binding.positional), (&errors[..], 1));
        assert_eq!(binding.checked(), Err(Error::Unknown("x", 1)));
    }

    #[test]
    fn a_repeated_argument_is_refused_or_replaces_the_first() {
        let twice = [Named("a", 1), Named("a", 2)];
        let refused = bound(&[required("a")], &twice, Repeats::Refuse);
        assert_eq!(
            (values(&refused), refused.errors),
            (vec![Some(1)], vec![Error::Unknown("a", 2)])
        );
        for call in [twice, [Positional(1), Named("a", 2)], [Named("a", 1), Positional(2)]] {
            let binding = bound(&[required("a")], &call, Repeats::LastWins).checked().unwrap();
            assert_eq!(values(&binding), [Some(2)]);
        }
    }

    #[test]
    fn a_default_prints_as_python_and_becomes_a_value() {
        let parameters =
            [Nil, Bool(true), Int(50), Text(":")].map(|default| optional("a", default));
        assert_eq!(parameters.map(|it| it.to_string()), ["a=None", "a=True", "a=50", "a=':'"]);
        let defaults = [Value::Nil, true.into(), 50.into(), ":".into()];
        assert_eq!(parameters.map(|it| it.default()), defaults.map(Some));
    }
}
