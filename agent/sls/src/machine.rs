//! Two ways to stand between a template and its minion.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use skosh_api::render::{Answer, Question};
use skosh_data::{args::Arguments, output::python_str, value::Value};

use crate::{CallbackError, Machine, error::invalid};

/// Passes calls on until it is closed. A template whose call is turned away fails to render.
pub(crate) struct Gate {
    machine: Arc<dyn Machine>,
    is_closed: AtomicBool,
    is_closed_to_packages: AtomicBool,
}

impl Gate {
    pub(crate) fn new(machine: Arc<dyn Machine>) -> Arc<Self> {
        Arc::new(Self { machine, is_closed: false.into(), is_closed_to_packages: false.into() })
    }

    pub(crate) fn close(&self) {
        self.is_closed.store(true, Relaxed);
    }

    /// A definition of a package may not call `pkg`, which would ask for the definitions again.
    pub(crate) fn close_to_packages(&self) {
        self.is_closed_to_packages.store(true, Relaxed);
    }
}

impl Machine for Gate {
    fn call(&self, function: &str, arguments: &Arguments) -> Result<Value, CallbackError> {
        if self.is_closed.load(Relaxed) {
            return Err(invalid!("this call must wait for its state's turn").into());
        } else if function.starts_with("pkg.") && self.is_closed_to_packages.load(Relaxed) {
            return Err(invalid!("this is not supported in the definition of a package").into());
        }
        self.machine.call(function, arguments)
    }
}

/// Answers calls from what the minion has already said. The first call past those fails the
/// rendering and becomes the next [`question`](Self::question), so no thread waits for the minion.
pub struct Replay(Mutex<Progress>);

struct Progress {
    answers: std::vec::IntoIter<Answer>,
    question: Option<Question>,
}

impl Replay {
    pub fn new(answers: Vec<Answer>) -> Self {
        Self(Mutex::new(Progress { answers: answers.into_iter(), question: None }))
    }

    /// The call that had no answer. If there is one, what was rendered is of no use.
    pub fn question(&self) -> Option<Question> {
        self.0.lock().ok()?.question.take()
    }
}

impl Machine for Replay {
    /// Arguments are not compared, since they may hold the time or a random number.
    fn call(&self, function: &str, arguments: &Arguments) -> Result<Value, CallbackError> {
        let mut progress = self.0.lock().map_err(|_| invalid!("an earlier call failed"))?;
        let error = match progress.answers.next() {
            Some(answer) if answer.function != function => {
                invalid!("the template changed while the minion was answering it; run this again")
            }
            Some(Answer { value, has_failed: false, .. }) => return Ok(value),
            Some(Answer { value, .. }) => invalid!("{}", python_str(&value)),
            None => {
                let question = Question { function: function.into(), arguments: arguments.clone() };
                progress.question.get_or_insert(question);
                invalid!("the minion has not answered yet")
            }
        };
        Err(error.into())
    }
}
