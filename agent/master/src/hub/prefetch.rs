//! Answering a request before it is made, which spares a repeated state run a round trip.
//!
//! The hub remembers what each minion asked for during its last state run. When it sends that
//! minion the same job again, it promises the answer and has the driver start on it. The minion
//! takes the answer only if it would have asked exactly that, so a wrong guess costs only work.

use skosh_api::{
    call::Call,
    requests::{COMPILE, promise},
};
use skosh_core::wire::{Digest, Notice};
use skosh_data::{output::is_truthy, value::Value};

use super::{Hub, Peer, RequestId, requests::ReplyTo};
use crate::store::{Job, KeyName};

/// A longer request, as with many static grains, is not remembered.
const MAX_LAST_COMPILE: usize = 2048;

pub(super) struct LastCompile {
    job: Digest,
    request: Box<[u8]>,
}

/// What makes two state runs the same. One that may wait for its turn has none, since it must be
/// compiled when that turn has come.
fn likeness(job: &Job) -> Option<Digest> {
    job.function.starts_with("state.").then_some(())?;
    let arguments = Call::decode(&job.call)?.arguments;
    let queues = arguments.named.get("queue").is_some_and(is_truthy);
    (!queues).then(|| Digest::of(&[job.function.as_bytes(), &arguments.to_salt().encode()]))
}

impl Hub {
    /// Notes what the asker's state run will ask if it is repeated, or that this cannot be foreseen.
    pub fn expect_again(&mut self, asked: RequestId, request: Option<Value>) -> Option<()> {
        let device = self.agent(asked.peer()).and_then(|name| self.fleet.get_mut(&name))?;
        let mut sent = device.runs.iter().filter(|run| run.sent.is_some());
        let job = sent.find_map(|run| likeness(&self.jobs.get(&run.job)?.job))?;
        let request = request.map(|it| it.encode()).filter(|it| it.len() <= MAX_LAST_COMPILE);
        device.last_compile = request.map(|request| LastCompile { job, request: request.into() });
        Some(())
    }

    /// Just before `job` is first sent.
    pub(super) fn prefetch(&mut self, peer: Peer, name: &KeyName, job: &Job) -> Option<()> {
        let last_compile = self.fleet.get(name)?.last_compile.as_ref()?;
        let request = (likeness(job)? == last_compile.job).then(|| last_compile.request.clone())?;
        // Only one prefetched reply may be outstanding for each connection.
        self.has_room_for_request(peer, ReplyTo::Prefetch).then_some(())?;
        let promise = Value::Bytes(promise(&job.jid, COMPILE, &request).0.into()).encode();
        self.send(peer, |core, out, now| core.send_notice(Notice::PROMISE, &promise, out, now))?;
        self.handle_minion_request(peer, ReplyTo::Prefetch, COMPILE, &request)
    }
}
