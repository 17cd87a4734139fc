//! Bringing a job's results to the subscriber that waits for them.
//!
//! Results are read back from the store at the subscriber's own pace, so one that reads slowly
//! costs the master no memory and the minions no time.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use skosh_core::{
    job::Status,
    time::{Duration, Instant},
};

use super::Subscribers;
use crate::{
    control::{Answer, Packed, Reply},
    hub::{Error, Peer, diagnosis::Diagnosis},
    store::{JobRowId, Store},
};

/// A shorter timeout would take a healthy round trip for silence.
const MIN_PATIENCE: Duration = Duration::from_secs(1);

/// One subscriber's progress through one job's results.
pub(in crate::hub) struct Follow {
    jid: String,
    /// The arrival number of the last result that was passed on.
    arrival: i64,
    /// Whether the store may hold later results.
    is_behind: bool,
    /// The minions still to be answered for. `None` for a look at the history, which does not wait.
    awaited: Option<BTreeSet<Rc<str>>>,
    patience: Duration,
    next_check: Instant,
    /// When the minions still running the job were last asked for a sign of life.
    pinged: Option<Instant>,
}

impl Follow {
    pub(in crate::hub) fn history(jid: String) -> Self {
        Self {
            jid,
            arrival: 0,
            is_behind: true,
            awaited: None,
            patience: Duration::ZERO,
            next_check: Instant::START,
            pinged: None,
        }
    }

    pub(in crate::hub) fn live(
        jid: String,
        awaited: BTreeSet<Rc<str>>,
        timeout: Duration,
        now: Instant,
    ) -> Self {
        Self {
            is_behind: false,
            awaited: Some(awaited),
            patience: timeout.max(MIN_PATIENCE),
            next_check: now + timeout,
            ..Self::history(jid)
        }
    }

    pub(in crate::hub) fn jid(&self) -> &str {
        &self.jid
    }

    pub(in crate::hub) fn is_behind(&self) -> bool {
        self.is_behind
    }

    pub(in crate::hub) fn pinged(&self) -> Option<Instant> {
        self.pinged
    }

    pub(super) fn next_check(&self) -> Instant {
        self.next_check
    }

    /// Waits one more timeout for the minions that `keep` names. `None` if that leaves none.
    pub(in crate::hub) fn extend(
        mut self,
        now: Instant,
        keep: impl FnMut(&Rc<str>) -> bool,
    ) -> Option<Self> {
        let awaited = self.awaited.as_mut()?;
        awaited.retain(keep);
        (!awaited.is_empty()).then(|| Self {
            next_check: now + self.patience,
            pinged: Some(now),
            ..self
        })
    }
}

impl Subscribers {
    pub(in crate::hub) fn follow(&mut self, peer: Peer, job: JobRowId, follow: Follow) {
        if follow.awaited.is_some() {
            self.timers.insert((follow.next_check, peer, job));
        }
        self.subscribers.entry(peer).and_modify(|it| drop(it.follows.insert(job, follow)));
    }

    /// Each followed job, and the arrival number up to which all of its followers have its results.
    pub(in crate::hub) fn awaited_jobs(&self) -> BTreeMap<JobRowId, i64> {
        let mut awaited = BTreeMap::new();
        for (&job, follow) in self.subscribers.values().flat_map(|it| &it.follows) {
            let read = awaited.entry(job).or_insert(follow.arrival);
            *read = follow.arrival.min(*read);
        }
        awaited
    }

    /// A follower that is behind with its reading is passed over.
    pub(in crate::hub) fn warn_followers(&mut self, job: JobRowId, warning: &str) {
        let followers = self.subscribers.iter().filter(|(_, it)| it.follows.contains_key(&job));
        for peer in Vec::from_iter(followers.map(|(&peer, _)| peer)) {
            if self.has_room(peer) {
                self.reply(peer, &Reply::Warning(warning.into()));
            }
        }
    }

    fn take_follow(&mut self, peer: Peer, job: JobRowId) -> Option<Follow> {
        let follow = self.subscribers.get_mut(&peer)?.follows.remove(&job)?;
        self.timers.remove(&(follow.next_check, peer, job));
        Some(follow)
    }

    pub(in crate::hub) fn deadline(&self) -> Option<Instant> {
        self.timers.first().map(|&(due, ..)| due)
    }

    /// Takes out the follow whose timeout is earliest. The caller puts it back if it goes on.
    pub(in crate::hub) fn pop_timer(&mut self) -> Option<(Peer, JobRowId, Follow)> {
        let (_, peer, job) = self.timers.pop_first()?;
        Some((peer, job, self.take_follow(peer, job)?))
    }

    /// Passes on the stored results that each subscriber has room for. The jobs in `answered` have
    /// new ones.
    pub(in crate::hub) fn feed_followers(
        &mut self,
        answered: &BTreeSet<JobRowId>,
        store: &Store,
        diagnosis: Diagnosis<'_>,
    ) {
        let mut due = Vec::new();
        for (&peer, subscriber) in &mut self.subscribers {
            for (&job, follow) in &mut subscriber.follows {
                follow.is_behind |= answered.contains(&job);
                due.extend(follow.is_behind.then_some((peer, job)));
            }
        }
        for (peer, job) in due {
            let Some(mut follow) = self.take_follow(peer, job) else { continue };
            while follow.is_behind && self.has_room(peer) {
                self.feed_page(peer, job, &mut follow, store, diagnosis);
            }
            match &follow.awaited {
                None if !follow.is_behind => self.reply(peer, &Reply::Done),
                Some(awaited) if awaited.is_empty() => {}
                _ => self.follow(peer, job, follow),
            }
        }
    }

    fn feed_page(
        &mut self,
        peer: Peer,
        job: JobRowId,
        follow: &mut Follow,
        store: &Store,
        diagnosis: Diagnosis<'_>,
    ) {
        let page = store.results_after(job, follow.arrival).unwrap_or_else(|error| {
            self.dismiss(peer, Error::StoreUnreadable(error));
            Vec::new()
        });
        follow.is_behind = !page.is_empty();
        for result in page {
            follow.arrival = result.arrival;
            let answer = match follow.awaited.as_mut().map(|ids| ids.take(&result.minion[..])) {
                Some(None) => continue,
                Some(Some(id)) if result.status == Status::LAPSED => {
                    Answer::Silent { sent: false, why: diagnosis.why_silent(&id) }
                }
                _ => Answer::Ended {
                    status: result.status,
                    retcode: result.retcode,
                    body: Packed(result.body),
                },
            };
            let (jid, minion) = (follow.jid.clone(), result.minion);
            self.reply(peer, &Reply::Answer { jid, minion, answer });
        }
    }
}
