//! Reads JSON within the same bounds as YAML.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fmt,
};

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use crate::{
    encoding::MARK,
    value::{Map, Value},
    yaml::{MAX_DEPTH, MAX_LEN, MAX_WEIGHT, NODE_WEIGHT},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("bad JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("the JSON nests deeper than {MAX_DEPTH} levels")]
    TooDeep,
    #[error("the JSON is too large")]
    TooLarge,
}

/// Reads a document whose length the caller has bounded. The last of a repeated key wins, and an
/// integer too large for [`Value::Int`] becomes a float.
pub fn parse(text: &str) -> Result<Value, Error> {
    read(text, usize::MAX, |number| Value::Float(number as f64))
}

/// Reads what a program printed, which may have a byte-order mark and white space around it. Its
/// size is bounded by [`MAX_LEN`] and [`MAX_WEIGHT`]. An unsigned 64-bit integer too large for
/// [`Value::Int`] becomes its digits, as it does on the wire.
pub fn parse_output(text: &str) -> Result<Value, Error> {
    let text = text.trim_start_matches(MARK).trim();
    if text.len() > MAX_LEN {
        return Err(Error::TooLarge);
    }
    read(text, MAX_WEIGHT, |number| number.to_string().into())
}

fn read(text: &str, max_weight: usize, big_integer: fn(u64) -> Value) -> Result<Value, Error> {
    let mut builder = Builder { max_weight, big_integer, weight: 0, depth: 0, deepest: 0 };
    let mut parser = serde_json::Deserializer::from_str(text);
    let value = builder.deserialize(&mut parser).and_then(|value| parser.end().map(|()| value));
    match value {
        _ if builder.weight > max_weight => Err(Error::TooLarge),
        Ok(_) if builder.deepest > MAX_DEPTH => Err(Error::TooDeep),
        value => Ok(value?),
    }
}

/// Builds values as they are parsed, so that a document is refused before it has used the memory.
/// The parser's own limit bounds the recursion.
struct Builder {
    max_weight: usize,
    big_integer: fn(u64) -> Value,
    weight: usize,
    /// How many lists and maps are open.
    depth: usize,
    deepest: usize,
}

impl<'de> DeserializeSeed<'de> for &mut Builder {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        self.deepest = self.deepest.max(self.depth);
        self.depth += 1;
        let value = parser.deserialize_any(&mut *self)?;
        self.depth -= 1;
        self.weight += NODE_WEIGHT + value.as_str().map_or(0, str::len);
        if self.weight > self.max_weight {
            return Err(de::Error::custom(Error::TooLarge));
        }
        Ok(value)
    }
}

impl<'de> Visitor<'de> for &mut Builder {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any valid JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Nil)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
        Ok(truth.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.try_into().map_or_else(|_| (self.big_integer)(number), Value::Int))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = source.next_element_seed(&mut *self)? {
            items.push(item);
        }
        Ok(Value::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        // `Map::insert` is linear, so repeated keys are found through an index.
        let (mut pairs, mut positions) = (Vec::new(), BTreeMap::new());
        while let Some(key) = source.next_key_seed(&mut *self)? {
            let value = source.next_value_seed(&mut *self)?;
            match positions.entry(key.as_str().unwrap_or_default().to_owned()) {
                Entry::Occupied(position) => pairs[*position.get()] = (key, value),
                Entry::Vacant(position) => {
                    position.insert(pairs.len());
                    pairs.push((key, value));
                }
            }
        }
        Ok(Map(pairs).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn json_is_read_by_its_own_rules_and_not_by_yamls() {
        let read = parse(r#"{"b": 0, "a": [1e3, null, "\ud83d\ude00"], "b": -1}"#).unwrap();
        assert_eq!(read, map! { "b" => -1, "a" => vec![1000.0.into(), Value::Nil, "😀".into()] });
        for text in ["", "{a: 1}", "[1,]", "1 2", "yes"] {
            assert!(matches!(parse(text), Err(Error::Syntax(_))), "{text}");
        }
    }

    #[test]
    fn a_programs_output_may_be_marked_and_keeps_the_digits_of_a_large_integer() {
        let largest = u64::MAX.to_string();
        assert_eq!(parse(&largest).unwrap(), Value::Float(u64::MAX as f64));
        assert_eq!(parse_output(&format!("\u{feff}{largest}\r\n")).unwrap(), largest.into());
    }

    #[test]
    fn depth_and_size_are_bounded() {
        let nested = |depth| format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
        assert!(parse(&nested(MAX_DEPTH)).is_ok());
        assert!(matches!(parse(&nested(MAX_DEPTH + 1)), Err(Error::TooDeep)));
        assert!(parse(&nested(100_000)).is_err());

        let zeros = |count: usize| format!("[{}0]", "0,".repeat(count - 1));
        assert!(parse_output(&zeros(MAX_WEIGHT / NODE_WEIGHT - 1)).is_ok());
        assert!(matches!(parse_output(&zeros(MAX_WEIGHT / NODE_WEIGHT)), Err(Error::TooLarge)));
        let string = |len: usize| format!("\"{}\"", "x".repeat(len - 2));
        assert!(parse_output(&string(MAX_LEN)).is_ok());
        assert!(matches!(parse_output(&string(MAX_LEN + 1)), Err(Error::TooLarge)));
    }
}
