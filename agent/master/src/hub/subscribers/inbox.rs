//! The events that wait for the reactor, and whose turn is next.
//!
//! Each minion's events have a queue and a rate of their own, so one that floods loses only its own
//! oldest events and delays nobody else's.
//!
//! A loop is found by its depth. An event that a minion causes during a reaction's job, or just
//! after it, is taken to follow from that job, and is one deeper than the event that led to the job.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    rc::Rc,
};

use skosh_core::time::{Duration, Instant};
use skosh_data::{calendar::WallTime, glob};

use crate::control::Packed;

/// The user of the jobs that reactions give.
pub const REACTOR_USER: &str = "(reactor)";

/// How many of one minion's events may wait, and how many bytes besides its newest.
const MAX_WAITING: usize = 256;
const MAX_WAITING_BYTES: usize = 1 << 20;
/// How many bytes may wait in all. Past that, the minion with the most loses its oldest.
const MAX_INBOX_BYTES: usize = 32 << 20;
/// What an event is taken to need besides its tag and its data.
const EVENT_OVERHEAD: usize = 256;
/// One minion's events are taken this many at once, and then one in each `MINION_GAP`.
const BURST: u64 = 64;
const MINION_GAP: Duration = Duration::from_secs(1);
/// The least time between any two events.
const TOTAL_GAP: Duration = Duration::from_millis(10);
/// How many reactions may follow from one another.
pub const MAX_CHAIN: u8 = 32;
/// For how long after a reaction's job has ended a minion's events still follow from it.
const AFTERMATH: Duration = Duration::from_secs(10);
/// A job that never returns is forgotten after this.
const LONGEST_JOB: Duration = Duration::from_secs(3600);
/// How many minions' losses are counted by id. Those of any others are counted together.
const MAX_COUNTED: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub tag: String,
    pub data: Packed,
    /// The minion that it is from or about. It is empty for an event of the master's own.
    pub minion: Rc<str>,
    /// How many reactions have led to it.
    depth: u8,
}

impl Event {
    /// Whose queue and rate it uses. Any stranger can offer a key under a minion's id, and must not
    /// push that minion's events out. No id holds a space.
    fn source(&self) -> Rc<str> {
        match &self.tag[..] {
            "salt/auth" => format!("keys of {}", self.minion).into(),
            _ => self.minion.clone(),
        }
    }

    fn size(&self) -> usize {
        self.tag.len() + self.data.0.len() + EVENT_OVERHEAD
    }
}

#[derive(Debug, PartialEq)]
pub enum NextEvent {
    Ready(Event),
    /// Events wait, and the rate lets none be taken before this.
    NotBefore(Instant),
    None,
}

/// The events that had no reaction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    /// Those that were pushed out by newer ones.
    pub dropped: u32,
    /// Those that would have kept a loop going.
    pub looped: u32,
}

/// Totals since the master started.
#[derive(Clone, Debug, Default)]
pub struct ReactorStats {
    pub taken: u64,
    pub waiting: usize,
    /// By minion. The empty id stands for the master, and for the minions past [`MAX_COUNTED`].
    pub losses: BTreeMap<Rc<str>, Losses>,
}

#[derive(Default)]
pub(in crate::hub) struct Inbox {
    /// The globs over the tags that have a reaction.
    tags: Vec<String>,
    /// The events since the last commit, and whether each is true only if the next one succeeds.
    held: Vec<(Event, bool)>,
    sources: BTreeMap<Rc<str>, Source>,
    /// The sources that have events. Whichever has used the least of its rate goes first.
    turns: BTreeSet<(Turn, Rc<str>)>,
    turns_given: u64,
    bytes: usize,
    not_before: Instant,
    chains: BTreeMap<Rc<str>, Chain>,
    /// The depth of the event that the reactor has in hand.
    depth: u8,
    stats: ReactorStats,
}

/// A source's `spent`, and a number that rises with each turn.
type Turn = (Instant, u64);

