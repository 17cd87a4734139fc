//! The schedule that is in effect, and `minion.d/_schedule.conf`, where changes to it are saved.

use skosh_api::{policy::PillarPolicy, schedule::ENABLED};
use skosh_data::{
    output::is_equal,
    value::{Map, Value},
};
use skosh_host::settings::MinionSettings;

use crate::{
    job::{
        Failure, Invocation, JobContext,
        stuck::{JobGuard, JobLock},
    },
    modules::saved_setting::SavedSetting,
};

pub(super) const SAVED: SavedSetting = SavedSetting { name: "schedule", file: "_schedule.conf" };
const NO_AGENT: &str = " A running agent takes this up when it is reloaded.";
const OVERRIDDEN: &str =
    " Another settings file says otherwise, and wins when the settings are next read.";

pub(super) fn policy(job: &JobContext) -> Result<PillarPolicy, Failure> {
    let held = |invocation: &Invocation<'_>, _| match crate::schedule::policy(invocation.shared) {
        Ok(policy) => policy.0.into(),
        Err(why) => why.to_string().into(),
    };
    match job.on_agent_thread(held, Value::Nil)? {
        Value::Map(policy) => Ok(PillarPolicy(policy)),
        why => Err(crate::job::arguments::text(&why).into()),
    }
}

/// The entries of the settings, with the changes that jobs have made since this one began.
pub(super) fn in_effect(job: &JobContext) -> Result<Map, Failure> {
    let own =
        job.on_agent_thread(|it, _| it.shared.settings().schedule.clone().into(), Value::Nil)?;
    Ok(own.as_map().cloned().unwrap_or_default())
}

/// The entries that the settings' files have now.
pub(super) fn saved(job: &JobContext) -> Result<Map, Failure> {
    let loaded = MinionSettings::load_in_time(&job.settings.config_dir);
    Ok(loaded.map_err(|error| error.to_string())?.settings.schedule)
}

/// The schedule, which no other job can change until this is dropped.
pub(super) struct Editor<'a> {
    job: &'a JobContext,
    /// The entries of the settings. Only these can be changed.
    pub own: Map,
    pub pillar: Map,
    _lock: JobGuard,
}

impl<'a> Editor<'a> {
    pub(super) fn open(job: &'a JobContext) -> Result<Self, Failure> {
        static LOCK: JobLock = JobLock::new();
        let _lock = LOCK.take();
        let pillar = policy(job)?.schedule().unwrap_or_default();
        Ok(Self { job, own: in_effect(job)?, pillar, _lock })
    }

    pub(super) fn entry(&self, name: &str) -> Option<&Value> {
        self.own.get(name).or(self.pillar.get(name)).filter(|_| name != ENABLED)
    }

    /// Puts `own` into effect, and returns what the user should be warned of.
    pub(super) fn commit(self, persists: bool) -> Result<&'static str, Failure> {
        let own = Value::from(self.own);
        let text = SAVED.as_text(&own)?;
        let mut warning = "";
        if persists {
            SAVED.write(self.job, &text)?;
            if !saved(self.job).is_ok_and(|saved| is_equal(&saved.into(), &own)) {
                warning = OVERRIDDEN;
            }
        }
        let has_agent = self.job.on_agent_thread(put_into_effect, own)? == true.into();
        Ok(if has_agent || !persists || !warning.is_empty() { warning } else { NO_AGENT })
    }
}

/// Returns whether there is a running agent.
fn put_into_effect(invocation: &Invocation<'_>, entries: Value) -> Value {
    let (shared, schedule) = (invocation.shared, entries.as_map().cloned().unwrap_or_default());
    shared.set_settings(MinionSettings { schedule, ..(*shared.settings()).clone() });
    shared.daemon().inspect(|daemon| daemon.rearrange_schedule()).is_some().into()
}
