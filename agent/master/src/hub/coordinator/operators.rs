//! Requests from operators, and from the master's own templates and runners.

use std::{collections::BTreeSet, fmt::Display, rc::Rc};

use skosh_core::{
    cause::Cause,
    job::Status,
    key::PublicKey,
    time::{Duration, Instant},
};

use super::Hub;
use crate::{
    control::{Answer, Packed, Publication, Reply, Request, Targeting},
    hub::{
        Action, Error, Now, Peer, PillarMatches, PillarQuery, REACTOR_USER, keys::Selection,
        subscribers::Follow,
    },
    store::{JobRowId, KeyName},
    target::Target,
};

/// How long an operator waits for a minion that said it would be back: the default `trial_timeout`,
/// and time for the old version to return.
const MAX_RESTART: Duration = Duration::from_secs(660);
/// How many minions one warning names.
const MAX_NAMED: usize = 50;

const BROKEN_PILLAR: &str = "does not render";
pub(super) const NO_PILLAR_HERE: &str = "the bridge does not have";

pub(super) fn describe_left_out(why: &str, ids: &[String]) -> String {
    let (named, others) = ids.split_at(ids.len().min(MAX_NAMED));
    let more =
        if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    format!("The target leaves out minions whose pillar {why}: {}{more}", named.join(", "))
}

impl Hub {
    pub fn add_operator(&mut self) -> Peer {
        let peer = self.next_peer();
        self.subscribers.add(peer, true);
        peer
    }

    /// Adds a runner's connection. It does not count as an operator, since its command does.
    pub fn add_runner(&mut self) -> Peer {
        let peer = self.next_peer();
        self.subscribers.add(peer, false);
        peer
    }

    /// Serves the requests in a subscriber's input, up to the first that must wait for the driver.
    pub(super) fn serve_operator(&mut self, peer: Peer) {
        while let Some(request) = self.subscribers.next_request(peer) {
            // Requests that write nothing would otherwise show a master that seems well.
            let is_stream = matches!(request, Request::Stream(_));
            if let Some(damage) = self.storage.damage().filter(|_| !is_stream) {
                let warning = Error::StoreUnwritable(damage.into()).to_string();
                self.subscribers.reply(peer, &Reply::Warning(warning));
            }
            self.handle_request(peer, request, self.now);
        }
    }

    /// Takes a request from a task in this process. It does not pass through the socket's encoding,
    /// so it keeps [`Publication::is_from_template`].
    pub fn handle_request(&mut self, peer: Peer, request: Request, now: Now) {
        self.now = now;
        if !self.subscribers.admit_request(peer) {
            return;
        }
        match self.pillar_query(peer, &request) {
            Some(query) => {
                self.warn_of_missing_pillars(peer);
                self.actions.push_back(Action::MatchPillars(query));
                self.subscribers.park(peer, request);
            }
            None => self.answer(peer, request, &BTreeSet::new()),
        }
    }

    fn warn_of_missing_pillars(&mut self, peer: Peer) {
        let accepted = self.keys.iter().filter(|(_, key)| self.salt.is_on() && key.is_accepted());
        let missing = accepted.filter(|(name, _)| !self.salt.has_pillar(name));
        let ids: Vec<_> = missing.map(|(name, _)| name.id.to_string()).collect();
        if !ids.is_empty() {
            self.subscribers.reply(peer, &Reply::Warning(describe_left_out(NO_PILLAR_HERE, &ids)));
        }
    }

    /// `Some` if the request's target reads pillar, whose rendering blocks.
    fn pillar_query(&self, peer: Peer, request: &Request) -> Option<PillarQuery> {
        let (Request::Keys(Some(targeting))
        | Request::Publish(Publication { target: targeting, .. })) = request
        else {
            return None;
        };
        // A list never reads pillar, and a long one is not worth parsing twice.
        (targeting.kind != "list").then_some(())?;
        let target = self.parse_target(targeting).ok().filter(Target::needs_pillar)?;
        let accepted = self.keys.iter().filter(|(_, key)| key.is_accepted());
        Some(PillarQuery { peer, target, minions: accepted.map(|(it, _)| it.id.clone()).collect() })
    }

    /// Whether the operator of a [`PillarQuery`] is still there.
    pub fn awaits_pillar_matches(&self, peer: Peer) -> bool {
        self.subscribers.contains(peer)
    }

