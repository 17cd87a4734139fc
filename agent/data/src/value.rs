//! The one owned value type: settings, arguments, returns and grains are all made of it.

use skosh_core::value::{self, Error, Reader, Token};

/// Salt's data model.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Map(Map),
}

/// The extension type in which Salt sends a `datetime`.
const SALT_TIME: i8 = 78;

/// Turns `20240102T03:04:05.000000` into the text that Python prints for that time.
fn salt_time(bytes: &[u8]) -> Option<String> {
    let (date, time) = str::from_utf8(bytes).ok()?.split_once('T')?;
    let (year, month, day) = (date.get(..4)?, date.get(4..6)?, date.get(6..)?);
    Some(format!("{year}-{month}-{day} {}", time.trim_end_matches(".000000")))
}

impl Value {
    /// Reads exactly one MessagePack value. An integer too large for `Int` becomes its digits, and
    /// an extension type its bytes, except that a time of Salt's becomes text.
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        // `check` limits the depth, which bounds the recursion in `read`.
        value::check(bytes)?;
        Self::read(&mut Reader::new(bytes))
    }

    /// As [`decode`](Self::decode), but a value that is only bytes keeps the buffer.
    pub fn decode_owned(mut bytes: Vec<u8>) -> Result<Self, Error> {
        value::check(&bytes)?;
        let Token::Bytes(inner) = Reader::new(&bytes).token()? else {
            return Self::read(&mut Reader::new(&bytes));
        };
        bytes.drain(..bytes.len() - inner.len());
        Ok(Self::Bytes(bytes))
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Error> {
        Ok(match reader.token()? {
            Token::Nil => Self::Nil,
            Token::Bool(truth) => Self::Bool(truth),
            Token::Int(number) => Self::Int(number),
            Token::BigInt(number) => Self::Str(number.to_string()),
            Token::Float(number) => Self::Float(number),
            Token::Str(text) => text.into(),
            Token::Ext(SALT_TIME, bytes) => {
                salt_time(bytes).map_or_else(|| Self::Bytes(bytes.to_vec()), Self::Str)
            }
            Token::Bytes(bytes) | Token::Ext(_, bytes) => Self::Bytes(bytes.to_vec()),
            Token::List(len) => (0..len).map(|_| Self::read(reader)).collect::<Result<_, _>>()?,
            Token::Map(len) => {
                let pairs = (0..len).map(|_| Ok((Self::read(reader)?, Self::read(reader)?)));
                Self::Map(Map(pairs.collect::<Result<_, _>>()?))
            }
        })
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.encode_into(&mut out);
        out
    }

    pub fn encode_into(&self, out: &mut Vec<u8>) {
        let token = match self {
            Self::Nil => Token::Nil,
            Self::Bool(truth) => Token::Bool(*truth),
            Self::Int(number) => Token::Int(*number),
            Self::Float(number) => Token::Float(*number),
            Self::Str(text) => Token::Str(text),
            Self::Bytes(bytes) => Token::Bytes(bytes),
            Self::List(items) => Token::List(items.len() as u32),
            Self::Map(map) => Token::Map(map.len() as u32),
        };
        let Ok(()) = value::write(out, token);
        match self {
            Self::List(items) => items.iter().for_each(|item| item.encode_into(out)),
            Self::Map(map) => map.iter().for_each(|(key, value)| {
                key.encode_into(out);
                value.encode_into(out);
            }),
            _ => {}
        }
    }

    /// The entry under `key`, if this is a map that has one.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.as_map()?.get(key)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(truth) = self { Some(*truth) } else { None }
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    /// Text gives its bytes too, since Salt does not tell the two apart on its wire.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { self.as_str().map(str::as_bytes) }
    }

    pub fn as_list(&self) -> Option<&[Self]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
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

value_from!(bool => Bool, i32 => Int, u32 => Int, i64 => Int, f64 => Float, &str => Str);
value_from!(String => Str, Vec<Value> => List, Map => Map);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::Nil, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        // This is compiled for each caller, and takes a third of the code that `collect` would.
        let mut list = Vec::new();
        for item in items {
            list.push(item.into());
        }
        Self::List(list)
    }
}

/// Pairs in the order in which they were written, as Python keeps them. Look-ups are linear.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Map(pub Vec<(Value, Value)>);

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, (Value, Value)> {
        self.0.iter()
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.iter().find(|(name, _)| name.as_str() == Some(key)).map(|(_, value)| value)
    }

    /// An existing key keeps its position and takes the new value.
    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) {
        self.insert_pair(key.into(), value.into());
    }

    // This is separate from `insert` so that it is compiled once, and not for each pair of types.
    fn insert_pair(&mut self, key: Value, value: Value) {
        match self.0.iter_mut().find(|(name, _)| *name == key) {
            Some((_, old)) => *old = value,
            None => self.0.push((key, value)),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        let index = self.iter().position(|(name, _)| name.as_str() == Some(key))?;
        Some(self.0.remove(index).1)
    }
}

/// Builds a [`Value::Map`]: `map! { "pid" => 7, "stdout" => text }`.
#[macro_export]
macro_rules! map {
    ($($key:expr => $value:expr),* $(,)?) => {
        $crate::value::Value::Map($crate::value::Map(vec![$(($key.into(), $value.into())),*]))
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_survives_encoding_with_its_order() {
        let list = Value::List(vec![Value::Nil, 1.5.into(), Value::Bytes(vec![0xff])]);
        let value = map! { "z" => list, 7 => map! {}, "a" => true };
        assert_eq!(Value::decode(&value.encode()), Ok(value));
    }

    #[test]
    fn inserting_again_keeps_the_place() {
        let mut map = Map::new();
        for (key, value) in [("a", 1), ("b", 2), ("a", 3)] {
            map.insert(key, value);
        }
        assert_eq!(Value::Map(map), map! { "a" => 3, "b" => 2 });
    }
}
