//! An operator's connection, and the requests that come over it.

use std::collections::BTreeMap;

use skosh_core::{key::PublicKey, time::Duration};
use skosh_data::text::quoted;

use super::{Hub, Peer, SendBuffer, Timer, events::Listener, follow::Follow};
use crate::{
    control::{self, Answer, MAX_REPLY, MAX_REQUEST, Publication, Reply, Request},
    store::{self, JobRowId, KeyName},
};

/// How many commands can be connected at once.
pub const MAX_OPERATORS: usize = 256;

#[derive(Default)]
pub(super) struct Operator {
    inbox: Vec<u8>,
    pub outbox: SendBuffer,
    pub follows: BTreeMap<JobRowId, Follow>,
    pub listener: Option<Listener>,
    /// A request that waits for pillar. Later ones stay in the inbox.
    pub parked: Option<Request>,
}

impl Operator {
    pub(super) fn reply(&mut self, reply: &Reply) {
        if self.outbox.len() > MAX_REPLY {
            self.outbox.end();
        }
        if !self.outbox.is_ending() {
            control::encode(reply, self.outbox.tail());
        }
    }
}

impl Hub {
    pub fn add_operator(&mut self) -> Peer {
        let peer = self.next_peer();
        self.operators.insert(peer, Operator::default());
        if self.operators.len() > MAX_OPERATORS {
            self.dismiss(
                peer,
                format!("the master is serving {MAX_OPERATORS} commands already; try again"),
            );
        }
        peer
    }

    pub(super) fn remove_operator(&mut self, peer: Peer) {
        for (job, follow) in
            self.operators.remove(&peer).into_iter().flat_map(|operator| operator.follows)
        {
            self.timers.remove(&(follow.next_check, Timer::Follow(peer, job)));
        }
    }

    pub(super) fn reply(&mut self, peer: Peer, reply: &Reply) {
        if let Some(operator) = self.operators.get_mut(&peer) {
            operator.reply(reply);
            self.batch.touched.insert(peer);
        }
    }

    /// Ends an operator's connection with an error.
    pub(super) fn dismiss(&mut self, peer: Peer, why: String) {
        self.reply(peer, &Reply::Failed(why));
        self.outbox(peer).into_iter().for_each(SendBuffer::end);
    }

    pub(super) fn handle_operator_input(&mut self, peer: Peer, bytes: &[u8]) {
        let Some(operator) = self.operators.get_mut(&peer) else { return };
        let mut inbox = std::mem::take(&mut operator.inbox);
        inbox.extend_from_slice(bytes);
        let mut rest = &inbox[..];
        while self.outbox(peer).is_some_and(|outbox| !outbox.is_ending()) {
            let waits = self.operators.get(&peer).is_some_and(|operator| operator.parked.is_some());
            let next = match rest.len() {
                ..=MAX_REQUEST if waits => Ok(None),
                _ if waits => Err("too many requests wait behind a pillar target".into()),
                _ => control::decode(&mut rest, MAX_REQUEST),
            };
            match next {
                Ok(Some(request)) => {
                    let Some(request) = self.park_for_pillar(peer, request) else { continue };
                    if let Err(why) = self.handle_request(peer, request) {
                        self.reply(peer, &Reply::Failed(why));
                    }
                }
                Ok(None) => {
                    inbox.drain(..inbox.len() - rest.len());
                    self.operators.entry(peer).and_modify(|operator| operator.inbox = inbox);
                    return;
                }
                Err(why) => self.dismiss(peer, why),
            }
        }
    }

    pub(super) fn handle_request(&mut self, peer: Peer, request: Request) -> Result<(), String> {
        let reply = match request {
            Request::Keys(target) => {
                let names = match target {
                    Some(target) => self.select(&target)?.keys,
                    None => self.fleet.keys().cloned().collect(),
                };
                Reply::Keys(names.iter().filter_map(|name| self.key_row(name)).collect())
            }
            Request::ChangeKeys { change, keys } => {
                let names: Vec<_> = keys
                    .into_iter()
                    .map(|(id, key)| KeyName { id: id.into(), key: PublicKey(key) })
                    .collect();
                self.change_keys(change, &names)?;
                Reply::Done
            }
            Request::Expect(changes) => Reply::Expected(self.change_expected(&changes)?),
            Request::Rotation(step) => Reply::Rotation(self.rotate(step)?),
            Request::Publish(publication) => return self.handle_publish(peer, &publication),
            Request::Lookup { jid } => {
                let job = self.store.job(&jid).map_err(unreadable)?;
                let job = job.ok_or_else(|| {
                    format!(
                        "there is no job {}; the history keeps a job for `keep_jobs_seconds`",
                        quoted(&jid)
                    )
                })?;
                let runs = self.store.open_runs(job.place).map_err(unreadable)?;
                self.follow(peer, job.place, Follow::history(jid));
                Reply::Job {
                    job,
                    waiting: runs
                        .into_iter()
                        .map(|(id, sent)| (id.to_string(), sent.is_some()))
                        .collect(),
                }
            }
            Request::Jobs { before } => Reply::Jobs(
                self.store.jobs_before(before.unwrap_or(JobRowId::MAX)).map_err(unreadable)?,
            ),
            Request::Listen { tags } => {
                self.operators
                    .entry(peer)
                    .and_modify(|operator| operator.listener = Some(Listener::new(tags)));
                Reply::Done
            }
        };
        self.reply(peer, &reply);
        Ok(())
    }

    fn handle_publish(&mut self, peer: Peer, publication: &Publication) -> Result<(), String> {
        let mut selection = self.select(&publication.target)?;
        selection
            .keys
            .retain(|name| self.fleet.get(name).is_some_and(|device| device.is_accepted()));
        if selection.keys.is_empty() {
            self.reply(peer, &Reply::Published { jid: String::new(), minions: Vec::new() });
            return Ok(());
        }
        let (place, jid) = self.publish(publication, &selection.keys)?;
        self.promise(peer);
        let ids = || selection.keys.iter().map(|name| name.id.clone());
        let minions =
            ids().chain(selection.missing.iter().cloned()).map(|id| id.to_string()).collect();
        self.reply(peer, &Reply::Published { jid: jid.clone(), minions });

        let Some(timeout) = publication.timeout_ms.map(Duration::from_millis) else {
            return Ok(());
        };
        for id in &selection.missing {
            let answer = Answer::Silent { sent: false, why: self.why_silent(id) };
            self.reply(peer, &Reply::Answer { jid: jid.clone(), minion: id.to_string(), answer });
        }
        self.follow(peer, place, Follow::live(jid, ids().collect(), timeout, self.now.steady));
        Ok(())
    }
}

pub(super) fn unreadable(error: store::Error) -> String {
    format!("cannot read the master's store: {error}")
}
