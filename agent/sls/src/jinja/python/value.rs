//! The one type of a template's values.

use std::{any::Any, ops::Deref, sync::Arc};

use super::{Arguments, Dict, Generator, List, Range, View};
use crate::jinja::{
    budget,
    error::{Error, Result, error, fail},
};

#[derive(Clone)]
pub(crate) enum Value {
    Undefined(Undefined),
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(Text),
    /// Text that is safe in HTML, which the `json` and `yaml` filters return too. It escapes any
    /// plain text that is added to it.
    Markup(Text),
    Bytes(Counted<[u8]>),
    List(List),
    Tuple(List),
    Dict(Dict),
    /// The members are the keys.
    Set(Dict),
    View(View, Dict),
    Range(Arc<Range>),
    Generator(Arc<Generator>),
    Namespace(Dict),
    Object(Arc<dyn Object>),
}

#[derive(Clone)]
pub(crate) struct Undefined {
    /// What the error says if the value is used.
    reason: Text,
    /// A value that is not strict can be printed, tested and looped over, as if it were empty.
    pub(crate) is_strict: bool,
}

/// A function, a macro, a module or the like.
pub(crate) trait Object: Any + Send + Sync {
    fn type_name(&self) -> &'static str;

    fn attribute(&self, _name: &Text) -> Result<Option<Value>> {
        Ok(None)
    }

    /// The answer to `item in self`.
    fn contains(&self, _item: &Value) -> Result<bool> {
        fail!("argument of type '{}' is not iterable", self.type_name())
    }

    fn is_callable(&self) -> bool {
        false
    }

    fn call(&self, _arguments: Arguments) -> Result<Value> {
        fail!("'{}' object is not callable", self.type_name())
    }

    /// Whether it counts as defined. Finding that out may take a question to the minion.
    fn exists(&self) -> Result<bool> {
        Ok(true)
    }

    /// What it prints as. Python prints most objects with an address, which cannot be matched.
    fn text(&self) -> Option<Text> {
        None
    }

    /// The value that it keeps alive, so that cycles can be refused.
    fn held(&self) -> Option<Value> {
        None
    }
}

/// Shared bytes that count against the template's memory for as long as they live.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Counted<T: ?Sized>(Arc<T>);

pub(crate) type Text = Counted<str>;

impl<T: ?Sized> Counted<T> {
    fn new(contents: Arc<T>) -> Self {
        budget::hold(size_of_val(&*contents));
        Self(contents)
    }
}

impl<T: ?Sized> Clone for Counted<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: ?Sized> Drop for Counted<T> {
    fn drop(&mut self) {
        if Arc::strong_count(&self.0) == 1 {
            budget::release(size_of_val(&*self.0));
        }
    }
}

impl<T: ?Sized> Deref for Counted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl std::fmt::Display for Text {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::new(text.into())
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::new(text.into())
    }
}

/// The items of a value, one at a time.
pub(crate) type Items = Box<dyn Iterator<Item = Result<Value>> + Send>;

impl Value {
    pub(crate) fn undefined(reason: impl Into<Text>, is_strict: bool) -> Self {
        Self::Undefined(Undefined { reason: reason.into(), is_strict })
    }

    pub(crate) fn bytes(bytes: &[u8]) -> Self {
        Self::Bytes(Counted::new(bytes.into()))
    }

    pub(crate) fn object(object: impl Object) -> Self {
        Self::Object(Arc::new(object))
    }

    pub(crate) fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Result<Self> {
        List::of(items.into_iter().map(Into::into)).map(Self::List)
    }

    pub(crate) fn tuple<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Result<Self> {
        List::of(items.into_iter().map(Into::into)).map(Self::Tuple)
    }

    pub(crate) fn dict<K: Into<Self>>(pairs: impl IntoIterator<Item = (K, Self)>) -> Result<Self> {
        Dict::of(pairs.into_iter().map(|(key, value)| (key.into(), value))).map(Self::Dict)
    }

