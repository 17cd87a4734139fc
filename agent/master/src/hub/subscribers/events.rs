//! The stream that `skosh-run state.event` shows. Tags and fields are Salt's where it has them.

use std::{cell::LazyCell, fmt};

use skosh_api::call::Call;
use skosh_data::{
    calendar::{Civil, WallTime},
    glob, map,
    value::{Map, Value},
};

use super::{REACTOR_USER, Subscribers};
use crate::{
    control::{self, Answer, Packed, Reply},
    hub::{Peer, jobs::JobResult},
    store::Job,
};

/// Events are dropped, and counted, for a listener that has this many bytes still to read.
pub const MAX_UNREAD_EVENTS: usize = 1 << 20;

pub(super) struct Listener {
    /// A glob over tags.
    tags: String,
    /// How many events it has missed since it was last told of any.
    dropped: u32,
    /// Its events since the last commit, and whether each is true only if the next one succeeds.
    held: Vec<(Vec<u8>, bool)>,
    held_bytes: usize,
}

impl Listener {
    fn hold(&mut self, event: &Reply, is_stored: bool) {
        let mut bytes = Vec::new();
        control::encode(event, &mut bytes);
        self.held_bytes += bytes.len();
        self.held.push((bytes, is_stored));
    }
}

impl Subscribers {
    pub(in crate::hub) fn listen(&mut self, peer: Peer, tags: String) {
        let listener = Some(Listener { tags, dropped: 0, held: Vec::new(), held_bytes: 0 });
        self.subscribers.entry(peer).and_modify(|it| it.listener = listener);
    }

    /// `data` makes a map. Neither it nor the tag is built while nobody listens.
    pub(in crate::hub) fn emit(
        &mut self,
        tag: fmt::Arguments<'_>,
        now: WallTime,
        data: impl FnOnce() -> Value,
    ) {
        self.hold_event(tag, now, data, false);
    }

    /// As [`emit`](Self::emit), for what has happened only if the next commit succeeds.
    pub(in crate::hub) fn emit_stored(
        &mut self,
        tag: fmt::Arguments<'_>,
        now: WallTime,
        data: impl FnOnce() -> Value,
    ) {
        self.hold_event(tag, now, data, true);
    }

    fn hold_event(
        &mut self,
        tag: fmt::Arguments<'_>,
        now: WallTime,
        data: impl FnOnce() -> Value,
        is_stored: bool,
    ) {
        if !self.inbox.is_on() && self.subscribers.values().all(|it| it.listener.is_none()) {
            return;
        }
        let tag = tag.to_string();
        let data = LazyCell::new(|| stamped(data(), now));
        let field = |name| data.get(name).and_then(Value::as_str).unwrap_or_default();
        // As in Salt, the reactor does not hear of the jobs that it gives.
        if self.inbox.wants(&tag) && field("user") != REACTOR_USER {
            self.inbox.hold(&tag, Packed::new(&data), field("id"), is_stored, now);
        }
        let reply = LazyCell::new(|| event(&tag, &data));
        for subscriber in self.subscribers.values_mut() {
            let listener = subscriber.listener.as_mut().filter(|it| glob::matches(&it.tags, &tag));
            let Some(listener) = listener else { continue };
            if subscriber.output.len() + listener.held_bytes >= MAX_UNREAD_EVENTS {
                listener.dropped = listener.dropped.saturating_add(1);
                self.stats.events_dropped += 1;
                continue;
            }
            if let count @ 1.. = std::mem::take(&mut listener.dropped) {
                let data = stamped(map! { "count" => count }, now);
                listener.hold(&event("skosh/events/dropped", &data), false);
            }
            listener.hold(&reply, is_stored);
            self.stats.events_sent += 1;
        }
    }

    /// Queues the events that are held.
    pub(in crate::hub) fn confirm_events(&mut self) {
        self.queue_events(true);
    }

    /// After a failed commit, drops the events that depended on it, and queues the others.
    pub(in crate::hub) fn retract_events(&mut self) {
        self.queue_events(false);
    }

    fn queue_events(&mut self, is_committed: bool) {
        if self.inbox.queue_held(is_committed) {
            self.touched.extend(self.reactor);
        }
        for (&peer, subscriber) in &mut self.subscribers {
            let Some(listener) = &mut subscriber.listener else { continue };
            listener.held_bytes = 0;
            for (bytes, is_stored) in std::mem::take(&mut listener.held) {
                if (is_committed || !is_stored) && !subscriber.output.is_ending() {
                    subscriber.output.tail().extend(bytes);
                    self.touched.insert(peer);
                }
            }
        }
    }

    /// `more` holds further fields for the event.
    pub(in crate::hub) fn emit_return(
        &mut self,
        job: &Job,
        id: &str,
        JobResult { status, retcode, body }: JobResult<'_>,
        more: &Map,
        now: WallTime,
    ) {
        self.emit_stored(format_args!("salt/job/{}/ret/{id}", job.jid), now, || {
            let answer = Answer::Ended { status, retcode, body: Packed(body.to_vec()) };
            let arguments = Call::decode(&job.call).unwrap_or_default().arguments.to_salt();
            let mut data = map! {
                "id" => id, "jid" => &job.jid[..], "fun" => &job.function[..],
                "fun_args" => arguments, "return" => answer.value(),
                "retcode" => answer.retcode(), "success" => answer.retcode() == 0,
            };
            if let Value::Map(data) = &mut data {
                data.0.extend_from_slice(&more.0);
            }
            data
        });
    }
}

fn event(tag: &str, data: &Value) -> Reply {
    Reply::Event { tag: tag.into(), data: Packed::new(data) }
}

fn stamped(mut data: Value, now: WallTime) -> Value {
    let Civil { year, month, day, hour, minute, second, micros } = now.utc();
    if let Value::Map(data) = &mut data {
        data.insert(
            "_stamp",
            format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{micros:06}"),
        );
    }
    data
}
