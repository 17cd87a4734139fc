//! How the calls in a template reach its minion.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use skosh_api::render::{Answer, Question};
use skosh_data::{args::Arguments, value::Value};
use skosh_sls::{CallbackError, Machine, Replay};

use super::{Error, Services, main_thread::MainThread};
use crate::hub::MinionRequest;

/// The calls of one request's templates.
pub(super) struct Calls {
    route: Route,
    was_asked: AtomicBool,
}

enum Route {
    /// Each call is a job for the minion's agent.
    Jobs,
    /// Each call is the reply to the request, which the minion then repeats with the answer. This
    /// renders everything again for each call, so it is only for a minion whose agent is away.
    Replies(Replay),
    /// No call is made, since one may change the machine.
    Nowhere,
}

impl Calls {
    /// `answers_questions` is false for a minion of the first release.
    pub(super) fn of(
        services: &Services,
        asked: &MinionRequest,
        answers_questions: bool,
    ) -> Result<Arc<Self>, Error> {
        // A run that is only predicted may never take place.
        if asked.id.is_prefetch() {
            return Ok(Self::refused());
        }
        let answers = Answer::all_in(&asked.body).ok_or(Error::Malformed)?;
        let has_agent = services.driver.read_hub(|hub| hub.has_agent(&asked.minion));
        let route = match answers_questions && !(has_agent && answers.is_empty()) {
            true => Route::Replies(Replay::new(answers)),
            false => Route::Jobs,
        };
        Ok(Arc::new(Self { route, was_asked: false.into() }))
    }

    pub(super) fn refused() -> Arc<Self> {
        Arc::new(Self { route: Route::Nowhere, was_asked: false.into() })
    }

    pub(super) fn machine(self: Arc<Self>, main_thread: MainThread) -> Arc<dyn Machine> {
        Arc::new(Routed { calls: self, main_thread })
    }

    pub(super) fn was_asked(&self) -> bool {
        self.was_asked.load(Relaxed)
    }

    /// The call that the minion must answer before its request can be.
    pub(super) fn question(&self) -> Option<Question> {
        if let Route::Replies(replay) = &self.route { replay.question() } else { None }
    }
}

struct Routed {
    calls: Arc<Calls>,
    main_thread: MainThread,
}

impl Machine for Routed {
    fn call(&self, function: &str, arguments: &Arguments) -> Result<Value, CallbackError> {
        self.calls.was_asked.store(true, Relaxed);
        match &self.calls.route {
            Route::Jobs => self.main_thread.call(function, arguments),
            Route::Replies(replay) => replay.call(function, arguments),
            Route::Nowhere => Err(Error::NotPrefetchable.into()),
        }
    }
}
