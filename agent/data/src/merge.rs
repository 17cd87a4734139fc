//! Lays one map over another, as Salt's `dictupdate` does for pillar and settings.

use std::collections::BTreeSet;

use crate::{
    value::{Map, Value},
    yaml::{Kind, Node},
};

/// For up to this many keys, searching a map costs less than indexing it.
const FEW_KEYS: usize = 32;

/// What happens to a key that both maps have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// The later value replaces the earlier one.
    Overwrite,
    /// Two maps are merged in turn. Anything else is replaced.
    Recurse,
    /// As `Recurse`, and a list gains the later list's items that it lacks.
    RecurseAndJoinLists,
}

/// Merges `over` into `under` at every depth.
pub fn maps(under: &mut Map, over: Map) {
    entries(&mut under.0, over.0, Strategy::Recurse);
}

/// Merges two maps at every depth. If either value is not a map, the result is `over`.
pub fn values(under: Value, over: Value) -> Value {
    match (under, over) {
        (Value::Map(mut under), Value::Map(over)) => {
            maps(&mut under, over);
            under.into()
        }
        (_, over) => over,
    }
}

/// Merges the entries of two maps. A key of `under` keeps its position, and new keys go last.
pub fn entries<T: Tree>(under: &mut Vec<(T, T)>, over: Vec<(T, T)>, strategy: Strategy) {
    let earlier = under.len();
    let mut index = (over.len() > FEW_KEYS).then(Index::default);
    if let Some(index) = &mut index {
        under.iter().for_each(|(key, _)| index.push(&key.key()));
    }
    for (key, mut value) in over {
        let position = match &index {
            Some(index) => index.position(&key.key()),
            None => under[..earlier].iter().position(|(old, _)| old.is_same_key(&key)),
        };
        let Some(old) = position.and_then(|position| under.get_mut(position)) else {
            under.push((key, value));
            continue;
        };
        match (old.1.children(), value.children()) {
            (Children::Map(old), Children::Map(new)) if strategy != Strategy::Overwrite => {
                entries(old, std::mem::take(new), strategy);
            }
            (Children::List(old), Children::List(new))
                if strategy == Strategy::RecurseAndJoinLists =>
            {
                let mut had = Index::default();
                old.iter().for_each(|item| had.push(&item.plain()));
                old.extend(new.drain(..).filter(|item| had.position(&item.plain()).is_none()));
            }
            _ => *old = (key, value),
        }
    }
}

/// Finds values by their encoding. Each entry is that encoding, which is the start of no other, and
/// then the position. A map would be plainer, but the minion already has the code of this set.
#[derive(Default)]
struct Index(BTreeSet<Vec<u8>>);

impl Index {
    fn push(&mut self, value: &Value) {
        let mut entry = value.encode();
        entry.extend_from_slice(&self.0.len().to_be_bytes());
        self.0.insert(entry);
    }

    /// The first position of `value`.
    fn position(&self, value: &Value) -> Option<usize> {
        let encoded = value.encode();
        let position = self.0.range(encoded.clone()..).next()?.strip_prefix(&encoded[..])?;
        Some(usize::from_be_bytes(position.try_into().ok()?))
    }
}

/// What a merge needs of a value. Settings are merged as [`Node`]s, which keep their line numbers.
pub trait Tree: Sized {
    fn is_same_key(&self, other: &Self) -> bool;
    /// A value that is equal for two keys if they are the same.
    fn key(&self) -> Value;
    fn children(&mut self) -> Children<'_, Self>;
    /// The value by which list items are compared.
    fn plain(&self) -> Value;
}

pub enum Children<'a, T> {
    None,
    List(&'a mut Vec<T>),
    Map(&'a mut Vec<(T, T)>),
}

impl Tree for Value {
    fn is_same_key(&self, other: &Self) -> bool {
        self == other
    }

    fn key(&self) -> Value {
        self.clone()
    }

    fn children(&mut self) -> Children<'_, Self> {
        match self {
            Self::List(items) => Children::List(items),
            Self::Map(map) => Children::Map(&mut map.0),
            _ => Children::None,
        }
    }

    fn plain(&self) -> Value {
        self.clone()
    }
}

impl Tree for Node {
    fn is_same_key(&self, other: &Self) -> bool {
        self.text() == other.text()
    }

    fn key(&self) -> Value {
        self.text().into()
    }

    fn children(&mut self) -> Children<'_, Self> {
        match &mut self.kind {
            Kind::List(items) => Children::List(items),
            Kind::Map(pairs) => Children::Map(pairs),
            Kind::Scalar { .. } => Children::None,
        }
    }

    fn plain(&self) -> Value {
        self.to_value()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::load;

    #[test]
    fn each_strategy_merges_as_far_as_it_says() {
        let map = |text| load(text).unwrap().as_map().unwrap().clone();
        for (strategy, expected) in [
            (Strategy::Overwrite, "{a: {l: [2, 3]}, b: 0, c: 4}"),
            (Strategy::Recurse, "{a: {l: [2, 3], k: 1}, b: 0, c: 4}"),
            (Strategy::RecurseAndJoinLists, "{a: {l: [1, 2, 3], k: 1}, b: 0, c: 4}"),
        ] {
            let mut under = map("{a: {l: [1, 2], k: 1}, b: {x: 1}}");
            entries(&mut under.0, map("{c: 4, b: 0, a: {l: [2, 3]}}").0, strategy);
            assert_eq!(under, map(expected), "{strategy:?}");
        }
        assert_eq!(values(map("{a: 1}").into(), Value::Nil), Value::Nil);
    }

    #[test]
    fn many_keys_merge_as_few_do() {
        let pairs = |keys: std::ops::Range<i64>, value: &str| -> Vec<(Value, Value)> {
            keys.map(|key| (format!("k{key}").into(), value.into())).collect()
        };
        for count in [FEW_KEYS as i64, 300] {
            let mut under = pairs(0..20, "old");
            entries(&mut under, pairs(10..10 + count, "new"), Strategy::Recurse);
            assert_eq!(under, [pairs(0..10, "old"), pairs(10..10 + count, "new")].concat());
        }
    }
}