    /// Takes the ids that an [`Action::MatchPillars`] found, and resumes the request.
    pub fn handle_pillar_matches(
        &mut self,
        peer: Peer,
        matches: Result<PillarMatches, impl Display>,
        now: Now,
    ) {
        self.now = now;
        let Some(request) = self.subscribers.unpark(peer) else { return };
        match matches {
            Ok(PillarMatches { matched, broken }) => {
                if !broken.is_empty() {
                    self.subscribers
                        .reply(peer, &Reply::Warning(describe_left_out(BROKEN_PILLAR, &broken)));
                }
                self.answer(peer, request, &matched);
            }
            Err(why) => self.subscribers.reply(peer, &Reply::Failed(why.to_string())),
        }
        self.serve_operator(peer);
    }

    /// Whether the operator has read enough for more of a runner's output to be queued. If not, a
    /// flush names the peer once it has.
    pub fn has_room_for_reply(&mut self, peer: Peer) -> bool {
        self.subscribers.has_room(peer)
    }

    /// Queues part of a runner's output for its operator.
    pub fn reply(&mut self, peer: Peer, reply: &Reply) {
        self.subscribers.reply(peer, reply);
    }

    /// Ends an [`Action::Run`], so that the operator's next request is served.
    pub fn handle_runner_ended(&mut self, peer: Peer, now: Now) {
        self.now = now;
        self.subscribers.unpark(peer);
        self.serve_operator(peer);
    }

    fn answer(&mut self, peer: Peer, request: Request, pillar_matches: &BTreeSet<String>) {
        match self.try_to_answer(peer, request, pillar_matches) {
            Ok(replies) => replies.iter().for_each(|reply| self.subscribers.reply(peer, reply)),
            Err(why) => self.subscribers.reply(peer, &Reply::Failed(why.to_string())),
        }
    }

    fn try_to_answer(
        &mut self,
        peer: Peer,
        request: Request,
        pillar_matches: &BTreeSet<String>,
    ) -> Result<Vec<Reply>, Error> {
        let select = |targeting| {
            self.parse_target(targeting).map(|target| self.keys.select(&target, pillar_matches))
        };
        let reply = match request {
            Request::Keys(ref target) => {
                let names = match target {
                    Some(target) => select(target)?.keys,
                    None => self.keys.names().cloned().collect(),
                };
                Reply::Keys(names.iter().filter_map(|it| self.diagnosis().key_row(it)).collect())
            }
            Request::Publish(ref publication) => {
                let selection = select(&publication.target)?;
                return self.publish_for(peer, publication, selection);
            }
            Request::ChangeKeys { change, keys } => {
                let name = |(id, key): (String, _)| KeyName { id: id.into(), key: PublicKey(key) };
                self.change_keys(change, &keys.into_iter().map(name).collect::<Vec<_>>())?;
                Reply::Done
            }
            Request::Expect(changes) => {
                self.change_expected(&changes)?;
                Reply::Expected(
                    self.keys.awaited().map(|(id, it)| (id.to_string(), it.0)).collect(),
                )
            }
            Request::Steer { jid, steering } => self.steer(&jid, &steering)?,
            Request::Rotation(step) => Reply::Rotation(self.rotate(step)?),
            Request::Lookup { jid } => {
                let job = self.storage.job(&jid)?.ok_or_else(|| Error::NoSuchJob(jid.clone()))?;
                let runs = self.storage.open_runs(job.id)?.into_iter();
                self.subscribers.follow(peer, job.id, Follow::history(jid));
                let was_sent =
                    |id| self.keys.owner(&id).is_some_and(|(it, _)| self.jobs.was_sent(it, job.id));
                let waiting = runs.map(|(id, _)| (id.to_string(), was_sent(id))).collect();
                Reply::Job { job, waiting }
            }
            Request::Jobs { before } => {
                Reply::Jobs(self.storage.jobs_before(before.unwrap_or(JobRowId::MAX))?)
            }
            Request::Listen { tags } => {
                self.subscribers.listen(peer, tags);
                Reply::Done
            }
            Request::Probe => Reply::Done,
            Request::Stream(frame) => {
                self.handle_operators_frame(peer, &frame.0);
                return Ok(Vec::new());
            }
            Request::Run(ref call) => {
                self.actions.push_back(Action::Run(peer, call.clone()));
                self.subscribers.park(peer, request);
                Reply::Done
            }
        };
        Ok(vec![reply])
    }

    pub(super) fn parse_target(&self, targeting: &Targeting) -> Result<Target, Error> {
        let Targeting { kind, expression, delimiter } = targeting;
        Ok(Target::parse(kind.parse()?, &expression.value(), delimiter, &self.policy.nodegroups)?)
    }

