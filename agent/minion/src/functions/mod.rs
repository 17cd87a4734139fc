//! What a job can ask for.
//!
//! `table` lists every function, and feeds dispatch, the binding of arguments, `sys.doc` and the
//! manual. To add one, write it in the file named for its module and give it a row there.

mod agent;
pub(crate) mod arguments;
mod cmd;
mod configure;
mod cp;
pub(crate) mod custom;
mod event;
mod file;
mod function;
mod grains;
mod jobs;
mod log;
mod machine;
mod pillar;
mod pkg;
mod refresh;
#[cfg(windows)]
mod reg;
mod saltutil;
mod schedule;
pub(crate) mod script;
mod service;
mod state;
mod sys;
mod table;
mod test;
mod work;

#[cfg(test)]
mod manual;
#[cfg(test)]
pub(crate) mod tests;

use std::cell::{OnceCell, RefCell};
use std::pin::Pin;
use std::rc::Rc;

use skosh_core::job::StoreId;
use skosh_host::call::{Arguments, Call};
use skosh_host::schedule::Orders;
use skosh_host::settings::MinionSettings;
use skosh_host::value::{Map, Value};

use crate::platform::Signal;
use crate::requests::Requests;
use arguments::Bound;
pub(crate) use configure::{Change, Route};
pub(crate) use function::is_allowed;
use function::{Body, Function};
use jobs::{Jobs, Listed};
use work::ok;
pub(crate) use work::{Work, plain_word};

/// What functions can see of the agent. It belongs to one thread.
pub struct Context {
    settings: RefCell<MinionSettings>,
    /// Always a map.
    grains: RefCell<Value>,
    /// As the master knows it, whatever the grains say.
    id: RefCell<String>,
    /// How new grains reach the masters. Only the agent has one.
    announcer: OnceCell<Box<dyn Fn(Map)>>,
    jobs: Jobs,
    pub(crate) requests: Rc<Requests>,
    pub(crate) change: RefCell<Option<Change>>,
    /// The pillar's standing orders. Only the agent holds them.
    pub(crate) orders: RefCell<Option<Orders>>,
    /// Fired when the schedule may have something new to run or to deliver.
    pub(crate) schedule_news: event_listener::Event,
}

impl Context {
    pub fn new(settings: MinionSettings) -> Rc<Self> {
        let (grains, jobs) = (RefCell::new(Map::new().into()), Jobs::default());
        let (id, announcer, requests, change, orders, schedule_news) = Default::default();
        Rc::new(Self {
            settings: RefCell::new(settings),
            grains,
            id,
            announcer,
            jobs,
            requests,
            change,
            orders,
            schedule_news,
        })
    }

    /// Running jobs go on; those that wait their turn go by the new settings.
    pub fn set_settings(&self, settings: MinionSettings) {
        self.settings.replace(settings);
        self.jobs.wake();
    }

    pub fn set_grains(&self, grains: Map) {
        self.grains.replace(grains.into());
    }

    /// `reply` is nil where the pillar does not render, and the old orders then stand.
    pub(crate) fn take_orders(&self, reply: Value) {
        if let Value::Map(orders) = reply {
            self.orders.replace(Some(Orders(orders)));
            self.schedule_news.notify(usize::MAX);
        }
    }

    pub(crate) fn set_id(&self, id: &str) {
        self.id.replace(id.into());
    }

    pub(crate) fn set_announcer(&self, announcer: Box<dyn Fn(Map)>) {
        self.announcer.get_or_init(|| announcer);
    }

    /// As [`set_grains`](Self::set_grains), for a function: the masters get them too.
    fn announce_grains(&self, grains: Map) {
        match self.announcer.get() {
            Some(announce) => announce(grains),
            None => self.set_grains(grains),
        }
    }

    /// With the static grains that `saltutil.refresh_grains` read last.
    pub(crate) fn settings(&self) -> MinionSettings {
        self.settings.borrow().clone()
    }

    pub(crate) fn is_running(&self, jid: &str) -> bool {
        self.jobs.has(jid)
    }

    /// As `saltutil.term_job` and `kill_job` do. The job's pid, if it is here.
    pub(crate) fn signal(&self, jid: &str, signal: Signal) -> Option<u32> {
        self.jobs.signal(jid, signal)
    }
}

#[derive(Clone, Debug)]
pub struct Job {
    pub jid: String,
    pub fun: String,
    pub call: Call,
    /// The master that sent it, which is the one to ask. `None` if any will do.
    pub master: Option<StoreId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Return {
    pub value: Value,
    pub retcode: i32,
}

/// As in Salt, a map that denies its own `result` or `success` is a failure.
impl From<Value> for Return {
    fn from(value: Value) -> Self {
        let denies = |key| value.get(key).is_some_and(|verdict| !arguments::is_true(verdict));
        Self { retcode: i32::from(denies("result") || denies("success")), value }
    }
}

/// Why a function gave no result. Salt words each kind in its own way.
#[derive(Debug)]
pub(crate) enum Failure {
    /// No such function. Holds the help of those whose names start that way.
    Unavailable(Map),
    /// The arguments do not fit the signature.
    Usage { problem: String, help: String },
    /// An argument has a name or a value that cannot be used.
    Invocation(String),
    /// The work itself failed.
    Execution(String),
}

impl Failure {
    /// For the comment of a state.
    pub(crate) fn sentence(self, fun: &str) -> String {
        match self {
            Self::Unavailable(_) => format!("'{fun}' is not available."),
            Self::Usage { problem, .. } | Self::Invocation(problem) | Self::Execution(problem) => {
                problem
            }
        }
    }

