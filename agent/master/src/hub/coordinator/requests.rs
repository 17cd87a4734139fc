//! What the driver's services call: replies to minions' requests, and what they learn of pillar.

use std::{fmt::Display, rc::Rc};

use skosh_api::{
    catalogue::CATALOGUE,
    firmware,
    policy::PillarPolicy,
    requests::{COMPILE, JOB, names_job, promise},
};
use skosh_core::{
    cause::Cause,
    wire::{Digest, Notice},
};
use skosh_data::{map, value::Value};

use super::Hub;
use crate::{
    hub::{
        Action, Error, MineChange, MinionRequest, Now, Peer, RequestId, jobs::ScheduledReport,
        links::ReplyTo,
    },
    store::{Job, JobRowId, KeyName},
};

impl Hub {
    pub(super) fn open_request(&mut self, peer: Peer, id: ReplyTo, name: &str, body: &[u8]) {
        if let Some(request) = self.links.open_request(peer, id, name, body, self.now.steady) {
            let sender = self.asking_job(&request).and_then(|job| self.salt.sender(job));
            self.actions.push_back(Action::Serve(MinionRequest { sender, ..request }));
        }
    }

    /// The running job that made a request. A minion of the first release does not say, so its
    /// oldest job that can make such a request is taken.
    pub(super) fn asking_job(&self, request: &MinionRequest) -> Option<JobRowId> {
        (self.salt.is_on() && names_job(&request.name)).then_some(())?;
        let jid = request.body.get(JOB).and_then(Value::as_str);
        let is_asker = |job: &Job| match jid {
            Some(jid) => job.jid == jid,
            None if request.name == COMPILE => job.function.starts_with("state."),
            None => CATALOGUE.function_or_default(&job.function).needs_master,
        };
        let assignments = self.jobs.of(self.keys.accepted(&request.minion)?.0).iter();
        let mut running = assignments.filter(|it| it.sent.is_some()).map(|it| it.job);
        running.find(|&id| self.jobs.get(id).is_some_and(|job| is_asker(job)))
    }

    /// The running job of this master's that a request says it is for.
    pub fn named_job(&self, request: &MinionRequest) -> Option<JobRowId> {
        let jid = request.body.get(JOB)?.as_str()?;
        let assignments = self.jobs.of(self.keys.accepted(&request.minion)?.0).iter();
        let mut running = assignments.filter(|it| it.sent.is_some()).map(|it| it.job);
        running.find(|&id| self.jobs.get(id).is_some_and(|job| job.jid == jid))
    }

    /// Whether a request's connection is still open, and its [job](Self::named_job) still runs.
    pub fn is_wanted(&self, id: RequestId, job: Option<JobRowId>) -> bool {
        self.links.session(id.peer()).is_some_and(|session| {
            job.is_none_or(|job| self.jobs.of(&session.name).iter().any(|it| it.job == job))
        })
    }

    /// Does nothing if the connection has ended, since the minion will ask again on its next.
    pub fn handle_reply(&mut self, id: RequestId, reply: Result<Value, impl Display>, now: Now) {
        self.now = now;
        self.links.set_reply(id, reply);
    }

    /// Answers a request whose name the driver does not know.
    pub fn handle_unsupported(&mut self, id: RequestId, now: Now) {
        self.now = now;
        self.links.refuse_request(id, now.steady);
    }

    /// Notes what the asker's state run will request if it is repeated. `None` says that this
    /// cannot be predicted.
    pub fn remember_compile(&mut self, id: RequestId, request: Option<Value>) {
        if let Some(session) = self.links.agent(id.peer()) {
            self.jobs.remember_compile(&session.name, request);
        }
    }

    /// Starts on the request that the minion is expected to make. Call it just before `job` is
    /// first sent.
    pub(super) fn prefetch(
        &mut self,
        peer: Peer,
        name: &KeyName,
        id: JobRowId,
        job: &Job,
    ) -> Option<()> {
        let (request, now) = (self.jobs.predict_compile(name, job)?.to_vec(), self.now.steady);
        self.links.has_room_for_prefetch(peer).then_some(())?;
        let promise = Value::Bytes(promise(&job.jid, COMPILE, &request).0.into()).encode();
        self.links.send(peer, |core, out| core.send_notice(Notice::PROMISE, &promise, out, now))?;
        let request = self.links.open_request(peer, ReplyTo::Prefetch, COMPILE, &request, now)?;
        let sender = self.salt.sender(id);
        self.actions.push_back(Action::Serve(MinionRequest { sender, ..request }));
        Some(())
    }

    /// Stores the result of a job that a minion's schedule started. The reply must be given before
    /// the next flush, which releases it only after the commit.
    pub fn store_scheduled(&mut self, request: &MinionRequest, now: Now) -> Result<Value, Error> {
        self.now = now;
        let name = self.accepted_key(&request.minion).ok_or(Error::MalformedReport)?;
        let report =
            ScheduledReport::read(&name.id, &request.body).ok_or(Error::MalformedReport)?;
        if let Some((job, new)) = report.add_job(&mut self.storage, now.wall)? {
            self.jobs.store_result(&name.id, new.id, report.result, &mut self.storage, now);
            self.subscribers.emit_return(&job, &name.id, report.result, &new.details, now.wall);
            self.record_result(&name.id, &job, report.result, job.created);
            self.salt.add_unasked_return(&name, job, new, &mut self.storage);
        }
        self.storage.promise(request.id.peer());
        Ok(true.into())
    }

