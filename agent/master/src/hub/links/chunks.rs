//! Long bodies on their way in. They gather in the store, so that they take no memory until they are
//! whole, and one that a lost connection left unfinished waits there for the minion's next.

use std::borrow::Cow;

use skosh_core::{
    time::{Duration, Instant},
    wire::{Body, Chunk, Prefix},
};

use super::{Links, Room};
use crate::{
    hub::{Peer, storage::Storage},
    store::KeyName,
};

/// How long the start of a body waits for its minion to come back and send the rest.
pub const UNFINISHED_LIFETIME: Duration = Duration::from_secs(3600);
/// How long it waits while unfinished bodies take more than their share of the store.
const SHORT_LIFETIME: Duration = Duration::from_secs(60);

/// The number under which the store keeps one body's chunks. Each body has its own, so a
/// failed commit that brings back the chunks of one cannot mix them with another's.
pub(super) type BodyId = u64;

/// The start of a body that no link is adding to.
#[derive(Clone, Copy)]
pub(super) struct Unfinished {
    body: BodyId,
    /// When its minion was last here.
    since: Instant,
}

impl Links {
    /// `None` if there is no room for the body even without those of absent minions. It is then
    /// dropped, as its start may have been already, and the link must end.
    pub(in crate::hub) fn add_chunk(
        &mut self,
        peer: Peer,
        chunk: Chunk<'_>,
        room: Room,
        storage: &mut Storage,
        now: Instant,
    ) -> Option<()> {
        let name = self.agent(peer).map(|session| session.name.clone());
        let earlier = name.and_then(|name| self.unfinished.remove(&name)).map(|it| it.body);
        self.stats.resumed += u64::from(earlier.is_some() && chunk.offset > 0);
        let mut body = self.live(peer)?.incoming.or(earlier);
        if chunk.offset == 0 {
            self.last_body += 1;
            body.replace(self.last_body).into_iter().for_each(|old| self.drop_body(old, storage));
        }
        let body = *self.live(peer)?.incoming.insert(body?);
        self.intake.set_size(body, (chunk.offset + chunk.bytes.len()) as u64);
        if self.intake.total() > room.ceiling() {
            self.drop_unfinished(Duration::ZERO, storage, now);
        }
        storage.save_soon(now);
        if self.intake.total() > room.ceiling() {
            self.live(peer)?.incoming = None;
            self.drop_body(body, storage);
            return None;
        }
        storage.note_growth(chunk.bytes.len());
        storage.add_chunk(body, chunk);
        let must_wait = self.intake.must_wait(peer, room);
        self.live(peer).map(|link| link.core.hold_credit(must_wait))
    }

    /// Gives credit to the next link whose turn has come. The caller must transmit on it.
    pub(in crate::hub) fn resume_next(&mut self, room: Room, now: Instant) -> Option<Peer> {
        let peer = self.intake.pop_ready(room, now)?;
        self.live(peer).into_iter().for_each(|link| link.core.hold_credit(false));
        Some(peer)
    }

    fn drop_body(&mut self, body: BodyId, storage: &mut Storage) {
        self.intake.remove(body);
        storage.drop_chunks(Some(body));
    }

