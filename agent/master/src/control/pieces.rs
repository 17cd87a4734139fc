//! A runner's value on its way to the reader. It can be as large as the whole history, so the
//! master never holds it: a runner gives each piece as soon as it has read it, in any order, and
//! says where it belongs. The reader sorts the pieces into one value with an [`Assembly`].

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skosh_data::value::{Map, Value};

use super::Packed;

/// One level of the way into a value. Siblings appear in the order of their steps.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Step {
    /// A map's entry: its rank, and then its key.
    Key(i64, String),
    /// A list's item. The text and the number only decide its position.
    Item(String, i64),
}

/// It replaces any earlier piece with the same path. Pieces whose paths continue this one are
/// appended to its map or list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    pub path: Vec<Step>,
    pub value: Packed,
}

impl Piece {
    /// Makes one piece, unless `value` is a map that wraps something already nested as deeply as a
    /// value may be. Such a map goes entry by entry, ahead of any others that are added to it.
    pub fn split(path: Vec<Step>, value: &Value, pieces: &mut Vec<Self>) {
        let packed = Packed::new(value);
        match value {
            Value::Map(Map(pairs)) if skosh_core::value::check(&packed.0).is_err() => {
                for (rank, (key, value)) in (i64::MIN..).zip(pairs) {
                    let step = Step::Key(rank, key.as_str().unwrap_or_default().into());
                    Self::split([&path[..], &[step]].concat(), value, pieces);
                }
            }
            _ => pieces.push(Self { path, value: packed }),
        }
    }

    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        let step =
            |(Step::Key(_, text) | Step::Item(text, _)): &Step| size_of::<Step>() + text.len();
        size_of::<Self>() + self.path.iter().map(step).sum::<usize>() + self.value.0.len()
    }
}

#[derive(Default)]
pub struct Assembly {
    value: Option<Packed>,
    children: BTreeMap<Step, Self>,
}

impl Assembly {
    pub fn add(&mut self, Piece { path, value }: Piece) {
        let node = path.into_iter().fold(self, |node, step| node.children.entry(step).or_default());
        node.value = Some(value);
    }

    /// A place that was given no piece of its own starts as an empty map.
    pub fn finish(self) -> Value {
        let mut whole = self.value.map_or_else(|| Map::new().into(), |packed| packed.value());
        for (step, child) in self.children {
            match (&mut whole, step) {
                (Value::Map(map), Step::Key(_, key)) => map.0.push((key.into(), child.finish())),
                (Value::List(items), _) => items.push(child.finish()),
                (_, _) => whole = vec![child.finish()].into(),
            }
        }
        whole
    }
}

#[cfg(test)]
mod tests {
    use skosh_core::value::MAX_DEPTH;
    use skosh_data::map;

    use super::*;

    fn assemble(values: Vec<(Vec<Step>, Value)>) -> Value {
        let (mut pieces, mut assembly) = (Vec::new(), Assembly::default());
        values.into_iter().for_each(|(path, value)| Piece::split(path, &value, &mut pieces));
        pieces.into_iter().for_each(|piece| assembly.add(piece));
        assembly.finish()
    }

    #[test]
    fn pieces_take_their_places_whatever_order_they_come_in() {
        let key = |rank, name: &str| Step::Key(rank, name.into());
        let item = |text: &str, number| vec![key(1, "a"), Step::Item(text.into(), number)];
        let value = assemble(vec![
            (item("y", 0), 3.into()),
            (item("x", 1), 2.into()),
            (vec![key(0, "c")], "replaced".into()),
            (item("x", 0), 1.into()),
            (vec![key(0, "c")], true.into()),
            (vec![key(0, "b"), key(0, "inner")], false.into()),
            (vec![], map! { "z" => 0 }),
        ]);
        let list = [1, 2, 3].into_iter().collect::<Value>();
        let expected =
            map! { "z" => 0, "b" => map! { "inner" => false }, "c" => true, "a" => list };
        assert_eq!(value.encode(), expected.encode());
    }

    #[test]
    fn a_value_arrives_whole_however_deep_what_it_wraps() {
        let deepest = (0..MAX_DEPTH).fold(Value::Nil, |inner, _| vec![inner].into());
        let job = map! { "jid" => map! { "z" => deepest, "a" => Vec::<Value>::new() } };
        assert!(Value::decode(&job.encode()).is_err());
        for value in [false.into(), job] {
            assert_eq!(assemble(vec![(vec![], value.clone())]).encode(), value.encode());
        }
    }
}