    /// What a Salt minion would send to its master.
    pub(crate) fn into_return(self, fun: &str) -> Return {
        let value = match self {
            Self::Unavailable(mut similar) => {
                let message = format!("'{fun}' is not available.");
                if similar.is_empty() {
                    message.into()
                } else {
                    similar.insert(fun, message);
                    similar.into()
                }
            }
            Self::Usage { problem, help } => {
                format!("Passed invalid arguments to {fun}: {problem}\n{help}").into()
            }
            Self::Invocation(problem) => format!("ERROR executing '{fun}': {problem}").into(),
            Self::Execution(problem) => format!("ERROR: {problem}").into(),
        };
        Return { value, retcode: 1 }
    }
}

impl From<String> for Failure {
    fn from(problem: String) -> Self {
        Self::Execution(problem)
    }
}

impl From<&str> for Failure {
    fn from(problem: &str) -> Self {
        Self::Execution(problem.into())
    }
}

impl From<Failure> for String {
    fn from(failure: Failure) -> Self {
        failure.sentence("The function")
    }
}

pub(crate) type Outcome = Result<Return, Failure>;

/// The outcome of a function that has to wait for something.
type Pending<'a> = Pin<Box<dyn Future<Output = Outcome> + 'a>>;

/// All that a function is given.
struct Request<'a> {
    context: &'a Context,
    job: &'a Listed,
    arguments: Bound,
}

impl Request<'_> {
    /// Asks the job's master for something by name. The request is sent again after a reconnect.
    async fn ask_master(&self, name: &'static str, body: &Value) -> Result<Value, String> {
        let ended = async {
            Err(format!("the job was ended by signal {}", self.job.signalled().await as i32))
        };
        smol::future::or(
            self.context.requests.ask(&self.job.jid, self.job.master, name, body),
            ended,
        )
        .await
    }
}

/// Such a job needs no place in the ledger and waits for no other. That goes for a name that no
/// program in `modules.d` could serve too, since it only draws an error.
pub fn is_read_only(name: &str) -> bool {
    table::find(name).map_or_else(|| custom::split(name).is_none(), |function| function.read_only)
}

/// Runs a job, once fewer than `process_count_max` earlier ones are left. It is listed for
/// `saltutil` from this call until the future ends or is dropped. A drop leaves its command running.
pub fn run(context: Rc<Context>, job: Job) -> impl Future<Output = Return> {
    let fun = job.fun.clone();
    let outcome = attempt(context, job);
    async move { outcome.await.unwrap_or_else(|failure| failure.into_return(&fun)) }
}

/// As [`run`], for a caller that words failures in its own way.
pub(crate) fn attempt(context: Rc<Context>, job: Job) -> impl Future<Output = Outcome> {
    let listed = Listed::new(context, job);
    async move {
        let job = listed?;
        dispatch(&job, &job.fun, &job.call.arguments, true).await
    }
}

/// Runs a function for `job`: its own, which `waits` its turn, or one that that calls.
async fn dispatch(job: &Listed, fun: &str, given: &Arguments, waits: bool) -> Outcome {
    let context = job.context();
    // A job that cannot run says so at once. It is looked up again after its wait, in which the
    // settings may have come to forbid it.
    let request = match permitted(context, fun) {
        Ok(function) => Request { context, job, arguments: arguments::bind(function, given)? },
        Err(unavailable) => {
            let request = Request { context, job, arguments: Bound::unchecked(given) };
            let is_custom = table::find(fun).is_none()
                && work::perform(&request, fun, custom::is_there).await?.value == true.into();
            if !is_custom {
                return Err(unavailable);
            }
            request
        }
    };
    if waits {
        job.turn().await?;
    }
    if table::find(fun).is_none() {
        return work::perform(&request, fun, custom::call).await;
    }
    match permitted(context, fun)?.body {
        Some(Body::Now(body)) => body(&request),
        Some(Body::Later(body)) => body(&request).await,
        Some(Body::Blocking(body)) => work::perform(&request, fun, body).await,
        None => Err(Failure::Unavailable(Map::new())),
    }
}

/// Whether a job could call it. Blocks.
pub(crate) fn exists(settings: &MinionSettings, name: &str) -> bool {
    match table::find(name) {
        Some(function) => function.is_offered(settings),
        None => custom::find(settings, name).is_some(),
    }
}

fn permitted(context: &Context, name: &str) -> Result<&'static Function, Failure> {
    let settings = context.settings.borrow();
    table::find(name)
        .filter(|function| function.is_offered(&settings))
        .ok_or_else(|| Failure::Unavailable(sys::help(&settings, &|other| other.starts_with(name))))
}
