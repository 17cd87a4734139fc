//! Lays one map over another, as Salt's `dictupdate` does for pillar and settings.

use crate::{
    value::{Map, Value},
    yaml::{Kind, Node},
};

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
    for (key, mut value) in over {
        let Some(old) = under[..earlier].iter_mut().find(|(old, _)| old.is_same_key(&key)) else {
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
                let had: Vec<_> = old.iter().map(T::plain).collect();
                old.extend(new.drain(..).filter(|item| !had.contains(&item.plain())));
            }
            _ => *old = (key, value),
        }
    }
}

/// What a merge needs of a value. Settings are merged as [`Node`]s, which keep their line numbers.
pub trait Tree: Sized {
    fn is_same_key(&self, other: &Self) -> bool;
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
}
