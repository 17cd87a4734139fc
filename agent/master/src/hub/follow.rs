//! Bringing a job's results to the operator who waits for them.
//!
//! Results are read back from the store at the operator's own pace, so one who reads slowly costs
//! the master no memory and the minions no time.

use std::{collections::BTreeSet, rc::Rc};

use skosh_core::{
    cause::Cause,
    job::Status,
    time::{Duration, Instant},
};

use super::{Hub, Peer, Timer, operator::unreadable};
use crate::{
    control::{Answer, Packed, Reply},
    store::JobRowId,
};

/// No more results are read for an operator who has this many bytes still to take.
const READ_AHEAD: usize = 256 << 10;
/// A shorter timeout would take a healthy round trip for silence.
const MIN_PATIENCE: Duration = Duration::from_secs(1);
/// How long an operator waits for a minion that said it would be back: the default `trial_timeout`,
/// and time for the old version to return.
const MAX_RESTART: Duration = Duration::from_secs(660);

pub(super) struct Follow {
    jid: String,
    /// The last result passed on.
    arrival: i64,
    /// Whether the store may hold later ones.
    behind: bool,
    /// The minions still to be answered for. `None` for a look at the history, which does not wait.
    awaited: Option<BTreeSet<Rc<str>>>,
    patience: Duration,
    pub next_check: Instant,
    /// When the minions still running the job were last asked for a sign of life.
    pinged: Option<Instant>,
}

impl Follow {
    pub(super) fn history(jid: String) -> Self {
        Self {
            jid,
            arrival: 0,
            behind: true,
            awaited: None,
            patience: Duration::ZERO,
            next_check: Instant::START,
            pinged: None,
        }
    }

    pub(super) fn live(
        jid: String,
        awaited: BTreeSet<Rc<str>>,
        timeout: Duration,
        now: Instant,
    ) -> Self {
        Self {
            behind: false,
            awaited: Some(awaited),
            patience: timeout.max(MIN_PATIENCE),
            next_check: now + timeout,
            ..Self::history(jid)
        }
    }
}

impl Hub {
    pub(super) fn follow(&mut self, peer: Peer, job: JobRowId, follow: Follow) {
        if follow.awaited.is_some() {
            self.timers.insert((follow.next_check, Timer::Follow(peer, job)));
        }
        self.operators
            .entry(peer)
            .and_modify(|operator| drop(operator.follows.insert(job, follow)));
    }

    fn take_follow(&mut self, peer: Peer, job: JobRowId) -> Option<Follow> {
        let follow = self.operators.get_mut(&peer)?.follows.remove(&job)?;
        self.timers.remove(&(follow.next_check, Timer::Follow(peer, job)));
        Some(follow)
    }

    pub(super) fn feed_followers(&mut self) {
        let mut due = Vec::new();
        for (&peer, operator) in &mut self.operators {
            for (&job, follow) in &mut operator.follows {
                follow.behind |= self.batch.answered.contains(&job);
                due.extend(follow.behind.then_some((peer, job)));
            }
        }
        for (peer, job) in due {
            let Some(mut follow) = self.take_follow(peer, job) else { continue };
            self.feed(peer, job, &mut follow);
            match &follow.awaited {
                None if !follow.behind => self.reply(peer, &Reply::Done),
                Some(awaited) if awaited.is_empty() => {}
                _ => self.follow(peer, job, follow),
            }
        }
    }

    fn feed(&mut self, peer: Peer, job: JobRowId, follow: &mut Follow) {
        while follow.behind && self.outbox(peer).is_some_and(|outbox| outbox.has_room(READ_AHEAD)) {
            let page = self.store.results_after(job, follow.arrival).unwrap_or_else(|error| {
                self.dismiss(peer, unreadable(error));
                Vec::new()
            });
            follow.behind = !page.is_empty();
            for result in page {
                follow.arrival = result.arrival;
                let answer =
                    match follow.awaited.as_mut().map(|awaited| awaited.take(&result.minion[..])) {
                        Some(None) => continue,
                        Some(Some(id)) if result.status == Status::LAPSED => {
                            Answer::Silent { sent: false, why: self.why_silent(&id) }
                        }
                        _ => Answer::Ended {
                            status: result.status,
                            retcode: result.retcode,
                            body: Packed(result.body),
                        },
                    };
                self.reply(
                    peer,
                    &Reply::Answer { jid: follow.jid.clone(), minion: result.minion, answer },
                );
            }
        }
    }

    /// The timeout has passed, or passed again. As in Salt, the wait goes on for the minions that
    /// show signs of life, and ends for the others.
    pub(super) fn check_on_silent(&mut self, peer: Peer, job: JobRowId) {
        let Some(mut follow) = self.take_follow(peer, job) else { return };
        let (now, jid) = (self.now.steady, follow.jid.clone());
        let unread = follow.behind || self.batch.answered.contains(&job);
        let mut awaited = follow.awaited.take().unwrap_or_default();
        awaited.retain(|id| {
            let device = self.fleet.owner(id).map(|(_, device)| device);
            let run =
                device.and_then(|device| device.runs.iter().find(|run| run.job == job)).copied();
            let link = device.and_then(|device| device.link);
            let is_due_back = device.is_some_and(|device| {
                let away = self.now.wall.0.saturating_sub(device.record.last_seen.0) / 1_000_000;
                device.record.cause == Cause::RESTARTING && away < MAX_RESTART.as_secs()
            });
            let heard = link.and_then(|link| self.link(link)?.core.last_heard());
            let answer = match (run, link) {
                (Some(run), None) if is_due_back && run.sent.is_some() => return true,
                (None, _) if unread => return true,
                (None, _) => {
                    Answer::Ended { status: Status::DROPPED, retcode: 1, body: Packed::default() }
                }
                (Some(_), Some(link)) if heard >= follow.pinged => {
                    self.link(link).into_iter().for_each(|link| link.core.ping());
                    self.transmit(link);
                    return true;
                }
                (Some(run), _) => {
                    let fate = if run.sent.is_some() {
                        "It was sent the job. If a result comes"
                    } else {
                        "The job is queued for it. Once it has run"
                    };
                    let why = format!(
                        "{}\n{fate}, `skosh-run jobs.lookup_jid {jid}` will show it.",
                        self.why_silent(id)
                    );
                    Answer::Silent { sent: run.sent.is_some(), why }
                }
            };
            self.reply(peer, &Reply::Answer { jid: jid.clone(), minion: id.to_string(), answer });
            false
        });
        if !awaited.is_empty() {
            let next_check = now + follow.patience;
            self.follow(
                peer,
                job,
                Follow { awaited: Some(awaited), next_check, pinged: Some(now), ..follow },
            );
        }
    }
}
