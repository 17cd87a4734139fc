//! The streams between running jobs and their operators. Nothing of them is stored.
//!
//! A job's output goes to its operator as replies. A session's streams go both ways and must not
//! hold each other up, so each is joined to a stream of the operator's own connection.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    rc::Rc,
    task::{Context, Poll, Waker},
};

use skosh_api::{
    remote::{CONNECTION, CONNECTION_CAPACITY},
    stream::{Error, Incoming, MAX_UNSENT, Mux, Stream},
};
use skosh_core::{cause::Cause, stream::Side, time::Instant};

use super::{Peer, links::Links, subscribers::Subscribers};
use crate::{
    control::{Output, Packed, Reply, STREAM_FRAME},
    store::JobRowId,
};

/// How many minions' output all operators together can follow at a time. The others' jobs just return.
pub const MAX_OUTPUTS: usize = 1024;
/// How many streams all sessions together can have at a time.
pub const MAX_SPLICES: usize = 128;

#[derive(Default)]
pub(super) struct Watchers(BTreeMap<Peer, Watcher>);

#[derive(Default)]
struct Watcher {
    jobs: BTreeSet<JobRowId>,
    /// They take turns, so that one minion's flood hides no other.
    outputs: VecDeque<JobOutput>,
    mux: Option<Box<Mux>>,
    splices: Vec<Splice>,
}

struct JobOutput {
    link: Peer,
    minion: Rc<str>,
    stream: Stream,
}

/// A minion's stream and an operator's, each of which carries what the other brings.
struct Splice {
    link: Peer,
    minion: Stream,
    operator: Stream,
}

fn at_once<T>(poll: impl FnOnce(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
    poll(&mut Context::from_waker(Waker::noop()))
}

/// Moves all that there is room for. Returns whether more may come.
fn pour(from: &Stream, to: &Stream) -> bool {
    while let Poll::Ready(room) = at_once(|cx| to.poll_room(MAX_UNSENT, cx)) {
        match room.map(|()| at_once(|cx| from.poll_read(cx))) {
            Ok(Poll::Pending) => break,
            Ok(Poll::Ready(Ok(Some(bytes)))) => to.write(&bytes),
            Ok(Poll::Ready(Ok(None))) => {
                to.end();
                return false;
            }
            Ok(Poll::Ready(Err(_))) | Err(_) => return false,
        }
    }
    true
}

impl Splice {
    /// Returns whether it goes on.
    fn advance(&self) -> bool {
        match (self.minion.cut(), self.operator.cut()) {
            (Some(Error::Lost), _) => self.operator.fail("its link with the master was lost"),
            (Some(Error::Failed(why)), _) => self.operator.fail(&why),
            (None, None) => {
                return pour(&self.minion, &self.operator) | pour(&self.operator, &self.minion);
            }
            _ => {}
        }
        false
    }
}

impl Watchers {
    pub(super) fn watch(&mut self, peer: Peer, job: JobRowId, is_open: impl Fn(JobRowId) -> bool) {
        let jobs = &mut self.0.entry(peer).or_default().jobs;
        jobs.retain(|&job| is_open(job));
        jobs.insert(job);
    }

    pub(super) fn operator_of(&self, job: JobRowId) -> Option<Peer> {
        self.0.iter().find(|(_, watcher)| watcher.jobs.contains(&job)).map(|(&peer, _)| peer)
    }

    /// Closes the operator's streams, which is how a session's job learns that it is over.
    pub(super) fn remove(&mut self, peer: Peer, links: &mut Links) {
        let Some(Watcher { outputs, splices, .. }) = self.0.remove(&peer) else { return };
        let theirs = outputs.iter().map(|it| it.link).chain(splices.iter().map(|it| it.link));
        theirs.for_each(|link| links.touch(link));
    }

    /// Refuses the stream at the limit, or if its link has one for this operator already.
    pub(super) fn add_output(
        &mut self,
        peer: Peer,
        (link, minion): (Peer, Rc<str>),
        stream: Stream,
        subscribers: &mut Subscribers,
    ) -> Option<()> {
        (self.0.values().map(|it| it.outputs.len()).sum::<usize>() < MAX_OUTPUTS).then_some(())?;
        let outputs = &mut self.0.get_mut(&peer)?.outputs;
        outputs.iter().all(|it| it.link != link).then_some(())?;
        subscribers
            .reply(peer, &Reply::Output { minion: minion.to_string(), output: Output::Begun });
        outputs.push_back(JobOutput { link, minion, stream });
        Some(())
    }

    pub(super) fn add_splice(&mut self, peer: Peer, link: Peer, incoming: Incoming) -> Option<()> {
        let Incoming { name, body, stream: minion } = incoming;
        let is_full = self.0.values().map(|it| it.splices.len()).sum::<usize>() >= MAX_SPLICES;
        let (watcher, (operator, unopened)) = (self.0.get_mut(&peer)?, Stream::new(&name, body));
        watcher.mux.get_or_insert_with(|| Mux::new(Side::Opens).into()).open(unopened);
        if is_full {
            let why = format!("the master's sessions have {MAX_SPLICES} streams open already");
            [minion, operator].iter().for_each(|stream| stream.fail(&why));
            return None;
        }
        if name == CONNECTION {
            [&minion, &operator].iter().for_each(|stream| stream.widen(CONNECTION_CAPACITY));
        }
        watcher.splices.push(Splice { link, minion, operator });
        Some(())
    }

    pub(super) fn handle_frame(
        &mut self,
        peer: Peer,
        frame: &[u8],
        now: Instant,
    ) -> Result<(), Cause> {
        let mux = self.0.get_mut(&peer).and_then(|it| it.mux.as_mut()).ok_or(Cause::GARBLED)?;
        mux.handle_frame(frame, now).map(drop)
    }

    /// Moves all that the operators and the links have room for.
    pub(super) fn advance(
        &mut self,
        subscribers: &mut Subscribers,
        links: &mut Links,
        now: Instant,
    ) {
        for (&peer, watcher) in &mut self.0 {
            watcher.show_outputs(peer, subscribers, links);
            watcher.splices.retain(|splice| {
                links.touch(splice.link);
                splice.advance()
            });
            let Some(mux) = &mut watcher.mux else { continue };
            let frame = &mut [0; STREAM_FRAME];
            while let Some(len) = mux.poll_transmit(frame, subscribers.has_room(peer), now) {
                subscribers.reply(peer, &Reply::Stream(Packed(frame[..len].into())));
            }
        }
    }
}

impl Watcher {
    fn show_outputs(&mut self, peer: Peer, subscribers: &mut Subscribers, links: &mut Links) {
        let mut idle = 0;
        while idle < self.outputs.len()
            && subscribers.has_room(peer)
            && let Some(turn) = self.outputs.pop_front()
        {
            let Poll::Ready(read) = at_once(|cx| turn.stream.poll_read(cx)) else {
                self.outputs.push_back(turn);
                idle += 1;
                continue;
            };
            let (minion, bytes) = (turn.minion.to_string(), read.ok().flatten());
            links.touch(turn.link);
            self.outputs.extend(bytes.is_some().then_some(turn));
            let output = bytes.map_or(Output::Ended, |bytes| Output::More(Packed(bytes)));
            subscribers.reply(peer, &Reply::Output { minion, output });
            idle = 0;
        }
    }
}
