//! The environment variables that a job sees, and gives to its commands.
//!
//! The process's own environment is never changed, since other threads read it. What `environ` sets
//! is laid over it: first what was set for the whole minion, and then what this job has set.

use std::env;

use skosh_data::value::{Map, Value};

use super::{Failure, JobContext, running::RunningJob};

const USUAL_FOLDERS: &str = "/sbin /bin /usr/sbin /usr/bin /usr/local/sbin /usr/local/bin";

/// A variable's name as the system compares it.
pub(crate) fn normalised(name: &str) -> String {
    if cfg!(windows) { name.to_uppercase() } else { name.into() }
}

/// The variables that were set, with nil for those that were removed.
pub(crate) fn changes(job: &RunningJob) -> Map {
    let mut all = job.context().environment.borrow().clone();
    job.environment().borrow().iter().for_each(|it| all.insert(it.0.clone(), it.1.clone()));
    all
}

pub(crate) fn variables(job: &RunningJob) -> Map {
    let mut all = Map::new();
    for (name, value) in env::vars_os() {
        all.insert(normalised(&name.to_string_lossy()), &*value.to_string_lossy());
    }
    changes(job).0.into_iter().for_each(|(name, value)| all.insert(name, value));
    all.0.retain(|(_, value)| *value != Value::Nil);
    all
}

impl JobContext {
    /// The job's environment, as a map.
    pub(crate) fn variables(&self) -> Result<Value, Failure> {
        self.on_agent_thread(|invocation, _| variables(invocation.job).into(), Value::Nil)
    }

    /// The path of a program on the job's `PATH`, or on Unix in one of the usual folders.
    pub(crate) fn which(&self, name: &str) -> Result<Option<String>, Failure> {
        let variables = self.variables()?;
        let variable = |name| variables.get(name).and_then(Value::as_str);
        let known = variable("PATHEXT").unwrap_or(".EXE").split(';').filter(|_| cfg!(windows));
        let mut endings: Vec<_> = known.collect();
        if cfg!(unix) || endings.iter().any(|it| name.to_uppercase().ends_with(&it.to_uppercase()))
        {
            endings = vec![""];
        }
        let mut folders: Vec<_> = env::split_paths(variable("PATH").unwrap_or_default()).collect();
        folders.extend(USUAL_FOLDERS.split(' ').filter(|_| cfg!(unix)).map(Into::into));
        // A name that is a whole path takes the place of the folder that it is joined to.
        let paths = folders.iter().map(|folder| folder.join(name).to_string_lossy().into_owned());
        let mut paths = paths.flat_map(|path| endings.iter().map(move |it| path.clone() + it));
        Ok(paths.find(|path| skosh_os::is_program(path)))
    }
}
