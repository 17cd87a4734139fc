//! Delivers what waits in the [spools](crate::spool), and keeps there the beacons' events that no
//! master takes at once. While a master takes them, they never touch the disk.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use async_io::Timer;
use skosh_core::board::QUEUED;
use skosh_data::{calendar::WallTime, map, text::printable, value::Value};

use super::agent::Agent;
use crate::{
    job::{Daemon, requests::RequestError, workers::within},
    spool::{self, EVENTS, Item, Queue, REPORTS, Spool},
};

/// How many requests are delivered between two writes of the file. A power cut can repeat these.
const BATCH: usize = 32;
/// After this long with no answer a request is made again, so that another master may take it.
const PATIENCE: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_secs(10);
/// On average, beacons write no more bytes a second than this, to spare a flash disk.
const MAX_WRITE_RATE: usize = 4 << 10;
/// Mere repeats of events that are on the disk are written once in this many seconds.
const SECONDS_BETWEEN_REPEATS: usize = 600;
/// An event that is older than this at its delivery says when it happened, in microseconds.
const LATE: i64 = 5_000_000;

#[derive(Default)]
pub(super) struct Spooled {
    /// The beacons' events that are not on the disk. They are later than all that are.
    fresh: RefCell<Queue>,
    /// This is set whenever those move to the disk.
    was_saved: Cell<bool>,
    /// Whether the files may hold something.
    is_in_use: Cell<bool>,
    /// The keys of the events on the disk, and their bytes.
    stored: RefCell<(Vec<i64>, usize)>,
    /// This is set whenever a master takes something.
    is_flowing: Cell<bool>,
    news: event_listener::Event,
}

impl Spooled {
    /// Has the files looked at, as soon as there is a master.
    pub(super) fn review(&self) {
        self.is_in_use.set(true);
        self.news.notify(usize::MAX);
    }

    pub(super) fn has_backlog(&self) -> bool {
        !self.stored.borrow().0.is_empty()
    }
}

impl Agent {
    pub(super) fn start_spools(self: &Rc<Self>) {
        self.executor.spawn(self.clone().deliver_spools()).detach();
        #[cfg(feature = "beacons")]
        self.executor.spawn(self.clone().save_in_time()).detach();
    }

    pub(super) fn add_event(&self, event: Item) {
        self.spooled.fresh.borrow_mut().push(event, spool::room(&self.shared.settings()));
        self.spooled.news.notify(usize::MAX);
    }

    fn update_spool(&self, spool: Spool, delivered: Queue, later: Queue) -> Option<Queue> {
        let updated = spool.update(&self.shared.settings(), delivered, later);
        let queue = updated.map_err(|why| log::warn!("the file of waiting {}: {why}", spool.file));
        if spool == EVENTS {
            let stored = |it: &Queue| (it.items.iter().map(|item| item.key).collect(), it.bytes());
            self.spooled.stored.replace(queue.as_ref().map(stored).unwrap_or_default());
        }
        queue.ok()
    }

    /// If the disk fails, the events go on waiting in memory.
    pub(super) fn save_events(&self) {
        let fresh = self.spooled.fresh.borrow().clone();
        if !fresh.is_empty() && self.update_spool(EVENTS, Queue::default(), fresh).is_some() {
            self.spooled.fresh.take();
            self.spooled.was_saved.set(true);
            self.spooled.review();
        }
    }

    async fn save_in_time(self: Rc<Self>) {
        let (Spooled { fresh, stored, is_flowing, news, .. }, mut seconds) = (&self.spooled, 0);
        loop {
            while fresh.borrow().is_empty() {
                news.listen().await;
            }
            is_flowing.set(false);
            Timer::after(Duration::from_secs(1)).await;
            seconds += 1;
            let is_new = |item: &Item| !stored.borrow().0.contains(&item.key);
            let pause = match fresh.borrow().items.iter().any(is_new) {
                true => (stored.borrow().1 + fresh.borrow().bytes()) / MAX_WRITE_RATE,
                false => SECONDS_BETWEEN_REPEATS,
            };
            if seconds > pause && !is_flowing.get() {
                self.save_events();
                seconds = 0;
            }
        }
    }