    fn publish_for(
        &mut self,
        peer: Peer,
        publication: &Publication,
        Selection { mut keys, missing }: Selection,
    ) -> Result<Vec<Reply>, Error> {
        keys.retain(|name| self.keys.is_accepted(name));
        if keys.is_empty() {
            let (jid, minions, busy) = Default::default();
            return Ok(vec![Reply::Published { jid, minions, busy }]);
        }
        let (jid, origin) = self.jobs.identify(publication, &self.storage, self.now.wall)?;
        let job = self.publish(publication, (jid.clone(), origin), &keys)?;
        self.storage.promise(peer);
        if publication.user == REACTOR_USER {
            let has_job = |name: &&KeyName| self.jobs.of(name).iter().any(|it| it.job == job);
            for name in keys.iter().filter(has_job).filter(|it| self.links.link_of(it).is_some()) {
                self.subscribers.inbox.note_job(&name.id, &jid, self.now.wall);
            }
        }
        if publication.is_watched {
            self.watchers.watch(peer, job, |job| self.jobs.get(job).is_some());
        }
        let ids = || keys.iter().map(|name| name.id.clone());
        let minions = ids().chain(missing.iter().cloned()).map(|id| id.to_string()).collect();
        let is_busy = |name: &&KeyName| self.jobs.of(name).last().is_none_or(|it| it.job != job);
        let busy = keys.iter().filter(is_busy).map(|name| name.id.to_string()).collect();
        let mut replies = vec![Reply::Published { jid: jid.clone(), minions, busy }];

        if let Some(timeout) = publication.timeout_ms.map(Duration::from_millis) {
            replies.extend(missing.iter().map(|id| {
                let answer = Answer::Silent { sent: false, why: self.diagnosis().why_silent(id) };
                Reply::Answer { jid: jid.clone(), minion: id.to_string(), answer }
            }));
            let follow = Follow::live(jid, ids().collect(), timeout, self.now.steady);
            self.subscribers.follow(peer, job, follow);
        }
        Ok(replies)
    }

    /// A followed job's timeout has passed, or passed again. As in Salt, the wait goes on for the
    /// minions that show signs of life, and ends for the others.
    pub(super) fn check_next_follow(&mut self) {
        let Some((peer, job, follow)) = self.subscribers.pop_timer() else { return };
        let (jid, pinged) = (follow.jid().to_owned(), follow.pinged());
        let has_unread = follow.is_behind() || self.jobs.has_new_results(job);
        let follow = follow.extend(self.now.steady, |id| {
            let Some(answer) = self.give_up_on(id, (job, &jid), pinged, has_unread) else {
                return true;
            };
            let (jid, minion) = (jid.clone(), id.to_string());
            self.subscribers.reply(peer, &Reply::Answer { jid, minion, answer });
            false
        });
        follow.into_iter().for_each(|follow| self.subscribers.follow(peer, job, follow));
    }

    /// The answer that ends the wait for one minion, or `None` to go on waiting. A minion that has
    /// been heard since it was last `pinged` is pinged again.
    fn give_up_on(
        &mut self,
        id: &Rc<str>,
        (job, jid): (JobRowId, &str),
        pinged: Option<Instant>,
        has_unread: bool,
    ) -> Option<Answer> {
        let unfinished = self.keys.owner(id).and_then(|(name, key)| {
            let assignment = self.jobs.of(name).iter().find(|it| it.job == job)?;
            Some((key.record(), self.links.link_of(name), assignment.sent.is_some()))
        });
        let Some((record, link, sent)) = unfinished else {
            // The minion has finished. Unless its result is still to be read, the history lost it.
            let body = Packed::default();
            return (!has_unread).then_some(Answer::Ended {
                status: Status::DROPPED,
                retcode: 1,
                body,
            });
        };
        let away = self.now.wall.0.saturating_sub(record.last_seen.0) / 1_000_000;
        let is_due_back = record.cause == Cause::RESTARTING && away < MAX_RESTART.as_secs();
        let owner = self.keys.owner(id);
        let is_resuming =
            owner.is_some_and(|(name, _)| self.links.is_resuming(name, self.now.steady));
        match link {
            None if sent && (is_due_back || is_resuming) => return None,
            Some(link) if self.links.last_heard(link) >= pinged => {
                self.links.ping(link);
                self.transmit(link);
                return None;
            }
            _ => {}
        }
        let fate = match sent {
            true => "It was sent the job. If a result comes",
            false => "The job is queued for it. Once it has run",
        };
        let why = self.diagnosis().why_silent(id);
        let why = format!("{why}\n{fate}, `skosh-run jobs.lookup_jid {jid}` will show it.");
        Some(Answer::Silent { sent, why })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_names_a_bounded_number_of_minions() {
        let ids: Vec<_> = (1..=MAX_NAMED + 1).map(|number| format!("m{number}")).collect();
        assert!(describe_left_out(BROKEN_PILLAR, &ids[..MAX_NAMED]).ends_with("m49, m50"));
        assert!(describe_left_out(BROKEN_PILLAR, &ids).ends_with("m50 and 1 more"));
    }
}
