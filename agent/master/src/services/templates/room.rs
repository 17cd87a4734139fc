//! The bound on the runs that keep a worker while they wait.

use std::{cell::Cell, rc::Rc};

use nix::sys::resource::{Resource, getrlimit};
use smol::{
    channel::{self, Receiver, Sender},
    lock::Mutex,
};

use crate::services::Error;

/// How many runs of one lane may wait with a worker.
const MAX_WAITING: usize = 256;
/// The most memory that they may hold together. Newcomers are let in up to half of it, which leaves
/// the rest for runs that grow between their calls.
pub(in crate::services) const MAX_WAITING_BYTES: usize = 2048 << 20;
/// Each worker takes two descriptors, so there is at most one place for this many of the limit.
const FILES_FOR_A_PLACE: u64 = 16;

pub(super) struct Room {
    places: usize,
    runs: Cell<usize>,
    bytes: Cell<usize>,
    /// Only its holder waits to hear that a place is free.
    first_in_line: Mutex<()>,
    freed: (Sender<()>, Receiver<()>),
}

/// A place, which is given back when this is dropped.
pub(super) struct Place {
    room: Rc<Room>,
    bytes: usize,
}

impl Room {
    pub(super) fn new() -> Rc<Self> {
        let files = getrlimit(Resource::RLIMIT_NOFILE).map_or(u64::MAX, |(soft, _)| soft);
        Self::with((files / FILES_FOR_A_PLACE).clamp(1, MAX_WAITING as u64) as usize)
    }

    pub(super) fn with(places: usize) -> Rc<Self> {
        let (runs, bytes, first_in_line) = Default::default();
        Rc::new(Self { places, runs, bytes, first_in_line, freed: channel::bounded(1) })
    }

    pub(super) fn take(self: &Rc<Self>, bytes: usize) -> Option<Place> {
        let (runs, total) = (self.runs.get(), self.bytes.get() + bytes);
        if runs == self.places || runs > 0 && total > MAX_WAITING_BYTES / 2 {
            return None;
        }
        self.runs.set(runs + 1);
        self.bytes.set(total);
        Some(Place { room: self.clone(), bytes })
    }

    pub(super) async fn wait_for_place(self: &Rc<Self>, bytes: usize) -> Place {
        log::warn!("as many templates wait as may, so further ones that must wait are held back");
        let _first = self.first_in_line.lock().await;
        loop {
            if let Some(place) = self.take(bytes) {
                return place;
            }
            // This cannot fail, since the room holds the sender.
            let _ = self.freed.1.recv().await;
        }
    }
}

impl Place {
    pub(super) fn resize(&mut self, bytes: usize) -> Result<(), Error> {
        let total = self.room.bytes.get() - self.bytes + bytes;
        if total > MAX_WAITING_BYTES && self.room.runs.get() > 1 {
            return Err(Error::RoomFull);
        }
        self.room.bytes.set(total);
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.room.runs.set(self.room.runs.get() - 1);
        self.room.bytes.set(self.room.bytes.get() - self.bytes);
        // One notice that is still unread is enough.
        let _ = self.room.freed.0.try_send(());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_runs_are_bounded_in_number_and_in_memory() {
        let room = Room::with(MAX_WAITING);
        let mut places: Vec<_> = (0..=MAX_WAITING).filter_map(|_| room.take(0)).collect();
        assert_eq!(places.len(), MAX_WAITING);

        places.truncate(1);
        let mut large = room.take(MAX_WAITING_BYTES / 2).unwrap();
        assert!(room.take(1).is_none());
        assert!(large.resize(MAX_WAITING_BYTES).is_ok() && places[0].resize(1).is_err());
        drop(large);
        assert!(places[0].resize(1).is_ok());
    }
}