    async fn deliver_spools(self: Rc<Self>) {
        let Spooled { fresh, is_in_use, news, .. } = &self.spooled;
        let mut taken = [Queue::default(), Queue::default()];
        loop {
            while !is_in_use.get() && fresh.borrow().is_empty() {
                news.listen().await;
            }
            while !self.has_master() {
                self.changed.listen().await;
            }
            let mut is_refused = false;
            if is_in_use.take() {
                for (spool, taken) in [REPORTS, EVENTS].into_iter().zip(&mut taken) {
                    is_refused |= self.deliver_file(spool, taken).await;
                }
            } else {
                is_refused = self.deliver_fresh(&mut taken[1]).await;
            }
            if is_refused {
                Timer::after(RETRY_AFTER).await;
            }
        }
    }

    /// Returns whether a master left something untaken. `taken` is what has been delivered and is
    /// still in the file, so that a disk which cannot be written causes no repeats.
    async fn deliver_file(&self, spool: Spool, taken: &mut Queue) -> bool {
        while let Some(waiting) = self.update_spool(spool, taken.clone(), Queue::default()) {
            let is_done = waiting.is_empty();
            *taken = self.deliver_batch(spool, waiting, true).await;
            if taken.is_empty() {
                self.spooled.is_in_use.update(|is_in_use| is_in_use || !is_done);
                return !is_done;
            }
        }
        false
    }

    /// Does as [`Self::deliver_file`] for the events in memory, which may be saved on their way.
    async fn deliver_fresh(&self, taken: &mut Queue) -> bool {
        let Spooled { fresh, was_saved, .. } = &self.spooled;
        let waiting = fresh.borrow().clone();
        was_saved.set(false);
        let delivered = self.deliver_batch(EVENTS, waiting, false).await;
        let is_refused = delivered.is_empty();
        if was_saved.get() {
            taken.append(delivered, usize::MAX);
        } else {
            fresh.borrow_mut().remove(&delivered);
        }
        is_refused
    }

    /// Sends the oldest few, after word of any that were lost. Returns those that need no retry.
    async fn deliver_batch(&self, spool: Spool, mut waiting: Queue, was_stored: bool) -> Queue {
        let mut delivered = Queue::default();
        waiting.items.truncate(BATCH);
        if waiting.dropped > 0 {
            let tag = ["skosh/minion", &self.shared.id(), spool.file, "dropped"].join("/");
            let data = map! { "count" => waiting.dropped };
            if self.hand_over(EVENTS, map! { "tag" => tag, "data" => data }).await.is_none() {
                return delivered;
            }
            log::warn!("{} {} were dropped before a master took them", waiting.dropped, spool.file);
            delivered.dropped = waiting.dropped;
        }
        for item in waiting.items {
            match self.hand_over(spool, body_of(&item, was_stored)).await {
                None => break,
                Some(true) => {}
                Some(false) => self.spooled.fresh.borrow_mut().dropped += item.count,
            }
            delivered.items.push(item);
        }
        delivered
    }

    /// Whether a master took the request or never will, or `None` if it is worth another try.
    async fn hand_over(&self, spool: Spool, mut body: Value) -> Option<bool> {
        if let Value::Map(fields) = &mut body {
            fields.insert(QUEUED, true);
        }
        let asked = self.shared.requests.ask("", None, spool.request, &body);
        let (why, verdict) = match within(PATIENCE, asked).await? {
            Ok(Value::Str(why)) => (why, Some(false)),
            Ok(_) => {
                self.spooled.is_flowing.set(true);
                return Some(true);
            }
            Err(why @ RequestError::Unsupported) => (why.to_string(), Some(false)),
            Err(why) => (why.to_string(), None),
        };
        log::warn!("the master does not take one of the {}: {}", spool.file, printable(&why));
        verdict
    }
}

/// An event that has waited or was repeated says so in its data.
fn body_of(item: &Item, was_stored: bool) -> Value {
    let Ok(Value::Map(mut body)) = Value::decode(&item.body) else { return Value::Nil };
    let is_late = was_stored || skosh_host::clock::wall().0 as i64 - item.first > LATE;
    if let Some(mut data) = body.get("data").and_then(Value::as_map).cloned()
        && (is_late || item.count > 1)
    {
        for (key, time) in [("_first", item.first), ("_last", item.last)] {
            data.insert(key, WallTime(time as u64).to_string().replace(' ', "T").replace('Z', ""));
        }
        data.insert("_count", item.count);
        body.insert("data", data);
    }
    body.into()
}
