//! Counts work that runs or waits, and refuses what would pass a bound.

use std::{cell::RefCell, collections::HashMap};

use super::Error;

/// How much work one queue may hold: enough for a whole fleet to ask at once.
const MAX_QUEUED: usize = 16_384;
/// How many bytes that work may hold.
const MAX_QUEUED_BYTES: usize = 512 << 20;

pub(super) struct Queue {
    /// How much work one owner may have.
    share: usize,
    counts: RefCell<Counts>,
}

#[derive(Default)]
struct Counts {
    total: usize,
    bytes: usize,
    /// The hub bounds each connection's requests too, but their work can outlast the connection.
    by_owner: HashMap<String, usize>,
}

/// One owner's entry in the queue, which lasts until this is dropped.
pub(super) struct Ticket<'a> {
    queue: &'a Queue,
    owner: &'a str,
    bytes: usize,
}

impl Queue {
    pub(super) fn new(share: usize) -> Self {
        Self { share, counts: RefCell::default() }
    }

    pub(super) fn join<'a>(&'a self, owner: &'a str, bytes: usize) -> Result<Ticket<'a>, Error> {
        let mut counts = self.counts.borrow_mut();
        if counts.total >= MAX_QUEUED || counts.bytes + bytes > MAX_QUEUED_BYTES {
            return Err(Error::Busy(counts.total));
        }
        let count = counts.by_owner.entry(owner.into()).or_default();
        if *count >= self.share {
            return Err(Error::MinionBusy(self.share));
        }
        *count += 1;
        counts.total += 1;
        counts.bytes += bytes;
        Ok(Ticket { queue: self, owner, bytes })
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut counts = self.queue.counts.borrow_mut();
        counts.total -= 1;
        counts.bytes -= self.bytes;
        match counts.by_owner.get_mut(self.owner) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(counts.by_owner.remove(self.owner)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_is_bounded_for_each_minion_in_all_and_in_bytes() {
        let queue = Queue::new(2);
        let refusal = |owner, bytes| queue.join(owner, bytes).err().unwrap().to_string();
        let ids: Vec<_> = (2..MAX_QUEUED).map(|n| n.to_string()).collect();
        let mut tickets: Vec<_> = (0..2).map(|_| queue.join("one", 0).unwrap()).collect();
        assert!(refusal("one", 0).contains("this minion's"));
        tickets.extend(ids.iter().map(|id| queue.join(id, 0).unwrap()));
        assert!(refusal("two", 0).contains("16384"));
        drop(tickets);
        assert!(queue.counts.borrow().by_owner.is_empty());

        let _large = queue.join("one", MAX_QUEUED_BYTES).unwrap();
        assert!(refusal("two", 1).contains("try again"));
    }
}
