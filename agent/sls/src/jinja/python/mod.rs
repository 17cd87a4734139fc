//! Python's values and their rules, as far as a template can see them. Nothing here knows of tags.

pub(crate) mod access;
mod arguments;
mod collections;
pub(crate) mod compare;
pub(crate) mod convert;
pub(crate) mod format;
pub(crate) mod methods;
pub(crate) mod number;
pub(crate) mod operators;
pub(crate) mod percent;
pub(crate) mod print;
pub(crate) mod text;
mod value;

pub(crate) use arguments::{Argument, Arguments};
pub(crate) use collections::{Class, Dict, Generator, Key, List, Range, View};
pub(crate) use value::{Items, Object, Text, Value};
