//! `state.check` in a worker, which for this task reads the folders itself.

use std::{ffi::OsString, io};

use serde::{Deserialize, Serialize};
use skosh_data::value::{Map, Value};
use skosh_host::settings::TemplateLimits;
use skosh_sls::{
    CallbackError, Files, Link, Matcher, Minion, Roots, Rules, Stat,
    check::{self, Report, Subject, System},
};

use super::{Error, Event, Output, Task, Worker, child::Parent, tasks::map};
use crate::{
    control::Packed,
    target::{Kind, Target},
};

#[derive(Serialize, Deserialize)]
pub(crate) struct Check {
    pub env: String,
    pub states: Vec<OsString>,
    pub pillar: Vec<OsString>,
    pub settings: Packed,
    /// These are unknown on a bridge, where they are Salt's.
    pub nodegroups: Option<Packed>,
    pub os: Option<String>,
    pub os_family: Option<String>,
}

/// A file that ends the worker becomes a finding: the check starts again, and passes over it.
pub(crate) async fn check(check: Check, limits: TemplateLimits) -> io::Result<Report> {
    let (task, mut deaths) = (Task::Check(check), Vec::new());
    loop {
        let attempt = async {
            let mut worker = Worker::start(limits).await?;
            worker.begin(&task, None, &deaths).await?;
            worker.next().await
        };
        match attempt.await {
            Ok(Event::Done(Output::Report(report))) => return Ok(report),
            Ok(Event::Done(Output::Errors(errors))) => {
                return Err(io::Error::other(errors.concat()));
            }
            Ok(_) => return Err(io::Error::other("the check gave no report")),
            Err(Error::Died(death)) if death.file.is_some() => deaths.push(death),
            Err(error) => return Err(io::Error::other(error)),
        }
    }
}

impl Check {
    pub(super) fn perform(self, parent: &Parent) -> Result<Output, CallbackError> {
        let tree = |folders: Vec<OsString>, prefix| {
            let folders = folders.into_iter().map(Into::into).collect();
            Tree { roots: Roots::new(vec![(self.env.clone(), folders)]), prefix, parent }
        };
        let system = System::new(self.os.as_deref(), self.os_family.as_deref());
        Ok(Output::Report(check::check(Subject {
            states: &tree(self.states, ""),
            pillar: &tree(self.pillar, "pillar:"),
            env: &self.env,
            rules: &Rules::read(&map(&self.settings)?)?,
            matcher: &Targets(self.nodegroups.as_ref().map(map).transpose()?),
            system: system.as_ref(),
        })?))
    }
}

/// Local folders, whose files the parent is told of as the work on each begins.
struct Tree<'a> {
    roots: Roots,
    /// This tells a file of pillar from the file of states with the same path.
    prefix: &'static str,
    parent: &'a Parent,
}

impl Files for Tree<'_> {
    fn environments(&self) -> Result<Vec<String>, CallbackError> {
        self.roots.environments()
    }

    fn list(&self, env: &str) -> Result<Vec<String>, CallbackError> {
        self.roots.list(env)
    }

    fn links(&self, env: &str, directory: &str) -> Result<Vec<Link>, CallbackError> {
        self.roots.links(env, directory)
    }

    fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, CallbackError> {
        self.roots.read(env, path)
    }

    fn read_start(&self, env: &str, path: &str, len: usize) -> Result<Vec<u8>, CallbackError> {
        self.roots.read_start(env, path, len)
    }

    fn hash(&self, env: &str, path: &str) -> Result<Option<Stat>, CallbackError> {
        self.roots.hash(env, path)
    }

    fn begin(&self, path: &str) -> Result<(), CallbackError> {
        self.parent.begin(&[self.prefix, path].concat())
    }

    fn end(&self) {
        self.parent.end();
    }
}

/// Reads targets strictly, where a run only logs a wrong one. It holds the nodegroups.
struct Targets(Option<Map>);

impl Matcher for Targets {
    fn matches(
        &self,
        kind: &str,
        expression: &str,
        minion: &Minion,
        pillar: &Value,
    ) -> Result<bool, CallbackError> {
        if self.0.is_none() && (kind == "nodegroup" || expression.contains("N@")) {
            return Ok(false);
        }
        let nodegroups = self.0.clone().unwrap_or_default();
        let target = Target::parse(kind.parse::<Kind>()?, &expression.into(), ":", &nodegroups)?;
        Ok(target.matches(&minion.id, &minion.grains, pillar))
    }
}
