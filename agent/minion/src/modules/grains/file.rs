//! The file `grains` beside the settings, which holds the grains that jobs have set.

use skosh_data::{
    output,
    output::{Format, Style},
    traverse,
    value::{Map, Value},
    yaml,
};

use crate::{
    job::{
        Failure, FunctionResult, JobContext,
        arguments::invalid,
        ok,
        stuck::{JobGuard, JobLock},
    },
    system::files::Text,
};

/// The minion's grains, which no other job can set until this is stored or dropped.
pub(super) struct Editor<'a> {
    pub job: &'a JobContext,
    grains: Value,
    lock: JobGuard,
}

impl<'a> Editor<'a> {
    pub(super) fn open(job: &'a JobContext) -> Result<Self, Failure> {
        static LOCK: JobLock = JobLock::new();
        let lock = LOCK.take();
        let grains = job.on_agent_thread(|it, _| it.shared.grains().clone(), Value::Nil)?;
        Ok(Self { job, grains, lock })
    }

    pub(super) fn get(&self, path: &str, delimiter: &str) -> Option<&Value> {
        traverse::get(&self.grains, path, delimiter)
    }

    /// Stores these grains, and tells the masters. If `destructive`, one that is nil is removed.
    pub(super) fn store(self, new: &Map, destructive: bool, refresh: bool) -> Result<(), Failure> {
        let (job, path) = (self.job, self.job.settings.config_dir.join("grains"));
        let old = Text::read(&path, None)?;
        let mut grains = match yaml::load(&old.body) {
            Ok(Value::Nil) => Map::new(),
            Ok(Value::Map(grains)) => grains,
            _ => {
                let path = path.display();
                return Err(format!("{path} is not a map of grains, and was left as it is").into());
            }
        };
        for (key, value) in new.iter() {
            grains.insert(key.clone(), value.clone());
            if *value == Value::Nil && destructive {
                grains.0.retain(|(other, _)| other != key);
            }
        }
        let style = Style { format: Format::Yaml, colour: false, indent: None };
        old.write(&path, &output::render(&grains.into(), &style))?;
        let here_only = Map(vec![("refresh_pillar".into(), false.into())]);
        job.call("saltutil.refresh_grains", Vec::new(), here_only)?;
        drop(self.lock);
        // The grain is set even if no master can be reached now, so a failure here is ignored.
        if refresh {
            drop(job.call("saltutil.refresh_pillar", Vec::new(), Map::new()));
        }
        Ok(())
    }
}

pub(super) fn setval(job: &JobContext) -> FunctionResult {
    set_all(job, Map(vec![(job.arguments.get("key").clone(), job.arguments.get("val").clone())]))
}

pub(super) fn setvals(job: &JobContext) -> FunctionResult {
    let new = job.arguments.get("grains").as_map();
    set_all(job, new.ok_or_else(|| invalid("grains", "must be a map"))?.clone())
}

fn set_all(job: &JobContext, new: Map) -> FunctionResult {
    let given = &job.arguments;
    Editor::open(job)?.store(&new, given.flag("destructive")?, given.flag("refresh_pillar")?)?;
    ok(new)
}
