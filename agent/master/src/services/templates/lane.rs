//! Whose templates are rendered when.
//!
//! A run holds one of a few turns while it works. When it must wait for its minion, for Salt or for
//! a disk, it gives the turn up and takes a place in the [`Room`]. If the room is full, the run is
//! dropped, and starts again once it has a place. Nothing has run on its minion by then.

use std::{
    pin::pin,
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use smol::lock::{Mutex, Semaphore, SemaphoreGuardArc};

use super::room::{Place, Room};
use crate::{
    hub::MAX_REQUESTS,
    services::{Error, queue::Queue, within},
};

/// How many runs of one lane work at once.
const TURNS: usize = 8;
/// How long a run may take, with all its waits. The minion gives up a minute later.
pub(in crate::services) const PATIENCE: Duration = Duration::from_secs(540);
/// How long a run keeps its turn while it waits for something that is usually quick.
const GRACE: Duration = Duration::from_millis(100);

pub(in crate::services) struct Lane {
    queue: Queue,
    /// New runs pass this one at a time, so those that have begun get the next turns.
    door: Mutex<()>,
    turns: Arc<Semaphore>,
    room: Rc<Room>,
}

impl Lane {
    pub(super) fn new() -> Rc<Self> {
        Self::with(TURNS, Room::new())
    }

    fn with(turns: usize, room: Rc<Room>) -> Rc<Self> {
        let (queue, turns) = (Queue::new(MAX_REQUESTS), Semaphore::new(turns).into());
        Rc::new(Self { queue, door: Mutex::new(()), turns, room })
    }

    /// Does `work` in its turn. That is where a run should gather its data, so that it holds little
    /// while it queues.
    pub(in crate::services) async fn run<T>(
        self: &Rc<Self>,
        owner: &str,
        work: impl AsyncFn(&mut Turn) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let _ticket = self.queue.join(owner, 0)?;
        let run = async {
            let mut turn =
                Turn { lane: self.clone(), asked: Instant::now(), permit: None, place: None };
            let door = self.door.lock().await;
            turn.resume().await;
            drop(door);
            loop {
                // This is boxed, or every run in the queue would be as large as one at work.
                match Box::pin(work(&mut turn)).await {
                    Err(Error::NoPlace(bytes)) => {
                        turn.permit = None;
                        turn.place = Some(self.room.wait_for_place(bytes).await);
                        turn.resume().await;
                    }
                    ended => return ended,
                }
            }
        };
        within(PATIENCE, run).await.unwrap_or(Err(Error::TimedOut))
    }
}

/// One run's standing in its lane.
pub(in crate::services) struct Turn {
    lane: Rc<Lane>,
    pub(super) asked: Instant,
    permit: Option<SemaphoreGuardArc>,
    /// A run keeps its place to its end, so it is never dropped after a call to its minion.
    place: Option<Place>,
}

impl Turn {
    async fn resume(&mut self) {
        self.permit = Some(self.lane.turns.acquire_arc().await);
    }

    /// Waits without the turn, and without a worker.
    pub(in crate::services) async fn aside<T>(&mut self, slow: impl Future<Output = T>) -> T {
        self.permit = None;
        let result = slow.await;
        self.resume().await;
        result
    }

    /// Waits in the room, where the run holds `bytes`. Without a place, `slow` is not begun.
    pub(super) async fn in_room<T>(
        &mut self,
        bytes: usize,
        slow: impl Future<Output = T>,
    ) -> Result<T, Error> {
        match &mut self.place {
            Some(place) => place.resize(bytes)?,
            None => self.place = Some(self.lane.room.take(bytes).ok_or(Error::NoPlace(bytes))?),
        }
        Ok(self.aside(slow).await)
    }

    /// Goes to the room only if `quick` turns out to be slow. It must be safe to drop and repeat.
    pub(super) async fn briefly<T>(
        &mut self,
        bytes: impl FnOnce() -> usize,
        quick: impl Future<Output = T>,
    ) -> Result<T, Error> {
        let mut quick = pin!(quick);
        match within(GRACE, &mut quick).await {
            Some(result) => Ok(result),
            None => self.in_room(bytes(), quick).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, future::pending};

    use smol::{block_on, future::poll_once};

    use super::*;

    #[test]
    fn a_run_that_finds_the_room_full_starts_again_and_holds_no_turn_meanwhile() {
        let (lane, starts, calls) = (Lane::with(1, Room::with(1)), Cell::new(0), Cell::new(0));
        let mut stuck =
            Box::pin(lane.run("a", async |turn| turn.in_room(1, pending::<()>()).await));
        let mut next = Box::pin(lane.run("b", async |turn| {
            starts.set(starts.get() + 1);
            turn.in_room(1, async { calls.set(calls.get() + 1) }).await
        }));
        assert!(block_on(poll_once(&mut stuck)).is_none());
        assert!(block_on(poll_once(&mut next)).is_none());
        assert_eq!(block_on(lane.run("c", async |_| Ok(7))).unwrap(), 7);
        assert_eq!((starts.get(), calls.get()), (1, 0));

        drop(stuck);
        block_on(next).unwrap();
        assert_eq!((starts.get(), calls.get()), (2, 1));
    }

    #[test]
    fn a_quick_call_that_is_slow_gives_up_its_turn() {
        let lane = Lane::with(1, Room::with(1));
        let stuck = lane.run("a", async |turn| turn.briefly(|| 1, pending()).await);
        assert_eq!(block_on(smol::future::or(stuck, lane.run("b", async |_| Ok(7)))).unwrap(), 7);
    }
}