    /// As with [`store_scheduled`](Self::store_scheduled), the reply must be given before the next
    /// flush.
    pub fn change_mine(
        &mut self,
        request: &MinionRequest,
        change: &MineChange,
        now: Now,
    ) -> Result<(), Error> {
        self.now = now;
        let name = self.accepted_key(&request.minion).ok_or(Error::KeyGone)?;
        change.write(&name.id, &mut self.storage)?;
        self.storage.promise(request.id.peer());
        Ok(())
    }

    /// Emits a minion's own event, in the shape that Salt gives one.
    pub fn emit_for(&mut self, id: &str, tag: &str, data: &Value, now: Now) {
        self.now = now;
        self.subscribers.emit(format_args!("{tag}"), now.wall, || {
            map! { "id" => id, "tag" => tag, "data" => data.clone() }
        });
    }

    /// Emits the event of a minion's beacon, whose data Salt does not wrap.
    pub fn emit_beacon(&mut self, tag: &str, data: &Value, now: Now) {
        self.now = now;
        self.subscribers.emit(format_args!("{tag}"), now.wall, || data.clone());
    }

    pub fn accepted_key(&self, id: &Rc<str>) -> Option<KeyName> {
        self.keys.accepted(id).map(|(name, _)| name.clone())
    }

    pub fn has_agent(&self, id: &Rc<str>) -> bool {
        self.keys.accepted(id).is_some_and(|(name, _)| self.links.link_of(name).is_some())
    }

    /// `None` until the minion has sent some.
    pub fn accepted_grains(&self, id: &Rc<str>) -> Option<Value> {
        let (_, key) = self.keys.accepted(id)?;
        key.has_grains().then(|| key.grains(id))
    }

    /// Whether the minion has said that it sends no grains because of their size.
    pub fn has_oversized_grains(&self, id: &Rc<str>) -> bool {
        let health = self.keys.accepted(id).map(|(name, _)| self.links.presence(name).health);
        health == Some(Cause::GRAINS_TOO_LARGE)
    }

    /// From now on the driver is given [`Action::ReviewPillar`], and must answer it.
    pub fn enable_pillar_reviews(&mut self) {
        self.policies.enable_reviews();
    }

    pub(super) fn review_pillar(&mut self, name: &KeyName) {
        if self.keys.get(name).is_some_and(|key| key.is_accepted() && key.has_grains())
            && self.policies.begin_review(name)
        {
            self.actions.push_back(Action::ReviewPillar(name.clone()));
        }
    }

    /// `pillar` is nil if there is none to be had.
    pub fn handle_review(&mut self, name: &KeyName, pillar: &Value, now: Now) {
        if !self.keys.contains(name) {
            return;
        }
        self.links.link_of(name).into_iter().for_each(|link| self.links.touch(link));
        match self.policies.end_review(name) {
            true => {
                self.handle_pillar(&name.id, pillar, now);
                self.announce_settings(name, pillar);
            }
            false => self.review_pillar(name),
        }
    }

    /// Acts on a minion's newest pillar, and returns its policy unless it did not render.
    pub fn handle_pillar(
        &mut self,
        id: &Rc<str>,
        pillar: &Value,
        now: Now,
    ) -> Option<PillarPolicy> {
        self.now = now;
        let (name, policy) = (self.accepted_key(id)?, PillarPolicy::of(pillar)?);
        if !self.salt.is_on() {
            self.policies.set_blackout(&name, policy.clone().into_blackout(), &mut self.storage);
        }
        self.announce_policy(&name, &policy);
        Some(policy)
    }

    /// Lets a board see whether its settings are those of `pillar`. It fetches them if not.
    pub(super) fn announce_settings(&mut self, name: &KeyName, pillar: &Value) -> Option<()> {
        let (link, now) = (self.links.link_of(name)?, self.now.steady);
        (self.links.agent(link)?.keeps_settings() && PillarPolicy::of(pillar).is_some())
            .then_some(())?;
        let digest = Digest::of(&[&firmware::settings(pillar).encode()]);
        let body = Value::Bytes(digest.0.into()).encode();
        self.links.send(link, |core, out| core.send_notice(Notice::BOARD, &body, out, now))
    }

    pub(super) fn announce_policy(&mut self, name: &KeyName, policy: &PillarPolicy) -> Option<()> {
        let (link, now) = (self.links.link_of(name)?, self.now.steady);
        let body = Value::Bytes(self.policies.announce(name, link, policy)?.0.into()).encode();
        self.links.send(link, |core, out| core.send_notice(Notice::POLICY, &body, out, now))
    }
}
