//! Turns entries into lines of text: a whole log at once, or entries as they come.

use std::{collections::BTreeMap, fmt};

use skosh_core::{
    log::{Content, Count, Drops, Entry, Level, Message, Row, Stamp},
    time::Instant,
};
use skosh_data::calendar::WallTime;

use super::file::EntryCallback;

/// How many recent messages a [`Live`] view knows without looking them up.
const MAX_KNOWN: usize = 64;

pub(super) type Lines<'a> = &'a mut dyn FnMut(String);

/// A message that outlives the buffer it was read from.
pub(super) struct Text {
    level: Level,
    text: Vec<u8>,
    cut: bool,
}

impl From<Message<'_>> for Text {
    fn from(Message { level, text, cut }: Message<'_>) -> Self {
        Self { level, text: text.to_vec(), cut }
    }
}

impl Text {
    fn message(&self) -> Message<'_> {
        Message { level: self.level, text: &self.text, cut: self.cut }
    }
}

fn render(row: Row<'_>) -> String {
    fn calendar(millis: u64, out: &mut dyn fmt::Write) -> fmt::Result {
        write!(out, "{}", WallTime(millis.saturating_mul(1000)))
    }
    let mut line = String::new();
    let _ = row.write(&mut line, Some(calendar));
    line
}

/// Shows a log in order of time. Each message appears where it first came, and each run of repeats
/// appears once, with its final count, where it ended. `scan` is called twice so that only the
/// counts are held in memory.
pub(super) fn show_all(scan: &mut dyn FnMut(EntryCallback<'_>), out: Lines<'_>) {
    let mut finals = BTreeMap::<(u32, u32, Instant), Option<(Stamp, Count)>>::new();
    scan(&mut |entry| {
        for count in entry.counts().filter(|count| count.times > 1) {
            let run = (entry.boot, count.key, count.first);
            let known = finals.entry(run).or_default();
            if known.is_none_or(|(_, known)| known.times < count.times) {
                *known = Some((entry.stamp, count));
            }
        }
    });

    // These are the rows for runs of repeats that have begun and not yet ended, soonest first.
    let mut waiting: Vec<(Instant, String)> = Vec::new();
    let (mut boot, mut drops) = (0, Drops::default());
    scan(&mut |entry| {
        let due =
            waiting.partition_point(|(last, _)| entry.boot != boot || *last <= entry.stamp.uptime);
        waiting.drain(..due).for_each(|(_, line)| out(line));
        boot = entry.boot;
        drops.before(&entry).into_iter().for_each(|row| out(render(row)));
        let (Content::Line { message, .. }, Some(own)) = (entry.body, entry.counts().next()) else {
            return;
        };
        if own.times <= 1 {
            out(render(Row::counted(&entry, own, message)));
        }
        if let Some((stamp, count)) =
            finals.get_mut(&(boot, own.key, own.first)).and_then(Option::take)
        {
            let line = render(Row::counted(&Entry { stamp, ..entry }, count, message));
            let index = waiting.partition_point(|(last, _)| *last <= count.last);
            waiting.insert(index, (count.last, line));
        }
    });
    waiting.into_iter().for_each(|(_, line)| out(line));
}

/// Shows each new line, and each count that has risen.
#[derive(Default)]
pub(super) struct Live {
    /// The boot and count last shown for each message, the most recent last.
    known: Vec<(u32, Count, Text)>,
    drops: Drops,
}

impl Live {
    /// `look_up` finds the text for a key that this view no longer knows.
    pub(super) fn show(
        &mut self,
        entry: &Entry<'_>,
        look_up: &mut dyn FnMut(u32) -> Option<Text>,
        out: Lines<'_>,
    ) {
        self.drops.before(entry).into_iter().for_each(|row| out(render(row)));
        let mut counts: Vec<Count> = Vec::new();
        for count in entry.counts() {
            counts.insert(counts.partition_point(|other| other.last <= count.last), count);
        }
        for count in counts {
            let index = self.known.iter().position(|(_, known, _)| known.key == count.key);
            let text = match (index.map(|index| self.known.remove(index)), entry.body) {
                (_, Content::Line { message, .. }) => Some(message.into()),
                (Some((boot, shown, text)), _)
                    if (boot, shown.first) == (entry.boot, count.first)
                        && shown.times >= count.times =>
                {
                    self.known.push((boot, shown, text));
                    continue;
                }
                (Some((_, _, text)), _) => Some(text),
                (None, _) => look_up(count.key),
            };
            let Some(text) = text else { continue };
            out(render(Row::counted(entry, count, text.message())));
            if self.known.len() >= MAX_KNOWN {
                self.known.remove(0);
            }
            self.known.push((entry.boot, count, text));
        }
    }

    pub(super) fn knows(&self, key: u32) -> bool {
        self.known.iter().any(|(_, count, _)| count.key == key)
    }

    /// Forgets the messages that will not be counted again, which makes room for those that will.
    pub(super) fn retain(&mut self, keep: &dyn Fn(u32) -> bool) {
        self.known.retain(|(_, count, _)| keep(count.key));
    }
}
