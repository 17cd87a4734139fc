//! The streams that minions open: to a job's operator, or for the driver to serve.

use std::rc::Rc;

use skosh_api::{
    remote::{CONNECTION, FORWARD, OUTPUT, SHELL},
    stream::Incoming,
};
use skosh_data::text::printable;

use super::Hub;
use crate::{
    control::FrameError,
    hub::{Action, MinionRequest, Now, Peer, RequestId},
    store::JobRowId,
};

/// The most characters of a minion's warning that its operator is shown.
const SHOWN_WARNING: usize = 400;

impl Hub {
    /// A stream that nobody has asked for is dropped here, which refuses it.
    pub(super) fn handle_stream_frame(&mut self, link: Peer, frame: &[u8]) -> Option<()> {
        let incoming = self.links.handle_stream_frame(link, frame, self.now.steady);
        let Incoming { name, body, stream } =
            incoming.inspect_err(|&cause| self.close_link(link, cause)).ok()??;
        let (id, minion) = (RequestId::of_stream(link), self.links.session(link)?.name.id.clone());
        let asked = MinionRequest { id, minion, name, body, sender: None };
        if ![OUTPUT, SHELL, FORWARD, CONNECTION].contains(&&*asked.name) {
            let sender = self.asking_job(&asked).and_then(|job| self.salt.sender(job));
            self.actions.push_back(Action::ServeStream(MinionRequest { sender, ..asked }, stream));
            return Some(());
        }
        let job = self.named_job(&asked).filter(|_| self.links.agent(link).is_some())?;
        let (operator, function) = (self.watchers.operator_of(job)?, &self.jobs.get(job)?.function);
        let MinionRequest { minion, name, body, .. } = asked;
        match (&name[..], &function[..]) {
            (SHELL, SHELL) | (FORWARD | CONNECTION, FORWARD) => {
                self.watchers.add_splice(operator, link, Incoming { name, body, stream })
            }
            (OUTPUT, function) if ![SHELL, FORWARD].contains(&function) => {
                self.watchers.add_output(operator, (link, minion), stream, &mut self.subscribers)
            }
            _ => None,
        }
    }

    pub(super) fn handle_operators_frame(&mut self, peer: Peer, frame: &[u8]) {
        if self.watchers.handle_frame(peer, frame, self.now.steady).is_err() {
            self.subscribers.dismiss(peer, FrameError::OtherVersion);
        }
    }

    /// Streams go last in a flush, so that they take only the room that all else has left.
    pub(super) fn advance_streams(&mut self) {
        self.watchers.advance(&mut self.subscribers, &mut self.links, self.now.steady);
        for link in self.links.touched() {
            self.links.send_streams(link, self.now.steady);
        }
    }

    /// Has the next flush send what the driver has done with a stream of [`Action::ServeStream`].
    pub fn handle_stream_use(&mut self, id: RequestId) {
        self.links.touch(id.peer());
    }

    /// Call this before a minion, or one of its templates, is given anything from the mine.
    pub fn note_mine_read(&mut self, id: &Rc<str>, now: Now) -> Option<()> {
        self.now = now;
        self.links.note_mine_read(&self.accepted_key(id)?, now.steady)
    }

    /// Passes on a warning that a minion's result has no place for. A state's result has one.
    pub fn warn_followers(&mut self, job: JobRowId, minion: &str, warning: &str) {
        if self.jobs.get(job).is_some_and(|job| !job.function.starts_with("state.")) {
            let warning = format!("{minion}: {:.SHOWN_WARNING$}", printable(warning));
            self.subscribers.warn_followers(job, &warning);
        }
    }
}