#[derive(Default)]
struct Source {
    events: VecDeque<Event>,
    bytes: usize,
    /// When it will have its whole burst again. Each event that is taken moves this on.
    spent: Instant,
    turn: u64,
}

/// The reactions' jobs that have lately reached one minion.
#[derive(Default)]
struct Chain {
    depth: u8,
    /// The ids of those that it has yet to finish.
    open: VecDeque<String>,
    until: WallTime,
}

fn after(time: WallTime, pause: Duration) -> WallTime {
    WallTime(time.0 + pause.as_millis() * 1000)
}

impl Inbox {
    pub(in crate::hub) fn set_tags(&mut self, tags: Vec<String>) {
        self.tags = tags;
    }

    pub(super) fn is_on(&self) -> bool {
        !self.tags.is_empty()
    }

    pub(super) fn wants(&self, tag: &str) -> bool {
        self.tags.iter().any(|wanted| glob::matches(wanted, tag))
    }

    pub(in crate::hub) fn stats(&self) -> &ReactorStats {
        &self.stats
    }

    pub(super) fn hold(
        &mut self,
        tag: &str,
        data: Packed,
        minion: &str,
        is_stored: bool,
        now: WallTime,
    ) {
        let depth = self.chains.get(minion).filter(|it| now < it.until).map_or(0, |it| it.depth);
        self.held.push((Event { tag: tag.into(), data, minion: minion.into(), depth }, is_stored));
    }

    /// Queues the events that are held and true. Returns whether there were any.
    pub(super) fn queue_held(&mut self, is_committed: bool) -> bool {
        let mut held = std::mem::take(&mut self.held);
        held.retain(|(_, is_stored)| is_committed || !is_stored);
        let has_any = !held.is_empty();
        held.into_iter().for_each(|(event, _)| self.add(event));
        has_any
    }

    fn add(&mut self, event: Event) {
        let minion = event.source();
        if event.depth >= MAX_CHAIN {
            log::warn!(
                "the reactor passes over {} from {minion}, since {MAX_CHAIN} reactions have led to it; look for a loop",
                event.tag
            );
            return self.count(&minion, |losses| &mut losses.looped);
        }
        let source = self.sources.entry(minion.clone()).or_default();
        (source.bytes, self.bytes) = (source.bytes + event.size(), self.bytes + event.size());
        let newest = event.size();
        source.events.push_back(event);
        self.stats.waiting += 1;
        if source.events.len() == 1 {
            self.give_turn(&minion);
        }
        let is_full =
            |it: &Source| it.events.len() > MAX_WAITING || it.bytes - newest > MAX_WAITING_BYTES;
        while self.sources.get(&minion).is_some_and(is_full) {
            self.drop_oldest(&minion);
        }
        while self.bytes > MAX_INBOX_BYTES {
            let largest = self.sources.iter().max_by_key(|(_, source)| source.bytes);
            let Some(largest) = largest.map(|(id, _)| id.clone()) else { break };
            self.drop_oldest(&largest);
        }
    }

    fn drop_oldest(&mut self, minion: &Rc<str>) {
        self.pop(minion);
        log::warn!(
            "the reactor drops the oldest events from {minion}, since too many wait; see `skosh-run reactor.status`"
        );
        self.count(minion, |losses| &mut losses.dropped);
    }

    fn count(&mut self, minion: &Rc<str>, counter: fn(&mut Losses) -> &mut u32) {
        let losses = &mut self.stats.losses;
        let has_room = losses.len() < MAX_COUNTED || losses.contains_key(minion);
        let count =
            counter(losses.entry(if has_room { minion.clone() } else { "".into() }).or_default());
        *count = count.saturating_add(1);
    }

    fn give_turn(&mut self, minion: &Rc<str>) {
        if let Some(source) = self.sources.get_mut(minion).filter(|it| !it.events.is_empty()) {
            self.turns_given += 1;
            source.turn = self.turns_given;
            self.turns.insert(((source.spent, source.turn), minion.clone()));
        }
    }

