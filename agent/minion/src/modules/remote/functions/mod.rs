//! What a shell and a forwarded port have in common.

mod forward;
mod shell;

use std::time::Instant;

use skosh_api::{
    remote::{FORWARD, SHELL},
    requests::JOB,
    stream::{self, Stream},
};
use skosh_data::value::{Map, Value};
use skosh_host::relay::Traffic;

use crate::{
    job::{Failure, Invocation, Return, running},
    modules::registry::{FunctionBodies, FunctionBody::Later},
};

pub(super) const BODIES: FunctionBodies = &[
    ("remote.forward", Later(|it| Box::pin(forward::forward(it)))),
    ("remote.shell", Later(|it| Box::pin(shell::shell(it)))),
];

/// How many shells and forwarded ports a minion has at a time.
const MAX_SESSIONS: usize = 4;

struct Session<'a> {
    invocation: &'a Invocation<'a>,
    began: Instant,
    traffic: Traffic,
}

/// Why a session is over.
enum Ending {
    Exited(i32),
    Stream(stream::Error),
    Signal(Failure),
}

impl<'a> Session<'a> {
    fn begin(invocation: &'a Invocation<'a>) -> Result<Self, Failure> {
        let job = invocation.job;
        if !job.is_watched() || ![SHELL, FORWARD].contains(&&*job.fun) {
            return Err("This runs only for `skosh-remote`, on the minion's own master".into());
        }
        let is_session = |it: &&Map| {
            it.get("fun").and_then(Value::as_str).is_some_and(|it| [SHELL, FORWARD].contains(&it))
        };
        if job.describe_others(None).iter().filter(is_session).count() >= MAX_SESSIONS {
            return Err(format!(
                "The minion has {MAX_SESSIONS} shells and forwarded ports open already; \
                 see saltutil.running"
            )
            .into());
        }
        let user = job.call.context.get("user").and_then(Value::as_str).unwrap_or_default();
        log::info!("job {} is a session of {}", job.jid, skosh_data::text::quoted(user));
        Ok(Self { invocation, began: Instant::now(), traffic: Traffic::default() })
    }

    fn open(&self, name: &str, mut body: Map) -> Stream {
        body.insert(JOB, &*self.invocation.job.jid);
        let (stream, unopened) = Stream::new(name, body.into());
        self.invocation.job.open(unopened);
        stream
    }

    async fn signalled(&self) -> Ending {
        Ending::Signal(running::ended(self.invocation.job.signalled().await, ""))
    }

    /// What the history keeps of the session. It has nothing of what was said.
    fn into_return(self, ending: Ending, mut record: Map) -> Return {
        let (ended, retcode) = match ending {
            Ending::Exited(code) => (format!("The shell exited with code {code}"), code),
            Ending::Stream(stream::Error::Closed) => ("The operator left".into(), 0),
            Ending::Stream(error) => (format!("The session ended: {error}"), 1),
            Ending::Signal(failure) => (failure.to_string(), 1),
        };
        record.insert("ended", ended);
        record.insert("seconds", self.began.elapsed().as_secs() as i64);
        record.insert("bytes_in", self.traffic.from_stream.get() as i64);
        record.insert("bytes_out", self.traffic.to_stream.get() as i64);
        Return { value: record.into(), retcode }
    }
}
