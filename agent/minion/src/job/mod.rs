//! One job, as the code that runs it sees it.

pub(crate) mod arguments;
mod change;
pub(crate) mod context;
pub(crate) mod requests;
pub(crate) mod running;
pub(crate) mod workers;

use std::{
    cell::{OnceCell, RefCell},
    pin::Pin,
    rc::Rc,
};

use skosh_api::{call::Call, policy::PillarPolicy};
use skosh_core::job::StoreId;
use skosh_data::value::{Map, Value};
use skosh_host::settings::MinionSettings;
use skosh_os::Signal;

use self::{
    arguments::Bound,
    requests::Requests,
    running::{Jobs, RunningJob},
};
pub(crate) use self::{
    change::{Change, Route},
    context::{JobContext, ok, plain_word},
};

/// What functions can see of the agent. It belongs to one thread.
pub struct Shared {
    pub(crate) settings: RefCell<MinionSettings>,
    /// Always a map.
    pub(crate) grains: RefCell<Value>,
    /// As the master knows it, whatever the grains say.
    pub(crate) id: RefCell<String>,
    /// How new grains reach the masters. Only the agent has one.
    pub(crate) announcer: OnceCell<Box<dyn Fn(Map)>>,
    pub(crate) jobs: Jobs,
    pub(crate) requests: Rc<Requests>,
    pub(crate) change: RefCell<Option<Change>>,
    /// The pillar's standing orders. Only the agent holds them.
    pub(crate) orders: RefCell<Option<PillarPolicy>>,
    /// Fired when the schedule may have something new to run or to deliver.
    pub(crate) schedule_news: event_listener::Event,
}

impl Shared {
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
            self.orders.replace(Some(PillarPolicy(orders)));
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
    pub(crate) fn announce_grains(&self, grains: Map) {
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
pub(crate) type Pending<'a> = Pin<Box<dyn Future<Output = Outcome> + 'a>>;

/// All that a function is given.
pub(crate) struct Request<'a> {
    pub(crate) context: &'a Shared,
    pub(crate) job: &'a RunningJob,
    pub(crate) arguments: Bound,
}

impl Request<'_> {
    /// Asks the job's master for something by name. The request is sent again after a reconnect.
    pub(crate) async fn ask_master(
        &self,
        name: &'static str,
        body: &Value,
    ) -> Result<Value, String> {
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

/// Whether the settings allow a function or a state of this name.
pub(crate) fn is_allowed(settings: &MinionSettings, full_name: &str) -> bool {
    let module = full_name.split('.').next().unwrap_or_default();
    // Salt's settings also know a module by its file, `cmdmod` for `cmd` and `sysmod` for `sys`.
    let is_named = |list: &[String]| {
        list.iter().any(|name| {
            name == full_name || name == module || name.strip_suffix("mod") == Some(module)
        })
    };
    let whitelist = &settings.whitelist_modules;
    !is_named(&settings.disable_modules) && (whitelist.is_empty() || is_named(whitelist))
}
