//! Long bodies on their way in. They gather in the store, so that they take no memory until they are
//! whole, and one that a lost connection left unfinished waits there for the minion's next.

use std::borrow::Cow;

use skosh_core::{
    time::{Duration, Instant},
    wire::{Body, Chunk, Prefix},
};

use super::Links;
use crate::{
    hub::{Peer, storage::Storage},
    store::KeyName,
};

/// How long the start of a body waits for its minion to come back and send the rest.
pub const UNFINISHED_LIFETIME: Duration = Duration::from_secs(3600);

/// The number under which the store keeps one body's chunks: that of the link on which it began.
pub(super) type BodyId = u64;

/// The start of a body that no link is adding to.
#[derive(Clone, Copy)]
pub(super) struct Unfinished {
    body: BodyId,
    expires: Instant,
}

impl Links {
    pub(in crate::hub) fn add_chunk(
        &mut self,
        peer: Peer,
        chunk: Chunk<'_>,
        storage: &mut Storage,
        now: Instant,
    ) -> Option<()> {
        let name = self.agent(peer).map(|session| session.name.clone());
        let earlier = name.and_then(|name| self.unfinished.remove(&name)).map(|it| it.body);
        self.stats.resumed += u64::from(earlier.is_some() && chunk.offset > 0);
        let link = self.live(peer)?;
        link.incoming = link.incoming.or(earlier);
        if link.incoming.is_some() && chunk.offset == 0 {
            // A failed commit would bring back the body that this one replaces.
            storage.promise(peer);
        }
        storage.add_chunk(*link.incoming.get_or_insert(peer.0), chunk);
        storage.save_soon(now);
        Some(())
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
        // The last connection may have carried every chunk, and lost only the message after them.
        let id = match self.live(peer)?.incoming.take() {
            Some(id) => id,
            None => self.unfinished.remove(&self.agent(peer)?.name.clone())?.body,
        };
        Some(storage.take_chunks(id)).filter(|bytes| bytes.len() == len).map(Cow::Owned)
    }

    /// Keeps the link's unfinished body if its minion can resume it, and otherwise drops it. This
    /// must come before the link's session ends.
    pub(super) fn set_chunks_aside(&mut self, peer: Peer, storage: &mut Storage, now: Instant) {
        let Some(body) = self.live(peer).and_then(|link| link.incoming.take()) else { return };
        let session = self.session(peer).filter(|session| session.resumes);
        let dropped = match session.map(|session| session.name.clone()) {
            Some(name) => {
                let unfinished = Unfinished { body, expires: now + UNFINISHED_LIFETIME };
                self.unfinished.insert(name, unfinished).map(|older| older.body)
            }
            None => Some(body),
        };
        dropped.into_iter().for_each(|body| storage.drop_chunks(Some(body)));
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
        unfinished.expires = now + UNFINISHED_LIFETIME;
        let prefix = Prefix::of(&storage.read_chunks(unfinished.body))?;
        self.send(peer, |core, out| core.send_holds(prefix, out, now))
    }

    pub(in crate::hub) fn expire_unfinished(&mut self, storage: &mut Storage, now: Instant) {
        for (_, unfinished) in self.unfinished.extract_if(.., |_, it| it.expires <= now) {
            storage.drop_chunks(Some(unfinished.body));
        }
    }
}
