//! What the agent and its jobs have in common. Each value is kept here once, and nowhere else.

use std::{
    cell::{Cell, OnceCell, Ref, RefCell},
    rc::{Rc, Weak},
    sync::Arc,
};

use skosh_api::{policy::PillarPolicy, schedule::Entry};
use skosh_data::value::{Map, Value};
use skosh_host::settings::MinionSettings;
use skosh_os::Signal;

use super::{Change, requests::Requests, results::Results, running::Jobs};

/// What a function can ask of the running agent. `skosh-minion call` has no agent.
pub(crate) trait Daemon {
    /// Replaces the grains, and sends them to the masters.
    fn announce_grains(&self, grains: Map);
    fn policy(&self) -> PillarPolicy;
    fn set_policy(&self, policy: PillarPolicy);
    /// Whether the master at this index of the settings has accepted the agent.
    fn is_connected_to(&self, master: usize) -> bool;
    /// Whether any master has accepted the agent, apart from a bridge that cannot reach Salt.
    fn has_master(&self) -> bool;
    /// Whether events wait on the disk, which a new one should not overtake.
    fn has_waiting_events(&self) -> bool;
    /// Has what was added to a spool delivered.
    fn review_spools(&self);
    /// Has the schedule and the beacons read again from the settings and the policy.
    fn rearrange_schedule(&self);
    /// Begins a run of an entry now. It returns false if `maxrunning` are still going.
    fn run_entry(self: Rc<Self>, name: &str, entry: Entry) -> bool;
    /// Whether a change of settings has been proposed, and is neither kept nor undone yet.
    fn is_reconfiguring(&self) -> bool;
    /// Puts the change on trial, once the job that asks for it has answered.
    fn propose(&self, change: Change);
}

/// It belongs to the thread that runs the agent.
pub struct Shared {
    /// A job keeps the settings that it began with, so a change replaces the whole.
    settings: RefCell<Arc<MinionSettings>>,
    /// This is always a map.
    grains: RefCell<Value>,
    /// The id that the master knows, whatever the grain of that name says.
    id: RefCell<String>,
    /// What jobs have laid over the [`environment`](super::environment) of all later ones.
    pub(crate) environment: RefCell<Map>,
    daemon: OnceCell<Weak<dyn Daemon>>,
    pub(crate) jobs: Jobs,
    /// How many state runs have ended. One can begin and end between two looks at `jobs`.
    pub(crate) ended_runs: Cell<u32>,
    /// The id of the job whose run is on trial, which the agent concludes when its function returns.
    pub(crate) on_trial: RefCell<Option<String>>,
    pub(crate) results: RefCell<Results>,
    pub(crate) requests: Requests,
}

impl Shared {
    pub fn new(settings: MinionSettings) -> Rc<Self> {
        Rc::new(Self {
            settings: RefCell::new(settings.into()),
            grains: RefCell::new(Map::new().into()),
            id: RefCell::default(),
            environment: RefCell::default(),
            daemon: OnceCell::new(),
            jobs: Jobs::default(),
            ended_runs: Cell::new(0),
            on_trial: RefCell::default(),
            results: RefCell::default(),
            requests: Requests::default(),
        })
    }

    pub(crate) fn settings(&self) -> Arc<MinionSettings> {
        self.settings.borrow().clone()
    }

    /// Running jobs go on. Those that wait for their turn follow the new settings.
    pub fn set_settings(&self, settings: MinionSettings) {
        self.settings.replace(settings.into());
        self.jobs.wake();
    }

    pub(crate) fn grains(&self) -> Ref<'_, Value> {
        self.grains.borrow()
    }

    pub fn set_grains(&self, grains: Map) {
        self.grains.replace(grains.into());
    }

    /// As [`set_grains`](Self::set_grains), and in the agent the masters are sent them too.
    pub(crate) fn announce_grains(&self, grains: Map) {
        match self.daemon() {
            Some(daemon) => daemon.announce_grains(grains),
            None => self.set_grains(grains),
        }
    }

    pub(crate) fn id(&self) -> String {
        self.id.borrow().clone()
    }

    pub(crate) fn set_id(&self, id: &str) {
        self.id.replace(id.into());
    }

    pub(crate) fn daemon(&self) -> Option<Rc<dyn Daemon>> {
        self.daemon.get()?.upgrade()
    }

    pub(crate) fn set_daemon(&self, daemon: Weak<dyn Daemon>) {
        self.daemon.get_or_init(|| daemon);
    }

    /// Takes a master's reply with the pillar's policy. The reply is nil if the pillar does not
    /// render, and the old policy then stays.
    pub(crate) fn take_policy(&self, reply: Value) {
        if let (Value::Map(policy), Some(daemon)) = (reply, self.daemon()) {
            daemon.set_policy(PillarPolicy(policy));
        }
    }

    /// Every job that runs or waits, as `saltutil.running` shows it.
    pub(crate) fn describe_jobs(&self) -> Vec<Map> {
        self.jobs.describe()
    }

    /// Signals a job as `saltutil.term_job` and `kill_job` do, and returns its pid if it is here.
    pub(crate) fn signal(&self, jid: &str, signal: Signal) -> Option<u32> {
        self.jobs.signal(jid, signal)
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
