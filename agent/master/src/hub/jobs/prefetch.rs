//! Answering a request before it is made, which spares a repeated state run a round trip.
//!
//! The hub remembers what each minion asked for during its last state run. When it sends that
//! minion the same job again, it promises the answer and has the driver start on it. The minion
//! takes the answer only if it would have asked exactly that, so a wrong guess costs only work.

use skosh_api::{call::Call, catalogue::CATALOGUE};
use skosh_core::wire::Digest;
use skosh_data::{output::is_truthy, value::Value};

use super::Jobs;
use crate::store::{Job, KeyName};

/// A longer request, as with many static grains, is not remembered.
const MAX_LAST_COMPILE: usize = 2048;

pub(super) struct LastCompile {
    job: Digest,
    request: Box<[u8]>,
}

/// Equal for two state runs with the same function and arguments. A run that may wait for its turn
/// has none, since it must be compiled when that turn has come.
fn digest(job: &Job) -> Option<Digest> {
    CATALOGUE.function(&job.function).filter(|function| function.name.starts_with("state."))?;
    let arguments = Call::decode(&job.call)?.arguments;
    let queues = arguments.named.get("queue").is_some_and(is_truthy);
    (!queues).then(|| Digest::of(&[job.function.as_bytes(), &arguments.to_salt().encode()]))
}

impl Jobs {
    /// Notes what the minion's present state run will request if it is repeated. `None` says that
    /// this cannot be predicted.
    pub(in crate::hub) fn remember_compile(&mut self, name: &KeyName, request: Option<Value>) {
        let mut sent = self.of(name).iter().filter(|it| it.sent.is_some());
        let Some(job) = sent.find_map(|it| digest(self.get(it.job)?)) else { return };
        match request.map(|it| it.encode()).filter(|it| it.len() <= MAX_LAST_COMPILE) {
            Some(request) => self
                .last_compiles
                .insert(name.clone(), LastCompile { job, request: request.into() }),
            None => self.last_compiles.remove(name),
        };
    }

    /// The request that the minion is expected to make when it runs `job`.
    pub(in crate::hub) fn predict_compile(&self, name: &KeyName, job: &Job) -> Option<&[u8]> {
        let last = self.last_compiles.get(name)?;
        (digest(job)? == last.job).then_some(&last.request)
    }
}