    pub(crate) fn set(members: impl IntoIterator<Item = Self>) -> Result<Self> {
        Dict::of(members.into_iter().map(|member| (member, Self::None))).map(Self::Set)
    }

    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Undefined(_) => "Undefined",
            Self::None => "NoneType",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Str(_) => "str",
            Self::Markup(_) => "Markup",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Tuple(_) => "tuple",
            Self::Dict(_) => "dict",
            Self::Set(_) => "set",
            Self::View(View::Keys, _) => "dict_keys",
            Self::View(View::Values, _) => "dict_values",
            Self::View(View::Items, _) => "dict_items",
            Self::Range(_) => "range",
            Self::Generator(_) => "generator",
            Self::Namespace(_) => "Namespace",
            Self::Object(object) => object.type_name(),
        }
    }

    /// Fails if the value is undefined.
    pub(crate) fn defined(&self) -> Result<&Self> {
        match self {
            Self::Undefined(undefined) => fail!("Jinja variable {}", undefined.reason),
            _ => Ok(self),
        }
    }

    /// Fails if the value is strictly undefined.
    pub(crate) fn usable(&self) -> Result<&Self> {
        match self {
            Self::Undefined(Undefined { is_strict: true, .. }) => self.defined(),
            _ => Ok(self),
        }
    }

    /// The answer to `is defined`.
    pub(crate) fn exists(&self) -> Result<bool> {
        match self {
            Self::Undefined(_) => Ok(false),
            Self::Object(object) => object.exists(),
            _ => Ok(true),
        }
    }

    /// The error for a value of the wrong type. An undefined one gives its own reason.
    pub(crate) fn is_not(&self, wanted: &str) -> Error {
        let wrong = || error!("'{}' object is not {wanted}", self.type_name());
        self.defined().err().unwrap_or_else(wrong)
    }

    pub(crate) fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    pub(crate) fn is_true(&self) -> Result<bool> {
        Ok(match self.usable()? {
            Self::None => false,
            Self::Bool(truth) => *truth,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) | Self::Markup(text) => !text.is_empty(),
            Self::Generator(_) | Self::Namespace(_) => true,
            Self::Object(object) => object.exists()?,
            _ => self.len()? > 0,
        })
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) | Self::Markup(text) = self { Some(text) } else { None }
    }

    /// To Python, `True` is the integer 1.
    pub(crate) fn as_int(&self) -> Option<i128> {
        match self {
            Self::Bool(truth) => Some((*truth).into()),
            Self::Int(number) => Some(*number),
            _ => None,
        }
    }

    pub(crate) fn as_float(&self) -> Option<f64> {
        match self {
            Self::Float(number) => Some(*number),
            _ => self.as_int().map(|number| number as f64),
        }
    }

    pub(crate) fn as_object<T: Object>(&self) -> Option<&T> {
        let Self::Object(object) = self else { return None };
        (&**object as &dyn Any).downcast_ref()
    }

    pub(crate) fn expect_str(&self) -> Result<&str> {
        self.as_str().ok_or_else(|| self.is_not("a string"))
    }

    pub(crate) fn expect_int(&self) -> Result<i128> {
        self.as_int().ok_or_else(|| self.is_not("an integer"))
    }

    pub(crate) fn expect_dict(&self) -> Result<&Dict> {
        if let Self::Dict(dict) = self { Ok(dict) } else { Err(self.is_not("a mapping")) }
    }

    /// Bytes as they are, and text as UTF-8.
    pub(crate) fn expect_bytes(&self) -> Result<&[u8]> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Ok(self.expect_str()?.as_bytes()) }
    }

    /// Other text, which is markup if this value is.
    pub(crate) fn with_text(&self, text: impl Into<Text>) -> Self {
        if let Self::Markup(_) = self { Self::Markup(text.into()) } else { Self::Str(text.into()) }
    }

    pub(crate) fn len(&self) -> Result<usize> {
        Ok(match self.usable()? {
            Self::Undefined(_) => 0,
            Self::Str(text) | Self::Markup(text) => text.chars().count(),
            Self::Bytes(bytes) => bytes.len(),
            Self::List(items) | Self::Tuple(items) => items.len(),
            Self::Dict(dict) | Self::Set(dict) | Self::View(_, dict) => dict.len(),
            Self::Range(range) => range.len(),
            _ => return fail!("object of type '{}' has no len()", self.type_name()),
        })
    }

    pub(crate) fn is_iterable(&self) -> bool {
        let is_single = matches!(self, Self::None | Self::Namespace(_) | Self::Object(_));
        !is_single && self.as_float().is_none()
    }

    /// As in Python, a list may grow meanwhile, a dict may not, and a generator is used up.
    pub(crate) fn iter(&self) -> Result<Items> {
        budget::spend(1)?;
        Ok(match self.usable()?.clone() {
            Self::Undefined(_) => Box::new(std::iter::empty()),
            Self::Str(text) | Self::Markup(text) => {
                let mut offset = 0;
                Box::new(std::iter::from_fn(move || {
                    let next = text[offset..].chars().next()?;
                    offset += next.len_utf8();
                    Some(Ok(next.into()))
                }))
            }
            Self::Bytes(bytes) => {
                Box::new((0..bytes.len()).map(move |at| Ok(Self::Int(bytes[at].into()))))
            }
            Self::List(list) | Self::Tuple(list) => {
                Box::new((0..).map_while(move |at| list.get(at)).map(Ok))
            }
            Self::Dict(dict) => dict.iter(View::Keys),
            Self::Set(set) => Box::new(set.members().into_iter().map(Ok)),
            Self::View(view, dict) => dict.iter(view),
            Self::Range(range) => Box::new((0..range.len()).map(move |at| Ok(range.at(at)))),
            Self::Generator(generator) => Box::new(std::iter::from_fn(move || generator.next())),
            _ => return Err(self.is_not("iterable")),
        })
    }

    pub(crate) fn items(&self) -> Result<Vec<Self>> {
        let items = match self {
            Self::List(list) | Self::Tuple(list) => list.read().to_vec(),
            _ => self.iter()?.collect::<Result<_>>()?,
        };
        budget::spend(items.len())?;
        Ok(items)
    }

    /// The items, of which there must be `count`.
    pub(crate) fn unpack(&self, count: usize) -> Result<Vec<Self>> {
        let items = self.items()?;
        match items.len() {
            len if len > count => fail!("too many values to unpack (expected {count})"),
            len if len < count => {
                fail!("not enough values to unpack (expected {count}, got {len})")
            }
            _ => Ok(items),
        }
    }

    /// The entries of a dict, or of a sequence of pairs.
    pub(crate) fn pairs(&self) -> Result<Vec<(Self, Self)>> {
        if let Self::Dict(dict) = self {
            return dict.pairs();
        }
        let pair = |item: &Self| item.unpack(2).map(|pair| (pair[0].clone(), pair[1].clone()));
        self.items()?.iter().map(pair).collect()
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )*};
}

value_from!(bool => Bool, i32 => Int, i128 => Int, f64 => Float, Dict => Dict);
value_from!(&str => Str, String => Str, Text => Str);

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Int(count as i128)
    }
}

impl From<char> for Value {
    fn from(character: char) -> Self {
        Self::from(&*character.encode_utf8(&mut [0; 4]))
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::None, Into::into)
    }
}
