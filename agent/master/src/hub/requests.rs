//! Minions' requests. The hub only carries them: the driver takes each, does the work and replies.

use std::rc::Rc;

use skosh_core::{master::Connection, time::Instant, wire::Notice};
use skosh_data::value::Value;

use super::{Hub, Now, Peer, link::BodyOwner};

/// How many requests one connection may have unanswered. One more fails at once.
pub const MAX_REQUESTS: usize = 8;

/// What a reply answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ReplyTo {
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

    pub(super) fn peer(self) -> Peer {
        self.0
    }
}

#[derive(Debug)]
pub struct Asked {
    pub id: RequestId,
    /// From the connection, which has an accepted key. Nothing in `body` can speak for another.
    pub minion: Rc<str>,
    pub name: String,
    pub body: Value,
}

pub(super) struct Served {
    id: ReplyTo,
    /// Whether it went well, and the body.
    reply: Option<(bool, Rc<Vec<u8>>)>,
}

impl Hub {
    pub fn poll_request(&mut self) -> Option<Asked> {
        self.asked.pop_front()
    }

    /// Nothing happens if the connection has ended: the minion will ask again on its next.
    pub fn handle_reply(
        &mut self,
        RequestId(peer, id): RequestId,
        reply: Result<Value, String>,
        now: Now,
    ) {
        self.now = now;
        let Some(session) = self.session(peer) else { return };
        let limit = session.max_call;
        let reply = reply.map(|value| value.encode()).and_then(|body| match body.len() {
            len if len > limit => {
                Err(format!("the answer takes {len} bytes, and this minion takes {limit}"))
            }
            _ => Ok(body),
        });
        let reply = match reply {
            Ok(body) => (true, body.into()),
            Err(why) => (
                false,
                Value::from(&why[..why.floor_char_boundary(limit.saturating_sub(5))])
                    .encode()
                    .into(),
            ),
        };
        if let Some(served) =
            session.requests.iter_mut().find(|served| served.id == id && served.reply.is_none())
        {
            served.reply = Some(reply);
            self.batch.touched.insert(peer);
        }
    }

    /// For a request whose name is not on the driver's list.
    pub fn handle_unsupported(&mut self, RequestId(peer, id): RequestId, now: Now) {
        self.now = now;
        self.session(peer)
            .into_iter()
            .for_each(|session| session.requests.retain(|served| served.id != id));
        if let ReplyTo::Request(id) = id {
            self.send(peer, |core, out, now| core.send_unsupported(id, out, now));
        }
    }

    pub(super) fn has_room_for_request(&mut self, peer: Peer, id: ReplyTo) -> bool {
        self.session(peer).is_some_and(|session| {
            session.requests.len() < MAX_REQUESTS && session.requests.iter().all(|it| it.id != id)
        })
    }

    pub(super) fn handle_minion_request(
        &mut self,
        peer: Peer,
        id: ReplyTo,
        name: &str,
        body: &[u8],
    ) -> Option<()> {
        let session = self.session(peer)?;
        let fault = match Value::decode(body) {
            Ok(body) if session.requests.len() < MAX_REQUESTS => {
                session.requests.push(Served { id, reply: None });
                let minion = session.name.id.clone();
                self.asked.push_back(Asked {
                    id: RequestId(peer, id),
                    minion,
                    name: name.into(),
                    body,
                });
                return Some(());
            }
            Ok(_) => "too many requests are unanswered".into(),
            Err(error) => error.to_string(),
        };
        self.send(peer, |core, out, now| {
            id.send(core, false, &Value::from(fault).encode(), out, now)
        })
    }

    pub(super) fn send_replies(&mut self, peer: Peer) -> Option<()> {
        let session = self.session(peer)?;
        let mut ready: Vec<_> = session
            .requests
            .iter()
            .filter_map(|served| Some((served.id, served.reply.clone()?)))
            .collect();
        // The one that has the lane first, so that those behind it can follow in this same turn.
        ready.sort_by_key(|&(id, _)| {
            session.transfer.is_none_or(|(cargo, _)| cargo != BodyOwner::Reply(id))
        });
        for (id, (ok, body)) in ready {
            if self.send_ahead(peer, BodyOwner::Reply(id), &body).is_some() {
                self.send(peer, |core, out, now| id.send(core, ok, &body, out, now))?;
                self.session(peer)?.requests.retain(|served| served.id != id);
            }
        }
        Some(())
    }
}
