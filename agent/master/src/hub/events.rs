//! The stream that `skosh-run state.event` shows. Tags and fields are Salt's where it has them.

use std::fmt;

use skosh_data::{
    calendar::{Civil, WallTime},
    glob, map,
    value::Value,
};

use super::{Hub, Now};
use crate::control::{Packed, Reply};

/// Events are dropped, and counted, for a listener who has this many bytes still to read.
pub const MAX_UNREAD_EVENTS: usize = 1 << 20;

pub(super) struct Listener {
    tags: String,
    dropped: u32,
}

impl Listener {
    pub(super) fn new(tags: String) -> Self {
        Self { tags, dropped: 0 }
    }
}

impl Hub {
    /// A minion's own event, in the shape that Salt gives one.
    pub fn emit_for(&mut self, id: &str, tag: &str, data: &Value, now: Now) {
        self.now = now;
        self.emit(
            format_args!("{tag}"),
            || map! { "id" => id, "tag" => tag, "data" => data.clone() },
        );
    }

    /// Costs nothing when nobody listens. `data` makes a map.
    pub(super) fn emit(&mut self, tag: fmt::Arguments<'_>, data: impl FnOnce() -> Value) {
        if self.operators.values().all(|operator| operator.listener.is_none()) {
            return;
        }
        let (tag, now) = (tag.to_string(), self.now.wall);
        let event = std::cell::LazyCell::new(|| stamped(&tag, data(), now));
        for (&peer, operator) in &mut self.operators {
            let Some(listener) =
                operator.listener.as_mut().filter(|listener| glob::matches(&listener.tags, &tag))
            else {
                continue;
            };
            if operator.outbox.len() >= MAX_UNREAD_EVENTS {
                listener.dropped = listener.dropped.saturating_add(1);
                continue;
            }
            if let count @ 1.. = std::mem::take(&mut listener.dropped) {
                operator.reply(&stamped("skosh/events/dropped", map! { "count" => count }, now));
            }
            operator.reply(&event);
            self.batch.touched.insert(peer);
        }
    }
}

fn stamped(tag: &str, mut data: Value, now: WallTime) -> Reply {
    let Civil { year, month, day, hour, minute, second, micros } = now.utc();
    if let Value::Map(data) = &mut data {
        data.insert(
            "_stamp",
            format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{micros:06}"),
        );
    }
    Reply::Event { tag: tag.into(), data: Packed::new(&data) }
}
