//! The streams on minions' connections, and which bodies are deflated on them.

use std::borrow::Cow;

use skosh_api::{
    deflate::{self, Effort},
    stream::{Incoming, Mux},
};
use skosh_core::{
    cause::Cause,
    stream::Side,
    time::Instant,
    wire::{Capabilities, MAX_FRAME, Notice},
};

use super::Links;
use crate::{hub::Peer, store::KeyName};

/// Streams queue no more data for a minion that has this many bytes still to read.
const STREAMS_AHEAD: usize = 128 << 10;

impl Links {
    fn has(&self, peer: Peer, wanted: Capabilities) -> bool {
        self.session(peer).is_some_and(|session| session.capabilities.contains(wanted))
    }

    /// An error means that the link must end.
    pub(in crate::hub) fn handle_stream_frame(
        &mut self,
        peer: Peer,
        frame: &[u8],
        now: Instant,
    ) -> Result<Option<Incoming>, Cause> {
        let has_streams = self.has(peer, Capabilities::STREAMS);
        let link = self.live(peer).filter(|_| has_streams).ok_or(Cause::GARBLED)?;
        link.streams.get_or_insert_with(|| Mux::new(Side::Accepts).into()).handle_frame(frame, now)
    }

    /// Queues what the link's streams have to send. Jobs and replies must have had their turn.
    pub(in crate::hub) fn send_streams(&mut self, peer: Peer, now: Instant) -> Option<()> {
        let link = self.links.get_mut(&peer)?;
        let (mux, frame) = (link.streams.as_mut()?, &mut [0; MAX_FRAME]);
        loop {
            let has_room = link.output.has_room(STREAMS_AHEAD);
            let write = &mut |out: &mut [u8]| mux.poll_transmit(out, has_room, now);
            let len = link.core.send_stream(frame, write, &mut self.scratch, now)?;
            link.output.tail().extend_from_slice(&self.scratch[..len]);
            self.stats.bytes_sent += len as u64;
        }
    }

    /// A body as MessagePack. `None` if it inflates past `limit`, or not at all.
    pub(in crate::hub) fn inflate<'a>(
        &self,
        peer: Peer,
        body: Cow<'a, [u8]>,
        limit: usize,
    ) -> Option<Cow<'a, [u8]>> {
        match self.has(peer, Capabilities::DEFLATE) {
            true => deflate::plain_body(body, limit).ok(),
            false => Some(body),
        }
    }

    /// A body in the shortest form that the minion may be sent.
    pub(super) fn deflate(&self, peer: Peer, body: Vec<u8>) -> Vec<u8> {
        let reads_mine = self.session(peer).is_some_and(|it| self.presence(&it.name).reads_mine);
        let deflates = self.has(peer, Capabilities::DEFLATE) && !reads_mine;
        let deflated = deflates.then(|| deflate::deflate(&body, Effort::for_len(body.len())));
        deflated.flatten().unwrap_or(body)
    }

    /// A device could guess at a secret by putting text in its mine, and watching how long the bodies
    /// are that hold both. So a minion that is given such text has no more of its bodies deflated.
    pub(in crate::hub) fn note_mine_read(&mut self, name: &KeyName, now: Instant) -> Option<()> {
        self.presence.get_mut(name)?.reads_mine = true;
        let peer = self.link_of(name).filter(|&peer| self.has(peer, Capabilities::DEFLATE))?;
        let is_told = std::mem::replace(&mut self.live(peer)?.is_told_to_stay_plain, true);
        (!is_told).then_some(())?;
        self.send(peer, |core, out| core.send_notice(Notice::NO_DEFLATE, &[], out, now))
    }
}