    fn pop(&mut self, minion: &Rc<str>) -> Option<Event> {
        let source = self.sources.get_mut(minion)?;
        let event = source.events.pop_front()?;
        (source.bytes, self.bytes) = (source.bytes - event.size(), self.bytes - event.size());
        self.stats.waiting -= 1;
        if source.events.is_empty() {
            self.turns.remove(&((source.spent, source.turn), minion.clone()));
        }
        Some(event)
    }

    /// The reactor must be done with one event before it takes the next.
    pub(in crate::hub) fn take(&mut self, now: Instant) -> NextEvent {
        let Some(&((spent, _), _)) = self.turns.first() else { return NextEvent::None };
        let credit = (BURST - 1) * MINION_GAP.as_millis();
        let due =
            Instant::from_millis(spent.as_millis().saturating_sub(credit)).max(self.not_before);
        if due > now {
            return NextEvent::NotBefore(due);
        }
        let next = self.turns.pop_first().and_then(|(_, minion)| self.pop(&minion));
        let Some(event) = next else { return NextEvent::None };
        let source = event.source();
        self.sources.entry(source.clone()).or_default().spent = spent.max(now) + MINION_GAP;
        self.give_turn(&source);
        (self.not_before, self.depth) = (now + TOTAL_GAP, event.depth);
        self.stats.taken += 1;
        NextEvent::Ready(event)
    }

    /// Notes that the event in hand has led to a job for a connected minion.
    pub(in crate::hub) fn note_job(&mut self, minion: &Rc<str>, jid: &str, now: WallTime) {
        let chain = self.chains.entry(minion.clone()).or_default();
        if chain.until <= now {
            *chain = Chain::default();
        }
        (chain.depth, chain.until) = (chain.depth.max(self.depth + 1), after(now, LONGEST_JOB));
        chain.open.push_back(jid.into());
        if chain.open.len() > MAX_CHAIN.into() {
            chain.open.pop_front();
        }
    }

    pub(in crate::hub) fn note_end_of_job(
        &mut self,
        minion: &str,
        jid: &str,
        now: WallTime,
    ) -> Option<()> {
        let chain = self.chains.get_mut(minion)?;
        chain.open.remove(chain.open.iter().position(|open| open == jid)?);
        chain.open.is_empty().then(|| chain.until = after(now, AFTERMATH))
    }

