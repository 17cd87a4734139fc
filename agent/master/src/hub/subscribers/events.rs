//! The stream that `skosh-run state.event` shows. Tags and fields are Salt's where it has them.

use std::fmt;

use skosh_api::call::Call;
use skosh_data::{
    calendar::{Civil, WallTime},
    glob, map,
    value::{Map, Value},
};

use super::Subscribers;
use crate::{
    control::{Answer, Packed, Reply},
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
}

impl Subscribers {
    pub(in crate::hub) fn listen(&mut self, peer: Peer, tags: String) {
        let listener = Some(Listener { tags, dropped: 0 });
        self.subscribers.entry(peer).and_modify(|it| it.listener = listener);
    }

    /// `data` makes a map. Neither it nor the tag is built while nobody listens.
    pub(in crate::hub) fn emit(
        &mut self,
        tag: fmt::Arguments<'_>,
        now: WallTime,
        data: impl FnOnce() -> Value,
    ) {
        if self.subscribers.values().all(|it| it.listener.is_none()) {
            return;
        }
        let tag = tag.to_string();
        let reply = std::cell::LazyCell::new(|| event(&tag, data(), now));
        for (&peer, subscriber) in &mut self.subscribers {
            let listener = subscriber.listener.as_mut().filter(|it| glob::matches(&it.tags, &tag));
            let Some(listener) = listener else { continue };
            if subscriber.output.len() >= MAX_UNREAD_EVENTS {
                listener.dropped = listener.dropped.saturating_add(1);
                self.stats.events_dropped += 1;
                continue;
            }
            if let count @ 1.. = std::mem::take(&mut listener.dropped) {
                subscriber.reply(&event("skosh/events/dropped", map! { "count" => count }, now));
            }
            subscriber.reply(&reply);
            self.touched.insert(peer);
            self.stats.events_sent += 1;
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
        self.emit(format_args!("salt/job/{}/ret/{id}", job.jid), now, || {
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

fn event(tag: &str, mut data: Value, now: WallTime) -> Reply {
    let Civil { year, month, day, hour, minute, second, micros } = now.utc();
    if let Value::Map(data) = &mut data {
        data.insert(
            "_stamp",
            format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{micros:06}"),
        );
    }
    Reply::Event { tag: tag.into(), data: Packed::new(&data) }
}