    /// `None` if the store has lost some of the body's chunks.
    pub(in crate::hub) fn take_body<'a>(
        &mut self,
        peer: Peer,
        body: Body<'a>,
        storage: &mut Storage,
    ) -> Option<Cow<'a, [u8]>> {
        let len = match body {
            Body::Inline(bytes) => return Some(bytes.into()),
            Body::Chunked(len) => len,
        };
        self.intake.leave(peer);
        self.live(peer)?.core.hold_credit(false);
        // The last connection may have carried every chunk, and lost only the message after them.
        let id = match self.live(peer)?.incoming.take() {
            Some(id) => id,
            None => self.unfinished.remove(&self.agent(peer)?.name.clone())?.body,
        };
        self.intake.remove(id);
        Some(storage.take_chunks(id)).filter(|bytes| bytes.len() == len).map(Cow::Owned)
    }

    /// Keeps the link's unfinished body if its minion can resume it, and otherwise drops it. This
    /// must come before the link's session ends.
    pub(super) fn set_chunks_aside(&mut self, peer: Peer, storage: &mut Storage, now: Instant) {
        self.intake.leave(peer);
        let Some(body) = self.live(peer).and_then(|link| link.incoming.take()) else { return };
        let session = self.session(peer).filter(|session| session.resumes());
        let dropped = match session.map(|session| session.name.clone()) {
            Some(name) => {
                let unfinished = Unfinished { body, since: now };
                self.unfinished.insert(name, unfinished).map(|older| older.body)
            }
            None => Some(body),
        };
        dropped.into_iter().for_each(|body| self.drop_body(body, storage));
        storage.save_soon(now);
    }

    /// Tells a minion that is about to be accepted how much of its last long body is here.
    pub(in crate::hub) fn offer_unfinished(
        &mut self,
        peer: Peer,
        name: &KeyName,
        storage: &mut Storage,
        now: Instant,
    ) -> Option<()> {
        let unfinished = self.unfinished.get_mut(name)?;
        unfinished.since = now;
        let prefix = Prefix::of(&storage.read_chunks(unfinished.body))?;
        self.send(peer, |core, out| core.send_holds(prefix, out, now))
    }

    /// Whether the minion was cut off in the middle of a long body so lately that it may be back.
    pub(in crate::hub) fn is_resuming(&self, name: &KeyName, now: Instant) -> bool {
        self.unfinished.get(name).is_some_and(|it| now.since(it.since) < SHORT_LIFETIME)
    }

    pub(in crate::hub) fn expire_unfinished(
        &mut self,
        room: Room,
        storage: &mut Storage,
        now: Instant,
    ) {
        let is_short = self.intake.total() > room.share();
        self.drop_unfinished(
            if is_short { SHORT_LIFETIME } else { UNFINISHED_LIFETIME },
            storage,
            now,
        );
    }

    /// Drops the bodies that have waited for `age`. A minion that comes back sends all of its own.
    fn drop_unfinished(&mut self, age: Duration, storage: &mut Storage, now: Instant) {
        let old = self.unfinished.extract_if(.., |_, it| now.since(it.since) >= age);
        for body in old.map(|(_, it)| it.body).collect::<Vec<_>>() {
            self.drop_body(body, storage);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use skosh_core::{
        job::StoreId,
        key::{PublicKey, SecretKey},
        master::Connection,
    };

    use super::*;
    use crate::{hub::MAX_UNFINISHED_BYTES, store::Store};

    const NOW: Instant = Instant::START;
    const SECOND: Duration = Duration::from_secs(1);
    const ROOM: Room = Room { job_cache_size: 4000, is_crowded: false };

    struct Master(Links, Storage);

    impl Master {
        /// It has four links, and 100 bytes of a body from a minion that is absent.
        fn new() -> Self {
            let (mut links, id, key) =
                (Links::new(), StoreId([0; 8]), SecretKey::from_bytes([1; 32]));
            for peer in (1..=4).map(Peer) {
                let core = Connection::new(&key, key.clone(), id, NOW);
                links.add(peer, Ipv4Addr::LOCALHOST.into(), core, NOW);
            }
            let absent = KeyName { id: "absent".into(), key: PublicKey([0; 32]) };
            links.unfinished.insert(absent, Unfinished { body: 9, since: NOW });
            links.intake.set_size(9, 100);
            let database = rusqlite::Connection::open_in_memory().unwrap();
            Self(links, Storage::new(Store::new(database, id).unwrap()))
        }

        /// Gives the link's body its last byte so far.
        fn grow(&mut self, peer: u64, len: u64) -> Option<()> {
            // The body has the link's number.
            self.0.live(Peer(peer))?.incoming = Some(peer);
            let chunk = Chunk { offset: len as usize - 1, bytes: b"x" };
            self.0.add_chunk(Peer(peer), chunk, ROOM, &mut self.1, NOW)
        }

        fn resumed(&mut self, room: Room, now: Instant) -> Vec<u64> {
            std::iter::from_fn(|| self.0.resume_next(room, now)).map(|peer| peer.0).collect()
        }
    }

    #[test]
    fn past_their_share_bodies_take_turns_and_a_slow_one_holds_up_nobody_for_long() {
        let mut master = Master::new();
        master.grow(1, ROOM.share() - 100);
        assert_eq!(master.0.intake.deadline(), None);
        [2, 3, 4, 1].into_iter().for_each(|peer| _ = master.grow(peer, 1000));
        assert_eq!(master.resumed(ROOM, NOW), [2]);
        master.0.take_body(Peer(2), Body::Chunked(1000), &mut master.1);
        assert!(master.resumed(Room { is_crowded: true, ..ROOM }, NOW).is_empty());
        assert_eq!(master.resumed(ROOM, NOW), [3]);
        assert_eq!(master.resumed(ROOM, NOW + SECOND), [4]);

        master.0.expire_unfinished(ROOM, &mut master.1, NOW + SECOND);
        assert!(master.0.intake.has_body(9));
        master.0.expire_unfinished(ROOM, &mut master.1, NOW + SHORT_LIFETIME);
        assert!(!master.0.intake.has_body(9));
    }

    #[test]
    fn a_failed_commit_joins_no_two_bodies_and_a_rest_needs_its_start() {
        let Master(mut links, mut storage) = Master::new();
        let add = |links: &mut Links, storage: &mut Storage, offset, bytes| {
            links.add_chunk(Peer(1), Chunk { offset, bytes }, ROOM, storage, NOW)
        };
        assert_eq!(add(&mut links, &mut storage, 1, b"z"), None);
        add(&mut links, &mut storage, 0, b"a");
        storage.commit().unwrap();
        links.take_body(Peer(1), Body::Chunked(1), &mut storage).unwrap();
        add(&mut links, &mut storage, 0, b"b");
        storage.roll_back();
        add(&mut links, &mut storage, 1, b"c");
        assert_eq!(links.take_body(Peer(1), Body::Chunked(2), &mut storage), None);
    }

    #[test]
    fn at_the_bound_absent_minions_bodies_go_first_and_then_the_one_that_grows() {
        let (mut master, bound) = (Master::new(), MAX_UNFINISHED_BYTES + ROOM.job_cache_size / 2);
        assert!(master.grow(1, bound - 100).is_some() && master.0.intake.has_body(9));
        assert!(master.grow(2, 100).is_some() && !master.0.intake.has_body(9));
        assert!(master.grow(2, 101).is_none());
        assert_eq!((master.0.intake.total(), master.1.read_chunks(2).len()), (bound - 100, 0));
    }
}