    /// Forgets the minions that have been quiet.
    pub(in crate::hub) fn tidy(&mut self, steady: Instant, wall: WallTime) {
        self.sources.retain(|_, source| !source.events.is_empty() || source.spent > steady);
        // A clock that went back must not keep a chain for longer than any job could.
        self.chains
            .retain(|_, chain| wall < chain.until && chain.until <= after(wall, LONGEST_JOB));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn send(inbox: &mut Inbox, minion: &str, tag: usize, len: usize, now: WallTime) {
        inbox.hold(&tag.to_string(), Packed(vec![0; len]), minion, false, now);
        inbox.queue_held(true);
    }

    /// Takes every event as soon as the rate allows: its minion, its tag, and when in milliseconds.
    fn drain(inbox: &mut Inbox) -> Vec<(String, usize, u64)> {
        let (mut now, mut taken) = (Instant::START, Vec::new());
        loop {
            match inbox.take(now) {
                NextEvent::Ready(it) => {
                    taken.push((it.minion.to_string(), it.tag.parse().unwrap(), now.as_millis()))
                }
                NextEvent::NotBefore(due) => now = due,
                NextEvent::None => return taken,
            }
        }
    }

    fn losses(inbox: &Inbox) -> Vec<(&str, u32, u32)> {
        inbox.stats.losses.iter().map(|(id, it)| (&**id, it.dropped, it.looped)).collect()
    }

    #[test]
    fn a_flood_loses_its_own_oldest_events_and_is_slowed_while_others_go_first() {
        let mut inbox = Inbox::default();
        (0..MAX_WAITING + 5).for_each(|tag| send(&mut inbox, "loud", tag, 0, WallTime(0)));
        send(&mut inbox, "quiet", 0, 0, WallTime(0));
        assert_eq!((losses(&inbox), inbox.stats.waiting), (vec![("loud", 5, 0)], MAX_WAITING + 1));

        let mut taken = drain(&mut inbox);
        assert_eq!(taken.remove(1), ("quiet".into(), 0, TOTAL_GAP.as_millis()));
        assert!(taken.iter().map(|it| it.1).eq(5..MAX_WAITING + 5));
        let times = [BURST as usize - 1, BURST as usize, MAX_WAITING - 1].map(|at| taken[at].2);
        assert_eq!(times, [BURST * 10, 1000, (MAX_WAITING as u64 - BURST) * 1000]);
        inbox.tidy(Instant::from_millis(3_600_000), WallTime(0));
        assert!(inbox.sources.is_empty() && inbox.bytes == 0);
    }

    #[test]
    fn keys_that_are_offered_under_a_minions_id_push_none_of_its_events_out() {
        let mut inbox = Inbox::default();
        for _ in 0..=MAX_WAITING {
            inbox.hold("salt/auth", Packed::default(), "a", false, WallTime(0));
        }
        send(&mut inbox, "a", 0, 0, WallTime(0));
        assert_eq!(losses(&inbox), [("keys of a", 1, 0)]);
        let tags = [0, 10].map(|millis| match inbox.take(Instant::from_millis(millis)) {
            NextEvent::Ready(event) => event.tag,
            other => panic!("{other:?}"),
        });
        assert_eq!(tags, ["salt/auth", "0"]);
    }

    #[test]
    fn bytes_are_bounded_for_each_minion_and_in_all_and_the_largest_gives_way() {
        let mut inbox = Inbox::default();
        (0..3)
            .for_each(|tag| send(&mut inbox, "large", tag, MAX_WAITING_BYTES * 2 / 3, WallTime(0)));
        assert_eq!(losses(&inbox), [("large", 1, 0)]);
        for number in 0..MAX_INBOX_BYTES / MAX_WAITING_BYTES - 1 {
            send(&mut inbox, &number.to_string(), 0, MAX_WAITING_BYTES, WallTime(0));
        }
        assert!(losses(&inbox) == [("large", 2, 0)] && inbox.bytes <= MAX_INBOX_BYTES);

        (0..=MAX_COUNTED).for_each(|id| inbox.count(&id.to_string().into(), |it| &mut it.dropped));
        assert_eq!((inbox.stats.losses.len(), losses(&inbox)[0]), (MAX_COUNTED + 1, ("", 2, 0)));
    }

    #[test]
    fn a_chain_of_reactions_ends_even_across_minions_and_is_forgotten_after_a_pause() {
        let (mut inbox, mut now, mut count) = (Inbox::default(), WallTime(0), 0);
        send(&mut inbox, "a", 0, 0, now);
        while let NextEvent::Ready(event) = inbox.take(Instant::from_millis(count * 1000)) {
            let other = Rc::from(if &*event.minion == "a" { "b" } else { "a" });
            inbox.note_job(&other, "jid", now);
            now = after(now, Duration::from_secs(60));
            inbox.note_end_of_job(&other, "jid", now);
            send(&mut inbox, &other, 0, 0, after(now, Duration::from_secs(9)));
            count += 1;
        }
        assert_eq!((count, losses(&inbox)), (MAX_CHAIN.into(), vec![("a", 0, 1)]));
        send(&mut inbox, "a", 0, 0, after(now, AFTERMATH));
        assert_eq!(inbox.stats.waiting, 1);
        inbox.tidy(Instant::START, after(now, AFTERMATH));
        assert!(inbox.chains.is_empty());
    }

    #[test]
    fn an_event_that_a_failed_commit_took_back_has_no_reaction() {
        let mut inbox = Inbox::default();
        [false, true]
            .into_iter()
            .for_each(|is_stored| inbox.hold("1", Packed::default(), "a", is_stored, WallTime(0)));
        inbox.queue_held(false);
        assert_eq!(drain(&mut inbox).len(), 1);
    }
}
