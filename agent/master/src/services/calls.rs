//! How the calls in a template reach its minion.

use std::{
    cell::{Cell, RefCell},
    pin::pin,
    rc::Rc,
    task::{Context, Poll, Waker},
};

use skosh_api::{
    call::TEMPLATE_USER,
    render::{self, Question},
};
use skosh_core::job::Status;
use skosh_data::{args::Arguments, output::python_str, value::Value};
use skosh_sls::{Machine, Replay};

use super::{Error, Services};
use crate::{
    control::{Answer, Packed, Publication, Reply, Request, Targeting, queue::Pace},
    driver::{Client, Driver},
    hub::{Hub, MinionRequest},
};

/// How long a template's call waits for an agent that is not connected, in milliseconds.
const ABSENCE_MS: u64 = 10_000;
/// How long it waits for a sign of life from one that is.
const SILENCE_MS: u64 = 60_000;
/// How long the job that kills a call waits for its minion to come back.
const KILL_LIFETIME_MS: u64 = 3_600_000;

/// The calls of one request's templates.
pub(super) struct Calls {
    route: Route,
    was_asked: Cell<bool>,
}

enum Route {
    /// Each call is a job for the minion's agent.
    Jobs,
    /// Each call is the reply to the request, which the minion then repeats with the answer. This
    /// renders everything again for each call, so it is only for a minion whose agent is away.
    Replies { answers: Vec<render::Answer>, replay: RefCell<Replay> },
    /// No call is made, since one may change the machine.
    Nowhere,
}

impl Calls {
    /// `answers_questions` is false for a minion of the first release.
    pub(super) fn of(
        services: &Services,
        asked: &MinionRequest,
        answers_questions: bool,
    ) -> Result<Self, Error> {
        // A run that is only predicted may never take place.
        if asked.id.is_prefetch() {
            return Ok(Self::refused());
        }
        let answers = render::Answer::all_in(&asked.body).ok_or(Error::Malformed)?;
        let has_agent = services.driver.read_hub(|hub| hub.has_agent(&asked.minion));
        let route = match answers_questions && !(has_agent && answers.is_empty()) {
            true => Route::Replies { answers, replay: Replay::new(Vec::new()).into() },
            false => Route::Jobs,
        };
        Ok(Self { route, was_asked: false.into() })
    }

    pub(super) fn refused() -> Self {
        Self { route: Route::Nowhere, was_asked: false.into() }
    }

    pub(super) fn are_jobs(&self) -> bool {
        matches!(self.route, Route::Jobs)
    }

    pub(super) fn was_asked(&self) -> bool {
        self.was_asked.get()
    }

    /// Goes to the first of the minion's answers. Each rendering must begin with this.
    pub(super) fn rewind(&self) {
        if let Route::Replies { answers, replay } = &self.route {
            replay.replace(Replay::new(answers.clone()));
        }
    }

    /// The call that the minion must answer before its request can be.
    pub(super) fn question(&self) -> Option<Question> {
        let Route::Replies { replay, .. } = &self.route else { return None };
        replay.borrow().question()
    }

    /// `arguments` is Salt's single list.
    pub(super) async fn call(
        &self,
        services: &Services,
        minion: &str,
        function: &str,
        arguments: Packed,
    ) -> Result<Value, Error> {
        self.was_asked.set(true);
        match &self.route {
            Route::Jobs => run_job(&services.driver, minion, function, arguments).await,
            Route::Replies { replay, .. } => {
                let Value::List(list) = arguments.value() else { return Err(Error::Malformed) };
                replay.borrow().call(function, &Arguments::from_salt(list)).map_err(Error::Files)
            }
            Route::Nowhere => Err(Error::NotPrefetchable),
        }
    }
}

fn publication(minion: &str, function: &str, arguments: Packed) -> Publication {
    Publication {
        target: Targeting::new("list", &Value::from_iter([minion])),
        function: function.into(),
        arguments,
        user: TEMPLATE_USER.into(),
        jid: None,
        lifetime_ms: ABSENCE_MS,
        pace: Pace::AtOnce,
        timeout_ms: Some(SILENCE_MS),
        metadata: None,
        is_watched: false,
        is_from_template: true,
    }
}

/// A call on a minion. If this is dropped while the call may still run, the call is killed.
struct Job<'a> {
    driver: &'a Rc<Driver>,
    client: Client,
    minion: &'a str,
    jid: Option<String>,
    has_ended: bool,
}

impl Job<'_> {
    async fn run(&mut self, publication: Publication) -> Result<Answer, Error> {
        match self.client.ask(Request::Publish(publication)).await? {
            Reply::Published { jid, minions, .. } if !minions.is_empty() => self.jid = Some(jid),
            _ => return Err(Error::NotAccepted),
        }
        let Reply::Answer { answer, .. } = self.client.receive().await? else {
            return Err(Error::NotAccepted);
        };
        self.has_ended = !matches!(answer, Answer::Silent { sent: true, .. });
        Ok(answer)
    }

    /// The job's id, if the hub has sent it and [`run`](Self::run) has not yet read it.
    fn unread_jid(&mut self) -> Option<String> {
        match pin!(self.client.receive()).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(Ok(Reply::Published { jid, .. })) => Some(jid),
            _ => None,
        }
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        let jid = self.jid.take().or_else(|| self.unread_jid());
        let Some(jid) = jid.filter(|jid| !self.has_ended && !jid.is_empty()) else { return };
        let arguments = Packed::new(&Value::from_iter([jid]));
        let kill = Publication {
            lifetime_ms: KILL_LIFETIME_MS,
            timeout_ms: None,
            ..publication(self.minion, "saltutil.kill_job", arguments)
        };
        self.driver.with_hub(|hub, now| {
            let peer = hub.add_runner();
            hub.handle_request(peer, Request::Publish(kill), now);
            hub.handle_closed(peer, now);
        });
    }
}

async fn run_job(
    driver: &Rc<Driver>,
    minion: &str,
    function: &str,
    arguments: Packed,
) -> Result<Value, Error> {
    // As an operator it would count against their limit, and waiting calls could shut them out.
    let client = Client::new(driver, Hub::add_runner);
    let mut job = Job { driver, client, minion, jid: None, has_ended: false };
    let answer = job.run(publication(minion, function, arguments)).await?;
    match (&answer, answer.value()) {
        (Answer::Silent { sent: false, .. }, _) => Err(Error::AgentAbsent(function.into())),
        (Answer::Ended { status: Status::RETURNED, retcode, .. }, value)
            if !is_exception(function, *retcode, &value) =>
        {
            Ok(value)
        }
        (_, value) => Err(Error::CallFailed(python_str(value.get(function).unwrap_or(&value)))),
    }
}

/// Whether a return encodes an exception, which in Salt ends the rendering. Any other return, such
/// as the output of a command that failed, is a value.
///
/// The released wire has no field for this. As in Salt, a minion encodes an exception as a non-zero
/// return code and a text with one of four fixed openings, so those openings are part of the
/// protocol.
fn is_exception(function: &str, retcode: i32, value: &Value) -> bool {
    let openings = [
        "ERROR: ".to_owned(),
        format!("ERROR executing '{function}': "),
        format!("Passed invalid arguments to {function}: "),
        format!("'{function}' is not available."),
    ];
    let text = value.get(function).unwrap_or(value).as_str().unwrap_or_default();
    retcode != 0 && openings.iter().any(|opening| text.starts_with(opening))
}
