//! Requests that wait for a master, oldest first. Repeats fold, and at a bound the oldest go.

use skosh_core::wire::Digest;
use skosh_data::{map, value::Value};

use crate::system::sealed::number;

/// How many different requests a queue holds.
pub(super) const MAX_WAITING: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Item {
    /// Items with the same key are repeats of each other.
    pub key: i64,
    /// The request's body, as MessagePack. Of repeats, it is the latest one's.
    pub body: Vec<u8>,
    /// When the first and the last of the repeats happened, in microseconds since 1970.
    pub first: i64,
    pub last: i64,
    pub count: i64,
}

impl Item {
    /// A request that is made now. It repeats any other that has the same `subject`.
    pub(crate) fn new(body: &Value, subject: &Value) -> Self {
        let key = i64::from_le_bytes(Digest::of(&[&subject.encode()]).0);
        let now = skosh_host::clock::wall().0 as i64;
        Self { key, body: body.encode(), first: now, last: now, count: 1 }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Queue {
    pub items: Vec<Item>,
    /// How many have been lost since a master was last told.
    pub dropped: i64,
}

impl Queue {
    pub(crate) fn is_empty(&self) -> bool {
        self.items.is_empty() && self.dropped == 0
    }

    pub(crate) fn bytes(&self) -> usize {
        self.items.iter().map(|item| item.body.len()).sum()
    }

    /// A repeat moves to the end, so that the last word on a subject is also delivered last.
    pub(crate) fn push(&mut self, mut item: Item, room: usize) {
        if let Some(index) = self.items.iter().position(|other| other.key == item.key) {
            let earlier = self.items.remove(index);
            (item.first, item.count) = (earlier.first, earlier.count + item.count);
        }
        self.items.push(item);
        while self.items.len() > MAX_WAITING || self.bytes() > room {
            self.dropped += self.items.remove(0).count;
        }
    }

    pub(crate) fn append(&mut self, later: Self, room: usize) {
        self.dropped += later.dropped;
        later.items.into_iter().for_each(|item| self.push(item, room));
    }

    /// Removes what a master has taken. Repeats that came meanwhile stay.
    pub(crate) fn remove(&mut self, delivered: &Self) {
        self.dropped = (self.dropped - delivered.dropped).max(0);
        self.items.retain_mut(|item| {
            if let Some(sent) = delivered.items.iter().find(|sent| sent.key == item.key) {
                (item.first, item.count) = (item.last, item.count - sent.count);
            }
            item.count > 0
        });
    }

    pub(super) fn from_value(stored: &Value) -> Self {
        let item = |fields: &Value| Item {
            key: number(fields, "key"),
            body: fields.get("body").and_then(Value::as_bytes).unwrap_or_default().into(),
            first: number(fields, "first"),
            last: number(fields, "last"),
            count: number(fields, "count"),
        };
        let items = stored.get("items").and_then(Value::as_list).unwrap_or_default();
        Self { items: items.iter().map(item).collect(), dropped: number(stored, "dropped") }
    }

    /// Nil for an empty queue.
    pub(super) fn to_value(&self) -> Value {
        let item = |it: &Item| {
            map! {
                "key" => it.key, "body" => Value::Bytes(it.body.clone()), "first" => it.first,
                "last" => it.last, "count" => it.count,
            }
        };
        let items: Value = self.items.iter().map(item).collect();
        (!self.is_empty()).then(|| map! { "items" => items, "dropped" => self.dropped }).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn item(key: i64, time: i64) -> Item {
        Item { key, body: time.to_le_bytes().into(), first: time, last: time, count: 1 }
    }

    fn queue(keys: impl IntoIterator<Item = i64>, room: usize) -> Queue {
        let mut queue = Queue::default();
        keys.into_iter().zip(0..).for_each(|(key, time)| queue.push(item(key, time), room));
        queue
    }

    #[test]
    fn a_repeat_folds_and_has_the_last_word() {
        let folded = Item { first: 0, count: 2, ..item(7, 2) };
        assert_eq!(queue([7, 8, 7], 99), Queue { items: vec![item(8, 1), folded], dropped: 0 });
    }

    #[test]
    fn at_either_bound_the_oldest_go_and_are_counted_with_their_repeats() {
        let keys = |count| [0].into_iter().chain(0..count as i64);
        assert_eq!(queue(keys(MAX_WAITING), usize::MAX).dropped, 0);
        let over = queue(keys(MAX_WAITING + 1), usize::MAX);
        assert_eq!((over.dropped, over.items.len(), over.items[0].key), (2, MAX_WAITING, 1));
        assert_eq!([24, 23].map(|room| queue(0..3, room).dropped), [0, 1]);
    }

    #[test]
    fn a_repeat_that_comes_during_a_delivery_is_not_lost() {
        let mut waiting = queue([7, 8, 7], 99);
        waiting.remove(&queue([7, 8], 99));
        assert_eq!(waiting.items, [item(7, 2)]);
    }
}
