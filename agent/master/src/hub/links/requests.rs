//! Minions' requests. The hub only carries them: the driver does the work and gives the reply.

use std::rc::Rc;

use skosh_api::requests::{COMPILE, FILE_LIST, RENDER, WINREPO};
use skosh_core::{master::Connection, time::Instant, wire::Notice};
use skosh_data::value::Value;

use super::{BodyOwner, Links};
use crate::hub::{Peer, SaltMaster};

/// How many requests one connection may have unanswered. One more fails at once.
pub const MAX_REQUESTS: usize = 8;

/// The requests whose replies are deflated. Pillar is not among them, since it is mostly secrets.
const DEFLATED: [&str; 4] = [COMPILE, RENDER, FILE_LIST, WINREPO];

/// What a reply answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::hub) enum ReplyTo {
    Request(u32),
    /// The request that the hub expects of a job, and has made in the minion's place.
    Prefetch,
}

impl ReplyTo {
    fn send(
        self,
        core: &mut Connection,
        ok: bool,
        body: &[u8],
        out: &mut [u8],
        now: Instant,
    ) -> Option<usize> {
        match self {
            Self::Request(id) => core.send_reply(id, ok, body, out, now),
            Self::Prefetch if ok => core.send_notice(Notice::PREFETCHED, body, out, now),
            Self::Prefetch => core.send_notice(Notice::PREFETCH_FAILED, body, out, now),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RequestId(Peer, ReplyTo);

impl RequestId {
    /// Whether the hub made this request in the minion's place.
    pub fn is_prefetch(self) -> bool {
        self.1 == ReplyTo::Prefetch
    }

    /// For a stream, which has no reply. No request has this id.
    pub(in crate::hub) fn of_stream(peer: Peer) -> Self {
        Self(peer, ReplyTo::Request(0))
    }

    pub(in crate::hub) fn peer(self) -> Peer {
        self.0
    }
}

#[derive(Debug)]
pub struct MinionRequest {
    pub id: RequestId,
    /// The id of the connection's accepted key. Nothing in `body` can speak for another minion.
    pub minion: Rc<str>,
    pub name: String,
    pub body: Value,
    /// The Salt master that sent the job which asks, if one did.
    pub sender: Option<SaltMaster>,
}

/// A request that is being served, or whose reply has not gone out yet.
pub(super) struct OpenRequest {
    id: ReplyTo,
    is_deflated: bool,
    /// Whether the request succeeded, and the reply's body.
    reply: Option<(bool, Rc<Vec<u8>>)>,
}

impl Links {
    /// Only one prefetched reply may be outstanding for each connection.
    pub(in crate::hub) fn has_room_for_prefetch(&mut self, peer: Peer) -> bool {
        self.live(peer).is_some_and(|link| {
            link.requests.len() < MAX_REQUESTS
                && link.requests.iter().all(|open| open.id != ReplyTo::Prefetch)
        })
    }

    /// Returns the request for the driver to serve, or else queues its failure.
    pub(in crate::hub) fn open_request(
        &mut self,
        peer: Peer,
        id: ReplyTo,
        name: &str,
        body: &[u8],
        now: Instant,
    ) -> Option<MinionRequest> {
        let link = self.live(peer)?;
        let minion = link.session.as_ref()?.name.id.clone();
        let fault = match Value::decode(body) {
            Ok(body) if link.requests.len() < MAX_REQUESTS => {
                link.requests.push(OpenRequest {
                    id,
                    is_deflated: DEFLATED.contains(&name),
                    reply: None,
                });
                self.stats.requests += 1;
                let id = RequestId(peer, id);
                return Some(MinionRequest { id, minion, name: name.into(), body, sender: None });
            }
            Ok(_) => "too many requests are unanswered".into(),
            Err(error) => error.to_string(),
        };
        self.send(peer, |core, out| id.send(core, false, &Value::from(fault).encode(), out, now));
        None
    }

    /// Keeps a reply for [`send_replies`](Self::send_replies), within the size that the minion
    /// takes.
    pub(in crate::hub) fn set_reply(
        &mut self,
        RequestId(peer, id): RequestId,
        reply: Result<Value, impl ToString>,
    ) -> Option<()> {
        let link = self.live(peer)?;
        let limit = link.session.as_ref()?.max_call;
        // MessagePack puts at most five bytes before a text.
        let failure = |why: String| {
            (false, Value::from(&why[..why.floor_char_boundary(limit.saturating_sub(5))]).encode())
        };
        let (ok, body) = match reply.map(|value| value.encode()) {
            Ok(body) if body.len() > limit => failure(format!(
                "the answer takes {} bytes, and this minion takes {limit}",
                body.len()
            )),
            Ok(body) => (true, body),
            Err(why) => failure(why.to_string()),
        };
        let at = link.requests.iter().position(|open| open.id == id && open.reply.is_none())?;
        let body = if link.requests[at].is_deflated { self.deflate(peer, body) } else { body };
        self.live(peer)?.requests[at].reply = Some((ok, body.into()));
        self.touch(peer);
        Some(())
    }

    pub(in crate::hub) fn refuse_request(&mut self, RequestId(peer, id): RequestId, now: Instant) {
        self.live(peer).into_iter().for_each(|link| link.requests.retain(|open| open.id != id));
        if let ReplyTo::Request(id) = id {
            self.send(peer, |core, out| core.send_unsupported(id, out, now));
        }
    }

    pub(in crate::hub) fn send_replies(&mut self, peer: Peer, now: Instant) -> Option<()> {
        let link = self.live(peer)?;
        let ready = link.requests.iter().filter_map(|open| Some((open.id, open.reply.clone()?)));
        let mut ready: Vec<_> = ready.collect();
        // The reply whose chunks have begun goes first, so that others can follow in this turn.
        ready.sort_by_key(|&(id, _)| {
            link.transfer.is_none_or(|(owner, _)| owner != BodyOwner::Reply(id))
        });
        for (id, (ok, body)) in ready {
            if self.send_ahead(peer, BodyOwner::Reply(id), &body, now).is_some() {
                self.send(peer, |core, out| id.send(core, ok, &body, out, now))?;
                self.live(peer)?.requests.retain(|open| open.id != id);
            }
        }
        Some(())
    }
}
